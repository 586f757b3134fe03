import numpy as np

from napari_gabor_parts.training import verifier


def test_held_out_scores_equal_refitting_without_each_image():
    rng = np.random.default_rng(0)
    count = 60
    is_object = np.arange(count) % 3 == 0
    owners = np.arange(count) % 5
    vectors = (rng.normal(size=(count, 80)) + 0.4 * is_object[:, None]).astype(np.float32)
    weights, offset, held_out = verifier.fit_machine(vectors, is_object, owners)
    misses = is_object - (vectors @ weights + offset)
    support = is_object | (misses < 0)
    assert is_object.sum() < support.sum() < count

    # At the optimum of a ridge regression, the weights and the offset are the misses' sums over their penalties.
    design = np.column_stack([vectors, np.ones(count)])
    penalties = design[support].T @ misses[support] / np.append(weights, offset)
    np.testing.assert_allclose(penalties[:-1], np.median(penalties), rtol=0.02)
    for owner in range(5):
        rest = support & (owners != owner)
        refitted = np.linalg.solve(design[rest].T @ design[rest] + np.diag(penalties), design[rest].T @ is_object[rest])
        np.testing.assert_allclose(held_out[owners == owner], design[owners == owner] @ refitted, atol=2e-3)
