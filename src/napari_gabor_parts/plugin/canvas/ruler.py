"""The length that is being measured in the image on view, or the one that gave it its scale."""

import math

import numpy as np
from psygnal import Signal

from ...arrays import Floats
from ..state.editor import Editor
from . import layer_data
from .captions import Caption
from .display import ImageDisplay
from .layers import OwnLayers

RULER = "ruler"
_RED = (1.0, 0.3, 0.25, 1.0)


class RulerLayer:
    """Takes two clicks, and draws the line between them.

    Attributes
    ----------
    ends : list of points, or None
        Those that have been clicked; None when nobody is measuring. A third click starts again.
    """

    changed = Signal()

    def __init__(self, layers: OwnLayers, editor: Editor, display: ImageDisplay) -> None:
        self.ends: list[Floats] | None = None
        self._layers = layers
        self._editor = editor
        self._display = display
        self._drawn: object = None
        display.shown.connect(self.stop)
        display.moved.connect(self._draw)
        editor.changed.connect(self._draw)

    @property
    def measuring(self) -> bool:
        return self.ends is not None and len(self.ends) < 2

    @property
    def measured(self) -> Floats | None:
        """(2, 2) the ends, once both are clicked."""
        return np.array(self.ends) if self.ends is not None and len(self.ends) == 2 else None

    def start(self) -> None:
        self._set([])

    def stop(self) -> None:
        self._set(None)

    def click(self, point: Floats) -> None:
        self._set([*self.ends, point] if self.ends and self.measuring else [point])

    def close(self) -> None:
        self._editor.changed.disconnect(self._draw)
        self._layers.clear(RULER)

    def _set(self, ends: list[Floats] | None) -> None:
        self.ends = ends
        self._drawn = None
        self._draw()
        self.changed.emit()

    def _draw(self) -> None:
        plane = self._display.plane
        document = self._editor.project.document
        scale = document.scale_of(self._editor.image)
        line = document.file_record(self._editor.image).ruler
        if self._drawn == (plane, line, scale):
            return
        self._drawn = (plane, line, scale)
        ends = np.array(self.ends if self.ends is not None else line or [])
        if plane is None or not len(ends):
            self._layers.clear(RULER)
            return
        ends = ends[[0, -1]]
        width = 1.5 * layer_data.line_width(plane, [ends])
        length = math.dist(*ends)
        along = (ends[1] - ends[0]) / length if length else np.array([0.0, 1.0])
        across = along[::-1] * (1, -1) * 5 * width
        segments = np.array([ends, *([end - across, end + across] for end in ends)])
        self._layers.put(RULER, layer_data.lines(segments, np.tile(_RED, (3, 1)), plane, width))
        text = f"{length:.1f} px"
        if self.ends is None and scale is not None:
            text = f"{length * scale.per_pixel:.4g} {scale.unit}"
        middle = ends.mean(axis=0)
        caption = Caption(text, plane.embed(middle), plane.embed(middle + across), _RED)
        self._layers.caption(RULER, [caption] if length else [])
