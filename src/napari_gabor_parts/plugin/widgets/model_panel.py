"""What training has to say about the model: its shape, its errors and the labels that look wrong."""

from pathlib import Path

import numpy as np
from napari.utils.notifications import show_info

from ...model import Model
from ...report import Suspect
from ..canvas import layer_data
from ..controller.workspace import Workspace
from .controls import Box, Note
from .sketch import Drawing, Sketch
from .tables import Table

NO_MODEL = "Train or load a model first."
_MOST_NAMES = 24


def describe(model: Model | None) -> str:
    """A line on a model."""
    if model is None:
        return "There is no model yet."
    choices = (("Channel", model.settings.channel), ("Plane", model.settings.plane))
    reads = "".join(f" {name} {value}." for name, value in choices if value is not None)
    if not model.landmarks.names:
        return f"A model of boxes, with parts of its own choosing.{reads}"
    pixels, percent = np.nanmean(model.report.errors_px), np.nanmean(model.report.errors_percent)
    return f"{len(model.landmarks)} landmarks; cross-validated error {pixels:.1f} px ({percent:.1f}% of size).{reads}"


class ModelPanel(Box):
    """Follows the workspace's model, whether trained here, in the background or by a script."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.summary = Note("The mean error on labelled objects that were left out of training in turn.")
        self.sketch = Sketch("The mean shape. Each ellipse holds 90% of a landmark's spread.", 150)
        self.errors = Table(
            ("landmark", "error, px", "% of size"),
            lambda entry: (entry[0], f"{entry[1]:.2f}", f"{entry[2]:.2f}"),
            "The cross-validated error of each landmark, worst first.",
            lines=4,
        )
        self.suspects = Table(
            ("suspect label", "image"),
            lambda suspect: (_fault(suspect), Path(suspect.image).name),
            "Labels that look wrong. Click one to open its image.",
            lines=3,
        )
        self.suspects.chosen.connect(self._open)
        super().__init__(self.summary, self.sketch, self.suspects, self.errors)
        workspace.models.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        model = self._workspace.models.current
        self.summary.say(describe(model))
        suspects: tuple[Suspect, ...] = ()
        errors, drawing = [], None
        if model is not None and (names := model.landmarks.names):
            # Long names would cover each other, so the drawing numbers them and the table is the key.
            tags = names if max(map(len, names)) <= 3 else [str(n + 1) for n in range(len(names))]
            titles = [name if tag == name else f"{tag}  {name}" for tag, name in zip(tags, names, strict=True)]
            errors = list(zip(titles, model.report.errors_px, model.report.errors_percent, strict=True))
            suspects = model.report.suspects
            rings = layer_data.ellipse_outlines(model.mean_shape, model.spread)
            lines = [*np.concatenate([rings, rings[:, :1]], axis=1), *model.mean_shape[model.landmarks.links]]
            labelled = tags if len(names) <= _MOST_NAMES else ()
            drawing = Drawing(model.mean_shape, layer_data.colours(len(names)), 4, labelled, lines)
        self.sketch.draw(drawing)
        for table, items in ((self.errors, sorted(errors, key=lambda entry: -entry[1])), (self.suspects, suspects)):
            table.show_items(items)
            table.setVisible(bool(items))
        self.suspects.shrink_to_rows(5)

    def _open(self, suspect: Suspect) -> None:
        show_info(f"{_fault(suspect)}.\nObject {suspect.instance} in {suspect.image}")
        if (session := self._workspace.session) is not None:
            named = (image for image in session.project.document.objects if str(image) == suspect.image)
            if image := next(named, None):
                session.editor.go(image)


def _fault(suspect: Suspect) -> str:
    return f"{', '.join(suspect.landmarks)}: {suspect.reason}"
