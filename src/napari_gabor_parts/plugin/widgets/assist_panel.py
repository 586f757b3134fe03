"""What the model is doing to help."""

from magicgui.widgets import CheckBox
from napari.utils.notifications import show_info

from ...labels import ImageRef
from ...progress import Progress
from ...review.suggestions import suggest_images
from ..controller.compiling import when_compiled
from ..controller.jobs import BackgroundJob
from ..controller.session import Session
from ..controller.workspace import Workspace
from ..state.catalogue import reading_as
from ..state.editor import SUGGESTED
from ..state.listing import columns_of
from ..state.results import State
from .controls import Button, JobBar, Note, row
from .panel import SessionPanel


class AssistPanel(SessionPanel):
    """Switches the model's help, and asks it which images to label next."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.switch = CheckBox(
            text="Model helps",
            value=True,
            tooltip="Retrain in the background, propose landmarks, and refit them round your own.",
        )
        self.switch.changed.connect(self._switch)
        self.suggest = Button(
            "Suggest images",
            "Queue unchecked images: one of every group and appearance that has no label, then the most doubtful.",
            self._suggest,
        )
        self.status = Note("What the model is doing.")
        self.job = BackgroundJob(workspace)
        self.add(row(self.switch, self.suggest), self.status, JobBar(self.job))
        self.attach()

    def connect_to(self, session: Session) -> None:
        self.job.cancel()
        session.assistant.changed.connect(self._refresh)

    def refresh(self, session: Session | None) -> None:
        if session is not None:
            self.switch.value = session.assistant.enabled
        self.suggest.native.setVisible(session is not None)
        self.status.say("" if session is None else session.assistant.status())

    def _switch(self, enabled: bool) -> None:
        self.workspace.assists = enabled
        if (session := self.workspace.session) is not None and session.assistant.enabled != enabled:
            session.assistant.set_enabled(enabled)

    def _suggest(self) -> None:
        project = self.session.project.snapshot()
        models = self.workspace.models
        model = models.current
        read = reading_as(models.train_settings if model is None else model.settings, project.catalogue.read)

        def work(progress: Progress) -> list[ImageRef]:
            images = project.catalogue.images
            to_do = [image for image in images if project.state(image) is not State.CHECKED]
            done = list(project.training_labels().by_image())
            columns = {image: columns_of(project.document, image) for image in images}
            return suggest_images(to_do, done, read, model, columns=columns, progress=progress)

        self.job.start("Comparing images", work if model is None else when_compiled(work), self._queue)

    def _queue(self, images: list[ImageRef]) -> None:
        if not images:
            show_info("Every image that can be read is checked already.")
            return
        queue = [self.session.project.catalogue.first_frame(image) for image in images]
        self.session.visit(queue[0], queue, SUGGESTED)
