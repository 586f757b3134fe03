"""Reading a folder of label files as one set of labels."""

import os
from collections.abc import Iterator
from pathlib import Path

from ...errors import LabelsError
from . import FORMATS, Format, for_reading, recognise
from .deeplabcut import TRAINING_PREFIX
from .draft import Draft
from .source import LabelFile, NotLabels

_SUFFIXES = tuple({suffix for kind in FORMATS.values() if kind.one_image for suffix in kind.suffixes} | {".tps"})


def read_folder(folder: Path, format: str | None, draft: Draft) -> None:
    """Read a DeepLabCut project, or else the label files in the folder or, if it has none, in its sub-folders."""
    draft.is_folder = True
    if tables := _deeplabcut_tables(folder):
        _read_files(dict.fromkeys(tables), None, draft)
        return
    for deep in (False, True):
        found = {path: _format_of(path) for path in _candidates(folder, deep=deep)}
        of_one = {path: kind for path, kind in found.items() if kind and kind.one_image}
        of_many = {path: kind for path, kind in found.items() if kind is FORMATS["tps"]}
        # A TPS among the files of single images is usually those same labels, gathered.
        chosen: dict[Path, Format | None] = dict(of_many if len(of_many) > len(of_one) else of_one)
        chosen |= dict.fromkeys(_damaged(found, chosen, draft))
        others = [path for path in found if path not in chosen]
        others += _read_files(dict(sorted(chosen.items())), format, draft)
        if draft.entries or draft.skipped:
            if others:
                draft.notes[f"files that do not label one image are left out, such as {others[0].name}"] = len(others)
            return
    raise LabelsError(f"{folder} has no files that each label one image. Name the label file itself.")


def _deeplabcut_tables(folder: Path) -> list[Path]:
    """Each video's table of training labels. An HDF5 file stands in for a missing CSV, so that it is reported."""
    for depth in ("", "*/", "labeled-data/*/"):
        paths = sorted(folder.glob(f"{depth}{TRAINING_PREFIX}*.*"))
        tables = [path for path in paths if path.suffix == ".csv"]
        tables += [path for path in paths if path.suffix == ".h5" and path.with_suffix(".csv") not in tables]
        if tables:
            return tables
    return []


def _candidates(folder: Path, *, deep: bool) -> Iterator[Path]:
    for home, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if deep and name[0] != "." and not name.endswith(".zarr"))
        for name in sorted(names):
            path = Path(home, name)
            # YOLO marks an image of nothing by an empty file.
            if name.casefold().endswith(_SUFFIXES) and name[0] != "." and path.is_file() and path.stat().st_size:
                yield path


def _format_of(path: Path) -> Format | None:
    try:
        with (file := LabelFile(path)).blamed():
            return recognise(file)
    except LabelsError:
        return None


def _damaged(found: dict[Path, Format | None], chosen: dict[Path, Format | None], draft: Draft) -> list[Path]:
    """The files of no known format that must be labels, for they end like the others and have an image."""
    suffixes = {path.suffix.casefold() for path in chosen}
    unknown = [path for path, kind in found.items() if kind is None and path.suffix.casefold() in suffixes]
    images = draft.images
    return [path for path in unknown if not images.only and images.find(images.of_file(path))]


def _read_files(files: dict[Path, Format | None], format: str | None, draft: Draft) -> list[Path]:
    """Read each file, and return those that turn out not to be labels."""
    others = []
    for path, found in files.items():
        file = draft.open(path)
        try:
            with draft.record(), file.blamed():
                chosen = found if found and not format else for_reading(file, format)
                chosen.read(file, draft)
        except NotLabels:
            others.append(path)
    return others
