"""Which results a person should look at first."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, auto

import numpy as np

from ..arrays import Floats
from ..exports import centroid_sizes, procrustes
from ..exports.configurations import in_square_pixels
from ..labels import ImageRef, Instance, Labels
from ..specimens import holds_object, mean_confidence
from .crops import Crop, align_crops
from .doubt import MIN_CONFIDENCE, is_unchecked
from .episodes import Episode, films_in

OUTLIER = 2.0
"""A shape is odd when it lies this many times further from the median shape than a typical one."""

_SHRINKAGE = 0.05
_NOISE = 0.003  # Of a shape's size. Shapes that differ by no more than this are never odd.


@dataclass(frozen=True, eq=False)
class ReviewRow:
    """One object, or an image that has none. A value that does not apply is NaN.

    Attributes
    ----------
    score, confidence : float
        Of an unchecked object; the confidence is the mean over its points.
    oddness : float
        The Mahalanobis distance of its shape from the median shape of its class, over the median of those distances.
    problem : str
        What is wrong with it in a few words; empty if nothing is known to be.
    size : float
        Its centroid size in `unit`, if it has a scale.
    crop : Crop
        Cuts it from its image, in the pose that all the objects share.
    """

    instance: Instance
    score: float
    confidence: float
    oddness: float
    problem: str
    size: float
    unit: str
    is_checked: bool
    crop: Crop

    @property
    def image(self) -> ImageRef:
        return self.instance.image

    @property
    def key(self) -> tuple[ImageRef, str]:
        """Identifies its object from one ranking to the next."""
        return self.instance.image, self.instance.name


class _Tier(IntEnum):
    FAILED = auto()
    EMPTY = auto()
    UNSURE = auto()
    ODD = auto()
    UNCHECKED = auto()
    REST_OF_FILM = auto()
    CHECKED = auto()


def rank_objects(
    labels: Labels, *, errors: Mapping[ImageRef, str] | None = None, episodes: Sequence[Episode] = ()
) -> list[ReviewRow]:
    """List the objects worst first: failures, empty images, confidences below 0.5, odd shapes, the rest by confidence.

    Checked objects come last. The shape of an animal in a film, or of a bare midline, is never called odd, since it
    changes with posture.

    Parameters
    ----------
    labels : Labels
        Results, checked or not. An object with no points and a score marks an image in which nothing was found.
    errors : mapping of ImageRef to str, optional
        Why the search of some of those images failed.
    episodes : sequence of Episode
        From `find_episodes`. Of a film only their worst frames are ranked, and the others follow in order of time.

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.review import rank_objects
    >>> from napari_gabor_parts.samples.synthetic import write_sample
    >>> [row.is_checked for row in rank_objects(gp.read_labels(write_sample("wings", 2)))]
    [True, True]
    """
    # Inferred points are aligned too, since a point that lies far off is what the review must show.
    seen = (old if old.inferred is None else replace(old, inferred=None) for old in labels.instances)
    aligned = procrustes(replace(labels, instances=tuple(seen)))
    distances = _distances_by_class(labels.instances, aligned.points).tolist()
    crops = align_crops(labels, aligned)
    sizes = centroid_sizes(in_square_pixels(labels)).tolist()
    films = set(films_in(labels))
    worst_frames = {(episode.image, name): episode for episode in reversed(episodes) for name in episode.names}
    is_midline = not labels.landmarks.names and [curve.closed for curve in labels.landmarks.curves] == [False]
    ranked = []
    for instance, distance, crop, size in zip(labels.instances, distances, crops, sizes, strict=True):
        is_open = is_unchecked(instance) if holds_object(instance) else instance.score is not None
        scale = labels.scale_of(instance)
        is_prediction = is_open and holds_object(instance)
        row = ReviewRow(
            instance,
            score=instance.score if is_prediction and instance.score is not None else math.nan,
            confidence=mean_confidence(instance) if is_prediction else math.nan,
            oddness=distance,
            problem=(errors or {}).get(instance.image, ""),
            size=size * scale.per_pixel if scale else math.nan,
            unit=scale.unit if scale else "",
            is_checked=not is_open,
            crop=crop,
        )
        in_film = instance.image.path in films
        is_odd = (distance > OUTLIER or (is_open and instance.unusual)) and not (in_film or is_midline)
        tier, value, problem = _judge(row, is_odd, in_film, worst_frames.get((instance.image, instance.name)))
        ranked.append(((tier, value), replace(row, problem=problem) if problem != row.problem else row))
    return [row for _, row in sorted(ranked, key=lambda pair: pair[0])]


def _judge(row: ReviewRow, is_odd: bool, in_film: bool, episode: Episode | None) -> tuple[_Tier, float, str]:
    """The row's tier, its place within that, lowest first, and its problem."""
    oddest_first = 0.0 if math.isnan(row.oddness) else -row.oddness
    if row.is_checked:
        return _Tier.CHECKED, oddest_first, "odd shape" if is_odd else ""
    if not holds_object(row.instance):
        if row.problem:
            return _Tier.FAILED, 0.0, row.problem
        return _Tier.REST_OF_FILM if in_film else _Tier.EMPTY, 0.0, "nothing found"
    if episode is not None:
        return _Tier.UNCHECKED, 1 - episode.severity, episode.kind
    if in_film:
        return _Tier.REST_OF_FILM, 0.0, ""
    sureness = min((value for value in (row.score, row.confidence) if not math.isnan(value)), default=MIN_CONFIDENCE)
    is_inferred = row.instance.inferred is not None and row.instance.inferred.any()
    problem = "odd shape" if is_odd else "inferred points" if is_inferred else ""
    if sureness < MIN_CONFIDENCE:
        return _Tier.UNSURE, sureness, problem
    return (_Tier.ODD, oddest_first, problem) if is_odd else (_Tier.UNCHECKED, sureness, problem)


def _distances_by_class(objects: Sequence[Instance], shapes: Floats) -> Floats:
    """`_relative_distances` within each class. NaN for an object with too few points to have a shape."""
    distances = np.full(len(objects), np.nan)
    classes = np.array([instance.class_name for instance in objects])
    has_shape = np.isfinite(shapes[..., 0]).sum(axis=1) >= 3
    for name in np.unique(classes[has_shape]):
        members = has_shape & (classes == name)
        own = shapes[members]
        distances[members] = _relative_distances(own[:, np.isfinite(own).any(axis=(0, 2))])
    return distances


def _relative_distances(shapes: Floats) -> Floats:
    """Mahalanobis distances over their median, so that a misplaced landmark counts for more than usual variation."""
    offsets = np.nan_to_num(shapes - np.nanmedian(shapes, axis=0)).reshape(len(shapes), -1)
    scatter = offsets.T @ offsets
    scatter += np.eye(len(scatter)) * (_SHRINKAGE * scatter.diagonal().mean() + len(shapes) * _NOISE**2)
    leverage = np.sum(offsets * np.linalg.solve(scatter, offsets.T).T, axis=1)
    distances = np.sqrt(leverage / (1 - leverage))  # leave-one-out, so that an outlier cannot mask itself
    return distances / max(float(np.median(distances)), len(shapes) ** -0.5)
