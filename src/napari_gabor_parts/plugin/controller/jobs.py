"""Work that runs off the GUI thread, with progress and cancelling."""

import functools
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import psygnal
from napari.utils.notifications import notification_manager
from qtpy.QtCore import QCoreApplication, QObject, Qt, Signal  # type: ignore[attr-defined]

from ...compiled import noticing_compilation
from ...errors import GaborPartsError
from ...progress import Progress
from ...training import is_warm, warm_up
from .context import Context
from .notices import Failure, reporting, show_failure

T = TypeVar("T")

_REPORT_INTERVAL = 0.05  # seconds
_COMPILING = "Compiling, only this once"


class _Cancelled(BaseException):
    """Not an Exception, so that no handler for unreadable files mistakes it for one."""


class _Dispatcher(QObject):
    """Runs callables on the GUI thread, in the order in which they were posted."""

    posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.open = True
        self.posted.connect(self._run, Qt.ConnectionType.QueuedConnection)

    def _run(self, call: Callable[[], None]) -> None:
        if self.open:
            with reporting():
                call()


class BackgroundJob:
    """Does one piece of work at a time. Starting another cancels the last and drops its result.

    napari's own workers cannot be stopped between yields, and share a pool that a folder's search would fill.
    `progress` is the stage, the steps done and the steps in all, or None when idle.
    """

    changed = psygnal.Signal()
    abandoned = psygnal.Signal()
    """napari is closing in the middle of the work."""

    def __init__(self, context: Context) -> None:
        self.progress: tuple[str, int, int] | None = None
        self._dispatcher = _Dispatcher()
        self._stop = threading.Event()
        self._thread: threading.Thread | None = None
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self._abandon)
        context.closed.connect(self._abandon)

    @property
    def running(self) -> bool:
        return self.progress is not None

    def start(
        self,
        stage: str,
        work: Callable[[Progress], T],
        done: Callable[[T], Any] = lambda _: None,
        failed: Callable[[Failure], Any] = show_failure,
    ) -> None:
        """Run `work` on a thread. Then, on this one, `done` gets its result or `failed` the bad input."""
        self._stop.set()
        self._stop = threading.Event()
        stop = self._stop
        previous = self._thread
        reported = 0.0

        def deliver(progress: tuple[str, int, int] | None, then: Callable[[], Any] = lambda: None) -> None:
            if not stop.is_set():
                self._set_progress(progress)
                then()

        def report(stage: str, steps_done: int, total: int) -> None:
            nonlocal reported
            if stop.is_set():
                raise _Cancelled
            if time.monotonic() - reported > _REPORT_INTERVAL:
                reported = time.monotonic()
                self.post(partial(deliver, (stage, steps_done, total)))

        def run() -> None:
            if previous is not None:
                previous.join()
            try:
                if not stop.is_set():
                    self.post(partial(deliver, None, partial(done, work(report))))
            except _Cancelled:
                pass
            except (GaborPartsError, OSError) as error:
                self.post(partial(deliver, None, partial(failed, error)))
            except Exception as error:
                self.post(partial(deliver, None, partial(_show_fault, error)))

        self._thread = threading.Thread(target=run, daemon=True)
        self._set_progress((stage, 0, 0))
        self._thread.start()

    def cancel(self) -> None:
        self._stop.set()
        self._set_progress(None)

    def post(self, call: Callable[[], Any]) -> None:
        """From the work's thread, have something called on the GUI thread."""
        with suppress(RuntimeError):  # Python is exiting, and Qt has gone.
            self._dispatcher.posted.emit(call)

    def _abandon(self) -> None:
        """Stop without emitting `changed`, since the widgets that listen are gone."""
        interrupted = self.running and self._dispatcher.open
        self._stop.set()
        self._dispatcher.open = False
        if interrupted:
            self.abandoned.emit()

    def _set_progress(self, progress: tuple[str, int, int] | None) -> None:
        self.progress = progress
        self.changed.emit()


def _show_fault(error: Exception) -> None:
    """Show a bug with its traceback. Raised in a slot, it would make PyQt abort."""
    notification_manager.receive_error(type(error), error, error.__traceback__)


@functools.cache
def start_compiling() -> threading.Thread:
    """Start compiling the engine's kernels, unless that has been done."""
    thread = threading.Thread(target=_compile, daemon=True)
    thread.start()
    return thread


def when_compiled(work: Callable[..., T]) -> Callable[..., T]:
    """Wrap a job's work so that it first waits for compilation, reports that, and can be cancelled meanwhile."""

    def waiting(progress: Progress, **options: Any) -> T:
        thread = start_compiling()
        thread.join(0.2)
        while thread.is_alive():
            progress(_COMPILING, 0, 0)
            thread.join(0.1)
        # Kernels that few models need, such as those of heat maps, are compiled on first use.
        with noticing_compilation(lambda: progress(_COMPILING, 0, 0)):
            return work(progress, **options)

    return waiting


def _compile() -> None:
    # The compiler holds the GIL and would make every click lag, so another process fills the cache.
    if not is_warm():
        code = f"from {warm_up.__module__} import warm_up; warm_up()"
        subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, check=False)
