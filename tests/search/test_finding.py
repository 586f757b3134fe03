"""A model of upright wings, on wings in any pose and in bad images."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage
from specimens import assert_each_once, error, errors

from napari_gabor_parts.geometry import size_of
from napari_gabor_parts.samples.synthetic import draw_slide, draw_specimen
from napari_gabor_parts.search import tiles
from napari_gabor_parts.search.cascade import Cascade

SEEDS = range(100, 105)
ROWS, COLS = np.indices((384, 512))
NOISE = np.random.default_rng(0).normal(size=(384, 512))
SPOILINGS = {
    "uneven light": lambda image: image * (0.25 + 0.75 * COLS / 512) * (0.6 + 0.4 * ROWS / 384),
    "12 bits on a pedestal": lambda image: image.astype(np.uint16) * 16 + 30_000,
    "faint floats": lambda image: image * 1e-6,
    "colour with alpha": lambda image: np.dstack([image, image, image // 2, np.full_like(image, 255)]),
    "a corner of NaN": lambda image: np.where(ROWS + COLS < 80, np.nan, image),
    "a corner marked as no data": lambda image: np.where(ROWS + COLS < 80, -9999, image / 255),
    "a ruler": lambda image: np.where((ROWS < 50) & (COLS % 9 < 2), 10, image),
}


@pytest.fixture(scope="module")
def bound(model, unseen):
    """The most error that a turned or spoilt image may give."""
    return 1.3 * errors(model, unseen).mean()


@pytest.fixture(scope="module")
def upright_pose(model):
    return model.detect(draw_specimen(100, angle=0, scale=1)[0])[0].pose


@pytest.mark.parametrize(
    ("angle", "scale", "mirrored"),
    [(0.8, 1, False), (np.pi, 1, False), (0, 1, True), (-2, 1, True), (0, 2, False), (2.4, 0.5, True)],
)
def test_any_pose_is_found_and_reported(angle, scale, mirrored, model, bound, upright_pose):
    side = int(400 * max(scale, 1))
    wings = [draw_specimen(seed, angle=angle, scale=scale, mirrored=mirrored, shape=(side, side)) for seed in SEEDS]
    # A half-size wing is drawn with half the pixels, so its error is judged in pixels.
    assert errors(model, wings).mean() * min(scale, 1) < bound
    pose = model.detect(wings[0][0])[0].pose
    assert pose.mirrored == mirrored
    assert pose.scale == pytest.approx(scale * upright_pose.scale, rel=0.02)
    assert abs(np.exp(1j * (pose.angle - angle)) - np.exp(1j * upright_pose.angle * (-1) ** mirrored)) < 0.02


@pytest.mark.parametrize("spoiling", SPOILINGS)
def test_bad_images_cost_little_accuracy(spoiling, model, unseen, bound):
    assert errors(model, [(SPOILINGS[spoiling](image), points) for image, points in unseen]).mean() < bound


def test_strong_noise_leaves_landmarks_within_a_pixel(model, unseen):
    """These labels are exact, so the plain error is itself mostly noise, and five times the noise must raise it."""
    assert errors(model, [(image + 15 * NOISE, points) for image, points in unseen]).mean() * model.size / 100 < 0.8


@pytest.mark.parametrize("hiding", ["covered", "cut off"])
def test_hidden_landmarks_are_inferred_and_the_rest_stay_accurate(hiding, model, unseen, bound):
    visible = []
    for image, points in unseen:
        edge = int(points[2, 1] - 20)
        hidden = points[:, 1] > edge
        (found,) = model.detect(image[:, :edge] if hiding == "cut off" else np.where(edge <= COLS, 120, image))
        misses = 100 * np.linalg.norm(found.points - points, axis=1) / size_of(points)
        visible.append(misses[~hidden].mean())
        np.testing.assert_array_equal(found.inferred, hidden)
        assert misses[hidden].max() < 20
        assert found.confidence[hidden].max() < 0.5 < found.confidence[~hidden].min()
    assert np.mean(visible) < bound


@pytest.mark.parametrize(
    ("pose", "allowing", "forbidding"),
    [
        ({"angle": 1.6}, {"angles": (1.4, 1.8)}, {"angles": (-0.3, 0.3)}),
        ({"scale": 0.3}, {"scales": (0.25, 0.35)}, {"scales": (0.8, 1.2)}),
        ({"mirrored": True}, {"mirror": "always"}, {"mirror": "never"}),
        ({"scale": 0.3}, {"zoom": 0.3}, {"zoom": 2}),
    ],
    ids=str,
)
def test_options_fix_the_poses(pose, allowing, forbidding, model):
    image, points = draw_specimen(100, **pose)
    assert_each_once(model.detect(image, **allowing), [points], within=2)
    assert model.detect(image, **forbidding) == []


@pytest.mark.parametrize("grid", [(1, 3), (3, 1)])
def test_a_region_reports_only_the_objects_centred_in_it(grid, model):
    image, wings = draw_slide(0, grid)
    top, left = (np.array(grid) - 1) * 384
    assert_each_once(model.detect(image), wings)
    assert_each_once(model.detect(image, region=(top, left, top + 999, left + 999)), wings[-1:])
    assert model.detect(image, region=(2000, 2000, 3000, 3000)) == []


def test_a_turned_wing_is_found_on_a_slide_of_upright_ones(model):
    image, wings = draw_slide(1, (3, 3))
    image[384:768, 384:768], turned = draw_specimen(100, angle=2.2, mirrored=True, shape=(384, 384))
    wings[4] = turned + 384
    found = model.detect(image)
    assert_each_once(found, wings)
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)
    assert [each.score for each in model.detect(image, max_objects=2)] == [each.score for each in found[:2]]


@pytest.mark.parametrize("seed", range(3))
def test_every_wing_is_found_on_a_slide_where_they_lie_at_all_angles(seed, model):
    image, wings = draw_slide(seed, (4, 4), turned=True)
    assert_each_once(model.detect(image), wings)


def test_a_wider_search_of_the_surroundings_leaves_a_found_wing_alone(model):
    image, _ = draw_specimen(100, shape=(1000, 1300))
    blotches = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=image.shape), 6)
    blotches[200:800, 300:1000] = 0
    (plain,) = model.detect(image)
    (surrounded,) = model.detect(image + 500 * blotches)
    np.testing.assert_allclose(surrounded.points, plain.points, atol=0.01)


def test_no_wing_of_several_is_taken_end_for_end(model):
    image, wings = draw_slide(4, (2, 3))
    assert_each_once(model.detect(image[::-1, ::-1]), np.subtract(image.shape, 1) - wings)


@pytest.mark.parametrize("turned", [False, True])
def test_tiles_give_the_objects_of_the_whole_image(turned, model, monkeypatch):
    image, wings = draw_slide(2, (2, 3), turned=turned)
    whole = model.detect(image)
    steps = []
    monkeypatch.setattr(tiles, "_LONGEST_SIDE", 300)
    tiled = model.detect(image, progress=lambda *step: steps.append(step))
    assert steps[-1][1] == steps[-1][2] >= 6
    assert_each_once(whole, wings)
    # Only an object that starts from another of its seeds differs by more than rounding.
    assert_each_once(tiled, [each.points for each in whole], within=0.15)
    assert np.median([min(error(found, each.points) for found in tiled) for each in whole]) < 0.001


def test_a_lower_threshold_only_adds_objects(model):
    image, _ = draw_slide(3, (1, 2), turned=True)
    usual = model.detect(image)
    eager = model.detect(image, min_score=0.01)
    assert_each_once([each for each in eager if each.score >= 0.5], [each.points for each in usual], within=1e-6)


@pytest.mark.parametrize(
    "image",
    [
        np.zeros((384, 512), np.uint8),
        np.full((384, 512), 65535, np.uint16),
        np.full((99, 99), np.nan),
        NOISE,
        (ROWS // 20 + COLS // 20) % 2 == 0,
        draw_specimen(0, centre=(-999, -999))[0],
        NOISE[:1, :1],
        NOISE[:2],
        NOISE[:0],
        NOISE[:, :0],
    ],
    ids=["black", "white", "NaN", "noise", "checks", "dust", "one pixel", "two rows", "no rows", "no columns"],
)
def test_nothing_is_found_where_there_is_nothing(image, model):
    assert model.detect(image) == []


def test_a_landmark_that_looks_unusual_gets_a_wider_ellipse_before_it_counts_as_hidden(model):
    image, points = draw_specimen(100)
    near = np.hypot(ROWS - points[8, 0], COLS - points[8, 1]) < 14
    (plain,) = model.detect(image)
    (smudged,) = model.detect(image + 30 * near * NOISE)
    growth = np.trace(smudged.covariances, axis1=1, axis2=2) / np.trace(plain.covariances, axis1=1, axis2=2)
    assert not smudged.inferred.any()
    assert growth[8] > 1.7 > 1.2 > np.median(growth)


def test_a_moved_vein_is_followed(model):
    shares = []
    for seed in SEEDS:
        (plain, before) = draw_specimen(seed)
        (mutant, after) = draw_specimen(seed, vein_shift=0.08)
        followed = model.detect(mutant)[0].points - model.detect(plain)[0].points
        shares.append((followed * (after - before)).sum() / ((after - before) ** 2).sum())
    assert np.mean(shares) == pytest.approx(1, abs=0.1)


def test_an_unusual_shape_is_flagged_and_kept(model, unseen):
    mutants = [draw_specimen(seed, vein_shift=0.2) for seed in SEEDS]
    usual, unusual = (sum(model.detect(image)[0].unusual for image, _ in wings) for wings in (unseen, mutants))
    assert usual <= 1 < 3 <= unusual
    assert np.median(errors(model, mutants)) < 1


def test_a_vein_too_far_to_follow_is_not_passed_off_as_measured(model):
    for seed in SEEDS:
        image, points = draw_specimen(seed, vein_shift=0.4)
        (found,) = model.detect(image)
        assert (found.confidence[np.linalg.norm(found.points - points, axis=1) > 0.1 * model.size] < 0.5).all()


@pytest.mark.parametrize(
    "options",
    [
        {"search": "pairs"},
        {"search": "pairs", "guided": False},
        {"guided": False},
        {"dense_scoring": False},
        {"guided": False, "dense_scoring": False},
        {"refine": "mcmc"},
        {"refine": "none"},
    ],
    ids=str,
)
def test_every_search_and_refinement_finds_the_wings(options, model, unseen):
    assert errors(model, unseen[:3], **options).mean() < (10 if options.get("refine") == "none" else 1)


def half_hidden(how, seed, shown):
    """A wing of which only the share `shown` of its length is seen, at its tip or at its root."""
    image, points = draw_specimen(seed)
    root, tip = np.sort(points[:, 1])[[0, -1]]
    if "tip" in how:
        edge = int(root + shown * (tip - root))
        return image[:, :edge] if "cut" in how else np.where(edge > COLS, image, 120), points, points[:, 1] < edge - 8
    edge = int(tip - shown * (tip - root))
    if "cut" in how:
        return image[:, edge:], points - (0, edge), points[:, 1] > edge + 8
    return np.where(edge < COLS, image, 120), points, points[:, 1] > edge + 8


def count_found(model, how, shown):
    count = 0
    for image, points, seen in (half_hidden(how, seed, shown) for seed in range(100, 108)):
        found = model.detect(image)
        count += len(found) == 1 and np.linalg.norm(found[0].points - points, axis=1)[seen].mean() < 2
    return count


@pytest.mark.parametrize("how", ["tip covered", "root covered", "tip cut off", "root cut off"])
def test_half_a_wing_is_found(how, model):
    assert count_found(model, how, 0.5) == 8


def test_ransac_finds_wings_that_the_template_alone_cannot(model, monkeypatch):
    aligned = count_found(model, "root cut off", 0.42)
    monkeypatch.setattr(Cascade, "align", lambda self, proposals, contested: proposals)
    assert count_found(model, "root cut off", 0.42) <= 2 < 6 <= aligned


@pytest.mark.parametrize("seed", range(4))
def test_nothing_is_found_in_clutter(seed, model):
    """Dark lines and rings of a wing's own contrast and widths, unlike the clutter that training draws."""
    rng = np.random.default_rng(seed)
    canvas = Image.new("L", (512, 384), 200)
    pen = ImageDraw.Draw(canvas)
    for line in rng.uniform(0, 512, (40, 4)):
        pen.line(line.tolist(), int(rng.integers(40, 160)), int(rng.integers(1, 5)))
    for corner in rng.uniform(0, 450, (12, 2)):
        pen.ellipse([*corner, *(corner + rng.uniform(10, 200, 2))], outline=80, width=3)
    assert model.detect(ndimage.gaussian_filter(np.asarray(canvas, float), 1) + 3 * NOISE) == []
