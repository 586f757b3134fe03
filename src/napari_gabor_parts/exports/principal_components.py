"""Shape space: the principal components of Procrustes coordinates."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Integers
from ..labels import Labels
from .configurations import comparable, in_square_pixels, seen_points, with_semilandmarks
from .superimposition import superimpose

# In centroid sizes. Shapes that differ by less differ only by rounding.
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True, eq=False)
class ShapeSpace:
    """N objects on K principal components of P points. K is 0 without two different shapes.

    Attributes
    ----------
    scores : (N, K) array
        In units of centroid size. NaN for an object that lacks one of the points.
    shares : (K,) array
        Each component's share of the variance, largest first.
    mean : (P, 2) array
        Row and column of the mean shape.
    axes : (K, P, 2) array
        The change of shape along each component, of length 1.
    names : tuple of str
        Of the P landmarks and semilandmarks.
    """

    scores: Floats
    shares: Floats
    mean: Floats
    axes: Floats
    names: tuple[str, ...]

    def shape_at(self, component: int, score: float) -> Floats:
        """(P, 2) the mean shape, moved to a score along one component, counted from 0."""
        return self.mean + score * self.axes[component]


def shape_space(labels: Labels) -> ShapeSpace:
    """Principal components of the objects' shapes. No missing point is made up.

    Parameters
    ----------
    labels : Labels
        Of classes with different landmarks, the most numerous is used. The points that are most often missing are
        left out, until half of the objects have all the others.

    Returns
    -------
    ShapeSpace
        With `scores` in the order of `labels.instances`.
    """
    flat = with_semilandmarks(in_square_pixels(labels))
    points = seen_points(flat)
    nothing = np.empty(0, int)
    most_numerous = max(comparable(flat), key=lambda kind: len(kind[0]), default=(nothing, nothing))
    rows, columns = _complete(points, *most_numerous)
    names = tuple(flat.landmarks.names[at] for at in columns)
    if len(rows) < 2 or len(columns) < 3:
        return ShapeSpace(np.empty((len(points), 0)), np.empty(0), np.empty((0, 2)), np.empty((0, 0, 2)), ())
    shapes = superimpose(points[np.ix_(rows, columns)]).points
    mean = shapes.mean(axis=0)
    offsets = (shapes - mean).reshape(len(rows), -1)
    _, spreads, axes = np.linalg.svd(offsets, full_matrices=False)
    # Position, size and angle take four of the dimensions.
    axes = axes[: min(int((spreads > _NEGLIGIBLE).sum()), 2 * len(columns) - 4)]
    # A component's sign is arbitrary; this one keeps a plot from flipping when a specimen is added.
    axes *= np.sign(axes[np.arange(len(axes)), abs(axes).argmax(axis=1)])[:, None]
    scores = np.full((len(points), len(axes)), np.nan)
    scores[rows] = offsets @ axes.T
    variances = spreads[: len(axes)] ** 2
    return ShapeSpace(scores, variances / variances.sum(), mean, axes.reshape(len(axes), len(columns), 2), names)


def _complete(points: Floats, rows: Integers, columns: Integers) -> tuple[Integers, Integers]:
    """The objects that have all of the points that are kept, and those points."""
    rows = rows[np.isfinite(points[rows, :, 0]).sum(axis=1) >= 3]
    missing = np.isnan(points[np.ix_(rows, columns)][..., 0])
    kept = np.argsort(missing.sum(axis=0), kind="stable")
    incomplete = np.logical_or.accumulate(missing[:, kept], axis=1).sum(axis=0)
    kept = kept[: max((2 * incomplete <= len(rows)).sum(), 3)]
    rows = rows[~missing[:, kept].any(axis=1)]
    columns = np.sort(columns[kept])
    own = points[np.ix_(rows, columns)]
    return rows[(own != own[:, :1]).any(axis=(1, 2))], columns
