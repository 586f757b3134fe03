"""The tables with a row for each image, well, group or track."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from statistics import median
from typing import TypeVar

import numpy as np

from ..arrays import Floats, finite_mean
from ..io.images import is_film
from ..io.images.folders import natural_key
from ..io.tables import as_number, as_text, column_key
from ..labels import Labels
from ..specimens import column_value, is_bare_box, mean_confidence
from .configurations import aspects, seen_points
from .measures import Measures, pixel_widths
from .roster import FOUND, Roster, Rows, number_cells, own_headings

Key = TypeVar("Key", bound=Hashable)
_Group = tuple[list[str], list[int]]
"""The cells that name a group, and the indices of its rows in the roster."""


def by_image(roster: Roster, measures: Measures) -> Rows:
    """Counts and medians for each image or frame."""
    groups = []
    for image, members in roster.by_picture.items():
        absences = [roster.absences[at] for at in members]
        groups.append(([*roster.image_cells(image), str(absences[0]) if all(absences) else FOUND], members))
    return _summary(roster, measures, ["image", "frame", "status"], groups)


def by_columns(roster: Roster, measures: Measures, headings: Sequence[str]) -> Rows:
    """Counts and medians for each combination of values in these columns, with how many images gave nothing."""
    instances = roster.labels.instances
    pictures = {at: image for image, members in roster.by_picture.items() for at in members}
    groups = []
    keyed = _grouped(range(len(instances)), lambda at: tuple(column_value(instances[at], name) for name in headings))
    for key, members in sorted(keyed.items(), key=lambda item: list(map(natural_key, item[0]))):
        images = _grouped(members, pictures.__getitem__).values()
        absences = [roster.absences[own[0]] for own in images if all(roster.absences[at] for at in own)]
        empty = sum(absence.is_empty for absence in absences if absence)
        groups.append(([*map(as_text, key), *map(str, (len(images), empty, len(absences) - empty))], members))
    return _summary(roster, measures, [*headings, "images", "images_empty", "images_unknown"], groups)


def well_columns(labels: Labels) -> list[str]:
    """The headings that name a well; none if there is no such column."""
    names = {column_key(name): name for name in labels.column_names}
    return [names[key] for key in ("plate", "well") if key in names] if "well" in names else []


def tracks(roster: Roster) -> list[list[int]]:
    """The rows of each named object of a film or time-lapse, in order; none if no object is in two frames."""
    instances = roster.labels.instances
    framed = roster.specimens(at for at, one in enumerate(instances) if one.image.frame is not None)
    named = _grouped(framed, lambda at: (instances[at].image.path, instances[at].name))
    found = [
        sorted(members, key=lambda at: instances[at].image.frame or 0)
        for (path, _), members in named.items()
        if is_film(path)
    ]
    return found if any(len(members) > 1 for members in found) else []


def by_track(roster: Roster, found: list[list[int]]) -> Rows:
    """The frames that each track spans, and the path lengths of the whole object and of each landmark."""
    labels = roster.labels
    points = _places(roster.flat)
    real = points * np.column_stack([aspects(labels), np.ones(len(points))])[:, None]
    real *= pixel_widths(labels)[:, None, None]
    paths = ["path", *(f"{name}_path" for name in labels.landmarks.names)]
    headings = ["image", "instance", "class", "first_frame", "last_frame", "frames"]
    headings += [*(f"{name}_{unit}" for unit in ("px", "real") for name in paths), "unit"]
    yield [*map(as_text, headings), *own_headings(labels.column_names, headings)]
    for members in found:
        first = labels.instances[members[0]]
        frames = (first.image.frame, labels.instances[members[-1]].image.frame, len(members))
        lengths = (length for each in (points, real) for length in _path_lengths(each[members], len(labels.landmarks)))
        cells = [roster.image_cells(first.image)[0], as_text(first.name), as_text(first.class_name)]
        cells += [*map(as_number, frames), *number_cells(lengths), as_text(roster.units[members[0]])]
        yield [*cells, *_shared_cells(labels, members, labels.column_names)]


def _grouped(indices: Iterable[int], key: Callable[[int], Key]) -> dict[Key, list[int]]:
    groups: dict[Key, list[int]] = {}
    for at in indices:
        groups.setdefault(key(at), []).append(at)
    return groups


def _summary(roster: Roster, measures: Measures, keys: list[str], groups: list[_Group]) -> Rows:
    """A specimen that was digitised twice counts once. Images that nobody saw give no count, not 0."""
    labels = roster.labels
    classes = sorted(labels.classes)
    confidence = np.array([mean_confidence(one) for one in labels.instances])
    figures = {**measures.pixels, **measures.real, **measures.others, "confidence": confidence}
    columns = {name: values.tolist() for name, values in figures.items()}
    headings = [*keys, "count", *(f"count_{name}" for name in classes), *(f"median_{name}" for name in columns), "unit"]
    own = [name for name in labels.column_names if column_key(name) not in map(column_key, keys)]
    yield [*map(as_text, headings), *own_headings(own, headings)]
    for cells, members in groups:
        objects = roster.specimens(members)
        counts = Counter(labels.instances[at].class_name for at in objects)
        is_known = any(absence is None or absence.is_empty for absence in (roster.absences[at] for at in members))
        totals = [str(count) if is_known else "" for count in (len(objects), *(counts[name] for name in classes))]
        units = {roster.units[at] for at in objects if labels.scale_of(labels.instances[at])}
        medians = (
            math.nan if name in measures.real and len(units) > 1 else _median(values[at] for at in objects)
            for name, values in columns.items()
        )
        unit = as_text(units.pop()) if len(units) == 1 else ""
        yield [*cells, *totals, *number_cells(medians), unit, *_shared_cells(labels, members, own)]


def _median(values: Iterable[float]) -> float:
    return median([value for value in values if not math.isnan(value)] or [math.nan])


def _shared_cells(labels: Labels, members: list[int], names: Sequence[str]) -> Iterator[str]:
    """The user's columns, where all the members agree."""
    for name in names:
        values = {labels.instances[at].columns.get(name, "") for at in members}
        yield as_text(values.pop()) if len(values) == 1 else ""


def _places(flat: Labels) -> Floats:
    """(N, P + 1, 2) each object's points and then, if it is a bare box, its centre."""
    centres = [
        one.box.mean(axis=0) if one.box is not None and is_bare_box(one) else (np.nan, np.nan) for one in flat.instances
    ]
    return np.concatenate([seen_points(flat), np.array(centres)[:, None]], axis=1)


def _path_lengths(points: Floats, landmarks: int) -> Iterator[float]:
    """Of a whole object's (frames, P, 2) points, and of each of the first few. A gap is crossed in a straight line."""
    # The centre would jump whenever a point goes missing; the mean step of the points in both frames does not.
    steps = np.linalg.norm(finite_mean(np.diff(points, axis=0), axis=1), axis=1) if len(points) > 1 else np.zeros(1)
    yield float(np.nansum(steps)) if np.isfinite(points).any() else math.nan
    for path in points.swapaxes(0, 1)[:landmarks]:
        seen = path[np.isfinite(path[:, 0])]
        yield float(np.linalg.norm(np.diff(seen, axis=0), axis=1).sum()) if len(seen) else math.nan
