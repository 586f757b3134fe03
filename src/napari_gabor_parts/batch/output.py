"""A whole run, from images to files on disk: safe to break off, and resumed by running it again."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, Unpack

from ..errors import LabelsError
from ..io import formats
from ..io.atomic import replacing
from ..io.formats.capacity import Holds
from ..io.image_names import PathLike, absolute
from ..io.label_files import write_labels_as
from ..io.provenance import Manifest, check_not_input, companion
from ..labels import ImageRef, Instance, Labels, Landmarks, Scale
from ..model import Model
from ..options import takes
from ..progress import Progress, silent
from ..settings import DetectSettings, FileOptions, FileSettings
from .inputs import Inputs, relocated
from .job import Job
from .journal import open_journal
from .overlays import Overlays
from .result import Result, Sink, Summary
from .scheduling import run_job
from .specimens import Specimens
from .tables import frame_table, frame_tables, landmark_table, object_table
from .workers import Resources


@takes(FileSettings, DetectSettings)
def detect_to_file(
    model: Model,
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    format: str | None = None,
    overlays: PathLike | None = None,
    labels: Labels | PathLike | None = None,
    scale_table: Mapping[ImageRef, Scale] | PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    processes: bool = False,
    client: Any = None,
    progress: Progress = silent,
    **options: Unpack[FileOptions],
) -> Summary:
    """Do what ``gabor-parts detect`` does: search files, write the results, and resume a broken run.

    Parameters
    ----------
    model, inputs, labels, scale_table, workers, processes, client, progress
        As in `detect_files`.
    output : path
        Such as found.csv. Beside it go found.objects.csv, found.run.json, found.resume and, for each video
        or stack, a DeepLabCut CSV in the folder found.dlc. Beside found.tps go found.tps.objects.csv and
        found.tps.run.json.
    format : str, optional
        Any that `write_labels` takes. By default the end of the name tells.
    overlays : path, optional
        A folder in which to draw the results.
    overwrite : bool
        Whether to replace files other than the unchanged results of an earlier search.
    **options

    Returns
    -------
    Summary
        Counts of `images`, `objects`, `empty` and `failed` pictures, the first `errors`, and the format's `notes`.

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.synthetic import write_sample
    >>> model = gp.train(gp.read_labels(write_sample("wings", 5)))
    >>> truth = write_sample("new", 2, first_seed=100)
    >>> gp.detect_to_file(model, "new", "found.csv").objects
    2
    """
    output = absolute(output)
    kind = formats.for_writing(output, format)
    landmarks = model.landmarks
    # Otherwise this would be found out only after the search.
    if not (landmarks.names or landmarks.curves) and Holds.BOXES not in kind.holds:
        raise LabelsError(f"{kind.title} has no place for boxes, which are all that this model finds. Write a .csv.")
    resources = Resources(workers, processes, client)
    images = Inputs(inputs)
    root = images.common_folder()
    drawn = Overlays(absolute(overlays), root) if overlays else None
    job = Job.from_options(model, options, drawn, read_rulers=scale_table is None)
    specimens = Specimens.read(landmarks, images, labels, scale_table)
    objects = companion(output, ".objects.csv")
    for given in (labels, scale_table):
        if isinstance(given, str | os.PathLike):
            for path in (output, objects, companion(output, ".run.json")):
                check_not_input(path, absolute(given))
    if overwrite:
        for path in images:
            check_not_input(output, path)
    manifest = Manifest(output.parent, "detect", overwrite=overwrite)
    _check_output(output, kind, overwrite)
    manifest.check(objects)
    summary = Summary(notes=[images.note] if images.note else [])
    if labels is not None and not any(map(specimens.labels_in, images)):
        summary.notes.append("the labels hold no checked object in these images, so they gave no names or columns.")

    def table_for(film: Path) -> Path:
        return Path(f"{relocated(film, root, output.with_suffix('.dlc'))}.dlc.csv")

    writers = [object_table(objects, manifest)]
    if kind is formats.FORMATS["csv"]:
        writers.append(landmark_table(output, manifest, landmarks, specimens.headings))
        if landmarks.names:
            for path in images if output.with_suffix(".dlc").is_dir() else ():
                manifest.check(table_for(path))
            writers.append(frame_tables(table_for, manifest, landmarks.names))
    elif landmarks.names and kind is formats.FORMATS["dlc"] and len(images) == 1 and job.tasks(*images)[0].frames:
        writers.append(frame_table(output, manifest, landmarks.names))
    else:
        writers.append(_label_file(output, format, overwrite, landmarks, summary))
    if drawn:
        writers.append(drawn.contact_sheet())

    with open_journal(output.with_suffix(".resume"), job) as journal:
        _write_record(output, job, complete=False)
        with ExitStack() as open_files:
            sinks = [summary.add, *map(open_files.enter_context, writers)]
            with closing(run_job(job, images, specimens, resources, progress, journal)) as results:
                for result in results:
                    for sink in sinks:
                        sink(result)
        _write_record(output, job, complete=True, **asdict(summary))
    return summary


def _check_output(path: Path, kind: formats.Format, overwrite: bool) -> None:
    """Refuse to replace a person's work, whether the format writes one file or fills a folder."""
    is_folder = kind.writes_folder and path.is_dir()
    manifest = Manifest(path if is_folder else path.parent, "detect", overwrite=overwrite)
    for file in path.glob(f"*{kind.suffixes[0]}") if is_folder else [path]:
        manifest.check(file)


def _write_record(output: Path, job: Job, **outcome: Any) -> None:
    record = {"output": output.name, **job.describe(), **outcome}
    with replacing(companion(output, ".run.json")) as scratch:
        scratch.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


@contextmanager
def _label_file(
    path: Path, format: str | None, overwrite: bool, landmarks: Landmarks, summary: Summary
) -> Iterator[Sink]:
    """Hold the results, for a format that is written whole."""
    instances: list[Instance] = []
    scales: dict[ImageRef, Scale] = {}

    def add(result: Result) -> None:
        instances.extend(result.instances)
        if result.scale:
            scales[result.image] = result.scale

    yield add
    labels = Labels(landmarks, tuple(instances), scales)
    summary.notes += write_labels_as("detect", labels, path, format=format, overwrite=overwrite)
