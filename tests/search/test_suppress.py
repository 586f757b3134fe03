import numpy as np
import pytest

from napari_gabor_parts.geometry import Poses
from napari_gabor_parts.search.suppress import distinct, overlapping, suppress


def ellipses(centres, angles, sizes, axes=(1.0, 1.0)):
    return Poses.posed(np.array(centres, float), np.array(angles), np.array(sizes)).then(
        Poses(np.zeros((1, 2)), np.diag(axes)[None])
    )


@pytest.mark.parametrize("classes", [1, 2])
def test_overlapping_pairs_are_those_found_by_counting_pixels(classes):
    rng = np.random.default_rng(0)
    poses = ellipses(rng.uniform(0, 60, (40, 2)), rng.uniform(-3, 3, 40), rng.uniform(7, 16, 40), (0.8, 1.5))
    kinds = np.arange(40) % classes
    masks = (np.linalg.norm(poses.locate(np.indices((120, 120)).reshape(2, -1).T - 30.0), axis=-1) < 1).astype(float)
    areas = masks.sum(axis=1)
    shares = np.triu(masks @ masks.T / np.where(kinds[:, None] == kinds, areas, np.maximum(areas[:, None], areas)), 1)
    found = np.zeros((40, 40), bool)
    found[*overlapping(poses, kinds).T] = True
    assert (shares > 0.6).sum() > 5
    assert found[shares > 0.6].all()
    assert not found[shares < 0.4].any()


def test_long_objects_side_by_side_or_crossing_are_different_objects():
    poses = ellipses([(0, 0), (7, 0), (0, 0), (0, 2)], [0, 0, 1.5, 3.1], 10.0, (0.35, 1.6))
    assert overlapping(poses).tolist() == [[0, 3]]


def test_only_an_object_that_is_kept_suppresses_another():
    chain = ellipses([(0, 12), (0, 0), (0, 6)], 0.0, 10.0)
    assert suppress(chain, np.array([1.0, 3, 2])).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("sizes", "classes", "kept"),
    [((100, 10), (0, 1), [0, 1]), ((10, 100), (0, 1), [0, 1]), ((100, 10), (0, 0), [0]), ((10, 11), (0, 1), [0])],
    ids=["small on large", "large under small", "a part of the same class", "classes of one size compete"],
)
def test_an_object_may_lie_on_a_much_larger_one_of_another_class(sizes, classes, kept):
    assert suppress(ellipses([(0, 0), (1, 1)], 0.0, sizes), np.array([2.0, 1]), np.array(classes)).tolist() == kept


def test_distinct_keeps_each_frame_that_moves_the_points_away_from_all_kept_before():
    rng = np.random.default_rng(0)
    poses = Poses.posed(rng.uniform(0, 20, (60, 2)), rng.normal(0, 0.4, 60), rng.uniform(8, 12, 60))
    points = poses.place(np.array([[1.0, 0], [0, 1], [-1, 0], [0, -1]]))
    kept = []
    for index in range(60):
        apart = np.sqrt(((points[kept] - points[index]) ** 2).sum(axis=-1).mean(axis=-1))
        if (apart >= 0.7 * poses.sizes[kept]).all():
            kept.append(index)
    assert distinct(poses, 0.7, 60, 0, 60).tolist() == kept
    assert distinct(poses, 0.7, 1, 4, 60).tolist() == distinct(poses, 0.7, 60, 0, 4).tolist() == kept[:4]
