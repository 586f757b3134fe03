"""Compiling the kernels ahead of their first real use."""

from pathlib import Path

import numpy as np

from ..search.fit.propagation import propagate
from .pipeline import train


def warm_up() -> None:
    """Compile the kernels that rigid objects need, or load them from the cache on disk."""
    rng = np.random.default_rng(0)
    image = np.kron(rng.integers(0, 255, (12, 12), np.uint8), np.ones((4, 4), np.uint8))
    points = np.array([[14.0, 12], [16, 36], [34, 30]])
    train([image, image], [points, points], shape="rigid").detect(image)


def is_warm() -> bool:
    """Whether the kernels have been compiled on this machine before."""
    folder = propagate.stats.cache_path  # type: ignore[attr-defined]
    return folder is not None and any(Path(folder).glob("propagation.propagate-*.nbc"))
