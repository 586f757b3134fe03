"""Which images to label next: an example of every group and appearance, then the doubtful and the unfamiliar."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from PIL import Image
from scipy.cluster.hierarchy import fcluster, ward

from ..arrays import Floats, Pixels
from ..errors import ImageError
from ..labels import ImageRef
from ..model import Model
from ..progress import Progress, silent
from ..specimens import mean_confidence

SAMPLE = 100
"""About this many images, evenly spread through the list and through each group, are compared."""

MOST_GROUPS = 30
"""A column with more values than this names specimens, not groups."""

_LOWEST_SCORE = 0.1
_THUMBNAIL = 16
_IMAGES_FOR_A_CLUSTER = 4

Group = tuple[str, str]
"""A column's heading, and a value in it."""


def suggest_images(
    unlabelled: Sequence[ImageRef],
    labelled: Sequence[ImageRef],
    read: Callable[[ImageRef], Pixels],
    model: Model | None,
    *,
    columns: Mapping[ImageRef, Mapping[str, str]] | None = None,
    count: int = 10,
    progress: Progress = silent,
) -> list[ImageRef]:
    """The images to label next, best first: `count` of them, or more if the groups in `columns` need more."""
    groups = _groups(columns or {})
    known = _spread(labelled, SAMPLE)
    candidates = _sample(unlabelled, groups)
    thumbnails: dict[ImageRef, Floats] = {}
    doubts: dict[ImageRef, float] = {}
    for done, image in enumerate(known + candidates):
        progress("Comparing images", done, len(known) + len(candidates))
        try:
            pixels = read(image)
            thumbnails[image] = _thumbnail(pixels)
            if done >= len(known):
                doubts[image] = 1.0 if model is None else _doubt(model, pixels)
        except ImageError:
            continue  # An image that cannot be read cannot be labelled either.
    for image, cluster in _clusters(thumbnails, count).items():
        groups[image] = {*groups.get(image, ()), ("", str(cluster))}

    def distance(first: ImageRef, second: ImageRef) -> float:
        return float(np.linalg.norm(thumbnails[first] - thumbnails[second]))

    seen = [image for image in known if image in thumbnails]
    novelty = {image: min((distance(image, other) for other in seen), default=2.0) for image in doubts}
    examples = Counter(group for image in labelled for group in groups.get(image, ()))

    def worth(image: ImageRef) -> tuple[int, float]:
        own = [examples[group] for group in groups.get(image, ())]
        return own.count(0), novelty[image] * doubts[image] / (1 + min(own, default=0))

    chosen: list[ImageRef] = []
    while novelty and (worth(best := max(novelty, key=worth))[0] or len(chosen) < count):
        chosen.append(best)
        examples.update(groups.get(best, ()))
        novelty = {image: min(old, distance(image, best)) for image, old in novelty.items() if image != best}
    return chosen


def is_measurement(values: Iterable[str]) -> bool:
    """Whether a column holds decimal fractions, such as a length or a scale, and so hardly names groups."""
    return any(re.fullmatch(r"[-+]?\d*[.,]\d*[1-9]\d*(e[-+]?\d+)?", value, re.IGNORECASE) for value in values)


def _groups(columns: Mapping[ImageRef, Mapping[str, str]]) -> dict[ImageRef, set[Group]]:
    values: dict[str, set[str]] = {}
    for heading, value in {group for own in columns.values() for group in own.items()}:
        values.setdefault(heading, set()).add(value)
    most = min(MOST_GROUPS, len(columns) / 2)
    usable = {heading for heading, seen in values.items() if len(seen) <= most and not is_measurement(seen)}
    return {image: {group for group in own.items() if group[0] in usable} for image, own in columns.items()}


def _sample(images: Sequence[ImageRef], groups: Mapping[ImageRef, set[Group]]) -> list[ImageRef]:
    members: dict[Group, list[ImageRef]] = {}
    for image in images:
        for group in groups.get(image, ()):
            members.setdefault(group, []).append(image)
    of_groups = (image for own in members.values() for image in _spread(own, 3))
    return list(dict.fromkeys([*_spread(images, SAMPLE), *of_groups]))


def _spread(images: Sequence[ImageRef], most: int) -> list[ImageRef]:
    positions = np.linspace(0, len(images) - 1, min(most, len(images))).round().astype(int)
    return [images[position] for position in positions]


def _clusters(thumbnails: Mapping[ImageRef, Floats], most: int) -> dict[ImageRef, int]:
    if (count := min(most, len(thumbnails) // _IMAGES_FOR_A_CLUSTER)) < 2:
        return {}
    clusters = fcluster(ward(np.array(list(thumbnails.values()))), count, "maxclust")
    return dict(zip(thumbnails, clusters.tolist(), strict=True))


def _thumbnail(pixels: Pixels) -> Floats:
    """A thumbnail of unit length, so that exposure and contrast do not count as a difference."""
    step = max(1, min(pixels.shape[:2]) // (8 * _THUMBNAIL))
    grey = np.atleast_3d(np.nan_to_num(pixels[::step, ::step].astype(float))).mean(axis=2)
    thumbnail = np.array(Image.fromarray(grey).resize((_THUMBNAIL, _THUMBNAIL), Image.Resampling.BOX)).ravel()
    thumbnail -= thumbnail.mean()
    return thumbnail / max(float(np.linalg.norm(thumbnail)), 1e-12)


def _doubt(model: Model, pixels: Pixels) -> float:
    """How unsure the model is. It stays above 0, so that novelty still ranks the images that the model is sure of."""
    found = model.detect(pixels, min_score=_LOWEST_SCORE, max_objects=model.objects_per_image)
    trust = [detection.score * np.nan_to_num(mean_confidence(detection), nan=1.0) for detection in found]
    return 1.1 - (float(np.mean(trust)) if trust else 0.0)
