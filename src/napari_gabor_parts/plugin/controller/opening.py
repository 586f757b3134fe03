"""Starting a session on a folder, a labels file or a layer.

Reading may take seconds, so it can run on any thread. It returns the step that shows the result, for the GUI thread.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ...errors import LabelsError
from ...io.image_names import absolute
from ..canvas.plane import LayerPlane, LayerStack
from ..state import opening
from ..state.opening import Opened
from . import dialogs
from .jobs import BackgroundJob
from .session import Session
from .workspace import Workspace


def read_path(workspace: Workspace, path: Path, *, assist: bool, **options: Any) -> Callable[[], Session]:
    """Open a folder or a labels file, or merge the file into the project that is open. Options as in `read_labels`."""
    workspace.refuse_if_blind()
    session = workspace.session
    current = None if session is None else session.project
    finish = opening.read_path(absolute(path), current, **options)

    def show() -> Session:
        opened = finish()
        if session is None or session is not workspace.session or opened.project is not current:
            return _start(workspace, opened, None, assist)
        if opened.notes:
            workspace.notices.tell(*opened.notes)
        return session

    return show


def read_layer(workspace: Workspace, plane: LayerPlane, folder: Path | None, *, assist: bool) -> Callable[[], Session]:
    """Label the planes of a layer. The labels are kept in `folder`, by default that of the layer's file."""
    layer = plane.layer
    if layer in workspace.layers:
        raise LabelsError(f"'{layer.name}' is one of the plugin's own layers. Select an image that you opened.")
    if folder is None and not layer.source.path:
        raise LabelsError(f"'{layer.name}' has no file, so say which folder is to hold its labels.")
    home = absolute(folder or Path(layer.source.path).parent)
    stack = LayerStack(plane, home)
    return partial(_start, workspace, opening.open_catalogue(stack.catalogue(home)), stack, assist)


def start_opening_layer(
    workspace: Workspace, job: BackgroundJob, plane: LayerPlane, then: Callable[[Session], Any] = lambda _: None
) -> None:
    """`read_layer` as a job. For a layer that has no file, the user is asked for a folder."""
    has_file = bool(plane.layer.source.path)
    folder = None if has_file else dialogs.ask_folder("Choose a folder for the labels")
    if has_file or folder:
        read = partial(read_layer, workspace, plane, folder, assist=workspace.assists)
        job.start("Opening", lambda _: read(), lambda show: then(show()))


def _start(workspace: Workspace, opened: Opened, stack: LayerStack | None, assist: bool) -> Session:
    workspace.refuse_if_blind()
    project = opened.project
    notes = opened.notes
    if (old := workspace.session) is not None:
        if old.project.save_error and old.project.document.objects:
            raise LabelsError(old.project.save_error)
        old.close()
        if project.file.path != old.project.file.path:
            workspace.models.change_project(None if project.is_new else project.landmarks)
    workspace.notices.dismiss()
    session = Session(workspace, project, stack, assist=assist)
    workspace.set_session(session)
    if missing := sorted(project.catalogue.missing):
        workspace.notices.warn(f"{len(missing)} labelled images are missing, such as {missing[0]}.", *notes)
    elif notes:
        workspace.notices.tell(*notes)
    return session
