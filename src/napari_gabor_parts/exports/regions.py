"""Reading the images of the objects, and finding the pixels that belong to each."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import pairwise

import numpy as np
import scipy

from ..arrays import Flags, Floats, Integers, Sliceable, finite_mean
from ..curves import length_of, traced_line
from ..errors import ImageError, LabelsError
from ..io.images import ImageFile, open_image
from ..labels import ImageRef, Instance, Labels, Landmarks
from ..specimens import holds_object
from .options import TableOptions

MAX_PIXELS = 200_000_000
"""In one crop, region or label image."""
_WIDTH_OF_LENGTH = 0.05
# A band this wide has no gaps at any angle.
_NARROWEST = 1.5

Window = tuple[slice, slice]


class PixelReader(ExitStack):
    """Opens one file at a time and keeps the last image. `errors` holds those of the images that `each` skipped."""

    def __init__(self, options: TableOptions) -> None:
        super().__init__()
        self._options = options
        self._file: ImageFile | None = None
        self._last: dict[tuple[ImageRef, int | None], Sliceable] = {}
        self.errors: dict[ImageRef, ImageError] = {}

    @property
    def channel_names(self) -> Sequence[str]:
        """Of the last image."""
        return self._file.stacks[0].channel_names if self._file else ()

    def read(self, instance: Instance) -> Sliceable:
        """An object's image, in the focal plane that it was found in. It is valid until the next is read."""
        stated = instance.columns.get("plane", "")
        place = (instance.image, int(stated) if stated.isdecimal() else None)
        if place not in self._last:
            self._last.clear()
            self._last[place] = self._load(*place)
        return self._last[place]

    def each(self, labels: Labels, indices: Iterable[int], stage: str) -> Iterator[tuple[int, Sliceable]]:
        """The index and image of each of these objects whose image can be read. It is an error if none can."""
        images = {at: labels.instances[at].image for at in indices}
        for done, at in enumerate(sorted(images, key=lambda at: (images[at].path, images[at].frame or 0))):
            self._options.progress(stage, done, len(images))
            try:
                if images[at] not in self.errors:
                    yield at, self.read(labels.instances[at])
            except ImageError as error:
                self.errors[images[at]] = error
        if images and self.errors.keys() >= set(images.values()):
            raise self.errors[next(iter(images.values()))]

    def _load(self, image: ImageRef, plane: int | None) -> Sliceable:
        if self._options.load:
            return self._options.load(image)
        if self._file is None or self._file.path != image.path:
            self._file = None
            self.close()
            self._file = self.enter_context(open_image(image.path, plane=self._options.plane))
        number = image.frame or 0
        if plane is not None and self._file.depth(number) > 1:
            return self._file.frame(number, plane).levels[0]
        return self._file.frame(number).levels[0]


def mean_intensities(labels: Labels, reader: PixelReader, width: float | None) -> dict[str, Floats]:
    """(N,) the mean stored value within each object, by a heading with the channel's name or number."""
    means: dict[str, Floats] = defaultdict(lambda: np.full(len(labels.instances), np.nan))
    objects = [at for at, instance in enumerate(labels.instances) if holds_object(instance)]
    for at, image in reader.each(labels, objects, "Measuring intensities"):
        window, mask = _region(labels.instances[at], labels.landmarks, image.shape, width)
        if mask.any():
            values = finite_mean(np.atleast_3d(image[window])[mask].astype(float), axis=0)
            names = reader.channel_names
            is_named = len(set(filter(None, names))) == len(names) == len(values)
            for name, value in zip(names if is_named else range(len(values)), values, strict=True):
                means[f"mean_{name}"][at] = value
    return means


def label_image(
    landmarks: Landmarks, instances: Sequence[Instance], shape: tuple[int, ...], *, width: float | None = None
) -> Integers:
    """Paint the objects of one image, as for a Labels layer.

    An object is what its outlines enclose. Without one, it is a band along its midline if its skeleton is one
    chain or it is only open curves, and otherwise the convex hull of its points. A bare box is filled.

    Parameters
    ----------
    landmarks : Landmarks
    instances : sequence of Instance
    shape : (int, int)
        Rows and columns of the image.
    width : float, optional
        Of the band, in pixels; by default a twentieth of its length. It makes a band of any skeleton.

    Returns
    -------
    (rows, cols) array
        0 for the background, and from 1 up for the `instances` in order. Where two overlap, the smaller shows.
    """
    TableOptions(width=width)  # refuses a bad value
    check_size("label image", shape)
    labelled = np.zeros(shape[:2], np.uint16 if len(instances) < 2**16 else np.uint32)
    regions = {number: _region(instance, landmarks, shape, width) for number, instance in enumerate(instances, 1)}
    for number in sorted(regions, key=lambda number: -regions[number][1].sum()):
        window, mask = regions[number]
        labelled[window][mask] = number
    return labelled


