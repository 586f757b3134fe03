"""Where tasks run: in threads or processes of this computer, or on a Dask cluster.

Each is a context that yields `Workers`. Leaving it stops whatever still runs.
"""

import ctypes
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import copy
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from ..errors import GaborPartsError, Remedy, SettingsError
from .job import Job
from .result import Result
from .tasks import Task

Bundle = Sequence[Task]
"""Tasks that go to one worker together."""

IMAGES_WORTH_PROCESSES = 200
"""With fewer, starting processes takes longer than they save."""

_MOST_WORKERS = 1024
# Each holds a tile in memory.
_CORES_FOR_SLIDES = 4
_FILES_IN_BUNDLE = 16
# Results are taken in order, so the others need this much to do while one worker has a slow bundle.
_BUNDLES_FOR_EACH_CORE = 32
_BUNDLES_FOR_CLUSTER = 1024
# Windows can wait on no more processes at once.
_MOST_PROCESSES_ON_WINDOWS = 61
_CONNECT_SECONDS = 10
_PACKAGE = __name__.partition(".")[0]
# The numbers of two of mallopt's parameters, from malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_SPARE_BYTES = 64 << 20  # the most that glibc would come to keep by itself


class Workers(NamedTuple):
    """An executor, which is given a job little by little so that memory does not grow with it."""

    submit: Callable[[Bundle], Any]  # returns a future of the results
    ahead: int  # bundles worth having under way
    bundle_size: int  # small files worth sending together


@dataclass(frozen=True)
class Resources:
    """The user's choice of workers."""

    workers: int | None
    processes: bool
    client: Any

    def __post_init__(self) -> None:
        if self.workers is not None and not 1 <= self.workers <= _MOST_WORKERS:
            raise SettingsError(f"workers must be between 1 and {_MOST_WORKERS}, not {self.workers}.")

    def open(self, job: Job, first: list[Task]) -> AbstractContextManager[Workers]:
        """The cheapest workers to start that suit a job which begins with these tasks."""
        if self.client is not None:
            return on_cluster(job, self.client)
        slides = any(task.tiles for task in first)
        # Under SLURM, this process may use fewer cores than the machine has.
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        workers = min(self.workers or (min(cores, _CORES_FOR_SLIDES) if slides else cores), len(first))
        large = slides or sum(len(task.images) for task in first) >= IMAGES_WORTH_PROCESSES
        start = in_processes if self.processes and large and workers > 1 else in_threads
        return start(job, workers)


@contextmanager
def in_threads(job: Job, count: int) -> Iterator[Workers]:
    stop = ctypes.c_bool()
    with _running(ThreadPoolExecutor(count), stop) as pool:
        yield Workers(lambda bundle: pool.submit(_run_until, stop, job, bundle), _BUNDLES_FOR_EACH_CORE * count, 1)


@contextmanager
def in_processes(job: Job, count: int) -> Iterator[Workers]:
    if sys.platform == "win32":
        count = min(count, _MOST_PROCESSES_ON_WINDOWS)
    context = multiprocessing.get_context("fork" if _can_fork() else "spawn")
    stop = context.RawValue(ctypes.c_bool)
    try:
        with _running(ProcessPoolExecutor(count, context, _start_process, (job, stop)), stop) as pool:
            ahead = _BUNDLES_FOR_EACH_CORE * count
            yield Workers(lambda bundle: pool.submit(_run_in_process, bundle), ahead, _FILES_IN_BUNDLE)
    except BrokenExecutor:
        cause = "A worker was killed, perhaps for lack of memory."
        raise GaborPartsError(cause, Remedy("workers", "Try fewer, with {}.")) from None


@contextmanager
def on_cluster(job: Job, cluster: Any) -> Iterator[Workers]:
    """`cluster` is a `distributed.Client`, or the address of a scheduler."""
    try:
        import distributed
    except ImportError:
        raise GaborPartsError("A cluster needs Dask's distributed: pip install distributed") from None
    connect = partial(distributed.Client, timeout=_CONNECT_SECONDS, set_as_default=False)
    try:
        connection = nullcontext(cluster) if isinstance(cluster, distributed.Client) else connect(cluster)
    except (OSError, ValueError) as error:
        raise GaborPartsError(f"Cannot reach a Dask scheduler at {cluster}: {error}") from None
    with connection as client:
        _check_installed(client)
        # The scheduler keeps a task, unlike scattered data, so the model outlives any worker.
        shared = client.submit(copy, job, pure=False)
        try:
            yield Workers(partial(client.submit, Job.run, shared, pure=False), _BUNDLES_FOR_CLUSTER, _FILES_IN_BUNDLE)
        except (distributed.KilledWorker, CancelledError) as error:
            raise GaborPartsError(f"The cluster gave up: {error}") from None


def keep_freed_memory() -> None:
    """Keep glibc from giving back each image's arrays, which would have to be faulted in again for the next.

    This retunes the whole process, so it is only for one that exists to search: the command, or its workers.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, _SPARE_BYTES // 2)
        mallopt(_M_TRIM_THRESHOLD, _SPARE_BYTES)


def _check_installed(client: Any) -> None:
    """The scheduler unpacks each task, so it needs this package as much as the workers do."""
    found = {"scheduler": client.run_on_scheduler(find_spec, _PACKAGE)}
    for address, spec in client.run(find_spec, _PACKAGE, on_error="ignore").items():
        found[f"worker at {address}"] = spec
    for machine, spec in found.items():
        if spec is None:
            raise GaborPartsError(f"The Dask {machine} lacks napari-gabor-parts. Install it there too.")


@contextmanager
def _running(pool: Executor, stop: ctypes.c_bool) -> Iterator[Executor]:
    with threadpool_limits(1):  # the workers already fill the cores
        try:
            yield pool
        finally:
            stop.value = True
            pool.shutdown(cancel_futures=True)


def _can_fork() -> bool:
    """A fork starts at once, with the model and libraries loaded, but inherits any lock that another thread holds."""
    # One other thread is the progress bar's. Python cannot count Qt's threads.
    return sys.platform == "linux" and threading.active_count() <= 2 and "qtpy" not in sys.modules


def _run_until(stop: ctypes.c_bool, job: Job, bundle: Bundle) -> list[list[Result]]:
    def check_stop(*_: Any) -> None:
        if stop.value:
            raise CancelledError

    return job.run(bundle, check_stop)


# What a worker process was given when it started.
_process: dict[str, Callable[[Bundle], list[list[Result]]]] = {}


def _start_process(job: Job, stop: ctypes.c_bool) -> None:
    _process["run"] = partial(_run_until, stop, job)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the parent handles it
    threadpool_limits(1)
    keep_freed_memory()
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_in_process(bundle: Bundle) -> list[list[Result]]:
    return _process["run"](bundle)
