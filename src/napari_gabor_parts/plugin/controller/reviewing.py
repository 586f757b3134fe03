"""Keeping the review of a session's results up to date, off the GUI thread."""

import math
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from psygnal import Signal
from qtpy.QtCore import QTimer

from ...exports import ShapeSpace, shape_space
from ...labels import ImageRef, Labels
from ...progress import Progress, silent
from ...review import Episode, ReviewRow, Timeline, find_episodes, rank_objects, track_timelines
from ...specimens import Absence
from ..canvas.display import ImageDisplay
from ..canvas.findings import TRACKS
from ..canvas.layer_data import LayerData
from ..canvas.object_layers import track_paths
from ..canvas.plane import LayerStack
from ..state.editor import Editor
from ..state.listing import groupings
from ..state.results import Results
from .context import ViewerContext
from .jobs import BackgroundJob

_PAUSE = 150  # milliseconds


@dataclass(frozen=True, eq=False)
class Overview:
    """All that the review shows.

    Attributes
    ----------
    rows : list of ReviewRow
        Worst first.
    specimens : Labels
        The objects, and a mark for each image that was searched or checked and gave none.
    groupings : list of str
        The columns by which they fall into a few groups.
    space : ShapeSpace
        Of the `specimens`.
    episodes : list of Episode
    timelines : dict of Path to dict of str to Timeline
        Of each film that was searched.
    tracks : LayerData or None
        The paths through the layer that is being labelled.
    """

    rows: list[ReviewRow]
    specimens: Labels
    groupings: list[str]
    space: ShapeSpace
    episodes: list[Episode]
    timelines: dict[Path, dict[str, Timeline]]
    tracks: LayerData | None

    @property
    def queue(self) -> list[ImageRef]:
        return list(dict.fromkeys(row.image for row in self.rows))


def survey(results: Results, stack: LayerStack | None = None, progress: Progress = silent) -> Overview:
    """The work, for any thread, of reviewing results that no other thread changes."""
    labels, lacking = results.with_absences()
    searched = (each for each in labels.instances if lacking.get(each.image) is not Absence.NOT_SEARCHED)
    specimens = replace(labels, instances=tuple(searched))
    in_films = (each for each in labels.instances if each.image.path in results.films and each.image not in lacking)
    films = replace(labels, instances=tuple(in_films))
    episodes = find_episodes(films, results.predictions) if films.instances else []
    progress("Reviewing", 0, 0)
    errors = {image: prediction.error for image, prediction in results.predictions.items() if prediction.error}
    rows = rank_objects(specimens, errors=errors, episodes=episodes)
    timelines = {path: track_timelines(films, path) for path in results.films}
    placed = [(plane, each) for each in films.instances if stack and (plane := stack.plane_of(each.image))]
    tracks = track_paths(placed, stack.plane, stack.time_axis) if placed and stack is not None else None
    return Overview(rows, specimens, groupings(specimens), shape_space(specimens), episodes, timelines, tracks)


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
            rows = 0 if self.overview is None else len(self.overview.rows)
            milliseconds_a_row = 1 if self._search.running else 0.1
            self._timer.start(_PAUSE + int(rows * milliseconds_a_row))

    def _start(self) -> None:
        if not self._due:
            return
        self._due = False
        work = partial(survey, self._editor.project.snapshot(), self._display.stack)
        self._job.start("Reviewing", work, partial(self._take, self._reorder))
        self._reorder = False

    def _take(self, reorder: bool, overview: Overview) -> None:
        if (old := self.overview) is not None:
            if not reorder:
                places = {(row.image, row.instance.name): place for place, row in enumerate(old.rows)}
                overview.rows.sort(key=lambda row: places.get((row.image, row.instance.name), math.inf))
            if (route := self._editor.route).queue and route.queue == old.queue:
                self._editor.follow(overview.queue, route.title)
        self.overview = overview
        if overview.tracks is not None and not self._search.running:
            self._layers.put(TRACKS, overview.tracks)
        self.changed.emit()
