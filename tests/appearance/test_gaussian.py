import numpy as np
import pytest

from napari_gabor_parts.appearance import gaussian
from napari_gabor_parts.appearance.features import Descriptor, GaborFeatures, PartSamples, Surroundings
from napari_gabor_parts.appearance.gabor import GaborBank
from napari_gabor_parts.appearance.gaussian import GaussianParts, fit_gaussian_parts

PARTS = 3
EXAMPLES = 8
LENGTH = 12


@pytest.fixture
def samples():
    rng = np.random.default_rng(0)
    known = np.ones((PARTS, EXAMPLES), bool)
    known[1, [0, 4]] = known[2, 2:] = False
    parts = rng.normal(1, 1, (PARTS, EXAMPLES, LENGTH))
    around = rng.normal(size=(PARTS, 200, LENGTH))
    return PartSamples(parts.astype(np.float32), known, Surroundings(around.astype(np.float32)))


def test_dense_scores_are_the_dot_product_with_each_description():
    rng = np.random.default_rng(0)
    descriptor = Descriptor(GaborFeatures(GaborBank(m=1, n=2)), ((0, 0), (-2, 1), (1, 2)))
    field = rng.normal(size=(6, 9, 8, 2 * PARTS)).astype(np.float32)
    model = GaussianParts(rng.normal(size=(18, PARTS)).astype(np.float32), rng.normal(size=PARTS).astype(np.float32))
    vectors = descriptor.vectors(field, np.array(list(np.ndindex(5, 4))))
    every_part = (vectors @ model.weights + model.offsets).reshape(-1, 5, 4, PARTS)
    in_turn = [maps[..., window % PARTS] for window, maps in enumerate(every_part)]
    np.testing.assert_allclose(model.score(descriptor, field), in_turn, atol=1e-4)
    np.testing.assert_allclose(model.only(1).score(descriptor, field), every_part[..., 1], atol=1e-4)


def test_parts_score_high_and_their_surroundings_zero_on_average(samples):
    (model,) = fit_gaussian_parts(samples, [])
    on, off = (
        np.einsum("ped,dp->ep", x, model.weights) + model.offsets for x in (samples.parts, samples.around.vectors)
    )
    np.testing.assert_allclose(off.mean(axis=0), 0, atol=1e-4)
    assert (on.mean(axis=0) > 2 * off.std(axis=0)).all()


def test_held_out_models_equal_refitting_under_the_same_prior(samples):
    folds = [np.array([0, 1]), np.array([4]), np.array([1, 5, 7])]
    whole, *held_out = fit_gaussian_parts(samples, folds)
    for fold, model in zip(folds, held_out, strict=True):
        for part, (vectors, known) in enumerate(zip(samples.parts, samples.known, strict=True)):
            rest = vectors[known & ~np.isin(np.arange(EXAMPLES), fold)]
            if not len(rest):
                assert not model.weights[:, part].any()
                continue
            lost = (scatter(vectors[known]) - scatter(rest)) * gaussian._LEAST_OWN_SHARE / known.sum()
            expected = np.linalg.solve(
                covariance_of(samples, part) - lost, rest.mean(axis=0) - samples.around.mean[part]
            )
            np.testing.assert_allclose(model.weights[:, part], expected, atol=2e-3)
    assert not np.allclose(whole.weights, held_out[0].weights, atol=0.05)


def scatter(vectors):
    centred = vectors - vectors.mean(axis=0)
    return centred.T @ centred


def covariance_of(samples, part):
    """Moving the surroundings by one unit along an axis changes the weights by that column of the precision."""

    def weights(move):
        around = Surroundings(samples.around.vectors - move)
        return fit_gaussian_parts(PartSamples(samples.parts, samples.known, around), [])[0].weights[:, part]

    return np.linalg.inv([weights(move) - weights(0) for move in np.eye(LENGTH, dtype=np.float32)])
