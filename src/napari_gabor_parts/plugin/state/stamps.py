"""Telling whether an image file is still the one that was searched."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

_LARGEST_DIGESTED = 256_000_000  # bytes


@dataclass(frozen=True)
class Stamp:
    """A file's size and time of change. The `digest` of its content lets a copy of the project keep its results."""

    size: int
    modified_ns: int
    digest: str = ""


def stamp_of(path: Path, known: Stamp | None = None) -> Stamp | None:
    """Of a file or an OME-Zarr folder; None if it cannot be read. A `known` stamp that still holds saves reading it."""
    try:
        members = [one for one in path.rglob("*") if one.is_file()] if path.is_dir() else [path]
        statuses = [member.stat() for member in members]
        size = sum(status.st_size for status in statuses)
        modified_ns = max((status.st_mtime_ns for status in statuses), default=0)
        if known is not None and (known.size, known.modified_ns) == (size, modified_ns):
            return known
        if path.is_dir() or size > _LARGEST_DIGESTED:
            return Stamp(size, modified_ns)
        with path.open("rb") as file:
            return Stamp(size, modified_ns, hashlib.file_digest(file, "sha256").hexdigest()[:32])
    except OSError:
        return None


def renewed(path: Path, old: Stamp) -> Stamp | None:
    """The file's stamp if it has the content that it had, and None if not. One that is away keeps its old stamp."""
    new = stamp_of(path, old) or old
    return new if new is old or (old.digest and new.digest == old.digest) else None
