import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import numpy as np
import pytest
from specimens import error

import napari_gabor_parts as gp
from napari_gabor_parts.detection import Pose
from napari_gabor_parts.errors import ImageError, LabelsError
from napari_gabor_parts.geometry import size_of
from napari_gabor_parts.samples.photographs import draw_photograph, write_study
from napari_gabor_parts.samples.synthetic import draw_specimen


def only(points, kept):
    return np.where(np.isin(np.arange(len(points)), kept)[:, None], points, np.nan)


class Lazy:
    """An image of any size, blank but for one patch, that counts the pixels read."""

    def __init__(self, patch, shape):
        self.patch = patch
        self.shape = shape
        self.read = 0

    def __getitem__(self, slices):
        rows, cols = (np.arange(side)[part] for side, part in zip(self.shape, slices, strict=True))
        self.read += len(rows) * len(cols)
        return self.patch.take(rows, axis=0, mode="clip").take(cols, axis=1, mode="clip")


def test_a_detection_is_complete_and_agrees_with_its_hypothesis(model, unseen):
    image, points = unseen[0]
    found = model.detect(image)
    (wing,) = found
    assert error(wing, points) < 1
    assert error(found.hypotheses[0], points) < 10
    assert ((wing.confidence > 0.5) & (wing.confidence <= wing.score) & ~wing.inferred).all()
    assert (np.linalg.eigvalsh(wing.covariances) > 0).all()
    np.testing.assert_allclose(wing.box, [points.min(axis=0), points.max(axis=0)], atol=2)
    assert wing.pose.scale * model.size == pytest.approx(size_of(points), rel=0.03)
    assert size_of(model.mean_shape) == pytest.approx(model.size, rel=0.01)


def test_saved_and_pickled_models_give_identical_results(model, model_path, unseen):
    for copy in gp.load_model(model_path), pickle.loads(pickle.dumps(model)):
        assert (copy.identity, copy.landmarks, copy.settings) == (model.identity, model.landmarks, model.settings)
        np.testing.assert_equal(asdict(copy.detect(unseen[0][0])[0]), asdict(model.detect(unseen[0][0])[0]))


def test_threads_with_different_options_share_one_model(model, model_path, unseen):
    jobs = [(image, options) for image, _ in unseen for options in ({}, {"mirror": "always"}, {"refine": "mcmc"})]
    fresh = gp.load_model(model_path)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda job: asdict(fresh.detect(job[0], **job[1])[0]), jobs))
    np.testing.assert_equal(together, [asdict(model.detect(image, **options)[0]) for image, options in jobs])


def test_mcmc_gives_samples_about_the_estimate(model, unseen):
    (wing,) = model.detect(unseen[0][0], refine="mcmc")
    assert (np.abs(wing.samples.mean(axis=0) - wing.points) < 2 * wing.samples.std(axis=0)).all()
    assert 0.02 < wing.samples.std(axis=0).min() <= wing.samples.std(axis=0).max() < 3


@pytest.mark.parametrize("refine", ["map", "mcmc"])
@pytest.mark.parametrize("mirrored", [False, True])
def test_two_clicks_place_the_rest_and_a_pinned_one_stays_put(mirrored, refine, model):
    image, points = draw_specimen(100, angle=2.0, mirrored=mirrored)
    clicks = only(points, [0, 3])
    clicks[0] += 0.5
    clicks[3] += 4
    wing = model.refine(image, clicks, pinned=np.arange(12) == 0, refine=refine)
    np.testing.assert_array_equal(wing.points[0], clicks[0])
    assert error(wing, points) < 1
    assert (wing.confidence[0], wing.pose.mirrored) == (1, mirrored)


@pytest.mark.parametrize(
    ("points", "pinned", "message"),
    [
        (np.ones((5, 2)), None, r"\(12, 2\), not \(5, 2\)"),
        (np.ones((12, 2)), None, "different places"),
        (only(np.ones((12, 2)), [3]), None, "At least two"),
        (np.arange(24).reshape(12, 2), [0, 3], "pinned"),
    ],
)
def test_bad_rough_points_are_refused(points, pinned, message, model, unseen):
    with pytest.raises(LabelsError, match=message):
        model.refine(unseen[0][0], points, pinned=pinned)


@pytest.mark.parametrize("step", [2, 30])
def test_following_a_short_or_a_long_step_is_as_accurate_as_a_search(step, model):
    errors = []
    for seed in range(100, 105):
        (before, _), (image, points) = (draw_specimen(seed, centre=(190, 240 + col)) for col in (0, step))
        found = model.follow(image, model.detect(before)[0]), model.detect(image)[0]
        errors.append([error(each, points) for each in found])
    followed, searched = np.mean(errors, axis=0)
    assert followed < 1.05 * searched


