"""Logistic regression with a Gaussian prior, for calibrations that must be learnt from a handful of examples."""

import numpy as np

from .arrays import Flags, Floats

_MOST_STEPS = 100


def as_probability(log_odds: Floats) -> Floats:
    """The logistic function."""
    return np.exp(-np.logaddexp(0, -log_odds))


def as_log_odds(probability: Floats) -> Floats:
    """The inverse of `as_probability`, finite at 0 and 1."""
    return np.log(probability + 1e-300) - np.log(1 - probability + 1e-16)


def fit_logistic(evidence: Floats, truth: Flags, counts: Floats, mean: Floats, deviation: Floats) -> Floats:
    """The most probable (D,) weights, by Newton's method.

    Parameters
    ----------
    evidence : (N, D) array
    truth : (N,) bool array
    counts : (N,) array
        How many cases each row stands for.
    mean, deviation : (D,) arrays
        Of the prior on each weight. With no evidence against it, the result is `mean`.
    """
    weights = mean.astype(float)
    for _ in range(_MOST_STEPS):
        chances = as_probability(evidence @ weights)
        gradient = evidence.T @ (counts * (truth - chances)) + (mean - weights) / deviation**2
        hessian = (evidence.T * counts * chances * (1 - chances)) @ evidence + np.diag(1 / deviation**2)
        step = np.linalg.solve(hessian, gradient)
        # Newton's method overshoots where the classes are far apart, so no log odds move by more than 1.
        longest = np.abs(evidence @ step).max(initial=0)
        weights += step / max(longest, 1)
        if longest < 1e-4:
            break
    return weights
