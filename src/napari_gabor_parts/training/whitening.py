"""Comparing poses by look before there is a trained verifier."""

import numpy as np

from ..arrays import Floats
from ..geometry import Poses
from ..search.verify.descriptor import WindowDescriptor
from .examples import Examples
from .gallery import Gallery
from .poses import scattered

_PICTURES = 40
_WRONG_A_PICTURE = 10
_FEWEST_WRONG = 50


class Whitener:
    """Describes poses with what wrong poses have in common taken out, so that a dot product compares objects.

    Attributes
    ----------
    wrong : (M, D) array
        Such descriptions of some wrong poses.
    """

    def __init__(self, descriptor: WindowDescriptor, gallery: Gallery, examples: Examples) -> None:
        self._descriptor = descriptor
        self._gallery = gallery
        rng = np.random.default_rng(0)
        pictures = examples.some_pictures(_PICTURES)
        each = max(_WRONG_A_PICTURE, _FEWEST_WRONG // len(pictures))
        wrong_poses = {index: scattered(gallery[index], examples.on(index).poses, each, rng) for index in pictures}
        wrong = np.concatenate([descriptor.describe(gallery[index], poses) for index, poses in wrong_poses.items()])
        self._mean = wrong.mean(axis=0)
        centred = wrong - self._mean
        variances, mixes = np.linalg.eigh(centred @ centred.T)
        variances = np.maximum(variances, 1e-3 * variances.mean() + 1e-12)
        self._directions = mixes.T @ centred / np.sqrt(variances)[:, None]
        self._damping = 1 - 1 / np.sqrt(1 + variances / variances.mean())
        self.wrong = self._whiten(wrong[::4])

    def describe(self, picture: int, poses: Poses) -> Floats:
        """(N, D) unit vectors."""
        return self._whiten(self._descriptor.describe(self._gallery[picture], poses))

    def _whiten(self, vectors: Floats) -> Floats:
        centred = vectors - self._mean
        white = centred - (centred @ self._directions.T * self._damping) @ self._directions
        return white / (np.linalg.norm(white, axis=1, keepdims=True) + 1e-12)
