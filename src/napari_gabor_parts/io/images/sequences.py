"""Whether a file's frames are a film, a focal stack or unrelated pages.

Metadata decides where it can. Plain pages say nothing, and ImageJ calls the pages of any stack slices, so there
a few pages are compared.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...arrays import Floats
from ...errors import ImageError
from ...settings import Kind
from .files import ImageFile, open_image
from .stack import Channel, Plane, Stack

_PAIRS_COMPARED = 5
_THUMBNAIL_SIDE = 256
_LARGEST_WINDOW = 4096
# Bands of a thumbnail, each between two Gaussian blurs of these deviations in pixels.
_FINEST = (0.6, 1.5)
_DETAIL = (1, 3)
_LAYOUT = (3, 10)
# Correlations: of the layout in neighbouring planes and in any two; and of the detail in two views of one scene.
_NEXT_PLANE = 0.95
_ANY_PLANE = 0.5
_SAME_SCENE = 0.9
# In a film, the next frame differs by at most this share of what a distant one does.
_NEXT_IS_NEARER = 0.5
# Through a focal stack, the energy of the finest band changes by this factor more than that of the layout.
_CHANGE_OF_FOCUS = 1.5
# Less than this share of a band's mean energy counts as none.
_FAINTEST = 0.01


class Series(NamedTuple):
    """Frames of a file that belong together. A time-lapse of focal stacks is a film."""

    frames: range
    kind: Kind


def series_of(file: ImageFile, kind: Kind | None = None) -> list[Series]:
    """All of a file's frames, in series: one for each scene or position. A `kind` that is given holds for them all."""
    sound = range(sum(stack.count(file.plane) for stack in file.stacks))
    # Some programs write each page of a stack as a scene of its own.
    are_pages = len(sound) == len(file.stacks) and len({stack.levels[0].shape for stack in file.stacks}) == 1
    stated = [(sound, None)] if are_pages else list(_stated_series(file))
    series = [Series(frames, kind or known or _kind_by_content(file, frames)) for frames, known in stated]
    # A file that is cut short ends in a frame that cannot be read.
    series[-1] = series[-1]._replace(frames=range(series[-1].frames.start, file.info.frames))
    return series


def focal_stacks(path: Path, *, channel: Channel = None, plane: Plane = None) -> list[range]:
    """The frames of each focal stack in a file, or of the one that `plane` makes a picture of."""
    try:
        with open_image(path, channel=channel, plane=plane) as file:
            if file.focal_frame is not None:
                return [range(file.info.planes)]
            return [frames for frames, kind in series_of(file) if kind == "focal"]
    except ImageError:
        return []


def is_film(path: Path) -> bool:
    """Whether a file's frames follow each other in time. Frames that have no readable file are taken to."""
    try:
        return _is_film(path, path.stat().st_mtime_ns)
    except (OSError, ImageError):
        return True


@lru_cache(maxsize=256)
def _is_film(path: Path, modified: int) -> bool:
    with open_image(path) as file:
        return any(series.kind == "film" for series in series_of(file))


def _stated_series(file: ImageFile) -> Iterator[tuple[range, Kind | None]]:
    start = 0
    for stack in file.stacks:
        length, kind = _innermost(stack, stack.frame_axes(file.plane))
        stop = start + stack.count(file.plane)
        yield from ((range(first, first + length), kind) for first in range(start, stop, length))
        start = stop


def _innermost(stack: Stack, frame_axes: dict[int, int]) -> tuple[int, Kind | None]:
    """The length of the axis along which consecutive frames run, and the kind that its letter shows."""
    at = max((at for at, length in frame_axes.items() if length > 1), default=None)
    if at is None:
        return 1, "pages"
    kinds: dict[str, Kind] = {"T": "film", "Z": "focal"}
    return frame_axes[at], None if stack.axes[at] in stack.doubtful_axes else kinds.get(stack.axes[at])


