import numpy as np
import pytest
from scipy import stats

from napari_gabor_parts.geometry import Poses, apply, size_of
from napari_gabor_parts.shape.constellation import Constellation, PartPositions

MEAN = np.array([[-1.0, -2], [-1, 0], [-1, 2], [1, -2], [1, 0], [1, 2]])
MEAN /= size_of(MEAN)
# The middle landmarks slide in opposite directions.
MODE = np.array([[0, 0], [0, 1], [0, 0], [0, 0], [0, -1], [0, 0]])


def fit(transform="similarity", count=500):
    shapes = MEAN + np.random.default_rng(0).normal(0, 0.05, (count, 1, 1)) * MODE
    return Constellation.fit(transform, MEAN, np.abs(MODE).sum(axis=1) == 0, shapes, count)


def test_the_spread_is_each_landmarks_own_covariance():
    np.testing.assert_allclose(fit().spread, 0.05**2 * MODE[:, :, None] * MODE[:, None], atol=3e-4)


def test_fewer_examples_give_a_wider_prior():
    assert (np.linalg.eigvalsh(fit(count=5).shapes.marginals - fit().shapes.marginals) > 0).all()


def test_a_missing_landmark_follows_the_pose_and_the_landmarks_that_move_with_it():
    shape = Poses.posed(np.array([[0.1, 0.05]]), 0.05, 1.05).place(MEAN + 0.1 * MODE)[0]
    gappy = np.where((np.arange(6) == 4)[:, None], np.nan, shape)
    np.testing.assert_allclose(fit().complete(gappy), shape, atol=0.015)


def test_the_worst_distance_is_that_of_a_landmark_given_the_others():
    constellation = fit()
    offsets = np.random.default_rng(1).normal(0, 0.03, 12)
    covariance = np.linalg.inv(constellation.posed.precision)
    distances = []
    for own in np.repeat(np.eye(6, dtype=bool), 2, axis=1):
        gain = covariance[own][:, ~own] @ np.linalg.inv(covariance[~own][:, ~own])
        miss = offsets[own] - gain @ offsets[~own]
        distances.append(miss @ np.linalg.solve(covariance[own][:, own] - gain @ covariance[~own][:, own], miss))
    shape = constellation.mean + offsets.reshape(6, 2)
    assert constellation.worst_distance(shape) == pytest.approx(np.sqrt(max(distances)))


def test_an_isometry_keeps_the_given_size():
    constellation = fit("isometry")
    points, kept = Poses.posed(np.full((2, 2), 9.0), 1.0, np.array([50.0, 40]), True).place(constellation.mean)
    np.testing.assert_allclose(apply(constellation.pose_of(points, True, 40.0), constellation.mean), kept, atol=1e-6)


@pytest.fixture
def two_places():
    rng = np.random.default_rng(0)
    return rng.normal(0, 0.05, (60, 1, 2)) + rng.choice([-1, 1], (60, 1, 1)) * np.array([0.2, 0.5])


def test_a_positions_density_is_gaussian_and_its_confidence_the_mass_that_is_less_dense(two_places):
    positions = PartPositions.fit("gaussian", np.zeros((1, 2)), two_places)
    gaussian = stats.multivariate_normal(cov=positions.spread[0], seed=0)
    points = gaussian.rvs(6)
    draws = gaussian.logpdf(gaussian.rvs(20_000))
    np.testing.assert_allclose(positions.log_density(points[None])[0], gaussian.logpdf(points))
    less_dense = (draws < gaussian.logpdf(points)[:, None]).mean(axis=1)
    np.testing.assert_allclose(positions.confidence(points[None])[0], less_dense, atol=0.015)


def test_a_mixture_knows_that_a_part_is_never_between_its_two_places(two_places):
    positions = PartPositions.fit("mixture", np.zeros((1, 2)), two_places)
    ((first, between, second),) = positions.confidence(np.array([[[0.2, 0.5], [0, 0], [-0.2, -0.5]]]))
    assert between < 0.01 < 0.5 < min(first, second)
