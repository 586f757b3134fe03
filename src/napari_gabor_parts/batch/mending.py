"""Using the frames on both sides to find an object that was missed, or a landmark that went astray."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Flags
from ..detection import Detection
from ..geometry import box_around
from ..io.images import Frame
from ..places import LONGEST_MOVE, NEAR, diagonal_of, distances_between, nearest_pairs, outline_points
from .searcher import Searched, Searcher, blend

LONGEST_GAP = 5
"""The most frames in a row in which a missed object is searched for again."""

# An object that is seen before and after needs only this share of the usual score.
_SHARE_OF_SCORE = 0.5
_TRUSTED_CONFIDENCE = 0.5
# How far a landmark may lie from where both neighbours put it, as a share of the diagonal of the object's box.
_TOLERANCE = 0.03


def mend(searcher: Searcher, film: Iterable[Searched]) -> Iterator[Searched]:
    """Yield the same frames, with short gaps searched again and stray landmarks settled. Both are marked `filled`."""
    window: deque[Searched] = deque()
    for frame, found in film:
        window.append(Searched(frame, list(found)))
        if len(window) >= 3:
            _fill_gaps(searcher, list(window))
            _settle_landmarks(searcher, window[-3], window[-2], window[-1])
        if len(window) > LONGEST_GAP + 1:
            yield window.popleft()
    yield from window


def _fill_gaps(searcher: Searcher, window: Sequence[Searched]) -> None:
    """For each object that has just appeared, look back for one that vanished near it."""
    appeared = _unmatched(window[-1].found, window[-2].found)
    for start in reversed(range(len(window) - 2)):
        if not appeared:
            return
        vanished = _unmatched(window[start].found, window[start + 1].found)
        pairs = nearest_pairs(distances_between(vanished, appeared), LONGEST_MOVE)
        for row, col in pairs:
            gap = window[start + 1 : -1]
            for step, searched in enumerate(gap, 1):
                _search_again(searcher, searched, blend(vanished[row], appeared[col], step / (len(gap) + 1)))
        appeared = [detection for col, detection in enumerate(appeared) if all(col != paired for _, paired in pairs)]


def _unmatched(these: Sequence[Detection], those: Sequence[Detection]) -> list[Detection]:
    matched = {row for row, _ in nearest_pairs(distances_between(these, those), NEAR)}
    return [detection for row, detection in enumerate(these) if row not in matched]


def _search_again(searcher: Searcher, searched: Searched, expected: Detection) -> None:
    frame, found = searched
    detection = searcher.follow(frame, expected, min_score=_SHARE_OF_SCORE * searcher.settings(frame).min_score)
    if detection and len(searcher.distinct(frame, [*found, detection])) > len(found):
        found.append(replace(detection, filled=True))
        found.sort(key=lambda each: -each.score)


def _settle_landmarks(searcher: Searcher, before: Searched, now: Searched, after: Searched) -> None:
    doubtful = [
        detection for detection in now.found if (~_trusted(detection) & ~np.isnan(detection.points[:, 0])).any()
    ]
    if not doubtful:
        return
    earlier = dict(nearest_pairs(distances_between(doubtful, before.found), NEAR))
    later = dict(nearest_pairs(distances_between(doubtful, after.found), NEAR))
    for row in sorted(earlier.keys() & later.keys()):
        settled = _settled(searcher, now.frame, doubtful[row], before.found[earlier[row]], after.found[later[row]])
        now.found[now.found.index(doubtful[row])] = settled


def _settled(searcher: Searcher, frame: Frame, detection: Detection, before: Detection, after: Detection) -> Detection:
    """The object, with any doubtful landmark that lies far from where two sure neighbours agree placed again.

    A landmark that is itself trusted never moves, however brief its motion.
    """
    trusted = _trusted(detection)
    known = _trusted(before) & _trusted(after)
    body = trusted & known
    if body.sum() < 2:
        return detection
    # Both are relative to the body, which may have sped up or slowed down.
    expected = (before.points + after.points) / 2
    expected += np.median((detection.points - expected)[body], axis=0)
    moves = after.points - before.points
    tolerance = np.linalg.norm(moves - np.median(moves[body], axis=0), axis=1) + _TOLERANCE * diagonal_of(detection.box)
    astray = ~trusted & known & (np.linalg.norm(detection.points - expected, axis=1) > 2 * tolerance)
    if not astray.any():
        return detection

    points = np.where(astray[:, None], expected, detection.points)
    refined = searcher.refine(frame, points, pinned=~astray, class_name=detection.class_name)
    seen = astray & ~refined.inferred & (np.linalg.norm(refined.points - expected, axis=1) <= tolerance)
    settled = replace(
        detection,
        points=np.where(seen[:, None], refined.points, points),
        confidence=np.where(seen, refined.confidence, detection.confidence),
        covariances=np.where(seen[:, None, None], refined.covariances, detection.covariances),
        inferred=np.where(astray, ~seen, detection.inferred),
        filled=True,
    )
    return replace(settled, box=box_around(outline_points(settled)))


def _trusted(detection: Detection) -> Flags:
    return (detection.confidence >= _TRUSTED_CONFIDENCE) & ~detection.inferred
