"""ImageJ's selections of points, lines and outlines: one .roi, or the ROI Manager's RoiSet.zip."""

import re
import struct
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import quote, unquote

import numpy as np
from roifile import ROI_TYPE, ImagejRoi

from ....errors import LabelsError
from ....labels import Instance, Labels, Source
from ...images import short_name
from ..axes import STORED
from ..details import Details
from ..draft import Draft
from ..entry import Entry
from ..source import LabelFile
from ..target import Target
from ..validation import parse_json
from .clicks import Click, Position, add_clicks, frame_of, uses_counters

MAX_UNPACKED_BYTES = 2**28

_PROPERTY = "gabor-parts"
_AUTOMATIC_NAME = re.compile(r"\d+(-\d+)+")
_LINES = (ROI_TYPE.POLYLINE, ROI_TYPE.FREELINE)
_OUTLINES = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
_DAMAGE = (ValueError, TypeError, EOFError, RuntimeError, struct.error, zipfile.BadZipFile, zlib.error)


@dataclass(kw_only=True)
class _Details(Details):
    """What an ROI has no place for. It travels as one of the ROI's properties, which ImageJ keeps."""

    image: str
    instance: str = ""
    landmarks: list[str]
    sources: dict[str, Source]
    """Of the landmarks that are not missing, in the order of the ROI's points."""


def matches(file: LabelFile) -> bool:
    return file.start.startswith(b"Iout") or (file.start.startswith(b"PK\3\4") and b".roi" in file.start)


def read(file: LabelFile, draft: Draft) -> None:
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
            _read_ours(parse_json(unquote(details[1]), _Details), xy, draft)
            continue
        counters = [0] * len(xy) if roi.counters is None else roi.counters.tolist()
        selection = number if len(xy) > 1 else -1
        for (x, y), position, counter in zip(xy, _positions(roi), counters, strict=False):
            clicks.append(Click(x, y, position, counter, selection, _given_name(roi)))
    if clicks or curves:
        image = draft.pictures.of_file(file.path)
        _read_curves(curves, add_clicks(draft, image, clicks, by_counter=uses_counters(clicks)), image, draft)


def _read_curves(rois: Sequence[ImagejRoi], entries: Sequence[Entry], image: str, draft: Draft) -> None:
    """A line or outline joins the nearest object on its frame. With no points there, each is an object."""
    info = draft.pictures.header(image)
    on_frame: dict[int, list[Entry]] = defaultdict(list)
    for entry in (entry for entry in entries if entry.placed):
        on_frame[entry.frame or 0].append(entry)
    centres = {frame: np.array([one.points.mean(axis=0)[::-1] for one in own]) for frame, own in on_frame.items()}
    numbers: Counter[tuple[Entry, str]] = Counter()
    for roi in rois:
        closed = roi.roitype in _OUTLINES
        # Areas count from a pixel's corner, and lines and points from its centre.
        line = np.array(_coordinates(roi)) - 0.5 * closed
        frame = frame_of(_positions(roi)[0], info)
        if near := on_frame[frame or 0]:
            entry = near[np.linalg.norm(centres[frame or 0] - line.mean(axis=0), axis=1).argmin()]
        else:
            entry = draft.add(image, frame=frame)
        kind = "outline" if closed else "curve"
        numbers[entry, kind] += 1
        name = _given_name(roi) if near else ""
        draft.trace(entry, name or f"{kind}{numbers[entry, kind]}", line.tolist(), closed=closed)


def _coordinates(roi: ImagejRoi) -> list[list[float]]:
    with _decoding():
        return np.asarray(roi.coordinates(), dtype=float).reshape(-1, 2).tolist()


def _given_name(roi: ImagejRoi) -> str:
    return "" if _AUTOMATIC_NAME.fullmatch(roi.name) else roi.name


def _load(file: LabelFile) -> list[ImagejRoi]:
    with _decoding():
        if file.start.startswith(b"Iout"):
            return [ImagejRoi.frombytes(file.path.read_bytes())]
        with zipfile.ZipFile(file.path) as archive:
            members = [one for one in archive.infolist() if re.search(r"(^|/)(?!\._)[^/]*\.roi$", one.filename)]
            if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
                raise LabelsError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MiB.")
            return [ImagejRoi.frombytes(archive.open(one).read(one.file_size)) for one in members]


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except LabelsError:
        raise
    except _DAMAGE as error:
        raise LabelsError(f"it is not a sound ImageJ ROI file ({error}).") from error


def _positions(roi: ImagejRoi) -> list[Position]:
    """Of each of its points."""
    if roi.counter_positions is not None and roi.counter_positions.any():
        return [Position(page) for page in roi.counter_positions.tolist()]
    if roi.z_position > 0 or roi.t_position > 0:
        return [Position(plane=max(roi.z_position, 0), time=max(roi.t_position, 0))] * roi.n_coordinates
    return [Position(max(roi.position, 0))] * roi.n_coordinates


def _read_ours(details: _Details, points: list[list[float]], draft: Draft) -> None:
    if len(points) != len(details.sources):
        raise LabelsError(
            f"the ROI for {details.image} was saved with {len(details.sources)} points and now has "
            f"{len(points)}, so there is no telling which is which."
        )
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
        target.notes.append("ImageJ numbers the points that are there, so its numbers skip no missing landmark")


def _roi(instance: Instance, labels: Labels, target: Target) -> ImagejRoi:
    stem = short_name(instance.image.path, with_suffix=False)
    name = re.sub(r"[^\w.-]", "_", f"{stem}-{instance.name}", flags=re.ASCII)
    roi = ImagejRoi.frompoints(instance.points[instance.placed, ::-1], name=name)
    roi.roitype = ROI_TYPE.POINT
    if (frame := instance.image.frame) is not None:
        info = target.headers.if_any(instance.image)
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
