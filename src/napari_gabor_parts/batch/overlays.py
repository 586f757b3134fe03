"""Results drawn on their images, and a contact sheet of the least sure."""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from ..arrays import Floats, Sliceable
from ..detection import Detection
from ..io.images.folders import OVERLAY_SUFFIX
from ..labels import ImageRef, Landmarks
from ..specimens import mean_confidence
from .inputs import relocated
from .result import Result, Sink

_SHEET_IMAGES = 24
_LONGEST_SIDE = 2000
_ROWS_AT_ONCE = 64
_SHEET_COLUMNS = 4
_CELL = (400, 300)
_CAPTION = 18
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
        """Yield a function that takes results. At the end, the overlays of the least sure are laid on one sheet."""
        worst: list[tuple[float, Result]] = []

        def add(result: Result) -> None:
            if not result.error and not result.is_redundant:
                sureness = (np.nanmin([found.score, mean_confidence(found)]) for found in result.objects.values())
                candidates = [*worst, (float(min(sureness, default=0)), result)]
                worst[:] = heapq.nsmallest(_SHEET_IMAGES, candidates, key=lambda pair: pair[0])

        yield add
        if worst:
            self._draw_sheet([(item.image, f"{sure:.2f}" if item.objects else "none") for sure, item in worst])

    def _draw_sheet(self, worst: Sequence[tuple[ImageRef, str]]) -> None:
        """Lay these images' overlays side by side, each above its name and a remark."""
        width = _CELL[0]
        height = _CELL[1] + _CAPTION
        sheet = Image.new("RGB", (_SHEET_COLUMNS * width, math.ceil(len(worst) / _SHEET_COLUMNS) * height))
        for index, (image, remark) in enumerate(worst):
            cell = Image.new("RGB", (width, height))
            with Image.open(self.path(image)) as overlay:
                cell.paste(ImageOps.pad(overlay, _CELL))
            name = str(ImageRef(relocated(image.path, self.root, Path()), image.frame))
            ImageDraw.Draw(cell).text((3, _CELL[1] + 2), f"{remark}  {name[-50:]}", "white")
            sheet.paste(cell, (index % _SHEET_COLUMNS * width, index // _SHEET_COLUMNS * height))
        _save(sheet, self.folder / f"worst{OVERLAY_SUFFIX}")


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
