"""Which files may be replaced unasked: those that the same command wrote, and that nobody has changed since.

Other programs keep a point's mark of being predicted when a person corrects it, and a proofread track has no mark at
all. So a file's content cannot show that it is safe to replace, and each output folder has a manifest that does.
"""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from ..errors import LabelsError, Remedy
from .atomic import replacing
from .stamps import content_hash

MANIFEST = ".gabor-parts.manifest"
SAVED = "saved"  # the writer of predictions that a script or the window saved, perhaps after a person edited them
UNFINISHED = "UNFINISHED: the run that writes this file has not reached its end"  # begins a `growing` file's last line
OVERWRITE = Remedy("overwrite", "{} replaces it all the same.")

_HAND_WORK = "may hold work that cannot be made again, such as labels placed by hand or proofread tracks"
# They may also replace the untouched results of a search, which its journal can write again.
_CONVERTERS = ("convert", "merge")
_NO_HASH = "-"
_MOST_OUTDATED_LINES = 100
_SECONDS_BETWEEN_WRITES = 1.0
_BYTES_AT_ONCE = 1 << 20
# Version 0.2.0 listed an export's images here, and kept each other hash in a file of its own.
_OLD_IMAGE_LIST = ".pictures.sha256"


class Manifest:
    """The list of what this package wrote in a `folder`, as one `writer` uses it.

    Each line has a file's hash, its writer and its path. Lines are appended, so that several runs can share the
    folder, and a file's last line counts. A line that is lost or damaged only makes its file safe from replacement.
    A `writer` is one word, usually a command. With `overwrite`, the user has asked to replace any file.
    """

    def __init__(self, folder: Path, writer: str, *, overwrite: bool = False) -> None:
        self.folder = folder
        self.writer = writer
        self.overwrite = overwrite
        self._read()

    def __contains__(self, path: Path) -> bool:
        """Whether a file of this name was written, even if it has changed since."""
        return self._name(path) in self._entries

    def owns(self, path: Path) -> bool:
        """Whether the file is unchanged since this writer wrote it. `SAVED` may replace any writer's files."""
        if path not in self:
            # Version 0.2.0 signed saved tracks as it did results. Only what `detect` streamed has two hashes.
            hashes = _lines(_old_signature(path))
            is_writer = len(hashes) == 2 if self.writer == "detect" else self.writer in (SAVED, "export", "ruler")
            return bool(hashes) and is_writer and content_hash(path) in hashes
        sha256, writer = self._entries[self._name(path)]
        is_allowed = self.writer in (writer, SAVED) or (writer == "detect" and self.writer in _CONVERTERS)
        return is_allowed and sha256 == content_hash(path)

    def may_replace(self, path: Path) -> bool:
        """Whether writing to `path` loses nothing, or was asked for."""
        if not path.is_file():
            return not path.exists()
        return self.overwrite or not path.stat().st_size or self.owns(path) or _is_unfinished(path)

    def check(self, path: Path, reason: str = _HAND_WORK) -> None:
        """Raise unless `may_replace`."""
        if path.is_dir():
            raise LabelsError(f"{path} is a folder. Choose another name.")
        if not self.may_replace(path):
            raise LabelsError(f"{path} exists, and {reason}. Choose another name.", OVERWRITE)

    def sign(self, path: Path, sha256: str | None = None) -> None:
        """Record that the file, as it is or as it will be with this hash, holds only what can be made again."""
        self._append(path, sha256 or content_hash(path))

    def unsign(self, path: Path) -> None:
        """Forget the file."""
        if path in self:
            self._append(path, _NO_HASH)
        _old_signature(path).unlink(missing_ok=True)

    def _name(self, path: Path) -> str:
        return quote(os.fsencode(path.relative_to(self.folder).as_posix()))

    def _read(self) -> None:
        images = (line.split("  ") for line in _lines(self.folder / _OLD_IMAGE_LIST))
        self._entries = {quote(words[-1]): (words[0], "export") for words in images}
        lines = _lines(self.folder / MANIFEST)
        self._line_count = len(lines)
        for words in map(str.split, lines):
            if len(words) == 3:
                self._enter(*words)

    def _enter(self, sha256: str, writer: str, name: str) -> None:
        if sha256 == _NO_HASH:
            self._entries.pop(name, None)
        else:
            self._entries[name] = sha256, writer

    def _append(self, path: Path, sha256: str) -> None:
        manifest = self.folder / MANIFEST
        is_bloated = self._line_count > 2 * len(self._entries) + _MOST_OUTDATED_LINES
        # In a shared folder, a colleague's file can be replaced but not added to.
        is_foreign = manifest.exists() and not os.access(manifest, os.W_OK)
        if is_bloated or is_foreign or (self.folder / _OLD_IMAGE_LIST).exists():
            self._rewrite(manifest)
        words = (sha256, self.writer, self._name(path))
        with manifest.open("a", encoding="utf-8") as file:
            file.write(" ".join(words) + "\n")
        self._enter(*words)
        self._line_count += 1
        _old_signature(path).unlink(missing_ok=True)

    def _rewrite(self, manifest: Path) -> None:
        self._read()  # Another run may have added lines.
        with replacing(manifest) as scratch:
            lines = (f"{sha256} {writer} {name}\n" for name, (sha256, writer) in self._entries.items())
            scratch.write_text("".join(lines), encoding="utf-8")
        self._line_count = len(self._entries)
        (self.folder / _OLD_IMAGE_LIST).unlink(missing_ok=True)


