"""From images and points in memory to what a model has to learn from."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..errors import LabelsError
from ..labels import Landmarks
from .pictures import Picture, Subject
from .refusals import check_names, checked


def subject_from_arrays(images: Sequence[Any], points: Sequence[Any], names: Sequence[str] | None) -> Subject:
    """Images in memory, each with (L, 2) or (n, L, 2) points."""
    if len(images) != len(points):
        raise LabelsError(f"There are {len(images)} images but {len(points)} sets of points.")
    pictures = []
    for index, (image, marked) in enumerate(zip(images, points, strict=True)):
        try:
            shapes = np.array(marked, dtype=float, ndmin=3)
        except ValueError as error:
            raise LabelsError(f"The points of image {index} are no array of numbers: {error}") from error
        names = [f"L{number + 1:02}" for number in range(shapes.shape[1])] if names is None else names
        if shapes.shape[1:] != (len(names), 2):
            raise LabelsError(f"The points of image {index} have shape {np.shape(marked)}, not ({len(names)}, 2).")
        instances = tuple(map(str, range(len(shapes))))
        manual = np.ones(shapes.shape[:2], bool)
        pictures.append(Picture(f"image {index}", partial(np.asarray, image), instances, shapes, manual).usable())
    landmarks = Landmarks(tuple(map(str, () if names is None else names)))
    check_names(landmarks)
    return checked(Subject("", landmarks, [picture for picture in pictures if picture.instances]))
