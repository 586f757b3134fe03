"""Searching a whole image, tile by tile, with all the components of a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..appearance.channels import Window, build_pyramid, count_channels, halvings
from ..arrays import Flags, Floats, Sliceable
from ..detection import Detection, Detections, Hypothesis
from ..errors import SettingsError
from ..geometry import Poses, box_around
from ..labels import Landmarks
from ..logistic import as_log_odds, as_probability
from ..progress import Progress, silent
from ..settings import DetectSettings
from .cascade import Cascade, Found
from .component import Component
from .propose.grids import pose_grids
from .score import Hypotheses
from .subsets import Subset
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
        reach = max(each.reach(pose_grids(each.pose_prior, settings).possible.sizes[-1]) for each in self.components)
        size = max(each.pose_prior.size for each in self.components) * settings.magnification
        scene = max(self.components[0].scene) * settings.magnification
        return cut_tiles(shape, area, size, reach, halvings(self.largest_reduction), scene)

    def search(self, image: Sliceable, progress: Progress = silent) -> Detections:
        """The objects in a whole image, best first."""
        count_channels(image)
        tiles = self.tiles(image.shape)
        found = []
        for done, tile in enumerate(tiles):
            progress("Searching", done, len(tiles))
            found.append(self.search_tile(image, tile))
        progress("Searching", len(tiles), len(tiles))
        if len(found) == 1:
            return found[0]
        hypotheses = [one for each in found for one in each.hypotheses]
        return self.merge_tiles([one for each in found for one in each], hypotheses)

    def search_tile(self, image: Sliceable, tile: Tile) -> Detections:
        """The objects in one tile, best first. One near a seam may be found in the next tile too."""
        cascades = [self._cascade(each, image, tile.window) for each in self.components]
        found, considered = find_objects(cascades, tile.area)
        own = [each for each in found if _holds(tile.share, each.estimate.pose.centres)]
        return Detections(map(self.finish, own[: self.settings.max_objects]), _Described(self, considered))

    def merge_tiles(self, found: Sequence[Detection], hypotheses: Sequence[Hypothesis] = ()) -> Detections:
        """What several tiles found, with each object once, best first."""
        if len(found) > 1:
            ellipses = Poses.join(map(self._ellipse, found))
            log_odds = as_log_odds(np.array([one.score for one in found]))
            classes = np.unique([one.class_name for one in found], return_inverse=True)[1]
            found = [found[at] for at in suppress(ellipses, log_odds, classes)]
        return Detections(found[: self.settings.max_objects], hypotheses)

    def around(self, component: Component, image: Sliceable, poses: Poses) -> Cascade:
        """A cascade on just the pixels that objects in these poses need."""
        reach = component.reach(float(poses.sizes.max()))
        window = window_around(image.shape, box_around(poses.centres), reach, halvings(self._reduction(component)))
        return self._cascade(component, image, window)

    def of_class(self, name: str | None) -> Self:
        """With only the components of one class, or with all for None."""
        if own := [each for each in self.components if name in (None, each.class_name)]:
            return replace(self, components=own)
        classes = ", ".join(dict.fromkeys(each.class_name for each in self.components))
        raise SettingsError(f"The model has no class {name!r}. Its classes are: {classes or 'none'}.")

    def components_for(self, found: Detection) -> Sequence[Component]:
        """Those that may have made a detection."""
        return [each for each in self.components if each.class_name == found.class_name] or self.components

    def pose_in_image(self, found: Detection, component: Component) -> Poses:
        """Where a detection lies, if it is this component's."""
        own = self.subset(component).narrowed(found)
        return component.fitter.pose_in_image(own, component.pose_prior.size * self.settings.magnification)

    def finish(self, found: Found, pinned: Flags | None = None) -> Detection:
        """The object as users see it, with NaN for the landmarks that its class lacks."""
        return self.subset(found.cascade.component).widened(found.finish(pinned))

    def subset(self, component: Component) -> Subset:
        return Subset(self.landmarks, component.fitter.landmarks)

    def _ellipse(self, found: Detection) -> Poses:
        """A detection does not say which component made it, so this is the one that fills its box best."""
        ellipses = Poses.join(each.ellipses(self.pose_in_image(found, each)) for each in self.components_for(found))
        if len(ellipses) == 1:
            return ellipses
        misfits = np.linalg.norm(ellipses.axes, axis=2) - np.ptp(found.box, axis=0) / 2
        return ellipses[np.linalg.norm(misfits, axis=1).argmin()]

    def _cascade(self, component: Component, image: Sliceable, window: Window) -> Cascade:
        pyramid = build_pyramid(image, component.channel_mix, window, halvings(self._reduction(component)))
        return Cascade(component, pyramid, self.settings)

    def _reduction(self, component: Component) -> float:
        smallest = 1 if self.settings.scales is None else min(self.settings.scales[0], 1)
        return component.spare_resolution * self.settings.magnification * smallest


@dataclass(frozen=True, eq=False)
class _Described:
    """Hypotheses as users see them. Few ask, so they are described only then."""

    detector: Detector
    considered: list[tuple[Component, Hypotheses]]

    def __iter__(self) -> Iterator[Hypothesis]:
        for component, hypotheses in self.considered:
            poses = hypotheses.poses
            points = poses.place(self.detector.subset(component).padded(component.fitter.mean))
            outlines = poses.place(component.extent.corners)
            relative = component.relative_poses(poses, self.detector.settings)
            yield from map(Hypothesis, points, outlines, relative, as_probability(hypotheses.log_odds).tolist())


def _holds(area: Floats, point: Floats) -> bool:
    return bool(((area[0] <= point) & (point < area[1])).all())
