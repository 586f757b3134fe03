"""Starting a session on a folder, a labels file or a layer."""

from pathlib import Path

from napari.layers import Image

from ...errors import LabelsError
from ...io.formats.draft import YAxis
from ...io.image_names import absolute
from ..canvas.plane import LayerPlane
from ..canvas.stacks import LayerStack
from ..state import opening
from ..state.project import Project
from .session import Session
from .workspace import Workspace


def open_path(
    workspace: Workspace, path: Path, images: Path | None = None, y_axis: YAxis | None = None, *, assist: bool
) -> Session:
    """Open a folder or a labels file, or import the file into the project that is open."""
    session = workspace.session
    current = None if session is None else session.project
    project, notes = opening.open_path(absolute(path), current, images and absolute(images), y_axis)
    if session is None or project is not current:
        return _start(workspace, project, notes, None, assist)
    if notes:
        workspace.notices.tell(*notes)
    return session


def open_layer(workspace: Workspace, layer: Image, folder: Path | None, *, assist: bool) -> Session:
    """Label the planes of a layer. The labels are kept in `folder`, by default that of the layer's file."""
    if layer in workspace.layers:
        raise LabelsError(f"'{layer.name}' is one of the plugin's own layers. Select an image that you opened.")
    if folder is None and not layer.source.path:
        raise LabelsError(f"'{layer.name}' has no file, so say which folder is to hold its labels.")
    folder = absolute(folder or Path(layer.source.path).parent)
    plane = LayerPlane.on_view(workspace.viewer.dims, layer)
    stack = LayerStack(plane, folder)
    session = _start(workspace, *opening.open_catalogue(stack.catalogue(folder)), stack, assist)
    session.editor.go(stack.image_of(plane))
    return session


def _start(workspace: Workspace, project: Project, notes: list[str], stack: LayerStack | None, assist: bool) -> Session:
    if (old := workspace.session) is not None:
        if old.project.save_error:
            raise LabelsError(old.project.save_error)
        old.close()
        if project.file.path != old.project.file.path:
            workspace.models.change_project(None if project.is_new else project.landmarks)
    session = Session(workspace, project, stack, assist=assist)
    workspace.set_session(session)
    if project.read_error:
        notes.append(project.read_error)
    if missing := sorted(project.catalogue.missing):
        notes.append(f"{len(missing)} labelled images are missing, such as {missing[0]}. Their labels are kept.")
    if notes:
        workspace.notices.tell(f"Opened {project.catalogue.folder.name}.", *notes)
    return session
