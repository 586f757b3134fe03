"""Synthetic fly wings, drawn by code, whose landmarks are known exactly.

Inside this module a position is a complex number, column + i row, so that a pose is one product.
"""

from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter

from ..arrays import Complexes, Floats, Pixels
from ..io.image_names import PathLike, absolute
from ..io.label_files import write_labels
from ..labels import ImageRef, Instance, Labels, Landmarks, Source

Drawn = tuple[Pixels, Floats]
"""An image and its landmarks."""

# The average wing, 100 units from hinge to tip, with its leading edge at the top.
# L2 to L5 are the long veins; acv and pcv, the anterior and posterior cross-veins.
_JUNCTIONS = {
    "humeral": 14 - 9j,
    "costal": 28 - 13.5j,
    "L2_tip": 81 - 15j,
    "L3_tip": 99 - 2j,
    "L4_tip": 96 + 9j,
    "L5_tip": 66 + 25j,
    "anal": 19 + 6j,
    "fork": 22 - 4j,
    "acv_L3": 39 - 3.2j,
    "acv_L4": 39.5 + 2.2j,
    "pcv_L4": 58 + 4.2j,
    "pcv_L5": 56 + 15.5j,
}
_BENDS = {
    "costa_root": 1 - 4j,
    "costa": 54 - 18.5j,
    "apex": 93 - 9.5j,
    "radius_root": -1j,
    "radius": 13 - 3.5j,
    "L1": 22 - 8.5j,
    "L2": 52 - 11j,
    "L3": 70 - 3.8j,
    "L4_root": 20 + 1.5j,
    "cubitus_root": 1 + 2.5j,
    "L6_end": 29 + 16j,
    "margin": 84 + 19.5j,
    "lobe": 37 + 24.5j,
    "lobe_root": 18 + 16j,
    "notch": 13 + 9j,
    "alula": 6 + 10.5j,
}
_LEADING_EDGE = "costa_root humeral costal costa L2_tip apex L3_tip L4_tip"
_TRAILING_EDGE = "L4_tip margin L5_tip lobe lobe_root notch alula cubitus_root"
_CROSS_VEIN = "pcv_L4 pcv_L5"
# Each vein's course, and how dark it is at its start and at its end.
_VEINS = {
    _LEADING_EDGE: (1.9, 0.9),
    _TRAILING_EDGE: (0.45, 0.35),
    "radius_root radius L1 costal": (2.0, 1.1),
    "radius humeral": (0.9, 0.9),
    "radius fork L2 L2_tip": (1.2, 0.8),
    "fork acv_L3 L3 L3_tip": (1.1, 0.9),
    "radius_root L4_root acv_L4 pcv_L4 L4_tip": (0.9, 0.8),
    "cubitus_root anal pcv_L5 L5_tip": (1.3, 0.7),
    "L4_root anal L6_end": (0.9, 0.0),
    "acv_L3 acv_L4": (0.9, 0.9),
    _CROSS_VEIN: (0.9, 0.9),
}
_KNOTS = _JUNCTIONS | _BENDS
_PIXELS_PER_UNIT = 3.0
_SHAPE = (384, 512)

LANDMARKS = Landmarks(
    tuple(_JUNCTIONS),
    skeleton=tuple(line for vein in _VEINS for line in pairwise(knot for knot in vein.split() if knot in _JUNCTIONS)),
)


