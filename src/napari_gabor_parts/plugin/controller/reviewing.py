"""The background work of a review: ranking the results, and spreading corrections through a film."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from time import monotonic

import numpy as np
from napari.utils.notifications import show_info
from psygnal import Signal
from qtpy.QtCore import QTimer

from ...exports import ShapeSpace, shape_space
from ...io.images import read_image
from ...labels import ImageRef, Instance, Labels
from ...progress import Progress, silent
from ...review import Episode, ReviewRow, Timeline, find_episodes, rank_objects, spread_correction, track_timelines
from ...specimens import Absence
from ..canvas.display import ImageDisplay
from ..canvas.findings import TRACKS
from ..canvas.frames import FrameReader, is_in_video
from ..canvas.layer_data import LayerData
from ..canvas.object_layers import track_paths
from ..canvas.plane import LayerStack
from ..state.catalogue import reading_as
from ..state.editor import IN_SHEET, Editor
from ..state.edits import pinned
from ..state.listing import groupings
from ..state.project import Project
from ..state.results import Results
from .context import Context
from .jobs import BackgroundJob
from .models import ModelStore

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


def queue_of(objects: Iterable[tuple[ImageRef, str | None]]) -> dict[ImageRef, str | None]:
    """Each image once, with the name of the first of its objects."""
    queue: dict[ImageRef, str | None] = {}
    for image, name in objects:
        queue.setdefault(image, name)
    return queue


def survey(results: Results, stack: LayerStack | None = None, progress: Progress = silent) -> Overview:
    """The work, for any thread, of reviewing results that no other thread changes."""
    labels, lacking = results.with_absences()
    searched = (each for each in labels.instances if lacking.get(each.image) is not Absence.NOT_SEARCHED)
    specimens = replace(labels, instances=tuple(searched))
    in_films = (each for each in labels.instances if each.image.path in results.films and each.image not in lacking)
    films = replace(labels, instances=tuple(in_films))
    timelines = {path: track_timelines(films, path) for path in results.films}
    episodes = find_episodes(films, results.predictions, timelines=timelines) if films.instances else []
    progress("Reviewing", 0, 0)
    errors = {image: prediction.error for image, prediction in results.predictions.items() if prediction.error}
    rows = rank_objects(specimens, errors=errors, episodes=episodes)
    placed = [(plane, each) for each in films.instances if stack and (plane := stack.plane_of(each.image))]
    tracks = track_paths(placed, stack.plane, stack.time_axis) if placed and stack is not None else None
    return Overview(rows, specimens, groupings(specimens), shape_space(specimens), episodes, timelines, tracks)


def in_order_of(old: Sequence[ReviewRow], rows: Sequence[ReviewRow]) -> list[ReviewRow]:
    """The rows in the order that their objects had before. New objects come last."""
    places = {row.key: place for place, row in enumerate(old)}
    return sorted(rows, key=lambda row: places.get(row.key, math.inf))


class Reviewer:
    """Keeps the `overview` current. Its rows are reordered by new results or a new threshold, but not by checking."""

    changed = Signal()

    def __init__(self, context: Context, editor: Editor, display: ImageDisplay, search: BackgroundJob) -> None:
        self.overview: Overview | None = None
        self._layers = context.layers
        self._editor = editor
        self._display = display
        self._search = search
        self._job = BackgroundJob(context)
        self._reorder = True
        self._due = False
        self._ranked_at = 0.0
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

    def judge(self, seen: list[Instance], verdict: Callable[[Instance], Instance]) -> None:
        """Accept or reject many objects, and leave the rows in their order."""
        reorder = self._reorder
        self._editor.project.judge(seen, verdict)
        self._reorder = reorder

    def _stop(self) -> None:
        self._due = False

    def _on_project_changed(self, image: ImageRef | None) -> None:
        self._reorder |= image is None
        self._due = True
        self._schedule()

    def _schedule(self) -> None:
        if self._due and not self._job.running and not self._timer.isActive():
            # Ranking slows down as results accumulate, so it rests longer between runs, especially during a search.
            rows = 0 if self.overview is None else len(self.overview.rows)
            milliseconds_a_row = 1 if self._search.running else 0.1
            rested = 1000 * (monotonic() - self._ranked_at)
            self._timer.start(_PAUSE + int(max(rows * milliseconds_a_row - rested, 0)))

    def _start(self) -> None:
        if not self._due:
            return
        self._due = False
        work = partial(survey, self._editor.project.snapshot(), self._display.stack)
        self._job.start("Reviewing", work, partial(self._take, self._reorder))
        self._reorder = False

    def _take(self, reorder: bool, overview: Overview) -> None:
        self._ranked_at = monotonic()
        old = self.overview
        if old is not None and not reorder:
            overview.rows[:] = in_order_of(old.rows, overview.rows)
        elif old is not None and self._editor.route.title == IN_SHEET:
            # Enter goes on from the image on view to the worst, wherever that image now ranks.
            self._editor.follow({self._editor.image: None} | queue_of(row.key for row in overview.rows), IN_SHEET)
        self.overview = overview
        if overview.tracks is not None and not self._search.running:
            self._layers.put(TRACKS, overview.tracks)
        self.changed.emit()


def start_spreading(
    job: BackgroundJob, project: Project, models: ModelStore, frames: FrameReader, corrected: Instance
) -> None:
    """Carry a correction into nearby frames. Those stay unchecked, and are undone together with the correction."""
    if corrected.image.path not in project.films:
        return
    before = project.snapshot()
    read = reading_as(models.train_settings, before.catalogue.read)
    if is_in_video(corrected.image) and before.catalogue.read is read_image:
        read = frames.read  # It keeps the decoded frames, for going backwards and for the next drag.

    def work(progress: Progress) -> list[Instance]:
        return spread_correction(corrected, partial(_named, before, corrected.name), read, progress=progress)

    job.start("Spreading the correction", work, partial(_take_spread, project, before, corrected))


def _take_spread(project: Project, before: Results, corrected: Instance, spread: list[Instance]) -> None:
    now = _named(project, corrected.name, corrected.image)
    placed = pinned(corrected)
    if now is None or not np.array_equal(now.checked_points[placed], corrected.points[placed]):
        return  # It has been undone.
    objects = dict(project.document.objects)
    for instance in spread:
        if project.objects(instance.image) == before.objects(instance.image):
            count = len(objects.get(instance.image, ()))
            labelled = {each.name: each for each in project.objects(instance.image)[:count]}
            objects[instance.image] = tuple((labelled | {instance.name: instance}).values())
    if spread:
        project.edit(replace(project.document, objects=objects), amend=True)
        frames = [instance.image.frame or 0 for instance in spread]
        show_info(f"Spread to frames {min(frames):,} to {max(frames):,}.")


def _named(results: Results, name: str, image: ImageRef) -> Instance | None:
    return next((instance for instance in results.objects(image) if instance.name == name), None)
