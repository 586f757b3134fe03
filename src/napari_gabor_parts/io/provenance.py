"""Proof that this package wrote a file of results and that nobody has changed it since.

Other programs keep a point's mark of being predicted when a person corrects it, so a file's content cannot show
that it is safe to replace. Its hash is therefore kept in a hidden file beside it. Without that, nothing is proved.
"""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ..errors import LabelsError, Remedy
from .atomic import replacing

UNFINISHED = "UNFINISHED: the run that writes this file has not reached its end"
"""The last line of a `growing` file, until it is complete."""
OVERWRITE = Remedy("overwrite", "{} replaces it all the same.")

_LAST_LINE = f"{UNFINISHED}\r\n".encode()
_SECONDS_BETWEEN_WRITES = 1.0


def sign(path: Path) -> None:
    """Record that the file, as it is now, holds only what can be made again. Never sign a person's work."""
    _record(path, _hash_of(path))


def unsign(path: Path) -> None:
    """Forget any record of the file."""
    _signature(path).unlink(missing_ok=True)


def is_replaceable(path: Path) -> bool:
    """Whether `path` is free, is an empty file, or is signed and has not changed since."""
    if not path.is_file():
        return not path.exists()
    if not path.stat().st_size:
        return True
    with suppress(OSError):
        signed = _signature(path).read_bytes().split()
        return _hash_of(path).encode() in signed
    return False


def check_replaceable(path: Path, remedy: Remedy | None = None) -> None:
    """Raise unless `is_replaceable`."""
    if not is_replaceable(path):
        raise LabelsError(
            f"{path} exists, and is not a file of predictions just as this program wrote it, so it may hold labels "
            "placed by hand. Choose another name, or move it away.",
            remedy,
        )


def companion(results: Path, ending: str) -> Path:
    """A file that describes these results and no others: found.run.json of found.csv, found.tps.run.json of a TPS."""
    return results.parent / f"{results.stem if results.suffix.lower() == '.csv' else results.name}{ending}"


class GrowingFile:
    """A text file that is signed as it grows, so that even a killed run leaves one that it may replace."""

    def __init__(self, path: Path, stream: BinaryIO) -> None:
        self._path = path
        self._stream = stream
        self._waiting: list[str] = []
        self._written = hashlib.sha256()
        self._size = 0
        self._on_disk = ""
        self._due = 0.0

    def write(self, text: str) -> None:
        """Add whole lines. They reach the disk with the first call that comes a second after the last write."""
        self._waiting.append(text)
        if time.monotonic() >= self._due:
            self.flush()

    def flush(self, *, finished: bool = False) -> None:
        """Write what is waiting and, unless the file is `finished`, the line that says that it is not."""
        added = "".join(self._waiting).encode(errors="backslashreplace")
        ending = b"" if finished else _LAST_LINE
        written = self._written.copy()
        written.update(added)
        whole = written.copy()
        whole.update(ending)
        # Both states are signed first, for the run may be killed on either side of the write.
        _record(self._path, self._on_disk, whole.hexdigest())
        try:
            self._end_with(added + ending)
        except OSError:  # A full disk must not leave a state that is not signed.
            self._end_with(_LAST_LINE if self._on_disk else b"")
            raise
        self._waiting = []
        self._written = written
        self._size += len(added)
        self._on_disk = whole.hexdigest()
        self._due = time.monotonic() + _SECONDS_BETWEEN_WRITES

    def _end_with(self, data: bytes) -> None:
        self._stream.seek(self._size)
        rest = memoryview(data)
        while rest:
            rest = rest[self._stream.write(rest) :]
        self._stream.truncate()


@contextmanager
def growing(path: Path) -> Iterator[GrowingFile]:
    """Yield a new file for `csv.writer`. It ends in the line `UNFINISHED` until the block ends without error."""
    with path.open("wb", buffering=0) as stream:
        file = GrowingFile(path, stream)
        try:
            yield file
        except BaseException:
            with suppress(OSError):
                file.flush()
            raise
        file.flush(finished=True)


def _signature(path: Path) -> Path:
    return path.with_name(f".{path.name}.sha256")


def _hash_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _record(path: Path, *hashes: str) -> None:
    with replacing(_signature(path)) as scratch:
        scratch.write_text("\n".join(hashes).strip() + "\n", encoding="ascii")
