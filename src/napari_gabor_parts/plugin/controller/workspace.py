"""What the widgets and scripted calls of one viewer share. It outlives any widget."""

import inspect
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari.components import ViewerModel
from psygnal import Signal

from ...errors import LabelsError
from ...io.stamps import Stamp
from ...labels import Labels
from .context import ViewerContext
from .models import Training

if TYPE_CHECKING:  # A session needs Qt, which a script that only searches can do without.
    from .session import Session

_WORKSPACES: weakref.WeakKeyDictionary[ViewerModel, "Workspace"] = weakref.WeakKeyDictionary()


def unwrapped(thing: Any) -> Any:
    """The viewer or layer behind one of the proxies that napari hands to plugins, which has its identity."""
    return inspect.unwrap(thing)


class Workspace(ViewerContext):
    """A viewer's context, with the session that is open in it.

    Attributes
    ----------
    session : Session or None
    assists : bool
        Whether the model is to help in the next session that a widget starts.
    copies : dict of Path to Stamp
        The files that it has exported, and so may replace while they are unchanged.
    """

    session_changed = Signal()

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(viewer)
        self.session: Session | None = None
        self.assists = True
        self.widgets: dict[type, Any] = {}
        self.copies: dict[Path, Stamp] = {}

    @staticmethod
    def of(viewer: ViewerModel) -> "Workspace":
        viewer = unwrapped(viewer)
        if viewer not in _WORKSPACES:
            _WORKSPACES[viewer] = Workspace(viewer)
        return _WORKSPACES[viewer]

    def set_session(self, session: "Session") -> None:
        self.session = session
        self.assists = session.assistant.enabled
        self.session_changed.emit()

    def training_on_session(self) -> tuple[Training, Labels]:
        """The work of training on the labels being edited, and the checked labels that the model then follows."""
        if self.session is None:
            raise LabelsError("No labels are open. Open a folder in 'Annotate landmarks', or choose other labels.")
        self.session.editor.finish_trace(amend=True)
        project = self.session.project
        checked = project.training_labels()
        labels = project.results() if self.models.train_settings.use_predicted else checked
        return self.models.training(labels, project.catalogue.read), checked
