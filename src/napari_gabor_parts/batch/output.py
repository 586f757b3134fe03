"""A whole run, from images to files on disk: safe to break off, and resumed by running it again."""

import heapq
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import LabelsError
from ..io import formats
from ..io.atomic import replacing
from ..io.formats.capacity import Holds
from ..io.image_names import PathLike, absolute
from ..io.label_files import write_labels
from ..io.provenance import check_replaceable
from ..labels import ImageRef, Instance, Labels, Landmarks, Scale
from ..model import Model
from ..progress import Progress, silent
from .files import Resources, run_job
from .inputs import Inputs, mirrored
from .job import Job, Result
from .journal import Journal, open_journal
from .overlays import SHEET_PICTURES, Overlays
from .tables import Sink, frame_table, is_untouched_table, landmark_table, object_table, scale_of

_ERRORS_KEPT = 5


@dataclass
class Summary:
    """How a run went.

    Attributes
    ----------
    images, objects, empty, failed : int
        Pictures or frames in all, objects found, pictures with none, and pictures that could not be read.
    errors : list of str
        Why the first few failed.
    notes : list of str
        What the chosen format could not hold.
    """

    images: int = 0
    objects: int = 0
    empty: int = 0
    failed: int = 0
    errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, result: Result) -> None:
        """Count one more picture."""
        self.images += 1
        self.objects += len(result.objects)
        self.empty += not (result.objects or result.error)
        self.failed += bool(result.error)
        if result.error and result.error not in self.errors and len(self.errors) < _ERRORS_KEPT:
            self.errors.append(result.error)


def detect_to_file(
    model: Model,
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    format: str | None = None,
    overlays: PathLike | None = None,
    workers: int | None = None,
    processes: bool = False,
    client: Any = None,
    progress: Progress = silent,
    **options: Any,
) -> Summary:
    """Do what ``gabor-parts detect`` does: search files, write the results, and resume a broken run.

    Parameters
    ----------
    model, inputs, workers, processes, client, progress, **options
        As in `detect_files`.
    output : path
        Such as found.csv. Beside it go found.objects.csv, found.run.json, found.resume and, for each video
        or stack, a DeepLabCut CSV in the folder found.dlc.
    format : str, optional
        Any that `write_labels` takes. By default the end of the name tells.
    overlays : path, optional
        A folder in which to draw the results.

    Returns
    -------
    Summary
        Counts of `images`, `objects`, `empty` and `failed` pictures, the first `errors`, and the format's `notes`.
    """
    output, folder = absolute(output), absolute(overlays) if overlays else None
    kind = formats.for_writing(output, format)
    if not model.landmarks and Holds.BOXES not in kind.holds:  # else it is found out only after the search
        raise LabelsError(f"{kind.title} has no place for boxes, which are all that this model finds. Write a .csv.")
    streams = kind is formats.FORMATS["csv"]
    resources = Resources(workers, processes, client)
    images = Inputs(inputs)
    root = images.common_folder()
    job = Job.from_options(model, options, Overlays(folder, root) if folder else None)
    objects, summary = output.with_suffix(".objects.csv"), Summary()

    if not (resume := output.with_suffix(".resume")).exists():
        _check_replaceable(output, None)  # before anything is made beside it
    with open_journal(resume, job) as journal:
        for path in (output, objects):
            _check_replaceable(path, journal)
        growing = [objects, output] if streams else [objects]
        for path in growing:
            journal.note_output(path, finished=False)
        _write_record(output, job, complete=False)
        with ExitStack() as open_files:
            writers, names = [object_table(objects)], model.landmarks.names
            if streams:
                writers.append(landmark_table(output, names))
            elif names and kind is formats.FORMATS["dlc"] and len(images) == 1 and job.tasks(*images)[0].frames:
                writers.append(_guarded(output, frame_table(output, names), journal))
            else:
                writers.append(_guarded(output, _label_file(output, format, model.landmarks, summary), journal))
            if streams and names:
                writers.append(_frame_tables(output.with_suffix(".dlc"), root, names, journal))
            if job.overlays:
                writers.append(_contact_sheet(job.overlays))
            sinks = [summary.add, *map(open_files.enter_context, writers)]
            for result in open_files.enter_context(closing(run_job(job, images, resources, progress, journal))):
                for sink in sinks:
                    sink(result)
        for path in growing:
            journal.note_output(path, finished=True)
        _write_record(output, job, complete=True, **vars(summary))
    return summary


def _check_replaceable(path: Path, journal: Journal | None) -> None:
    """Other programs keep a file's mark of being predicted when a person corrects it, so any edit counts."""
    unedited = journal.is_unedited(path) if journal and path.is_file() else None
    if unedited is None:
        with suppress(LabelsError):
            if not is_untouched_table(path):
                check_replaceable(path)
            return
    if not unedited:
        raise LabelsError(
            f"{path} exists and may hold more than predictions, such as labels placed by hand. "
            "Choose another name, or move it away."
        )


def _write_record(output: Path, job: Job, **outcome: Any) -> None:
    record = {"output": output.name, **job.describe(), **outcome}
    with replacing(output.with_suffix(".run.json")) as scratch:
        scratch.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


@contextmanager
def _guarded(path: Path, writer: AbstractContextManager[Sink], journal: Journal) -> Iterator[Sink]:
    """Let a writer that finishes its file at the end replace only predictions."""
    with writer as sink:
        yield sink
        _check_replaceable(path, journal)
    journal.note_output(path, finished=True)


@contextmanager
def _label_file(path: Path, format: str | None, landmarks: Landmarks, summary: Summary) -> Iterator[Sink]:
    """Hold the results, for a format that is written whole."""
    instances: list[Instance] = []
    scales: dict[ImageRef, Scale] = {}

    def add(result: Result) -> None:
        instances.extend(one.as_instance(result.image, name) for name, one in result.objects.items())
        if scale := scale_of(result):
            scales[result.image] = scale

    yield add
    summary.notes += write_labels(Labels(landmarks, tuple(instances), scales), path, format=format, overwrite=True)


@contextmanager
def _frame_tables(folder: Path, root: Path | None, names: Sequence[str], journal: Journal) -> Iterator[Sink]:
    """A table for each file that gives several results."""
    first: Result | None = None
    sink: Sink | None = None

    def add(result: Result) -> None:
        nonlocal first, sink
        if first is None or first.image.path != result.image.path:
            table.close()
            first, sink = result, None
            return
        if sink is None:
            path = Path(f"{mirrored(result.image.path, root, folder)}.dlc.csv")
            sink = table.enter_context(_guarded(path, frame_table(path, names), journal))
            sink(first)
        sink(result)

    with ExitStack() as table:
        yield add


@contextmanager
def _contact_sheet(overlays: Overlays) -> Iterator[Sink]:
    worst: list[tuple[float, Result]] = []

    def add(result: Result) -> None:
        if not result.error:
            sureness = (np.mean([one.score, *one.confidence]) for one in result.objects.values())
            candidates = [*worst, (float(min(sureness, default=0)), result)]
            worst[:] = heapq.nsmallest(SHEET_PICTURES, candidates, key=lambda pair: pair[0])

    yield add
    if worst:
        overlays.draw_sheet([(one.image, f"{sure:.2f}" if one.objects else "none") for sure, one in worst])
