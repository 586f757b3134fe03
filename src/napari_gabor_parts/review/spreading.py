"""Carrying a person's correction of one frame into the frames around it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ..arrays import Floats, Sliceable
from ..errors import ImageError
from ..exports.crops import View
from ..labels import ImageRef, Instance
from ..places import bounds
from ..progress import Progress, silent
from .doubt import MIN_CONFIDENCE, in_doubt, undecided, with_points

# In diagonals of the object's box.
_PATCH_RADIUS = 0.08
_LONGEST_STEP = 0.2
_AGREEMENT = 0.04
# Correlations.
_LEAST_MATCH = 0.8
_COST_OF_LONGEST_STEP = 0.3
_FINEST_PATCH = 8  # samples from a patch's middle to its side

_CONFIDENCE = 0.9 * MIN_CONFIDENCE  # of a carried point, which a person has yet to see
_RECOVERY = 0.15  # the rise in the model's confidence from which it is believed again
_MOST_FRAMES = 100  # each way


def spread_correction(
    corrected: Instance,
    same_animal: Callable[[ImageRef], Instance | None],
    read: Callable[[ImageRef], Sliceable],
    *,
    progress: Progress = silent,
) -> list[Instance]:
    """Follow the points that a person has placed in one frame, both ways in time, by template matching.

    Each point is followed for as long as the patch round it in the corrected frame is found again. On the way it
    replaces the model's point, while that is in doubt and repeats the mistake that it makes in the adjacent frame.
    It ends at a checked point, or where the model's point goes elsewhere or becomes surer.

    Parameters
    ----------
    corrected : Instance
        An animal in one frame of a film.
    same_animal : callable
        Gives that animal in another frame, or None where it has no result.
    read : callable
        Gives a frame's pixels, as `read_image` does.

    Returns
    -------
    list of Instance
        The animal in each frame in which it has changed. Its points are still unchecked.
    """
    return [instance for step in (1, -1) for instance in _carry(corrected, step, same_animal, read, progress)]


def _carry(
    corrected: Instance,
    step: int,
    same_animal: Callable[[ImageRef], Instance | None],
    read: Callable[[ImageRef], Sliceable],
    progress: Progress,
) -> Iterator[Instance]:
    diagonal = math.dist(*bounds(corrected))
    spacing = max(_PATCH_RADIUS * diagonal / _FINEST_PATCH, 1.0)
    radius = max(round(_PATCH_RADIUS * diagonal / spacing), 4)
    reach = math.ceil(_LONGEST_STEP * diagonal / spacing)
    # Where the model was right in this frame, it does as well in the next as a patch would.
    carried = {index: corrected.points[index] for index in corrected.placed if corrected.sources[index].is_manual}
    if not carried:
        return
    first = read(corrected.image)
    # The patches are never updated, since an updated patch drifts from a thin leg onto the body.
    patches = {index: _sample(first, point, radius, spacing) for index, point in carried.items()}
    mistakes: dict[int, tuple[Floats, float]] = {}
    for distance in range(1, _MOST_FRAMES + 1):
        progress("Spreading the correction", 0, 0)
        image = ImageRef(corrected.image.path, (corrected.image.frame or 0) + step * distance)
        if not carried or (instance := same_animal(image)) is None:
            return
        try:
            pixels = read(image)
        except ImageError:
            return
        doubted = in_doubt(instance)
        confidence = np.full(len(doubted), np.nan) if instance.confidence is None else instance.confidence
        moves = {}
        for index, point in list(carried.items()):
            offset, match = _best_match(patches[index], _sample(pixels, point, radius + reach, spacing))
            carried[index] = point + offset * spacing
            error = (instance.points[index] - carried[index]) / diagonal
            agrees = math.hypot(*error) <= _AGREEMENT
            # A patch may go on matching after the leg has left it. The model's point then moves away, or gets surer.
            first_error, first_confidence = mistakes.setdefault(index, (error, confidence[index]))
            is_over = math.dist(error, first_error) > _AGREEMENT or confidence[index] > first_confidence + _RECOVERY
            if match < _LEAST_MATCH or is_over or not (agrees or doubted[index]) or not undecided(instance)[index]:
                del carried[index]
            elif not agrees:
                moves[index] = carried[index]
        if moves:
            yield _with_points(instance, moves)


def _sample(image: Sliceable, centre: Floats, radius: int, spacing: float) -> Floats:
    """The grey square of 2 `radius` + 1 samples round a point."""
    to_image = np.column_stack([spacing * np.eye(2), centre - radius * spacing])
    window = View(to_image, (2 * radius + 1,) * 2).cut_from(image)
    return np.nan_to_num(np.atleast_3d(window).mean(axis=2, dtype=float))


def _best_match(patch: Floats, window: Floats) -> tuple[Floats, float]:
    """The offset from the window's middle at which the patch correlates best, the nearer the better, and how well."""
    from skimage.feature import match_template  # slow to import

    matches = match_template(window, patch)
    reach = len(matches) // 2
    offsets = np.indices(matches.shape) - reach
    best = np.unravel_index((matches - _COST_OF_LONGEST_STEP * np.hypot(*offsets) / reach).argmax(), matches.shape)
    offset = np.subtract(best, reach).astype(float)
    for axis, line in enumerate((matches[:, best[1]], matches[best[0]])):
        if 0 < best[axis] < 2 * reach:
            low, peak, high = line[best[axis] - 1 : best[axis] + 2]
            if peak > max(low, high):  # the top of a parabola
                offset[axis] += (high - low) / (2 * (2 * peak - low - high))
    return offset, float(matches[best])


def _with_points(instance: Instance, moves: dict[int, Floats]) -> Instance:
    points = instance.points.copy()
    points[list(moves)] = list(moves.values())
    moved = np.isin(range(len(points)), list(moves))
    confidence = None if instance.confidence is None else np.where(moved, _CONFIDENCE, instance.confidence)
    return replace(with_points(instance, moved, points), confidence=confidence)
