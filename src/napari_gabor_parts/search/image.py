"""Searching a whole image, tile by tile, with all the components of a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..appearance.channels import Window, build_pyramid, halvings
from ..arrays import Flags, Floats, Sliceable
from ..detection import Detection, Detections, Hypothesis
from ..geometry import Frames, box_around
from ..labels import Landmarks
from ..logistic import as_log_odds, as_probability
from ..settings import DetectSettings
from .cascade import Cascade, Found
from .component import Component
from .propose.grids import pose_grids
from .score import Hypotheses
from .suppress import suppress
from .tiles import Tile, cut_tiles, window_around
from .widening import find_objects


@dataclass(frozen=True, eq=False)
class Detector:
    """Some components under some settings. Each has its own share of the `landmarks`, and results have them all."""

    landmarks: Landmarks
    components: Sequence[Component]
    settings: DetectSettings

    @property
    def largest_reduction(self) -> float:
        """How many times an image can be reduced without loss, for the smallest objects that are looked for."""
        return min(map(self._reduction, self.components))

    def tiles(self, shape: tuple[int, ...]) -> list[Tile]:
        """Those in which an image of `shape` is searched. Each can go to another worker."""
        settings = self.settings
        area = np.array([(0, 0), shape[:2]]) - 0.5
        if settings.region is not None:
            area = np.clip(np.reshape(settings.region, (2, 2)) - 0.5, *area)
        reach = max(each.reach(pose_grids(each.poses, settings).possible.sizes[-1]) for each in self.components)
        size = max(each.poses.size for each in self.components) * settings.magnification
        scene = max(self.components[0].scene) * settings.magnification
        return cut_tiles(shape, area, size, reach, halvings(self.largest_reduction), scene)

    def search_tile(self, image: Sliceable, tile: Tile) -> Detections:
        """The objects in one tile, best first. One near a seam may be found in the next tile too."""
        found, considered = find_objects(
            [self._cascade(each, image, tile.window) for each in self.components], tile.area
        )
        low, high = tile.share
        own = [
            each
            for each in found
            if ((low <= each.estimate.frame.centres) & (each.estimate.frame.centres < high)).all()
        ]
        hypotheses = [one for cascade, each in considered.items() for one in self._describe(cascade.component, each)]
        return Detections(map(self.finish, own[: self.settings.max_objects]), _best_first(hypotheses))

    def merge_tiles(self, found: Sequence[Detection], hypotheses: Sequence[Hypothesis] = ()) -> Detections:
        """What several tiles found, with each object once, best first."""
        if len(found) > 1:
            ellipses = Frames.join(component.ellipses(frame) for component, frame in map(self.place, found))
            classes = np.unique([one.class_name for one in found], return_inverse=True)[1]
            found = [
                found[at] for at in suppress(ellipses, as_log_odds(np.array([one.score for one in found])), classes)
            ]
        return Detections(found[: self.settings.max_objects], _best_first(hypotheses))

    def around(self, component: Component, image: Sliceable, frames: Frames) -> Cascade:
        """A cascade on just the pixels that objects in these frames need."""
        reach = component.reach(float(frames.sizes.max()))
        window = window_around(image.shape, box_around(frames.centres), reach, halvings(self._reduction(component)))
        return self._cascade(component, image, window)

    def place(self, found: Detection) -> tuple[Component, Frames]:
        """The component of a detection's class whose shape it is nearest to, and where it lies for that one."""
        own = [each for each in self.components if each.class_name == found.class_name] or self.components
        placed = [(each, self.narrowed(found, each)) for each in own]
        size = self.settings.magnification
        frames = [each.fitter.frame_of(narrow, each.poses.size * size) for each, narrow in placed]
        if len(own) == 1:
            return own[0], frames[0]
        misfits = [
            np.nansum((frame.place(each.fitter.mean)[0, : len(narrow.points)] - narrow.points) ** 2)
            for (each, narrow), frame in zip(placed, frames, strict=True)
        ]
        best = int(np.argmin(misfits))
        return own[best], frames[best]

    def finish(self, found: Found, pinned: Flags | None = None) -> Detection:
        """The object as users see it, with NaN for the landmarks that its class lacks."""
        detection = found.finish(pinned)
        component = found.cascade.component
        if component.fitter.landmarks.names == self.landmarks.names:
            return detection
        samples = detection.samples
        return replace(
            detection,
            points=self.widened(detection.points, component),
            confidence=self.widened(detection.confidence, component),
            covariances=self.widened(detection.covariances, component),
            inferred=self.widened(detection.inferred.astype(float), component) > 0,
            samples=None if samples is None else self.widened(samples.swapaxes(0, 1), component).swapaxes(0, 1),
        )

    def columns(self, component: Component) -> list[int]:
        """Which of the landmarks a component has."""
        return [self.landmarks.names.index(name) for name in component.fitter.landmarks.names]

    def narrowed(self, found: Detection, component: Component) -> Detection:
        """A detection with the points of one component alone."""
        if component.fitter.landmarks.names == self.landmarks.names:
            return found
        columns = self.columns(component)
        return replace(found, points=found.points[columns], inferred=found.inferred[columns])

    def widened(self, values: Floats, component: Component) -> Floats:
        """Rows for a component's own landmarks, spread over all of them."""
        out = np.full((len(self.landmarks), *values.shape[1:]), np.nan)
        out[self.columns(component)] = values[: len(component.fitter.landmarks)]
        return out

    def _cascade(self, component: Component, image: Sliceable, window: Window) -> Cascade:
        pyramid = build_pyramid(image, component.channel_mix, window, halvings(self._reduction(component)))
        return Cascade(component, pyramid, self.settings)

    def _reduction(self, component: Component) -> float:
        smallest = 1 if self.settings.scales is None else min(self.settings.scales[0], 1)
        return component.spare_resolution * self.settings.magnification * smallest

    def _describe(self, component: Component, hypotheses: Hypotheses) -> Iterator[Hypothesis]:
        frames = hypotheses.frames
        points = frames.place(self.widened(component.fitter.mean, component))
        outlines = frames.place(component.extent.corners)
        scores = as_probability(hypotheses.log_odds).tolist()
        return map(Hypothesis, points, outlines, component.poses_of(frames, self.settings), scores)


def _best_first(hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
    return sorted(hypotheses, key=lambda one: -one.score)
