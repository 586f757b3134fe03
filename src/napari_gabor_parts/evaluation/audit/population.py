"""The population of results that an audit estimates, and the random draw from them."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from ...arrays import finite_mean
from ...errors import LabelsError, Remedy
from ...io.images import short_name
from ...labels import ImageRef, Instance, Labels
from ...places import bounds
from ...shape.alignment import align_shapes
from ...specimens import column_value, has_points, is_checked, placed_by, replicates_of
from ...specimens.columns import check_columns
from ..comparison import MOST_GROUPS, groupings_of
from ..matching import as_labelled, landmark_order, shared_images
from ..shapes import FEWEST_POINTS, configurations

Region = tuple[tuple[float, float], tuple[float, float]]
"""The top-left and bottom-right corner of a box, as (row, col)."""

_MOST_SHAPES = 1000
# A region's margins are random, so that they reveal no landmark. They are shares of the specimen's longer side.
_LEAST_MARGIN = 0.08
_MOST_MARGIN = 0.25


@dataclass(frozen=True)
class Population:
    """What a study held when a sample was drawn from it.

    Attributes
    ----------
    group_by : str
        The column that sorts the specimens into groups, or "".
    unchecked : mapping of str to int
        How many results nobody had checked, in each group.
    placed : mapping of str to int
        How many specimens were placed by "hand", "corrected", "accepted" and only "predicted".
    between_specimens, between_groups : float or None
        The mean Procrustes distance between two specimens of one group, and between two groups' mean shapes.
    """

    group_by: str
    unchecked: Mapping[str, int]
    placed: Mapping[str, int]
    between_specimens: float | None
    between_groups: float | None

    @classmethod
    def of(cls, study: Labels, group_by: str | None = None) -> "Population":
        """`study` is from `specimens_of`. By default the groups are the classes, or the first column of few values."""
        if not (unchecked := unchecked_of(study)):
            raise LabelsError("There are no unchecked landmarks or curves to audit. Search the images first.")
        if group_by is None:
            group_by = next(iter(groupings_of(study)), "")
        check_columns(study, [group_by] if group_by else [])
        sizes = Counter(column_value(result, group_by) for result in unchecked)
        if len(sizes) > MOST_GROUPS:
            cause = f"'{group_by}' makes {len(sizes):,} groups, and an audit has at most {MOST_GROUPS}."
            raise LabelsError(cause, Remedy("group_by", "Choose another column with {}."))
        placed = Counter(placed_by(specimen).replace("mixed", "corrected") for specimen in study.instances)
        return cls(group_by, dict(sorted(sizes.items())), dict(placed), *_differences(study, group_by))

    @property
    def size(self) -> int:
        """How many results nobody had checked."""
        return sum(self.unchecked.values())


def specimens_of(results: Labels, labels: Labels | None = None) -> Labels:
    """Each specimen with landmarks or curves, once and with its scale. `labels` replace their images' results."""
    instances = [replace(result, scale=results.scale_of(result)) for result in results.instances]
    if labels is not None:
        checked = labels.checked_only()
        order = landmark_order(checked.landmarks, results.landmarks)
        shared = shared_images(results.by_image(), checked.by_image())
        replaced = {image for own, _ in shared for image in own}
        instances = [result for result in instances if result.image not in replaced]
        instances += [as_labelled(label, order, results.landmarks) for label in checked.instances]
    repeats = replicates_of(instances)
    return Labels(results.landmarks, tuple(found for found in instances if has_points(found) and found not in repeats))


def unchecked_of(study: Labels) -> list[Instance]:
    """The results of which no person has placed or accepted anything."""
    return [specimen for specimen in study.instances if not is_checked(specimen)]


def shuffled(candidates: Sequence[Instance], study: Labels, seed: int) -> list[Instance]:
    """Some of a study's specimens, in a random order that depends only on their images' names and their places there.

    So a later draw, from better predictions or from fewer, takes the same specimens again wherever it can.
    """
    keys = {}
    namesakes: Counter[tuple[str, int]] = Counter()
    for image, specimens in sorted(study.by_image().items(), key=lambda item: item[0].path.as_posix()):
        name = (short_name(image.path), image.frame or 0)
        namesakes[name] += 1
        for rank, specimen in enumerate(sorted(specimens, key=lambda found: bounds(found).sum())):
            keys[specimen] = hashlib.sha256(ascii((seed, name, namesakes[name], rank)).encode()).digest()
    return sorted(candidates, key=keys.__getitem__)


def draw(study: Labels, population: Population, count: int, seed: int) -> list[Instance]:
    """A stratified random sample of the unchecked results, ordered so that its first n are such a sample too.

    Each group gets one specimen, and then more by the square root of its size. That serves both the figures for the
    small groups and those for the whole.
    """
    taken: Counter[str] = Counter()
    turns = {}
    for result in shuffled(unchecked_of(study), study, seed):
        group = column_value(result, population.group_by)
        turns[result] = taken[group] / math.sqrt(population.unchecked[group])
        taken[group] += 1
    return sorted(turns, key=turns.__getitem__)[: max(count, len(taken))]


def crowded_images(study: Labels) -> set[ImageRef]:
    """Those with several specimens."""
    return {image for image, specimens in study.by_image().items() if len(specimens) > 1}


def regions_of(drawn: Sequence[Instance], crowded: set[ImageRef], seed: int) -> Iterator[Region | None]:
    """For each specimen in a `crowded` image, a loose box that tells which one is meant."""
    rng = np.random.default_rng(abs(seed))
    for specimen in drawn:
        margins = rng.uniform(_LEAST_MARGIN, _MOST_MARGIN, (2, 2)) * np.ptp(bounds(specimen), axis=0).max()
        (top, left), (bottom, right) = (bounds(specimen) + margins * [[-1], [1]]).tolist()
        yield ((top, left), (bottom, right)) if specimen.image in crowded else None


def _differences(study: Labels, group_by: str) -> tuple[float | None, float | None]:
    specimens = shuffled(study.instances, study, 0)[:_MOST_SHAPES]
    (points,) = configurations(study.landmarks, specimens)
    usable = np.isfinite(points[..., 0]).sum(axis=1) >= FEWEST_POINTS
    if usable.sum() < 2:
        return None, None
    shapes = align_shapes(points[usable])
    shapes = np.where(np.isnan(shapes), finite_mean(shapes, axis=0), shapes)
    shapes = np.nan_to_num(shapes).reshape(len(shapes), -1) / math.sqrt(shapes.shape[1])
    values = np.array([column_value(specimen, group_by) for specimen in specimens])[usable]
    groups = [shapes[values == value] for value in np.unique(values)]
    within = np.concatenate([scipy.spatial.distance.pdist(group) for group in groups])
    between = scipy.spatial.distance.pdist([group.mean(axis=0) for group in groups])
    return float(within.mean()) if len(within) else None, float(between.mean()) if len(between) else None
