import numpy as np

from napari_gabor_parts.geometry import Poses
from napari_gabor_parts.settings import DetectSettings
from napari_gabor_parts.shape.poses import PosePrior, c_means, cluster_poses


def posed(angles, sizes=50.0, mirrored=False):
    return Poses.posed(np.zeros((len(angles), 2)), np.array(angles), np.array(sizes), mirrored)


def prior():
    return PosePrior.fit(posed([-0.1, 0, 0.1], [45, 50, 55]), symmetric=False, isotropic=False, crowded=False)


def test_turned_and_large_poses_are_unusual_unless_asked_for():
    poses = posed([0, 2, 0], [50, 50, 100])
    assert prior().is_unseen(poses, DetectSettings()).tolist() == [False, True, False]
    np.testing.assert_allclose(prior().size_novelty(poses, DetectSettings()), [0, 0, 1], atol=0.01)
    asked = DetectSettings(angles=(0, 2), scales=(1, 2))
    assert not prior().is_unseen(poses, asked).any()
    assert not prior().size_novelty(poses, asked).any()


def test_c_means_ends_at_a_fixed_point_of_the_textbook_update_near_the_true_centres():
    truth = np.array([[0.0, 0], [2, 3], [5, -1]])
    points = np.repeat(truth, 50, axis=0) + np.random.default_rng(0).normal(0, 0.4, (150, 2))
    centres = c_means(points, 3)
    distances = np.linalg.norm(points[:, None] - centres, axis=-1)
    memberships = 1 / ((distances[:, :, None] / distances[:, None]) ** 2).sum(axis=-1)
    np.testing.assert_allclose(centres, [np.average(points, 0, each**2) for each in memberships.T], atol=1e-6)
    np.testing.assert_allclose(centres[centres[:, 0].argsort()], truth, atol=0.15)


def test_pose_clusters_join_angles_across_the_half_turn_and_keep_mirror_images_apart():
    axes = cluster_poses(posed([3.1, -3.1, 1], [20, 80, 9], np.array([False, False, True])), count=1)
    np.testing.assert_allclose(axes, posed([np.pi, 1], [40, 9], np.array([False, True])).axes, atol=1e-6)


def test_one_giant_among_the_examples_makes_no_smaller_size_usual():
    usual = np.array([45.0, 48, 50, 50, 52, 55])
    plain, with_giant = (
        PosePrior.fit(Poses.turned(0.0, sizes), symmetric=False, isotropic=False, crowded=False)
        for sizes in (usual, np.append(usual, 200))
    )
    dwarf = Poses.turned(0.0, 25.0)
    assert with_giant.scales[1] > 3
    assert min(each.size_novelty(dwarf, DetectSettings())[0] for each in (plain, with_giant)) > 0.95
