"""Synthetic lizards, seen from above, whose limbs swing and whose tails bend. Their landmarks are known exactly.

Inside this module a position is a complex number, column + i row, so that a pose is one product.
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from ..arrays import Complexes, Floats
from ..io.image_names import PathLike
from ..labels import Landmarks
from .synthetic import Drawn, write_drawn

# The animal faces up. Lengths are in pixels at scale 1, and angles in radians.
_SNOUT = -62j
_SHOULDERS = -30j
_HIPS = 14j
# Each limb's joints, its root, and the usual angle of each of its two bones, forwards from straight out.
_LIMBS = (("elbow", "hand", _SHOULDERS, (0.1, 0.5)), ("knee", "foot", _HIPS, (-0.1, -0.5)))
_SIDES = {"left": -1, "right": 1}
_BONES = 24, 20
_SWINGS = 0.7, 0.6
_TAIL_LENGTH = 64
_TAIL_JOINTS = 12
_TAIL_BEND = 1.5
_TOE_LENGTH = 7

_CHAINS = [
    ("snout", "shoulders", "hips", "mid_tail", "tail_tip"),
    *(
        (root, f"{side}_{middle}", f"{side}_{end}")
        for root, (middle, end, *_) in zip(("shoulders", "hips"), _LIMBS, strict=True)
        for side in _SIDES
    ),
]

LANDMARKS = Landmarks(
    tuple(dict.fromkeys(name for chain in _CHAINS for name in chain)),
    skeleton=tuple(link for chain in _CHAINS for link in pairwise(chain)),
    pairs=tuple((f"left_{joint}", f"right_{joint}") for limb in _LIMBS for joint in limb[:2]),
)


def draw_animal(
    seed: int,
    *,
    angle: float | None = None,
    scale: float | None = None,
    shape: tuple[int, int] = (256, 256),
    centre: tuple[float, float] | None = None,
    phase: float = 0.0,
    swing: float = 1.0,
    reach: float = 0.0,
) -> Drawn:
    """Draw one synthetic lizard on mottled ground.

    Parameters
    ----------
    seed : int
        Chooses the individual, its posture and the ground.
    angle : float, optional
        Radians anticlockwise on the screen. By default it faces up, within about 20 degrees.
    scale : float, optional
        1 makes it 140 px long. By default within 10% of that.
    shape : (int, int)
        Rows and columns of the image.
    centre : (float, float), optional
        Row and column of the middle of its back. By default near the middle of the image.
    phase : float
        Radians through its stride. Small steps of it make a film.
    swing : float
        How far the limbs and the tail move, as a share of the usual.
    reach : float
        Turn the left foreleg forwards by this many radians more.

    Returns
    -------
    image : (rows, cols) uint8 array
    points : (13, 2) array
        Row and column of each of `LANDMARKS`, in pixels.
    """
    rng = np.random.default_rng([seed, 2])
    usual_angle = rng.uniform(-0.35, 0.35)
    usual_scale = rng.uniform(0.9, 1.1)
    usual_middle = complex(shape[1], shape[0]) / 2 + complex(*rng.uniform(-0.05, 0.05, 2)) * min(shape)
    scale = usual_scale if scale is None else scale
    turn = scale * np.exp(-1j * (usual_angle if angle is None else angle))
    middle = usual_middle if centre is None else complex(centre[1], centre[0])

    build = rng.normal(1, 0.025, 3)
    trunk = middle + turn * build * np.array([_SNOUT, _SHOULDERS, _HIPS])
    tail = trunk[2] + turn * _tail(swing * np.sin(phase + rng.uniform(0, 2 * np.pi, 2)))
    limbs: list[Complexes] = []
    for _, _, root, usual in _LIMBS:
        for side in _SIDES.values():
            bends = usual + swing * np.multiply(_SWINGS, np.sin(phase + rng.uniform(0, 2 * np.pi, 2)))
            bends[0] += 0 if limbs else reach
            limbs.append(trunk[1 if root == _SHOULDERS else 2] + turn * _limb(bends, side))

    ground = 150 + 60 * gaussian_filter(rng.standard_normal(shape, np.float32), 3)
    _paint(ground, trunk, tail, limbs, scale, rng.uniform(60, 90))
    image = gaussian_filter(ground, 0.7) + 3 * rng.standard_normal(shape, np.float32)
    points = np.concatenate([trunk, tail[[_TAIL_JOINTS // 2, -1]], *(limb[1:] for limb in limbs)])
    return image.clip(0, 255).round().astype(np.uint8), np.column_stack([points.imag, points.real])


def write_animals(folder: PathLike, count: int, *, first_seed: int = 0) -> Path:
    """Write synthetic lizards and their labels, as `synthetic.write_sample` does wings."""
    return write_drawn(folder, "lizard", LANDMARKS, draw_animal, range(first_seed, first_seed + count))


def _tail(bends: Floats) -> Complexes:
    """Its joints, from the hips. The two `bends`, in -1..1, curl it into a C and into an S."""
    along = np.linspace(0, 1, _TAIL_JOINTS)
    headings = _TAIL_BEND * (bends[0] * along + 0.25 * bends[1] * np.sin(2 * np.pi * along))
    return np.append(0, np.cumsum(1j * np.exp(1j * headings))) * _TAIL_LENGTH / _TAIL_JOINTS


def _limb(bends: Floats, side: int) -> Complexes:
    """Its root at 0, its middle joint and its end."""
    joints = np.append(0, np.cumsum(_BONES * np.exp(-1j * np.cumsum(bends))))
    return side * joints.real + 1j * joints.imag


def _paint(image: Floats, trunk: Complexes, tail: Complexes, limbs: list[Complexes], scale: float, skin: float) -> None:
    def stroke(start: complex, end: complex, radii: tuple[float, float], shade: float = skin) -> None:
        _stroke(image, start, end, np.multiply(radii, scale), shade)

    for root, joint, end in limbs:
        stroke(root, joint, (5, 3.2))
        stroke(joint, end, (3.2, 2.4))
        for spread in (-0.8, 0, 0.8):
            stroke(end, end + (end - joint) * _TOE_LENGTH / _BONES[1] * np.exp(1j * spread), (1.3, 1))
    widths = np.linspace(7, 1.5, len(tail))
    for (start, end), radii in zip(pairwise(tail), pairwise(widths), strict=True):
        stroke(start, end, radii)
    snout, shoulders, hips = trunk
    head = snout + 0.5 * (shoulders - snout)
    belly = (shoulders + hips) / 2
    stroke(snout + 0.1 * (shoulders - snout), head, (3.2, 9.5))
    stroke(head, shoulders, (6, 7))
    stroke(shoulders, belly, (8, 11.5))
    stroke(belly, hips, (11.5, 8))
    eyes = head + (head - snout) * np.array([-0.1 - 0.35j, -0.1 + 0.35j])
    for spot in (*eyes, shoulders, hips):
        stroke(spot, spot, (2.2, 2.2), 215)


def _stroke(image: Floats, start: complex, end: complex, radii: Floats, shade: float) -> None:
    """Paint a tapering line with round ends. Its edge is shared among pixels, which keeps its position exact."""
    margin = radii.max() + 2
    ends = np.array([[start.imag, start.real], [end.imag, end.real]])
    top, left = np.maximum(ends.min(axis=0) - margin, 0).astype(int)
    bottom, right = np.maximum(ends.max(axis=0) + margin, 0).astype(int)
    window = image[top:bottom, left:right]
    rows, cols = np.indices(window.shape)
    offsets = cols + left + 1j * (rows + top) - start
    along = np.clip((offsets * np.conj(end - start)).real / (abs(end - start) ** 2 + 1e-12), 0, 1)
    cover = np.clip(radii[0] + along * (radii[1] - radii[0]) - abs(offsets - along * (end - start)) + 0.5, 0, 1)
    window += cover * (shade - window)
