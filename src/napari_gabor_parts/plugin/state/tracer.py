"""Tracing a curve click by click, and correcting it by a drag."""

import math
from collections.abc import Callable
from functools import partial
from weakref import WeakSet

import numpy as np

from ...arrays import Floats, Sliceable
from ...labels import Curve, Instance, Landmarks, Trace
from ...tracing import traces
from ...tracing.snapping import snapped_path
from . import edits


class Tracer:
    """Each method returns the object with its new trace.

    Attributes
    ----------
    pixels : callable
        Gives the picture to which lines snap.
    """

    def __init__(self, pixels: Callable[[], Sliceable]) -> None:
        self.pixels = pixels
        # By the trace and not by a flag, so that undo and redo take up the tracing again.
        self._unfinished: WeakSet[Trace] = WeakSet()

    def unfinished(self, instance: Instance) -> str | None:
        """The curve of an object that has been begun and not ended."""
        return next((name for name, trace in instance.traces.items() if trace in self._unfinished), None)

    def continued(
        self, instance: Instance, curve: Curve, landmarks: Landmarks, point: Floats, *, snap: bool, reach: float
    ) -> Instance:
        """Up to a click. One within `reach` of where the curve ends finishes it."""
        start = traces.anchor(instance, curve.start, landmarks)
        if self.unfinished(instance) == curve.name:
            line = instance.traces[curve.name].points
        else:
            line = np.empty((0, 2)) if start is None else start[None]
        first = line[0] if len(line) > 1 else None
        goal = first if curve.closed else traces.anchor(instance, curve.end, landmarks)
        if len(line) and goal is not None and math.dist(point, goal) <= reach:
            return self.finished(edits.with_trace(instance, curve.name, Trace(line)), curve, landmarks, snap=snap)
        if not len(line) or math.dist(point, line[-1]) > reach:
            line = traces.extended(line, point, self._router(snap), starts_loose=start is None)
        trace = Trace(line)
        self._unfinished.add(trace)
        return edits.with_trace(instance, curve.name, trace)

    def finished(self, instance: Instance, curve: Curve, landmarks: Landmarks, *, snap: bool) -> Instance:
        """Closed, or led to its last landmark. A trace that is too short to be a line is taken away."""
        end = traces.anchor(instance, curve.end, landmarks)
        line = traces.finished(instance.traces[curve.name].points, curve, end, self._router(snap))
        return edits.with_trace(instance, curve.name, Trace(line) if len(line) > 1 + curve.closed else None)

    def pulled(self, instance: Instance, curve: Curve, grip: Floats, point: Floats, *, snap: bool) -> Instance:
        """With the stretch near `grip` led through `point`."""
        old = instance.traces[curve.name]
        line = traces.pulled(old.points, curve, grip, point, self._router(snap) if snap else None)
        return edits.with_trace(instance, curve.name, Trace(line, edits.source_after_moving(old.source)))

    def _router(self, snap: bool) -> traces.Router:
        return partial(snapped_path, self.pixels()) if snap else traces.straight
