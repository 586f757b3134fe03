"""Data augmentation: each crop is turned, scaled, bent, relit and cluttered, and its limbs are moved."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..appearance.context import MESH_SPACING, Crop
from ..appearance.pyramid import Pyramid
from ..arrays import Floats
from ..compiled import kernel
from ..geometry import Poses, box_around

# Standard deviations. Lengths are in units of the object's size.
_TURN = 0.16
_LOG_SCALE = 0.08
_SHIFT = 0.08
_BEND = 0.13
_LOG_GAMMA = 0.3
_NOISE = 0.05
_CLUTTER = 0.4
# More objects than this overfit less, and get less clutter.
_FEW_OBJECTS = 10
# Each landmark also moves by this share of how it varies, and takes its surroundings along, up to this far.
_OWN_MOTION = 0.2
_OWN_REACH = 0.15, 0.8
_BENDS_ACROSS = 5
# How far beyond its crop an example is kept, as a share of the crop.
_SPARE = 0.25


class Exemplar(NamedTuple):
    """The pixels around one example, its pose in them, and its (L, 2) points in crop pixels."""

    pyramid: Pyramid
    pose: Poses
    points: Floats
    number: int  # of the labelled object, which its mirrored and turned copies share

    @classmethod
    def cut(cls, crop: Crop, pyramid: Pyramid, pose: Poses, points: Floats, number: int = 0) -> "Exemplar":
        frame = pose.then(crop.frame)
        box = box_around(frame.place(crop.mesh.reshape(-1, 2))[0])
        spare = _SPARE * np.ptp(box, axis=0) * [[-1], [1]]
        return cls(pyramid.part(box + spare, float(frame.sizes[0])), pose, frame.locate(points)[0], number)


class Augmenter:
    """Makes distorted crops of some exemplars, taking them in a fresh random order again and again."""

    def __init__(self, crop: Crop, exemplars: Sequence[Exemplar], rng: np.random.Generator) -> None:
        self._crop = crop
        self._exemplars = exemplars
        self._rng = rng
        self._waiting: list[int] = []
        self._last: Floats | None = None
        self._clutter = _CLUTTER * min(_FEW_OBJECTS / len({each.number for each in exemplars}), 1)
        self._unit = 1 / float(crop.frame.sizes[0])
        self._centre = crop.frame.locate(np.zeros((1, 2)))[0, 0]
        self._nodes = crop.mesh.reshape(-1, 2)
        self._bends = _bends(self._nodes)
        points = np.ma.masked_invalid([exemplar.points for exemplar in exemplars])
        self._own_motion = _OWN_MOTION * np.sqrt(points.var(axis=0).mean(axis=1, keepdims=True).filled(0))
        self._noise = rng.standard_normal(2 * crop.rows * crop.cols, np.float32)

    def draw(self) -> tuple[Floats, Floats]:
        """(C, rows, cols) pixels and their (L, 2) points, NaN where a point is missing or has left the crop."""
        self._waiting = self._waiting or self._rng.permutation(len(self._exemplars)).tolist()
        exemplar = self._exemplars[self._waiting.pop()]
        mesh = self._distorted_mesh(exemplar.points)
        pixels = self._relit(self._crop.cut(exemplar.pyramid, exemplar.pose, mesh))
        return self._cluttered(pixels), invert_mesh(mesh, exemplar.points)

    def _distorted_mesh(self, points: Floats) -> Floats:
        rng = self._rng
        turn, log_scale, *shift = rng.standard_normal(4) * (_TURN, _LOG_SCALE, _SHIFT, _SHIFT)
        pose = Poses.posed((self._centre + self._unit * np.array(shift))[None], turn, np.exp(log_scale))
        nodes = pose.place(self._nodes - self._centre)[0]
        nodes += self._bends @ rng.normal(0, _BEND * self._unit, (self._bends.shape[1], 2))
        near, far = np.multiply(_OWN_REACH, self._unit)
        _drag(nodes, points, self._own_motion * rng.standard_normal(points.shape), near, far)
        return nodes.reshape(self._crop.mesh.shape)

    def _relit(self, pixels: Floats) -> Floats:
        rng = self._rng
        first = pixels[0]
        first -= first.min()
        contrast = first.std()
        first += np.float32(1e-3) * contrast
        np.power(first, np.float32(np.exp(rng.normal(0, _LOG_GAMMA))), out=first)
        first *= contrast / (first.std() + np.float32(1e-18))
        start = rng.integers(first.size)
        noise = self._noise[start : start + first.size].reshape(first.shape)
        first += noise * np.float32(rng.normal(0, _NOISE) * contrast)
        return pixels

    def _cluttered(self, pixels: Floats) -> Floats:
        """The crop blended with a displaced copy of the previous one.

        Otherwise the perceptron overfits to specks and textures that no other specimen has.
        """
        rng = self._rng
        centred = pixels - pixels.mean(axis=(1, 2), keepdims=True)
        centred /= centred[0].std() + np.float32(1e-18)
        last = centred if self._last is None else self._last
        self._last = centred
        clutter = np.roll(last[:, ::-1, :: rng.choice([-1, 1])], rng.integers(pixels.shape[1:]), axis=(1, 2))
        return centred + np.float32(rng.normal(0, self._clutter)) * clutter


def _bends(nodes: Floats) -> Floats:
    """(nodes, B) smooth bumps, scaled so that a random sum of them has unit variance."""
    extent = nodes.max(axis=0)
    counts = np.maximum(np.round(_BENDS_ACROSS * extent / np.sqrt(extent.prod())), 2).astype(int)
    centres = np.indices(counts).reshape(2, -1).T / (counts - 1) * extent
    width = np.sqrt(extent.prod()) / (_BENDS_ACROSS + 1)
    bumps = np.exp(-((nodes[:, None] - centres) ** 2).sum(axis=-1) / (2 * width**2))
    return bumps / np.linalg.norm(bumps, axis=1, keepdims=True)


@kernel
def _drag(nodes: Floats, points: Floats, moves: Floats, near: float, far: float) -> None:
    """Move each node with the points around it, by Shepard's interpolation. Those beyond `far` hardly count."""
    for node in nodes:
        total = far**-3
        down = across = 0.0
        for at in range(len(points)):
            square = (node[0] - points[at, 0]) ** 2 + (node[1] - points[at, 1]) ** 2 + near**2
            if not np.isnan(square):
                weight = 1 / (square * np.sqrt(square))
                total += weight
                down += weight * moves[at, 0]
                across += weight * moves[at, 1]
        node[0] += down / total
        node[1] += across / total


@kernel
def invert_mesh(mesh: Floats, points: Floats) -> Floats:
    """The crop pixels that a mesh sends to the (L, 2) points; NaN where there is none."""
    rows, cols, _ = mesh.shape
    out = np.full(points.shape, np.nan)
    for at in range(len(points)):
        wanted = complex(points[at, 0], points[at, 1])
        # In steps of the mesh. A distortion is small, so the point itself is a good start.
        place = wanted / MESH_SPACING
        for _ in range(0 if np.isnan(wanted) else 40):
            row = min(max(int(place.real), 0), rows - 2)
            col = min(max(int(place.imag), 0), cols - 2)
            down = place.real - row
            across = place.imag - col
            miss = wanted
            for below in range(2):
                for right in range(2):
                    share = (down if below else 1 - down) * (across if right else 1 - across)
                    miss -= share * complex(mesh[row + below, col + right, 0], mesh[row + below, col + right, 1])
            if abs(miss) < 0.05:
                if 0 <= place.real <= rows - 1 and 0 <= place.imag <= cols - 1:
                    out[at, 0] = place.real * MESH_SPACING
                    out[at, 1] = place.imag * MESH_SPACING
                break
            place += 0.6 * miss / MESH_SPACING
    return out
