"""Expectation propagation and the Metropolis sampler, against posteriors that can be worked out."""

import numpy as np
import pytest

from napari_gabor_parts.search.fit.mcmc import metropolis
from napari_gabor_parts.search.fit.propagation import LEAST_PRECISION, propagate

ROOT = np.random.default_rng(0).normal(size=(4, 4))
MEAN = np.array([0.3, -0.2, 0.1, 0.4])
COVARIANCE = 0.2 * ROOT @ ROOT.T + 0.4 * np.eye(4)
PIXELS = 4.0
SIDE = 29
GRID = (np.indices((SIDE, SIDE)).reshape(2, -1).T - SIDE // 2) / PIXELS
NEVER_HIDDEN = -60.0
SILENT = LEAST_PRECISION, 0, LEAST_PRECISION, 0, 0


def bump(centre, deviation):
    return -((GRID - centre) ** 2).sum(axis=1).reshape(SIDE, SIDE) / (2 * deviation**2)


MAPS = {
    "gaussian": np.array([bump((1, 0), 0.6), bump((-0.5, 0.5), 0.8)]),
    "two peaks": np.array([np.logaddexp(bump((1, 0), 0.5), bump((0, -0.5), 0.5)), bump((-0.5, 0.5), 0.8)]),
    "a ridge": np.array([-((GRID @ [1, 1] - 1) ** 2).reshape(SIDE, SIDE) * 3, bump((-0.5, 0.5), 0.8)]),
}


def exact(maps):
    """The mean and covariance of the posterior of two landmarks, summed over every pair of grid points."""
    states = np.column_stack([np.repeat(GRID, len(GRID), axis=0), np.tile(GRID, (len(GRID), 1))])
    prior = -(((states - MEAN) @ np.linalg.inv(COVARIANCE)) * (states - MEAN)).sum(axis=1) / 2
    weights = np.exp(prior + np.add.outer(maps[0].ravel(), maps[1].ravel()).ravel())
    return np.average(states, 0, weights), np.cov(states.T, aweights=weights, ddof=0)


def propagated(maps, absent=NEVER_HIDDEN, free=(True, True), sites=None):
    sites = np.tile(SILENT, (2, 1)) if sites is None else sites
    prior = MEAN.reshape(2, 2), np.sqrt(0.2) * ROOT.reshape(2, 2, 4), np.tile(0.4 * np.eye(2), (2, 1, 1))
    return propagate(maps, PIXELS, np.full(2, absent), 0.0, np.array(free), 4, *prior, sites)[:2]


def by_landmark(mean, covariance):
    return mean.reshape(2, 2), [covariance[:2, :2], covariance[2:, 2:]]


def assert_close(found, expected, within):
    for actual, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(actual, wanted, atol=within)


@pytest.mark.parametrize("kind", MAPS)
def test_propagation_has_the_moments_of_the_posterior(kind):
    assert_close(propagated(MAPS[kind]), by_landmark(*exact(MAPS[kind])), 0.02)


def test_a_landmark_that_matches_nowhere_is_left_to_the_shape():
    maps = MAPS["gaussian"] + np.array([-20, 20])[:, None, None]
    assert_close(propagated(maps, absent=0.0), by_landmark(*exact(maps * np.array([0, 1])[:, None, None])), 0.03)


def test_a_pinned_landmark_stays_and_the_other_is_conditioned_on_it():
    sites = np.array([[1e6, 0, 1e6, 0, 0], SILENT])
    mean, _ = propagated(MAPS["gaussian"], free=(False, True), sites=sites)
    np.testing.assert_allclose(mean.ravel(), exact(np.array([bump((0, 0), 0.01), MAPS["gaussian"][1]]))[0], atol=0.01)


@pytest.mark.parametrize("kind", MAPS)
def test_the_sampler_has_the_moments_of_the_posterior(kind):
    chain = metropolis(MAPS[kind], 1 / PIXELS, MEAN, np.linalg.inv(COVARIANCE), np.ones(2), np.ones(100_000))
    samples = chain.reshape(-1, 4)
    assert_close((samples.mean(axis=0), np.cov(samples.T)), exact(MAPS[kind]), 0.025)


def test_a_cooled_chain_ends_on_the_mode():
    cooling = np.geomspace(1, 1e-4, 2000)
    chain = metropolis(MAPS["gaussian"], 1 / PIXELS, MEAN, np.linalg.inv(COVARIANCE), np.ones(2), cooling)
    np.testing.assert_allclose(chain[-1].ravel(), exact(MAPS["gaussian"])[0], atol=1 / PIXELS)


def test_sites_are_handed_on_about_the_posterior_mean():
    sites = np.tile(SILENT, (2, 1))
    means, _ = propagated(MAPS["gaussian"], sites=sites)
    precisions = sites[:, [0, 1, 1, 2]].reshape(2, 2, 2)
    peaks = means + np.linalg.solve(precisions, sites[:, 3:, None])[..., 0]
    np.testing.assert_allclose(peaks, [(1, 0), (-0.5, 0.5)], atol=0.03)
