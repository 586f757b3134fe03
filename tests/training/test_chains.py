from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import napari_gabor_parts as gp
from napari_gabor_parts.geometry import ELLIPSE_90, mahalanobis_squared, size_of
from napari_gabor_parts.labels import Curve, ImageRef, Instance, Labels, Landmarks, Source, Trace
from napari_gabor_parts.samples.synthetic import draw_specimen
from napari_gabor_parts.samples.worms import draw_worm, draw_worms

MIDLINE = Landmarks((), curves=(Curve("midline", 7),))
IMAGE, POINTS = draw_worm(100, curl=0)


def error(points, truth):
    return np.linalg.norm(points - truth, axis=-1).mean(axis=-1) / size_of(truth)


def error_either_way(line, truth):
    return np.minimum(error(line, truth), error(line[::-1], truth))


@pytest.fixture(scope="module")
def model():
    return gp.train(*zip(*map(draw_worm, range(10)), strict=True))


@pytest.fixture(scope="module")
def unseen(model):
    return [(model.detect(image, min_score=0)[0], truth) for image, truth in map(draw_worm, range(100, 180))]


@pytest.fixture(scope="module")
def well_model():
    """From one image of bright worms, of which only five are traced, from either end."""
    image, worms = draw_worms(0, 9)
    traces = [Trace(worm[:: (-1) ** number]) for number, worm in enumerate(worms[:5])]
    ref = ImageRef(Path("well.png").absolute())
    instances = [Instance(ref, str(n), np.empty((0, 2)), (), traces={"midline": t}) for n, t in enumerate(traces)]
    return gp.train(Labels(MIDLINE, tuple(instances)), load=lambda _: 255 - image, shape="chain")


def test_training_chooses_a_chain_for_a_curling_worm(model):
    assert "a body that bends" in model.report.summary
    assert model.mean_shape.shape == (7, 2)
    assert np.isfinite(model.spread).all()


def test_unseen_worms_are_found_head_first(unseen):
    errors = np.array([error(found.points, truth) for found, truth in unseen])
    assert np.median(errors) < 0.04
    assert (errors < 0.25).mean() >= 0.8


def test_wrong_points_are_doubted_and_ellipses_hold_the_truth(unseen):
    offsets = np.array([found.points - truth for found, truth in unseen])
    errors = np.linalg.norm(offsets, axis=-1) / np.array([[size_of(truth)] for _, truth in unseen])
    confidence = np.array([found.confidence for found, _ in unseen])
    assert (errors[confidence > 0.5] > 0.2).mean() < 0.05
    assert (confidence[errors < 0.05] > 0.5).mean() > 0.6
    inside = mahalanobis_squared(offsets, np.array([found.covariances for found, _ in unseen])) < ELLIPSE_90
    assert inside.mean() > 0.75


@pytest.mark.parametrize("image", [draw_worms(1, 0)[0], np.zeros((90, 90)), np.ones((1, 1)), draw_specimen(0)[0]])
def test_nothing_is_found_where_there_is_no_worm(model, image):
    assert model.detect(image) == []


def test_a_caption_is_not_a_worm(model):
    caption = Image.new("L", (300, 200), 180)
    text = "scale 100 micrometres\nwell B07 untreated\nconcentration series"
    ImageDraw.Draw(caption).text((60, 30), text, fill=30, font=ImageFont.load_default(14), spacing=25)
    assert model.detect(np.array(caption)) == []


def test_exposure_zoom_and_hot_pixels_do_not_matter(model):
    spoilt = IMAGE.astype(np.uint16) * 40 + 300
    spoilt[::47, ::43] = 65535
    assert error(model.detect(spoilt)[0].points, POINTS) < 0.06
    large, truth = draw_worm(100, curl=0, shape=(400, 400), scale=2)
    for options in ({"zoom": 2}, {"scales": (1, 2.5)}):
        assert error(model.detect(large, **options)[0].points, truth) < 0.06


