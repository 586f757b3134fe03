"""Training on every kind of object and labels, judged by what the model then finds."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from specimens import assert_each_once, draw_face, draw_fish, draw_seed, errors, small_wing, train_on

import napari_gabor_parts as gp
from napari_gabor_parts.geometry import ELLIPSE_90, mahalanobis_squared
from napari_gabor_parts.labels import Source
from napari_gabor_parts.samples.synthetic import draw_slide, draw_specimen

NEW = range(100, 104)


@pytest.fixture(scope="module")
def plain():
    return train_on(small_wing)


@pytest.fixture(scope="module")
def new():
    return list(map(small_wing, NEW))


@pytest.mark.parametrize(
    "options",
    [
        {"parts": "gmm"},
        {"parts": "random-gmm"},
        {"transform": "isometry"},
        {"transform": "affinity"},
        {"transform": "projective"},
        {"spatial": "mixture"},
        {"features": "magnitude"},
        {"bank": (0.25, 2, 2, 4, 0.65)},
    ],
    ids=str,
)
def test_every_choice_trains_another_model_that_survives_saving(options, plain, new, tmp_path):
    train_on(small_wing, **options).save(tmp_path / "model.gparts")
    model = gp.load_model(tmp_path / "model.gparts")
    assert model.settings == replace(plain.settings, **options)
    assert replace(model, settings=plain.settings).identity != plain.identity
    assert errors(model, new).mean() < 2
    assert errors(model, new[:1], search="pairs", refine="mcmc").mean() < 2


def test_the_same_labels_give_the_same_model_and_are_left_as_they_were(plain):
    images, points = map(np.array, zip(*map(small_wing, range(6)), strict=True))
    images.flags.writeable = points.flags.writeable = False
    assert gp.train(images, points).identity == plain.identity != gp.train(images[1:], points[1:]).identity


def test_unchecked_predictions_and_inferred_points_teach_nothing(sample_labels):
    checked = sample_labels.instances[:3]
    (first, second, *_) = sample_labels.instances[3:]
    wrong = np.arange(12) < 2

    def identity(*more, **options):
        return gp.train(replace(sample_labels, instances=checked + more), **options).identity

    predicted = replace(first, sources=(Source.PREDICTED,) * 12, score=0.9)
    accepted = replace(first, sources=(Source.ACCEPTED,) * 12)
    assert identity(predicted) == identity()
    assert identity(predicted, use_predicted=True) == identity(accepted, use_predicted=True) != identity()
    inferred = replace(second, points=second.points + 9 * wrong[:, None], inferred=wrong)
    assert identity(inferred) == identity(replace(second, points=np.where(wrong[:, None], np.nan, second.points)))


@pytest.mark.parametrize("count", [2, 3])
def test_two_or_three_images_are_enough(count, new):
    assert errors(train_on(small_wing, count), new).mean() < 1.5


@pytest.mark.parametrize("kept", [[0, 3], [10, 11], [0, 3, 5]], ids=str)
def test_two_or_three_landmarks_are_enough(kept, new):
    model = train_on(lambda seed: (small_wing(seed)[0], small_wing(seed)[1][kept]))
    for image, points in new:
        np.testing.assert_allclose(model.detect(image)[0].points, points[kept], atol=1.5)


def test_examples_with_missing_landmarks_still_train(plain, new):
    def gappy(seed):
        image, points = small_wing(seed)
        points[seed % 3 :: 3] = np.nan
        return image, points

    assert errors(train_on(gappy), new).mean() < 1.5 * errors(plain, new).mean()


def test_left_and_right_wings_train_together(plain, new):
    model = train_on(lambda seed: small_wing(seed, mirrored=seed % 2 == 1))
    wings = [small_wing(seed, mirrored=seed % 2 == 1) for seed in NEW]
    assert errors(model, wings).mean() < 1.3 * errors(plain, new).mean()
    assert model.detect(wings[0][0])[0].pose.mirrored != model.detect(wings[1][0])[0].pose.mirrored
    assert model.report.suspects == ()


def test_a_sixfold_range_of_sizes_trains():
    def wing(seed):
        scale = 0.3 * 6 ** (seed % 6 / 5)
        return draw_specimen(seed, scale=scale, shape=(int(300 * scale), int(400 * scale)))

    assert errors(train_on(wing), map(wing, range(102, 108))).max() < 2


def test_large_photographs_are_as_accurate_as_small_ones(plain, new):
    def enlarged(seed):
        image, points = small_wing(seed)
        return np.asarray(Image.fromarray(image).resize((2560, 1920), Image.Resampling.BICUBIC)), 10 * points + 4.5

    model = train_on(enlarged)
    assert model.spare_resolution > 1
    assert errors(model, map(enlarged, NEW)).mean() < 1.3 * errors(plain, new).mean()


def test_a_symmetric_object_never_has_left_and_right_swapped(plain):
    model = train_on(draw_face)
    assert (model.components[0].pose_prior.symmetric, plain.components[0].pose_prior.symmetric) == (True, False)
    for image, points in (draw_face(seed, angle=seed) for seed in NEW):
        flipped = image[:, ::-1], (points * (1, -1) + (0, 191))[[1, 0, 2, 4, 3]]
        assert errors(model, [(image, points), flipped], mirror="always").max() < 4


def test_a_fish_that_faces_the_other_way_is_mirrored_and_not_upside_down():
    flipped = [(image[:, ::-1], points * (1, -1) + (0, 191)) for image, points in map(draw_fish, NEW)]
    assert errors(train_on(draw_fish), flipped).max() < 5


def test_an_object_that_is_the_same_end_for_end_is_found_the_way_it_was_labelled():
    assert errors(train_on(draw_seed), map(draw_seed, range(100, 108))).max() < 10


def test_an_object_that_shows_only_in_colour_is_found(plain, new):
    def stained(seed):
        (image, points) = small_wing(seed)
        clutter = small_wing(seed + 50, angle=seed)[0]
        return clutter[..., None] + (image[..., None] - 200.0) * (0.3, -0.3, 0), points

    assert errors(train_on(stained), map(stained, NEW)).mean() < 1.3 * errors(plain, new).mean()


def touching(seed):
    """Three wings side by side at any angle, with their edges overlapping."""
    angle = 0.9 * seed
    across = 56 * np.array([np.cos(0.9 * seed), np.sin(0.9 * seed)])
    wings = [
        small_wing(
            3 * seed + place + 1, angle=angle + np.pi * (place == 1), shape=(288, 288), centre=144 + place * across
        )
        for place in (-1, 0, 1)
    ]
    return np.prod([image / 200 for image, _ in wings], axis=0), np.array([points for _, points in wings])


def test_a_symmetric_object_is_known_even_if_every_example_bends_the_same_way():
    def bent(seed):
        image, points = draw_face(seed, angle=0)
        points[:, 1] += np.array([-1, -1, 4, -1, -1]) * 1.1
        return image, points

    assert train_on(bent, 5).components[0].pose_prior.symmetric


def test_an_isometry_reports_an_object_between_two_searched_sizes_once():
    model = train_on(lambda seed: draw_specimen(seed, scale=0.8 + 0.08 * seed), transform="isometry")
    assert errors(model, [draw_specimen(100, scale=scale) for scale in np.linspace(0.8, 1.2, 9)]).max() < 2


def test_touching_objects_at_any_angle_are_each_found_once():
    model = train_on(touching, 4)
    assert model.objects_per_image == 3
    for image, wings in map(touching, NEW):
        assert_each_once(model.detect(image), wings, within=3)


def test_unlabelled_objects_at_any_angle_are_not_learnt_as_wrong_poses():
    slides = [draw_slide(seed, (2, 2), turned=True) for seed in range(4)]
    model = gp.train([image for image, _ in slides], [wings[: 2 + at % 2] for at, (_, wings) in enumerate(slides)])
    image, wings = draw_slide(0, (10, 10), turned=True)
    assert_each_once(model.detect(image), wings)


def test_unlabelled_objects_in_the_training_images_do_no_harm():
    def one_of_four(seed):
        image, wings = draw_slide(seed, (2, 2))
        return image, wings[seed % 4]

    partly = train_on(one_of_four, 5)
    (image, wings) = draw_slide(100, (2, 2))
    found = partly.detect(image)
    assert_each_once(found, wings)
    assert found[-1].score > 0.9


def coverage(model, wings):
    pairs = [(model.detect(image)[0], points) for image, points in wings]
    return np.mean([mahalanobis_squared(each.points - truth, each.covariances) < ELLIPSE_90 for each, truth in pairs])


def test_the_ellipses_and_the_report_are_borne_out_by_new_wings():
    wings = list(map(small_wing, range(100, 120)))
    models = [train_on(lambda seed, first=first: small_wing(first + seed), 10) for first in range(0, 40, 10)]
    assert 0.85 <= np.mean([coverage(model, wings) for model in models]) <= 0.95
    promised = np.mean([model.report.errors_percent for model in models])
    assert np.mean([errors(model, wings) for model in models]) == pytest.approx(promised, rel=0.2)
    report = models[0].report
    np.testing.assert_allclose(report.errors_px, report.errors_percent * models[0].size / 100, rtol=0.05)


def test_repeated_images_do_not_make_the_model_surer_than_it_is():
    assert coverage(train_on(lambda seed: small_wing(seed % 2), 8), map(small_wing, range(100, 115))) > 0.8


@pytest.mark.parametrize(
    ("draw", "order", "shift", "named", "reason"),
    [
        (small_wing, [0, 1, 2, 4, 3, *range(5, 12)], 0, ("L04", "L05"), "swapped"),
        (small_wing, range(12), 40, ("L03",), "far"),
        (small_wing, range(12), 6, ("L03",), "px from"),
        (draw_face, [1, 0, 2, 4, 3], 0, ("L01", "L02", "L04", "L05"), "left and right"),
    ],
)
def test_a_wrong_label_is_named_and_does_no_harm(draw, order, shift, named, reason):
    def slipping(seed):
        image, points = draw(seed)
        if seed == 4:
            points = points[list(order)]
            points[2] += shift
        return image, points

    model = train_on(slipping, 8)
    (suspect,) = model.report.suspects
    assert (suspect.image, suspect.landmarks) == ("image 4", named)
    assert reason in suspect.reason
    assert errors(model, map(draw, NEW)).mean() < 1.3 * errors(train_on(draw, 8), map(draw, NEW)).mean()


@pytest.mark.parametrize(("lacks", "named"), [([2], [("L13", "L03")]), ([8], []), ([], [])])
def test_a_landmark_seen_once_is_suspect_only_in_the_place_of_a_missing_one(lacks, named):
    def with_another_name(seed):
        image, points = small_wing(seed)
        points = np.vstack([points, points[2] if seed == 4 else (np.nan, np.nan)])
        points[lacks if seed == 4 else []] = np.nan
        return image, points

    assert [suspect.landmarks for suspect in train_on(with_another_name).report.suspects] == named


def test_one_image_with_many_objects_is_enough():
    image, wings = draw_slide(0, (2, 3), turned=True)
    model = gp.train([image], [wings])
    image, wings = draw_slide(1, (2, 2), turned=True)
    assert_each_once(model.detect(image), wings)
    assert 0 < model.report.errors_percent.mean() < 1
    assert (model.report.suspects, model.report.warnings) == ((), ())
