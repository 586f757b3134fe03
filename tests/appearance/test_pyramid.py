import numpy as np
import pytest
from scipy import ndimage

from napari_gabor_parts.appearance.pyramid import Pyramid
from napari_gabor_parts.geometry import Poses

STEPS = np.arange(-3.0, 4)
OFFSETS = np.stack(np.meshgrid(STEPS, STEPS, indexing="ij"), axis=-1).reshape(-1, 2)


def cut(pyramid, poses):
    return pyramid.patches(poses.centres, poses.axes, STEPS, STEPS).reshape(-1, len(poses)).T


@pytest.mark.parametrize("shape", [(20, 31), (1, 9), (9, 1), (1, 1)])
def test_patches_are_bilinear_samples_and_repeat_the_border(shape):
    rng = np.random.default_rng(0)
    image = rng.random(shape)
    poses = Poses.posed(rng.uniform(-3, 25, (20, 2)), rng.uniform(-3, 3, 20), 0.9, rng.random(20) < 0.5)
    expected = ndimage.map_coordinates(image, np.moveaxis(poses.place(OFFSETS), -1, 0), order=1, mode="nearest")
    np.testing.assert_allclose(cut(Pyramid.build(image), poses), expected, atol=1e-5)


@pytest.mark.parametrize("size", [1, 2, 3.7, 8, 13])
def test_no_octave_shifts_the_image(size):
    ramp = np.fromfunction(lambda row, col: (row + 100) + 2 * (col + 30), (255, 301))
    pose = Poses.posed(np.array([[227.3, 180.6]]), 0.4, size)
    np.testing.assert_allclose(cut(Pyramid.build(ramp, (100, 30)), pose), pose.place(OFFSETS) @ [1, 2], atol=1e-2)


def test_coarse_patches_do_not_alias_fine_stripes():
    stripes = np.tile([0.0, 1], (128, 64))
    np.testing.assert_allclose(cut(Pyramid.build(stripes), Poses.posed(np.full((1, 2), 64.0), 0.0, 4.0)), 0.5)


def test_the_image_ends_half_a_pixel_beyond_its_outer_pixels():
    points = np.array([[9.6, 19.6], [14.4, 27.4], [9.4, 22], [12, 27.6], [np.nan, 22]])
    assert Pyramid.build(np.zeros((5, 8)), (10, 20)).holds(points).tolist() == [True, True, False, False, False]


@pytest.mark.parametrize("shape", [(20, 31), (1, 9), (9, 1)])
def test_warping_samples_bilinearly_between_the_nodes_of_a_mesh(shape):
    rng = np.random.default_rng(0)
    image = rng.random((2, *shape))
    mesh = rng.uniform(-3, 25, (3, 4, 2))
    places = [ndimage.map_coordinates(axis, np.indices((9, 13)) / 4, order=1) for axis in np.moveaxis(mesh, -1, 0)]
    expected = [ndimage.map_coordinates(channel, places, order=1, mode="nearest") for channel in image]
    np.testing.assert_allclose(
        Pyramid.build(image, (5, 7)).warped(mesh + np.array([5, 7]), 4, 1.0), expected, atol=1e-4
    )


@pytest.mark.parametrize("step", [1, 2.5, 7])
def test_a_part_and_a_warp_keep_the_images_coordinates_at_every_octave(step):
    ramp = Pyramid.build(np.fromfunction(lambda row, col: (row + 100) + 2 * (col + 30), (255, 301)), (100, 30))
    part = ramp.part(np.array([[181.0, 133], [275, 230]]), step)
    pose = Poses.posed(np.array([[227.3, 180.6]]), 0.4, step)
    places = pose.place(OFFSETS)
    np.testing.assert_allclose(cut(part, pose), places @ [1, 2], atol=1e-2)
    mesh = places.reshape(7, 7, 2)[::3, ::3]
    np.testing.assert_allclose(part.warped(mesh, 3, step).reshape(1, -1), places @ [1, 2], atol=1e-2)
    assert part.pixels.size < ramp.pixels.size / 5 / max(step / 2, 1) ** 2
