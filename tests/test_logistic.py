import numpy as np
import pytest
from scipy import optimize, special, stats

from napari_gabor_parts.logistic import as_log_odds, as_probability, fit_logistic

MEAN = np.array([0.5, -1, 2])
DEVIATION = np.array([3, 0.5, 2])


@pytest.mark.parametrize("spread", [1, 30], ids=["overlapping", "far apart"])
def test_the_weights_maximise_the_posterior(spread):
    rng = np.random.default_rng(0)
    evidence = rng.normal(0, spread, (60, 3))
    truth = rng.random(60) < special.expit(evidence @ [2, 1, -1])
    counts = rng.uniform(0, 5, 60)

    def cost(weights):
        likelihood = counts @ special.log_expit(np.where(truth, 1, -1) * (evidence @ weights))
        return -likelihood - stats.norm.logpdf(weights, MEAN, DEVIATION).sum()

    best = optimize.minimize(cost, np.zeros(3)).x
    np.testing.assert_allclose(fit_logistic(evidence, truth, counts, MEAN, DEVIATION), best, atol=1e-3)


def test_with_no_evidence_the_prior_stands():
    assert fit_logistic(np.empty((0, 3)), np.empty(0, bool), np.empty(0), MEAN, DEVIATION) == pytest.approx(MEAN)


def test_log_odds_and_probabilities_convert_and_stay_finite():
    log_odds = np.linspace(-20, 20, 9)
    np.testing.assert_allclose(as_probability(log_odds), special.expit(log_odds))
    np.testing.assert_allclose(as_log_odds(special.expit(log_odds)), log_odds, atol=1e-6)
    assert np.isfinite(as_log_odds(as_probability(np.array([-1e6, 1e6])))).all()
