"""A whole run, from images to files on disk: it can be interrupted, and resumes when it is run again."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Unpack

from ..errors import LabelsError, SettingsError
from ..io import formats
from ..io.atomic import replacing
from ..io.formats.target import Holds
from ..io.image_names import PathLike, absolute
from ..io.images import SUFFIXES
from ..io.label_files import write_labels_as
from ..io.provenance import Manifest, check_not_input, companion
from ..labels import ImageRef, Instance, Labels, Scale
from ..model import Model
from ..options import takes
from ..progress import Progress, silent
from ..settings import DetectSettings, FileOptions, FileSettings
from .job import Job
from .journal import open_journal
from .overlays import Overlays, overlay_video
from .result import Result, Sink, Summary
from .run import run_job
from .searcher import Searcher
from .specimens import Specimens
from .tables import frame_table, frame_tables, landmark_table, object_table
from .tasks import Inputs, plan_tasks, relocated
from .workers import Resources

_Writer = AbstractContextManager[Sink]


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
        A folder in which to draw the results or, for one film, an MP4 file.
    overwrite : bool
        Whether to replace files other than the unchanged results of an earlier search.
    **options

    Returns
    -------
    Summary
        Counts of `images`, `objects`, `empty` and `failed` images, the first `errors`, and the format's `notes`.

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.synthetic import write_sample
    >>> model = gp.train(gp.read_labels(write_sample("wings", 5)))
    >>> truth = write_sample("new", 2, first_seed=100)
    >>> gp.detect_to_file(model, "new", "found.csv").objects
    2
    """
    resources = Resources(workers, processes, client)
    images = Inputs(inputs)
    drawn = absolute(overlays) if overlays else None
    is_video = drawn is not None and drawn.suffix.lower() == ".mp4" and not drawn.is_dir()
    folder = Overlays(drawn, images.root) if drawn and not is_video else None
    job = replace(Job.from_options(model, options, reads_rulers=scale_table is None), overlays=folder)
    specimens = Specimens.read(model.landmarks, images, labels, scale_table)
    summary = Summary(notes=[images.note] if images.note else [])
    if labels is not None and not any(map(specimens.labels_in, images)):
        summary.notes.append("the labels hold no checked object in these images, so they gave no names or columns.")

    output = absolute(output)
    tables = [absolute(given) for given in (labels, scale_table) if isinstance(given, str | os.PathLike)]
    files = _OutputFiles(job, images, tables, overwrite, summary.notes)
    writers = files.for_results(output, format, specimens.headings)
    if drawn:
        writers.append(folder.contact_sheet() if folder else files.for_video(drawn))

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


@dataclass(frozen=True)
class _OutputFiles:
    """Makes the writers of a run, and raises before the search if a file cannot or must not be written."""

    job: Job
    images: Inputs
    input_tables: Sequence[Path]
    overwrite: bool
    notes: list[str]

    def for_results(self, output: Path, format: str | None, headings: Sequence[str]) -> list[_Writer]:
        kind = formats.for_writing(output, format)
        landmarks = self.job.model.landmarks
        if not (landmarks.names or landmarks.curves) and Holds.BOXES not in kind.holds:
            raise LabelsError(f"{kind.title} has no place for boxes, which are all this model finds. Write a .csv.")
        if kind.writes_folder and output.is_dir():
            self._claim(output, *output.glob(f"*{kind.suffixes[0]}"))
        else:
            self._claim(output.parent, output)
        objects = companion(output, ".objects.csv")
        manifest = self._claim(output.parent, objects)
        writers: list[_Writer] = [object_table(objects, manifest)]
        if kind is formats.FORMATS["csv"]:
            writers.append(landmark_table(output, manifest, landmarks, headings))
            if landmarks.names:
                writers.append(self._for_films(output.with_suffix(".dlc"), manifest))
        elif kind is formats.FORMATS["dlc"] and landmarks.names and self._only_film():
            writers.append(frame_table(output, manifest, landmarks.names))
        else:
            writers.append(self._written_whole(output, format))
        return writers

    def for_video(self, path: Path) -> _Writer:
        if not (film := self._only_film()):
            raise SettingsError(f"{path.name} can show one readable film. Search just one, or draw into a folder.")
        if not find_spec("av"):
            raise SettingsError(f"Writing {path.name} needs the 'video' extra, or: pip install av")
        return overlay_video(path, self._claim(path.parent, path), film, self.job.files, self.job.model.landmarks)

    def _only_film(self) -> Path | None:
        path = next(iter(self.images))
        searcher = Searcher(self.job.model, self.job.search)
        return path if self.images.count == 1 and plan_tasks(path, self.job.files, searcher)[0].series else None

    def _claim(self, folder: Path, *paths: Path) -> Manifest:
        """The folder's manifest. Raises if one of the `paths` is an input, or may not be replaced."""
        manifest = Manifest(folder, "detect", overwrite=self.overwrite)
        for path in filter(Path.exists, paths):
            check_not_input(path, *self.input_tables, *(self.images if path.suffix.lower() in SUFFIXES else ()))
            manifest.check(path)
        return manifest

    def _for_films(self, folder: Path, manifest: Manifest) -> _Writer:
        def table_of(film: Path) -> Path:
            return Path(f"{relocated(film, self.images.root, folder)}.dlc.csv")

        if folder.is_dir():
            self._claim(folder.parent, *filter(Path.exists, map(table_of, self.images)))
        return frame_tables(table_of, manifest, self.job.model.landmarks.names, self.notes)

    @contextmanager
    def _written_whole(self, path: Path, format: str | None) -> Iterator[Sink]:
        instances: list[Instance] = []
        scales: dict[ImageRef, Scale] = {}

        def add(result: Result) -> None:
            instances.extend(result.instances)
            if result.scale:
                scales[result.image] = result.scale

        yield add
        labels = Labels(self.job.model.landmarks, tuple(instances), scales)
        self.notes.extend(write_labels_as("detect", labels, path, format=format, overwrite=self.overwrite))


def _write_record(output: Path, job: Job, **outcome: Any) -> None:
    record = {"output": output.name, **job.describe(), **outcome}
    with replacing(companion(output, ".run.json")) as scratch:
        scratch.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
