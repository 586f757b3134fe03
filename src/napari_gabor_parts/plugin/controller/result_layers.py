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
    """Of the image on view or, in a layer with several planes, of them all."""
    if kind not in get_args(LayerKind):
        raise SettingsError(f"kind must be one of {', '.join(get_args(LayerKind))}, not {kind!r}.")
    placed, landmarks = _on_view(workspace)
    if kind == "points":
        return copies.add_points(workspace.viewer, placed, landmarks, name or "kept landmarks")
    if kind == "shapes":
        return [copies.add_boxes(workspace.viewer, placed, name or "object boxes")]
    return [copies.add_regions(workspace.viewer, placed, landmarks, name or "objects")]


def _on_view(workspace: Workspace) -> tuple[Placed, Landmarks]:
    if (shown := workspace.shown) is None or shown.plane is None:
        raise LabelsError("There are no results on view. Search an image first.")
    results, plane, stack = shown
    planes = {} if stack is None else {image: stack.plane_of(image, plane) for image in results.catalogue.images}
    planes[shown.image] = shown.plane
    placed = [(at, instance) for image, at in planes.items() if at for instance in results.objects(image)]
    return placed, results.landmarks
