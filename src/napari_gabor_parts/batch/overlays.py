"""Results drawn on their images: as JPEG files with a contact sheet of the least confident, or as a video."""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from ..arrays import Floats, Sliceable
from ..detection import Detection
from ..io.atomic import replacing
from ..io.images import VIDEO_SUFFIXES
from ..io.images.folders import OVERLAY_SUFFIX
from ..io.provenance import Manifest
from ..labels import ImageRef, Landmarks
from ..specimens import mean_confidence
from .result import Result, Sink
from .tasks import FileReader, relocated

_SHEET_IMAGES = 24
_LONGEST_SIDE = 2000
_ROWS_AT_ONCE = 64
_SHEET_COLUMNS = 4
_CELL = (400, 300)
_CAPTION = 18
_STACK_RATE = 10  # frames a second, since a time-lapse would be unwatchable at its own pace
_LARGEST_DENOMINATOR = 1001  # as in the 30000/1001 frames a second of NTSC
# People with any kind of colour blindness can tell these apart.
_SURE = "#00b4ff"
_UNSURE = "#ff6000"
_BOX = "#ffd700"


@dataclass(frozen=True)
class Overlays:
    """A `folder` of overlays, laid out as the inputs are under `root`."""

    folder: Path
    root: Path | None

    def path(self, image: ImageRef) -> Path:
        """Where the image's overlay goes. A video's frames share a sub-folder."""
        place = relocated(image.path, self.root, self.folder)
        if image.frame is not None:
            if place == image.path:  # The video itself has that name.
                place = place.with_name(f"{place.name}.overlays")
            place /= f"{image.frame:06}"
        return place.with_name(place.name + OVERLAY_SUFFIX)

    def draw(
        self, image: ImageRef, levels: Sequence[Sliceable], found: Sequence[Detection], landmarks: Landmarks
    ) -> None:
        """Write an image's overlay."""
        _save(draw_objects(levels, [("", detection) for detection in found], landmarks), self.path(image))

    @contextmanager
    def contact_sheet(self) -> Iterator[Sink]:
        """Yield a function that takes results. At the end, the least confident are laid on one sheet."""
        worst: list[tuple[float, Result]] = []

        def add(result: Result) -> None:
            if not result.error and not result.is_redundant:
                confidences = (np.nanmin([found.score, mean_confidence(found)]) for found in result.objects.values())
                candidates = [*worst, (float(min(confidences, default=0)), result)]
                worst[:] = heapq.nsmallest(_SHEET_IMAGES, candidates, key=lambda pair: pair[0])

        yield add
        if not worst:
            return
        height = _CELL[1] + _CAPTION
        sheet = Image.new("RGB", (_SHEET_COLUMNS * _CELL[0], math.ceil(len(worst) / _SHEET_COLUMNS) * height))
        for index, (confidence, result) in enumerate(worst):
            name = str(ImageRef(relocated(result.image.path, self.root, Path()), result.image.frame))
            remark = f"{confidence:.2f}" if result.objects else "none"
            with Image.open(self.path(result.image)) as overlay:
                cell = ImageOps.expand(ImageOps.pad(overlay, _CELL), (0, 0, 0, _CAPTION))
            ImageDraw.Draw(cell).text((3, _CELL[1] + 2), f"{remark}  {name[-50:]}", "white")
            sheet.paste(cell, (index % _SHEET_COLUMNS * _CELL[0], index // _SHEET_COLUMNS * height))
        _save(sheet, self.folder / f"worst{OVERLAY_SUFFIX}")


@contextmanager
def overlay_video(
    path: Path, manifest: Manifest, film: Path, files: FileReader, landmarks: Landmarks
) -> Iterator[Sink]:
    """Yield a function that draws each result on its frame and encodes it. The MP4 appears when the film ends.

    Frames are decoded again here, one at a time, because their objects' identities are known only after the search.
    """
    import av  # an optional dependency

    def add(result: Result) -> None:
        title = f"frame {result.image.frame}{' cannot be read' if result.error else ''}"
        levels = [black] if result.error else files.read(file, result.image.frame).levels
        drawn = draw_objects(levels, result.objects.items(), landmarks, title)
        if not codec.is_open:
            codec.width, codec.height = (side + side % 2 for side in drawn.size)  # H.264 needs even sides
        size = (codec.width, codec.height)
        fits = drawn.width <= codec.width and drawn.height <= codec.height  # A later scene may be larger.
        if drawn.size != size:
            drawn = drawn.crop((0, 0, *size)) if fits else ImageOps.pad(drawn, size)
        container.mux(stream.encode(av.VideoFrame.from_image(drawn)))

    with replacing(path, make_folder=True) as scratch:
        with files.open(film) as file, av.open(str(scratch), "w", format="mp4") as container:
            black = np.broadcast_to(np.uint8(0), file.info.shape[:2])
            interval = file.info.interval if film.suffix.lower() in VIDEO_SUFFIXES else None
            rate = Fraction(1 / interval if interval else _STACK_RATE).limit_denominator(_LARGEST_DENOMINATOR)
            stream = container.add_stream("h264", rate, {"preset": "veryfast", "crf": "20"})
            codec = stream.codec_context
            codec.pix_fmt = "yuv420p"  # the only kind that every player shows
            yield add
            container.mux(stream.encode())
        manifest.check(path)  # It may have been replaced during the run.
    manifest.sign(path)


def draw_objects(
    levels: Sequence[Sliceable], named: Iterable[tuple[str, Detection]], landmarks: Landmarks, title: str = ""
) -> Image.Image:
    """The image with each object's box, name, score, curves and landmarks: orange if unsure, hollow if inferred."""
    overlay, scale = _thumbnail(levels)
    pen = ImageDraw.Draw(overlay)
    write = partial(pen.text, fill=_BOX, stroke_width=1, stroke_fill=0, font_size=max(max(overlay.size) // 70, 10))
    closed = {curve.name for curve in landmarks.curves if curve.closed}

    def shown(places: Floats) -> Floats:
        return (places[:, ::-1] + 0.5) * scale - 0.5

    for name, found in named:
        box = shown(found.box)
        points = shown(found.points)
        radius = float(np.clip(np.ptp(box, axis=0).max() / 90, 1.5, 8))
        pen.rectangle(box.ravel().tolist(), outline=_BOX)
        words = (name and f"{name}:", found.class_name, f"{found.score:.2f}")
        write(np.maximum(box[0] + 3, 0).tolist(), " ".join(filter(None, words)))
        lines = [points[link] for link in landmarks.links]
        traces = found.dense_traces or found.traces
        lines += [shown(trace.points) for trace in traces.values()]
        lines += [shown(traces[curve].points[[-1, 0]]) for curve in closed & traces.keys()]
        for line in lines:
            if np.isfinite(line).all():
                pen.line(line.ravel().tolist(), _SURE)
        for point, confidence, inferred in zip(points, found.confidence, found.inferred, strict=True):
            colour = _SURE if confidence >= 0.5 else _UNSURE
            if np.isfinite(point).all():
                pen.circle(point.tolist(), radius, None if inferred else colour, colour)
    write((3, 3), title)
    return overlay


def _thumbnail(levels: Sequence[Sliceable]) -> tuple[Image.Image, Floats]:
    """The image in 8-bit colour at a size fit to look at, and its (x, y) scale."""
    level = next((level for level in reversed(levels) if max(level.shape[:2]) >= _LONGEST_SIDE), levels[0])
    step = math.ceil(max(level.shape[:2]) / _LONGEST_SIDE)
    band = _ROWS_AT_ONCE * step
    middle = min(step // 2, min(level.shape[:2]) - 1)
    rows = range(middle, level.shape[0], band)
    pixels = np.concatenate([level[top : top + band : step, middle::step] for top in rows])
    if pixels.ndim == 3 and pixels.shape[2] != 3:
        pixels = pixels.mean(axis=2)
    if pixels.dtype != np.uint8:
        finite = pixels[np.isfinite(pixels)]
        limits = np.percentile(finite, (0.1, 99.9)) if finite.size else (0, 1)
        pixels = np.nan_to_num(np.interp(pixels, limits, (0, 255))).astype(np.uint8)
    scale = np.divide(level.shape[1::-1], levels[0].shape[1::-1]) / step
    return Image.fromarray(pixels).convert("RGB"), scale


def _save(overlay: Image.Image, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    overlay.save(path, quality=85)
