"""The warning that files for morphometrics programs carry when they mix left and right."""

from collections.abc import Iterator

import numpy as np

from ...labels import Labels

# Of the squared misfit of two shapes of size 1: what counts as real, and the share that flipping may leave.
_REAL_MISFIT = 0.02
_LEFT_BY_FLIPPING = 0.25


def mirror_notes(labels: Labels) -> Iterator[str]:
    """A note if some objects are clearly mirror images of the rest."""
    if not labels.instances or not labels.landmarks:
        return
    shapes = np.array([instance.points for instance in labels.instances]) @ (1, 1j)
    fullest = shapes[np.isfinite(shapes).sum(axis=1).argmax()]
    pairs = np.ma.masked_invalid([shapes + 0 * fullest, fullest + 0 * shapes])  # the landmarks that both have
    own, other = (pairs - pairs.mean(axis=2, keepdims=True)).filled(0)
    sizes = np.maximum((abs(own) ** 2).sum(axis=1) * (abs(other) ** 2).sum(axis=1), 1e-12)
    misfits = 1 - abs((own * np.array([other.conj(), other])).sum(axis=2)) ** 2 / sizes  # as it lies, and flipped
    of_each_hand = ((misfits > _REAL_MISFIT) & (misfits[::-1] < _LEFT_BY_FLIPPING * misfits)).sum(axis=1)
    if fewer := of_each_hand.min():
        yield f"some objects are mirror images of the rest; reflect them before a Procrustes fit ({fewer:,})"
