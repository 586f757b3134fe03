"""The model file: a zip of `model.json`, the `.npy` arrays that it names, and their hash. Nothing in it is code.

The JSON mirrors a tree of dataclasses, field by field. Reading follows the fields' type annotations, so only the
classes that those name are ever built. A field added with a default leaves older files readable. Renaming one
changes the format, and so does any change to how features are computed, since the weights depend on it.
"""

import hashlib
import io
import json
import math
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from ..errors import ModelError
from .atomic import replacing

FORMAT = "napari-gabor-parts model"
VERSION = 1
MOST_BYTES = 1 << 30
MOST_JSON_BYTES = 16 << 20
_INDEX, _CHECKSUM = "model.json", "sha256.txt"

Root = TypeVar("Root")


def write_archive(root: Any, path: Path) -> None:
    """Write a tree of dataclasses atomically. The same tree gives the same bytes."""
    with replacing(path, make_folder=True) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        members = _members(root)
        members[_CHECKSUM] = _checksum(members[name] for name in sorted(members)).encode()
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)


def fingerprint(root: Any) -> str:
    """A short hash of everything that `write_archive` would store."""
    return _checksum(_members(root).values())[:16]


def read_archive(kind: type[Root], path: Path) -> Root:
    """Read back a tree whose root is a `kind`."""
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            if unpacked > MOST_BYTES or archive.getinfo(_INDEX).file_size > MOST_JSON_BYTES:
                raise ModelError(
                    f"{path} unpacks to {unpacked:,} bytes. A model has at most {MOST_BYTES:,}, "
                    f"and {MOST_JSON_BYTES:,} of JSON."
                )
            index = json.loads(archive.read(_INDEX))
            if index["format"] != FORMAT:
                raise ValueError(f"it holds a {index['format']!r}")
            if index["version"] > VERSION:
                raise ModelError(
                    f"{path} has model format {index['version']}, and this release reads up to {VERSION}. "
                    "Update napari-gabor-parts."
                )
            # The kernels check no bounds, so an edited model must not reach them.
            stored = _checksum(archive.read(name) for name in sorted(archive.namelist()) if name != _CHECKSUM)
            if stored != archive.read(_CHECKSUM).decode():
                raise ValueError("its content has changed since it was saved")
            return _decode(kind, index["model"], archive, set())
    except ModelError:
        raise
    except OSError as error:
        raise ModelError(f"Cannot read the model {path}: {error.strerror or error}.") from error
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        OverflowError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise ModelError(
            f"{path} is not a model file, or is damaged or cut off ({error}). Copy or train it again."
        ) from error


def _checksum(contents: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for content in contents:
        digest.update(content)
    return digest.hexdigest()


def _members(root: Any) -> dict[str, bytes]:
    arrays: dict[str, bytes] = {}
    index = {"format": FORMAT, "version": VERSION, "model": _encode(root, "model", arrays)}
    return {_INDEX: json.dumps(index, indent=1).encode(), **arrays}


def _encode(value: Any, name: str, arrays: dict[str, bytes]) -> Any:
    if is_dataclass(value):
        stored = (field.name for field in fields(value) if field.init)
        return {"type": type(value).__name__} | {
            key: _encode(getattr(value, key), f"{name}/{key}", arrays) for key in stored
        }
    if isinstance(value, tuple):
        return [_encode(item, f"{name}/{index}", arrays) for index, item in enumerate(value)]
    if isinstance(value, np.ndarray):
        buffer = io.BytesIO()
        np.save(buffer, np.ascontiguousarray(value), allow_pickle=False)
        arrays[f"{name}.npy"] = buffer.getvalue()
        return f"{name}.npy"
    return value.item() if isinstance(value, np.generic) else value


def _decode(kind: Any, value: Any, archive: zipfile.ZipFile, used: set[str]) -> Any:
    origin, options = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        if value is None and type(None) in options:
            return None
        if isinstance(value, str) and options[0] is int:  # a number or a name
            return value
        named = {option.__name__: option for option in options}
        return _decode(named[value["type"]] if isinstance(value, dict) else options[0], value, archive, used)
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(
            **{
                f.name: _decode(hints[f.name], value[f.name], archive, used)
                for f in fields(kind)
                if f.init and f.name in value
            }
        )
    if origin is tuple:
        kinds = options[:1] * len(value) if options[-1] is Ellipsis else options
        return tuple(_decode(*pair, archive, used) for pair in zip(kinds, value, strict=True))
    if origin is Literal:
        return options[options.index(value)]
    if kind in (bool, int, float, str):
        return kind(value)
    if value in used:
        raise ValueError(f"{value} is named twice")
    used.add(value)
    return _read_array(archive.read(value))


def _read_array(content: bytes) -> Any:
    """NumPy's own reader would first allocate whatever the header claims."""
    buffer = io.BytesIO(content)
    np.lib.format.read_magic(buffer)
    shape, _, dtype = np.lib.format.read_array_header_1_0(buffer)
    if dtype.kind not in "biufc" or math.prod(shape) * dtype.itemsize != len(content) - buffer.tell():
        raise ValueError(f"an array of {dtype} does not match its header")
    return np.frombuffer(content, dtype, offset=buffer.tell()).reshape(shape).copy()
