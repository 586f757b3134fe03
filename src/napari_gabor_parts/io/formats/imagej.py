"""Points clicked in ImageJ, as ROIs (one .roi, or a RoiSet.zip) or as a Results table with columns X and Y."""

import math
import re
import struct
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple
from urllib.parse import quote, unquote

import numpy as np
from roifile import ROI_TYPE, ImagejRoi

from ...errors import LabelsError
from ...labels import Instance, Labels, Source
from ..image_names import is_file_name
from ..images import ImageInfo, short_name
from ..input_file import THREE_D, InputFile, validated
from ..tables import VISIBILITY, grouped, is_invisible
from .draft import STORED, Axes, Draft, Entry, NotLabels, numbered_name
from .target import Target
from .values import Details

MAX_UNPACKED_BYTES = 2**28

_PROPERTY = "gabor-parts"
_AUTOMATIC_NAME = re.compile(r"\d+(-\d+)+")
_LINES = (ROI_TYPE.POLYLINE, ROI_TYPE.FREELINE)
_OUTLINES = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
_DAMAGE = (ValueError, TypeError, EOFError, RuntimeError, struct.error, zipfile.BadZipFile, zlib.error)
_SUMMARIES = ("Mean", "SD", "Min", "Max")
_HEADINGS = """
    label area mean stddev mode min max x y z xm ym perim. bx by width height major minor angle circ. feret intden
    median skew kurt %area rawintden ch slice frame feretx ferety feretangle minferet ar round solidity minthr maxthr
    length counter count group index no no. # point
"""
_KNOWN = {"", *_HEADINGS.split()}
_OBJECT_HEADING = re.compile("track|trajectory|particle|object|instance|specimen|individual|animal")
_OUR_COLUMNS = "A CSV of labels has the columns image, instance, landmark, x and y."
_Row = dict[str, str]


class _Position(NamedTuple):
    """A position in a stack, counted from 1, with 0 for what is not given."""

    page: int = 0  # runs through the channels, then the planes, then time
    plane: int = 0
    time: int = 0


class _Click(NamedTuple):
    """One point. Those of one `selection` on one frame make an object."""

    x: float
    y: float
    position: _Position
    counter: int = 0
    selection: int = 0
    name: str = ""


def _frame_of(position: _Position, info: ImageInfo | None) -> int | None:
    """The frame at a position; None in a single image, or if no position is given."""
    if position == _Position():
        return None
    if info is None:
        return (position.page or (position.time if position.time > 1 else position.plane) or 1) - 1
    if position.page:
        frame = info.frame_of_page(position.page - 1)
    else:
        is_time_lapse = info.time_points > 1 or (info.planes == 1 and position.time > 1)
        frame = ((position.time if is_time_lapse else position.plane) or 1) - 1
    return frame if info.frames > 1 or frame else None


def _add_clicks(draft: Draft, image: str, clicks: Sequence[_Click], *, by_counter: bool) -> list[Entry]:
    """Add the objects on one image. With `by_counter`, a point's counter says which landmark it is."""
    info = draft.images.header(image)
    frames = {position: _frame_of(position, info) for position in {click.position for click in clicks}}
    if info is None and not any(frames.values()):
        frames = dict.fromkeys(frames)  # Nothing says that it is a stack.
    selections = grouped(clicks, lambda click: (frames[click.position], click.selection))

    entries = []
    for (frame, _), members in selections.items():
        by_name = {click.name: click for click in members if click.name}
        for named in _by_counter(members, image) if by_counter else [by_name]:
            entries.append(draft.add(image, frame=frame))
            if by_counter or len(named) == len(members) > 1:
                for name, click in named.items():
                    draft.place(entries[-1], name, click.x, click.y)
            else:
                draft.place_in_order(entries[-1], [(click.x, click.y) for click in members])
    return entries


def _by_counter(clicks: Sequence[_Click], image: str) -> list[dict[str, _Click]]:
    """The first click of each counter belongs to the first object, and so on."""
    counters = grouped(sorted(clicks, key=lambda click: click.counter), lambda click: numbered_name(click.counter + 1))
    if len(set(map(len, counters.values()))) > 1:
        raise LabelsError(f"on {image} the counters have different numbers of points, so they cannot be paired.")
    return [dict(zip(counters, members, strict=True)) for members in zip(*counters.values(), strict=True)]


@dataclass(kw_only=True)
class _Details(Details):
    """Stored as one of the ROI's properties, which ImageJ keeps."""

    image: str
    instance: str = ""
    landmarks: list[str]
    sources: dict[str, Source]  # of the landmarks that are not missing, in the order of the ROI's points


