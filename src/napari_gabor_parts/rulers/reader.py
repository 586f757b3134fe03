"""Learning rulers from images of known scale, and reading them in others."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Pixels
from ..errors import DoubtfulScaleError, ImageError
from ..io.images import MICROMETRES, Loader, read_image
from ..labels import ImageRef, Scale
from ..progress import Progress, silent
from .graduations import Graduation, borne_out, graduations_in
from .looks import Look, look_of
from .matching import Reading, best_reading
from .runs import Run, find_runs
from .sampling import Octaves
from .specimens import Specimens, apart_from, is_usual, size_of

Locator = Callable[[ImageRef, Pixels], Specimens]

_MOST_KNOWN = 20


@dataclass(frozen=True, eq=False)
class Rulers:
    """What `learn_rulers` saw. It is false if that was no ruler.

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
        reading = best_reading(_survey(image, specimens), self.graduations) if self else None
        if reading is None or self._is_plausible(reading.scale.per_pixel, size_of(specimens)):
            return reading
        if raise_doubt:
            raise DoubtfulScaleError(f"{reading.scale.per_pixel:.4g} {reading.scale.unit} a pixel is a doubtful scale.")
        return None

    def _is_plausible(self, per_pixel: float, size: float | None) -> bool:
        if size and self.sizes:
            return is_usual(size * per_pixel, self.sizes)
        return len(self.scales) < 3 or is_usual(per_pixel, self.scales)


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

    Returns
    -------
    Rulers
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
            seen[image] = dict(graduations_in(_survey(pixels, specimens), scale))
            if size := size_of(specimens):
                sizes.append(size * scale.per_pixel)
        except ImageError as error:
            notes.append(str(error))
    graduations, conflicts = borne_out(seen)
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


def _survey(image: Pixels, specimens: Specimens) -> dict[Run, Look]:
    octaves = Octaves(image)
    return {run: look_of(octaves, run) for run in apart_from(specimens, find_runs(octaves))}


def _spread(known: Mapping[ImageRef, Scale]) -> dict[ImageRef, Scale]:
    """Some from all over the range of scales. Metric ones take the unit of the first, so that 1 cm is 10 mm."""
    unit = next((scale.unit for scale in known.values() if scale.unit in MICROMETRES), "")
    scales = dict(known)
    for image, scale in known.items():
        if scale.unit in MICROMETRES:
            scales[image] = Scale(scale.per_pixel * MICROMETRES[scale.unit] / MICROMETRES[unit], unit)
    ranked = sorted(scales.items(), key=lambda item: item[1].per_pixel)
    return dict(ranked[round(at)] for at in np.linspace(0, len(ranked) - 1, min(len(ranked), _MOST_KNOWN)))
