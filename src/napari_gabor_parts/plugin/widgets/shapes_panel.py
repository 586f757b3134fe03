"""Shape space, and the shapes themselves."""

import html
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from magicgui.widgets import ComboBox, Label
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QSizePolicy

from ...arrays import Floats
from ...exports.configurations import with_semilandmarks
from ...labels import ImageRef, Labels
from ...specimens import column_value, placed_by
from ..canvas.layer_data import colours
from ..controller.reviewing import Overview
from .column_choice import ColumnChoice
from .controls import Box, row
from .sketch import Drawing, Sketch

_MOST_SHAPES = 300  # The oddest are always among those drawn; more would only fill in the middle.
_RED = (1.0, 0.15, 0.15, 1.0)
_BLUE = (0.25, 0.6, 1.0, 1.0)
_ALL_SHAPES = -1
_DEVIATIONS = 2
_PLACED_BY = "placed by"


class ShapesPanel(Box):
    """Two principal components, coloured by a column, above the change of shape along one. A click opens a specimen."""

    def __init__(self, open_image: Callable[[ImageRef], None]) -> None:
        self._open = open_image
        self._overview: Overview | None = None
        self._plotted: list[ImageRef] = []
        self._drawn: list[ImageRef] = []
        self._marked: ImageRef | None = None
        self.column = ColumnChoice("The column by which the specimens are coloured.")
        self.axes = ComboBox(
            choices=[("PC 1, 2", (0, 1)), ("PC 1, 3", (0, 2)), ("PC 2, 3", (1, 2))],
            tooltip="The principal components of shape that are plotted.",
        )
        self.along = ComboBox(
            choices=[*((f"along PC{axis + 1}", axis) for axis in range(3)), ("all shapes", _ALL_SHAPES)],
            tooltip="What the lower drawing shows: the change of shape along an axis, or all the shapes, aligned.",
        )
        self.plot = Sketch("Each dot is a specimen, and the one on view is ringed. Click one to open its image.", 90)
        self.legend = Label(tooltip="The colours of the groups.")
        self.legend.native.setWordWrap(True)
        self.legend.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        tip = (
            f"Blue is {_DEVIATIONS} standard deviations below the mean, and red above. Of all shapes, odd ones are red."
        )
        self.shape = Sketch(tip, 60)
        self.plot.clicked.connect(lambda dot: self._open(self._plotted[dot]))
        self.shape.clicked.connect(self._open_shape)
        for control in (self.column, self.axes, self.along):
            control.changed.connect(self._draw)
        super().__init__(row(self.column, self.axes, self.along), self.plot, self.legend, self.shape)
        self.box_layout.setStretchFactor(self.plot, 5)
        self.box_layout.setStretchFactor(self.shape, 3)

    def show_overview(self, overview: Overview) -> bool:
        """Returns whether there are shapes to compare."""
        self._overview = overview
        self.column.offer([*overview.groupings, _PLACED_BY])
        self._draw()
        return len(overview.review.objects) > 1

    def mark(self, image: ImageRef) -> None:
        """Ring the specimens of this image."""
        if image != self._marked and self.plot.drawing is not None:
            self.plot.draw(replace(self.plot.drawing, marked=self._dots_of(image)))
        self._marked = image

    def _dots_of(self, image: ImageRef | None) -> list[int]:
        return [dot for dot, one in enumerate(self._plotted) if one == image]

    def _draw(self) -> None:
        if (overview := self._overview) is not None:
            self.plot.draw(self._scores(overview))
            has_axis = 0 <= self.along.value < len(overview.space.shares)
            self.shape.draw(self._change(overview, self.along.value) if has_axis else self._all_shapes(overview))

    def _scores(self, overview: Overview) -> Drawing | None:
        space = overview.space
        across, up = self.axes.value
        if up >= len(space.shares):
            self.legend.value = "There are too few complete shapes for these components."
            return None
        rows = np.flatnonzero(np.isfinite(space.scores[:, 0]))
        specimens = [overview.specimens.instances[row] for row in rows]
        by = self.column.value or _PLACED_BY
        values = [placed_by(one) if by == _PLACED_BY else column_value(one, by) for one in specimens]
        groups, members = np.unique(values, return_inverse=True)
        tints = colours(len(groups))
        keys = (
            f'<span style="color: {QColor.fromRgbF(*tint).name()}">●</span>&nbsp;{html.escape(group or "(none)")}'
            for group, tint in zip(groups.tolist(), tints, strict=True)
        )
        self.legend.value = f"<small>{' &nbsp;'.join(keys)}</small>"
        self._plotted = [one.image for one in specimens]
        across_title, up_title = (f"PC{axis + 1}, {space.shares[axis]:.0%}" for axis in (across, up))
        dots = space.scores[np.ix_(rows, [up, across])] * (-1, 1)
        return Drawing(dots, tints[members], 6, marked=self._dots_of(self._marked), axes=(across_title, up_title))

    def _change(self, overview: Overview, axis: int) -> Drawing:
        space = overview.space
        reach = _DEVIATIONS * float(np.nanstd(space.scores[:, axis]))
        low, high = (space.shape_at(axis, score) for score in (-reach, reach))
        self._drawn = []
        lines = [*np.stack([low, high], axis=1), *_wireframe(space.mean, space.names, overview.specimens)]
        return Drawing(np.concatenate([low, high]), np.repeat([_BLUE, _RED], len(low), axis=0), 4, lines=lines)

    def _all_shapes(self, overview: Overview) -> Drawing:
        review = overview.review
        count = review.shapes.shape[1]
        shown = np.lexsort((-review.oddness, ~review.odd))[:_MOST_SHAPES]
        self._drawn = [review.objects[index].image for index in np.repeat(shown, count)]
        tints = np.where(np.repeat(review.odd[shown], count)[:, None], _RED, _BLUE)
        return Drawing(review.shapes[shown].reshape(-1, 2), tints, 3)

    def _open_shape(self, dot: int) -> None:
        if self._drawn:
            self._open(self._drawn[dot])


def _wireframe(shape: Floats, names: tuple[str, ...], specimens: Labels) -> list[Floats]:
    """The skeleton and the curves of a shape whose points have these names."""
    landmarks = specimens.landmarks
    points = dict(zip(names, shape, strict=True))
    chains = [list(link) for link in landmarks.skeleton]
    for curve in landmarks.curves:
        alone = Labels(replace(landmarks, curves=(curve,)))
        along = (curve.start, *with_semilandmarks(alone).landmarks.names[len(landmarks) :], curve.end)
        chain = [name for name in along if name is not None]
        chains.append(chain + chain[:1] * curve.closed)
    return [np.array([points[name] for name in chain]) for chain in chains if set(chain) <= set(points)]
