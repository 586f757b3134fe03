import numpy as np
from scipy import ndimage

from napari_gabor_parts.appearance.context import MESH_SPACING, Crop
from napari_gabor_parts.appearance.pyramid import Pyramid
from napari_gabor_parts.geometry import Poses
from napari_gabor_parts.training.augmentation import Augmenter, Exemplar, invert_mesh

CROP = Crop(Poses.posed(np.full((1, 2), -2.0), 0.0, 1 / 24), 97, 97)


def test_inverting_a_mesh_finds_the_pixels_that_it_sends_to_some_points():
    rng = np.random.default_rng(0)
    mesh = CROP.mesh @ [[1, 0.2], [-0.2, 1]] + rng.normal(0, 1, CROP.mesh.shape)
    pixels = rng.uniform(1, 95, (30, 2))
    points = np.column_stack(
        [ndimage.map_coordinates(axis, pixels.T / MESH_SPACING, order=1) for axis in np.moveaxis(mesh, -1, 0)]
    )
    np.testing.assert_allclose(invert_mesh(mesh, points), pixels, atol=0.15)
    assert np.isnan(invert_mesh(mesh, np.array([[np.nan, np.nan], [-40, 50], [50, 150]]))).all()


def test_a_distorted_crop_shows_each_landmark_where_its_point_has_gone(monkeypatch):
    monkeypatch.setattr(Augmenter, "_cluttered", lambda self, pixels: pixels)
    pose = Poses.posed(np.array([[100.0, 110]]), 0.8, 30.0, True)
    points = pose.place(np.array([[-0.8, 0], [0.5, 0.7], [0.6, -0.6]]))[0]
    image = np.exp(-((np.indices((200, 220)).T[:, :, None] - points) ** 2).sum(axis=-1) / 18).sum(axis=-1).T
    augmenter = Augmenter(CROP, [Exemplar.cut(CROP, Pyramid.build(image), pose, points)], np.random.default_rng(0))
    drawn = [augmenter.draw() for _ in range(10)]
    for (pixels,), places in drawn:
        spots = ndimage.center_of_mass(pixels, ndimage.label(pixels > pixels.max() / 2)[0], [1, 2, 3])
        assert np.linalg.norm(places[:, None] - spots, axis=-1).min(axis=1).max() < 0.5
    assert np.std([places for _, places in drawn], axis=0).min() > 1


def test_clutter_fades_with_the_number_of_objects_and_not_with_their_copies():
    pose = Poses.posed(np.array([[100.0, 110]]), 0.0, 30.0)
    pyramid = Pyramid.build(np.random.default_rng(0).random((200, 220)))
    exemplar = Exemplar.cut(CROP, pyramid, pose, pose.centres)

    def added_variance(numbers):
        augmenter = Augmenter(CROP, [exemplar._replace(number=each) for each in numbers], np.random.default_rng(0))
        return np.mean([augmenter.draw()[0].var() for _ in range(60)]) - 1

    assert added_variance([*range(10)] * 4) > 8 * abs(added_variance(range(40)))
