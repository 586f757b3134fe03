"""Keeping the review of a session's results up to date, off the GUI thread."""

import math
from dataclasses import dataclass, replace
from functools import partial

from psygnal import Signal
from qtpy.QtCore import QTimer

from ...exports import ShapeSpace, shape_space
from ...labels import ImageRef, Labels
from ...progress import Progress
from ...specimens import Absence
from ...tracking import Suspect, find_suspects
from ..canvas.display import ImageDisplay
from ..canvas.findings import TRACKS
from ..canvas.layer_data import LayerData
from ..canvas.track_layers import track_paths
from ..state.editor import Editor
from ..state.project import Project
from ..state.review import Review, review
from ..state.specimen_data import groupings
from .context import ViewerContext
from .jobs import BackgroundJob

_PAUSE = 150  # milliseconds


@dataclass(frozen=True, eq=False)
class Overview:
    """All that the review shows.

    Attributes
    ----------
    review : Review
    specimens : Labels
        The objects, and a mark for each image that was searched or checked and gave none.
    groupings : list of str
        The columns by which they fall into a few groups.
    space : ShapeSpace
        Of the `specimens`.
    suspects : list of Suspect
        Where the identities in films may be wrong.
    tracks : LayerData or None
        The paths through the layer that is being labelled.
    """

    review: Review
    specimens: Labels
    groupings: list[str]
    space: ShapeSpace
    suspects: list[Suspect]
    tracks: LayerData | None


class Reviewer:
    """The order of the rows changes when results arrive or the threshold moves, but not as they are checked.

    Attributes
    ----------
    overview : Overview or None
    """

    changed = Signal()

    def __init__(self, context: ViewerContext, editor: Editor, display: ImageDisplay, search: BackgroundJob) -> None:
        self.overview: Overview | None = None
        self._layers = context.layers
        self._editor = editor
        self._display = display
        self._search = search
        self._job = BackgroundJob(context)
        self._reorder = True
        self._due = False
        self._timer = QTimer()
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._start)
        self._job.changed.connect(self._schedule)
        context.closed.connect(self._stop)
        editor.project.changed.connect(self._on_project_changed)
        self._on_project_changed(None)

    @property
    def busy(self) -> bool:
        return self._due or self._job.running

    def close(self) -> None:
        self._editor.project.changed.disconnect(self._on_project_changed)
        self._stop()
        self._job.cancel()
        if self.overview is not None and self.overview.tracks is not None:
            self._layers.remove(TRACKS)

    def _stop(self) -> None:
        self._due = False

    def _on_project_changed(self, image: ImageRef | None) -> None:
        self._reorder |= image is None
        self._due = True
        self._schedule()

    def _schedule(self) -> None:
        if self._due and not self._job.running and not self._timer.isActive():
            # It takes longer as results pile up, so it is done less often, above all while a search needs the cores.
            rows = 0 if self.overview is None else len(self.overview.review.rows)
            milliseconds_a_row = 1 if self._search.running else 0.1
            self._timer.start(_PAUSE + int(rows * milliseconds_a_row))

    def _start(self) -> None:
        if not self._due:
            return
        self._due = False
        work = partial(self._survey, self._editor.project.snapshot())
        self._job.start("Reviewing", work, partial(self._take, self._reorder))
        self._reorder = False

    def _survey(self, project: Project, progress: Progress) -> Overview:
        ranking = review(project)
        progress("Reviewing", 0, 0)
        results, lacking = project.with_absences()
        searched = (one for one in results.instances if lacking.get(one.image) is not Absence.NOT_SEARCHED)
        specimens = replace(results, instances=tuple(searched))
        in_films = [
            one for one in results.instances if one.image.path in project.view.films and one.image not in lacking
        ]
        suspects = find_suspects(replace(results, instances=tuple(in_films)), project.predictions) if in_films else []
        stack = self._display.stack
        placed = [(plane, one) for one in in_films if stack and (plane := stack.plane_of(one.image))]
        tracks = track_paths(placed, stack.plane, stack.time_axis) if placed and stack is not None else None
        return Overview(ranking, specimens, groupings(specimens), shape_space(specimens), suspects, tracks)

    def _take(self, reorder: bool, overview: Overview) -> None:
        old = [] if self.overview is None else [row.image for row in self.overview.review.rows]
        if not reorder:
            places = {image: place for place, image in enumerate(old)}
            overview.review.rows.sort(key=lambda row: places.get(row.image, math.inf))
        if old and self._editor.route.queue == old:
            self._editor.follow([row.image for row in overview.review.rows])
        self.overview = overview
        if overview.tracks is not None and not self._search.running:
            self._layers.put(TRACKS, overview.tracks)
        self.changed.emit()
