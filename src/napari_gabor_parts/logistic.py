"""Logistic regression with a Gaussian prior, for calibrations that must be learnt from a handful of examples."""

import numpy as np

from .arrays import Flags, Floats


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
        Of the prior on each weight. Without data, the result is `mean`.
    """
    signs = np.where(truth, 1, -1)

    def cost(weights: Floats) -> float:
        return float(
            counts @ np.logaddexp(0, -signs * (evidence @ weights)) + (((weights - mean) / deviation) ** 2).sum() / 2
        )

    weights = mean.astype(float)
    for _ in range(100):
        chances = as_probability(evidence @ weights)
        gradient = evidence.T @ (counts * (truth - chances)) + (mean - weights) / deviation**2
        hessian = (evidence.T * counts * chances * (1 - chances)) @ evidence + np.diag(1 / deviation**2)
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < 1e-9:  # twice the nats that this step could gain
            break
        # A full step overshoots where the classes are far apart.
        while cost(weights + step) > cost(weights):
            step /= 2
        weights += step
    return weights
