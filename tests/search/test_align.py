"""RANSAC and the pair search, on candidates that are made by hand."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy import ndimage, stats

from napari_gabor_parts.geometry import Poses, apply
from napari_gabor_parts.search.align import (
    best_poses,
    constellation_scores,
    dense_scores,
    log_sum_over_subsets,
    ransac,
    search_pairs,
)
from napari_gabor_parts.search.coarse_parts import CoarseMaps
from napari_gabor_parts.settings import DetectSettings


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_dense_scores_sum_each_parts_map_where_the_transform_puts_it(rng):
    transforms = np.eye(3) + rng.normal(0, 0.1, (2, 30, 3, 3))
    support = rng.random((2, 4, 9, 11))
    positions = rng.normal(size=(4, 2))
    at = (apply(transforms, positions) - (positions - 0.5)) * 10
    expected = [
        sum(ndimage.map_coordinates(support[pose, part], at[pose, :, part].T, order=1) for part in range(4))
        for pose in range(2)
    ]
    np.testing.assert_allclose(dense_scores(transforms, positions, positions - 0.5, 10.0, support), expected)


def test_equation_3_is_the_mean_confidence_of_each_parts_best_candidate(model, rng):
    parts = model.components[0].parts
    means = parts.positions.means
    spread = parts.positions.spread
    transform = np.eye(3) + rng.normal(0, 0.02, (3, 3))
    candidates = rng.normal(means[:, None], 0.1, (len(means), 3, 2))
    strengths = np.where(rng.random((len(means), 3)) < 0.4, -np.inf, 1.0)
    best = np.zeros(len(means))
    for part, rank in np.argwhere(np.isfinite(strengths)):
        offset = apply(np.linalg.inv(transform), candidates[part])[rank] - means[part]
        best[part] = max(best[part], stats.chi2.sf(offset @ np.linalg.solve(spread[part], offset), 2))
    assert constellation_scores(parts, transform[None], candidates, strengths)[0] == pytest.approx(best.mean())


@pytest.mark.parametrize("typical", [-40, 0, 40])
def test_equation_12_is_the_sum_over_every_subset(typical, rng):
    log_terms = np.append(rng.normal(typical, 2, 6), -np.inf)
    total = sum(np.prod(subset) for count in range(1, 8) for subset in combinations(np.exp(log_terms), count))
    assert log_sum_over_subsets(log_terms) == pytest.approx(np.log(total))


@pytest.mark.parametrize(("search", "guided"), [(ransac, True), (ransac, False), (search_pairs, True)])
def test_the_pose_is_found_among_false_candidates_with_a_quarter_of_the_parts_hidden(search, guided, model, rng):
    parts = replace(model.components[0].parts, transform="similarity")
    means = parts.positions.means
    truth = Poses.posed(np.array([[0.2, -0.15]]), 0.2, 1.1)
    candidates = means[:, None] + rng.uniform(-1, 1, (len(means), 3, 2))
    seen = np.flatnonzero(np.arange(len(means)) % 4)
    candidates[seen, seen % 3] = truth.place(means)[0, seen]
    pose = Poses.posed(np.array([[100.0, 200]]), 1.0, 30.0, True)
    maps = CoarseMaps(pose, None, means, candidates[None], np.full((1, len(means), 3), 5.0))
    trials = search(parts, maps, DetectSettings(guided=guided, dense_scoring=False))
    found = best_poses(parts, maps, trials, 1, 0.05)
    np.testing.assert_allclose(found.place(means), pose.then(truth).place(means), atol=1)
