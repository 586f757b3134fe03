"""Descriptors of shape: Procrustes coordinates, their principal components, and elliptic Fourier coefficients."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyefd

from ..arrays import Flags, Floats, Integers
from ..curves import signed_area
from ..geometry import size_of
from ..labels import Curve, Labels
from ..shape.alignment import align
from ..shape.correspondence import corresponding_lines
from .configurations import aspects, comparable, in_square_pixels, most_numerous, seen_points, with_semilandmarks

# In centroid sizes. Shapes that differ by less differ only by rounding.
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True, eq=False)
class Procrustes:
    """Superimposed objects, in the orientation that most of them have in their images.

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
    result = _superimpose(seen_points(flat), comparable(flat))
    result.to_image[:, 0] /= aspects(labels)[:, None]
    return result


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
    rows, columns = _complete(points, *most_numerous(flat))
    names = tuple(flat.landmarks.names[at] for at in columns)
    if len(rows) < 2 or len(columns) < 3:
        return ShapeSpace(np.empty((len(points), 0)), np.empty(0), np.empty((0, 2)), np.empty((0, 0, 2)), ())
    shapes = _superimpose(points, [(rows, columns)]).points[np.ix_(rows, columns)]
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


def fourier_coefficients(labels: Labels, curve: Curve, harmonics: int) -> pd.DataFrame:
    """A row for each object, with A1 to Dn (Kuhl and Giardina 1982) normalised by the first ellipse, as in Momocs."""
    lines = corresponding_lines(in_square_pixels(labels).instances, curve, labels.landmarks)
    turning = pd.Series({at: np.sign(area) for at, line in lines.items() if (area := signed_area(line))}, dtype=float)
    # The outlines now correspond, so one that winds the other way is a mirror image.
    mirrored = turning != (1 if turning.sum() >= 0 else -1)
    coefficients = np.full((len(labels.instances), harmonics, 4), np.nan)
    phases = np.full(len(labels.instances), np.nan)
    for at, is_mirrored in mirrored.items():
        with_y_up = lines[at][:, ::-1] * (-1 if is_mirrored else 1, -1)
        series, (_, _, phases[at]) = pyefd.elliptic_fourier_descriptors(with_y_up, harmonics, True, True)
        coefficients[at] = series * np.sign(series[0, 0])
    # Each series starts at the end of the major axis that is nearer to the outline's start. Where the two are about
    # as near, some would lie upside down. Starting those at the other end negates their even harmonics.
    usual = np.angle(np.nansum(np.exp(2j * phases))) / 2
    coefficients[abs(phases - usual) > np.pi / 2, 1::2] *= -1
    headings = [f"{letter}{number + 1}" for letter in "ABCD" for number in range(harmonics)]
    table = pd.DataFrame(coefficients.swapaxes(1, 2).reshape(len(phases), -1).round(12) + 0.0, columns=headings)
    table.insert(0, "mirrored", mirrored.astype("Int64"))
    table.insert(0, "curve", curve.name)
    return table


def _superimpose(points: Floats, groups: Iterable[tuple[Integers, Integers]]) -> Procrustes:
    """`procrustes` of (N, P, 2) points, NaN where missing. Each group of objects and points is aligned apart."""
    count = len(points)
    result = Procrustes(np.full_like(points, np.nan), np.zeros(count, bool), np.full((count, 2, 3), np.nan))
    for rows, columns in groups:
        rows = rows[np.ma.masked_invalid(points[np.ix_(rows, columns)]).var(axis=1).sum(axis=1).filled(0) > 0]
        if not len(rows):
            continue
        own = np.ix_(rows, columns)
        fit = align(points[own], weighted=False)
        shapes = fit.poses.locate(points[own])
        # Least squares shrinks or stretches an unusual shape. Give each the size of the mean over the same
        # landmarks instead, in units of the whole mean's centroid size.
        means = np.where(np.isnan(shapes), np.nan, fit.mean)
        factors = (size_of(means) / size_of(shapes) / np.linalg.norm(fit.mean))[:, None, None]
        centres = np.nanmean(means, axis=1, keepdims=True)
        shifts = centres / np.linalg.norm(fit.mean) - centres * factors
        result.points[own] = shapes * factors + shifts
        result.mirrored[rows] = fit.poses.mirrored
        result.to_image[rows, :, :2] = fit.poses.axes / factors
        result.to_image[rows, :, 2] = fit.poses.place(-shifts / factors)[:, 0]
    return result


def _complete(points: Floats, rows: Integers, columns: Integers) -> tuple[Integers, Integers]:
    """Drop the points most often missing, then the objects that still lack one. Returns the indices of the rest."""
    rows = rows[np.isfinite(points[rows, :, 0]).sum(axis=1) >= 3]
    missing = np.isnan(points[np.ix_(rows, columns)][..., 0])
    kept = np.argsort(missing.sum(axis=0), kind="stable")
    incomplete = np.logical_or.accumulate(missing[:, kept], axis=1).sum(axis=0)
    kept = kept[: max((2 * incomplete <= len(rows)).sum(), 3)]
    rows = rows[~missing[:, kept].any(axis=1)]
    columns = np.sort(columns[kept])
    own = points[np.ix_(rows, columns)]
    return rows[(own != own[:, :1]).any(axis=(1, 2))], columns
