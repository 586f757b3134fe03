"""Telling whether a file has changed: quickly by its size and times, or surely by its content."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

_LARGEST_HASHED = 256_000_000  # bytes


@dataclass(frozen=True)
class Stamp:
    """The state of a file, or of all those in an OME-Zarr folder. Two stamps are equal if it has not changed."""

    size: int
    modified_ns: int
    digest: str = ""  # of the content, in a `portable_stamp`
    changed_ns: int = 0  # of the file's status, which reveals a replacement of the same size and date

    @classmethod
    def of(cls, path: Path) -> Self:
        """Stamp a file without reading it."""
        statuses = [member.stat() for member in files_of(path)]
        return cls(
            size=sum(status.st_size for status in statuses),
            modified_ns=max((status.st_mtime_ns for status in statuses), default=0),
            changed_ns=max((status.st_ctime_ns for status in statuses), default=0),
        )


def files_of(path: Path) -> list[Path]:
    """The file itself, or those in an OME-Zarr folder, in a fixed order."""
    return sorted(member for member in path.rglob("*") if member.is_file()) if path.is_dir() else [path]


def content_hash(path: Path) -> str:
    """The file's SHA-256, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def portable_stamp(path: Path, known: Stamp | None = None) -> Stamp | None:
    """A stamp by which a copy of the file is recognised too, or None if it cannot be read.

    A `known` stamp that still holds saves reading the file.
    """
    try:
        now = Stamp.of(path)
        if known is not None and (known.size, known.modified_ns) == (now.size, now.modified_ns):
            return known
        is_hashed = path.is_file() and now.size <= _LARGEST_HASHED
        return Stamp(now.size, now.modified_ns, content_hash(path)[:32] if is_hashed else "")
    except OSError:
        return None


def renewed(path: Path, old: Stamp) -> Stamp | None:
    """The file's `portable_stamp` if its content is as it was, or else None. A missing file keeps its old stamp."""
    new = portable_stamp(path, old) or old
    return new if new is old or (old.digest and new.digest == old.digest) else None