def draw_specimen(
    seed: int,
    *,
    angle: float | None = None,
    scale: float | None = None,
    mirrored: bool = False,
    shape: tuple[int, int] = _SHAPE,
    centre: tuple[float, float] | None = None,
    vein_shift: float = 0.0,
) -> Drawn:
    """Draw one synthetic wing as a microscope would show it.

    Parameters
    ----------
    seed : int
        Chooses the individual: the same seed gives the same shape in any pose.
    angle : float, optional
        Radians anticlockwise on the screen. By default within about 10 degrees of level.
    scale : float, optional
        1 makes the wing 300 px long. By default within 10% of that.
    mirrored : bool
        Flip the wing left to right before turning it.
    shape : (int, int)
        Rows and columns of the image.
    centre : (float, float), optional
        Row and column of the middle of the wing. By default near the middle of the image.
    vein_shift : float
        Move the posterior cross vein, which joins the last two landmarks, towards the tip by this
        share of the wing's size (the root-mean-square distance of its landmarks from their centre).

    Returns
    -------
    image : (rows, cols) uint8 array
    points : (12, 2) array
        Row and column of each of `LANDMARKS`, in pixels.
    """
    rng = np.random.default_rng(seed)
    knots = _individual(rng, vein_shift)
    usual_angle, usual_scale = _usual_pose(rng)
    middle = complex(shape[1], shape[0]) / 2 + complex(*rng.uniform(-0.05, 0.05, 2)) * min(shape)
    density = np.zeros(shape, np.float32)
    points = _lay_wing(
        density,
        -knots.conj() if mirrored else knots,
        middle if centre is None else complex(centre[1], centre[0]),
        usual_angle if angle is None else angle,
        usual_scale if scale is None else scale,
        rng,
    )
    return _photograph(density, rng), points


def draw_slide(seed: int, grid: tuple[int, int], *, turned: bool = False) -> Drawn:
    """Draw a `grid` of rows and columns of wings, each in a 384 px square, level or else `turned` to any angle.

    The points are (rows * cols, 12, 2), in reading order.
    """
    rng = np.random.default_rng(seed)
    cell = min(_SHAPE)
    density = np.zeros((cell * grid[0], cell * grid[1]), np.float32)
    wings = []
    for row, col in np.ndindex(grid):
        angle, scale = _usual_pose(rng)
        angle += turned * rng.uniform(-np.pi, np.pi)
        middle = cell * complex(col + 0.5, row + 0.5) + complex(*rng.uniform(-12, 12, 2))
        wings.append(_lay_wing(density, _individual(rng, 0.0), middle, angle, scale, rng))
    return _photograph(density, rng), np.array(wings)


def write_sample(folder: PathLike, count: int, *, first_seed: int = 0) -> Path:
    """Write synthetic wings as PNG files, with their labels.

    Parameters
    ----------
    folder : path
    count : int
    first_seed : int
        Of the first wing, as in `draw_specimen`. The others count up from it.

    Returns
    -------
    Path
        Of the labels file. One that is already there is kept, since it may hold the user's edits.
    """
    return write_drawn(folder, "synthetic", LANDMARKS, draw_specimen, range(first_seed, first_seed + count))


def write_drawn(folder: PathLike, stem: str, landmarks: Landmarks, draw: Callable[[int], Drawn], seeds: range) -> Path:
    """Write a PNG file for each seed, and return the path of their labels. Labels that are already there are kept."""
    folder = absolute(folder)
    folder.mkdir(parents=True, exist_ok=True)
    instances = []
    for seed in seeds:
        image, points = draw(seed)
        path = folder / f"{stem}_{seed:03}.png"
        Image.fromarray(image).save(path, compress_level=1)
        instances.append(Instance(ImageRef(path), "0", points, (Source.HAND,) * len(points)))
    path = folder / f"{stem}.labels.csv"
    if not path.exists():
        write_labels(Labels(landmarks, tuple(instances)), path)
    return path


def _usual_pose(rng: np.random.Generator) -> tuple[float, float]:
    return rng.uniform(-0.17, 0.17), rng.uniform(0.9, 1.1)


def _individual(rng: np.random.Generator, vein_shift: float) -> Complexes:
    """One wing's knots, relative to its middle: the average wing, smoothly warped, plus noise at each knot."""
    knots = np.array(list(_KNOTS.values())) - (50 + 3j)
    along = knots.real / 50
    across = knots.imag / 22
    modes = np.array([across, along * across, along**2, np.sin(3 * along)])
    knots += (rng.normal(0, 0.6, (len(modes), 2)) @ [1, 1j]) @ modes
    knots += rng.normal(0, (0.45, 0.15), (len(knots), 2)) @ [1, 1j]
    shift = rng.normal(0, 0.8) + vein_shift * np.std(knots[: len(_JUNCTIONS)])
    knots[_indices(_CROSS_VEIN)] += shift * np.exp(0.2j)
    return knots


