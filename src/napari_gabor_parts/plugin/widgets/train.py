"""The Train model widget: training, saving and loading, and what the model's report says."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image, Points, Shapes
from napari.utils.notifications import show_info
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices

from ...curves import curve_slices
from ...errors import ModelError
from ...evaluation import Evaluation, evaluate
from ...io.images import read_image, short_name
from ...io.label_files import import_labels, read_labels
from ...labels import Labels
from ...model import Model, load_model
from ...progress import Progress
from ...report import Suspect
from ...settings import MODEL_SUFFIX, TrainSettings
from ..canvas import layer_data
from ..canvas.layer_files import IMAGES
from ..controller import dialogs
from ..controller.dialogs import start_asking
from ..controller.jobs import BackgroundJob, when_compiled
from ..controller.notices import NO_MODEL, NO_SESSION
from ..controller.workspace import Workspace
from ..state.edits import has_parts
from ..state.scales import mean_real_size
from .controls import CAUTION, HEADLINE, Box, Button, Fold, Folds, Form, Item, JobBar, LayerChoice, Note, row
from .dock import Dock
from .forms import SettingsForm
from .guide import Drawing, Sketch
from .tables import Table, figure

EDITED = "the labels being edited"
FILE = "a labels file…"

_MODEL_FILES = f"Gabor Parts model (*{MODEL_SUFFIX})"
_MOST_NAMES = 24
_GREY = (0.6, 0.6, 0.6, 1.0)
_HEADINGS = ("part", "error, px", "% of size")


def load_button(workspace: Workspace) -> Button:
    def load() -> None:
        if path := dialogs.ask_file("Load a model", kinds=_MODEL_FILES + ";;All files (*)"):
            workspace.models.use(load_model(path))

    return Button("Load…", f"Use a model from a {MODEL_SUFFIX} file.", load)


class TrainWidget(Dock):
    """Train, save, load and evaluate the model that the other widgets use."""

    TITLE = "Train"

    def build(self, workspace: Workspace) -> list[Item]:
        tip = "What to learn from: your labels, a file, a layer of points or one of rectangles."
        self.source = LayerChoice(workspace, (Points, Shapes), tip, first=(EDITED, FILE))
        self.image = LayerChoice(workspace, (Image,), "The image that the points or rectangles were drawn on.")
        self._image_row = Form(drawn_on=self.image)
        self.train = Button("Train", "Learn the landmarks from these labels.", self._train)
        self.save = Button("Save…", f"Write the model to a {MODEL_SUFFIX} file.", self._save)
        self.load = load_button(workspace)
        tip = "Compare the model with a file of labels that it has not seen, and write a report."
        self.evaluate = Button("Evaluate…", tip, self._evaluate)
        self.evaluating = BackgroundJob(workspace)
        workspace.is_training = lambda: self.job.running
        self.model = ModelPanel(workspace)
        self.settings = SettingsForm(workspace.models.train_settings, self._set_settings)
        for signal in (workspace.models.changed, workspace.session_changed, self.source.changed):
            signal.connect(self._refresh)
        for job in (self.job, self.evaluating):
            job.changed.connect(self._refresh)
        self._refresh()
        other_labels = (Form(labels_from=self.source), self._image_row, self.evaluate)
        folds = Folds(
            Fold("Details", "What training decided by itself.", self.model.chosen),
            Fold("Other labels", "Train on a file or a layer, or evaluate on a file.", *other_labels),
            Fold("Expert settings", "The papers' alternatives. None needs setting.", self.settings),
        )
        return [row(self.train, self.save, self.load), JobBar(self.job), JobBar(self.evaluating), self.model, folds]

    def _refresh(self) -> None:
        source = self.source.value
        busy = "Wait for the work to end, or cancel it." if self.job.running or self.evaluating.running else ""
        nothing_open = source == EDITED and self._workspace.session is None
        self.train.refuse(f"{NO_SESSION} Or choose 'Other labels'." if nothing_open else busy)
        for button in (self.save, self.evaluate):
            button.refuse(NO_MODEL if self._workspace.models.current is None else busy)
        self._image_row.setVisible(not isinstance(source, str) and IMAGES not in source.metadata)

    def _set_settings(self, **values: Any) -> None:
        self._workspace.models.train_settings = TrainSettings(**values)

    def _train(self) -> None:
        self.settings.apply()
        models = self._workspace.models
        source = self.source.value
        checked = None
        if source != FILE:
            layer = None if source == EDITED else source
            training, checked = self._workspace.training(layer, self.image.value, self.job.post)
        elif path := dialogs.ask_file("Train on labels"):
            training = partial(self._train_on_file, path)
        else:
            return
        if (session := self._workspace.session) is not None:
            session.assistant.stop_training()  # Only one training runs at a time, and this one supersedes that.
        calls = [read_labels] if source == FILE else []
        start_asking(self.job, "Training", when_compiled(training), lambda model: models.use(model, checked), calls)

    def _train_on_file(self, path: Path, progress: Progress, **options: Any) -> Model:
        return self._workspace.models.training(self._read_labels(path, options), read_image, post=self.job.post)(
            progress
        )

    def _save(self) -> None:
        """A model that was only updated in the background is first trained in full."""
        models = self._workspace.models
        session = self._workspace.session
        start = Path("model" + MODEL_SUFFIX) if session is None else session.project.file.sibling(MODEL_SUFFIX)
        chosen = dialogs.ask_where_to_save("Save the model", start, _MODEL_FILES)
        if chosen is None or models.current is None:
            return
        path = chosen if chosen.suffix.lower() == MODEL_SUFFIX else chosen.with_name(chosen.name + MODEL_SUFFIX)
        if path != chosen and path.exists():  # The dialog asked only about the name as it was typed.
            raise ModelError(f"{path} exists. To replace it, choose it by its whole name.")

        def write(model: Model) -> None:
            if model is not models.current:
                models.complete(model)
            model.save(path)
            show_info(f"Saved the model as {path.name}.")

        if models.full_training is None:
            write(models.current)
        else:
            self.job.start("Training", when_compiled(models.full_training), write)

    def _evaluate(self) -> None:
        model = self._workspace.models.current
        path = dialogs.ask_file("Choose labels that the model was not trained on")
        if model is None or path is None:
            return
        report = dialogs.ask_where_to_save("Save the report", Path("report.html"), "HTML (*.html)")
        if report is None:
            return
        settings = asdict(self._workspace.models.detect_settings)

        def work(progress: Progress, **options: Any) -> Evaluation:
            return evaluate(model, self._read_labels(path, options), report=report, progress=progress, **settings)

        def done(result: Evaluation) -> None:
            self._workspace.notices.tell(f"Wrote {report.name}.", *result.summary().splitlines())
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(report)))

        start_asking(self.evaluating, "Evaluating", when_compiled(work), done, [read_labels])

    def _read_labels(self, path: Path, options: dict[str, Any]) -> Labels:
        """On the job's thread, since a large file would freeze the window."""
        imported = import_labels(path, **options)
        self.job.post(partial(self._workspace.notices.tell, f"Read {path.name} ({imported.labels}).", *imported.notes))
        return imported.labels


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
        tip = "Labels that look wrong. Click one to open its image."
        self.suspects = Table(("suspect label", "image"), _suspect_cells, tip, lines=3)
        self.suspects.chosen.connect(self._open)
        super().__init__(self.summary, self.warnings, self.suspects, self.sketch, self.errors)
        workspace.models.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        model = self._workspace.models.current
        is_update = self._workspace.models.full_training is not None
        self.summary.say(self._workspace.models.describe())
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
    component = next((each for each in model.components if has_parts(each.landmarks)), None)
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


def _suspect_cells(suspect: Suspect) -> tuple[str, str]:
    return _fault(suspect), short_name(Path(suspect.image))


def _fault(suspect: Suspect) -> str:
    return ": ".join(filter(None, [", ".join(suspect.landmarks), suspect.reason]))
