"""Finding, following and fitting bodies that bend."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from ...appearance.channels import Window, build_pyramid, halvings
from ...appearance.patches import View
from ...arrays import Complexes, Floats, Sliceable
from ...curves import all_points
from ...detection import Detection, Detections, Hypothesis
from ...geometry import box_around
from ...labels import Landmarks
from ...settings import DetectSettings
from ...shape.midline import LINE_POINTS, as_complex, as_points, distances_between, lengths_of
from ..finder import Start, reduction_for
from ..subsets import Subset
from ..tiles import Tile, window_around
from .calibration import Body
from .component import Chain
from .linking import LENGTH

# One search finds bodies within this ratio of lengths.
_SCALE_STEP = 1.4
# In lengths of the body: how far it may move between two frames, and how near two hypotheses for it lie.
_LONGEST_MOVE = 0.2
_SAME_BODY = 0.1
# The log odds that a body that is followed has not turned end for end.
_SAME_WAY = 4.0


@dataclass(frozen=True, eq=False)
class ChainFinder:
    """A `Finder` for chains."""

    landmarks: Landmarks
    components: Sequence[Chain]
    settings: DetectSettings

    def search(self, image: Sliceable, tile: Tile) -> Detections:
        found = []
        for chain in self.components:
            for scale in self._scales():
                view = self.view(chain, image, tile.window, scale)
                found += [self._finish(chain, view, body) for body in chain.parts.find(view, chain.links)]
        own = [each for each in found if tile.answers_for(each.box.mean(axis=0)) and self._is_in_region(each)]
        wanted = [each for each in own if each.score >= self.settings.min_score]
        return Detections(self.each_once(wanted)[: self.settings.max_objects], list(map(_as_hypothesis, own)))

    def each_once(self, found: Sequence[Detection]) -> list[Detection]:
        ranked = sorted(found, key=lambda each: -each.score)
        lines = np.array([self._line_of(each) for each in ranked], complex).reshape(-1, LINE_POINTS)
        reach = _SAME_BODY * lengths_of(lines)
        centres = scipy.spatial.KDTree(as_points(lines.mean(axis=1)))
        kept = np.ones(len(ranked), bool)
        for better, worse in sorted(centres.query_pairs(reach.max(initial=0))):
            kept[worse] &= not (kept[better] and distances_between(lines[better], lines[worse]) < reach[better])
        return [each for each, keep in zip(ranked, kept, strict=True) if keep]

    def follow(self, image: Sliceable, last: Detection) -> Detection | None:
        chain = self._chain_of(last)
        line = self._line_of(last)
        view = self._view_around(chain, image, line)
        line = line / view.unit
        bodies = chain.parts.find(view.near(line, _LONGEST_MOVE * LENGTH), chain.links)
        body = min(bodies, key=lambda body: float(distances_between(body.line, line)), default=None)
        if body is None or distances_between(body.line, line) > _LONGEST_MOVE * LENGTH:
            return None
        same_way = abs(body.line - line).mean() < abs(body.line[::-1] - line).mean()
        found = self._finish(chain, view, body if same_way else body.reversed(), _SAME_WAY)
        return found if found.score >= self.settings.min_score and self._is_in_region(found) else None

    def fit_from(self, image: Sliceable, start: Start) -> Iterator[tuple[float, Detection]]:
        for chain in self.components:
            if own := start.within(Subset(self.landmarks, chain.landmarks)):
                points, pinned = own
                places = chain.layout.oriented(as_complex(points))
                rough = chain.layout.line_through(places)
                view = self._view_around(chain, image, rough)
                body = chain.parts.fit(view, chain.links, rough / view.unit, chain.layout.shares, places / view.unit)
                # Landmarks fix the direction, whereas a trace does not.
                prior = np.inf if np.isfinite(start.points).any() else 0
                found = self._finish(chain, view, body, prior, np.where(pinned[:, None], points, np.nan))
                yield float(scipy.special.logit(found.score)), found

    def view(self, chain: Chain, image: Sliceable, window: Window | None, scale: float) -> View:
        """The view of a window, for bodies `scale` times as long as the settings' zoom makes usual."""
        reduction = halvings(reduction_for(chain, self.settings))
        unit = chain.length * self.settings.magnification * scale / LENGTH
        return View.of(build_pyramid(image, chain.channel_mix, window, reduction), unit, chain.contrast)

    def _view_around(self, chain: Chain, image: Sliceable, line: Complexes) -> View:
        scales = self._scales()
        length = chain.length * self.settings.magnification
        scale = scales[abs(scales * length - lengths_of(line)).argmin()]
        reduction = halvings(reduction_for(chain, self.settings))
        window = window_around(image.shape, box_around(as_points(line)), scale * length, reduction)
        return self.view(chain, image, window, scale)

    def _scales(self) -> Floats:
        low, high = self.settings.scales or (1, 1)
        count = max(math.ceil(math.log(high / low, _SCALE_STEP)), 1)
        return np.geomspace(low, high, 2 * count + 1)[1::2]

    def _finish(self, chain: Chain, view: View, body: Body, prior: float = 0, fixed: Floats | None = None) -> Detection:
        """The detection, reversed if need be. `prior` is the log odds that its direction is already right."""
        odds = prior + chain.calibration.direction_odds(body)
        certainty = np.inf if chain.calibration.direction_weight is None else abs(odds)
        fixed = np.full(chain.mean.shape, np.nan) if fixed is None else fixed
        body = body.reversed() if odds < 0 else body
        found = chain.detection(body, view.unit, self.settings.magnification, certainty, fixed)
        return Subset(self.landmarks, chain.landmarks).widened(found)

    def _is_in_region(self, found: Detection) -> bool:
        low, high = np.reshape(self.settings.region or (-np.inf, -np.inf, np.inf, np.inf), (2, 2))
        centre = found.box.mean(axis=0) + 0.5
        return bool(((low <= centre) & (centre < high)).all())

    def _chain_of(self, found: Detection) -> Chain:
        return max(self.components, key=lambda chain: chain.class_name == found.class_name)

    def _line_of(self, found: Detection) -> Complexes:
        chain = self._chain_of(found)
        own = Subset(self.landmarks, chain.landmarks).narrowed(found)
        return chain.layout.line_through(as_complex(all_points(own.points, own.traces, chain.landmarks)))


def _as_hypothesis(found: Detection) -> Hypothesis:
    outline = np.column_stack([found.box[[0, 0, 1, 1], 0], found.box[[0, 1, 1, 0], 1]])
    return Hypothesis(found.points, outline, found.pose, found.score)