def read(file: InputFile, draft: Draft) -> None:
    draft.axes = STORED
    rois = _load(file)
    points = [roi for roi in rois if roi.roitype == ROI_TYPE.POINT and roi.n_coordinates]
    curves = [roi for roi in rois if roi.roitype in (*_LINES, *_OUTLINES) and roi.n_coordinates > 1]
    if not points and not curves:
        raise LabelsError("it holds no point selections, segmented lines or polygons.")
    if others := len(rois) - len(points) - len(curves):
        draft.notes["selections other than points, segmented lines and polygons are left out"] += others

    # A multi-point ROI is an object, and so are all the lone points on one frame.
    clicks = []
    for number, roi in enumerate(points):
        xy = _coordinates(roi)
        if details := re.search(rf"^{_PROPERTY}: (\S+)", roi.props, re.MULTILINE):
            _read_ours(validated(unquote(details[1]), _Details), xy, draft)
            continue
        counters = [0] * len(xy) if roi.counters is None else roi.counters.tolist()
        selection = number if len(xy) > 1 else -1
        for (x, y), position, counter in zip(xy, _positions(roi), counters, strict=False):
            clicks.append(_Click(x, y, position, counter, selection, _given_name(roi)))
    if clicks or curves:
        image = draft.images.of_file(file.path)
        entries = _add_clicks(draft, image, clicks, by_counter=len({click.counter for click in clicks}) > 1)
        _read_curves(curves, entries, image, draft)


def _read_curves(rois: Sequence[ImagejRoi], entries: Sequence[Entry], image: str, draft: Draft) -> None:
    """A line or outline joins the nearest object on its frame. With no points there, each is an object."""
    info = draft.images.header(image)
    on_frame = grouped((entry for entry in entries if entry.placed), lambda entry: entry.frame or 0)
    centres = {frame: np.array([entry.points.mean(axis=0)[::-1] for entry in own]) for frame, own in on_frame.items()}
    numbers: Counter[tuple[Entry, str]] = Counter()
    for roi in rois:
        closed = roi.roitype in _OUTLINES
        # Areas count from a pixel's corner, and lines and points from its centre.
        line = np.array(_coordinates(roi)) - 0.5 * closed
        frame = _frame_of(_positions(roi)[0], info)
        if near := on_frame.get(frame or 0):
            entry = near[np.linalg.norm(centres[frame or 0] - line.mean(axis=0), axis=1).argmin()]
        else:
            entry = draft.add(image, frame=frame)
        kind = "outline" if closed else "curve"
        numbers[entry, kind] += 1
        name = _given_name(roi) if near else ""
        draft.trace(entry, name or f"{kind}{numbers[entry, kind]}", line.tolist(), closed=closed)


def _coordinates(roi: ImagejRoi) -> list[list[float]]:
    return np.asarray(roi.coordinates(), dtype=float).reshape(-1, 2).tolist()


def _given_name(roi: ImagejRoi) -> str:
    return "" if _AUTOMATIC_NAME.fullmatch(roi.name) else roi.name


def _load(file: InputFile) -> list[ImagejRoi]:
    try:
        if file.start.startswith(b"Iout"):
            return [ImagejRoi.frombytes(file.path.read_bytes())]
        with zipfile.ZipFile(file.path) as archive:
            members = [item for item in archive.infolist() if re.search(r"(^|/)(?!\._)[^/]*\.roi$", item.filename)]
            if sum(member.file_size for member in members) <= MAX_UNPACKED_BYTES:
                return [ImagejRoi.frombytes(archive.open(member).read(member.file_size)) for member in members]
    except _DAMAGE as error:
        raise LabelsError(f"it is not a valid ImageJ ROI file ({error}).") from error
    raise LabelsError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MiB.")


def _positions(roi: ImagejRoi) -> list[_Position]:
    """Of each of its points."""
    if roi.counter_positions is not None and roi.counter_positions.any():
        return [_Position(page) for page in roi.counter_positions.tolist()]
    if roi.z_position > 0 or roi.t_position > 0:
        return [_Position(plane=max(roi.z_position, 0), time=max(roi.t_position, 0))] * roi.n_coordinates
    return [_Position(max(roi.position, 0))] * roi.n_coordinates


def _read_ours(details: _Details, points: list[list[float]], draft: Draft) -> None:
    if len(points) != len(details.sources):
        counts = f"was saved with {len(details.sources)} points and now has {len(points)}"
        raise LabelsError(f"the ROI for {details.image} {counts}, so they cannot be matched to the landmarks.")
    draft.declare(details.landmarks)
    entry = draft.add(details.image, details.instance)
    details.give_to(entry)
    for (name, source), (x, y) in zip(details.sources.items(), points, strict=True):
        draft.place(entry, name, x, y, source)


def write(labels: Labels, target: Target) -> None:
    rois = [_roi(instance, labels, target) for instance in labels.instances]
    if target.path.suffix.lower() != ".roi":
        with zipfile.ZipFile(target.path, "w") as archive:  # roifile's own writer insists on a name that ends in .zip
            for number, roi in enumerate(rois, 1):
                archive.writestr(f"{number:04}-{roi.name}.roi", roi.tobytes())
    elif len(rois) == 1:
        target.path.write_bytes(rois[0].tobytes())
    else:
        raise LabelsError(f"a .roi file holds one object, not {len(rois)}. End the name in .zip.")
    if any(len(instance.placed) < len(instance.points) for instance in labels.instances):
        target.notes.append("ImageJ numbers only the points that are present, so its numbers shift past a missing one")


