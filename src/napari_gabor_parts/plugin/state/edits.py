"""What a person can do to one object. Each function returns a new object and leaves the old one alone.

A missing point whose source is `PREDICTED` is still open, and the model may fill it. One whose source is
`HAND` was declared hidden, and stays missing.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...arrays import Flags
from ...detection import Detection
from ...labels import ImageRef, Instance, Landmarks, Source, Trace
from ...merging.landmarks import rearranged
from ...review.doubt import LEAST_SURE, following_a_drag, is_unchecked, undecided
from ...specimens.status import holds_object, is_bare_box, sources_of

CORNERS = ("top left", "bottom right")
NO_IMAGE = ImageRef(Path())
"""For an object that is only drawn or compared."""


def blank(image: ImageRef, name: str, landmarks: int) -> Instance:
    """An object whose landmarks are all still open."""
    return Instance(image, name, np.full((landmarks, 2), np.nan), (Source.PREDICTED,) * landmarks)


def reopened(instance: Instance) -> Instance:
    """A file cannot say that the landmarks of a specimen that was never digitised are open, not hidden."""
    return instance if holds_object(instance) else replace(instance, sources=(Source.PREDICTED,) * len(instance.points))


def box_at(instance: Instance, centre: ArrayLike, size: ArrayLike) -> Instance:
    """An empty object as a bare box of this height and width round (row, col)."""
    half = np.broadcast_to(size, 2) / 2
    return replace(instance, box=np.add(centre, [-half, half]), score=None)


def predicted(found: Detection, image: ImageRef = NO_IMAGE, name: str = "") -> Instance:
    """A detection as an unchecked object. Landmarks and curves need no box, which would not follow corrections."""
    instance = found.as_instance(image, name)
    return instance if is_bare_box(instance) else replace(instance, box=None)


def unused_names(objects: Iterable[Instance]) -> Iterator[str]:
    """The numbers that name none of the objects, lowest first."""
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
    """An object with no points may still hold a specimen's ID or columns."""
    return bool(instance.columns) or holds_object(instance)


def is_complete(instance: Instance, landmarks: Landmarks) -> bool:
    """Whether it has every landmark and curve."""
    return len(instance.traces) >= len(landmarks.curves) and not math.isnan(instance.points.sum())


def count_checked_parts(instance: Instance) -> int:
    """The landmarks and curves that a person has placed or checked."""
    return sum(source is not Source.PREDICTED for source in sources_of(instance))


def source_after_moving(source: Source) -> Source:
    """Moving what the model placed corrects it."""
    return Source.HAND if source is Source.HAND else Source.CORRECTED


def place(instance: Instance, landmark: int, point: ArrayLike) -> Instance:
    """Put a landmark at (row, col)."""
    source = source_after_moving(instance.sources[landmark]) if present(instance)[landmark] else Source.HAND
    return _decide(instance, landmark, point, source)


def hide(instance: Instance, landmark: int) -> Instance:
    """Declare that a landmark cannot be seen."""
    return _decide(instance, landmark, np.nan, Source.HAND)


def with_trace(instance: Instance, curve: str, trace: Trace | None) -> Instance:
    """Give the object a trace of a curve or, for None, take that away."""
    if trace is not None:
        return replace(instance, traces={**instance.traces, curve: trace})
    if curve not in instance.traces:
        return instance
    return replace(instance, traces={name: old for name, old in instance.traces.items() if name != curve})


def move(instance: Instance, points: Mapping[int, ArrayLike | None]) -> Instance:
    """Place some landmarks and hide those that map to None. A bare box's corners are as in `with_corners`."""
    if instance.box is not None and min(points) >= len(instance.points):
        moved = [points.get(corner, old) for corner, old in enumerate(instance.box, len(instance.points))]
        box = None if any(corner is None for corner in moved) else np.sort(np.array(moved, dtype=float), axis=0)
        return replace(instance, box=box, score=None)
    for landmark, point in points.items():
        instance = hide(instance, landmark) if point is None else place(instance, landmark, point)
    return instance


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
    """Take away all that is predicted and unchecked."""
    if not is_unchecked(instance):
        return instance
    for landmark in np.flatnonzero(undecided(instance)):
        instance = _decide(instance, int(landmark), np.nan, Source.PREDICTED)
    traces = {name: trace for name, trace in instance.traces.items() if trace.source is not Source.PREDICTED}
    return replace(instance, box=None, score=None, traces=traces)


def fill(instance: Instance, fit: Detection, open_curves: Iterable[str] = (), *, after_drag: bool = False) -> Instance:
    """Take the undecided landmarks, the unchecked traces and the `open_curves` from the model's fit.

    `after_drag`, only what is in doubt is taken.
    """
    free = following_a_drag(instance, fit) if after_drag else undecided(instance)
    unchecked = (
        name
        for name, trace in instance.traces.items()
        if trace.source is Source.PREDICTED and not (after_drag and _is_sure(trace))
    )
    found = fit.dense_traces or fit.traces
    traces = {name: found[name] for name in (*unchecked, *open_curves) if name in found}
    if not free.any():
        return replace(instance, traces={**instance.traces, **traces})

    def taken(new: NDArray[Any], old: NDArray[Any] | None, filler: object) -> NDArray[Any]:
        return np.where(free.reshape(-1, *[1] * (new.ndim - 1)), new, np.full_like(new, filler) if old is None else old)

    return replace(
        instance,
        points=taken(fit.points, instance.points, np.nan),
        score=fit.score,
        unusual=fit.unusual,
        confidence=taken(fit.confidence, instance.confidence, np.nan),
        inferred=taken(fit.inferred, instance.inferred, False),
        covariances=taken(fit.covariances, instance.covariances, np.nan),
        class_name=instance.class_name or fit.class_name,
        traces={**instance.traces, **traces},
    )


def _is_sure(trace: Trace) -> bool:
    return trace.confidence is not None and bool(trace.confidence.mean() >= LEAST_SURE)


def _decide(instance: Instance, landmark: int, point: ArrayLike, source: Source) -> Instance:
    def changed(values: NDArray[Any], value: ArrayLike) -> NDArray[Any]:
        copy = values.copy()
        copy[landmark] = value
        return copy

    return replace(
        instance,
        points=changed(instance.points, point),
        sources=(*instance.sources[:landmark], source, *instance.sources[landmark + 1 :]),
        # A predicted box and the model's verdict were of the predicted points, so they no longer hold.
        box=instance.box if instance.score is None else None,
        unusual=False,
        confidence=None if instance.confidence is None else changed(instance.confidence, np.nan),
        inferred=None if instance.inferred is None else changed(instance.inferred, False),
        covariances=None if instance.covariances is None else changed(instance.covariances, np.nan),
    )
