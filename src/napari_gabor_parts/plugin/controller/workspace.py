"""What the widgets and scripted calls of one viewer share. It outlives any widget."""

import inspect
import weakref
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from napari.components import ViewerModel
from napari.layers import Image, Layer, Points, Shapes
from psygnal import Signal

from ...detection import Detections
from ...errors import LabelsError
from ...evaluation import audit
from ...io.images import read_image
from ...io.stamps import Stamp, portable_stamp
from ...labels import ImageRef, Labels
from ...model import Model
from ..canvas.conversion import labels_from_layer
from ..canvas.findings import Findings, PlaneSearch
from ..canvas.plane import LayerPlane, LayerStack
from ..state.catalogue import Catalogue
from ..state.document import Document
from ..state.predictions import Prediction, numbered
from ..state.project import Project
from ..state.results import Results
from .context import Context
from .models import Post, Training

if TYPE_CHECKING:  # It needs Qt, which a script that only searches can do without.
    from .session import Session

_WORKSPACES: weakref.WeakKeyDictionary[ViewerModel, "Workspace"] = weakref.WeakKeyDictionary()


def unwrapped(proxy: Any) -> Any:
    """The viewer or layer behind a proxy that napari hands to plugins. Comparing with `is` needs it."""
    return inspect.unwrap(proxy)


class Shown(NamedTuple):
    """Results, the `plane` on view if it can be read, and the `stack` that it belongs to, if any."""

    results: Results
    plane: LayerPlane | None
    stack: LayerStack | None

    @property
    def image(self) -> ImageRef:
        """The image on view."""
        assert self.plane is not None
        stack = self.stack or LayerStack(self.plane, Path.cwd())
        own = stack.image_of(self.plane)
        return own if own in self.results.catalogue else self.plane.image or own


class Blind(NamedTuple):
    """An audit's `draw` that is being digitised, and the state to restore afterwards."""

    draw: audit.Session
    study: Project
    image: ImageRef
    assists: bool
    hidden: list[Layer]


class Workspace(Context):
    """A viewer's context, with the session that is open in it.

    Attributes
    ----------
    blind : Blind or None
        While it is set, the session holds only blind digitisations.
    assists : bool
        Whether the model is to help in the next session that a widget starts.
    copies : dict of Path to Stamp
        The files that it has exported, and so may replace while they are unchanged.
    """

    session_changed = Signal()
    results_changed = Signal()
    """Other results may be `shown`."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(viewer)
        self.session: Session | None = None
        self.blind: Blind | None = None
        self.assists = True
        self.widgets: dict[type, Any] = {}
        self.copies: dict[Path, Stamp] = {}
        self._elsewhere: Shown | None = None

    @staticmethod
    def of(viewer: ViewerModel) -> "Workspace":
        viewer = unwrapped(viewer)
        if viewer not in _WORKSPACES:
            _WORKSPACES[viewer] = Workspace(viewer)
        return _WORKSPACES[viewer]

    def set_session(self, session: "Session") -> None:
        self.session = session
        self.assists = session.assistant.enabled
        for signal in (session.editor.moved, session.search.changed):
            signal.connect(self._set_elsewhere)
        self._set_elsewhere(None)
        self.session_changed.emit()

    @property
    def search_refusal(self) -> str:
        """Why to wait while a folder or film is being searched; otherwise empty."""
        is_searching = self.session is not None and self.session.search.running
        return "Wait for the search to end, or cancel it." if is_searching else ""

    def refuse_if_blind(self) -> None:
        """Guard an action that would show results or other labels."""
        if self.blind is not None:
            raise LabelsError("An audit is being digitised blind. Finish that first.")

    @property
    def shown(self) -> Shown | None:
        """The results that an export writes: those of another layer if it was searched last, or else the project."""
        elsewhere = self._elsewhere
        if elsewhere is not None and elsewhere.plane is not None and elsewhere.plane.layer in self.viewer.layers:
            return elsewhere
        session = self.session
        return None if session is None else Shown(session.project, session.display.plane, session.display.stack)

    def shows_session(self, layer: Image | None) -> bool:
        """Whether a layer is the one in which the open project's images are shown."""
        if self.session is None:
            return False
        return layer is None or layer in self.layers or self.session.display.stack_in(layer) is not None

    def results_for(self, plane: LayerPlane, model: Model) -> Shown:
        """Where a model's results in a layer go: into the open project if that fits them, and else into memory."""
        self.refuse_if_blind()
        session = self.session
        if session is not None and self.shows_session(plane.layer) and session.project.can_adopt(model.landmarks):
            session.project.adopt(model.landmarks)
            self._set_elsewhere(None)
            return Shown(session.project, plane, session.display.stack_in(plane.layer))
        stack = LayerStack(plane, Path.cwd())
        scales = {ImageRef((plane.image or stack).path): plane.scale} if plane.scale else {}
        document = Document.of(Labels(model.landmarks, (), scales))
        shown = Shown(Results(Catalogue(Path.cwd(), (), stack.reader), document), plane, stack)
        self._set_elsewhere(shown)
        return shown

    def show(self, search: PlaneSearch, found: Detections) -> Findings:
        """Store the objects that a search of one plane has found, and show them with its hypotheses."""
        shown = self.results_for(search.plane, search.model)
        results = shown.results
        image = shown.image
        # A search of one frame or region must not replace that of the whole film or image.
        is_partial = image in results.predictions and (search.settings.region or image.path in results.films)
        if not is_partial:
            results.predict({image: Prediction.of(image, numbered(found), stamp=portable_stamp(image.path))})
        results.set_min_score(search.settings.min_score)
        self.findings = Findings(self.viewer, self.layers, search, found)
        on_view = self.findings
        on_view.picked.connect(partial(results.add, image))
        on_view.changed.connect(lambda: results.set_min_score(on_view.min_score))
        self.findings_changed.emit()
        return on_view

    def _set_elsewhere(self, elsewhere: Shown | None = None) -> None:
        self._elsewhere = elsewhere
        self.results_changed.emit()

    def training(
        self, source: Labels | Points | Shapes | None, image: Image | None, post: Post | None = None
    ) -> tuple[Training, Labels | None]:
        """The work of training on labels, on a layer drawn on an `image`, or for None on the labels being edited.

        In that last case, it comes with the checked labels that the model then follows.
        """
        if isinstance(source, Labels):
            return self.models.training(source, read_image, post=post), None
        if source is not None:
            return self.models.training(*labels_from_layer(source, image), post=post), None
        self.refuse_if_blind()
        if self.session is None:
            raise LabelsError("No labels are open. Open a folder in 'Annotate landmarks', or choose other labels.")
        self.session.editor.finish_trace(amend=True)
        project = self.session.project
        checked = project.training_labels()
        labels = project.results() if self.models.train_settings.use_predicted else checked
        return self.models.training(labels, project.catalogue.read, post=post), checked
