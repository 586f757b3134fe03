import numpy as np
import pytest
from scipy import stats

from napari_gabor_parts.mixture import Mixture, Prior, fit_mixture, refit_mixture
from napari_gabor_parts.storage import schema

KINDS = pytest.mark.parametrize("kind", [float, complex])


def noise(rng, kind, *shape):
    real, imaginary = rng.standard_normal((2, *shape))
    return (real + 1j * imaginary) / np.sqrt(2) if kind is complex else real


def known_mixture(kind, weights, apart=8.0, dimensions=3):
    rng = np.random.default_rng(1)
    roots = np.eye(dimensions) + 0.3 * noise(rng, kind, len(weights), dimensions, dimensions)
    means = apart * np.eye(len(weights), dimensions) + noise(rng, kind, len(weights), dimensions)
    return Mixture(np.array(weights), means, roots @ roots.conj().mT)


def draw(mixture, kind, count, rng):
    which = rng.choice(len(mixture.weights), count, p=mixture.weights)
    white = noise(rng, kind, count, mixture.means.shape[1])
    return mixture.means[which] + np.einsum("nij,nj->ni", np.linalg.cholesky(mixture.covariances)[which], white)


def fit(samples, prior_count=1.0, seed=0):
    prior = np.eye(samples.shape[1])
    rng = np.random.default_rng(seed)
    return fit_mixture(samples, Prior(prior, prior_count), most_components=8, rng=rng)


def test_complex_density_is_the_plain_formula():
    mixture = known_mixture(complex, [0.7, 0.3], apart=1)
    points = noise(np.random.default_rng(0), complex, 20, 3)
    expected = [
        sum(
            weight
            * np.exp(-(x - mean).conj() @ np.linalg.inv(covariance) @ (x - mean))
            / (np.pi**3 * np.linalg.det(covariance))
            for weight, mean, covariance in zip(mixture.weights, mixture.means, mixture.covariances, strict=True)
        )
        for x in points
    ]
    np.testing.assert_allclose(np.exp(mixture.log_density(points)), expected)


def test_real_density_agrees_with_scipy_for_any_shape():
    mixture = known_mixture(float, [0.7, 0.3], apart=1)
    points = noise(np.random.default_rng(0), float, 4, 5, 3)
    each = [stats.multivariate_normal(mixture.means[c], mixture.covariances[c]).pdf(points) for c in (0, 1)]
    np.testing.assert_allclose(np.exp(mixture.log_density(points)), 0.7 * each[0] + 0.3 * each[1])
    assert mixture.confidence(points[0, 0]).shape == ()
    assert mixture.confidence(points[:0]).shape == (0, 5)


@KINDS
@pytest.mark.parametrize("weights", [[1.0], [0.6, 0.3, 0.1]])
def test_confidence_is_the_share_of_draws_with_lower_density(kind, weights):
    mixture = known_mixture(kind, weights, apart=2)
    rng = np.random.default_rng(2)
    heights = mixture.log_density(draw(mixture, kind, 50_000, rng))
    points = draw(mixture, kind, 60, rng)
    expected = (heights <= mixture.log_density(points)[:, None]).mean(axis=1)
    np.testing.assert_allclose(mixture.confidence(points), expected, atol=0.02)
    assert mixture.confidence(mixture.means).max() > 0.99
    assert mixture.confidence(mixture.means[0] + 100) == 0


@KINDS
@pytest.mark.parametrize("weights", [[1.0], [0.7, 0.3], [0.5, 0.3, 0.2]])
@pytest.mark.parametrize("seed", range(3))
def test_a_known_mixture_is_recovered_with_its_number_of_components(kind, weights, seed):
    truth = known_mixture(kind, weights)
    found = fit(draw(truth, kind, 1500, np.random.default_rng(seed)), seed=seed)
    order = found.weights.argsort()[::-1]
    np.testing.assert_allclose(found.weights[order], weights, atol=0.04)
    np.testing.assert_allclose(found.means[order], truth.means, atol=0.25)
    np.testing.assert_allclose(found.covariances[order], truth.covariances, atol=0.3, rtol=0.2)


@KINDS
@pytest.mark.parametrize("count", [1, 10])
def test_too_few_samples_leave_one_shrunk_component(kind, count):
    samples = noise(np.random.default_rng(0), kind, count, 24)
    found = fit(samples, prior_count=5)
    centred = samples - samples.mean(axis=0)
    scatter = sum(np.outer(x, x.conj()) for x in centred)
    np.testing.assert_allclose(found.means, [samples.mean(axis=0)])
    np.testing.assert_allclose(found.covariances, [(scatter + 5 * np.eye(24)) / (count + 5)])


def test_refitting_follows_the_new_samples_and_drops_a_component_that_has_none():
    mixture = known_mixture(complex, [0.5, 0.3, 0.2], apart=30)
    moved = Mixture(np.array([0.2, 0.8]), mixture.means[:2] + 1j, mixture.covariances[:2])
    samples = draw(moved, complex, 2000, np.random.default_rng(0))
    found = refit_mixture(mixture, samples, Prior(np.eye(3), 1))
    np.testing.assert_allclose(found.weights, moved.weights, atol=0.03)
    np.testing.assert_allclose(found.means, moved.means, atol=0.2)


@pytest.mark.parametrize("seed", range(10))
def test_two_looks_in_many_dimensions_are_found_from_three_components(seed):
    rng = np.random.default_rng(seed)
    samples = noise(rng, complex, 400, 9) + 8 * np.eye(9)[np.arange(400) % 2]
    found = fit_mixture(samples, Prior(np.eye(9), 20), most_components=3, rng=rng)
    np.testing.assert_allclose(found.weights, [0.5, 0.5], atol=0.01)


def test_identical_samples_give_one_component():
    found = fit(np.ones((100, 2)))
    np.testing.assert_allclose(found.covariances, [np.eye(2) / 101])


@KINDS
def test_confidence_depends_only_on_the_fields_that_are_saved(kind):
    mixture = known_mixture(kind, [0.7, 0.3], apart=1)
    points = noise(np.random.default_rng(0), kind, 9, 3)
    before = mixture.confidence(points)
    rebuilt = Mixture(**{name: getattr(mixture, name).copy() for name in schema.Mixture.model_fields})
    np.testing.assert_array_equal(rebuilt.confidence(points), before)
