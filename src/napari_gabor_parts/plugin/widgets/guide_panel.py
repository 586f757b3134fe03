"""What to click next."""

from itertools import islice

import numpy as np
from qtpy.QtWidgets import QSizePolicy

from ...curves import resample
from ...labels import ImageRef, Instance
from ...places import bounds
from ..canvas import layer_data, object_layers
from ..controller.jobs import BackgroundJob
from ..controller.session import Session
from ..controller.wording import MEASURING
from ..controller.workspace import Workspace
from ..state import edits
from ..state.catalogue import reading_as
from ..state.editor import prompt
from .controls import HEADLINE, Note
from .panel import SessionPanel
from .sketch import Backdrop, Drawing, Sketch

_OBJECTS_COMPARED = 200
_CURVE_COLOUR = (1.0, 1.0, 1.0, 1.0)


class GuidePanel(SessionPanel):
    """The prompt and, while a click is awaited, a labelled object with the next landmark or curve marked."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.prompt = Note("What a click in the image does now.", HEADLINE)
        tip = "A labelled example; the next landmark or curve is marked. Click a dot to place that one next."
        self.sketch = Sketch(tip, 120)
        self.sketch.clicked.connect(self._aim)
        self.sketch.setFixedHeight(190)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self._parts: list[int | str] = []
        self.job = BackgroundJob(workspace)
        self._backdrop: Backdrop | None = None
        self._pictured: tuple[ImageRef, str, int] | None = None
        self.add(self.prompt, self.sketch)
        layers = workspace.viewer.layers
        for event in (layers.selection.events.active, layers.events.removed, layers.events.renamed):
            event.connect(self._refresh)
        self.attach()

    def connect_to(self, session: Session) -> None:
        session.label_layer.ruler.changed.connect(self._refresh)

    def refresh(self, session: Session | None) -> None:
        if session is None:
            self.prompt.say("")
            self.sketch.draw(None)
            return
        measuring = "" if session.label_layer.ruler.ends is None else MEASURING
        request = session.display.error or session.label_layer.hindrance or measuring or prompt(session.editor)
        self.prompt.say(f"{request} {session.display.caution}".strip())
        example = None if session.editor.target is None else self._example(session)
        self.sketch.draw(None if example is None else self._drawing(example, session))

    def _drawing(self, example: Instance, session: Session) -> Drawing:
        landmarks = session.project.landmarks
        target = session.editor.target
        curves = [curve for curve in landmarks.curves if curve.name in example.traces]
        traces = {curve.name: object_layers.line_of(example, curve, landmarks) for curve in curves}
        self._parts = [*range(len(landmarks)), *traces]
        wanted = None if target is None else target.curve or target.landmark
        return Drawing(
            np.concatenate([example.points, *(resample(line, 9)[[1]] for line in traces.values())]),
            np.concatenate([layer_data.colours(len(landmarks)), np.tile(_CURVE_COLOUR, (len(traces), 1))]),
            lines=[*(example.points[link] for link in landmarks.links), *traces.values()],
            marked=[dot for dot, part in enumerate(self._parts) if part == wanted],
            stressed=[line for name, line in traces.items() if name == wanted],
            backdrop=self._picture_of(example, session),
        )

    def _example(self, session: Session) -> Instance | None:
        """The first complete object of the class in hand, or else the fullest outside the image being worked on."""
        project = session.project
        editor = session.editor
        class_name = editor.current_class
        readable = (
            some for image, some in project.document.objects.items() if image.path not in project.catalogue.missing
        )
        alike = (one for some in readable for one in some if one.class_name == class_name)
        best = None
        most = 0
        for instance in islice(alike, _OBJECTS_COMPARED):
            count = edits.count_checked_parts(instance)
            if count == len(project.landmarks) + len(project.landmarks.curves) > 0 and not editor.tracing:
                return instance
            if count > most and instance.image != editor.image:
                best = instance
                most = count
        return best

    def _picture_of(self, example: Instance, session: Session) -> Backdrop | None:
        """None until it has been read, which may take long in a video or a slide."""
        key = (example.image, example.name, len(example.placed) + len(example.traces))
        if key != self._pictured:
            self._pictured = key
            self._backdrop = None
            read = reading_as(self.workspace.models.train_settings, session.project.catalogue.read)
            self.job.start(
                "Reading",
                lambda _: Backdrop.around(read(example.image), bounds(example)),
                self._take_picture,
                lambda _: None,  # The dots alone are a guide too.
            )
        return self._backdrop

    def _take_picture(self, backdrop: Backdrop | None) -> None:
        self._backdrop = backdrop
        self._refresh()

    def _aim(self, dot: int) -> None:
        self.session.editor.aim_at(self._parts[dot])
        self.session.label_layer.restore()
