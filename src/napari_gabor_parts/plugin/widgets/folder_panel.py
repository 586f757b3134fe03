"""Searching the whole folder, and exporting the results that are on screen."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...exports import export
from ...progress import Progress
from ...settings import DetectSettings
from ..controller import dialogs, exporting
from ..controller.folder_search import start_search
from ..controller.jobs import BackgroundJob
from ..controller.questions import start_asking
from ..controller.session import Session
from ..controller.wording import NO_MODEL, NO_SESSION, SEARCHING
from ..controller.workspace import Workspace
from .controls import Button, JobBar, row
from .layer_choice import LayerChoice
from .measures_form import MeasuresForm
from .panel import SessionPanel


class FolderPanel(SessionPanel):
    """The search belongs to the session, so it goes on when the widget is closed. Exports are of the `image` layer."""

    def __init__(self, workspace: Workspace, image: LayerChoice, settings: Callable[[], DetectSettings]) -> None:
        super().__init__(workspace)
        self._image = image
        self._settings = settings
        self.search = Button(
            "Search folder", "Search every image of 'Annotate landmarks'. Your labels stay as they are.", self._search
        )
        self.export = Button("Export…", "Write all landmarks, with who placed each, in any format.", self._export)
        self.measure = Button(
            "Measures…", "Write tables of sizes, angles, shapes and counts into a folder.", self._measure
        )
        self.options = MeasuresForm()
        self.job = BackgroundJob(workspace)
        self._search_bar = JobBar()
        self.add(row(self.search, self.export, self.measure), self._search_bar, JobBar(self.job))
        for signal in (workspace.models.changed, workspace.results_changed, self.job.changed):
            signal.connect(self._refresh)
        self.attach()

    def connect_to(self, session: Session) -> None:
        self._search_bar.watch(session.search)
        session.search.changed.connect(self._refresh)

    def refresh(self, session: Session | None) -> None:
        running = SEARCHING if session is not None and session.search.running else ""
        no_model = NO_MODEL if self.workspace.models.current is None else ""
        self.search.refuse(NO_SESSION if session is None else running or no_model)
        writing = "Wait for the export to end." if self.job.running else ""
        for button in (self.export, self.measure):
            button.refuse(writing or exporting.refusal(self.workspace))

    def _search(self) -> None:
        models = self.workspace.models
        assert models.current is not None
        start_search(self.session, models.current, self._settings())
        if not self.workspace.shows_session(self._image.value):
            self.session.editor.go(self.session.editor.image)

    def _export(self) -> None:
        workspace = self.workspace
        gather = exporting.gathering(workspace)
        is_project = workspace.session is not None
        start = self.session.project.file.sibling("-results.csv") if is_project else Path("results.csv")
        if path := dialogs.ask_where_to_save("Export all landmarks", start):
            if workspace.session is not None:
                exporting.check_not_working_file(workspace.session.project, path)
            self.job.start("Exporting", lambda _: exporting.write_copy(workspace, gather(), path), self._tell)

    def _measure(self) -> None:
        options = self.options.options()
        gather = exporting.gathering(self.workspace)
        if folder := dialogs.ask_folder("Choose a folder for the measures"):

            def measure(progress: Progress, **answers: Any) -> list[str]:
                return exporting.write_measures(gather(), folder, options | answers, progress)

            start_asking(self.job, "Measuring", measure, self._tell, [export])

    def _tell(self, said: list[str]) -> None:
        self.workspace.notices.tell(*said)
