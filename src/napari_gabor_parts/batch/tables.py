"""The CSV files that are written as results come, with a row for each landmark, object or frame."""

import csv
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path

from ..io.atomic import replacing
from ..io.formats import deeplabcut
from ..io.formats.native import ResultRows
from ..io.image_names import name_in
from ..io.images import PlateField, place_in_plate
from ..io.provenance import Manifest, growing
from ..io.tables import as_number, as_text
from ..labels import Landmarks
from ..tracking.film import MARKS
from .result import Result, Sink

_BOX = ("x_min", "y_min", "x_max", "y_max")
_POSE = ("angle", "scale", "mirrored", "unusual")
_OBJECT_COLUMNS = (
    *("image", "instance", "status", "score", *_BOX, *_POSE, "class", *MARKS),
    *(*PlateField._fields, "frame", "time", "error"),
)


@contextmanager
def landmark_table(path: Path, manifest: Manifest, landmarks: Landmarks, own_columns: Sequence[str]) -> Iterator[Sink]:
    """Yield a function that adds a result's landmarks and curves to the file, in our own format for labels."""
    rows = ResultRows(landmarks, path.parent, classes=True, own_columns=[*MARKS, *own_columns])
    with growing(path, manifest) as file:
        writer = csv.writer(file)
        writer.writerows(rows.head())
        yield lambda result: writer.writerows(row for found in result.instances for row in rows.of(found, result.scale))


@contextmanager
def object_table(path: Path, manifest: Manifest) -> Iterator[Sink]:
    """Yield a function that adds a row for each of a result's objects, or one that says why there is none."""
    place_of_file = lru_cache(maxsize=1)(place_in_plate)

    def rows(result: Result) -> Iterator[dict[str, str]]:
        shared = {
            "image": name_in(path.parent, result.image.path),
            "frame": as_number(result.image.frame),
            "time": as_number(result.time),
            "error": as_text(result.error or ""),
        }
        if place := place_of_file(result.image.path):
            shared.update(zip(place._fields, map(as_text, place), strict=True))
        if not result.objects and not result.is_redundant:
            yield shared | {"status": "failed" if result.error else "none"}
        for found, instance in zip(result.objects.values(), result.instances, strict=True):
            pose = (math.degrees(found.pose.angle), found.pose.scale, int(found.pose.mirrored), int(found.unusual))
            numbers = map(as_number, (found.score, *found.box[:, ::-1].ravel().tolist(), *pose))
            yield {
                **shared,
                "instance": as_text(instance.name),
                "status": "found",
                "class": as_text(found.class_name),
                **dict(zip(("score", *_BOX, *_POSE), numbers, strict=True)),
                **{mark: instance.columns.get(mark, "") for mark in MARKS},
            }

    with growing(path, manifest) as file:
        writer = csv.DictWriter(file, _OBJECT_COLUMNS)
        writer.writeheader()
        yield lambda result: writer.writerows(rows(result))


@contextmanager
def frame_table(path: Path, manifest: Manifest, names: Sequence[str]) -> Iterator[Sink]:
    """Yield a function that adds a frame to a DeepLabCut CSV, which appears when the film ends."""
    with replacing(path, make_folder=True) as scratch, deeplabcut.frame_table(scratch, names) as add:
        yield lambda result: add(result.image, result.instances)
        manifest.check(path)  # It may have been edited during the run.
    manifest.sign(path)


@contextmanager
def frame_tables(
    path_for: Callable[[Path], Path], manifest: Manifest, names: Sequence[str], notes: list[str]
) -> Iterator[Sink]:
    """Yield a function that writes a `frame_table` for each file that gives several results, unless it is too large."""
    first: Result | None = None
    sink: Sink | None = None

    @contextmanager
    def optional_table(path: Path) -> Iterator[Sink]:
        try:
            with frame_table(path, manifest, names) as table_sink:
                yield table_sink
        except deeplabcut.TooManyIdentities as error:
            notes.append(f"{path.name} is left out: {error}")
            if manifest.may_replace(path):  # An earlier run's table would be mistaken for this run's.
                path.unlink(missing_ok=True)

    def add(result: Result) -> None:
        nonlocal first, sink
        if first is None or first.image.path != result.image.path:
            table.close()
            first = result
            sink = None
            return
        if sink is None:
            sink = table.enter_context(optional_table(path_for(result.image.path)))
            sink(first)
        sink(result)

    with ExitStack() as table:
        yield add
