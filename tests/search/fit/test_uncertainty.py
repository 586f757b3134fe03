import numpy as np
import pytest

from napari_gabor_parts.geometry import ELLIPSE_90, Poses, mahalanobis_squared
from napari_gabor_parts.search.fit.estimate import Estimate
from napari_gabor_parts.search.fit.uncertainty import TOLERANCE, Uncertainty

SIZE = 50.0


def estimate(claimed, support=None):
    """Twelve landmarks at the origin, with the variance that they claim in squared sizes."""
    covariances = np.full((12, 1, 1), claimed * SIZE**2) * np.eye(2)
    pose = Poses.turned(0.7, SIZE)
    return Estimate(pose, np.zeros((12, 2)), covariances, np.zeros(12, bool), np.zeros(12), 1.0, support)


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


def test_confidence_is_the_share_of_points_that_are_right_among_those_with_such_rivals():
    rng = np.random.default_rng(0)
    support = rng.choice([0.3, 0.95], (60, 12))
    right = rng.random(support.shape) < support
    truth = SIZE * TOLERANCE * np.where(right, 0.2, 9)[..., None] * rng.normal(size=(60, 12, 2))
    estimates = [estimate(1e-4, each) for each in support]
    fitted = Uncertainty.fit(estimates, truth)
    chances = np.array([fitted.chance_right(each, fitted.covariances(each)) for each in estimates])
    for level in (0.3, 0.95):
        assert chances[support == level].mean() == pytest.approx(right[support == level].mean(), abs=0.1)
