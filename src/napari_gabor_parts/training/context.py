"""Training the context parts: every landmark learns to pick its own place among sampled points of a crop."""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from ..appearance.context import MESH_SPACING, ContextDescriptor, Crop
from ..appearance.perceptron import Adam, Perceptron
from ..arrays import Floats, Integers
from ..compiled import kernel
from ..geometry import Poses
from ..shape.symmetry import Symmetry
from .augmentation import Augmenter, Exemplar

_CROP_SIDE = 128
# In units of the object's size, around all the training shapes.
_CROP_MARGIN = 0.45
_UNITS = 128
_RATE = 0.015
_WARM_UP = 20
# A step has this many crops. Half are fresh, and the others are drawn from the most recent.
_CROPS = 4
_RECENT = 40
# A crop gives this many points. Half are drawn near some of its landmarks, at these deviations in pixels.
_POINTS = 256
_MOST_LANDMARKS = 32
_NEAR = 2.0, 7.5
# In pixels: the deviation of a landmark's target, and of a semilandmark's along its curve.
_TARGET = 1.5
_ALONG = 4.0


def plan_crop(shapes: Floats, symmetry: Symmetry | None) -> Crop:
    """The crop that holds all the (N, L, 2) shapes. That of a symmetric object is its own mirror image."""
    points = shapes[np.isfinite(shapes[..., 0])]
    if symmetry is None:
        axis = np.linalg.eigh(np.cov(points.T))[1][:, 1]
        upright = Poses.turned(np.arctan2(axis[1], axis[0]))
    else:
        upright = Poses.posed(symmetry.reflection.centres / 2, symmetry.reflection.angles / 2, 1.0)
    turned = upright.locate(points)[0]
    low = turned.min(axis=0) - _CROP_MARGIN
    high = turned.max(axis=0) + _CROP_MARGIN
    if symmetry is not None:
        high[1] = max(high[1], -low[1])
        low[1] = -high[1]
    pixel = np.sqrt((high - low).prod()) / _CROP_SIDE
    sides = np.ceil((high - low) / pixel / MESH_SPACING).astype(int) * MESH_SPACING
    corner = (low + high - sides * pixel) / 2
    return Crop(upright.then(Poses.posed(corner[None], 0.0, pixel)), *(sides + 1).tolist())


def train_perceptron(
    crop: Crop,
    descriptor: ContextDescriptor,
    exemplars: Sequence[Exemplar],
    neighbours: Integers,
    steps: int,
    start: Perceptron | None = None,
) -> Iterator[Perceptron]:
    """Yield the perceptron after each step. `neighbours` are the (L, 2) points between which each one may slide."""
    rng = np.random.default_rng(0)
    augmenter = Augmenter(crop, exemplars, rng)
    count = len(neighbours)
    length = descriptor.length(len(exemplars[0].pyramid.pixels))
    adam = Adam(start or Perceptron.untrained(length, _UNITS, count, rng))
    recent: deque[tuple[list[Floats], Floats]] = deque(maxlen=_RECENT)
    vectors = np.empty((_CROPS * _POINTS, length), np.float32)
    log_weights = np.empty((_CROPS, _POINTS, 1), np.float32)
    targets = np.empty((_CROPS, _POINTS, count), np.float32)
    for step in range(steps):
        for slot, block in enumerate(np.split(vectors, _CROPS)):
            if slot % 2 == 0:
                pixels, places = augmenter.draw()
                recent.append((descriptor.fields(pixels), places))
            fields, places = recent[rng.integers(len(recent)) if slot % 2 else -1]
            points, chosen = _draw_points(places, crop, rng)
            descriptor.describe(fields, points, block)
            _weigh(points, places, chosen, neighbours, crop.rows * crop.cols, log_weights[slot, :, 0], targets[slot])
        perceptron = adam.perceptron
        activations = perceptron.activations(vectors)
        scores = (activations @ perceptron.output).reshape(targets.shape)
        slopes = cross_entropy_gradient(scores + log_weights, targets).reshape(-1, count)
        rate = _RATE * min((step + 1) / _WARM_UP, 1, 2 * (1 - step / steps))
        adam.step(perceptron.gradient(vectors, activations, slopes), rate)
        yield perceptron


def cross_entropy_gradient(scores: Floats, targets: Floats) -> Floats:
    """The gradient for (..., points, L) scores under a softmax over the points. All-zero targets add nothing."""
    # The floor keeps exp from making subnormal numbers, which are slow.
    shares = np.exp(np.maximum(scores - scores.max(axis=-2, keepdims=True), -30))
    shares *= targets.sum(axis=-2, keepdims=True) / shares.sum(axis=-2, keepdims=True)
    return shares - targets


def _draw_points(places: Floats, crop: Crop, rng: np.random.Generator) -> tuple[Integers, Integers]:
    """(_POINTS, 2) pixels, and the landmarks that some of them were drawn near."""
    chosen = rng.permutation(np.flatnonzero(np.isfinite(places[:, 0])))[:_MOST_LANDMARKS]
    points = rng.random((_POINTS, 2)) * (crop.rows, crop.cols) - 0.5
    each = _POINTS // (4 * len(chosen)) if len(chosen) else 0
    near = places[chosen] + rng.standard_normal((2, each, len(chosen), 2)) * np.reshape(_NEAR, (2, 1, 1, 1))
    points[: near.size // 2] = near.reshape(-1, 2)
    return np.minimum(np.maximum(np.rint(points), 0), (crop.rows - 1, crop.cols - 1)).astype(np.intp), chosen


@kernel
def _weigh(
    points: Integers,
    places: Floats,
    chosen: Integers,
    neighbours: Integers,
    area: int,
    log_weights: Floats,
    targets: Floats,
) -> None:
    """Importance weights that undo the uneven drawing of the points, and each chosen landmark's target on them."""
    each = _POINTS // (4 * len(chosen)) if len(chosen) else 0
    densities = np.full(len(points), (len(points) - 2 * each * len(chosen)) / area)
    targets[:] = 0
    for landmark in chosen:
        before, after = neighbours[landmark]
        tangent = complex(places[after, 0] - places[before, 0], places[after, 1] - places[before, 1])
        tangent = tangent / abs(tangent) if abs(tangent) > 0 else 0j
        for at in range(len(points)):
            offset = complex(points[at, 0] - places[landmark, 0], points[at, 1] - places[landmark, 1])
            square = offset.real**2 + offset.imag**2
            for deviation in _NEAR:
                if square < 16 * deviation**2:
                    densities[at] += each * np.exp(-square / (2 * deviation**2)) / (2 * np.pi * deviation**2)
            along = (offset * tangent.conjugate()).real ** 2
            fall = ((square - along) / _TARGET**2 + along / _ALONG**2) / 2
            if fall < 12:
                targets[at, landmark] = np.exp(-fall)
    for at in range(len(points)):
        log_weights[at] = -np.log(densities[at])
    for landmark in chosen:
        total = 1e-12
        for at in range(len(points)):
            total += targets[at, landmark] / densities[at]
        for at in range(len(points)):
            targets[at, landmark] /= densities[at] * total
