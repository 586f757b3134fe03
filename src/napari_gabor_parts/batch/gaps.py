"""Using the frames on both sides to find an object that was missed, or to correct a misplaced landmark."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from ..arrays import Flags, Floats
from ..detection import Detection
from ..geometry import box_around
from ..io.images import Frame
from ..places import LONGEST_MOVE, NEAR, diagonal_of, distances_between, nearest_pairs, outline_points
from .searcher import Searcher

LONGEST_GAP = 5
"""The most frames in a row in which a missed object is searched for again."""

# An object that is seen before and after needs only this share of the usual score.
_SHARE_OF_SCORE = 0.5
_TRUSTED_CONFIDENCE = 0.5
# How far a landmark may lie from where both neighbours put it, as a share of the diagonal of the object's box.
_TOLERANCE = 0.03


class Searched(NamedTuple):
    """A frame and its objects, best first."""

    frame: Frame
    found: list[Detection]


def fill_gaps(searcher: Searcher, film: Iterable[Searched]) -> Iterator[Searched]:
    """Yield the same frames, with missed objects added and stray landmarks corrected. Both are marked `filled`."""
    window: list[Searched] = []
    for frame, found in film:
        window.append(Searched(frame, list(found)))
        if len(window) >= 3:
            _add_missed(searcher, window)
            _correct_landmarks(searcher, *window[-3:])
        if len(window) > LONGEST_GAP + 1:
            yield window.pop(0)
    yield from window


def interpolate(first: Detection, second: Detection, share: float) -> Detection:
    """The object at this `share` of the way from one detection to another. Above 1, it extrapolates."""

    def between(start: Floats, end: Floats) -> Floats:
        return start + share * (end - start)

    nearer = first if share < 0.5 else second
    if first.class_name != second.class_name or first.traces.keys() != second.traces.keys():
        return nearer
    traces = {
        name: replace(trace, points=between(first.traces[name].points, second.traces[name].points))
        for name, trace in nearer.traces.items()
    }
    points = between(first.points, second.points)
    return replace(nearer, points=points, box=between(first.box, second.box), traces=traces)


def _match(these: Sequence[Detection], those: Sequence[Detection], limit: float = NEAR) -> dict[Detection, Detection]:
    return {these[row]: those[col] for row, col in nearest_pairs(distances_between(these, those), limit)}


def _unmatched(these: Sequence[Detection], those: Sequence[Detection]) -> list[Detection]:
    return list(filterfalse(_match(these, those).__contains__, these))


def _add_missed(searcher: Searcher, window: Sequence[Searched]) -> None:
    """For each object that has just appeared, look back for one that vanished near it, and search in between."""
    appeared = _unmatched(window[-1].found, window[-2].found)
    for start in reversed(range(len(window) - 2)):
        if not appeared:
            return
        gap = window[start + 1 : -1]
        for first, last in _match(_unmatched(window[start].found, gap[0].found), appeared, LONGEST_MOVE).items():
            appeared.remove(last)
            for step, (frame, found) in enumerate(gap, 1):
                min_score = _SHARE_OF_SCORE * searcher.given.min_score
                missed = searcher.follow(frame, interpolate(first, last, step / (len(gap) + 1)), min_score=min_score)
                if missed and len(searcher.distinct(frame, [*found, missed])) > len(found):
                    found.append(replace(missed, filled=True))
                    found.sort(key=lambda detection: -detection.score)


def _correct_landmarks(searcher: Searcher, before: Searched, now: Searched, after: Searched) -> None:
    doubtful = [found for found in now.found if (~_trusted(found) & ~np.isnan(found.points[:, 0])).any()]
    earlier = _match(doubtful, before.found)
    later = _match(doubtful, after.found)
    for at, found in enumerate(now.found):
        if found in earlier and found in later:
            now.found[at] = _corrected(searcher, now.frame, found, earlier[found], later[found])


def _corrected(searcher: Searcher, frame: Frame, found: Detection, before: Detection, after: Detection) -> Detection:
    """Refit any doubtful landmark that lies far from where both neighbouring frames confidently put it.

    A confident landmark never moves, however brief its motion.
    """
    trusted = _trusted(found)
    known = _trusted(before) & _trusted(after)
    body = trusted & known
    if body.sum() < 2 or not (known & ~trusted).any():
        return found
    # Both are relative to the body, which may have sped up or slowed down.
    expected = (before.points + after.points) / 2
    expected += np.median((found.points - expected)[body], axis=0)
    moves = after.points - before.points
    tolerance = np.linalg.norm(moves - np.median(moves[body], axis=0), axis=1) + _TOLERANCE * diagonal_of(found.box)
    stray = ~trusted & known & (np.linalg.norm(found.points - expected, axis=1) > 2 * tolerance)
    if not stray.any():
        return found

    points = np.where(stray[:, None], expected, found.points)
    options = vars(searcher.settings(frame))
    refined = searcher.model.refine(frame.levels[0], points, pinned=~stray, class_name=found.class_name, **options)
    seen = stray & ~refined.inferred & (np.linalg.norm(refined.points - expected, axis=1) <= tolerance)
    corrected = replace(
        found,
        points=np.where(seen[:, None], refined.points, points),
        confidence=np.where(seen, refined.confidence, found.confidence),
        covariances=np.where(seen[:, None, None], refined.covariances, found.covariances),
        inferred=np.where(stray, ~seen, found.inferred),
        filled=True,
    )
    return replace(corrected, box=box_around(outline_points(corrected)))


def _trusted(found: Detection) -> Flags:
    return (found.confidence >= _TRUSTED_CONFIDENCE) & ~found.inferred
