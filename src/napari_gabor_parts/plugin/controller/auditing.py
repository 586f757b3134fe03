"""Blind digitising: the study is put aside, and a project with only the observer's clicks takes its place."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from napari.layers import Image

from ...errors import LabelsError
from ...evaluation import audit
from ..canvas import layer_data
from ..canvas.findings import TRACKS
from ..state.document import Document
from ..state.editor import BLIND
from ..state.project import Project
from ..state.storage import AutosavedFile
from .notices import NO_SESSION
from .session import Session
from .workspace import Blind, Workspace

REGIONS = "digitise this"


def refusal(workspace: Workspace) -> str:
    """Why blind digitising cannot begin now; empty if it can."""
    if (session := workspace.session) is None:
        return NO_SESSION
    return workspace.search_refusal or session.project.save_error


def audit_of(workspace: Workspace) -> audit.Audit:
    """The audit that is kept beside the open labels."""
    assert workspace.session is not None
    return audit.Audit(workspace.session.project.file.path.parent / "audit")


def drawing(
    workspace: Workspace, count: int | None, *, repeat: bool, group_by: str | None, observer: str
) -> Callable[[], audit.Session]:
    """The work, for any thread, of drawing from the results as they are now, or from the labels to `repeat`."""
    study = _idle_session(workspace).project.snapshot()
    own = audit_of(workspace)
    if repeat:
        return lambda: own.repeat(study.results(), count, observer=observer)
    return lambda: own.draw(study.results(), count, group_by=group_by, observer=observer)


def begin(workspace: Workspace, draw: audit.Session) -> Session:
    """Show the first of a draw's images that remains, with no results, no model's help and no earlier labels."""
    old = _idle_session(workspace)
    file = AutosavedFile(draw.path)
    clicked = file.read()
    labels = clicked if clicked.instances else replace(clicked, landmarks=draw.landmarks)
    project = Project(old.project.catalogue, file, Document.of(labels))
    project.catalogue.include(draw.images)
    first = next(iter([*draw.remaining(), *draw.images]), None)
    assists = old.assistant.enabled
    old.close()
    workspace.clear_findings()
    workspace.layers.remove(TRACKS)
    workspace.notices.dismiss()
    # Any layer of the user's, other than an image, may be a copy of results.
    others = (layer for layer in workspace.viewer.layers if layer not in workspace.layers)
    hidden = [layer for layer in others if layer.visible and not isinstance(layer, Image)]
    for layer in hidden:
        layer.visible = False
    workspace.blind = Blind(draw, old.project, old.editor.image, assists, hidden)
    session = Session(workspace, project, old.display.stack, assist=False)
    session.display.shown.connect(partial(_show_regions, session, draw))
    session.editor.follow(list(draw.images), BLIND)
    if first is not None:
        session.editor.go(first)
    workspace.set_session(session)
    return session


def finish(workspace: Workspace) -> None:
    """Go back to the study. The draw can be taken up again later."""
    if (blind := workspace.blind) is None or (old := workspace.session) is None:
        raise LabelsError("No audit is being digitised.")
    old.editor.finish_trace(amend=True)
    if old.project.save_error:
        old.project.save_as(old.project.file.path)  # Retry.
    if error := old.project.save_error:
        raise LabelsError(error)
    old.close()
    workspace.layers.remove(REGIONS)
    workspace.blind = None
    for layer in blind.hidden:
        layer.visible = True
    session = Session(workspace, blind.study, old.display.stack, assist=blind.assists)
    session.visit(blind.image)
    workspace.set_session(session)


def _idle_session(workspace: Workspace) -> Session:
    workspace.refuse_if_blind()
    if (reason := refusal(workspace)) or workspace.session is None:
        raise LabelsError(reason)
    return workspace.session


def _show_regions(session: Session, draw: audit.Session) -> None:
    if (plane := session.display.plane) is None:
        return
    boxes = np.reshape(draw.images.get(session.editor.image, []), (-1, 2, 2))
    corners = layer_data.corners(boxes)
    width = 2 * layer_data.line_width(plane, list(corners))
    session.context.layers.put_unless_empty(
        REGIONS, layer_data.lines(layer_data.sides(corners), "yellow", plane, width)
    )
