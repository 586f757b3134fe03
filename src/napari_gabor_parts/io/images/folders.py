"""Finding the images in a folder, and where one lies in a multi-well plate."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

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
OVERLAY_SUFFIX = ".overlay.jpg"  # ends the name of a drawing of results, which must not become an input
# The images that an export wrote in these are searched only if their own folder is asked for.
EXPORTED_FOLDERS = ("crops", "objects")
ZARR_MARKERS = {"zarr.json", ".zgroup", ".zarray"}
_CLUTTER_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
# Labels, tables, results and the like, which nobody expects to be searched.
_NOT_IMAGES = {
    *("", ".csv", ".tsv", ".txt", ".xlsx", ".json", ".xml", ".yaml", ".html", ".md", ".log", ".db", ".ini"),
    *(".tps", ".nts", ".pts", ".slp", ".roi", ".gparts", ".resume"),
}
_KINDS_NAMED = 8


def list_images(folder: Path | str, left_out: Counter[str] | None = None) -> list[Path]:
    return list(walk_images(folder, left_out))


def walk_images(folder: Path | str, left_out: Counter[str] | None = None) -> Iterator[Path]:
    """The absolute paths of the images, videos and OME-Zarr fields under a folder, in natural order.

    Files of other kinds that could be images are counted in `left_out`, by suffix.
    """
    if not Path(folder).is_dir():
        raise ImageError(f"There is no folder {folder}.")
    root = Path(os.path.abspath(folder))  # noqa: PTH100 (links keep their names)
    return _walk(root, frozenset(), Counter() if left_out is None else left_out)


def left_out_note(left_out: Counter[str]) -> str:
    """A sentence on the commonest kinds of file that a search left out, or "" if there were none."""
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
        whole = not ZARR_MARKERS.isdisjoint(is_folder) and _zarr_kind(folder) == "image"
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


def _zarr_kind(folder: Path) -> str:
    from .ome_zarr import kind_of  # slow to import, and plain files do without

    return kind_of(folder)


def natural_key(name: str) -> tuple[str, str]:
    """Sorts 2.png before 10.png, and well B2 before B10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(24), name.casefold()), name


class PlateField(NamedTuple):
    """The name of a plate's folder without its suffixes, a well such as B3, and the name of a field in it."""

    plate: str
    well: str
    field: str


def place_in_plate(path: Path) -> PlateField | None:
    """The plate, well and field of an image inside an OME-Zarr plate; None for any other."""
    with suppress(ImageError):
        if len(path.parents) >= 3 and path.is_dir() and _zarr_kind(path.parents[2]) == "plate":
            well, row, plate = path.parents[:3]
            return PlateField(re.sub(r"(?i)(\.ome)?\.zarr$", "", plate.name), row.name + well.name, path.name)
    return None


def short_name(path: Path, *, with_suffix: bool = True) -> str:
    """An image's name without its folders. A plate's field is named like screen_B3_0, as every well has a 0."""
    if place := place_in_plate(path):
        return "_".join(place)
    return path.name if with_suffix else path.stem