def _kind_by_content(file: ImageFile, frames: range) -> Kind:
    if len(frames) == 1:
        return "pages"
    starts = np.unique(np.linspace(frames[0], frames[-1] - 1, _PAIRS_COMPARED).round().astype(int)).tolist()
    neighbours = [(start, start + 1) for start in starts]
    try:
        pictures = {number: _thumbnail(file, number) for number in sorted(set(chain(*neighbours)))}
    except ImageError:  # a search reports the frames that cannot be read
        return "pages"
    if _is_focal(pictures, neighbours):
        return "focal"
    return "film" if _is_ordered(pictures, neighbours) else "pages"


def _is_focal(pictures: dict[int, Floats], neighbours: list[tuple[int, int]]) -> bool:
    """Defocus takes away the finest detail and leaves the layout. Motion does the opposite."""
    layouts = _band(pictures, _LAYOUT)
    alike = {(one, other): _correlation(layouts[one], layouts[other]) for one, other in combinations(pictures, 2)}
    if min(alike.values()) < _ANY_PLANE or np.median([alike[pair] for pair in neighbours]) < _NEXT_PLANE:
        return False
    # This is judged place by place, since objects at different depths keep the sum of all detail steady.
    finest = _local_energy(_band(pictures, _FINEST))
    coarse = _local_energy(layouts)
    change = np.ptp(np.log(finest), axis=0) - np.ptp(np.log(coarse), axis=0)
    return bool(np.average(change, weights=coarse.min(axis=0)) > math.log(_CHANGE_OF_FOCUS))


def _local_energy(bands: dict[int, Floats]) -> Floats:
    """(pictures, rows, cols), above 0."""
    from scipy.ndimage import gaussian_filter

    energy = gaussian_filter(np.square(list(bands.values())), _LAYOUT[1], axes=(1, 2))
    return energy + _FAINTEST * energy.mean()


def _is_ordered(pictures: dict[int, Floats], neighbours: list[tuple[int, int]]) -> bool:
    """Whether each page shows the scene of the last, or at least is far more like it than like distant ones."""
    details = _band(pictures, _DETAIL)
    if np.median([_best_correlation(details[one], details[other]) for one, other in neighbours]) > _SAME_SCENE:
        return True
    layouts = _band(pictures, _LAYOUT)
    differences = {(one, other): np.std(layouts[one] - layouts[other]) for one, other in combinations(pictures, 2)}
    near = [differences[pair] for pair in neighbours]
    distant = [difference for (one, other), difference in differences.items() if other - one > 2]
    return bool(distant and np.median(near) <= _NEXT_IS_NEARER * np.median(distant))


def _band(pictures: dict[int, Floats], blurs: tuple[float, float]) -> dict[int, Floats]:
    from scipy.ndimage import gaussian_filter  # slow to import, and single pictures do without

    less, more = blurs
    return {number: gaussian_filter(each, less) - gaussian_filter(each, more) for number, each in pictures.items()}


def _thumbnail(file: ImageFile, number: int) -> Floats:
    """A frame in grey, averaged down. Of a slide, only the middle is read."""
    level = file.frame(number).levels[-1]
    top, left = (max(side - _LARGEST_WINDOW, 0) // 2 for side in level.shape[:2])
    pixels = np.atleast_3d(level[top : top + _LARGEST_WINDOW, left : left + _LARGEST_WINDOW])
    step = min(math.ceil(math.sqrt(math.prod(pixels.shape[:2])) / _THUMBNAIL_SIDE), *pixels.shape[:2])
    rows, cols = (side // step for side in pixels.shape[:2])
    blocks = pixels[: rows * step, : cols * step].reshape(rows, step, cols, -1)
    return np.nan_to_num(blocks.mean(axis=(1, 3), dtype=float), posinf=0, neginf=0)


def _correlation(one: Floats, other: Floats) -> float:
    return float(np.mean((one - one.mean()) * (other - other.mean())) / (one.std() * other.std() or 1))


def _best_correlation(one: Floats, other: Floats) -> float:
    """Over all shifts of two pictures whose means are 0, since a camera or stage may drift."""
    products = np.fft.irfft2(np.fft.rfft2(one) * np.fft.rfft2(other).conj(), one.shape)
    return float(products.max() / (np.linalg.norm(one) * np.linalg.norm(other) or 1))