def test_two_clicks_give_the_rest_and_pinned_points_stay(model):
    clicks = np.full((7, 2), np.nan)
    clicks[[0, 6]] = POINTS[[0, 6]].round()
    fitted = model.refine(IMAGE, clicks, pinned=np.arange(7) == 0)
    assert error(fitted.points, POINTS) < 0.06
    assert (fitted.points[0] == clicks[0]).all()
    assert fitted.confidence[0] == 1
    assert error(model.refine(IMAGE, clicks[::-1]).points, POINTS[::-1]) < 0.06


def test_a_fit_on_bare_ground_is_given_and_not_believed(model):
    fitted = model.refine(np.zeros((200, 200)), POINTS)
    assert np.isfinite(fitted.points).all()
    assert fitted.score < 0.1


def test_a_crawling_worm_is_followed_until_it_is_gone(model):
    (last,) = model.detect(IMAGE)
    for phase in (0.3, 0.6):
        image, truth = draw_worm(100, curl=0, phase=phase)
        last = model.follow(image, last)
        assert error(last.points, truth) < 0.06
    assert model.follow(draw_worms(1, 0, shape=(200, 200))[0], last) is None


def test_an_end_that_could_be_either_is_doubted(model):
    (chain,) = model.components
    unsure = replace(model, components=(replace(chain, calibration=replace(chain.calibration, direction_weight=0.0)),))
    sure, doubted = model.detect(IMAGE)[0], unsure.detect(IMAGE)[0]
    assert doubted.confidence[[0, 6]].max() <= sure.confidence[[0, 6]].max() * 0.6
    assert doubted.confidence[3] == pytest.approx(sure.confidence[3], abs=0.01)


def test_ends_that_look_alike_still_give_a_chain_whose_errors_and_confidence_say_so():
    images, points = zip(*map(draw_worm, range(10)), strict=True)
    model = gp.train(images, [each[:: (-1) ** number] for number, each in enumerate(points)])
    assert "a body that bends" in model.report.summary
    assert model.report.errors_percent[0] > 2 * model.report.errors_percent[3]
    assert model.components[0].calibration.direction_weight > 0
    (found,) = model.detect(IMAGE)
    assert error_either_way(found.points, POINTS) < 0.06
    assert found.confidence[0] < 0.8 * found.confidence[3]


def test_the_map_of_an_end_peaks_at_an_end(model):
    peak = model.likelihood_maps(IMAGE).candidates(1)[0, 0]
    assert np.linalg.norm(POINTS[[0, 6]] - peak, axis=1).min() < 8


def test_a_saved_chain_finds_the_same(model, tmp_path):
    model.save(tmp_path / "worm.gparts")
    loaded = gp.load_model(tmp_path / "worm.gparts")
    assert loaded.identity == model.identity
    np.testing.assert_allclose(loaded.detect(IMAGE)[0].points, model.detect(IMAGE)[0].points, atol=1e-3)


def test_each_worm_on_a_slide_of_many_tiles_is_found_once(model):
    slide = np.full((200, 2600), np.median(IMAGE), np.uint8)
    for left in (100, 1200, 2300):
        slide[:, left : left + 200] = IMAGE
    assert len(model.detector().tiles(slide.shape)) > 1
    found = sorted(model.detect(slide), key=lambda each: each.box[0, 1])
    assert [round((each.points - POINTS)[:, 1].mean(), -1) for each in found] == [100, 1200, 2300]


def test_a_few_traces_in_one_well_are_enough(well_model):
    assert "from either end" in well_model.report.summary
    errors = []
    for image, worms in (draw_worms(seed, 6, curl=0) for seed in (1, 2)):
        errors += [
            error_either_way(each.traces["midline"].points, worms).min() for each in well_model.detect(255 - image)
        ]
    assert 10 <= len(errors) <= 14
    assert np.mean(np.array(errors) < 0.25) > 0.75


def test_a_rough_trace_is_enough_to_refine(well_model):
    rough = Trace(POINTS[::2] + 2, Source.HAND)
    fitted = well_model.refine(255 - IMAGE, np.empty((0, 2)), traces={"midline": rough})
    assert error_either_way(fitted.traces["midline"].points, POINTS) < 0.08


def test_landmarks_that_are_not_in_a_row_cannot_be_a_chain():
    with pytest.raises(gp.GaborPartsError, match="landmarks in a row"):
        gp.train(*zip(*map(draw_specimen, range(3)), strict=True), shape="chain")
