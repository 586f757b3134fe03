"""The container: a zip of `model.json`, the `.npy` arrays that it names, and their hash. Nothing in it is code."""

import hashlib
import io
import json
import math
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zlib import error as zlib_error

import numpy as np

from ..errors import ModelError
from ..io.atomic import replacing

FORMAT = "napari-gabor-parts model"
MOST_BYTES = 1 << 30
MOST_JSON_BYTES = 16 << 20
CHECKSUM = "sha256.txt"
_INDEX = "model.json"
_DAMAGE = zipfile.BadZipFile, zlib_error, EOFError, LookupError, OverflowError, RuntimeError, TypeError, ValueError

Archive = tuple[int, Any, Callable[[str], Any]]
"""An open model file: its version, its tree of JSON, and a function that reads an array by its name."""


def pack(version: int, tree: Any) -> dict[str, bytes]:
    """The members that hold a tree of dictionaries, sequences and arrays. The same tree gives the same bytes."""
    arrays: dict[str, bytes] = {}
    index = {"format": FORMAT, "version": version, "model": _extract_arrays(tree, "model", arrays)}
    members = {_INDEX: json.dumps(index, indent=1).encode(), **arrays}
    return members | {CHECKSUM: _checksum(members[name] for name in sorted(members)).encode()}


def write_archive(members: dict[str, bytes], path: Path) -> None:
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)


@contextmanager
def open_archive(path: Path, newest: int) -> Iterator[Archive]:
    """Open a model file. Errors in reading it, also within the block, become a `ModelError`."""
    try:
        with zipfile.ZipFile(path) as archive:
            yield _checked(archive, path, newest)
    except ModelError:
        raise
    except OSError as error:
        raise ModelError(f"Cannot read the model {path}: {error.strerror or error}.") from error
    except _DAMAGE as error:
        cause = f"{path} is not a model file, or is damaged or cut off ({error}). Copy or train it again."
        raise ModelError(cause) from error


def _checked(archive: zipfile.ZipFile, path: Path, newest: int) -> Archive:
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > MOST_BYTES or archive.getinfo(_INDEX).file_size > MOST_JSON_BYTES:
        raise ModelError(
            f"{path} unpacks to {unpacked:,} bytes. A model has at most {MOST_BYTES:,}, "
            f"and {MOST_JSON_BYTES:,} of JSON."
        )
    index = json.loads(archive.read(_INDEX))
    if index["format"] != FORMAT:
        raise ValueError(f"it holds a {index['format']!r}")
    if index["version"] > newest:
        raise ModelError(
            f"{path} has model format {index['version']}, and this release reads up to {newest}. "
            "Update napari-gabor-parts."
        )
    # The kernels check no bounds, so an edited model must not reach them.
    unread = set(archive.namelist()) - {CHECKSUM}
    if _checksum(archive.read(name) for name in sorted(unread)) != archive.read(CHECKSUM).decode():
        raise ValueError("its content has changed since it was saved")

    def array(name: str) -> Any:
        # Each array is read once, or a small file could fill the memory.
        if name not in unread:
            raise ValueError(f"{name} is missing, or is named twice")
        unread.remove(name)
        return _read_array(archive.read(name))

    return index["version"], index["model"], array


def _checksum(contents: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for content in contents:
        digest.update(content)
    return digest.hexdigest()


def _extract_arrays(value: Any, name: str, arrays: dict[str, bytes]) -> Any:
    """Move each array of a tree into `arrays`, and leave its name in its place."""
    if isinstance(value, dict):
        return {key: _extract_arrays(item, f"{name}/{key}", arrays) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_extract_arrays(item, f"{name}/{index}", arrays) for index, item in enumerate(value)]
    if not isinstance(value, np.ndarray):
        return value
    buffer = io.BytesIO()
    np.save(buffer, np.ascontiguousarray(value), allow_pickle=False)
    arrays[f"{name}.npy"] = buffer.getvalue()
    return f"{name}.npy"


def _read_array(content: bytes) -> Any:
    """NumPy's own reader would first allocate whatever the header claims."""
    buffer = io.BytesIO(content)
    np.lib.format.read_magic(buffer)
    shape, _, dtype = np.lib.format.read_array_header_1_0(buffer)
    if dtype.kind not in "biufc" or math.prod(shape) * dtype.itemsize != len(content) - buffer.tell():
        raise ValueError(f"an array of {dtype} does not match its header")
    return np.frombuffer(content, dtype, offset=buffer.tell()).reshape(shape).copy()
