import numpy as np

from napari_gabor_parts.search.tiles import cut_tiles


def test_tiles_cover_the_area_and_each_window_holds_all_that_its_objects_reach():
    rng = np.random.default_rng(0)
    for _ in range(30):
        shape = rng.integers(1, 9000, 2)
        reach = rng.uniform(5, 400)
        area = np.sort(rng.uniform(0, shape, (2, 2)), axis=0)
        tiles = cut_tiles(tuple(shape), area, rng.uniform(10, 100), reach, 2)
        for point in rng.uniform(*area, (30, 2)):
            assert any(
                holds(share, point, point)
                and holds(seeded, point, point)
                and holds(np.reshape(window, (2, 2)), np.maximum(point - reach, 0), np.minimum(point + reach, shape))
                for share, seeded, window in tiles
            )
        assert all(top % 2 == left % 2 == 0 for _, _, (top, left, _, _) in tiles)


def test_an_image_like_those_in_training_is_not_cut_unless_it_is_huge():
    counts = [len(cut_tiles((900, side), np.array([(0, 0), (900, side)]), 200, 600, 1, side)) for side in (2560, 9000)]
    assert counts == [1, 3]


def holds(box, low, high):
    return (box[0] <= low).all() and (high <= box[1]).all()
