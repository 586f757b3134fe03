"""What to click next."""

from contextlib import suppress

from ...errors import ImageError
from ...labels import ImageRef, Instance
from ..canvas import layer_data
from ..controller.session import Session
from ..controller.workspace import Workspace
from ..state import edits
from ..state.catalogue import reading_as
from .controls import Note
from .panel import SessionPanel
from .sketch import Backdrop, Drawing, Sketch


class GuidePanel(SessionPanel):
    """A labelled object as a reference picture, with the next landmark ringed."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.prompt = Note("What a click in the image does now.", "font-weight: bold;")
        self.sketch = Sketch("A labelled example; the next landmark is ringed. Click one to place it next.", 125)
        self.sketch.clicked.connect(self._aim)
        self._backdrop: tuple[tuple[ImageRef, str, int], Backdrop | None] | None = None
        self.add(self.prompt, self.sketch)
        layers = workspace.viewer.layers
        for event in (layers.selection.events.active, layers.events.removed, layers.events.renamed):
            event.connect(self._refresh)
        self.attach()

    def connect_to(self, session: Session) -> None:
        session.points.measured.connect(self._refresh)

    def refresh(self, session: Session | None) -> None:
        if session is None:
            self.prompt.say("")
            self.sketch.draw(None)
            return
        measuring = "Click both ends of a known length." if session.points.measuring else ""
        self.prompt.say(session.display.error or session.points.hindrance or measuring or session.editor.prompt())
        example = self._example(session)
        self.sketch.draw(None if example is None else self._drawing(example, session))

    def _drawing(self, example: Instance, session: Session) -> Drawing:
        landmarks, target = session.project.landmarks, session.editor.target
        return Drawing(
            example.points,
            layer_data.colours(len(landmarks)),
            lines=[example.points[link] for link in landmarks.links],
            marked=[] if target is None else [target.landmark],
            backdrop=self._picture_of(example, session),
        )

    @staticmethod
    def _example(session: Session) -> Instance | None:
        """The first complete object, or else the fullest outside the image that is being worked on."""
        best, most = None, 0
        for image, objects in session.project.document.objects.items():
            for instance in objects if image.path not in session.project.catalogue.missing else ():
                count = int(edits.pinned(instance).sum())
                if count == len(instance.points) > 0:
                    return instance
                if count > most and image != session.editor.image:
                    best, most = instance, count
        return best

    def _picture_of(self, example: Instance, session: Session) -> Backdrop | None:
        key = (example.image, example.name, len(example.placed))
        if self._backdrop is None or self._backdrop[0] != key:
            self._backdrop = (key, None)
            with suppress(ImageError):
                read = reading_as(self.workspace.models.train_settings, session.project.catalogue.read)
                self._backdrop = (key, Backdrop.around(read(example.image), example.points))
        return self._backdrop[1]

    def _aim(self, landmark: int) -> None:
        self.session.editor.aim_at(landmark)
        self.session.points.restore()
