"""Finding the images in a folder."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ...errors import ImageError
from ..provenance import MANIFEST, Manifest

PHOTO_SUFFIXES = (".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp")
TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8", ".svs")
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mj2", ".wmv", ".asf", ".flv", ".mxf"),
    *(".mpg", ".mpeg", ".mts", ".m2ts", ".ts", ".h264", ".h265", ".hevc"),
)
VENDOR_SUFFIXES = (".czi", ".nd2", ".lif")
SUFFIXES = (*PHOTO_SUFFIXES, *TIFF_SUFFIXES, *VIDEO_SUFFIXES, *VENDOR_SUFFIXES, ".zarr")
OVERLAY_SUFFIX = ".overlay.jpg"
"""Ends the name of a picture of results, which must not become an input in its turn."""
EXPORTED_FOLDERS = ("crops", "objects")
"""The images that an export wrote in these are searched only if their own folder is asked for."""
ZARR_MARKERS = {"zarr.json", ".zgroup", ".zarray"}
_CLUTTER_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
# Labels, tables, results and the like, which nobody expects to be searched.
_NOT_IMAGES = {
    *("", ".csv", ".tsv", ".txt", ".xlsx", ".json", ".xml", ".yaml", ".html", ".md", ".log", ".db", ".ini"),
    *(".tps", ".nts", ".pts", ".slp", ".roi", ".gparts", ".resume"),
}
_KINDS_NAMED = 8


def list_images(folder: Path | str, left_out: Counter[str] | None = None) -> list[Path]:
    """The images, videos and OME-Zarr fields in a folder and its sub-folders, as absolute paths.

    They come in natural order (2.png before 10.png). Hidden files and other kinds of file are left out.
    The other kinds that could be images are counted in `left_out`, by suffix.
    """
    return list(walk_images(folder, left_out))


def walk_images(folder: Path | str, left_out: Counter[str] | None = None) -> Iterator[Path]:
    """Yield what `list_images` lists, holding only one folder's names at a time."""
    if not Path(folder).is_dir():
        raise ImageError(f"There is no folder {folder}.")
    root = Path(os.path.abspath(folder))  # noqa: PTH100 (links keep their names)
    return _walk(root, frozenset(), Counter() if left_out is None else left_out)


def left_out_note(left_out: Counter[str]) -> str:
    """A sentence on the commonest kinds of file that a search passed over, or "" if there were none."""
    kinds = ", ".join(f"{count:,} {suffix}" for suffix, count in left_out.most_common(_KINDS_NAMED))
    more = ", and others" if len(left_out) > _KINDS_NAMED else ""
    return kinds and f"Files of kinds that cannot be read were left out: {kinds}{more}."


def _walk(folder: Path, above: frozenset[Path], left_out: Counter[str]) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:
        return  # a link back to a folder that holds it
    try:
        with os.scandir(folder) as entries:
            is_folder = {entry.name: entry.is_dir() for entry in entries}
        whole = not ZARR_MARKERS.isdisjoint(is_folder) and _is_zarr_image(folder)
    except (OSError, ImageError):
        whole = True  # listed, so that reading it reports the cause
    if whole:
        yield folder
        return
    exported = Manifest(folder.parent, "export") if above and folder.name in EXPORTED_FOLDERS else None
    searched = Manifest(folder, "detect") if MANIFEST in is_folder else None
    for name in sorted(is_folder, key=natural_key):
        if name.startswith(".") or name in _CLUTTER_FOLDERS:
            continue
        if exported and folder / name in exported:
            continue
        if searched and name.lower().endswith(".mp4") and folder / name in searched and searched.owns(folder / name):
            continue  # a film with its results drawn on it
        if is_folder[name]:
            yield from _walk(folder / name, above | {real}, left_out)
        elif name.lower().endswith(SUFFIXES) and not name.endswith(OVERLAY_SUFFIX):
            yield folder / name
        elif (suffix := Path(name).suffix.lower()) not in _NOT_IMAGES and suffix not in SUFFIXES:
            left_out[suffix] += 1


def _is_zarr_image(folder: Path) -> bool:
    from .ome_zarr import is_image

    return is_image(folder)


def natural_key(name: str) -> tuple[str, str]:
    """Sorts 2.png before 10.png, and well B2 before B10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(24), name.casefold()), name
