from dataclasses import replace

import numpy as np
import pytest

import napari_gabor_parts as gp
from napari_gabor_parts.appearance import mixture_parts
from napari_gabor_parts.appearance.features import PLANES, Descriptor, GaborFeatures, PartSamples, Surroundings
from napari_gabor_parts.appearance.gabor import GaborBank
from napari_gabor_parts.appearance.mixture_parts import (
    draw_filter_sets,
    fit_mixture_parts,
    fit_random_gmm_parts,
    fuse,
    part_responses,
    surroundings_field,
)

SMALL = GaborBank(m=2, n=2)
LARGE = GaborBank(m=5, n=8)
FOLDS = np.array_split(np.arange(20), 5)
FITS = pytest.mark.parametrize("fit", [fit_mixture_parts, fit_random_gmm_parts])


def as_vectors(responses):
    """Feature vectors of (..., m, n) response matrices."""
    planes = np.stack([responses.real, responses.imag, abs(responses)], axis=-2)
    return planes.reshape(*responses.shape[:-2], -1).astype(np.float32)


def noise(rng, bank, *shape):
    """Response matrices whose filters are correlated, with a phase between them."""
    white = rng.standard_normal((*shape, bank.m, bank.n, 2)).view(complex)[..., 0]
    return white + 0.4j * np.roll(white, 1, axis=-1)


def samples_of(bank, responses):
    """Noisy samples of (P, E, m, n) responses, among noise."""
    rng = np.random.default_rng(0)
    parts = responses + noise(rng, bank, *responses.shape[:2])
    around = noise(rng, bank, len(responses), 300)
    return PartSamples(as_vectors(parts), np.ones(responses.shape[:2], bool), Surroundings(as_vectors(around)))


def two_parts(examples=20):
    """The first has one mode; the second has two, in turn."""
    responses = np.zeros((2, examples, SMALL.m, SMALL.n), complex)
    responses[0, :, 0, 1] = 3j
    responses[1, ::2, 0, 0] = 12
    responses[1, 1::2, 1, 1] = 12j
    return samples_of(SMALL, responses)


def as_field(responses):
    """The field of (N, rows, cols, m, n) responses."""
    return np.ascontiguousarray(as_vectors(responses).transpose(3, 1, 2, 0))


@pytest.mark.parametrize("phase", [True, False])
def test_score_is_the_log_ratio_of_the_two_densities(phase):
    samples = two_parts(200)
    descriptor = Descriptor(GaborFeatures(SMALL, phase))
    [model] = fit_mixture_parts(samples, [], descriptor, 1)
    responses = 2 * noise(np.random.default_rng(1), SMALL, 4, 90, 70)
    scores = model.score(descriptor, as_field(responses))
    for index, part in enumerate(part_responses(samples, descriptor, 1)):
        _, own, around = part.fit(np.arange(4), np.empty(0, int))
        assert len(own.weights) == index + 1
        x = (responses if phase else abs(responses))[index::2].reshape(2, 90, 70, 4)
        usual = (own.log_density(part.around) - around.log_density(part.around)).mean()
        np.testing.assert_allclose(scores[index::2], own.log_density(x) - around.log_density(x) - usual, atol=2e-3)


@FITS
def test_scores_average_zero_around_a_part_and_are_high_on_it(fit):
    samples = two_parts()
    descriptor = Descriptor(GaborFeatures(SMALL))
    for model in fit(samples, FOLDS, descriptor, 1):
        np.testing.assert_allclose(model.score(descriptor, surroundings_field(samples)).mean(axis=1), 0, atol=1e-3)
        assert (model.score(descriptor, samples.parts.T[:, :, None]).mean(axis=1) > 3).all()


@FITS
def test_one_part_scores_alone_as_among_the_others(fit):
    descriptor = Descriptor(GaborFeatures(LARGE))
    model = fit(samples_of(LARGE, noise(np.random.default_rng(2), LARGE, 2, 1).repeat(20, 1)), FOLDS, descriptor, 1)[0]
    field = as_field(noise(np.random.default_rng(1), LARGE, 4, 9, 8))
    for part in range(2):
        alone = model.only(part).score(descriptor, field[..., part::2])
        np.testing.assert_allclose(alone, model.score(descriptor, field)[part::2], atol=1e-3)


