"""From the parts' candidates to poses: near each proposal or, as in the papers, in the whole image."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...appearance.gabor import Grid, shift_frequencies
from ...appearance.level import Level
from ...appearance.pyramid import Pyramid
from ...arrays import Floats
from ...geometry import Poses
from ...settings import DetectSettings
from ..propose.grids import PoseGrid
from .pairs import search_pairs
from .parts import CoarseMaps, CoarseParts
from .ransac import ransac
from .trials import best_poses

SEARCHES = {"ransac": ransac, "pairs": search_pairs}


def align_near(parts: CoarseParts, pyramid: Pyramid, proposals: Poses, settings: DetectSettings) -> Poses:
    """For each proposal, the pose near it that the most parts agree on."""
    return _hypothesise(parts, parts.look_near(pyramid, proposals, settings.candidates), 1, settings)


def align_everywhere(
    parts: CoarseParts, pyramid: Pyramid, area: Floats, pose_grid: PoseGrid, settings: DetectSettings
) -> Poses:
    """The best few hypotheses in the (2, 2) `area` for each pose, from each part's best candidates in the image."""
    found = []
    for window, shifts in _filterings(parts.level, pose_grid):
        for pose, maps in _shifted_maps(parts.level, pyramid, window, shifts):
            seen = parts.read(pose, maps[None], np.zeros((len(maps), 2)), settings.candidates)
            found.append(_hypothesise(parts, seen, settings.hypotheses, settings))
    poses = Poses.join(found)
    return poses[((poses.centres >= area[0]) & (poses.centres < area[1])).all(axis=1) & (poses.sizes > 0)]


def _hypothesise(parts: CoarseParts, seen: CoarseMaps, count: int, settings: DetectSettings) -> Poses:
    return best_poses(parts, seen, SEARCHES[settings.search](parts, seen, settings), count, settings.min_confidence)


def _filterings(level: Level, pose_grid: PoseGrid) -> Iterator[tuple[Floats, int]]:
    """The (2, 2) axes at which to filter, each with the number of larger sizes that row shifts then reach."""
    if pose_grid.clusters is not None:
        yield from ((axes, 0) for axes in pose_grid.clusters if abs(np.linalg.det(axes)) >= level.size**2 / 4)
        return
    ratio = level.descriptor.features.bank.k
    sizes = [size for size in pose_grid.sizes if size >= level.size / 2]
    for size in (size for size in sizes if size < sizes[0] * ratio):
        shifts = math.floor(math.log(1.1 * sizes[-1] / size, ratio))
        yield from ((Poses.turned(angle, size, mirrored).axes[0], shifts) for angle, mirrored in pose_grid.turns)


def _shifted_maps(level: Level, pyramid: Pyramid, axes: Floats, shifts: int) -> Iterator[tuple[Poses, Floats]]:
    """The parts' maps of the image, for an object with these axes and for one k, k^2, ... times larger.

    The image is filtered once, with extra low frequencies, and each larger size reads lower rows of the response
    matrix (Riabchenko and Kamarainen, Section 3). Each pose's origin is the first pixel of its maps.
    """
    features = level.descriptor.features
    bank = features.bank
    border = 2 * level.descriptor.reach
    window, grid = pyramid.covering(axes / level.size, margin=math.ceil((border + 2) * bank.k**shifts))
    field = replace(features, bank=replace(bank, m=bank.m + shifts)).at(pyramid, window, Grid(*grid))
    matrices = field.reshape(len(pyramid.pixels), bank.m + shifts, -1)
    for shift in range(shifts + 1):
        stride = bank.k**shift
        rows, cols = (np.arange(0, side - 0.5, stride).round().astype(np.intp) for side in grid)
        shifted = shift_frequencies(matrices, shift, bank.m).reshape(-1, *field.shape[1:])
        first = border / 2 * stride - (np.array([grid]) - 1) / 2
        maps = level.maps_of(np.ascontiguousarray(shifted[:, rows[:, None], cols]))
        yield Poses(window.place(first)[0], axes[None] * stride), maps
