"""Sharing a job out among workers, with its results in a fixed order however that is done."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from itertools import chain, count, groupby, islice
from typing import Any

from ..progress import Progress
from .inputs import Inputs
from .job import Job
from .journal import Journal
from .result import Result
from .specimens import Specimens
from .tasks import Task
from .workers import IMAGES_WORTH_PROCESSES, Bundle, Resources, Workers

Finished = tuple[Task, list[Result]]

_BYTES_IN_BUNDLE = 4_000_000


def run_job(
    job: Job, inputs: Inputs, specimens: Specimens, resources: Resources, progress: Progress, journal: Journal | None
) -> Generator[Result, None, None]:
    """Yield every image's result, taking from the `journal` what an earlier run finished."""
    done = 0
    total = len(inputs)

    def planned() -> Iterator[Task]:
        nonlocal total
        for path in inputs:
            tasks = job.tasks(path)
            total += sum(len(task.images) for task in tasks) - 1
            yield from tasks

    def counted(finished: Iterable[Finished]) -> Iterator[Finished]:
        nonlocal done
        for task, results in finished:
            yield task, results
            done += len(task.images)
            progress("Searching", done, total)

    tasks = planned()
    first = list(islice(tasks, IMAGES_WORTH_PROCESSES))
    progress("Searching", done, total)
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
    """A slide's one result comes with its last tile."""
    parts: list[Result] = []
    for task, results in finished:
        if task.tile is None:
            yield task, results
            continue
        parts += results
        joined = []
        if task.tile == task.tiles - 1:
            slide = replace(task, tile=None)
            joined = journal.recall(slide) if journal and journal.has(slide) else job.join(slide, parts)
            parts = []
            if journal:
                journal.keep({slide: joined})
        yield task, joined


def _bundles(tasks: Iterable[Task], most: int) -> Iterator[Bundle]:
    """Small images travel together, so that sending them costs less than searching them."""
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
