"""Finding objects that have a pose as a whole: rigid and articulated ones, and boxes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..appearance.channels import Window, build_pyramid, halvings, is_monochrome
from ..arrays import Flags, Sliceable
from ..detection import Detection, Detections, Hypothesis
from ..geometry import Poses, box_around
from ..labels import Landmarks
from ..logistic import as_log_odds, as_probability
from ..settings import DetectSettings
from ..shape.correspondence import numbered_like
from .cascade import Cascade, Found
from .component import Component
from .finder import Start, reduction_for
from .fit.landmarks import LandmarkFitter
from .score import Hypotheses
from .subsets import Subset
from .suppress import suppress
from .tiles import Tile, window_around
from .widening import find_objects, is_wanted

# In log odds, for each squared object size by which the points of a rough start miss the mean shape.
_MISFIT_COST = 20


@dataclass(frozen=True, eq=False)
class WholeFinder:
    """A `Finder` that runs the cascade of each component."""

    landmarks: Landmarks
    components: Sequence[Component]
    settings: DetectSettings

    def search(self, image: Sliceable, tile: Tile) -> Detections:
        cascades = [self._cascade(each, image, tile.window) for each in self.components]
        found, considered = find_objects(cascades, tile.area)
        # Under another light or stain, the learnt mix of colours may not show the object.
        if not found and (greys := [each.component.grey for each in cascades if each.component.grey]):
            found, in_grey = find_objects([self._cascade(each, image, tile.window) for each in greys], tile.area)
            considered += in_grey
        own = [each for each in found if tile.answers_for(each.estimate.pose.centres)]
        return Detections(map(self._finish, own[: self.settings.max_objects]), _Described(self, considered))

    def each_once(self, found: Sequence[Detection]) -> list[Detection]:
        ellipses = Poses.join(map(self._ellipse, found))
        log_odds = as_log_odds(np.array([each.score for each in found]))
        classes = np.unique([each.class_name for each in found], return_inverse=True)[1]
        return [found[at] for at in suppress(ellipses, log_odds, classes)]

    def follow(self, image: Sliceable, last: Detection) -> Detection | None:
        fits = [self._follow_with(component, image, last) for component in self._components_for(last)]
        best = max(fits, key=lambda found: found.log_odds)
        return self._finish(best) if is_wanted(best, self.settings) else None

    def fit_from(self, image: Sliceable, start: Start) -> Iterator[tuple[float, Detection]]:
        if fits := [fit for component in self.components for fit in self._fits(component, image, start)]:
            log_odds, found, pinned = max(fits, key=lambda fit: fit[0])
            yield log_odds, self._finish(found, pinned)

    def pose_in_image(self, found: Detection, component: Component) -> Poses:
        """Where a detection lies, if it is this component's."""
        own = self.subset(component).narrowed(found)
        return component.fitter.pose_in_image(own, component.size * self.settings.magnification)

    def subset(self, component: Component) -> Subset:
        return Subset(self.landmarks, component.landmarks)

    def _follow_with(self, component: Component, image: Sliceable, last: Detection) -> Found:
        """An object that has moved little and still shows clearly keeps its score."""
        pose = self.pose_in_image(last, component)
        cascade = self._around(component, image, pose)
        own = self.subset(component).narrowed(last)
        if estimate := cascade.component.fitter.keep_up(cascade.pyramid, pose, own, self.settings):
            return Found(cascade, estimate, float(as_log_odds(np.array(last.score))))
        near = cascade.align(cascade.verify(pose))
        return cascade.score(cascade.fit(near.poses), near.evidence[0])

    def _fits(self, component: Component, image: Sliceable, start: Start) -> Iterator[tuple[float, Found, Flags]]:
        """A fit for each handedness that the object may have, and each numbering of its curves."""
        fitter = component.fitter
        if not isinstance(fitter, LandmarkFitter) or not (own := start.within(self.subset(component))):
            return
        given, pinned = own
        handed = not component.pose_prior.symmetric and self.settings.mirror != "never"
        constellation = fitter.constellation
        # A person traces a curve from wherever they like, but an earlier fit has numbered it already.
        for points in [given, numbered_like(fitter.mean, given, fitter.landmarks)] if start.traces else [given]:
            poses = constellation.poses_of(points, np.array([False, True] if handed else [False]))
            cascade = self._around(component, image, poses)
            for at, evidence in enumerate(cascade.verify(poses).evidence):
                pose = poses[at]
                shape = pose.locate(points)[0]
                whole = np.where(np.isnan(points), pose.place(constellation.complete(shape))[0], points)
                found = cascade.score(cascade.fit(pose, whole, pinned), evidence)
                # The points themselves reveal a mirror image, unless there are only two.
                misfit = float(np.nansum((shape - fitter.mean) ** 2 * constellation.weights[:, None]))
                yield found.log_odds - _MISFIT_COST * misfit, found, pinned

    def _finish(self, found: Found, pinned: Flags | None = None) -> Detection:
        return self.subset(found.cascade.component).widened(found.finish(pinned))

    def _components_for(self, found: Detection) -> Sequence[Component]:
        """The components that may have made a detection."""
        return [each for each in self.components if each.class_name == found.class_name] or self.components

    def _ellipse(self, found: Detection) -> Poses:
        """A detection does not record its component, so take the ellipse that fits its box best."""
        ellipses = Poses.join(each.ellipses(self.pose_in_image(found, each)) for each in self._components_for(found))
        if len(ellipses) == 1:
            return ellipses
        misfits = np.linalg.norm(ellipses.axes, axis=2) - np.ptp(found.box, axis=0) / 2
        return ellipses[np.linalg.norm(misfits, axis=1).argmin()]

    def _around(self, component: Component, image: Sliceable, poses: Poses) -> Cascade:
        """A cascade on just the pixels that objects in these poses need."""
        reach = component.reach(float(poses.sizes.max()))
        reduction = halvings(reduction_for(component, self.settings))
        return self._cascade(component, image, window_around(image.shape, box_around(poses.centres), reach, reduction))

    def _cascade(self, component: Component, image: Sliceable, window: Window) -> Cascade:
        reduction = halvings(reduction_for(component, self.settings))
        pyramid = build_pyramid(image, component.channel_mix, window, reduction)
        if component.grey is not None and is_monochrome(pyramid):
            return self._cascade(component.grey, image, window)
        return Cascade(component, pyramid, self.settings)


@dataclass(frozen=True, eq=False)
class _Described:
    """Hypotheses in their public form. They are seldom used, so they are converted only when iterated over."""

    finder: WholeFinder
    considered: list[tuple[Component, Hypotheses]]

    def __iter__(self) -> Iterator[Hypothesis]:
        for component, hypotheses in self.considered:
            poses = hypotheses.poses
            points = poses.place(self.finder.subset(component).padded(component.mean))
            outlines = poses.place(component.extent.corners)
            relative = component.relative_poses(poses, self.finder.settings)
            yield from map(Hypothesis, points, outlines, relative, as_probability(hypotheses.log_odds).tolist())
