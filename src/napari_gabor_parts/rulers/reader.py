"""Learning rulers from pictures of known scale, and reading them in others."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..arrays import Pixels
from ..errors import ImageError
from ..io.images import MICROMETRES, Loader, read_image
from ..labels import ImageRef, Scale
from ..progress import Progress, silent
from .graduations import Graduation, graduations_in
from .looks import Look, look_of
from .matching import Reading, best_reading, contradict
from .runs import Run, find_runs
from .sampling import Octaves

_MOST_KNOWN = 20
"""How many pictures are learnt from."""


@dataclass(frozen=True, eq=False)
class Rulers:
    """What `learn_rulers` saw. It is false if that was no ruler.

    Attributes
    ----------
    graduations : tuple of Graduation
    notes : tuple of str
        On known pictures that show no ruler, or that contradict each other.
    """

    graduations: tuple[Graduation, ...] = ()
    notes: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.graduations)

    def read(self, image: Pixels) -> Reading | None:
        """Find a known ruler in a picture, at any angle and magnification.

        Parameters
        ----------
        image : (rows, cols) or (rows, cols, channels) array

        Returns
        -------
        Reading or None
            None if no ruler is recognised, or if two different scales are about as likely.
        """
        return best_reading(_survey(image), self.graduations) if self else None


def learn_rulers(known: Mapping[ImageRef, Scale], *, load: Loader = read_image, progress: Progress = silent) -> Rulers:
    """Learn the rulers, checkerboards and scale cards in pictures whose scale is known.

    Parameters
    ----------
    known : mapping of ImageRef to Scale
        A picture or two of each kind of ruler. Of more than 20, that many are used, spread over their scales.
    load : callable, optional
        Gives the pixels of an `ImageRef`.
    progress : callable, optional

    Returns
    -------
    Rulers
    """
    chosen = _spread(_in_one_unit(known))
    learnt: dict[ImageRef, list[Graduation]] = {}
    notes = []
    for done, (image, scale) in enumerate(chosen):
        progress("Learning the ruler", done, len(chosen))
        try:
            learnt[image] = list(graduations_in(_survey(load(image)), scale))
        except ImageError as error:
            notes.append(str(error))
    if bare := [image for image, found in learnt.items() if not found]:
        notes.append(
            f"known pictures that show no row of even marks, such as {bare[0].path.name}, teach nothing ({len(bare)})"
        )
    for one, other in combinations(learnt, 2):
        if contradict(learnt[one], learnt[other]):
            notes.append(
                f"the rulers in {one.path.name} and {other.path.name} look alike but differ in length; "
                "check their scales, for no picture that could show either is read"
            )
            break
    return Rulers(tuple(one for found in learnt.values() for one in found), tuple(notes))


def read_rulers(
    rulers: Rulers, images: Sequence[ImageRef], *, load: Loader = read_image, progress: Progress = silent
) -> Iterator[tuple[ImageRef, Reading | ImageError | None]]:
    """Yield each image with its reading, with None if it is not read, or with the error if it cannot be opened.

    Parameters
    ----------
    rulers : Rulers
    images : sequence of ImageRef
    load : callable, optional
        Gives the pixels of an `ImageRef`.
    progress : callable, optional
    """
    for done, image in enumerate(images):
        progress("Reading rulers", done, len(images))
        try:
            yield image, rulers.read(load(image))
        except ImageError as error:
            yield image, error


def _survey(image: Pixels) -> list[tuple[Run, Look]]:
    octaves = Octaves(image)
    return [(run, look_of(octaves, run)) for run in find_runs(octaves)]


def _in_one_unit(known: Mapping[ImageRef, Scale]) -> dict[ImageRef, Scale]:
    """Metric scales in the unit of the first, so that 1 cm and 10 mm are no rivals."""
    unit = next((scale.unit for scale in known.values() if scale.unit in MICROMETRES), "")
    return {
        image: Scale(scale.per_pixel * MICROMETRES[scale.unit] / MICROMETRES[unit], unit)
        if scale.unit in MICROMETRES
        else scale
        for image, scale in known.items()
    }


def _spread(known: Mapping[ImageRef, Scale]) -> list[tuple[ImageRef, Scale]]:
    ranked = sorted(known.items(), key=lambda item: item[1].per_pixel)
    return [ranked[round(at)] for at in np.linspace(0, len(ranked) - 1, min(len(ranked), _MOST_KNOWN))]
