"""The table of label formats: how each is recognised, read and written."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from textwrap import shorten

from ...errors import LabelsError
from ...labels import Labels
from ..input_file import HeaderTest, InputFile
from . import (
    boxes,
    coco,
    cvat,
    deeplabcut,
    dlib,
    imagej,
    label_studio,
    labelme,
    native,
    points,
    sleap,
    stereomorph,
    tps,
    wide,
)
from .draft import Draft
from .target import Holds, Target

Test = Callable[[InputFile], object]


@dataclass(frozen=True)
class Format:
    """One kind of label file."""

    title: str
    suffixes: tuple[str, ...]  # They choose the format to write, never the one to read.
    matches: Test | None  # None for a variant that must be asked for by name
    read: Callable[[InputFile, Draft], None]
    write: Callable[[Labels, Target], None] | None = None
    holds: Holds = Holds.NOTHING  # what `write` keeps
    writes_folder: bool = False  # whether `write` is called for each image, to fill a folder


def _starts(pattern: bytes) -> Test:
    return lambda file: re.match(pattern, file.start, re.DOTALL)


def _headed(is_header: HeaderTest) -> Test:
    return lambda file: file.has_header(is_header)


_NAMES = Holds.LANDMARK_NAMES | Holds.OBJECT_NAMES
_DETAILS = Holds.CLASSES | Holds.OWN_COLUMNS | Holds.SCALES | Holds.OBLONG_PIXELS
_ROI = _NAMES | _DETAILS | Holds.WHO_PLACED_EACH_POINT
_DLIB = _ROI | Holds.BOXES | Holds.SCORES
_COCO = _DLIB | Holds.CONFIDENCES | Holds.INFERRED_POINTS | Holds.SKELETON | Holds.CURVES
_DLC = _NAMES | Holds.CONFIDENCES | Holds.EMPTY_OBJECTS
_SLEAP = _NAMES | Holds.CLASSES | Holds.SCORES | Holds.CONFIDENCES | Holds.SKELETON | Holds.LEFT_RIGHT_PAIRS
_SHAPES = Holds.LANDMARK_NAMES | Holds.CURVES | Holds.SCALES
_TPS = Holds.OBJECT_NAMES | _DETAILS | Holds.WHO_PLACED_EACH_POINT | Holds.CURVES
_BARE = Holds.LANDMARK_NAMES

# By name, in the order in which a file is tried against them.
FORMATS = {
    "roi": Format(
        "ImageJ ROIs", (".zip", ".roi"), _starts(rb"Iout|PK\x03\x04.*\.roi"), imagej.read, imagej.write, _ROI
    ),
    "sleap": Format("SLEAP", (".slp",), sleap.matches, sleap.read, sleap.write, _SLEAP),
    "labelme": Format("LabelMe", (".json",), labelme.matches, labelme.read),
    "label-studio": Format("Label Studio", (".json",), label_studio.matches, label_studio.read),
    "coco": Format("COCO", (".json",), coco.matches, coco.read, coco.write, _COCO),
    "stereomorph": Format(
        "StereoMorph shapes", (".txt",), _starts(b"<shapes"), stereomorph.read, stereomorph.write, _SHAPES, True
    ),
    "cvat": Format("CVAT XML", (".xml",), _starts(rb"(?=<).*<annotations[\s>]"), cvat.read),
    "dlib": Format("dlib XML", (".xml",), _starts(rb"(?=<).*<dataset"), dlib.read, dlib.write, _DLIB),
    "voc": Format("Pascal VOC", (".xml",), _starts(rb"(?=<).*<annotation[\s>]"), boxes.read_voc),
    "csv": Format("CSV", (".csv",), _headed(native.is_header), native.read, native.write, ~Holds.NOTHING),
    "dlc": Format("DeepLabCut CSV", (".dlc.csv",), deeplabcut.matches, deeplabcut.read, deeplabcut.write, _DLC),
    "sleap-csv": Format("SLEAP analysis CSV", (".csv",), _headed(sleap.is_header), sleap.read_csv),
    "tps": Format("TPS", (".tps",), _starts(rb"(?i)(.*[\r\n])?[ \t]*lm3?\s*=\s*\d"), tps.read, tps.write, _TPS),
    "tpsdig": Format("TPS with -1 for missing points", (), None, tps.read, partial(tps.write, for_tpsdig=True), _TPS),
    "mlmorph": Format(
        "TPS on upright photographs", (), None, partial(tps.read, upright=True), partial(tps.write, upright=True), _TPS
    ),
    "tps-curves": Format("TPS with curve points as landmarks", (), None, partial(tps.read, curves_as_landmarks=True)),
    "pts": Format(".pts", (".pts",), points.matches_pts, points.read_pts),
    "pts0": Format(".pts counted from 0", (".pts",), None, partial(points.read_pts, origin=0)),
    "napari": Format("napari Points CSV", (".csv",), _headed(points.is_napari_header), points.read_napari),
    "results": Format("ImageJ Results", (".csv", ".txt", ".xls"), _headed(imagej.is_header), imagej.read_results),
    "yolo": Format("YOLO", (".txt",), boxes.matches_yolo, boxes.read_yolo),
    "yolo-pose": Format("YOLO with key points", (), None, partial(boxes.read_yolo, pose=True)),
    "xy": Format("x and y as text", (".txt", ".csv", ".tsv", ".xy"), points.matches_xy, points.read_xy),
    "wide": Format("wide CSV", (".wide.csv",), wide.matches, wide.read, wide.write, _BARE | _DETAILS),
    "morphoj": Format("wide CSV of coordinates alone", (), None, wide.read, partial(wide.write, bare=True), _BARE),
}
WRITABLE = {name: format for name, format in FORMATS.items() if format.write and not format.writes_folder}
# A file of these labels a single image, so a folder of them is a set of labels.
PER_IMAGE = [
    FORMATS[name] for name in ("roi", "labelme", "stereomorph", "voc", "pts", "napari", "results", "yolo", "xy")
]


def recognise(file: InputFile) -> Format | None:
    """The format that the file's content is in, if any."""
    tried = [FORMATS["roi"], FORMATS["sleap"]] if file.binary_kind else FORMATS.values()
    return next((format for format in tried if format.matches and format.matches(file)), None)


def for_reading(file: InputFile, name: str | None) -> Format:
    """The format of this name, or else the one that the file's content is in."""
    if name is not None:
        return _named(name, FORMATS, "read")
    if not file.start:
        raise LabelsError("it is empty.")
    if found := recognise(file):
        return found
    if file.binary_kind:
        raise LabelsError(file.binary_kind)
    is_markup = file.text.lstrip().startswith(("{", "[", "<"))
    readable = ", ".join(name for name, format in FORMATS.items() if format.matches)
    headings = next((row for row in file.head if sum(map(bool, row)) > 1), [])
    seen = f"Its columns are {shorten(', '.join(headings), 80)}. " if headings and not is_markup else ""
    raise LabelsError(
        f"it is in none of the formats that can be read ({readable}). {seen}"
        "A CSV of labels has the columns image, instance, landmark, x and y, or a name and X1, Y1, X2, Y2 and so on."
    )


def for_writing(path: Path, name: str | None = None) -> Format:
    """The format of this name, or else the one that the file's name shows."""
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
