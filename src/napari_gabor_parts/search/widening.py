"""Searching the poses seen in training first, and more only where no convincing object is found."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import scipy

from ..appearance.pyramid import Pyramid
from ..arrays import Flags, Floats, Integers
from ..geometry import Poses
from ..logistic import as_log_odds
from ..settings import DetectSettings
from ..shape.extent import Extent
from .cascade import Cascade, Found, each_once
from .component import Component
from .grids import PoseGrid, PoseGrids, pose_grids
from .score import Hypotheses
from .suppress import suppress

# Gaps are found on a grid with this many cells per object size.
_CELLS = 8
# In cells: the side of the squares that count as occupied, around an object's centre and around its samples. With
# less, the space between two rows of a full slide would count as a gap.
_OCCUPIED = 7
# Background is skipped if it has less than this share of the contrast of the faintest object found.
_LEAST_CONTRAST = 0.25


def find_objects(cascades: Sequence[Cascade], area: Floats) -> tuple[list[Found], list[tuple[Component, Hypotheses]]]:
    """The wanted objects proposed in the (2, 2) `area`, each once and best first, and all hypotheses."""
    found = []
    considered: dict[Cascade, list[Hypotheses]] = {}
    for name in dict.fromkeys(cascade.component.class_name for cascade in cascades):
        search = _Widening([cascade for cascade in cascades if cascade.component.class_name == name], area)
        search.run()
        found += search.found
        considered |= search.considered
    kept = each_once([each for each in found if is_wanted(each, cascades[0].settings)])
    found = []
    for cascade, own in considered.items():
        found += cascade.with_rivals([each for each in kept if each.cascade is cascade], own)
    found.sort(key=lambda each: -each.log_odds)
    return found, [(cascade.component, each) for cascade, own in considered.items() for each in own]


def is_wanted(found: Found, settings: DetectSettings) -> bool:
    """Whether the object scores enough, and is centred in the region to search."""
    row, col = found.estimate.pose.centres[0].tolist()
    top, left, bottom, right = settings.region or (-np.inf, -np.inf, np.inf, np.inf)
    return found.log_odds >= _least_log_odds(settings) and top <= row + 0.5 < bottom and left <= col + 0.5 < right


def _least_log_odds(settings: DetectSettings) -> float:
    return float(as_log_odds(np.array(settings.min_score)))


@dataclass
class _Widening:
    """The search of one area by the components of one class."""

    cascades: list[Cascade]
    area: Floats
    found: list[Found] = field(default_factory=list)
    considered: dict[Cascade, list[Hypotheses]] = field(default_factory=dict)

    def run(self) -> None:
        settings = self.cascades[0].settings
        grids = {cascade: pose_grids(cascade.component.pose_prior, settings) for cascade in self.cascades}
        scene = np.multiply(self.cascades[0].component.scene, settings.magnification)
        # An image not much larger than the training images is taken to hold one scene.
        one_scene = (self.area[1] - self.area[0] < 1.4 * scene).all()
        settled: list[Found] = []
        convincing: list[Found] = []
        for width in range(len(PoseGrids._fields)):
            if settled and one_scene:
                break
            areas = self._gaps(settled, scene) if settled else [self.area]
            for cascade, own in grids.items():
                already_searched = any(own[width] is earlier for earlier in own[:width])
                if not already_searched:
                    self._search(cascade, areas, own[width], settled)
            convincing = [each for each in self.found if each.log_odds > each.cascade.component.scorer.convincing]
            # An object in an unseen pose may fit even better in one not yet tried, such as its mirror image.
            settled = [each for each in convincing if not _is_unseen(each)]
        if 0 < len(settled) < len(convincing):
            # If one object lies in an unseen pose, others may too, so even small gaps are searched.
            areas = self._gaps(convincing, room=np.zeros(2))
            for cascade, own in grids.items():
                self._search(cascade, areas, own.possible, convincing)
        # These come last, so that a low `min_score` does not change the other results.
        if settings.min_score < 0.5:
            for cascade in self.considered:
                self._fit_the_rest(cascade)

    def _search(self, cascade: Cascade, areas: list[Floats], grid: PoseGrid, settled: list[Found]) -> None:
        if areas:
            # Most gaps are empty, so few of their weak proposals are checked.
            grid = grid._replace(fewest=4) if settled else grid
            found, hypotheses = cascade.search(areas, grid, settled)
            self.found += found
            self.considered.setdefault(cascade, []).extend(hypotheses)

    def _gaps(self, objects: list[Found], room: Floats) -> list[Floats]:
        first = self.cascades[0]
        poses = Poses.join(each.estimate.pose for each in objects)
        return find_gaps(first.pyramid, self.area, room, first.component.extent, poses)

    def _fit_the_rest(self, cascade: Cascade) -> None:
        """Fit the hypotheses that were pruned, if they score enough and lie on nothing that was fitted."""
        rest = Hypotheses.join(*self.considered[cascade])
        rest = rest[rest.log_odds >= _least_log_odds(cascade.settings)]
        ellipses = Poses.join([*(each.ellipse for each in self.found), cascade.component.ellipses(rest.poses)])
        kept = suppress(ellipses, -np.arange(len(ellipses), dtype=float)) - len(self.found)
        self.found += [cascade.score(cascade.fit(rest.poses[at]), rest.evidence[at]) for at in kept[kept >= 0]]


def _is_unseen(found: Found) -> bool:
    return bool(found.cascade.component.pose_prior.is_unseen(found.estimate.pose, found.cascade.settings)[0])


def find_gaps(pyramid: Pyramid, area: Floats, room: Floats, extent: Extent, found: Poses) -> list[Floats]:
    """Boxes around all but plain background, in each part of `area` as large as `room` that holds none of the `found`.

    `area` and the boxes are (2, 2) corners, and `room` is (rows, cols).
    """
    cell = float(np.median(found.sizes)) / _CELLS
    # With one object to an image, there is seldom room to either side of it.
    spare = np.maximum(found.centres - area[0], area[1] - found.centres) - _OCCUPIED // 2 * cell
    if (spare < np.minimum(room - _CELLS // 2 * cell, area[1] - area[0] - cell)).all(axis=1).any():
        return []
    shape = np.ceil((area[1] - area[0]) / cell).astype(int)
    centres, bodies = (
        np.clip((points - area[0]) // cell, 0, shape - 1).astype(int).T
        for points in (found.centres, found.place(extent.samples))
    )
    window = np.clip((room / cell).astype(int) - _CELLS // 2, 1, shape)
    vacant = scipy.ndimage.grey_opening(~_around(centres, _OCCUPIED, shape), window, mode="constant")
    if not vacant.any():
        return []
    contrast = _contrast(pyramid, area[0], cell, shape)
    least_contrast = _LEAST_CONTRAST * contrast[*bodies].mean(axis=0).min()
    contrast[_around(bodies, _OCCUPIED, shape)] = 0
    textured = vacant & (scipy.ndimage.uniform_filter(contrast, _CELLS) > least_contrast)
    boxes = scipy.ndimage.find_objects(scipy.ndimage.label(scipy.ndimage.maximum_filter(textured, _CELLS))[0])
    corners = (np.array([(rows.start, cols.start), (rows.stop, cols.stop)]) for rows, cols in boxes)
    return [np.minimum(area[0] + cell * box, area[1]) for box in corners]


def _around(cells: Integers, side: int, shape: Integers) -> Flags:
    """The squares of `side` about the (2, ...) `cells`."""
    marked = np.zeros(shape, bool)
    marked[*cells] = True
    return scipy.ndimage.maximum_filter(marked, side)


def _contrast(pyramid: Pyramid, corner: Floats, cell: float, shape: Integers) -> Floats:
    """How far each cell is from the mean of its neighbours, which is 0 on a linear gradient."""
    rows, cols = (np.arange(-1, count + 1) + 0.5 for count in shape)
    grey = pyramid.patches(corner[None], cell * np.eye(2)[None], rows, cols)[..., 0]
    return np.abs(grey - scipy.ndimage.uniform_filter(grey, 3))[1:-1, 1:-1]