def check_not_input(output: Path, *inputs: Path | None) -> None:
    """Refuse to write over an input, under whatever name it is reached."""
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise LabelsError(f"{output} is the input. Choose another name for the output.")


def companion(results: Path, ending: str) -> Path:
    """A file that describes these results and no others: found.run.json of found.csv, found.tps.run.json of a TPS."""
    return results.parent / f"{results.stem if results.suffix.lower() == '.csv' else results.name}{ending}"


class GrowingFile:
    """A text file whose last line holds the hash of the others, so that a killed run leaves one that it may replace."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._waiting: list[str] = []
        self.hash = hashlib.sha256()  # of the lines that have been flushed
        self._size = 0
        self._due = 0.0

    def write(self, text: str) -> None:
        """Add whole lines. They reach the disk with the first call that comes a second after the last write."""
        self._waiting.append(text)
        if time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        """Write what is waiting, and then the line that says that the file is unfinished."""
        added = "".join(self._waiting).encode(errors="backslashreplace")
        grown = self.hash.copy()
        grown.update(added)
        try:
            self.end_with(added + _last_line(grown.hexdigest()))
        except OSError:  # A full disk must not leave a state that cannot be recognised.
            self.end_with(_last_line(self.hash.hexdigest()) if self._size else b"")
            raise
        self._waiting = []
        self.hash = grown
        self._size += len(added)
        self._due = time.monotonic() + _SECONDS_BETWEEN_WRITES

    def end_with(self, data: bytes) -> None:
        """Replace whatever follows the flushed lines."""
        self._stream.seek(self._size)
        rest = memoryview(data)
        while rest:
            rest = rest[self._stream.write(rest) :]
        self._stream.truncate()


@contextmanager
def growing(path: Path, manifest: Manifest) -> Iterator[GrowingFile]:
    """Yield a new file for `csv.writer`. It is marked `UNFINISHED` until the block ends without error."""
    with path.open("wb", buffering=0) as stream:
        file = GrowingFile(stream)
        try:
            yield file
        except BaseException:
            with suppress(OSError):
                file.flush()
            raise
        file.flush()
        manifest.sign(path, file.hash.hexdigest())  # first, since the run may be killed between the two
        file.end_with(b"")


def _last_line(sha256: str) -> bytes:
    return f"{UNFINISHED},{sha256}\r\n".encode()


def _is_unfinished(path: Path) -> bool:
    """Whether it is a `growing` file, unchanged since an interrupted run left it."""
    above = hashlib.sha256()
    size = path.stat().st_size - len(_last_line(above.hexdigest()))
    with path.open("rb") as file:
        for start in range(0, size, _BYTES_AT_ONCE):
            above.update(file.read(min(_BYTES_AT_ONCE, size - start)))
        return file.read() == _last_line(above.hexdigest())


def _old_signature(path: Path) -> Path:
    return path.with_name(f".{path.name}.sha256")


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8", errors="replace").splitlines()
    except OSError:
        return []
