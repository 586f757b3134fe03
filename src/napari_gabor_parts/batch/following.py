"""Finding the objects in every frame of a film, without searching every frame in full."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np

from ..arrays import Sliceable
from ..detection import Detection
from ..io.images import Frame
from ..model import Model
from ..options import takes
from ..places import SAME_PLACE, distances_between
from ..settings import DetectOptions, DetectSettings, FileSettings
from ..tracking.linking import describe_appearance, link
from .change import Background
from .mending import mend
from .searcher import Searched, Searcher, blend

# A followed object this near to a fresh one, in diagonals of its box, is that one.
_SAME_POSE = 0.05
_BYTES_HELD = 500_000_000
# A score that falls this far in one frame means that the pose has slipped off the object.
_SLIP = 0.1
# Objects that score less come and go, and losing one is not worth an early search.
_SURE = 0.8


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
    sightings = (with_appearance(*each) for each in searched)
    return link(sightings, options.get("max_objects"))


def search_film(searcher: Searcher, frames: Iterable[Frame], search_every: int) -> Iterator[Searched]:
    """Yield each frame with its objects."""
    if search_every == 1:
        return (Searched(frame, searcher.search(frame)) for frame in frames)
    return mend(searcher, _Follower(searcher, search_every).run(frames))


def with_appearance(frame: Frame, found: Sequence[Detection]) -> list[Detection]:
    """A frame's objects with their appearance, which is all that linking needs of the pixels."""
    return [replace(detection, appearance=describe_appearance(frame.levels[0], detection)) for detection in found]


@dataclass(frozen=True)
class _Follower:
    """Looks near each object's last pose, and searches afresh now and then, or when there is cause.

    What a fresh search turns up is followed back through the frames since the last one, so an object is
    reported from the frame in which it entered.
    """

    searcher: Searcher
    search_every: int

    def run(self, frames: Iterable[Frame]) -> Iterator[Searched]:
        held: list[Searched] = []
        before: list[Detection] = []
        previous: list[Detection] = []
        background: Background | None = None
        for frame in frames:
            moves = {detection: self._follow(frame, detection) for detection in _extrapolated(before, previous)}
            found = self.searcher.distinct(frame, moves.values())
            held.append(Searched(frame, found))
            is_lost = any(now not in found and detection.score >= _SURE for detection, now in moves.items())
            is_due = len(held) >= min(self.search_every, _most_held(frame))
            if is_lost or is_due or not found or (background and background.has_changed(frame.levels[0], found)):
                self._search_last(held)
                background = self._background(frame, found)
                yield from held
                held = []
            before = previous
            previous = found
        if held:
            self._search_last(held)
            yield from held

    def _background(self, frame: Frame, found: list[Detection]) -> Background | None:
        """None where there is nothing to watch for: with no object, or with as many sure ones as there can be."""
        settings = self.searcher.settings(frame)
        if not found or sum(detection.score >= _SURE for detection in found) == settings.max_objects:
            return None
        return Background(frame.levels[0], found, self.searcher.model.size * settings.magnification)

    def _search_last(self, held: Sequence[Searched]) -> None:
        frame, followed = held[-1]
        fresh = self.searcher.search(frame)
        if not followed and len(held) == 1:
            followed[:] = fresh
            return
        agree = distances_between(fresh, followed) < _SAME_POSE
        unconfirmed = [detection for col, detection in enumerate(followed) if not agree[:, col].any()]
        followed[:] = self.searcher.distinct(frame, [*fresh, *unconfirmed])
        for row, detection in enumerate(fresh):
            if not agree[row].any() and detection in followed:
                self._trace_back(detection, held[:-1])

    def _trace_back(self, newcomer: Detection, held: Sequence[Searched]) -> None:
        for frame, found in reversed(held):
            earlier = self._follow(frame, newcomer)
            found[:] = self.searcher.distinct(frame, [*found, earlier])
            if earlier is None or earlier not in found:
                return
            newcomer = earlier

    def _follow(self, frame: Frame, detection: Detection) -> Detection | None:
        now = self.searcher.follow(frame, detection)
        return now if now and now.score >= detection.score - _SLIP else None


def _extrapolated(before: Sequence[Detection], previous: Sequence[Detection]) -> Iterator[Detection]:
    """Each of the `previous` frame's objects where it will be if it keeps moving as it has since the one `before`."""
    for detection, apart in zip(previous, distances_between(previous, before), strict=True):
        yield blend(before[apart.argmin()], detection, 2) if apart.min(initial=np.inf) < SAME_PLACE else detection


def _most_held(frame: Frame) -> float:
    """How many such frames may be held in memory. Lazy ones take none."""
    pixels = frame.levels[0]
    return _BYTES_HELD / max(pixels.nbytes if isinstance(pixels, np.ndarray) else 0, 1)
