"""Work that runs off the GUI thread, with progress and cancelling."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import psygnal
from napari.utils.notifications import notification_manager
from qtpy.QtCore import QCoreApplication, QObject, Qt, Signal  # type: ignore[attr-defined]

from ...errors import GaborPartsError
from ...progress import Progress
from .context import ViewerContext
from .notices import Failure, reporting, show_failure

T = TypeVar("T")

_REPORT_INTERVAL = 0.05  # seconds


class _Cancelled(BaseException):
    """Not an Exception, so that no handler for unreadable files mistakes it for one."""


class _Courier(QObject):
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

    Attributes
    ----------
    progress : (str, int, int) or None
        The stage, the steps done and the steps in all. None when idle.
    """

    changed = psygnal.Signal()
    abandoned = psygnal.Signal()
    """napari is closing in the middle of the work."""

    def __init__(self, context: ViewerContext) -> None:
        self.progress: tuple[str, int, int] | None = None
        self._courier = _Courier()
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
        done: Callable[[T], Any],
        failed: Callable[[Failure], Any] = show_failure,
    ) -> None:
        """Run `work` on a thread. Then, on this one, `done` gets its result or `failed` the bad input."""
        self._stop.set()
        self._stop = threading.Event()
        arguments = (self._thread, self._stop, work, done, failed)
        self._thread = threading.Thread(target=self._run, args=arguments, daemon=True)
        self._set_progress((stage, 0, 0))
        self._thread.start()

    def cancel(self) -> None:
        self._stop.set()
        self._set_progress(None)

    def post(self, call: Callable[[], Any]) -> None:
        """From the work's thread, have something called on the GUI thread."""
        with suppress(RuntimeError):  # Python is exiting, and Qt has gone.
            self._courier.posted.emit(call)

    def _run(
        self,
        previous: threading.Thread | None,
        stop: threading.Event,
        work: Callable[[Progress], T],
        done: Callable[[T], Any],
        failed: Callable[[Failure], Any],
    ) -> None:
        reported = 0.0

        def deliver(progress: tuple[str, int, int] | None, then: Callable[[], Any] | None = None) -> None:
            if not stop.is_set():
                self._set_progress(progress)
                if then is not None:
                    then()

        def report(stage: str, steps_done: int, total: int) -> None:
            nonlocal reported
            if stop.is_set():
                raise _Cancelled
            if time.monotonic() - reported > _REPORT_INTERVAL:
                reported = time.monotonic()
                self.post(partial(deliver, (stage, steps_done, total)))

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

    def _abandon(self) -> None:
        """Stop without a word, since the widgets that listen are gone."""
        interrupted = self.running and self._courier.open
        self._stop.set()
        self._courier.open = False
        if interrupted:
            self.abandoned.emit()

    def _set_progress(self, progress: tuple[str, int, int] | None) -> None:
        self.progress = progress
        self.changed.emit()


def _show_fault(error: Exception) -> None:
    """With its traceback. Raised in a slot instead, it would make PyQt abort a scripted session."""
    notification_manager.receive_error(type(error), error, error.__traceback__)
