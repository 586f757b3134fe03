"""Learning rulers from pictures of known scale, and reading them in others."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..arrays import Floats, Pixels
from ..errors import ImageError
from ..io.images import MICROMETRES, Loader, read_image
from ..labels import ImageRef, Scale
from ..progress import Progress, silent
from .looks import FEWEST_FOR_ALTERNATION, Look, look_of, similarity
from .runs import Run, find_runs
from .sampling import Octaves

MOST_KNOWN = 20
"""How many pictures are learnt from."""
_LOOKS_PER_PERIOD = 4
# What is learnt. A card's first and last blocks border on its margin, and so are less like the others.
_BLOCK_LIKENESS = 0.8
_TICK_LIKENESS = 0.85
_FEWEST_TICKS = 6
_ENOUGH_REPEATS = 10
# Similarities: the least that counts for a scale, the least that a reading needs, and its lead over any other scale.
_PLAUSIBLE = 0.7
_CONVINCING = 0.82
_LEAD = 0.07
# Two lengths are the same, but for perspective and a person's clicks, if their logarithms differ by less.
_SAME_LENGTH = 0.08


@dataclass(frozen=True, eq=False)
class Graduation:
    """One row of marks on a known ruler: its look, and the real `period` of its marks in `unit`.

    `repeats` is how many marks that period was measured over.
    """

    look: Look
    period: float
    unit: str
    repeats: int


@dataclass(frozen=True, eq=False)
class Reading:
    """The scale that a picture's ruler gives.

    Attributes
    ----------
    scale : Scale
    line : (2, 2) array
        Row and column of both ends of the stretch of ruler that was recognised best.
    """

    scale: Scale
    line: Floats


@dataclass(frozen=True)
class _Vote:
    """The scale that a picture has if one of its runs is a known graduation."""

    run: Run
    graduation: Graduation
    similarity: float

    @property
    def per_pixel(self) -> float:
        return self.graduation.period / self.run.period

    @property
    def is_convincing(self) -> bool:
        """A ruler that was learnt from many ticks is never read from a few, though those still count as a rival."""
        fewest = min(self.graduation.repeats / 2, _ENOUGH_REPEATS)
        if not self.graduation.look.is_of_blocks:
            fewest = max(fewest, FEWEST_FOR_ALTERNATION)
        return self.similarity > _CONVINCING and self.run.repeats >= fewest

    def agrees_with(self, other: "_Vote") -> bool:
        return self.graduation.unit == other.graduation.unit and _same(self.per_pixel, other.per_pixel)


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
        if not self:
            return None
        votes = [
            _Vote(run, known, alike)
            for run, look in _survey(image)
            for known in self.graduations
            if (alike := similarity(look, known.look)) > _PLAUSIBLE
        ]
        return _elect(votes)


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
            learnt[image] = list(_graduations(_survey(load(image)), scale))
        except ImageError as error:
            notes.append(str(error))
    if bare := [image for image, found in learnt.items() if not found]:
        notes.append(
            f"known pictures that show no row of even marks, such as {bare[0].path.name}, teach nothing ({len(bare)})"
        )
    for one, other in combinations(learnt, 2):
        if _contradict(learnt[one], learnt[other]):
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
    return [ranked[round(at)] for at in np.linspace(0, len(ranked) - 1, min(len(ranked), MOST_KNOWN))]


def _graduations(seen: list[tuple[Run, Look]], scale: Scale) -> Iterator[Graduation]:
    """A few looks for each period in one picture. Perspective is averaged out over all the runs of that period."""
    left = [(run, look) for run, look in seen if _is_printed(run, look)]
    left.sort(key=lambda pair: -pair[0].repeats * pair[0].likeness)
    while left:
        period = left[0][0].period
        alike = [(run, look) for run, look in left if _same(run.period, period)]
        left = [(run, look) for run, look in left if not _same(run.period, period)]
        mean = float(np.average([run.period for run, _ in alike], weights=[run.repeats**2 for run, _ in alike]))
        for run, look in alike[:_LOOKS_PER_PERIOD]:
            yield Graduation(look, mean * scale.per_pixel, scale.unit, run.repeats)


def _is_printed(run: Run, look: Look) -> bool:
    """A few even lines may be the veins of a wing, but a few even blocks are a scale card."""
    if look.is_of_blocks:
        return run.likeness >= _BLOCK_LIKENESS
    return run.likeness >= _TICK_LIKENESS and run.repeats >= _FEWEST_TICKS


def _contradict(these: list[Graduation], those: list[Graduation]) -> bool:
    """Whether two pictures' marks look alike, and none that do have the same length."""
    pairs = [(one, other) for one in these for other in those if similarity(one.look, other.look) > _CONVINCING]
    return bool(pairs) and not any(one.unit == other.unit and _same(one.period, other.period) for one, other in pairs)


def _elect(votes: list[_Vote]) -> Reading | None:
    """The scale with the most support, if it is convincing and well ahead of every other."""
    parties = []
    left = sorted(votes, key=lambda vote: -vote.similarity)
    while left:
        parties.append([vote for vote in left if vote.agrees_with(left[0])])
        left = [vote for vote in left if not vote.agrees_with(left[0])]
    candidates = [party for party in parties if any(vote.is_convincing for vote in party)]
    if not candidates:
        return None
    winner = max(candidates, key=_support)
    # Marks that were seen well are not put in doubt by a few others somewhere else.
    fewest = min(max(vote.run.repeats for vote in winner) / 2, _ENOUGH_REPEATS)
    rivals = ([vote for vote in party if vote.run.repeats >= fewest] for party in parties if party is not winner)
    if _support(winner) - max(map(_support, rivals), default=0) < _LEAD:
        return None
    best = next(vote for vote in winner if vote.is_convincing)
    weights = [(vote.similarity - _PLAUSIBLE) / (vote.run.repeats**-2 + vote.graduation.repeats**-2) for vote in winner]
    per_pixel = float(np.average([vote.per_pixel for vote in winner], weights=weights))
    ends = best.run.centre + best.run.step * best.run.repeats * np.array([-0.5, 0.5])
    return Reading(Scale(per_pixel, best.graduation.unit), np.column_stack([ends.imag, ends.real]))


def _support(party: list[_Vote]) -> float:
    """Each size of mark counts once, by its best vote, so that a card with two sizes is read by their ratio."""
    counted: list[_Vote] = []
    for vote in party:
        if not any(_same(vote.run.period, other.run.period) for other in counted):
            counted.append(vote)
    return sum(vote.similarity - _PLAUSIBLE for vote in counted)


def _same(length: float, other: float) -> bool:
    return abs(math.log(length / other)) < _SAME_LENGTH
