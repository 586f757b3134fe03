"""Compiling hot loops with numba, and caching the result."""

import os
import stat
import tempfile
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from .arrays import Floats

Function = TypeVar("Function", bound=Callable[..., Any])

# All fast-math flags except those that assume finite values, since NaN marks missing data.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: Function) -> Function:
    """Compile `function` on first use and cache it on disk.

    Kernels are serial and release the GIL, so they are safe in threads and forked processes alike. The cache
    notices edits to one file only, so a kernel must not call a kernel from another file.
    """
    jit = partial(numba.njit, nogil=True, fastmath=_FAST_MATH, error_model="numpy")
    try:
        return cast(Function, jit(cache=True)(function))
    except RuntimeError:  # Numba can write neither beside the source nor in the user's home.
        folder = _private_folder()
    config = vars(numba.config)
    usual = config["CACHE_DIR"]
    config["CACHE_DIR"] = str(folder)
    try:
        return cast(Function, jit(cache=folder is not None)(function))
    finally:
        config["CACHE_DIR"] = usual


def plain(values: Floats) -> Floats:
    """A contiguous float64 copy. A kernel is compiled anew for each type and layout that it is given."""
    return values.astype(np.float64, "C")


def noticing_compilation(notice: Callable[[], object]) -> AbstractContextManager[object]:
    """While it is open, call `notice` whenever this thread must wait for a kernel that is not in the cache."""
    return event.install_listener("numba:compile", _Listener(notice))


class _Listener(event.Listener):
    def __init__(self, notice: Callable[[], object]) -> None:
        self._notice = notice
        self._thread = threading.get_ident()
        self._depth = 0

    def on_start(self, started: Any) -> None:
        if self._is_awaited(started):
            self._depth += 1
            if self._depth == 1:  # In a nested compilation, numba would wrap an exception from the notice.
                self._notice()

    def on_end(self, ended: Any) -> None:
        self._depth -= self._is_awaited(ended)

    def _is_awaited(self, compilation: Any) -> bool:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        return threading.get_ident() == self._thread and not module.startswith("numba")


@cache
def _private_folder() -> Path | None:
    """A temporary folder that outlasts this process. Numba runs what it finds there, so nobody else may write to it."""
    user = os.getuid() if hasattr(os, "getuid") else None  # Windows gives each user a temporary folder.
    try:
        folder = Path(tempfile.gettempdir(), f"gabor-parts-kernels-{user}")
        folder.mkdir(mode=stat.S_IRWXU, exist_ok=True)
        status = folder.lstat()
    except OSError:
        return None
    is_private = status.st_uid == user and stat.filemode(status.st_mode) == "drwx------"
    return folder if user is None or is_private else None
