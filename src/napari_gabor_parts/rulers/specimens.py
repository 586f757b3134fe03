"""What the specimens say about a ruler: it lies apart from them, and its scale gives them a usual size."""

import math
from collections.abc import Sequence

import numpy as np

from ..arrays import Floats
from ..detection import Detection
from ..labels import Instance
from .runs import Run, same_length

Specimens = Sequence[Instance | Detection]

_DIRECTIONS = np.exp(2j * np.pi * np.arange(32) / 32)
# In a specimen's diameters: how far its body may reach beyond its outermost points.
_BODY_REACH = 0.3


def apart_from(specimens: Specimens, runs: list[Run]) -> list[Run]:
    """Without the runs among a specimen's points, or those of the same period close by. Graph paper reaches farther."""
    for hull in _hulls(specimens):
        gaps = {run: ((run.centre / _DIRECTIONS).real - hull).max() for run in runs}
        stripes = [run.period for run in runs if gaps[run] < run.period / 2]
        near = (run for run in runs if gaps[run] < _BODY_REACH * _diameter(hull))
        on_body = {run for run in near if any(same_length(run.period, period) for period in stripes)}
        runs = [run for run in runs if run not in on_body]
    return runs


def size_of(specimens: Specimens) -> float | None:
    """The median diameter, in pixels, of the specimens that have at least half of their landmarks."""
    hulls = _hulls([each for each in specimens if 2 * np.isnan(each.points).sum() <= each.points.size])
    return float(np.median([_diameter(hull) for hull in hulls])) if hulls else None


def is_usual(value: float, known: Sequence[float]) -> bool:
    """Whether a length is in the range of the known ones, widened by a factor of 1.8 for one and 1.25 for ten."""
    margin = 1.2 * math.exp(0.4 / len(known))
    return min(known) / margin <= value <= max(known) * margin


def _hulls(specimens: Specimens) -> list[Floats]:
    """Each specimen's convex hull, as how far its points, or else its box, reach in each of the directions."""
    hulls = []
    for specimen in specimens:
        points = np.concatenate([specimen.points, *(trace.points for trace in specimen.traces.values())])
        places = points[~np.isnan(points[:, 0])] @ (1j, 1)
        if not len(places) and specimen.box is not None:
            places = np.add.outer(1j * specimen.box[:, 0], specimen.box[:, 1]).ravel()
        if len(np.unique(places)) > 1:
            hulls.append((places[:, None] / _DIRECTIONS).real.max(axis=0))
    return hulls


def _diameter(hull: Floats) -> float:
    return float(hull.reshape(2, -1).sum(axis=0).max())
