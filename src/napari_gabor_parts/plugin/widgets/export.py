"""The Export widget."""

from functools import partial
from pathlib import Path
from typing import Any

from ...exports import export
from ...progress import Progress
from ..controller import dialogs, exporting
from ..controller.workspace import Workspace
from .controls import HEADLINE, Button, Fold, Folds, Item, JobBar, Note, row
from .dock import Dock
from .forms import MeasuresForm


class ExportWidget(Dock):
    """Write the results, checked or not, as landmarks or as tables of measures; or copy them into layers."""

    TITLE = "Export"

    def build(self, workspace: Workspace) -> list[Item]:
        self.subject = Note("The open folder or film, or another layer if that was searched last.", HEADLINE)
        tip = "Write tables of sizes, angles, shapes and counts into a folder."
        self.measure = Button("Measures…", tip, self._measure)
        self.export = Button("Landmarks…", "Write all the points, with who placed each, in any format.", self._export)
        self.form = MeasuresForm()
        add = partial(partial, exporting.add_results, workspace)
        self.keep = Button("Points", "Copy them in a colour of their own, to compare two models.", add("points"))
        self.boxes = Button("Boxes", "Add a Shapes layer with a box round each object.", add("shapes"))
        self.regions = Button("Labels", "Add a Labels layer with each object painted.", add("labels"))
        self.folds = Folds(
            Fold("More measures", "What 'Measures…' writes besides sizes and shapes.", self.form),
            Fold("To layers", "The results on view, as layers of your own.", row(self.keep, self.boxes, self.regions)),
        )
        for signal in (workspace.results_changed, workspace.findings_changed, self.job.changed):
            signal.connect(self._refresh)
        self._refresh()
        return [self.subject, row(self.measure, self.export), JobBar(self.job), self.folds]

    def _refresh(self) -> None:
        shown = self._workspace.shown
        reason = "Open a folder, or search an image, first." if shown is None else self._workspace.search_refusal
        for button in (self.export, self.measure):
            button.refuse("Wait for the export to end." if self.job.running else reason)
        if shown is None:
            self.subject.say(reason)
        else:
            name = shown.results.catalogue.folder.name if shown.stack is None else shown.stack.plane.layer.name
            self.subject.say(f"Export all the results in '{name}', checked or not.")

    def _export(self) -> None:
        workspace = self._workspace
        session = workspace.session
        gather = exporting.gathering(workspace)
        start = Path("results.csv") if session is None else session.project.file.sibling("-results.csv")
        if path := dialogs.ask_where_to_save("Export all landmarks", start):
            if session is not None:
                exporting.check_not_working_file(session.project, path)
            self.job.start("Exporting", lambda _: exporting.write_copy(workspace, gather(), path), self._tell)

    def _measure(self) -> None:
        options = self.form.options()
        gather = exporting.gathering(self._workspace)
        if folder := dialogs.ask_folder("Choose a folder for the measures"):

            def measure(progress: Progress, **answers: Any) -> list[str]:
                return exporting.write_measures(gather(), folder, options | answers, progress)

            dialogs.start_asking(self.job, "Measuring", measure, self._tell, [export])

    def _tell(self, notes: list[str]) -> None:
        self._workspace.notices.tell(*notes)
