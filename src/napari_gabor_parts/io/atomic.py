"""Writing a file so that a crash leaves the old one or the new one, never half of either."""

import errno
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path, *, make_folder: bool = False) -> Iterator[Path]:
    """Yield a scratch path beside `path`; once the block ends without error, that file becomes `path`.

    A file that was there keeps its permissions. A symbolic link stays, and the file that it names is replaced.
    Without `make_folder` a missing folder is an error, since it may have been renamed.
    """
    if make_folder:
        path.parent.mkdir(parents=True, exist_ok=True)
    elif not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "The folder is missing", str(path.parent))
    with _scratch_beside(path) as scratch:
        yield scratch
        if path.is_symlink():
            # Only a rename within one drive is atomic, and the link may lead to another.
            target = Path(os.path.realpath(path))
            with _scratch_beside(target) as copy:
                shutil.copyfile(scratch, copy)
                _put_in_place(copy, target)
        else:
            _put_in_place(scratch, path)


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    scratch = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        yield scratch
    except OSError as error:
        if error.filename in (scratch, str(scratch)):  # a name that means nothing to the user
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        scratch.unlink(missing_ok=True)


def _put_in_place(scratch: Path, path: Path) -> None:
    with scratch.open("r+b") as file:
        os.fsync(file.fileno())
    # A new file has nothing to pass on, and some drives keep no permissions.
    with suppress(OSError):
        shutil.copymode(path, scratch)
        if sys.platform != "win32":
            os.chown(scratch, -1, path.stat().st_gid)
    scratch.replace(path)
