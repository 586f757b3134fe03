import numpy as np
import pytest
from scipy.spatial import procrustes

from napari_gabor_parts.evaluation import measures

NAN = np.nan
INF = np.inf


def test_an_unlabelled_landmark_has_no_error_and_an_unfound_one_an_infinite_error():
    truth, found = np.array([[(0, 0), (NAN, NAN), (1, 1)], [(3, 4), (2, 2), (NAN, NAN)]])
    np.testing.assert_equal(measures.landmark_errors(truth, found), [5, NAN, INF])


def test_d_all_is_the_worst_labelled_landmark():
    errors = np.array([[1, NAN, 3], [1, INF, 2], [NAN, NAN, NAN]])
    np.testing.assert_equal(measures.worst_errors(errors), [3, INF, NAN])


def test_the_cumulative_curve_counts_the_lost_but_not_the_unlabelled():
    errors = np.array([0.1, 0.2, 0.2, INF, NAN])
    assert measures.share_within(errors, [0, 0.1, 0.2, 9]).tolist() == [0, 0.25, 0.75, 0.75]


def test_best_of_n_never_gets_worse():
    assert measures.best_of(np.array([[3, INF], [1, 5], [2, 4]])).tolist() == [[3, INF], [1, 5], [1, 4]]


def test_overlap_equals_counting_pixels():
    for boxes in np.sort(np.random.default_rng(0).integers(0, 12, (50, 2, 2, 2)), axis=2):
        masks = np.zeros((2, 12, 12), bool)
        for mask, ((top, left), (bottom, right)) in zip(masks, boxes, strict=True):
            mask[top : bottom + 1, left : right + 1] = True
        assert measures.box_overlaps(*boxes) == pytest.approx(masks.all(0).sum() / masks.any(0).sum())


def test_precision_and_recall_equal_trying_every_threshold():
    rng = np.random.default_rng(1)
    scores = rng.integers(0, 10, 40) / 10
    right = rng.random(40) < 0.6
    passed = [right[scores >= threshold] for threshold in sorted(set(scores), reverse=True)]
    expected = [[hits.mean() for hits in passed], [hits.sum() / 30 for hits in passed]]
    np.testing.assert_allclose(measures.precision_recall(scores, right, 30), expected)


@pytest.mark.parametrize(
    ("right", "total", "expected"),
    [([1, 0, 1], 2, (6 + 5 * 2 / 3) / 11), ([1, 1, 1], 10, 4 / 11), ([0], 1, 0), ([], 1, 0)],
)
def test_average_precision_by_hand(right, total, expected):
    curve = measures.precision_recall(-np.arange(len(right)), np.array(right, bool), total)
    assert measures.average_precision(*curve) == pytest.approx(expected)


def test_true_ellipses_hold_nine_errors_in_ten():
    covariance = np.array([[4, -1.5], [-1.5, 1]])
    offsets = np.random.default_rng(2).multivariate_normal((0, 0), covariance, 5000)
    assert measures.ellipse_coverage(offsets, np.tile(covariance, (5000, 1, 1))) == pytest.approx(0.9, abs=0.015)


def test_procrustes_variance_of_two_shapes_is_a_quarter_of_their_squared_distance():
    rng = np.random.default_rng(3)
    shape = rng.normal(0, 10, (8, 2))
    other = 3 * (shape + rng.normal(0, 0.2, (8, 2))) @ [[0, 1], [-1, 0]] + 50
    assert measures.shape_variance(np.array([shape, other])) == pytest.approx(procrustes(shape, other)[2] / 4, rel=0.01)
