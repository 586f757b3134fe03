"""Choosing the few coarse parts of the sliding-window template, and their weights."""

import numpy as np
from scipy import linalg

from ..appearance.features import PLANES, GaborFeatures
from ..appearance.gabor import GaborBank, Grid
from ..appearance.pyramid import Pyramid
from ..arrays import Floats, Integers
from ..geometry import Poses
from ..search.propose import Template
from ..settings import TrainSettings
from ..shape.extent import Extent, hull_distance
from .examples import Examples, jittered, scattered
from .gallery import Gallery

_BANK = GaborBank(m=2)
_PART_FEATURES = PLANES * _BANK.n
_LEVEL = 6.0
_MARGIN = 0.8
# Shares of the covariance: the full one against the block-diagonal one, and the positives against the negatives.
_JOINT = 0.6
_OWN = 0.3


def train_template(
    shape: Floats, extent: Extent, gallery: Gallery, examples: Examples, settings: TrainSettings
) -> Template:
    """Linear discriminant analysis, on parts chosen greedily from a lattice over and around the mean `shape`."""
    rng = np.random.default_rng(0)
    features = GaborFeatures(_BANK, settings.features == "complex")
    low = np.floor((shape.min(axis=0) - _MARGIN) * _LEVEL / 2)
    high = np.ceil((shape.max(axis=0) + _MARGIN) * _LEVEL / 2)
    rows, cols = map(int, high - low + 1)
    grid = Grid(rows, cols, 2.0)
    centre = low + high
    cells = np.flatnonzero(hull_distance(shape, (grid.offsets() + centre) / _LEVEL) < _MARGIN)
    positions = np.tile(grid.offsets()[cells] + centre, (_BANK.m, 1))
    bands = np.repeat(np.arange(_BANK.m), len(cells))

    def describe(pyramid: Pyramid, poses: Poses) -> Floats:
        field = features.at(pyramid.channels[0], poses.windows(centre[None] / _LEVEL, _LEVEL), grid)
        return field.reshape(_BANK.m, _PART_FEATURES, -1, len(poses))[:, :, cells].transpose(3, 0, 2, 1)

    images = examples.some_images(most=80)
    copies = max(120 // np.isin(examples.images, images).sum(), 2)  # about 120 positives
    right = []
    wrong = []
    for index in images:
        here = examples.on(index)
        objects = here.poses
        pyramid = gallery[index]
        others = scattered(pyramid, objects, 600 // min(len(images), 15), rng)
        right.append(describe(pyramid, jittered(objects[:40], copies, amount=0.055, rng=rng)))
        wrong.append(describe(pyramid, others)[here.is_wrong(others, extent.samples)])
    positives, negatives = (np.concatenate(blocks).reshape(-1, len(bands), _PART_FEATURES) for blocks in (right, wrong))

    per_round = int(np.clip(len(images) // 2, 8, 16))  # more images support more parts
    chosen, weights = _discriminate(positives, negatives, positions, bands, per_round)
    background = np.array([negatives[:, bands == band].mean(axis=(0, 1)) for band in range(_BANK.m)])
    responses = np.einsum("npd,pd->n", positives[:, chosen] - background[bands[chosen]], weights)
    typical = max(float(np.median(responses)), 1e-9)
    threshold = float(np.clip(np.quantile(responses, 0.02) / typical, 0.3, 0.6))
    weights = weights / typical
    return Template(features, _LEVEL, positions[chosen], bands[chosen], weights, background.ravel(), threshold)


def _discriminate(
    positives: Floats, negatives: Floats, positions: Floats, bands: Integers, per_round: int
) -> tuple[list[int], Floats]:
    """Each round adds the parts, spaced apart, that best explain what those so far do not."""
    means = positives.mean(axis=0), negatives.mean(axis=0)
    shares = np.float32(_OWN / len(positives)), np.float32((1 - _OWN) / len(negatives))
    scatter = np.concatenate(
        [(x - m) * np.sqrt(s) for x, m, s in zip((positives, negatives), means, shares, strict=True)]
    )
    alone = np.array([np.cov(negatives[::4, bands == band].reshape(-1, _PART_FEATURES).T) for band in range(_BANK.m)])
    ridges = 0.1 * np.trace(alone, axis1=1, axis2=2) / _PART_FEATURES + 1e-9
    alone += ridges[:, None, None] * np.eye(_PART_FEATURES)
    precisions = np.linalg.inv(alone)[bands]
    difference = unexplained = means[0] - means[1]
    chosen: list[int] = []
    for _ in range(3):
        gains = np.einsum("pi,pij,pj->p", unexplained, precisions, unexplained)
        for _ in range(per_round):
            gains[chosen] = -1
            best = int(gains.argmax())
            chosen.append(best)
            apart = ((positions - positions[best]) ** 2).sum(axis=1) / (2 * 2.0 ** bands[best]) ** 2
            gains *= 1 - (bands == bands[best]) * np.exp(-apart / 2)
        own = scatter[:, chosen].reshape(len(scatter), -1)
        covariance = _JOINT * (own.T @ own) + (1 - _JOINT) * linalg.block_diag(*alone[bands[chosen]])
        weights = linalg.cho_solve(linalg.cho_factor(covariance), difference[chosen].ravel()).astype(np.float32)
        unexplained = difference - _JOINT * np.tensordot(own @ weights, scatter, axes=1)
    return chosen, weights.reshape(-1, _PART_FEATURES)
