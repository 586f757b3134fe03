"""Exporting the results on view: to files, or to ordinary layers."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, get_args

from napari.layers import Layer

from ...errors import LabelsError, SettingsError
from ...exports import export
from ...io.images import read_image
from ...io.label_files import write_labels
from ...io.stamps import portable_stamp, renewed
from ...labels import ImageRef, Labels
from ...progress import Progress
from ...specimens import Absence
from ...specimens.columns import some_of
from ..canvas import copies
from ..state.catalogue import Catalogue
from ..state.predictions import still_valid
from ..state.project import Project
from ..state.storage import is_ours
from .workspace import Workspace

LayerKind = Literal["points", "shapes", "labels"]


@dataclass(frozen=True, eq=False)
class Gathered:
    """The objects to write, and the images of their `catalogue` that are `lacking` one."""

    labels: Labels
    catalogue: Catalogue
    lacking: dict[ImageRef, Absence] = field(default_factory=dict)


def gathering(workspace: Workspace) -> Callable[[], Gathered]:
    """The work, for any thread, of collecting the workspace's results."""
    if workspace.session is not None:
        workspace.session.editor.finish_trace(amend=True)
    assert workspace.shown is not None
    stack = workspace.shown.stack
    scale = stack and stack.plane.scale
    results = workspace.shown.results.snapshot()

    def gather() -> Gathered:
        results.predictions = still_valid(results.predictions)
        labels, lacking = results.with_absences()
        if stack and scale:  # A layer's own scale counts for the frames that were given no other.
            frames = {image: scale for image in labels.by_image() if image.path == stack.path}
            labels = replace(labels, scales={**frames, **labels.scales})
        return Gathered(labels, results.catalogue, lacking)

    return gather


def check_not_working_file(project: Project, path: Path) -> None:
    if path == project.predictions_path or (is_ours(path) and path.parent == project.file.path.parent):
        raise LabelsError(f"{path.name} would be taken for this folder's own working file. Choose another name.")


def write_copy(workspace: Workspace, gathered: Gathered, path: Path) -> list[str]:
    """Write in the format of the file's suffix, and return notes. Only an unchanged earlier export is replaced."""
    ours = path in workspace.copies and renewed(path, workspace.copies[path]) is not None
    notes = write_labels(gathered.labels, path, overwrite=ours)
    if stamp := portable_stamp(path):
        workspace.copies[path] = stamp
    for absence in Absence:
        if names := [gathered.catalogue.name(image) for image, why in gathered.lacking.items() if why is absence]:
            notes.append(f"{absence}: {some_of(names)}")
    return [f"Wrote {path.name}{_counts(gathered)}", *notes]


def write_measures(gathered: Gathered, folder: Path, options: dict[str, Any], progress: Progress) -> list[str]:
    """Call `export` with these keyword `options`, and return notes."""
    load = None if gathered.catalogue.read is read_image else gathered.catalogue.read
    notes = export(gathered.labels, folder, lacking=gathered.lacking, load=load, progress=progress, **options)
    return [f"Wrote tables into '{folder.name}'{_counts(gathered)}", *notes]


def _counts(gathered: Gathered) -> str:
    objects = sum(instance.image not in gathered.lacking for instance in gathered.labels.instances)
    return f". Objects: {objects:,}." + (f" Images with none: {len(gathered.lacking):,}." if gathered.lacking else "")


def add_results(workspace: Workspace, kind: LayerKind, name: str | None = None) -> list[Layer]:
    """Copy the objects of the image on view or, in a layer with several planes, of them all."""
    if kind not in get_args(LayerKind):
        raise SettingsError(f"kind must be one of {', '.join(get_args(LayerKind))}, not {kind!r}.")
    if (shown := workspace.shown) is None or shown.plane is None:
        raise LabelsError("There are no results on view. Search an image first.")
    results, plane, stack = shown
    planes = {} if stack is None else {image: stack.plane_of(image, plane) for image in results.catalogue.images}
    planes[shown.image] = shown.plane
    placed = [(at, instance) for image, at in planes.items() if at for instance in results.objects(image)]
    if kind == "points":
        return copies.add_points(workspace.viewer, placed, results.landmarks, name or "kept landmarks")
    if kind == "shapes":
        return [copies.add_boxes(workspace.viewer, placed, name or "object boxes")]
    return [copies.add_regions(workspace.viewer, placed, results.landmarks, name or "objects")]
