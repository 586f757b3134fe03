"""Learning rulers from images of known scale, and reading them in others."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Pixels
from ..detection import Detection
from ..errors import DoubtfulScaleError, ImageError
from ..io.images import MICROMETRES, Loader, read_image
from ..labels import ImageRef, Instance, Scale
from ..places import outline_points
from ..progress import Progress, silent
from .descriptors import Descriptor, describe
from .graduations import Graduation, Reading, best_reading, consistent, graduations_in
from .proposals import Octaves
from .runs import Run, find_runs, same_length

Specimens = Sequence[Instance | Detection]
Locator = Callable[[ImageRef, Pixels], Specimens]

_MOST_KNOWN = 20
_DIRECTIONS = np.exp(2j * np.pi * np.arange(32) / 32)
_BODY_REACH = 0.3  # in diameters, how far a specimen may reach beyond its outermost points


@dataclass(frozen=True, eq=False)
class Rulers:
    """What `learn_rulers` learnt. It is false if it found no ruler.

    Attributes
    ----------
    graduations : tuple of Graduation
    notes : tuple of str
        On known images that show no ruler, or that contradict each other.
    sizes, scales : tuple of float
        The real diameters of the specimens in the known images, and the real lengths of their pixels.
    """

    graduations: tuple[Graduation, ...] = ()
    notes: tuple[str, ...] = ()
    sizes: tuple[float, ...] = ()
    scales: tuple[float, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.graduations)

    def read(self, image: Pixels, specimens: Specimens = (), *, raise_doubt: bool = False) -> Reading | None:
        """Find a known ruler in an image, at any angle.

        Parameters
        ----------
        image : (rows, cols) or (rows, cols, channels) array
        specimens : sequence of Detection or Instance, optional
            Those in the image. No marks on them are read, and the scale must give them a size like the known ones'.
            Without them, the scale itself must be like the known ones, if there are three or more.
        raise_doubt : bool
            Whether a scale that fails that check raises `DoubtfulScaleError`, in place of giving None.

        Returns
        -------
        Reading or None
            None if no ruler is recognised, or if two different scales are about as likely.
        """
        reading = best_reading(_described_runs(image, specimens), self.graduations) if self else None
        if reading is None:
            return None
        if (size := _size_of(specimens)) and self.sizes:
            is_plausible = _is_usual(size * reading.scale.per_pixel, self.sizes)
        else:
            is_plausible = len(self.scales) < 3 or _is_usual(reading.scale.per_pixel, self.scales)
        if is_plausible:
            return reading
        if raise_doubt:
            raise DoubtfulScaleError(f"{reading.scale.per_pixel:.4g} {reading.scale.unit} a pixel is a doubtful scale.")
        return None


def learn_rulers(
    known: Mapping[ImageRef, Scale],
    *,
    locate: Locator | None = None,
    load: Loader = read_image,
    progress: Progress = silent,
) -> Rulers:
    """Learn the rulers, checkerboards and scale cards in images whose scale is known.

    Parameters
    ----------
    known : mapping of ImageRef to Scale
        An image or two of each kind of ruler. Of more than 20, that many are used, spread over their scales.
    locate : callable, optional
        Gives the specimens in an image, from its `ImageRef` and its pixels. See `Rulers.read`.
    load : callable, optional
        Gives the pixels of an `ImageRef`.
    progress : callable, optional
    """
    chosen = _spread(known)
    seen = {}
    sizes = []
    notes = []
    for done, (image, scale) in enumerate(chosen.items()):
        progress("Learning the ruler", done, len(chosen))
        try:
            pixels = load(image)
            specimens = locate(image, pixels) if locate else ()
            seen[image] = dict(graduations_in(_described_runs(pixels, specimens), scale))
            if size := _size_of(specimens):
                sizes.append(size * scale.per_pixel)
        except ImageError as error:
            notes.append(str(error))
    graduations, conflicts = consistent(seen)
    if not conflicts and (bare := [image for image, rows in seen.items() if rows.keys().isdisjoint(graduations)]):
        notes.append(f"no ruler is recognised in {len(bare)} of the images of known scale, such as {bare[0].path.name}")
    scales = tuple(scale.per_pixel for scale in chosen.values())
    return Rulers(tuple(graduations), (*notes, *conflicts), tuple(sizes), scales)


def read_rulers(
    rulers: Rulers,
    images: Sequence[ImageRef],
    *,
    locate: Locator | None = None,
    load: Loader = read_image,
    progress: Progress = silent,
) -> Iterator[tuple[ImageRef, Reading | ImageError | None]]:
    """Yield each image with its reading, with None if it is not read, or with an error, such as `DoubtfulScaleError`.

    The options are those of `learn_rulers`.
    """
    for done, image in enumerate(images):
        progress("Reading rulers", done, len(images))
        try:
            pixels = load(image)
            yield image, rulers.read(pixels, locate(image, pixels) if locate else (), raise_doubt=True)
        except ImageError as error:
            yield image, error


def _described_runs(image: Pixels, specimens: Specimens) -> dict[Run, Descriptor]:
    """Without the runs among a specimen's points, or those of the same period close by. Graph paper reaches farther."""
    octaves = Octaves(image)
    runs = find_runs(octaves)
    for hull in _hulls(specimens):
        gaps = {run: ((run.centre / _DIRECTIONS).real - hull).max() for run in runs}
        stripes = [run.period for run in runs if gaps[run] < run.period / 2]
        near = (run for run in runs if gaps[run] < _BODY_REACH * _diameter(hull))
        on_body = {run for run in near if any(same_length(run.period, period) for period in stripes)}
        runs = [run for run in runs if run not in on_body]
    return {run: describe(octaves, run) for run in runs}


def _spread(known: Mapping[ImageRef, Scale]) -> dict[ImageRef, Scale]:
    """Some from all over the range of scales. Metric ones take the unit of the first, so that 1 cm is 10 mm."""
    unit = next((scale.unit for scale in known.values() if scale.unit in MICROMETRES), "")
    scales = dict(known)
    for image, scale in known.items():
        if scale.unit in MICROMETRES:
            scales[image] = Scale(scale.per_pixel * MICROMETRES[scale.unit] / MICROMETRES[unit], unit)
    ranked = sorted(scales.items(), key=lambda item: item[1].per_pixel)
    return dict(ranked[round(at)] for at in np.linspace(0, len(ranked) - 1, min(len(ranked), _MOST_KNOWN)))


def _size_of(specimens: Specimens) -> float | None:
    """The median diameter, in pixels, of the specimens that have at least half of their landmarks."""
    hulls = _hulls([found for found in specimens if 2 * np.isnan(found.points).sum() <= found.points.size])
    return float(np.median([_diameter(hull) for hull in hulls])) if hulls else None


def _is_usual(value: float, known: Sequence[float]) -> bool:
    """Whether a value is in the known range, widened by a factor of 1.8 if one is known and 1.25 if ten are."""
    margin = 1.2 * math.exp(0.4 / len(known))
    return min(known) / margin <= value <= max(known) * margin


def _hulls(specimens: Specimens) -> list[Floats]:
    """Each specimen's convex hull, as how far its points, or else its box, reach in each of the directions."""
    outlines = (outline_points(specimen) @ (1j, 1) for specimen in specimens)
    return [(places[:, None] / _DIRECTIONS).real.max(axis=0) for places in outlines if len(np.unique(places)) > 1]


def _diameter(hull: Floats) -> float:
    return float(hull.reshape(2, -1).sum(axis=0).max())
