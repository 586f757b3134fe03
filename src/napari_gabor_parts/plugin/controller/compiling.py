"""Compiling the engine while the user labels, the first time that it is used after installing."""

import functools
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from ...compiled import noticing_compilation
from ...progress import Progress
from ...training import is_warm, warm_up

T = TypeVar("T")

_COMPILING = "Compiling, only this once"


@functools.cache
def start_compiling() -> threading.Thread:
    """Begin, unless that has been done."""
    thread = threading.Thread(target=_compile, daemon=True)
    thread.start()
    return thread


def when_compiled(work: Callable[..., T]) -> Callable[..., T]:
    """A job's work that first waits for the engine, says so, and can be cancelled meanwhile."""

    def waiting(progress: Progress, **options: Any) -> T:
        thread = start_compiling()
        thread.join(0.2)
        while thread.is_alive():
            progress(_COMPILING, 0, 0)
            thread.join(0.1)
        # What few objects need, such as the wide search of an articulated one, is compiled on its first use.
        with noticing_compilation(lambda: progress(_COMPILING, 0, 0)):
            return work(progress, **options)

    return waiting


def _compile() -> None:
    # The compiler holds the GIL and would make every click lag, so another process fills the cache.
    if not is_warm():
        code = f"from {warm_up.__module__} import warm_up; warm_up()"
        subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, check=False)
