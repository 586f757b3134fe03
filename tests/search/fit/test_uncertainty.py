import numpy as np
import pytest

from napari_gabor_parts.geometry import ELLIPSE_90, Poses, mahalanobis_squared
from napari_gabor_parts.search.fit.refinement import Estimate
from napari_gabor_parts.search.fit.uncertainty import TOLERANCE, Uncertainty

SIZE = 50.0


def estimate(claimed, support=None):
    """Twelve landmarks at the origin, with the variance that they claim in squared sizes."""
    covariances = np.full((12, 1, 1), claimed * SIZE**2) * np.eye(2)
    disagreement = None if support is None else np.zeros(12)
    pose = Poses.turned(0.7, SIZE)
    return Estimate(pose, np.zeros((12, 2)), covariances, np.zeros(12, bool), np.zeros(12), 1.0, support, disagreement)


@pytest.mark.parametrize("claimed", [1e-6, 1e-2], ids=["overconfident", "timid"])
@pytest.mark.parametrize("freedom", [3, 100], ids=["heavy tails", "gaussian"])
def test_ellipses_fitted_to_ten_objects_hold_nine_in_ten_new_errors(freedom, claimed):
    rng = np.random.default_rng(0)
    shares = []
    for _ in range(30):
        truth = SIZE * rng.standard_t(freedom, (200, 12, 2)) * rng.uniform(0.005, 0.03, (12, 2))
        truth[0, 3] = np.nan
        covariances = Uncertainty.fit([estimate(claimed)] * 10, truth[:10]).covariances(estimate(claimed))
        shares.append((mahalanobis_squared(truth[10:], covariances) < ELLIPSE_90).mean())
    assert np.mean(shares) == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize("deviation", [0.02, 0.05, 0.1])
def test_confidence_is_the_share_of_errors_within_the_tolerance(deviation):
    truth = SIZE * deviation * np.random.default_rng(0).standard_t(4, (60, 12, 2))
    fitted = Uncertainty.fit([estimate(1e-5)] * 60, truth)
    chances = fitted.chance_right(estimate(1e-5), fitted.covariances(estimate(1e-5)))
    assert chances.mean() == pytest.approx((np.linalg.norm(truth, axis=-1) < TOLERANCE * SIZE).mean(), abs=0.06)


def test_points_with_rivals_are_no_surer_than_they_are_right():
    rng = np.random.default_rng(0)
    support = rng.choice([0.3, 0.95], (60, 12))
    right = rng.random(support.shape) < support
    truth = SIZE * TOLERANCE * np.where(right, 0.2, 9)[..., None] * rng.normal(size=(60, 12, 2))
    estimates = [estimate(1e-4, each) for each in support]
    fitted = Uncertainty.fit(estimates, truth)
    chances = np.array([fitted.chance_right(each, fitted.covariances(each)) for each in estimates])
    assert chances[support == 0.3].mean() < min(0.3, chances[support == 0.95].mean() / 2)


def test_confidence_keeps_ranking_fits_that_are_all_within_the_tolerance():
    truth = SIZE * 0.004 * np.random.default_rng(0).normal(size=(10, 12, 2))
    fitted = Uncertainty.fit([estimate(1e-6)] * 10, truth)
    fits = [estimate(claimed) for claimed in (1e-6, 1e-5, 1e-4)]
    best, middling, worst = (fitted.chance_right(each, fitted.covariances(each)).mean() for each in fits)
    assert 1 > best > middling > worst > 0.9
    assert fitted.relative_confidence(fits[0]) == pytest.approx(1)
    assert fitted.relative_confidence(fits[2]) == pytest.approx(worst / best)
