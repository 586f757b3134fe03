import numpy as np
import pytest
from animals import sighting

from napari_gabor_parts.tracking.linking import link


def names(*frames, most=None):
    return ["".join(named) for named in link(([sighting(col) for col in cols] for cols in frames), most)]


def test_names_follow_place_and_not_rank():
    assert names((0, 20), (18, 3), (5,), (7, 19)) == ["01", "10", "0", "01"]


def test_a_far_or_long_absent_object_is_a_new_one():
    assert names((0,), (100,), (1,)) == ["0", "1", "0"]
    assert names((0,), *[()] * 40, (0,))[-1] == "1"


def test_a_known_number_of_objects_uses_no_more_names():
    assert names((0,), (100,), *[()] * 40, (500, 1), (-90,), most=2)[-2:] == ["10", "0"]


def meeting(paths, shades=(100, 100), classes=("", ""), seed=0):
    """The names at the end of two animals' paths, where they are taken for one while they overlap."""
    rng = np.random.default_rng(seed)
    frames = []
    for cols in zip(*paths, strict=True):
        seen = [
            sighting(col + rng.normal(0, 0.05), shade=shade + rng.normal(0, 2), class_name=kind)
            for col, shade, kind in zip(cols, shades, classes, strict=True)
        ]
        frames.append(seen if abs(cols[0] - cols[1]) > 2.5 else [seen[rng.integers(2)]])
    return list(list(link(frames))[-1])


@pytest.mark.parametrize("seed", range(5))
def test_motion_carries_identities_through_a_crossing(seed):
    path = np.arange(-20, 20, 0.7)
    assert meeting([path, -path], seed=seed) == ["0", "1"]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("difference", [{"shades": (100, 130)}, {"classes": ("male", "female")}])
def test_appearance_tells_that_two_animals_met_and_turned_back(difference, seed):
    path = np.abs(np.arange(-20, 20, 0.7))
    assert meeting([path, -path], seed=seed, **difference) == ["0", "1"]


def test_a_frame_with_no_choice_to_make_is_not_held_back():
    frames = iter([[sighting(col)] for col in range(9)])
    assert next(link(frames))
    assert len(list(frames)) == 8
