"""The Train model widget."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from napari.layers import Image, Points, Shapes
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices

from ...evaluation import Evaluation, evaluate
from ...io.images import read_image
from ...io.label_files import import_labels
from ...labels import Labels
from ...model import Model
from ...progress import Progress
from ...settings import TrainSettings
from ..canvas.conversion import labels_from_layer
from ..canvas.layer_files import IMAGES
from ..controller import dialogs
from ..controller.compiling import when_compiled
from ..controller.jobs import BackgroundJob
from ..controller.questions import start_asking
from ..controller.wording import NO_MODEL
from ..controller.workspace import Workspace
from .controls import Button, Fold, Folds, Form, Item, JobBar, row
from .dock import Dock
from .layer_choice import LayerChoice
from .model_files import load_button, save_button
from .model_panel import ModelPanel
from .settings_form import SettingsForm

EDITED = "the labels being edited"
FILE = "a labels file…"


class TrainWidget(Dock):
    """Train, save, load and evaluate the model that the other widgets use."""

    TITLE = "Train"

    def build(self, workspace: Workspace) -> list[Item]:
        self._workspace = workspace
        self.job = BackgroundJob(workspace)
        self.source = LayerChoice(
            workspace,
            (Points, Shapes),
            "What to learn from: your labels, a file, a layer of points or one of rectangles.",
            first=(EDITED, FILE),
        )
        self.image = LayerChoice(workspace, (Image,), "The image that the points or rectangles were drawn on.")
        self._image_row = Form(drawn_on=self.image)
        self.train = Button("Train", "Learn the landmarks from these labels.", self._train)
        self.save = save_button(workspace, self.job)
        self.load = load_button(workspace)
        self.evaluate = Button(
            "Evaluate…",
            "Compare the model with a file of labels that it has not seen, and write a report.",
            self._evaluate,
        )
        self.model = ModelPanel(workspace)
        self.settings = SettingsForm(workspace.models.train_settings, self._set_settings)
        for signal in (workspace.models.changed, workspace.session_changed, self.job.changed, self.source.changed):
            signal.connect(self._refresh)
        self._refresh()
        other_labels = (Form(labels_from=self.source), self._image_row, self.evaluate)
        return [
            row(self.train, self.save, self.load),
            JobBar(self.job),
            self.model,
            Folds(
                Fold("Details", "What training decided by itself.", self.model.chosen),
                Fold("Other labels", "Train on a file or a layer, or evaluate on a file.", *other_labels),
                Fold("Expert settings", "The papers' alternatives. None needs setting.", self.settings.widget),
            ),
        ]

    def _refresh(self) -> None:
        source = self.source.value
        busy = "Wait for the work to end, or cancel it." if self.job.running else ""
        nothing_open = source == EDITED and self._workspace.session is None
        self.train.refuse(
            busy or ("Open labels in 'Annotate landmarks', or choose 'Other labels'." if nothing_open else "")
        )
        self.save.refuse(NO_MODEL if self._workspace.models.current is None else busy)
        self.evaluate.refuse(NO_MODEL if self._workspace.models.current is None else busy)
        self._image_row.setVisible(not isinstance(source, str) and IMAGES not in source.metadata)

    def _set_settings(self, **values: Any) -> None:
        self._workspace.models.train_settings = TrainSettings(**values)

    def _train(self) -> None:
        self.settings.apply()
        models = self._workspace.models
        checked = None
        if self.source.value == EDITED:
            training, checked = self._workspace.training_on_session()
        elif self.source.value != FILE:
            training = models.training(*labels_from_layer(self.source.value, self.image.value))
        elif path := dialogs.ask_file("Train on labels"):
            training = partial(self._train_on_file, path)
        else:
            return
        calls = [import_labels] if self.source.value == FILE else []
        start_asking(self.job, "Training", when_compiled(training), lambda model: models.use(model, checked), calls)

    def _train_on_file(self, path: Path, progress: Progress, **options: Any) -> Model:
        return self._workspace.models.training(self._read_labels(path, options), read_image)(progress)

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

        start_asking(self.job, "Evaluating", when_compiled(work), done, [import_labels])

    def _read_labels(self, path: Path, options: dict[str, Any]) -> Labels:
        """On the job's thread, since a large file would hold up the window."""
        imported = import_labels(path, **options)
        self.job.post(partial(self._workspace.notices.tell, f"Read {path.name} ({imported.labels}).", *imported.notes))
        return imported.labels
