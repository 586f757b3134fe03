"""The table of label formats. Each has a module with `matches`, `read` and perhaps `write`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from textwrap import shorten

from ...errors import LabelsError
from ...labels import Labels
from . import (
    coco,
    cvat,
    deeplabcut,
    dlib,
    imagej,
    label_studio,
    labelme,
    napari_points,
    native,
    pts,
    sleap,
    stereomorph,
    tps,
    voc,
    wide,
    xy,
    yolo,
)
from .capacity import Holds
from .draft import Draft
from .source import LabelFile
from .target import Target


@dataclass(frozen=True)
class Format:
    """One kind of label file."""

    title: str
    suffixes: tuple[str, ...]  # They choose the format to write, never the one to read.
    matches: Callable[[LabelFile], bool] | None  # None for a variant that must be asked for by name
    read: Callable[[LabelFile, Draft], None]
    write: Callable[[Labels, Target], None] | None = None
    holds: Holds = Holds.NOTHING  # what `write` keeps
    one_image: bool = False  # whether a file labels a single image, so that a folder of them is a set of labels
    writes_folder: bool = False  # whether `write` is called for each image, to fill a folder


_NAMES = Holds.LANDMARK_NAMES | Holds.OBJECT_NAMES
_WHO = Holds.WHO_PLACED_EACH_POINT
_DETAILS = Holds.CLASSES | Holds.OWN_COLUMNS | Holds.SCALES | Holds.SCALE_UNITS | Holds.OBLONG_PIXELS
_ROI = _NAMES | _WHO | _DETAILS
_DLIB = _ROI | Holds.BOXES | Holds.SCORES
_COCO = _DLIB | Holds.CONFIDENCES | Holds.INFERRED_POINTS | Holds.SKELETON | Holds.CURVES
_DLC = _NAMES | Holds.CONFIDENCES | Holds.EMPTY_OBJECTS
_SLEAP = _NAMES | Holds.CLASSES | Holds.SCORES | Holds.CONFIDENCES | Holds.SKELETON | Holds.LEFT_RIGHT_PAIRS
_STEREOMORPH = Holds.LANDMARK_NAMES | Holds.CURVES | Holds.SCALES | Holds.SCALE_UNITS
_TPS = Holds.OBJECT_NAMES | _WHO | _DETAILS | Holds.CURVES

FORMATS = {
    "roi": Format(
        "ImageJ ROIs", (".zip", ".roi"), imagej.matches_rois, imagej.read_rois, imagej.write_rois, _ROI, one_image=True
    ),
    "sleap": Format("SLEAP", (".slp",), sleap.matches, sleap.read, sleap.write, _SLEAP),
    "labelme": Format("LabelMe", (".json",), labelme.matches, labelme.read, one_image=True),
    "label-studio": Format("Label Studio", (".json",), label_studio.matches, label_studio.read),
    "coco": Format("COCO", (".json",), coco.matches, coco.read, coco.write, _COCO),
    "stereomorph": Format(
        "StereoMorph shapes",
        (".txt",),
        stereomorph.matches,
        stereomorph.read,
        stereomorph.write,
        _STEREOMORPH,
        one_image=True,
        writes_folder=True,
    ),
    "cvat": Format("CVAT XML", (".xml",), cvat.matches, cvat.read),
    "dlib": Format("dlib XML", (".xml",), dlib.matches, dlib.read, dlib.write, _DLIB),
    "voc": Format("Pascal VOC", (".xml",), voc.matches, voc.read, one_image=True),
    "csv": Format("CSV", (".csv",), native.matches, native.read, native.write, ~Holds.NOTHING),
    "dlc": Format("DeepLabCut CSV", (".dlc.csv",), deeplabcut.matches, deeplabcut.read, deeplabcut.write, _DLC),
    "sleap-csv": Format("SLEAP analysis CSV", (".csv",), sleap.matches_csv, sleap.read_csv),
    "tps": Format("TPS", (".tps",), tps.matches, tps.read, tps.write, _TPS),
    "tpsdig": Format("TPS with -1 for missing points", (), None, tps.read, partial(tps.write, for_tpsdig=True), _TPS),
    "mlmorph": Format(
        "TPS on upright photographs", (), None, partial(tps.read, upright=True), partial(tps.write, upright=True), _TPS
    ),
    "tps-curves": Format("TPS with curve points as landmarks", (), None, partial(tps.read, curves_as_landmarks=True)),
    "pts": Format(".pts", (".pts",), pts.matches, pts.read, one_image=True),
    "pts0": Format(".pts counted from 0", (".pts",), None, partial(pts.read, origin=0), one_image=True),
    "napari": Format("napari Points CSV", (".csv",), napari_points.matches, napari_points.read, one_image=True),
    "results": Format(
        "ImageJ Results", (".csv", ".txt", ".xls"), imagej.matches_results, imagej.read_results, one_image=True
    ),
    "yolo": Format("YOLO", (".txt",), yolo.matches, yolo.read, one_image=True),
    "yolo-pose": Format("YOLO with key points", (), None, partial(yolo.read, pose=True), one_image=True),
    "xy": Format("x and y as text", (".txt", ".csv", ".tsv", ".xy"), xy.matches, xy.read, one_image=True),
    "wide": Format("wide CSV", (".wide.csv",), wide.matches, wide.read, wide.write, Holds.LANDMARK_NAMES | _DETAILS),
    "morphoj": Format(
        "wide CSV of coordinates alone", (), None, wide.read, partial(wide.write, bare=True), Holds.LANDMARK_NAMES
    ),
}
"""By name, in the order in which a file is tried against them."""

WRITABLE = {name: format for name, format in FORMATS.items() if format.write and not format.writes_folder}
"""Those that are written as one file."""


def recognise(file: LabelFile) -> Format | None:
    """The format that the file's content is in, if any."""
    tried = [FORMATS["roi"], FORMATS["sleap"]] if file.binary_kind else FORMATS.values()
    return next((format for format in tried if format.matches and format.matches(file)), None)


