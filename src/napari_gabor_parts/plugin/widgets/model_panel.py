"""What training has to say about the model: its shape, its errors and the labels that look wrong."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from napari.utils.notifications import show_info

from ...curves import curve_slices
from ...io.images import short_name
from ...model import Model
from ...report import Suspect
from ..canvas import layer_data
from ..controller.wording import describe
from ..controller.workspace import Workspace
from ..state.edits import has_parts
from ..state.scales import mean_real_size
from .controls import CAUTION, HEADLINE, Box, Note
from .sketch import Drawing, Sketch
from .tables import Table, figure

_MOST_NAMES = 24
_GREY = (0.6, 0.6, 0.6, 1.0)
_HEADINGS = ("landmark", "error, px", "% of size")


class ModelPanel(Box):
    """Follows the workspace's model, whether trained here, in the background or by a script."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.summary = Note("The mean error on labelled objects that were left out of training in turn.", HEADLINE)
        self.chosen = Note("What training decided by itself.")
        self.warnings = Note("What training left out, or finds wrong with the labels as a whole.", CAUTION)
        self.sketch = Sketch("The mean shape. Each ellipse holds 90% of a landmark's spread.", 150)
        tip = "The cross-validated error of each landmark, worst first. Real units are for an object of the mean size."
        self.errors = Table(_HEADINGS, self._cells, tip, lines=4)
        self._real_size: tuple[float, str] | None = None
        self.suspects = Table(
            ("suspect label", "image"),
            lambda suspect: (_fault(suspect), short_name(Path(suspect.image))),
            "Labels that look wrong. Click one to open its image.",
            lines=3,
        )
        self.suspects.chosen.connect(self._open)
        super().__init__(self.summary, self.warnings, self.suspects, self.sketch, self.errors)
        workspace.models.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        model = self._workspace.models.current
        is_update = self._workspace.models.in_full is not None
        self.summary.say(describe(model, is_update=is_update))
        self.chosen.say("" if model is None else model.report.summary)
        self.warnings.say("" if model is None else "\n".join(model.report.warnings))
        suspects = () if model is None else model.report.suspects
        errors = [] if model is None or is_update else _errors(model)
        self.sketch.draw(None if model is None else _mean_shape(model))
        session = self._workspace.session
        self._real_size = None
        if model is not None and session is not None and self._workspace.models.follows_labels:
            self._real_size = mean_real_size(session.project.training_labels())
        real = [] if self._real_size is None else [f"error, {self._real_size[1]}"]
        self.errors.show_items(sorted(errors, key=lambda entry: -entry[1]), (*_HEADINGS, *real))
        self.suspects.show_items(suspects)
        for table in (self.errors, self.suspects):
            table.setVisible(bool(table.items))
        self.suspects.shrink_to_rows(5)

    def _cells(self, entry: tuple[str, float, float]) -> list[str]:
        name, pixels, percent = entry
        real = [] if self._real_size is None else [figure(percent / 100 * self._real_size[0], ".2g")]
        return [name, figure(pixels, ".2f"), figure(percent, ".2f"), *real]

    def _open(self, suspect: Suspect) -> None:
        show_info(f"{_fault(suspect)}.\nObject {suspect.instance} in {suspect.image}")
        if (session := self._workspace.session) is not None:
            named = (image for image in session.project.document.objects if str(image) == suspect.image)
            if image := next(named, None):
                session.visit(image)


def _tags(model: Model) -> Sequence[str]:
    """Long names would cover each other, so the drawing numbers them and the table is the key."""
    names = model.landmarks.names
    return names if all(len(name) <= 3 for name in names) else [str(n + 1) for n in range(len(names))]


def _errors(model: Model) -> list[tuple[str, float, float]]:
    report = model.report
    names = model.landmarks.names
    titles = [name if tag == name else f"{tag}  {name}" for tag, name in zip(_tags(model), names, strict=True)]
    curves = [curve.name for curve in model.landmarks.curves]
    return [
        *zip(titles, report.errors_px, report.errors_percent, strict=True),
        *zip(curves, report.curve_errors_px, report.curve_errors_percent, strict=True),
    ]


def _mean_shape(model: Model) -> Drawing | None:
    """Of the first class that has landmarks or curves."""
    component = next((one for one in model.components if has_parts(one.landmarks)), None)
    if component is None:
        return None
    rings = layer_data.ellipse_outlines(model.mean_shape, np.nan_to_num(model.spread))
    lines = [*np.concatenate([rings, rings[:, :1]], axis=1), *model.mean_shape[model.landmarks.links]]
    points = component.mean * model.size
    for curve, own in curve_slices(component.landmarks).items():
        line = points[own]
        lines.append(np.concatenate([line, line[:1]]) if curve.closed else line)
    count = len(model.landmarks)
    on_curves = points[len(component.landmarks) :]
    colours = np.concatenate([layer_data.colours(count), np.tile(_GREY, (len(on_curves), 1))])
    names = _tags(model) if count <= _MOST_NAMES else ()
    return Drawing(np.concatenate([model.mean_shape, on_curves]), colours, 4, names, lines)


def _fault(suspect: Suspect) -> str:
    return ": ".join(filter(None, [", ".join(suspect.landmarks), suspect.reason]))
