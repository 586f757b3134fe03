import numpy as np
import pytest
from scipy.spatial import procrustes

from napari_gabor_parts.geometry import Poses, size_of
from napari_gabor_parts.labels import Curve, Landmarks
from napari_gabor_parts.shape.alignment import align, align_shapes
from napari_gabor_parts.shape.symmetry import pairings_by_shape, pairs_by_name, symmetry_of

SHAPE = np.random.default_rng(0).normal(size=(8, 2))
MIRRORED = np.arange(30) % 4 == 0


def scatter(noise):
    rng = np.random.default_rng(1)
    poses = Poses.posed(rng.normal(0, 99, (30, 2)), rng.normal(3, 0.4, 30), rng.uniform(20, 90, 30), MIRRORED)
    return poses.place(SHAPE + rng.normal(0, noise, (30, 8, 2))), poses


@pytest.mark.parametrize("missing", [0, 2])
def test_the_mean_shape_and_every_pose_are_recovered(missing):
    points, poses = scatter(0)
    gappy = points.copy()
    for example, each in enumerate(gappy):
        each[(example + np.arange(missing)) % 8] = np.nan
    alignment = align(gappy)
    assert procrustes(SHAPE, alignment.mean)[2] < 1e-6
    assert [*alignment.mean.mean(axis=0), size_of(alignment.mean)] == pytest.approx([0, 0, 1])
    np.testing.assert_array_equal(alignment.poses.mirrored, MIRRORED)
    np.testing.assert_allclose(alignment.poses.place(alignment.mean), points, atol=0.002 * poses.sizes.max())
    assert np.median(alignment.poses.angles[~MIRRORED]) == pytest.approx(0, abs=1e-6)


def test_a_landmark_that_moves_a_lot_has_less_say():
    noise = np.where(np.arange(8) == 5, 0.3, 0.01)[:, None]
    weights = align(scatter(noise)[0]).weights
    assert weights[5] < np.delete(weights, 5).min() / 3


def test_procrustes_coordinates_keep_each_shape_and_lie_together():
    points, _ = scatter(0.02)
    aligned = align_shapes(points)
    assert max(procrustes(*pair)[2] for pair in zip(points, aligned, strict=True)) < 1e-12
    np.testing.assert_allclose(size_of(aligned), 1)
    assert aligned.std(axis=0).max() < 0.03


def symmetries(mean, landmarks=None):
    landmarks = Landmarks(tuple(map(str, range(len(mean))))) if landmarks is None else landmarks
    return [symmetry_of(mean, np.ones(len(mean)), partners) for partners in pairings_by_shape(mean, landmarks)]


@pytest.mark.parametrize("angle", [0, 1.0])
def test_the_pairs_of_a_symmetric_shape_are_found_at_any_angle(angle):
    face = np.array([[-0.8, -0.7], [-0.8, 0.7], [0.1, 0], [0.75, -0.4], [0.75, 0.4]])
    mean = Poses.posed(np.zeros((1, 2)), angle, 1.0).place(face)[0]
    best = min(symmetries(mean), key=lambda each: each.misfit)
    assert best.partners.tolist() == [1, 0, 2, 4, 3]
    np.testing.assert_allclose(best.reflection.place(mean)[0], mean[best.partners], atol=1e-9)


def test_a_lopsided_shape_has_no_symmetry():
    mean = (SHAPE - SHAPE.mean(axis=0)) / size_of(SHAPE)
    assert all(each.misfit > 0.22 for each in symmetries(mean))


def test_names_pair_by_their_side():
    names = "wingL", "wingR", "left_eye", "right_eye", "tail", "L3"
    assert pairs_by_name(names) == [("wingL", "wingR"), ("left_eye", "right_eye")]


def test_curves_pair_off_as_wholes_even_where_their_ends_meet():
    left = np.array([[-1, 0], [0, -0.8], [1, -0.5]])
    ring = np.array([[0, 0.2], [0.2, 0], [0, -0.2], [-0.4, 0]])
    mean = np.concatenate([left[:1], left, left[::-1] * (1, -1), ring])
    landmarks = Landmarks(("chin",), curves=(Curve("left", 3), Curve("right", 3), Curve("ring", 4, closed=True)))
    best = min(symmetries(mean, landmarks), key=lambda each: each.misfit)
    assert best.partners.tolist() == [0, 6, 5, 4, 3, 2, 1, 9, 8, 7, 10]
