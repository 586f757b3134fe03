"""How like the traced bodies a line looks from close up.

The networks only tell a body from the clutter that they were shown. This also rejects what they never saw, such as
print.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...appearance.patches import View
from ...arrays import Complexes, Floats
from ...shape.midline import headings_of

_GRIDS = ((11, 0.5),)
# A body is judged by its clearer parts, since others may cross it or lie against it.
_CLEAR_QUANTILE = 0.75


@dataclass(frozen=True, eq=False)
class BodyProfile:
    """The (D,) mean patch along the traces, scaled to give the median one a likeness of 1."""

    mean: Floats

    @classmethod
    def fit(cls, traced: Sequence[tuple[View, Complexes]]) -> Self:
        """From views and their (n, LINE_POINTS) lines, whose direction does not matter."""
        patches = np.concatenate([_along(view, np.vstack([lines, lines[:, ::-1]])) for view, lines in traced])
        mean = patches.mean(axis=(0, 1))
        return cls(mean / (np.median(_likeness(patches, mean)) + 1e-9))

    def likeness(self, view: View, lines: Complexes) -> Floats:
        """(K,) of some lines."""
        return _likeness(_along(view, lines), self.mean)


def _along(view: View, lines: Complexes) -> Floats:
    """(K, LINE_POINTS, D) patches of unit length."""
    headings = headings_of(lines).ravel()
    (patches,) = view.cut(_GRIDS, lines.ravel(), headings, 1j * headings, np.zeros(lines.size))
    patches /= np.linalg.norm(patches, axis=1, keepdims=True) + 1e-9
    return patches.reshape(*lines.shape, patches.shape[1])


def _likeness(patches: Floats, mean: Floats) -> Floats:
    return np.quantile(patches @ mean, _CLEAR_QUANTILE, axis=1).astype(float)
