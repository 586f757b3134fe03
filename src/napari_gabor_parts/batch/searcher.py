"""A model with its options, applied to frames that each have their own pixel size."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..arrays import Flags, Floats
from ..detection import Detection
from ..io.images import Frame
from ..model import Model
from ..progress import Progress, silent
from ..settings import DetectSettings
from .levels import PyramidLevel, with_zoom


class Searched(NamedTuple):
    """A frame and its objects, best first."""

    frame: Frame
    found: list[Detection]


@dataclass(frozen=True)
class Searcher:
    """Unless the `given` settings hold a zoom, each frame's pixel size sets it."""

    model: Model
    given: DetectSettings
    progress: Progress = silent

    def settings(self, frame: Frame) -> DetectSettings:
        """Those that apply to this frame."""
        return with_zoom(self.model, frame.pixel_size, self.given)

    def level(self, frame: Frame) -> PyramidLevel:
        """The level of the frame's pyramid that is searched."""
        return PyramidLevel.choose(self.model, frame.levels, frame.pixel_size, self.given)

    def search(self, frame: Frame) -> list[Detection]:
        """Search the whole frame."""
        return self.level(frame).search(self.progress)

    def follow(self, frame: Frame, near: Detection, **options: Any) -> Detection | None:
        """Search close to where an object is expected."""
        return self.model.follow(frame.levels[0], near, **self._options(frame) | options)

    def refine(self, frame: Frame, points: Floats, pinned: Flags, class_name: str) -> Detection:
        """Place the landmarks that are not pinned, starting from these points."""
        return self.model.refine(frame.levels[0], points, pinned=pinned, class_name=class_name, **self._options(frame))

    def distinct(self, frame: Frame, candidates: Iterable[Detection | None]) -> list[Detection]:
        """Each object once, best first, by the non-maximum suppression that the search itself uses."""
        return self.model.detector(self.settings(frame)).merge_tiles(list(filter(None, candidates)))

    def _options(self, frame: Frame) -> dict[str, Any]:
        return vars(self.settings(frame))


def blend(first: Detection, second: Detection, share: float) -> Detection:
    """The object at this `share` of the way from one sighting to another. Above 1, it has gone on at that speed."""

    def between(start: Floats, end: Floats) -> Floats:
        return start + share * (end - start)

    nearer = first if share < 0.5 else second
    if first.class_name != second.class_name or first.traces.keys() != second.traces.keys():
        return nearer
    traces = {
        name: replace(trace, points=between(first.traces[name].points, second.traces[name].points))
        for name, trace in nearer.traces.items()
    }
    return replace(
        nearer, points=between(first.points, second.points), box=between(first.box, second.box), traces=traces
    )
