"""Exporting the results that are on screen."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from napari.layers import Image

from ...errors import LabelsError
from ...exports import export
from ...io.images import read_image
from ...io.label_files import write_labels
from ...io.stamps import portable_stamp, renewed
from ...labels import ImageRef, Labels, Scale
from ...progress import Progress
from ...specimens import Absence
from ..canvas.findings import Findings
from ..canvas.stacks import LayerStack
from ..state.autosave import is_ours
from ..state.catalogue import Reader
from ..state.predictions import Prediction, still_valid
from ..state.project import Project
from ..state.results import absence_notes, with_absences
from .session import Session
from .wording import SEARCHING
from .workspace import Workspace


@dataclass(frozen=True, eq=False)
class Results:
    """Objects, with the images that are `lacking` one and `notes` that name those. `read` gives their pixels."""

    labels: Labels
    read: Reader = read_image
    lacking: dict[ImageRef, Absence] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def shows_session(workspace: Workspace, layer: Image | None) -> bool:
    """Whether a layer is the one in which the open project's images are shown."""
    if (session := workspace.session) is None:
        return False
    return layer is None or layer in workspace.layers or session.display.stack_in(layer) is not None


def refusal(workspace: Workspace, layer: Image | None) -> str:
    """Why the results in a layer cannot be exported now; empty if they can."""
    session = workspace.session
    if session is not None and shows_session(workspace, layer):
        return SEARCHING if session.search.running else ""
    if layer is None:
        return "Open a folder in 'Annotate landmarks', or an image, first."
    if workspace.findings is not None and workspace.findings.search.plane.layer is layer:
        return ""
    other = "" if session is None else f" For {session.project.catalogue.folder.name}, choose its layer under 'Image'."
    return f"Nothing has been searched in '{layer.name}'.{other}"


def gathering(workspace: Workspace, layer: Image | None) -> Callable[[], Results]:
    """The work, for any thread, of collecting the results in a layer: the open project's, or else its findings."""
    if reason := refusal(workspace, layer):
        raise LabelsError(reason)
    if workspace.session is not None and shows_session(workspace, layer):
        return _of_session(workspace.session)
    assert workspace.findings is not None
    return _of_findings(workspace.findings)


def check_not_working_file(project: Project, path: Path) -> None:
    if path == project.files.predictions_path or (is_ours(path) and path.parent == project.file.path.parent):
        raise LabelsError(
            f"{path.name} would be taken for this folder's own working file. Choose a name such as results.csv."
        )


def write_copy(workspace: Workspace, results: Results, path: Path) -> list[str]:
    """Write in the format that the name asks for, over only what was written here and has not changed. Gives notes."""
    ours = path in workspace.copies and renewed(path, workspace.copies[path]) is not None
    notes = write_labels(results.labels, path, overwrite=ours)
    if stamp := portable_stamp(path):
        workspace.copies[path] = stamp
    return [f"Wrote {path.name} ({results.labels}).", *results.notes, *notes]


def write_measures(results: Results, folder: Path, options: dict[str, Any], progress: Progress) -> list[str]:
    """`export`, with its keyword `options`. Gives notes."""
    load = None if results.read is read_image else results.read
    notes = export(results.labels, folder, lacking=results.lacking, load=load, progress=progress, **options)
    return [f"Wrote the measures into {folder}.", *notes]


def _of_session(session: Session) -> Callable[[], Results]:
    session.editor.finish_trace(amend=True)
    project = session.project.snapshot()
    findings = session.context.findings
    image = session.editor.image
    is_searched = image in project.predictions and image.path in project.view.films
    if findings is not None and session.findings_are_here and not is_searched:
        if findings.search.model.landmarks.names != project.landmarks.names:
            return _of_findings(findings)
        project.predictions[image] = Prediction(findings.instances(image))
    return _gatherer(project, session.display.stack)


def _gatherer(project: Project, stack: LayerStack | None) -> Callable[[], Results]:
    scale = None if stack is None else stack.plane.scale

    def gather() -> Results:
        project.predictions = still_valid(project.predictions)
        labels, lacking = with_absences(project)
        if stack is not None:
            labels = _with_scale(labels, stack.path, scale)
        read = read_image if stack is None or stack.has_file else stack.read
        return Results(labels, read, lacking, absence_notes(project, lacking))

    return gather


def _of_findings(findings: Findings) -> Callable[[], Results]:
    plane = findings.search.plane
    stack = LayerStack(plane, Path.cwd())
    image = plane.image or stack.image_of(plane)
    if not findings.objects:
        raise LabelsError(f"Nothing was found in '{plane.layer.name}', so there is nothing to export.")
    labels = Labels(findings.search.model.landmarks, findings.instances(image))
    return partial(Results, _with_scale(labels, image.path, plane.scale), read_image if plane.image else stack.read)


def _with_scale(labels: Labels, path: Path, scale: Scale | None) -> Labels:
    """With a layer's own scale for those of its frames that were given no other."""
    frames = {one.image: scale for one in labels.instances if scale is not None and one.image.path == path}
    return replace(labels, scales={**frames, **labels.scales})
