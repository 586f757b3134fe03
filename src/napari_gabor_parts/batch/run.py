"""Searching many files: sharing the tasks out among workers, and yielding the results in a fixed order."""

import warnings
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain, count, groupby, islice
from typing import Any, Unpack

from ..io.image_names import PathLike, absolute
from ..labels import ImageRef, Labels, Scale
from ..model import Model
from ..options import takes
from ..progress import Progress, silent
from ..settings import DetectSettings, FileOptions, FileSettings
from .job import Job
from .journal import Journal, open_journal
from .result import Result
from .searcher import Searcher
from .specimens import Specimens
from .tasks import Inputs, Task, plan_tasks
from .workers import IMAGES_WORTH_PROCESSES, Bundle, Resources, Workers

Finished = tuple[Task, list[Result]]

_BYTES_IN_BUNDLE = 4_000_000


@takes(FileSettings, DetectSettings)
def detect_files(
    model: Model,
    inputs: PathLike | Iterable[PathLike],
    *,
    labels: Labels | PathLike | None = None,
    scale_table: Mapping[ImageRef, Scale] | PathLike | None = None,
    resume: PathLike | None = None,
    workers: int | None = None,
    processes: bool = False,
    client: Any = None,
    progress: Progress = silent,
    **options: Unpack[FileOptions],
) -> Generator[Result, None, None]:
    """Search images, slides, stacks and videos. Closing the generator stops the work.

    Parameters
    ----------
    model : Model
    inputs : path or paths
        Files, and folders to search with their sub-folders.
    labels : Labels or path, optional
        Of some of the same images. An object that lies on a labelled one takes its name and the user's own
        columns, and in a film they hold for its whole track.
    scale_table : path or mapping of ImageRef to Scale, optional
        The real size of each image's pixels, in place of reading a ruler or the file's pixel size.
    resume : path, optional
        A file in which to keep finished work. A later call with the same model and settings takes from it the
        results of every image that has not changed.
    workers : int, optional
        By default, one for each core, or up to four for slides.
    processes : bool
        Run a large job in processes, which is faster than in threads. A script that asks for them must keep
        its work under ``if __name__ == "__main__":``.
    client : distributed.Client or str, optional
        Run on this Dask cluster, or on the one whose scheduler has this address.
    progress : callable, optional
    **options

    Yields
    ------
    Result
        One for each image or frame, even if it cannot be read, in the order of `inputs`.

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.synthetic import write_sample
    >>> model = gp.train(gp.read_labels(write_sample("wings", 5)))
    >>> truth = write_sample("new", 2, first_seed=100)
    >>> [(result.image.path.name, len(result.objects)) for result in gp.detect_files(model, "new")]
    [('synthetic_100.png', 1), ('synthetic_101.png', 1)]
    """
    # Outside the generator, so that bad arguments are refused at once.
    job = Job.from_options(model, options, reads_rulers=scale_table is None)
    images = Inputs(inputs)
    if images.note:
        warnings.warn(images.note, stacklevel=2)
    resources = Resources(workers, processes, client)
    specimens = Specimens.read(model.landmarks, images, labels, scale_table)

    def results() -> Generator[Result, None, None]:
        with open_journal(absolute(resume), job) if resume else nullcontext() as journal:
            yield from run_job(job, images, specimens, resources, progress, journal)

    return results()


def run_job(
    job: Job, inputs: Inputs, specimens: Specimens, resources: Resources, progress: Progress, journal: Journal | None
) -> Generator[Result, None, None]:
    """Yield every image's result, taking from the `journal` what an earlier run finished."""
    total = inputs.count

    def planned() -> Iterator[Task]:
        nonlocal total
        for path in inputs:
            tasks = plan_tasks(path, job.files, Searcher(job.model, job.search))
            total += sum(len(task.images) for task in tasks) - 1
            yield from tasks

    def counted(finished: Iterable[Finished]) -> Iterator[Finished]:
        done = 0
        for task, results in finished:
            yield task, results
            done += len(task.images)
            progress("Searching", done, total)

    tasks = planned()
    first = list(islice(tasks, IMAGES_WORTH_PROCESSES))
    progress("Searching", 0, total)
    with resources.open(job, first) as workers:
        finished = counted(_join_tiles(_in_order(chain(first, tasks), workers, journal), job, journal))
        for path, of_file in groupby(finished, lambda pair: pair[0].path):
            numbers = count()
            for series, of_series in groupby(of_file, lambda pair: pair[0].series):
                results = chain.from_iterable(results for _, results in of_series)
                yield from specimens.identify(path, series, results, job.search.max_objects, numbers)


def _in_order(tasks: Iterable[Task], workers: Workers, journal: Journal | None) -> Iterator[Finished]:
    """Each task with its results. Later bundles are under way while the oldest is waited for."""
    started: deque[tuple[Bundle, Bundle, Any]] = deque()

    def finish_oldest() -> Iterator[Finished]:
        bundle, to_do, future = started.popleft()
        fresh = dict(zip(to_do, future.result(), strict=True)) if to_do else {}
        if not journal:
            return iter(fresh.items())
        journal.keep(fresh)
        return ((task, fresh.get(task) or journal.recall(task)) for task in bundle)

    for bundle in _bundles(tasks, workers.bundle_size):
        to_do = [task for task in bundle if not (journal and journal.has(task))]
        started.append((bundle, to_do, workers.submit(to_do) if to_do else None))
        if len(started) > workers.ahead:
            yield from finish_oldest()
    while started:
        yield from finish_oldest()


def _join_tiles(finished: Iterable[Finished], job: Job, journal: Journal | None) -> Iterator[Finished]:
    """Replace the results of a slide's tiles by one for the slide, which comes with its last tile."""
    parts: list[Result] = []
    for task, results in finished:
        if task.tile is None:
            yield task, results
            continue
        parts += results
        joined = []
        if task.tile == task.tiles - 1:
            slide = replace(task, tile=None)
            joined = journal.recall(slide) if journal and journal.has(slide) else job.join_tiles(slide, parts)
            parts = []
            if journal:
                journal.keep({slide: joined})
        yield task, joined


def _bundles(tasks: Iterable[Task], most: int) -> Iterator[Bundle]:
    """Group small images, so that sending them costs less than searching them."""
    bundle: list[Task] = []
    size = 0
    for task in tasks:
        bundle.append(task)
        size += task.stamp.size
        if task.frames or task.tiles or len(bundle) == most or size > _BYTES_IN_BUNDLE:
            yield bundle
            bundle = []
            size = 0
    if bundle:
        yield bundle
