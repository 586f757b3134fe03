"""Counting the objects of a focal stack once."""

from dataclasses import replace

from ...errors import ImageError
from ...io.images import Plane, open_image
from ...labels import ImageRef
from ...places import pair_by_place
from .predictions import Prediction
from .results import Results


def is_repeat(results: Results, image: ImageRef, plane: Plane) -> bool:
    """Whether a search on `plane` would only find again the objects on another plane of the same focal stack."""
    if plane is None or image.frame is None:
        return False
    try:
        with open_image(image.path, plane=plane) as file:
            if (own := file.focal_frame) is None:
                return False
            others = [ImageRef(image.path, frame) for frame in range(file.stacks[0].size("Z"))]
    except ImageError:
        return False
    searched = image.frame != own and others[own] in results.predictions
    return searched or any(other != image and other in results.document.objects for other in others)


def without_labelled_elsewhere(results: Results, image: ImageRef, prediction: Prediction) -> Prediction:
    """What was found in one plane of a focal stack, without the objects that are labelled in another."""
    if not prediction.objects:
        return prediction
    planes = (
        objects for other, objects in results.document.objects.items() if other.path == image.path and other != image
    )
    repeats = pair_by_place(prediction.objects, [one for objects in planes for one in objects])
    return replace(prediction, objects=tuple(one for one in prediction.objects if one not in repeats))
