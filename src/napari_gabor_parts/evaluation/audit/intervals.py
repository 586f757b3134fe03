"""Estimates with 90% intervals, from a small weighted sample whose errors have heavy tails."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from ...arrays import Flags, Floats, Integers

# A small sample often has none of the rare large errors, and then underestimates both the mean and the variance.
# Student's nominal 95% interval makes up for that: `benchmarks/audit.py` measures how often it holds the truth.
_QUANTILE = 0.975
_TAIL = 0.05
# A group of two or three says little about its own variance, so the whole sample's counts as this many more.
_BORROWED = 4
_FEWEST_FOR_JACKKNIFE = 3
_MOST_BLOCKS = 50


class Estimate(NamedTuple):
    """A `value` and its 90% interval, from `low` to `high`. They are NaN where the sample is too small."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan


def mean(values: Floats, weights: Floats, members: Flags, *, positive: bool = False) -> Estimate:
    """The weighted mean of the `members` of a sample, without its NaN values.

    A `positive` quantity, such as an error, is skewed. Its interval is symmetric on a logarithmic scale.
    """
    known = np.isfinite(values)
    own = members & known
    if not own.any() or known.sum() < 2:
        return Estimate()
    value = float(np.average(values[own], weights=weights[own]))
    if positive and value == 0:
        return Estimate(0.0, 0.0, 0.0)
    borrowed = min(_BORROWED, known.sum() - own.sum())
    freedom = own.sum() - 1
    own_variance, whole_variance = (_variance(values[rows], weights[rows], positive) for rows in (own, known))
    variance = (freedom * own_variance + borrowed * whole_variance) / (freedom + borrowed)
    margin = _student(freedom + borrowed) * float(np.sqrt(variance / _effective_count(weights[own])))
    if positive:
        return Estimate(value, value / float(np.exp(margin)), value * float(np.exp(margin)))
    return Estimate(value, value - margin, value + margin)


def share(flags: Flags, weights: Floats) -> Estimate:
    """The weighted share of the `flags` that are set, with Clopper and Pearson's interval at the effective count."""
    if not len(flags):
        return Estimate()
    value = float(np.average(flags, weights=weights))
    count = _effective_count(weights)
    hits = value * count
    low = scipy.special.betaincinv(hits, count - hits + 1, _TAIL) if flags.any() else 0
    high = 1 if flags.all() else scipy.special.betaincinv(hits + 1, count - hits, 1 - _TAIL)
    return Estimate(value, float(low), float(high))


def jackknife_margins(statistics: Callable[[Integers], Floats], rows: Integers) -> Floats:
    """Half the interval of each of the `statistics` of some `rows`, from how they move as each row is left out.

    It includes the bias that the jackknife estimates. A large sample is left out in blocks.
    """
    whole = statistics(rows)
    if len(rows) < _FEWEST_FOR_JACKKNIFE:
        return np.full_like(whole, np.nan)
    count = min(len(rows), _MOST_BLOCKS)
    without = np.array([statistics(np.delete(rows, np.s_[start::count])) for start in range(count)])
    standard_errors = np.sqrt((count - 1) * without.var(axis=0))
    biases = (count - 1) * (without.mean(axis=0) - whole)
    return _student(count - 1) * standard_errors + np.abs(biases)


def _student(freedom: int) -> float:
    return float(scipy.special.stdtrit(freedom, _QUANTILE))


def _effective_count(weights: Floats) -> float:
    """Kish's effective sample size: how many equal weights would give a mean as precise."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def _variance(values: Floats, weights: Floats, relative: bool) -> float:
    if len(values) < 2:
        return 0.0
    variance = float(np.cov(values, aweights=weights))
    return variance / float(np.average(values, weights=weights)) ** 2 if relative else variance
