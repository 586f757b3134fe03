"""Shapes with position, size, rotation and reflection taken out."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Flags, Floats
from ..geometry import size_of
from ..labels import Labels
from ..shape.alignment import align
from .configurations import aspects, comparable, in_square_pixels, seen_points, with_semilandmarks


@dataclass(frozen=True, eq=False)
class Procrustes:
    """Objects laid over each other, the way round that most of them lie in their images.

    Attributes
    ----------
    points : (N, P, 2) array
        Row and column about the centroid, of the landmarks and then of the semilandmarks. A whole object has
        centroid size 1, and one that lacks points is fitted by those that it has. NaN where missing, and
        throughout with fewer than two points.
    mirrored : (N,) bool array
        The objects that were reflected to match the majority.
    to_image : (N, 2, 3) array
        The affine map from (row, col, 1) of `points` back to each object's pixels.
    """

    points: Floats
    mirrored: Flags
    to_image: Floats


def procrustes(labels: Labels) -> Procrustes:
    """Generalised Procrustes alignment of all the objects. Semilandmarks count as landmarks, and do not slide.

    Parameters
    ----------
    labels : Labels
        Classes that have different landmarks are aligned apart.

    Returns
    -------
    Procrustes
        With (N, P, 2) `points` at centroid size 1, in the order of `labels.instances`.

    References
    ----------
    Gower, J. C. (1975). Generalized Procrustes analysis. Psychometrika 40.
    """
    flat = with_semilandmarks(in_square_pixels(labels))
    points = seen_points(flat)
    whole = _unfitted(points)
    for rows, columns in comparable(flat):
        part = superimpose(points[np.ix_(rows, columns)])
        whole.points[np.ix_(rows, columns)] = part.points
        whole.mirrored[rows] = part.mirrored
        whole.to_image[rows] = part.to_image
    whole.to_image[:, 0] /= aspects(labels)[:, None]
    return whole


def superimpose(points: Floats) -> Procrustes:
    """`procrustes` of (N, P, 2) points, NaN where missing."""
    fitted = _unfitted(points)
    usable = np.flatnonzero(np.ma.masked_invalid(points).var(axis=1).sum(axis=1).filled(0))
    if not len(usable):
        return fitted
    points = points[usable]
    fit = align(points, weighted=False)
    shapes = fit.poses.locate(points)
    # Least squares shrinks or stretches an odd shape. Give each the size of the mean over the same
    # landmarks instead, in units of the whole mean's centroid size.
    means = np.where(np.isnan(points), np.nan, fit.mean)
    factors = (size_of(means) / size_of(shapes) / np.linalg.norm(fit.mean))[:, None, None]
    centres = np.nanmean(means, axis=1, keepdims=True)
    shifts = centres / np.linalg.norm(fit.mean) - centres * factors
    fitted.points[usable] = shapes * factors + shifts
    fitted.mirrored[usable] = fit.poses.mirrored
    fitted.to_image[usable, :, :2] = fit.poses.axes / factors
    fitted.to_image[usable, :, 2] = fit.poses.place(-shifts / factors)[:, 0]
    return fitted


def _unfitted(points: Floats) -> Procrustes:
    return Procrustes(np.full_like(points, np.nan), np.zeros(len(points), bool), np.full((len(points), 2, 3), np.nan))
