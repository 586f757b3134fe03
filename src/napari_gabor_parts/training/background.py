"""Running one branch of training on a second thread. The kernels and BLAS release the GIL."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from typing import TypeVar

from ..progress import Progress

Result = TypeVar("Result")


@contextmanager
def in_background(job: Callable[[Progress], Result]) -> Iterator[Future[Result]]:
    """Start the job. If the block ends first, as on cancelling, the job stops when it next reports progress."""
    ended = Event()

    def stop_if_ended(stage: str, done: int, total: int) -> None:
        if ended.is_set():
            raise InterruptedError

    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(job, stop_if_ended)
        finally:
            ended.set()