def test_an_object_is_followed_until_it_is_gone(model):
    frames = [draw_specimen(100, angle=0.1 * step, centre=(190 + 6 * step, 230 + 9 * step)) for step in range(6)]
    (wing,) = model.detect(frames[0][0])
    for image, points in frames[1:]:
        wing = model.follow(image, wing)
        assert error(wing, points) < 1
    assert model.follow(draw_specimen(100, centre=(-999, -999))[0], wing) is None
    assert model.follow(image, wing, region=(0, 0, 50, 50)) is None


def test_a_lazy_image_is_read_only_around_the_object(model, unseen):
    image, points = unseen[0]
    slide = Lazy(image, (100_000, 100_000))
    (wing,) = model.detect(slide, region=(0, 0, 384, 512))
    for each in wing, model.follow(slide, wing), model.refine(slide, wing.points):
        assert error(each, points) < 1
    assert slide.read < 5_000_000


@pytest.mark.parametrize("pose", [Pose(), Pose(2.0, 0.8, True)], ids=str)
def test_likelihood_maps_peak_at_the_landmarks(pose, model):
    image, points = draw_specimen(100, **asdict(pose))
    maps = model.likelihood_maps(image, pose)
    assert np.linalg.norm(maps.candidates(2) - points[:, None], axis=-1).min(axis=1).max() < 2
    rows, cols = np.round((points - maps.origin) / maps.step).astype(int).T
    assert 0 <= maps.parts.min() <= maps.parts.mean() < 0.1
    assert 0.5 < np.median(maps.parts[np.arange(12), rows, cols]) <= maps.combined.max() <= 1
    np.testing.assert_allclose(np.multiply(maps.combined.shape, maps.step), image.shape, atol=maps.step)


def test_confidence_maps_are_the_share_of_true_landmarks_that_look_less_likely(model, unseen):
    at_truth = []
    for image, points in unseen[:3]:
        maps = model.likelihood_maps(image, confidence=True)
        at_truth += list(maps.parts[np.arange(12), *np.round((points - maps.origin) / maps.step).astype(int).T])
    assert 0.25 < np.mean(at_truth) < 0.75
    assert maps.parts.mean() < 0.01


@pytest.mark.parametrize(
    "image",
    [np.zeros(9), np.zeros((3, 99, 99)), np.zeros((9, 9, 3, 2)), np.zeros((9, 9), complex), "wing.png"],
    ids=["a line", "channels first", "4-D", "complex", "a file name"],
)
def test_what_is_no_image_is_refused(image, model, unseen):
    for call in model.detect, model.likelihood_maps, lambda image: model.refine(image, unseen[0][1]):
        with pytest.raises(ImageError, match="An image must"):
            call(image)


@pytest.mark.parametrize("clicked", [[0, 3], [6, 2], [10, 11], [1, 5]], ids=str)
def test_two_clicks_never_give_the_mirror_image(clicked, model):
    for seed in range(100, 106):
        mirrored = seed % 3 == 0
        image, points = draw_specimen(seed, angle=seed, mirrored=mirrored)
        wing = model.refine(image, only(points.round(), clicked))
        assert wing.pose.mirrored == mirrored
        assert error(wing, points) < 1


@pytest.mark.parametrize("pose", [Pose(), Pose(0.8)], ids=str)
def test_likelihood_maps_have_no_false_peaks_along_the_border(pose, model):
    empty, _ = draw_specimen(100, centre=(-999, -999))
    maps = model.likelihood_maps(empty + np.random.default_rng(0).normal(0, 8, empty.shape), pose).combined
    assert maps.max() == maps[8:-8, 8:-8].max() < 0.5


def test_a_model_knows_its_training_images_even_after_saving(model_path, sample_labels, unseen):
    model = gp.load_model(model_path)
    assert all(model.was_trained_on(gp.read_image(each.image)) for each in sample_labels.instances)
    assert not model.was_trained_on(unseen[0][0])
    assert not model.was_trained_on(draw_specimen(0)[0][::-1])


def test_labels_with_scales_teach_a_model_to_read_their_rulers(model, tmp_path):
    gp.train(gp.read_labels(write_study(tmp_path, 2, labelled=2))).save(tmp_path / "study.gparts")
    rulers = gp.load_model(tmp_path / "study.gparts").rulers
    for image, _, scale, _ in map(draw_photograph, (10, 11)):
        assert rulers.read(image).scale.per_pixel == pytest.approx(scale.per_pixel, rel=0.005)
    assert not model.rulers


def test_results_go_to_another_process_with_their_hypotheses_and_without_the_model(model):
    found = model.detect(draw_specimen(100)[0])
    sent = pickle.dumps(found)
    assert len(sent) < 20_000
    assert [each.score for each in pickle.loads(sent).hypotheses] == [each.score for each in found.hypotheses] != []
