"""Expectation propagation: the posterior of Kamarainen et al., Eq. 1, approximated by one Gaussian.

Each landmark's likelihood map is replaced by a site: the Gaussian factor that, given the other landmarks, yields the
same mean and covariance. A Gaussian in the plane is five numbers (a, b, c, u, v). They are its natural parameters, as
in exp(-(a y^2 + 2 b y x + c x^2) / 2 + u y + v x), or else its moments: the covariance (a, b, c) and the mean.
"""

import numpy as np

from ...arrays import Flags, Floats
from ...compiled import kernel

Gaussian = tuple[float, float, float, float, float]

LEAST_PRECISION = 1e-2
"""The precision of an uninformative site."""


@kernel
def propagate(
    maps: Floats,
    pixels: float,
    absent: Floats,
    carry: float,
    free: Flags,
    rounds: int,
    offsets: Floats,
    basis: Floats,
    noise: Floats,
    sites: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Update the (L, 5) `sites` in place. Returns the posterior's means and covariances, and each map's expectation.

    Positions are in the object space, from the middle of each landmark's own log likelihood map; on return the
    sites are about the posterior mean. `maps` are (L, side, side) with `pixels` to a unit, floored softly at
    `absent`. The prior is a `ShapeGaussian` with the mean `offsets`. New sites include the share `carry` of the
    old ones, and those that are not `free` stay as given.
    """
    count, _, rank = basis.shape
    factors = np.zeros(rank)
    covariance = np.eye(rank)
    links = np.empty((2, rank))
    exponents = np.empty(maps.shape[1:])
    expected = np.zeros(count)
    old = sites.copy()
    for point in range(count):
        marginal = _marginal(factors, covariance, basis[point], offsets[point], links)
        _absorb(factors, covariance, links, marginal, _blurred(_read(sites[point]), noise[point]))
    for _ in range(rounds):
        for point in range(count):
            if not free[point]:
                continue
            marginal = _marginal(factors, covariance, basis[point], offsets[point], links)
            before = _blurred(_read(sites[point]), noise[point])
            cavity = _blurred(_add(_convert(marginal), before, -1.0), noise[point])
            guide = _add(cavity, _read(old[point]), carry)
            tilted, expected[point] = _tilted_moments(maps[point], pixels, absent[point], exponents, guide)
            site = _site(tilted, cavity)
            _absorb(factors, covariance, links, marginal, _add(_blurred(site, noise[point]), before, -1.0))
            for index in range(5):
                sites[point, index] = site[index]

    means = np.empty((count, 2))
    covariances = np.empty((count, 2, 2))
    for point in range(count):
        site = _read(sites[point])
        marginal = _marginal(factors, covariance, basis[point], offsets[point], links)
        cavity = _blurred(_add(_convert(marginal), _blurred(site, noise[point]), -1.0), noise[point])
        yy, yx, xx, y, x = _convert(_add(cavity, site, 1.0))
        means[point, 0], means[point, 1] = y, x
        covariances[point, 0, 0], covariances[point, 1, 1] = yy, xx
        covariances[point, 0, 1] = covariances[point, 1, 0] = yx
        if free[point]:
            sites[point, 3] -= site[0] * y + site[1] * x
            sites[point, 4] -= site[1] * y + site[2] * x
    return means, covariances, expected


@kernel
def _tilted_moments(
    values: Floats, pixels: float, absent: float, exponents: Floats, cavity: Gaussian
) -> tuple[Gaussian, float]:
    """The moments of the cavity times one likelihood map, and the map's expected value."""
    a, b, c, u, v = cavity
    side = len(values)
    middle = (side - 1) / 2
    step = 1 / pixels
    top = top_alone = -1e300
    for row in range(side):
        y = (row - middle) * step
        for col in range(side):
            x = (col - middle) * step
            alone = u * y + v * x - (a * y * y + 2 * b * y * x + c * x * x) / 2
            exponents[row, col] = alone + values[row, col]
            top = exponents[row, col] if exponents[row, col] > top else top
            top_alone = alone if alone > top_alone else top_alone
    total = sy = sx = syy = syx = sxx = value = 0.0
    for row in range(side):
        y = (row - middle) * step
        for col in range(side):
            if exponents[row, col] > top - 10:  # smaller weights are negligible
                x = (col - middle) * step
                weight = np.exp(np.float32(exponents[row, col] - top))
                total += weight
                sy, sx = sy + weight * y, sx + weight * x
                syy, syx, sxx = syy + weight * y * y, syx + weight * y * x, sxx + weight * x * x
                value += weight * values[row, col]

    # If the landmark is hidden, the posterior is the cavity, whose moments are exact.
    cyy, cyx, cxx, cy, cx = _convert(cavity)
    log_mass = (u * cy + v * cx) / 2 + np.log(2 * np.pi * pixels**2 * np.sqrt(max(cyy * cxx - cyx * cyx, 1e-300)))
    # A wide cavity is mostly outside the window, where the map is uninformative.
    log_mass = min(log_mass, top_alone + 2 * np.log(side))
    hidden = 1 / (1 + np.exp(min(top + np.log(total) - absent - log_mass, 50.0)))
    visible = (1 - hidden) / total
    least = 0.05 * step**2  # a map's pixel covers an area, which bounds the variance from below
    y, x = visible * sy + hidden * cy, visible * sx + hidden * cx
    yy = visible * syy + hidden * (cyy + cy * cy) - y * y + least
    yx = visible * syx + hidden * (cyx + cy * cx) - y * x
    xx = visible * sxx + hidden * (cxx + cx * cx) - x * x + least
    return (yy, yx, xx, y, x), value / total


@kernel
def _marginal(factors: Floats, covariance: Floats, basis: Floats, offset: Floats, links: Floats) -> Gaussian:
    """The moments of one landmark without its own noise. `links` gets its (2, R) covariance with the factors."""
    yy = yx = xx = 0.0
    y, x = offset[0], offset[1]
    for first in range(len(factors)):
        with_y = with_x = 0.0
        for second in range(len(factors)):
            with_y += covariance[first, second] * basis[0, second]
            with_x += covariance[first, second] * basis[1, second]
        links[0, first], links[1, first] = with_y, with_x
        yy, yx, xx = yy + with_y * basis[0, first], yx + with_y * basis[1, first], xx + with_x * basis[1, first]
        y, x = y + factors[first] * basis[0, first], x + factors[first] * basis[1, first]
    return yy, yx, xx, y, x


@kernel
def _absorb(factors: Floats, covariance: Floats, links: Floats, marginal: Gaussian, change: Gaussian) -> None:
    """Multiply the factors' Gaussian by a `change` on the landmark that has this marginal: a rank-two update."""
    yy, yx, xx, y, x = marginal
    a, b, c, u, v = change
    # (I + J V)^-1, for the change's precision J and the landmark's covariance V.
    p, q, r, s = 1 + a * yy + b * yx, a * yx + b * xx, b * yy + c * yx, 1 + b * yx + c * xx
    scale = 1 / (p * s - q * r)
    p, q, r, s = s * scale, -q * scale, -r * scale, p * scale
    pull_y = u - a * y - b * x
    pull_x = v - b * y - c * x
    for index in range(len(factors)):
        gain_y = links[0, index] * p + links[1, index] * r
        gain_x = links[0, index] * q + links[1, index] * s
        factors[index] += gain_y * pull_y + gain_x * pull_x
        first = gain_y * a + gain_x * b
        second = gain_y * b + gain_x * c
        for other in range(len(factors)):
            covariance[index, other] -= first * links[0, other] + second * links[1, other]


@kernel
def _site(tilted: Gaussian, cavity: Gaussian) -> Gaussian:
    """The factor that gives the cavity these moments, with the eigenvalues of its precision kept positive."""
    a, b, c, _, _ = _add(_convert(tilted), cavity, -1.0)
    middle = (a + c) / 2
    radius = np.sqrt(((a - c) / 2) ** 2 + b * b) + 1e-300
    high = max(middle + radius, LEAST_PRECISION)
    low = max(middle - radius, LEAST_PRECISION)
    share = (high - low) / (2 * radius)
    a, b, c = (high + low) / 2 + share * (a - middle), share * b, (high + low) / 2 + share * (c - middle)
    y, x = tilted[3:]
    u = (a + cavity[0]) * y + (b + cavity[1]) * x - cavity[3]
    v = (b + cavity[1]) * y + (c + cavity[2]) * x - cavity[4]
    return a, b, c, u, v


@kernel
def _blurred(natural: Gaussian, noise: Floats) -> Gaussian:
    """With the (2, 2) `noise` added to its covariance."""
    yy, yx, xx, y, x = _convert(natural)
    return _convert((yy + noise[0, 0], yx + noise[0, 1], xx + noise[1, 1], y, x))


@kernel
def _convert(gaussian: Gaussian) -> Gaussian:
    """From natural parameters to moments, or back: it is the same operation."""
    a, b, c, u, v = gaussian
    scale = 1 / (a * c - b * b)
    return c * scale, -b * scale, a * scale, (c * u - b * v) * scale, (a * v - b * u) * scale


@kernel
def _add(first: Gaussian, other: Gaussian, times: float) -> Gaussian:
    a, b, c, u, v = other
    return first[0] + times * a, first[1] + times * b, first[2] + times * c, first[3] + times * u, first[4] + times * v


@kernel
def _read(row: Floats) -> Gaussian:
    return row[0], row[1], row[2], row[3], row[4]
