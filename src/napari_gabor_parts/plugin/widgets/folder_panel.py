"""Searching the whole folder, and exporting all that it holds."""

from functools import partial
from pathlib import Path

from magicgui.types import FileDialogMode

from ...exports import export
from ...labels import Labels
from ..controller.folder_search import start_search
from ..controller.jobs import BackgroundJob
from ..controller.session import Session
from ..controller.workspace import Workspace
from ..state.project import State
from .controls import Button, JobBar, ask_path, row
from .files_panel import ask_where_to_save, save_copy
from .model_panel import NO_MODEL
from .panel import NO_SESSION, SessionPanel


class FolderPanel(SessionPanel):
    """The search belongs to the session, so it goes on when the widget is closed."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.run = Button(
            "Search folder", "Search every image of 'Annotate landmarks'. Your labels stay as they are.", self._run
        )
        self.export = Button("Export…", "Write all landmarks, with who placed each, in any format.", self._export)
        self.measure = Button(
            "Measures…", "Write real-unit and Procrustes coordinates and sizes into a folder.", self._measure
        )
        self.job, self._run_bar = BackgroundJob(workspace), JobBar()
        self.add(row(self.run, self.export, self.measure), self._run_bar, JobBar(self.job))
        workspace.models.changed.connect(self._refresh)
        self.attach()

    def connect_to(self, session: Session) -> None:
        self._run_bar.watch(session.run)
        session.run.changed.connect(self._refresh)

    def refresh(self, session: Session | None) -> None:
        nothing_open = NO_SESSION if session is None else ""
        running = "Wait for the search to end, or cancel it." if session is not None and session.run.running else ""
        self.run.refuse(nothing_open or running or (NO_MODEL if self.workspace.models.current is None else ""))
        self.export.refuse(nothing_open or running)
        self.measure.refuse(nothing_open or running)

    def _run(self) -> None:
        assert self.workspace.models.current is not None
        start_search(self.session, self.workspace.models.current, self.workspace.models.detect_settings)

    def _results(self) -> Labels:
        project = self.session.project
        if left := sum(project.state(image) is State.UNLABELLED for image in project.catalogue.images):
            self.workspace.notices.tell(f"{left:,} images are neither labelled nor searched, and so are left out.")
        return project.results()

    def _export(self) -> None:
        if path := ask_where_to_save(self.session, "Export all landmarks", "-results.csv"):
            save_copy(self.session, self._results(), path)

    def _measure(self) -> None:
        if folder := ask_path(FileDialogMode.EXISTING_DIRECTORY, "Choose a folder for the measures"):
            results, again = self._results(), folder in self.session.copies
            work = partial(export, results, folder, overwrite=again)
            self.job.start("Measuring", lambda progress: work(progress=progress), partial(self._wrote, folder))

    def _wrote(self, folder: Path, notes: list[str]) -> None:
        self.session.copies.add(folder)
        self.workspace.notices.tell(f"Wrote the measures into {folder}.", *notes)
