"""A small synthetic study: wings of three species, each photographed beside a ruler at its own magnification.

Inside this module a position is a complex number, column + i row.
"""

import cmath
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from ..arrays import Complexes, Flags, Floats, Pixels
from ..io.image_names import PathLike, absolute
from ..io.label_files import write_labels
from ..io.tables import write_table
from ..labels import ImageRef, Instance, Labels, Scale, Source
from .synthetic import LANDMARKS, draw_specimen

RulerKind = Literal["ticks", "halves", "grid", "checkerboard", "blocks"]
"""31 ticks, every fifth longer; the same with half ticks; graph paper; 10 x 4 squares; or one row of 10 squares."""

SPECIES = {"minor": (2.0, -0.12), "media": (2.4, 0.0), "major": (2.8, 0.12)}
"""The length of each one's wing in mm, and the `vein_shift` of `draw_specimen`."""
# The real period of each kind of ruler in the study, in mm.
_STUDY_RULERS: dict[RulerKind, float] = {"ticks": 0.08, "checkerboard": 0.4}
_WING_PIXELS = 300
_SHAPE = (512, 640)
_PAPER = 235
_INK = 35
_SUBPIXELS = 4
# Half the length and half the width of each kind of card, in periods.
_CARDS = {"ticks": (16, 4), "halves": (16, 4), "grid": (41, 31), "checkerboard": (2.75, 1.25), "blocks": (2.75, 0.5)}


def draw_ruler(image: Pixels, kind: RulerKind, period: float, centre: tuple[float, float], angle: float = 0) -> Pixels:
    """A copy of a grey image with a white ruler at `centre` (row, col), turned by `angle` radians anticlockwise.

    `period` is in pixels, from one tick or black square to the next.
    """
    rows, cols = np.indices(image.shape)
    step = period * cmath.exp(-1j * angle)
    places = np.asarray(cols - centre[1] + 1j * (rows - centre[0])) / step
    half_length, half_width = _CARDS[kind]
    on_card = (abs(places.real) < half_length) & (abs(places.imag) < half_width)
    # Scattered, since a regular grid of samples would round the marks of a level card to its own pitch.
    scatter = np.random.default_rng(0).random((2, int(on_card.sum()), _SUBPIXELS**2))
    within = (np.indices((_SUBPIXELS, _SUBPIXELS)).reshape(2, 1, -1) + scatter) / _SUBPIXELS - 0.5
    ink = np.zeros(image.shape)
    ink[on_card] = _is_inked(kind, places[on_card][:, None] + (within[0] + 1j * within[1]) / step).mean(axis=1)
    card = _PAPER - (_PAPER - _INK) * gaussian_filter(ink, 0.6)
    return np.where(on_card, card, image).round().astype(np.uint8)


def draw_photograph(seed: int) -> tuple[Pixels, Floats, Scale, str]:
    """Draw one wing above a ruler or a checkerboard. Returns the image, the (12, 2) points, the scale and the species.

    The seed chooses the individual and the magnification, and cycles through the species and the two rulers.
    """
    rng = np.random.default_rng([seed, 1])
    species = list(SPECIES)[seed % len(SPECIES)]
    kind = list(_STUDY_RULERS)[seed % len(_STUDY_RULERS)]
    typical_length, vein_shift = SPECIES[species]
    size = rng.uniform(0.85, 1.25)
    scale = Scale(typical_length * rng.normal(1, 0.03) / (size * _WING_PIXELS), "mm")
    wing, points = draw_specimen(seed, scale=size, shape=_SHAPE, centre=(165, 320), vein_shift=vein_shift)
    centre = (rng.uniform(395, 410), rng.uniform(280, 360))
    image = draw_ruler(wing, kind, _STUDY_RULERS[kind] / scale.per_pixel, centre, rng.uniform(-0.1, 0.1))
    return image, points, scale, species


def write_study(folder: PathLike, count: int = 18, *, labelled: int = 6) -> Path:
    """Write photographs named like ``W004.png``, the labels and scales of the first few, and ``specimens.csv``.

    Parameters
    ----------
    folder : path
    count : int
    labelled : int
        How many of them the labels cover.

    Returns
    -------
    Path
        Of the labels file. Tables that are already there are kept, since they may hold the user's edits.
    """
    folder = absolute(folder)
    folder.mkdir(parents=True, exist_ok=True)
    instances = []
    scales = {}
    specimens = [["specimen", "species", "site"]]
    for seed in range(count):
        pixels, points, scale, species = draw_photograph(seed)
        image = ImageRef(folder / f"W{seed:03}.png")
        Image.fromarray(pixels).save(image.path, compress_level=1)
        specimens.append([image.path.stem, species, "coast" if seed % 4 < 2 else "hills"])
        if seed < labelled:
            instances.append(Instance(image, "0", points, (Source.HAND,) * len(points)))
            scales[image] = scale
    if not (folder / "specimens.csv").exists():
        write_table(folder / "specimens.csv", specimens)
    path = folder / "study.labels.csv"
    if not path.exists():
        write_labels(Labels(LANDMARKS, tuple(instances), scales), path)
    return path


def _is_inked(kind: RulerKind, places: Complexes) -> Flags:
    """Whether each place, in periods from the middle of the card, is on a mark."""
    along = places.real
    across = places.imag
    if kind in ("checkerboard", "blocks"):
        is_black = (np.floor(2 * along) + (kind == "checkerboard") * np.floor(2 * across)) % 2 == 0
        return is_black & (abs(along) < 2.5) & (abs(across) < _CARDS[kind][1] - 0.25)
    if kind == "grid":
        return _is_on_line(along) | _is_on_line(across)
    number = np.round(along)
    height = across + _CARDS[kind][1] - 0.5
    length = 3 + 1.2 * (number % 5 == 0) + 1.3 * (number % 10 == 0)
    inked = (abs(along - number) < 0.09) & (height < length)
    if kind == "halves":
        inked |= (abs(along - number) > 0.41) & (height < 1.7)
    return inked & (height > 0) & (abs(along) < 15.2)


def _is_on_line(places: Floats) -> Flags:
    """Of graph paper, on which every fifth line is thicker and every tenth thicker still."""
    number = np.round(places)
    return abs(places - number) < 0.06 + 0.08 * (number % 5 == 0) + 0.1 * (number % 10 == 0)
