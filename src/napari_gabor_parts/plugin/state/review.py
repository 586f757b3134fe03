"""Which predictions a person should look at first."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from ...arrays import Flags, Floats
from ...exports import centroid_sizes, procrustes
from ...exports.configurations import in_square_pixels
from ...labels import ImageRef, Instance, Labels
from ...specimens import holds_object, is_bare_box, mean_confidence
from . import edits
from .project import Project
from .results import State

OUTLIER = 2.0
"""A shape is an outlier when it lies this many times further from the median shape than a typical one."""

_SHRINKAGE = 0.05
_NOISE = 0.003  # Of a shape's size. Shapes that differ by no more than this are never odd.
_NO_SIZE = (math.nan, "")


@dataclass(frozen=True)
class ReviewRow:
    """The worst of what was found in one image. A figure that does not apply is NaN.

    `size` is the median centroid size of its objects, in `unit`.
    """

    image: ImageRef
    score: float
    confidence: float
    oddness: float
    problem: str
    size: float
    unit: str


@dataclass(frozen=True, eq=False)
class Review:
    """All the results of a project.

    Attributes
    ----------
    rows : list of ReviewRow
        Worst first: failures, empty images, odd shapes, then by confidence. Checked images come last.
    objects : list of Instance
        Those with enough points to have a shape.
    shapes : (N, P, 2) array
        Their landmarks and semilandmarks, Procrustes-aligned, of unit size.
    oddness : (N,) array
        Each shape's distance from the median shape of its class, over the median of those distances.
    """

    rows: list[ReviewRow]
    objects: list[Instance]
    shapes: Floats
    oddness: Floats

    @property
    def odd(self) -> Flags:
        """Which shapes are outliers, or are unchecked and lie well outside those in training."""
        unusual = [bool(one.unusual) and edits.is_unchecked(one) for one in self.objects]
        return (self.oddness > OUTLIER) | np.array(unusual, dtype=bool)


def review(project: Project) -> Review:
    """Rank the images that have labels or predictions."""
    results = project.results()
    # An inferred point that lies far off is just what the review is to show.
    seen = (one if one.inferred is None else replace(one, inferred=None) for one in results.instances)
    shapes = procrustes(replace(results, instances=tuple(seen))).points
    has_shape = np.isfinite(shapes[..., 0]).sum(axis=1) >= 3
    objects = [one for one, wanted in zip(results.instances, has_shape, strict=True) if wanted]
    shapes = shapes[has_shape]
    oddness = _oddness_by_class(objects, shapes)
    oddest: dict[ImageRef, float] = {}
    for instance, odd in zip(objects, oddness.tolist(), strict=True):
        oddest[instance.image] = max(odd, oddest.get(instance.image, 0.0))
    sizes = _sizes(results)
    images = (image for image in project.catalogue.images if project.state(image) is not State.UNLABELLED)
    ranked = [_rank(project, image, oddest.get(image, math.nan), sizes.get(image, _NO_SIZE)) for image in images]
    ranked.sort(key=lambda pair: pair[0])
    return Review([row for _, row in ranked], objects, shapes, oddness)


def _sizes(results: Labels) -> dict[ImageRef, tuple[float, str]]:
    """In real units. Where some images have a scale, those without get no size, so that no column mixes the two."""
    scales = [results.scale_of(one) for one in results.instances]
    if not any(scales):
        return {}
    sizes: dict[tuple[ImageRef, str], list[float]] = {}
    in_pixels = centroid_sizes(in_square_pixels(results)).tolist()
    for one, scale, size in zip(results.instances, scales, in_pixels, strict=True):
        if scale is not None and not math.isnan(size):
            sizes.setdefault((one.image, scale.unit), []).append(size * scale.per_pixel)
    return {image: (median(some), unit) for (image, unit), some in sizes.items()}


def _oddness_by_class(objects: Sequence[Instance], shapes: Floats) -> Floats:
    oddness = np.zeros(len(objects))
    classes = np.array([one.class_name for one in objects])
    for name in np.unique(classes):
        own = shapes[classes == name]
        oddness[classes == name] = _oddness(own[:, np.isfinite(own).any(axis=(0, 2))])
    return oddness


def _oddness(shapes: Floats) -> Floats:
    """Mahalanobis distances, so that one misplaced landmark counts for more than the usual ways of varying."""
    offsets = np.nan_to_num(shapes - np.nanmedian(shapes, axis=0)).reshape(len(shapes), -1)
    scatter = offsets.T @ offsets
    scatter += np.eye(len(scatter)) * (_SHRINKAGE * scatter.diagonal().mean() + len(shapes) * _NOISE**2)
    leverage = np.sum(offsets * np.linalg.solve(scatter, offsets.T).T, axis=1)
    distances = np.sqrt(leverage / (1 - leverage))  # as if each shape were left out, so that it cannot hide itself
    return distances / max(float(np.median(distances)), len(shapes) ** -0.5)


def _rank(
    project: Project, image: ImageRef, oddness: float, size: tuple[float, str]
) -> tuple[tuple[int, float], ReviewRow]:
    """An image's row, after the key by which it sorts."""
    objects = [one for one in project.objects(image) if holds_object(one)]
    prediction = project.predictions.get(image)
    unchecked = [instance for instance in objects if edits.is_unchecked(instance)]
    score = min((one.score for one in unchecked if one.score is not None), default=math.nan)
    confidence = min((mean_confidence(one) for one in unchecked if not is_bare_box(one)), default=math.nan)
    oddest_first = 0.0 if math.isnan(oddness) else -oddness
    if project.state(image) is State.CHECKED:
        key = (4, oddest_first)
        problem = "odd shape" if oddness > OUTLIER else ""
    elif prediction is not None and prediction.error and not objects:
        key = (0, 0.0)
        problem = prediction.error
    elif not objects:
        key = (1, 0.0)
        problem = "nothing found"
    elif oddness > OUTLIER or any(one.unusual for one in unchecked):
        key = (2, oddest_first)
        problem = "odd shape"
    else:
        hidden = any(one.inferred is not None and one.inferred.any() for one in unchecked)
        sureness = min((figure for figure in (score, confidence) if not math.isnan(figure)), default=0.0)
        key = (3, sureness)
        problem = "inferred points" if hidden else ""
    return key, ReviewRow(image, score, confidence, oddness, problem, *size)
