"""The factored Gaussian, against the same one with its covariance written out."""

import numpy as np
import pytest
from scipy.linalg import block_diag

from napari_gabor_parts.shape.constellation import ShapeGaussian

COUNT = 6


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def covariances(rng, count=COUNT):
    roots = rng.normal(0, 0.4, (count, 2, 3))
    return roots @ roots.mT


@pytest.fixture
def gaussian(rng):
    return ShapeGaussian(rng.normal(size=(COUNT, 2)), rng.normal(size=(COUNT, 2, 4)), covariances(rng))


def dense(gaussian):
    basis = gaussian.basis.reshape(gaussian.mean.size, -1)
    return basis @ basis.T + block_diag(*gaussian.noise)


def test_the_precision_is_the_inverse_of_the_covariance(gaussian):
    np.testing.assert_allclose(gaussian.precision, np.linalg.inv(dense(gaussian)), atol=1e-9)


@pytest.mark.parametrize("missing", [[], [1, 4]])
def test_observing_noisy_points_gives_the_textbook_posterior(missing, gaussian, rng):
    points = rng.normal(size=(COUNT, 2))
    points[missing] = np.nan
    errors = covariances(rng)
    seen = np.isfinite(points.ravel())
    prior = dense(gaussian)
    gain = prior[:, seen] @ np.linalg.inv((prior + block_diag(*errors))[seen][:, seen])
    posterior = gaussian.given(points, errors)
    np.testing.assert_allclose((posterior.mean - gaussian.mean).ravel(), gain @ (points - gaussian.mean).ravel()[seen])
    np.testing.assert_allclose(dense(posterior), prior - gain @ prior[seen], atol=1e-9)


def test_residuals_are_from_each_landmarks_mean_given_all_the_others(gaussian, rng):
    shape = rng.normal(size=(COUNT, 2))
    offsets, spreads = gaussian.residuals(shape)
    prior = dense(gaussian)
    moves = (shape - gaussian.mean).ravel()
    for landmark, own in enumerate(np.repeat(np.eye(COUNT, dtype=bool), 2, axis=1)):
        gain = prior[own][:, ~own] @ np.linalg.inv(prior[~own][:, ~own])
        np.testing.assert_allclose(offsets[landmark], moves[own] - gain @ moves[~own])
        np.testing.assert_allclose(spreads[landmark], prior[own][:, own] - gain @ prior[~own][:, own])


def test_compressing_drops_factors_and_keeps_each_landmarks_covariance(rng):
    whole = ShapeGaussian(np.zeros((40, 2)), rng.normal(size=(40, 2, 70)), covariances(rng, 40))
    assert whole.compressed().basis.shape[2] < 70
    np.testing.assert_allclose(whole.compressed().marginals, whole.marginals)