def _roi(instance: Instance, labels: Labels, target: Target) -> ImagejRoi:
    stem = short_name(instance.image.path, with_suffix=False)
    name = re.sub(r"[^\w.-]", "_", f"{stem}-{instance.name}", flags=re.ASCII)
    roi = ImagejRoi.frompoints(instance.points[instance.placed, ::-1], name=name)
    roi.roitype = ROI_TYPE.POINT
    if (frame := instance.image.frame) is not None:
        info = target.headers.get(instance.image)
        roi.position = (info.page_of_frame(frame) if info else frame) + 1
    names = labels.landmarks.names
    details = _Details(
        image=target.name(instance.image),
        instance=instance.name,
        landmarks=list(names),
        sources={names[index]: instance.sources[index] for index in instance.placed},
        class_name=instance.class_name,
        columns=dict(instance.columns),
        scale=labels.scale_of(instance),
    )
    roi.props = f"{_PROPERTY}: {quote(details.as_json())}\n"
    return roi


def is_header(keys: list[str]) -> bool:
    return "x" in keys and "y" in keys


def read_results(file: InputFile, draft: Draft) -> None:
    draft.axes = Axes(y_up=draft.y_axis == "up", unit="calibrated", sure=True)
    headings, rows = file.table(is_header)
    foreign = [heading for key, heading in headings.items() if key not in _KNOWN]
    is_numbered = next(iter(headings)) == ""
    image_of = cache(partial(_image, file=file, draft=draft))
    clicks: dict[str, list[_Click]] = defaultdict(list)
    earlier: dict[str, str] = {}
    for row in rows:
        if "z" in row:
            raise LabelsError(THREE_D)
        _check_one_object(row, earlier)
        if row.get("label") in _SUMMARIES or row.keys().isdisjoint("xy"):
            continue
        if not clicks and all(row.get(key, "-") == "-" for key in ("", "x", "y")):
            if is_numbered:
                continue  # a row of units, since it has no number
            raise LabelsError("this may be a row of units or a missing point. Delete it, or write NA for x and y.")
        image, is_slice = image_of(row.get("label", ""))
        # Any table with x and y comes here, so one with other columns must at least be about an image that is there.
        if foreign and image not in clicks and not (draft.images.only or draft.images.find(image)):
            fault = f"with the columns {', '.join(foreign)} it is not ImageJ's Results, and it names no image."
            raise NotLabels(f"{fault} {_OUR_COLUMNS}")
        clicks[image].append(_click(row, _Position() if is_slice else _position(row, file), file))
    if foreign:
        draft.notes[f"columns that are not ImageJ's are left out: {', '.join(foreign)}"] = 0
    by_counter = len({click.counter for members in clicks.values() for click in members}) > 1
    for image, members in clicks.items():
        with draft.record():
            _add_clicks(draft, image, members, by_counter=by_counter)


def _click(row: _Row, position: _Position, file: InputFile) -> _Click:
    x = file.number(row.get("x"))
    y = file.number(row.get("y"))
    if math.isnan(x) != math.isnan(y):
        raise LabelsError("the point needs both an X and a Y.")
    if file.number(row.get("area")) > 1:
        raise NotLabels("it measures areas, whose centres are not landmarks. Measure a point selection.")
    if any(is_invisible(row.get(key)) for key in VISIBILITY):
        x = y = math.nan
    return _Click(x, y, position, file.whole_number(row.get("counter", "0")))


def _position(row: _Row, file: InputFile) -> _Position:
    """Slice is the plane where the table also gives the channel or the time, and else the page."""
    plane = file.whole_number(row.get("slice", "0"))
    if "frame" in row or "ch" in row:
        return _Position(plane=plane, time=file.whole_number(row.get("frame", "0")))
    return _Position(page=plane)


def _image(label: str, file: InputFile, draft: Draft) -> tuple[str, bool]:
    """The image that a label means, and whether it was one slice of a sequence opened from a folder.

    A label is the window's title, then perhaps ":" and the names of the ROI and the slice.
    """
    title, *rest = label.split(":")
    is_file = is_file_name(title)
    if rest and rest[-1] and not draft.images.only and not (is_file and draft.images.find(title)):
        for name in (f"{title}/{rest[-1]}", rest[-1]):
            if draft.images.find(name) or is_file_name(name):
                return draft.images.named_in(file.path, name), True
    if is_file or (title and not draft.images.only and draft.images.find(title)):
        return draft.images.named_in(file.path, title), False
    return draft.images.of_file(file.path), False


def _check_one_object(row: _Row, earlier: dict[str, str]) -> None:
    """Read as ImageJ's, the points of all the images or tracks in such a table would make one object."""
    for key, cell in row.items():
        names_image = key != "label" and is_file_name(cell)
        if (names_image or _OBJECT_HEADING.match(key)) and earlier.setdefault(key, cell) != cell:
            raise NotLabels(f"the column '{key}' tells {'images' if names_image else 'objects'} apart. {_OUR_COLUMNS}")
