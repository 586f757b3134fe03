import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from napari_gabor_parts.io.images import read_image
from napari_gabor_parts.samples.synthetic import LANDMARKS, draw_slide, draw_specimen


def test_a_seed_fixes_the_image_and_seeds_differ_in_shape():
    assert np.array_equal(draw_specimen(1)[0], draw_specimen(1)[0])
    first, other = (draw_specimen(seed, angle=0, scale=1, centre=(0, 0))[1] for seed in (1, 2))
    assert 1 < np.linalg.norm(first - other, axis=1).mean() < 10


def test_the_pose_is_a_flip_then_an_anticlockwise_turn_about_the_centre():
    _, plain = draw_specimen(3, angle=0, scale=1, centre=(0, 0))
    _, posed = draw_specimen(3, angle=np.pi / 2, scale=0.5, mirrored=True, centre=(200, 100))
    # What pointed right points left when flipped, and then down.
    np.testing.assert_allclose(posed, np.add((200, 100), plain[:, ::-1] / 2), atol=1e-9)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_vein_is_drawn_through_its_landmarks_to_a_tenth_of_a_pixel(mirrored):
    offsets = []
    across = np.linspace(-3, 3, 61)
    for seed in range(12):
        image, points = draw_specimen(seed, angle=0.5 * seed, mirrored=mirrored)
        start, end = points[-2:]
        normal = (end - start)[::-1] * (1, -1) / np.linalg.norm(end - start)
        grid = np.linspace(start, end, 40)[8:-8, None] + across[:, None] * normal
        profile = map_coordinates(image.astype(float), grid.T, order=3).mean(axis=1)
        offsets.append(across[profile.argmin()])
    assert np.abs(offsets).mean() < 0.1


def test_a_vein_shift_moves_only_the_cross_vein_by_that_share_of_the_size():
    plain = draw_specimen(4)[1]
    mutant = draw_specimen(4, vein_shift=0.08)[1]
    size = np.sqrt(plain.var(axis=0).sum())
    np.testing.assert_allclose(np.linalg.norm(mutant - plain, axis=1) / size, [0] * 10 + [0.08] * 2, atol=1e-3)


def test_a_wing_may_lie_outside_the_frame():
    image, _ = draw_specimen(0, shape=(40, 50), centre=(-500, -500))
    assert image.shape == (40, 50)
    assert image.min() > 100


def test_a_slide_has_a_wing_in_each_cell():
    image, wings = draw_slide(0, (2, 3), turned=True)
    assert image.shape == (768, 1152)
    assert np.array_equal(wings.mean(axis=1) // 384, list(np.ndindex(2, 3)))
    assert map_coordinates(image, wings.T, order=1).max() < 0.75 * np.median(image)


def test_the_written_sample_reads_back(sample_labels):
    image, points = draw_specimen(2)
    assert sample_labels.landmarks == LANDMARKS
    assert np.array_equal(read_image(sample_labels.instances[2].image), image)
    np.testing.assert_allclose(sample_labels.instances[2].checked_points, points, atol=0.01)
