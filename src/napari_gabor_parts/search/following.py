"""Finding an object again, close to where it was in the frame before."""

import numpy as np

from ..appearance.channels import check_not_empty
from ..arrays import Sliceable
from ..detection import Detection
from ..logistic import as_log_odds
from .cascade import Found
from .component import Component
from .image import Detector
from .widening import is_wanted


def follow(detector: Detector, image: Sliceable, last: Detection) -> Detection | None:
    """The object that was `last` seen, by whichever component of its class shows it best. None if it is lost."""
    check_not_empty(image)
    fits = [_follow_with(component, detector, image, last) for component in detector.components_for(last)]
    best = max(fits, key=lambda found: found.log_odds)
    return detector.finish(best) if is_wanted(best, detector.settings) else None


def _follow_with(component: Component, detector: Detector, image: Sliceable, last: Detection) -> Found:
    """An object that has moved little and still shows clearly keeps its score."""
    pose = detector.pose_in_image(last, component)
    cascade = detector.around(component, image, pose)
    own = detector.subset(component).narrowed(last)
    if estimate := component.fitter.keep_up(cascade.pyramid, pose, own, cascade.settings):
        return Found(cascade, estimate, float(as_log_odds(np.array(last.score))))
    near = cascade.align(cascade.verify(pose))
    return cascade.score(cascade.fit(near.poses), near.evidence[0])
