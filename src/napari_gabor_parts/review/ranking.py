"""Which results a person should look at first."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, auto

import numpy as np

from ..arrays import Floats
from ..exports import centroid_sizes, procrustes
from ..exports.configurations import in_square_pixels
from ..labels import ImageRef, Instance, Labels
from ..specimens import holds_object, mean_confidence
from .crops import Crop, align_crops
from .doubt import is_unchecked
from .episodes import Episode, films_in

OUTLIER = 2.0
"""A shape is odd when it lies this many times further from the median shape than a typical one."""

_SHRINKAGE = 0.05
_NOISE = 0.003  # Of a shape's size. Shapes that differ by no more than this are never odd.


@dataclass(frozen=True, eq=False)
class ReviewRow:
    """One object, or an image that has none. A figure that does not apply is NaN.

    Attributes
    ----------
    instance : Instance
    score, confidence : float
        Of an unchecked object; the confidence is the mean over its points.
    oddness : float
        The Mahalanobis distance of its shape from the median shape of its class, over the median of those distances.
    problem : str
        What is wrong with it in a few words; empty if nothing is known to be.
    size : float
        Its centroid size in `unit`, if it has a scale.
    unit : str
    is_checked : bool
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


class _Tier(IntEnum):
    FAILED = auto()
    EMPTY = auto()
    ODD = auto()
    UNCHECKED = auto()
    REST_OF_FILM = auto()
    CHECKED = auto()


def rank_objects(
    labels: Labels, *, errors: Mapping[ImageRef, str] | None = None, episodes: Sequence[Episode] = ()
) -> list[ReviewRow]:
    """List the objects worst first: failures, empty images, odd shapes, then the least sure. Checked ones come last.

    Parameters
    ----------
    labels : Labels
        Results, checked or not. An object with no points and a score marks an image in which nothing was found.
    errors : mapping of ImageRef to str, optional
        Why the search of some of those images failed.
    episodes : sequence of Episode
        From `find_episodes`. Of a film only their worst frames are ranked, and the others follow in order of time.
        An animal's posture changes all the time, so its shape is never called odd.

    Returns
    -------
    list of ReviewRow

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.review import rank_objects
    >>> from napari_gabor_parts.samples.synthetic import write_sample
    >>> [row.is_checked for row in rank_objects(gp.read_labels(write_sample("wings", 2)))]
    [True, True]
    """
    # An inferred point that lies far off is just what the review is to show.
    seen = (each if each.inferred is None else replace(each, inferred=None) for each in labels.instances)
    aligned = procrustes(replace(labels, instances=tuple(seen)))
    oddness = _oddness_by_class(labels.instances, aligned.points).tolist()
    crops = align_crops(labels, aligned)
    sizes = centroid_sizes(in_square_pixels(labels)).tolist()
    films = set(films_in(labels))
    worst_frames = {(each.image, name): each for each in reversed(episodes) for name in each.names}
    ranked = []
    for instance, odd, crop, size in zip(labels.instances, oddness, crops, sizes, strict=True):
        is_open = is_unchecked(instance) if holds_object(instance) else instance.score is not None
        scale = labels.scale_of(instance)
        is_prediction = is_open and holds_object(instance)
        row = ReviewRow(
            instance,
            score=instance.score if is_prediction and instance.score is not None else math.nan,
            confidence=mean_confidence(instance) if is_prediction else math.nan,
            oddness=odd,
            problem=(errors or {}).get(instance.image, ""),
            size=size * scale.per_pixel if scale else math.nan,
            unit=scale.unit if scale else "",
            is_checked=not is_open,
            crop=crop,
        )
        in_film = instance.image.path in films
        tier, value, problem = _judge(row, in_film, worst_frames.get((instance.image, instance.name)))
        ranked.append(((tier, value), replace(row, problem=problem) if problem != row.problem else row))
    return [row for _, row in sorted(ranked, key=lambda pair: pair[0])]


def first_of_each_image(rows: Iterable[ReviewRow]) -> list[ReviewRow]:
    """Of ranked rows, that of each image's worst object."""
    firsts: dict[ImageRef, ReviewRow] = {}
    for row in rows:
        firsts.setdefault(row.image, row)
    return list(firsts.values())


def _judge(row: ReviewRow, in_film: bool, episode: Episode | None) -> tuple[_Tier, float, str]:
    """The row's tier, its place within that, lowest first, and its problem."""
    is_odd = row.oddness > OUTLIER and not in_film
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
    if is_odd or row.instance.unusual:
        return _Tier.ODD, oddest_first, "odd shape"
    inferred = row.instance.inferred
    sureness = min((figure for figure in (row.score, row.confidence) if not math.isnan(figure)), default=0.0)
    return _Tier.UNCHECKED, sureness, "inferred points" if inferred is not None and inferred.any() else ""


def _oddness_by_class(objects: Sequence[Instance], shapes: Floats) -> Floats:
    """NaN for an object with too few points to have a shape."""
    oddness = np.full(len(objects), np.nan)
    classes = np.array([instance.class_name for instance in objects])
    has_shape = np.isfinite(shapes[..., 0]).sum(axis=1) >= 3
    for name in np.unique(classes[has_shape]):
        members = has_shape & (classes == name)
        own = shapes[members]
        oddness[members] = _oddness(own[:, np.isfinite(own).any(axis=(0, 2))])
    return oddness


def _oddness(shapes: Floats) -> Floats:
    """Mahalanobis distances, so that one misplaced landmark counts for more than the usual ways of varying."""
    offsets = np.nan_to_num(shapes - np.nanmedian(shapes, axis=0)).reshape(len(shapes), -1)
    scatter = offsets.T @ offsets
    scatter += np.eye(len(scatter)) * (_SHRINKAGE * scatter.diagonal().mean() + len(shapes) * _NOISE**2)
    leverage = np.sum(offsets * np.linalg.solve(scatter, offsets.T).T, axis=1)
    distances = np.sqrt(leverage / (1 - leverage))  # as if each shape were left out, so that it cannot hide itself
    return distances / max(float(np.median(distances)), len(shapes) ** -0.5)