def test_a_fold_is_left_out_as_if_it_were_unlabelled():
    samples = two_parts()
    descriptor = Descriptor(GaborFeatures(SMALL))
    known = samples.known.copy()
    known[:, FOLDS[1]] = False
    [expected] = fit_mixture_parts(replace(samples, known=known), [], descriptor, 1)
    found = fit_mixture_parts(samples, FOLDS, descriptor, 1)[2]
    field = surroundings_field(samples)
    np.testing.assert_allclose(found.score(descriptor, field), expected.score(descriptor, field), atol=1e-4)


@FITS
def test_a_part_with_no_sample_scores_zero_everywhere(fit):
    samples = two_parts()
    descriptor = Descriptor(GaborFeatures(SMALL))
    samples.known[0] = False
    whole, nothing_left = fit(samples, [np.arange(20)], descriptor, 1)
    field = surroundings_field(samples)
    np.testing.assert_allclose(whole.score(descriptor, field)[0], 0, atol=1e-4)
    np.testing.assert_allclose(nothing_left.score(descriptor, field), 0, atol=1e-4)


def test_filter_sets_are_distinct_and_fit_a_small_bank():
    sets = draw_filter_sets(40, np.random.default_rng(0))
    assert sets.shape == (mixture_parts.TRIALS, mixture_parts.FILTERS)
    assert len({frozenset(each) for each in sets}) == len(sets)
    assert (np.diff(sets) > 0).all()
    assert draw_filter_sets(4, np.random.default_rng(0)).tolist() == [[0, 1, 2, 3]]


def test_each_part_keeps_the_sets_that_hold_its_one_informative_filter():
    telling = [(0, 3), (4, 6), (2, 0)]
    responses = np.zeros((len(telling), 20, LARGE.m, LARGE.n), complex)
    for part, (band, orientation) in enumerate(telling):
        responses[part, :, band, orientation] = 4j
    for model in fit_random_gmm_parts(samples_of(LARGE, responses), FOLDS, Descriptor(GaborFeatures(LARGE)), 1):
        assert len(model.members) == mixture_parts.BEST_SETS
        for part, (band, orientation) in enumerate(telling):
            plane = band * PLANES * LARGE.n + orientation
            assert all(plane in member.planes[part] for member in model.members)


def test_fusion_is_the_product_of_the_thresholded_maps():
    likelihoods = np.random.default_rng(0).random((3, 2, 20, 20))
    cuts = np.quantile(likelihoods, 0.6, axis=(2, 3))
    product = np.where(likelihoods >= cuts[..., None, None], likelihoods, 0).prod(axis=0)
    least = cuts.prod(axis=0)[:, None, None]
    np.testing.assert_allclose(np.exp(fuse(np.log(likelihoods), np.log(cuts))) * least, np.maximum(product, least))


def test_each_member_retains_its_share_of_the_surroundings():
    samples = samples_of(LARGE, np.ones((2, 20, LARGE.m, LARGE.n)))
    model = fit_random_gmm_parts(samples, FOLDS, Descriptor(GaborFeatures(LARGE)), 1)[0]
    for member, thresholds in zip(model.members, model.thresholds, strict=True):
        retained = member.score(None, surroundings_field(samples))[..., 0] > thresholds[:, None]
        np.testing.assert_allclose(retained.mean(axis=1), mixture_parts.RETAINED, atol=0.01)


@pytest.mark.parametrize("parts", ["gmm", "random-gmm"])
@pytest.mark.parametrize("options", [{}, {"features": "magnitude", "bank": (0.25, 3**0.5, 4, 6, 0.65)}])
def test_a_saved_model_finds_unseen_specimens(parts, options, sample_labels, unseen, tmp_path):
    trained = gp.train(sample_labels, parts=parts, **options)
    trained.save(tmp_path / "model.gparts")
    loaded = gp.load_model(tmp_path / "model.gparts")
    for image, points in unseen:
        [found] = loaded.detect(image)
        assert np.linalg.norm(found.points - points, axis=1).mean() < 1.5
        np.testing.assert_array_equal(found.points, trained.detect(image)[0].points)
    assert np.isfinite(loaded.likelihood_maps(image, confidence=True).parts).all()