def for_reading(file: LabelFile, name: str | None) -> Format:
    """The format of this name, or else the one that the file's content is in."""
    if name is not None:
        return _named(name, FORMATS, "read")
    if not file.start:
        raise LabelsError("it is empty.")
    if found := recognise(file):
        return found
    if file.binary_kind:
        raise LabelsError(file.binary_kind)
    next(file.lines(), None)  # If it is in another encoding, that is the cause to name.
    file.line = None
    readable = ", ".join(name for name, format in FORMATS.items() if format.matches)
    headings = next((row for row in file.head if sum(map(bool, row)) > 1), [])
    is_table = headings and not file.start.startswith((b"{", b"[", b"<"))
    seen = f"Its columns are {shorten(', '.join(headings), 80)}. " if is_table else ""
    raise LabelsError(
        f"it is in none of the formats that can be read ({readable}). {seen}"
        "A CSV of labels has the columns image, instance, landmark, x and y, or a name and X1, Y1, X2, Y2 and so on."
    )


def for_writing(path: Path, name: str | None = None) -> Format:
    """The format of this name, or else DeepLabCut's for a file named as it does, or that of the longest suffix."""
    if name is not None:
        return _named(name, {key: format for key, format in FORMATS.items() if format.write}, "written")
    if path.name.startswith(deeplabcut.TRAINING_PREFIX) and path.suffixes == [".csv"]:
        return FORMATS["dlc"]
    by_suffix = {suffix: format for format in WRITABLE.values() for suffix in format.suffixes}
    if fitting := [suffix for suffix in by_suffix if path.name.casefold().endswith(suffix)]:
        return by_suffix[max(fitting, key=len)]
    raise LabelsError(f"Cannot tell a format from the name {path.name}. End it in one of {', '.join(by_suffix)}.")


def _named(name: str, choices: dict[str, Format], verb: str) -> Format:
    if name.casefold() not in choices:
        raise LabelsError(f"'{name}' is not a format that can be {verb}. Choose from {', '.join(choices)}.")
    return choices[name.casefold()]