def _region(
    instance: Instance, landmarks: Landmarks, shape: tuple[int, ...], width: float | None
) -> tuple[Window, Flags]:
    """A window of the image, and which of its pixels are the object's, as in `label_image`."""
    polygons, lines = _geometry(instance, landmarks, as_band=width is not None)
    if not polygons and not lines:
        return (slice(0), slice(0)), np.zeros((0, 0), bool)
    reach = max(width or _WIDTH_OF_LENGTH * sum(map(length_of, lines)), _NARROWEST) / 2
    window = _around(np.concatenate([*polygons, *lines]), reach, shape)
    mask = np.zeros([side.stop - side.start for side in window], bool)
    check_size("region", mask.shape)
    corner = np.array([side.start for side in window])
    for polygon in polygons:
        mask |= _filled(polygon - corner, mask.shape)
    for segment in (np.array(pair) - corner for line in lines for pair in pairwise(line)):
        part = _around(segment, reach, mask.shape)
        mask[part] |= _near(segment, reach, part)
    return window, mask


def check_size(what: str, shape: tuple[int, ...]) -> None:
    """Raise if an image of this shape is too large to make."""
    if math.prod(shape[:2]) > MAX_PIXELS:
        raise LabelsError(f"A {what} of {shape[1]} x {shape[0]} is past the limit of {MAX_PIXELS:,} pixels.")


def _geometry(instance: Instance, landmarks: Landmarks, *, as_band: bool) -> tuple[list[Floats], list[Floats]]:
    """The polygons to fill, and the lines to widen."""
    pairs = ((curve, traced_line(instance, curve, landmarks)) for curve in landmarks.curves)
    traced = [(curve, line) for curve, line in pairs if line is not None]
    if outlines := [line for curve, line in traced if curve.closed]:
        return outlines, []
    lines = [line for _, line in traced]
    placed = instance.placed
    if not placed and not lines:
        if instance.box is None:
            return [], []
        (top, left), (bottom, right) = instance.box.round() + np.array([[-0.5], [0.5]])
        return [np.array([(top, left), (top, right), (bottom, right), (bottom, left)])], []

    links = list(filter(set(placed).issuperset, landmarks.links))
    bones = [instance.points[link] for link in links]
    degrees = Counter(end for link in links for end in link)
    is_chain = not lines and len(links) == len(placed) - 1 == len(degrees) - 1 and max(degrees.values()) <= 2
    is_one_curve = len(lines) == 1 and {landmarks.names[at] for at in placed} <= {traced[0][0].start, traced[0][0].end}
    if is_chain or is_one_curve or (as_band and (lines or bones)):
        return [], [*lines, *bones]
    points = np.concatenate([instance.points[placed], *lines])
    with suppress(scipy.spatial.QhullError):
        return [points[scipy.spatial.ConvexHull(points).vertices]], []
    # The points lie on one line.
    return [], [points[np.lexsort(points.T)[[0, -1]]]]


def _filled(polygon: Floats, shape: tuple[int, ...]) -> Flags:
    """The pixels with an odd number of edges to their left. This is quicker than a test of each pixel."""
    ends = np.roll(polygon, -1, axis=0)
    levels = np.arange(shape[0])[:, None]
    rows, edges = np.nonzero((polygon[:, 0] <= levels) != (ends[:, 0] <= levels))
    rise, run = (ends - polygon)[edges].T
    cols = np.ceil(polygon[edges, 1] + (rows - polygon[edges, 0]) * run / rise).clip(0, shape[1]).astype(int)
    crossings = np.zeros((shape[0], shape[1] + 1), bool)
    np.logical_xor.at(crossings, (rows, cols), True)
    return np.logical_xor.accumulate(crossings, axis=1)[:, :-1]


def _near(segment: Floats, reach: float, window: Window) -> Flags:
    """The pixels of a window that lie within `reach` of a (2, 2) straight line."""
    rows, cols = (axis - start for axis, start in zip(np.ogrid[window], segment[0], strict=True))
    rise, run = segment[1] - segment[0]
    along = ((rows * rise + cols * run) / (rise**2 + run**2 or 1)).clip(0, 1)
    return (rows - along * rise) ** 2 + (cols - along * run) ** 2 <= reach**2


def _around(points: Floats, margin: float, shape: tuple[int, ...]) -> Window:
    top, left = np.clip(np.floor(points.min(axis=0) - margin), 0, shape[:2]).astype(int).tolist()
    bottom, right = np.clip(np.ceil(points.max(axis=0) + margin) + 1, 0, shape[:2]).astype(int).tolist()
    return slice(top, bottom), slice(left, right)