def _indices(vein: str) -> list[int]:
    return [list(_KNOTS).index(name) for name in vein.split()]


def _trace(knots: Complexes, vein: str) -> Complexes:
    """Points about half a pixel apart on a smooth curve through a vein's knots."""
    course = knots[_indices(vein)]
    distance = np.append(0, np.cumsum(abs(np.diff(course))))
    return CubicSpline(distance, course, bc_type="natural")(np.arange(0, distance[-1], 0.5))


def _lay_wing(
    density: Floats, knots: Complexes, middle: complex, angle: float, scale: float, rng: np.random.Generator
) -> Floats:
    """Add a wing's optical density to the image, and return its landmarks as (row, col)."""
    unit = _PIXELS_PER_UNIT * scale
    knots = middle + knots * unit * np.exp(-1j * angle)
    top, left = (max(0, int(axis.min() - 8 * unit)) for axis in (knots.imag, knots.real))
    bottom, right = (max(0, int(axis.max() + 8 * unit)) for axis in (knots.imag, knots.real))
    window = density[top:bottom, left:right]
    if window.size:
        window += _wing_density(knots - complex(left, top), window.shape, unit, rng)
    return np.column_stack([knots.imag, knots.real])[: len(_JUNCTIONS)]


def _wing_density(knots: Complexes, shape: tuple[int, ...], unit: float, rng: np.random.Generator) -> Floats:
    pigment = rng.uniform(0.75, 1.2)
    width = rng.uniform(0.3, 0.42) * unit
    tint = rng.uniform(0.1, 0.22)
    curves = {vein: _trace(knots, vein) for vein in _VEINS}
    ink = np.concatenate([np.linspace(*_VEINS[vein], len(curve)) for vein, curve in curves.items()])
    veins = _dots(np.concatenate(list(curves.values())), pigment * width * ink, shape)

    membrane = Image.new("F", (shape[1], shape[0]))
    outline = np.concatenate([curves[_LEADING_EDGE], curves[_TRAILING_EDGE]])[::4]
    ImageDraw.Draw(membrane).polygon([(round(z.real), round(z.imag)) for z in outline], fill=tint)
    hairs = 1 + 0.45 * width * rng.standard_normal(shape, np.float32)
    return gaussian_filter(veins + np.asarray(membrane) * hairs, width, mode="constant")


def _dots(positions: Complexes, weights: Floats, shape: tuple[int, ...]) -> Floats:
    """Share each weight among the four nearest pixels, which keeps its position exact."""
    image = np.zeros(shape, np.float32)
    for down, right in np.ndindex(2, 2):
        rows = np.floor(positions.imag).astype(int) + down
        cols = np.floor(positions.real).astype(int) + right
        shares = weights * (1 - abs(positions.imag - rows)) * (1 - abs(positions.real - cols))
        inside = (rows >= 0) & (rows < shape[0]) & (cols >= 0) & (cols < shape[1])
        np.add.at(image, (rows[inside], cols[inside]), shares[inside])
    return image


def _photograph(density: Floats, rng: np.random.Generator) -> Pixels:
    """The image of an optical density, with uneven light, dust and sensor noise."""
    rows, cols = density.shape
    specks = rng.uniform(0, (cols, rows), (density.size // 8000, 2)).view(complex).ravel()
    dust = gaussian_filter(_dots(specks, rng.exponential(5, len(specks)), density.shape), 1.4)
    lamp = rng.uniform(185, 225) + rng.normal(0, 6, (2 + rows // 256, 2 + cols // 256)).astype(np.float32)
    light = np.asarray(Image.fromarray(lamp).resize((cols, rows), Image.Resampling.BICUBIC))
    image = light * np.exp(-density - dust) + 3 * rng.standard_normal(density.shape, np.float32)
    return image.clip(0, 255).round().astype(np.uint8)
