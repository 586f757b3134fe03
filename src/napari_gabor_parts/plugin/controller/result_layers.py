"""Adding the results on view to the viewer as ordinary layers."""

from typing import Literal, get_args

from napari.layers import Layer

from ...errors import LabelsError, SettingsError
from ...labels import Landmarks
from ..canvas import copies
from ..canvas.object_layers import Placed
from .workspace import Workspace

LayerKind = Literal["points", "shapes", "labels"]


def add_results(workspace: Workspace, kind: LayerKind, name: str | None = None) -> list[Layer]:
    """Of the latest findings or, without any, of the image or layer that is being labelled."""
    if kind not in get_args(LayerKind):
        raise SettingsError(f"kind must be one of {', '.join(get_args(LayerKind))}, not {kind!r}.")
    placed, landmarks = _on_view(workspace)
    if kind == "points":
        return copies.add_points(workspace.viewer, placed, landmarks, name or "kept landmarks")
    if kind == "shapes":
        return [copies.add_boxes(workspace.viewer, placed, name or "object boxes")]
    return [copies.add_regions(workspace.viewer, placed, landmarks, name or "objects")]


def _on_view(workspace: Workspace) -> tuple[Placed, Landmarks]:
    if (findings := workspace.findings) is not None:
        search = findings.search
        return [(search.plane, one) for one in findings.instances()], search.model.landmarks
    session = workspace.session
    if session is None or (plane := session.display.plane) is None:
        raise LabelsError("There are no results on view. Search an image first.")
    if (stack := session.display.stack_in(plane.layer)) is None:
        return [(plane, one) for one in session.editor.objects], session.project.landmarks
    objects = session.project.results().instances
    return [(at, one) for one in objects if (at := stack.plane_of(one.image, plane))], session.project.landmarks
