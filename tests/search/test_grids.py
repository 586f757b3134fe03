import numpy as np
import pytest

from napari_gabor_parts.geometry import Poses
from napari_gabor_parts.search.grids import Turn, pose_grids
from napari_gabor_parts.settings import DetectSettings
from napari_gabor_parts.shape.poses import ANGLE_STEP, PosePrior


def prior(*, symmetric=False, isotropic=False, crowded=False):
    poses = Poses.turned(np.array([-0.1, 0, 0.1]), np.array([45.0, 50, 55]))
    return PosePrior.fit(poses, symmetric=symmetric, isotropic=isotropic, crowded=crowded)


def widest_gap(grid, mirrored=False):
    angles = np.sort([turn.angle for turn in grid.turns if turn.mirrored == mirrored])
    return np.diff(angles, append=angles[0] + 2 * np.pi).max()


def test_the_search_widens_from_the_trained_poses_and_their_half_turns_to_all():
    first, *_, last = pose_grids(prior(), DetectSettings())
    assert all(abs(np.sin(turn.angle)) < 0.56 and not turn.mirrored for turn in first.turns)
    assert 35 < min(first.sizes) <= max(first.sizes) < 70
    assert [widest_gap(last), widest_gap(last, mirrored=True)] == pytest.approx([ANGLE_STEP] * 2)
    assert min(last.sizes) < 27 < 93 < max(last.sizes)


def test_crowds_are_searched_at_every_angle_from_the_start():
    assert widest_gap(pose_grids(prior(crowded=True), DetectSettings())[0]) == pytest.approx(ANGLE_STEP)


@pytest.mark.parametrize(("symmetric", "mirror"), [(True, "auto"), (True, "always"), (False, "never")])
def test_no_grid_is_mirrored_for_a_symmetric_object_or_when_forbidden(symmetric, mirror):
    grids = pose_grids(prior(symmetric=symmetric), DetectSettings(mirror=mirror))
    assert {turn.mirrored for grid in grids for turn in grid.turns} == {False}


def test_options_bind_every_grid():
    for grid in pose_grids(prior(), DetectSettings(angles=(1, 2), scales=(3, 4), zoom=2, mirror="always")):
        assert all(1 <= turn.angle <= 2 for turn in grid.turns)
        assert all(300 <= size <= 400 for size in grid.sizes)
        assert {turn.mirrored for turn in grid.turns} == {False, True}


def test_an_isotropic_object_is_searched_upright_only():
    assert {grid.turns for grid in pose_grids(prior(isotropic=True), DetectSettings())} == {(Turn(0, False),)}
