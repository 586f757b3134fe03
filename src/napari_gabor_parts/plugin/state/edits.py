"""What a person can do to one object. Each function returns a new object and leaves the old one alone.

A missing point whose source is `PREDICTED` is still open, and the model may fill it. One whose source is
`HAND` was declared hidden, and stays missing.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Flags
from ...detection import Detection
from ...geometry import size_of
from ...labels import ImageRef, Instance, Landmarks, Source, Trace
from ...merging.landmarks import rearranged
from ...review.doubt import MIN_CONFIDENCE, in_doubt, is_unchecked, undecided, with_points
from ...specimens.status import holds_object, is_bare_box, sources_of

CORNERS = ("top left", "bottom right")
NO_IMAGE = ImageRef(Path())
"""For an object that is only drawn or compared."""

_SHORTEST_JUMP = 0.25  # of the object's size


def blank(image: ImageRef, name: str, landmarks: int) -> Instance:
    """An object whose landmarks are all still open."""
    return Instance(image, name, np.full((landmarks, 2), np.nan), (Source.PREDICTED,) * landmarks)


def predicted(found: Detection, image: ImageRef = NO_IMAGE, name: str = "") -> Instance:
    """A detection as an unchecked object. A box round landmarks is dropped, since it would not follow corrections."""
    instance = found.as_instance(image, name)
    return instance if is_bare_box(instance) else replace(instance, box=None)


def unused_names(objects: Iterable[Instance]) -> Iterator[str]:
    """The numbers that no object has as its name, lowest first."""
    taken = {instance.name for instance in objects}
    return (name for name in map(str, count()) if name not in taken)


def unused_name(objects: Iterable[Instance]) -> str:
    return next(unused_names(objects))


def has_parts(landmarks: Landmarks) -> bool:
    """Whether objects have landmarks or curves, and so are more than boxes."""
    return bool(landmarks.names or landmarks.curves)


def present(instance: Instance) -> Flags:
    """Which landmarks have a position."""
    return np.isfinite(instance.points[:, 0])


def still_open(instance: Instance) -> Flags:
    """Which landmarks have no position and were not declared hidden."""
    return undecided(instance) & ~present(instance)


def pinned(instance: Instance) -> Flags:
    """Which landmarks a person has placed or checked."""
    return present(instance) & ~undecided(instance)


def is_worth_keeping(instance: Instance) -> bool:
    """Whether it holds an object, or at least a specimen's ID or other columns."""
    return bool(instance.columns) or holds_object(instance)


def is_complete(instance: Instance, landmarks: Landmarks) -> bool:
    """Whether it has every landmark and curve."""
    return len(instance.traces) >= len(landmarks.curves) and not math.isnan(instance.points.sum())


def count_checked_parts(instance: Instance) -> int:
    """The landmarks and curves that a person has placed or checked."""
    return sum(source is not Source.PREDICTED for source in sources_of(instance))


def source_after_moving(source: Source) -> Source:
    """A point that the model placed counts as corrected once it is moved."""
    return Source.HAND if source is Source.HAND else Source.CORRECTED


def with_trace(instance: Instance, curve: str, trace: Trace | None) -> Instance:
    """Give the object a trace of a curve or, for None, take that away."""
    if trace is not None:
        return replace(instance, traces={**instance.traces, curve: trace})
    if curve not in instance.traces:
        return instance
    return replace(instance, traces={name: old for name, old in instance.traces.items() if name != curve})


def move(instance: Instance, points: Mapping[int, ArrayLike | None]) -> Instance:
    """Place some landmarks, and declare hidden those that map to None. A box's corners are as in `with_corners`."""
    if instance.box is not None and min(points) >= len(instance.points):
        moved = [points.get(corner, old) for corner, old in enumerate(instance.box, len(instance.points))]
        box = None if any(corner is None for corner in moved) else np.sort(np.array(moved, dtype=float), axis=0)
        return replace(instance, box=box, score=None)
    new = instance.points.copy()
    sources = list(instance.sources)
    for landmark, point in points.items():
        new[landmark] = np.nan if point is None else point
        is_moved = point is not None and present(instance)[landmark]
        sources[landmark] = source_after_moving(sources[landmark]) if is_moved else Source.HAND
    instance = with_points(instance, np.isin(range(len(new)), list(points)), new)
    # A predicted box and the `unusual` flag described the predicted points, so they no longer hold.
    box = instance.box if instance.score is None else None
    return replace(instance, sources=tuple(sources), box=box, unusual=False)


def with_corners(instance: Instance) -> Instance:
    """The object with two more points, which for a bare box are its top-left and bottom-right corners."""
    wider = rearranged(instance, [*range(len(instance.points)), None, None])
    if instance.box is None or not is_bare_box(instance):
        return wider
    source = Source.PREDICTED if is_unchecked(instance) else Source.HAND
    return replace(wider, points=np.concatenate([instance.points, instance.box]), sources=(source,) * len(wider.points))


def accept(instance: Instance, landmark: int | None = None) -> Instance:
    """Mark the predicted points and traces, or a predicted box, as checked; or only one `landmark`."""
    if not is_unchecked(instance):
        return instance
    if is_bare_box(instance):
        return replace(instance, score=None)
    unchecked = present(instance) & undecided(instance)
    if landmark is not None:
        unchecked &= np.arange(len(unchecked)) == landmark
    sources = (Source.ACCEPTED if new else old for new, old in zip(unchecked, instance.sources, strict=True))
    traces = {
        name: replace(trace, source=Source.ACCEPTED) if trace.source is Source.PREDICTED else trace
        for name, trace in instance.traces.items()
    }
    return replace(instance, sources=tuple(sources), traces=traces if landmark is None else instance.traces)


def reject(instance: Instance) -> Instance:
    """Remove all that is predicted and unchecked."""
    if not is_unchecked(instance):
        return instance
    traces = {name: trace for name, trace in instance.traces.items() if trace.source is not Source.PREDICTED}
    instance = with_points(instance, undecided(instance), np.nan)
    return replace(instance, box=None, score=None, unusual=False, traces=traces)


def fill(instance: Instance, fit: Detection, open_curves: Iterable[str], *, after_drag: bool) -> Instance:
    """Take the undecided landmarks, the unchecked traces and the `open_curves` from the model's fit.

    After a drag, a landmark follows only if it was in doubt and the fit has a distant and more confident place for it.
    A smaller shift seldom mends a point, and may spoil a point that the user has already looked at.
    """
    free = undecided(instance)
    if after_drag:
        is_near = np.linalg.norm(fit.points - instance.points, axis=1) <= _SHORTEST_JUMP * size_of(instance.points)
        is_no_surer = fit.confidence <= (np.nan if instance.confidence is None else instance.confidence)
        free = in_doubt(instance) & ~is_near & ~is_no_surer
    names = list(open_curves)
    for name, trace in instance.traces.items():
        is_sure = trace.confidence is not None and trace.confidence.mean() >= MIN_CONFIDENCE
        if trace.source is Source.PREDICTED and not (after_drag and is_sure):
            names.append(name)
    found = fit.dense_traces or fit.traces
    instance = replace(instance, traces={**instance.traces, **{name: found[name] for name in names if name in found}})
    if not free.any():
        return instance
    instance = with_points(instance, free, fit.points, fit)
    return replace(instance, score=fit.score, unusual=fit.unusual, class_name=instance.class_name or fit.class_name)
