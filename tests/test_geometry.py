import numpy as np
import pytest
from skimage import transform

from napari_gabor_parts.geometry import (
    Poses,
    apply,
    fit_transform,
    mahalanobis_squared,
    pull_back,
    size_of,
    small_motions,
)

REFERENCES = {
    "isometry": transform.EuclideanTransform,
    "similarity": transform.SimilarityTransform,
    "affinity": transform.AffineTransform,
    "projective": transform.ProjectiveTransform,
}
PERSPECTIVE = np.array([[20.0, -9, 100], [12, 25, 50], [0.03, -0.05, 1]])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("kind", REFERENCES)
def test_fits_agree_with_scikit_image(kind, rng):
    source = rng.normal(size=(9, 2))
    targets = apply(PERSPECTIVE, source) + rng.normal(0, 0.1, (3, 9, 2))
    for fit, target in zip(fit_transform(kind, source, targets), targets, strict=True):
        reference = REFERENCES[kind].from_estimate(source, target)
        # scikit-image's direct linear transform minimises a slightly different error.
        slack = 1e-8 if kind in ("isometry", "similarity") else 0.1
        np.testing.assert_allclose(apply(fit, source), reference(source), atol=slack)


@pytest.mark.parametrize("kind", REFERENCES)
def test_a_missing_point_counts_for_nothing_and_a_weight_of_two_for_two_points(kind, rng):
    source = rng.normal(size=(8, 2))
    target = apply(PERSPECTIVE, source) + rng.normal(size=(8, 2))
    target[0] = np.nan
    kept = [1, 2, 3, 4, 5, 6, 7, 7]
    weighted = fit_transform(kind, source, target, np.bincount([0, *kept]).astype(float))
    np.testing.assert_allclose(weighted, fit_transform(kind, source[kept], target[kept]), atol=1e-8)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_pose_is_recovered_from_its_points(mirrored, rng):
    shape = rng.normal(size=(5, 2))
    angles = rng.uniform(-3, 3, 6)
    sizes = rng.uniform(1, 90, 6)
    poses = Poses.posed(rng.normal(0, 50, (6, 2)), angles, sizes, mirrored)
    fitted = Poses.of(fit_transform("similarity", shape, poses.place(shape), mirrored=mirrored))
    np.testing.assert_allclose([fitted.angles, fitted.sizes], [angles, sizes])
    np.testing.assert_allclose(fitted.centres, poses.centres)
    assert (fitted.mirrored == mirrored).all()
    np.testing.assert_allclose(size_of(poses.place(shape)), sizes * size_of(shape))


@pytest.mark.parametrize(("mirrored", "expected"), [(False, (-2, 0)), (True, (2, 0))])
def test_a_pose_flips_left_to_right_and_then_turns_anticlockwise(mirrored, expected):
    pose = Poses.posed(np.zeros((1, 2)), np.pi / 2, 2.0, mirrored)
    np.testing.assert_allclose(pose.place(np.array([[0.0, 1]]))[0, 0], expected, atol=1e-12)


def test_frames_compose_and_invert(rng):
    outer, inner = (Poses(rng.normal(size=(4, 2)), rng.normal(size=(4, 2, 2))) for _ in range(2))
    points = rng.normal(size=(4, 3, 2))
    np.testing.assert_allclose(outer.then(inner).place(points), outer.place(inner.place(points)))
    np.testing.assert_allclose(outer.locate(outer.place(points)), points)


def test_pull_back_gives_the_inverse_and_the_derivative(rng):
    shape = rng.normal(size=(5, 2))
    back, axes = pull_back(PERSPECTIVE, apply(PERSPECTIVE, shape))
    slopes = [(apply(PERSPECTIVE, shape + step) - apply(PERSPECTIVE, shape - step)) / 2e-5 for step in 1e-5 * np.eye(2)]
    np.testing.assert_allclose(back, shape)
    np.testing.assert_allclose(axes, np.stack(slopes, axis=-1), rtol=1e-6)


@pytest.mark.parametrize("kind", REFERENCES)
def test_small_motions_are_those_of_the_transform(kind, rng):
    shape = rng.normal(size=(9, 2))
    motions = small_motions(kind, shape)
    moved = shape + motions @ rng.normal(0, 1e-4, motions.shape[-1])
    np.testing.assert_allclose(apply(fit_transform(kind, shape, moved), shape), moved, atol=1e-6)
    assert np.linalg.matrix_rank(motions.reshape(18, -1)) == dict(zip(REFERENCES, (3, 4, 6, 8), strict=True))[kind]


def test_mahalanobis_distance(rng):
    offset = rng.normal(size=2)
    root = rng.normal(size=(2, 2))
    assert mahalanobis_squared(offset, root @ root.T) == pytest.approx(offset @ np.linalg.solve(root @ root.T, offset))
