"""Whether an image gave a specimen, and who placed its points."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from enum import StrEnum
from pathlib import Path

import numpy as np

from ..arrays import finite_mean
from ..detection import Detection
from ..io.image_names import ImageFinder, PathLike, absolute
from ..io.input_file import InputFile
from ..io.provenance import companion
from ..labels import ImageRef, Instance, Labels, Source


class Absence(StrEnum):
    """Why an image has no object."""

    NOTHING_FOUND = "nothing found"
    REJECTED = "rejected"  # a person rejected what was found, or marked the image as empty
    UNREADABLE = "unreadable"
    NOT_SEARCHED = "not searched"

    @property
    def is_empty(self) -> bool:
        """Whether the image counts as holding no object, and not as unknown."""
        return self in (Absence.NOTHING_FOUND, Absence.REJECTED)


_STATUSES = {"none": Absence.NOTHING_FOUND, "failed": Absence.UNREADABLE}
_SAME_SCORE = 1e-3  # a spreadsheet may have rounded it
_SearchRow = tuple[ImageRef, str, float]  # the image, status and score in a row of an ``.objects.csv``


def has_points(instance: Instance) -> bool:
    """Whether it has a landmark or trace. False for a bare box, and for the mark on an empty image."""
    # The loop nearly always ends at the first point, and so is quicker than NumPy.
    return not all(map(math.isnan, instance.points.flat)) or bool(instance.traces)


def holds_object(instance: Instance) -> bool:
    """False for the mark on an image that has no object."""
    return instance.box is not None or has_points(instance)


def is_bare_box(instance: Instance) -> bool:
    """Whether an object is a box with no points or traces."""
    return instance.box is not None and not has_points(instance)


def is_checked(instance: Instance) -> bool:
    """Whether a person placed or checked any of an object. A bare box is unchecked for as long as it has a score."""
    if is_bare_box(instance):
        return instance.score is None
    return any(source is not Source.PREDICTED for source in sources_of(instance))


def with_lacking(labels: Labels, images: Iterable[ImageRef]) -> Labels:
    """The labels, with a mark that holds no object for each of these images that they do not mention."""
    mentioned = {(instance.image.path, instance.image.frame or 0) for instance in labels.instances}
    points = np.full((len(labels.landmarks), 2), np.nan)
    sources = (Source.HAND,) * len(points)
    marks = (Instance(at, "", points, sources) for at in images if (at.path, at.frame or 0) not in mentioned)
    return replace(labels, instances=(*labels.instances, *marks))


def read_lacking(path: PathLike, *, images: PathLike | None = None, skip_bad: bool = False) -> dict[ImageRef, Absence]:
    """The images in which a search found nothing, or which it could not read.

    Parameters
    ----------
    path : path
        The ``.objects.csv`` that the search wrote beside its results.
    images : path, optional
        The folder of the images, if they have moved.
    skip_bad : bool
        Read what there is of a file that was cut short.
    """
    return _absences(_read_search(path, images, skip_bad))


def lacking_beside(
    path: Path, results: Labels, *, images: PathLike | None = None, skip_bad: bool = False
) -> tuple[dict[ImageRef, Absence] | None, list[str]]:
    """`read_lacking` for the results in `path`, and notes. A table that another search left there is not used."""
    table = companion(path, ".objects.csv")
    if not table.is_file():
        return None, []
    rows = _read_search(table, images, skip_bad)
    if not _is_search_of(rows, results):
        return None, [f"{table.name} lists other objects than {path.name} holds, so it is not read"]
    return _absences(rows), []


def _read_search(path: PathLike, images: PathLike | None, skip_bad: bool) -> list[_SearchRow]:
    file = InputFile(absolute(path), (lambda error: None) if skip_bad else None)
    with file.reading():
        rows = [
            (row["image"], file.frame(row.get("frame")), row.get("status", ""), file.number(row.get("score")))
            for row in file.table(lambda keys: {"image", "status"} <= set(keys))[1]
            if "image" in row
        ]
        paths = ImageFinder(file.path.parent, images).find_all(name for name, *_ in rows)
    return [(ImageRef(paths[name], frame), status, score) for name, frame, status, score in rows]


def _absences(rows: list[_SearchRow]) -> dict[ImageRef, Absence]:
    return {image: _STATUSES[status] for image, status, _ in rows if status in _STATUSES}


def _is_search_of(rows: list[_SearchRow], results: Labels) -> bool:
    """Whether the rows list every prediction in the results, which a person may have corrected or thinned since."""
    scores: dict[tuple[Path, int], list[float]] = {}
    for image, status, score in rows:
        if status not in _STATUSES:
            scores.setdefault((image.path, image.frame or 0), []).append(score)

    def is_listed(instance: Instance) -> bool:
        listed = scores.get((instance.image.path, instance.image.frame or 0), [])
        return any(instance.score is None or not abs(score - instance.score) > _SAME_SCORE for score in listed)

    objects = list(filter(holds_object, results.instances))
    is_whole = any(not math.isnan(score) for *_, score in rows) or not scores  # An edited table may lack scores.
    predictions = [instance for instance in objects if is_whole and not is_checked(instance)]
    return all(map(is_listed, predictions)) and (not scores or any(map(is_listed, objects)))


def sources_of(instance: Instance) -> Iterator[Source]:
    """The source of each trace and placed point."""
    yield from (trace.source for trace in instance.traces.values())
    rows = instance.points[:, 0].tolist()
    yield from (source for source, row in zip(instance.sources, rows, strict=True) if not math.isnan(row))


def placed_by(instance: Instance) -> str:
    """The `Source` that all of an object's points and traces share, or else "mixed".

    A checked prediction in which some points were moved is "corrected".
    """
    sources = set(sources_of(instance))
    if not sources:
        return (Source.HAND if instance.score is None else Source.PREDICTED).value
    if sources == {Source.ACCEPTED, Source.CORRECTED}:
        return Source.CORRECTED.value
    return sources.pop().value if len(sources) == 1 else "mixed"


def mean_confidence(instance: Instance | Detection) -> float:
    """Over an object's predicted points and traces, or else its score; NaN if it has neither.

    A curve counts as much as one landmark, however many points it has.
    """
    of_curves = [finite_mean(trace.confidence) for trace in instance.traces.values() if trace.confidence is not None]
    confidences = np.append([] if instance.confidence is None else instance.confidence, of_curves)
    if np.isfinite(confidences).any():
        return float(finite_mean(confidences))
    return math.nan if instance.score is None else instance.score
