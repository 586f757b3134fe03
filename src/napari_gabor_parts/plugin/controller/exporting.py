"""Exporting the results that are on screen."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...errors import LabelsError
from ...exports import export
from ...io.images import read_image
from ...io.label_files import write_labels
from ...io.stamps import portable_stamp, renewed
from ...labels import ImageRef, Labels
from ...progress import Progress
from ...specimens import Absence
from ...specimens.columns import some_of
from ..state.catalogue import Catalogue
from ..state.predictions import still_valid
from ..state.project import Project
from ..state.storage import is_ours
from .wording import SEARCHING
from .workspace import Workspace


@dataclass(frozen=True, eq=False)
class Gathered:
    """The objects to write, and the images of their `catalogue` that are `lacking` one."""

    labels: Labels
    catalogue: Catalogue
    lacking: dict[ImageRef, Absence] = field(default_factory=dict)


def refusal(workspace: Workspace) -> str:
    """Why nothing can be exported now; empty if it can."""
    if workspace.shown is None:
        return "Open a folder, or search an image, first."
    return SEARCHING if workspace.session is not None and workspace.session.search.running else ""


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
        raise LabelsError(
            f"{path.name} would be taken for this folder's own working file. Choose a name such as results.csv."
        )


def write_copy(workspace: Workspace, gathered: Gathered, path: Path) -> list[str]:
    """Write in the format that the name asks for, over only what was written here and has not changed. Gives notes."""
    ours = path in workspace.copies and renewed(path, workspace.copies[path]) is not None
    notes = write_labels(gathered.labels, path, overwrite=ours)
    if stamp := portable_stamp(path):
        workspace.copies[path] = stamp
    for absence in Absence:
        if names := [gathered.catalogue.name(image) for image, why in gathered.lacking.items() if why is absence]:
            notes.append(f"{absence}: {some_of(names)}")
    return [f"Wrote {path.name}{_counts(gathered)}", *notes]


def write_measures(gathered: Gathered, folder: Path, options: dict[str, Any], progress: Progress) -> list[str]:
    """`export`, with its keyword `options`. Gives notes."""
    load = None if gathered.catalogue.read is read_image else gathered.catalogue.read
    notes = export(gathered.labels, folder, lacking=gathered.lacking, load=load, progress=progress, **options)
    return [f"Wrote the measures into {folder.name}{_counts(gathered)}", *notes]


def _counts(gathered: Gathered) -> str:
    objects = sum(instance.image not in gathered.lacking for instance in gathered.labels.instances)
    return f". Objects: {objects:,}." + (f" Images with none: {len(gathered.lacking):,}." if gathered.lacking else "")
