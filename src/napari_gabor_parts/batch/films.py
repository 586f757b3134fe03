"""Finding the objects of a film: following them between full searches, then filling gaps from neighbouring frames."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import filterfalse
from typing import NamedTuple, Unpack

import numpy as np

from ..arrays import Flags, Floats, Sliceable
from ..detection import Detection
from ..geometry import box_around
from ..io.images import Frame
from ..model import Model
from ..options import takes
from ..places import LONGEST_MOVE, NEAR, SAME_PLACE, diagonal_of, distances_between, nearest_pairs, outline_points
from ..settings import DetectOptions, DetectSettings, FileSettings
from ..tracking.linking import describe_appearance, link
from .changes import Background, Snapshot
from .searcher import Searcher

# A followed object and a newly detected one are the same if they are this close, in diagonals of the box.
_SAME_POSE = 0.05
_BYTES_HELD = 500_000_000
# A score that falls this far in one frame means that the fit has left the object.
_LARGEST_FALL = 0.1
# Losing an object with at least this score triggers a full search. Weaker detections flicker too often for that.
_SURE = 0.8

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


@takes(DetectSettings)
def track(
    model: Model,
    frames: Iterable[Sliceable],
    *,
    search_every: int = FileSettings.search_every,
    pixel_size: float | None = None,
    **options: Unpack[DetectOptions],
) -> Iterator[dict[str, Detection]]:
    """Follow objects through a run of images, as `detect_files` does through a video.

    Parameters
    ----------
    model : Model
    frames : iterable of arrays
        Several are held at a time, so each must be an array of its own.
    search_every : int
        Search the whole image this often, and whenever an object is lost or something else changes.
        1 searches every frame by itself.
    pixel_size : float, optional
        In micrometres. It sets `zoom`, unless that is given.
    **options

    Yields
    ------
    dict of str to Detection
        Each frame's objects, best first, under identities that last from frame to frame. Each also says whether
        it was `filled` in with the help of the frames around it.

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.synthetic import draw_specimen
    >>> model = gp.train(*zip(*(draw_specimen(seed) for seed in range(5))))
    >>> import numpy as np
    >>> frames = [np.roll(draw_specimen(100)[0], 3 * step, axis=1) for step in range(3)]
    >>> [list(objects) for objects in gp.track(model, frames)]
    [['0'], ['0'], ['0']]
    """
    FileSettings(search_every=search_every, pixel_size=pixel_size)  # refuses a bad value at once
    film = (Frame([image], pixel_size) for image in frames)
    searched = search_film(Searcher(model, DetectSettings(**options)), film, search_every)
    return link((with_appearance(frame, found) for frame, found in searched), options.get("max_objects"))


def search_film(searcher: Searcher, frames: Iterable[Frame], search_every: int) -> Iterator[Searched]:
    """Yield each frame with its objects."""
    if search_every == 1:
        return (Searched(frame, searcher.search(frame)) for frame in frames)
    return _fill_gaps(searcher, _follow_objects(searcher, frames, search_every))


def with_appearance(frame: Frame, found: Sequence[Detection]) -> list[Detection]:
    """A frame's objects with their appearance, which is all that linking needs of the pixels."""
    return [replace(detection, appearance=describe_appearance(frame.levels[0], detection)) for detection in found]


def _follow_objects(searcher: Searcher, frames: Iterable[Frame], search_every: int) -> Iterator[Searched]:
    """Search near each object's last pose, and the whole frame when that is due, an object is lost or a new one shows.

    An object at rest keeps its fit.
    Frames are held until the next full search, so that a new object can be followed back to where it entered.
    """
    held: list[Searched] = []
    before: list[Detection] = []
    previous: list[Detection] = []
    background: Background | None = None
    snapshots: dict[Detection, Snapshot] = {}
    for frame in frames:
        pixels = frame.levels[0]
        moves = {
            last: last if snapshots[last].matches(pixels) else _follow(searcher, frame, expected)
            for last, expected in zip(previous, _extrapolate(before, previous), strict=True)
        }
        found = searcher.distinct(frame, moves.values())
        held.append(Searched(frame, found))
        is_lost = any(now not in found and last.score >= _SURE for last, now in moves.items())
        is_full = isinstance(pixels, np.ndarray) and len(held) * pixels.nbytes >= _BYTES_HELD
        is_due = len(held) >= search_every or is_full
        if is_lost or is_due or not found or (background and background.has_changed(pixels, found)):
            _search_last(searcher, held)
            settings = searcher.settings(frame)
            has_room = found and sum(detection.score >= _SURE for detection in found) != settings.max_objects
            background = Background(pixels, found, searcher.model.size * settings.magnification) if has_room else None
            yield from held
            held = []
        before = previous
        previous = found
        snapshots = {each: snapshots.get(each) or Snapshot(pixels, each) for each in found}
    if held:
        _search_last(searcher, held)
        yield from held


def _search_last(searcher: Searcher, held: Sequence[Searched]) -> None:
    """Search the whole of the last frame, and follow its new objects back through the others."""
    frame, followed = held[-1]
    fresh = searcher.search(frame)
    if not followed and len(held) == 1:
        followed[:] = fresh
        return
    agree = distances_between(fresh, followed) < _SAME_POSE
    unconfirmed = [found for col, found in enumerate(followed) if not agree[:, col].any()]
    followed[:] = searcher.distinct(frame, [*fresh, *unconfirmed])
    for new in [found for row, found in enumerate(fresh) if not agree[row].any() and found in followed]:
        for frame, found in reversed(held[:-1]):
            earlier = _follow(searcher, frame, new)
            found[:] = searcher.distinct(frame, [*found, earlier])
            if earlier is None or earlier not in found:
                break
            new = earlier


def _follow(searcher: Searcher, frame: Frame, expected: Detection) -> Detection | None:
    found = searcher.follow(frame, expected)
    return found if found and found.score >= expected.score - _LARGEST_FALL else None


def _extrapolate(before: Sequence[Detection], previous: Sequence[Detection]) -> Iterator[Detection]:
    """Where each object of the `previous` frame will be if it keeps the velocity that it had from the one `before`."""
    for found, apart in zip(previous, distances_between(previous, before), strict=True):
        yield _interpolate(before[apart.argmin()], found, 2) if apart.min(initial=np.inf) < SAME_PLACE else found


def _fill_gaps(searcher: Searcher, film: Iterable[Searched]) -> Iterator[Searched]:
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


def _interpolate(first: Detection, second: Detection, share: float) -> Detection:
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
                missed = searcher.follow(frame, _interpolate(first, last, step / (len(gap) + 1)), min_score=min_score)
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
