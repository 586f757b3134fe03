"""Finding one object from a start: where it was in the frame before, or where a person clicked."""

import numpy as np

from ..arrays import Flags, Floats
from ..detection import Detection
from ..geometry import Frames
from ..logistic import as_log_odds
from .cascade import Cascade, Found
from .fit.landmarks import LandmarkFitter

# In log odds, for each squared object size by which the points miss the mean shape.
_MISFIT_COST = 20


def follow(cascade: Cascade, frame: Frames, last: Detection) -> Found:
    """The object that was `last` in `frame`. One that has moved little and still shows clearly keeps its score."""
    if estimate := cascade.component.fitter.keep_up(cascade.pyramid, frame, last, cascade.settings):
        return Found(cascade, estimate, float(as_log_odds(np.array(last.score))))
    near = cascade.align(cascade.verify(frame))
    return cascade.score(cascade.fit(near.frames), near.evidence[0])


def start_from(cascade: Cascade, fitter: LandmarkFitter, frames: Frames, points: Floats, pinned: Flags | None) -> Found:
    """The best fit from rough (P, 2) points, NaN where unknown, over the `frames` that lay the mean shape on them."""
    constellation = fitter.constellation
    shapes = frames.locate(points)
    # The points themselves tell a mirror image, unless there are only two.
    costs = _MISFIT_COST * np.nansum((shapes - fitter.mean) ** 2 * constellation.weights[:, None], axis=(1, 2))
    fits = []
    for at, evidence in enumerate(cascade.verify(frames).evidence):
        start = np.where(np.isnan(points), frames[at].place(constellation.complete(shapes[at]))[0], points)
        fits.append(cascade.score(fitter.fit(cascade.pyramid, frames[at], cascade.settings, start, pinned), evidence))
    return fits[int(np.argmax([each.log_odds for each in fits] - costs))]
