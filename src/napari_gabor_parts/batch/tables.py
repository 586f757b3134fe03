"""The CSV files that are written as results come, with a row for each landmark, object or frame."""

import csv
import json
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from ..detection import Detection
from ..io.atomic import replacing
from ..io.formats.deeplabcut import header_rows
from ..io.formats.native import PREDICTION_COLUMNS, instance_rows
from ..io.image_names import name_in
from ..io.tables import as_number, as_text, write_table
from ..labels import Scale, Source
from .job import Result

Sink = Callable[[Result], None]

OBJECT_COLUMNS = (
    *("image", "instance", "status", "score", "x_min", "y_min", "x_max", "y_max", "angle", "scale", "mirrored"),
    *("unusual", "frame", "time", "error"),
)


@contextmanager
def landmark_table(path: Path, names: Sequence[str]) -> Iterator[Sink]:
    """Yield a function that adds a result's landmarks to the file, in our own format for labels."""

    def rows(result: Result) -> Iterator[list[str]]:
        for name, one in result.objects.items():
            yield from instance_rows(one.as_instance(result.image, name), names, path.parent, scale_of(result))

    with _table(path, PREDICTION_COLUMNS) as writer:
        yield lambda result: writer.writerows(rows(result))


@contextmanager
def object_table(path: Path) -> Iterator[Sink]:
    """Yield a function that adds a row for each of a result's objects, or one that says why there is none."""

    def rows(result: Result) -> Iterator[list[str]]:
        image = name_in(path.parent, result.image.path)
        end = [as_number(result.image.frame), as_number(result.time), as_text(result.error or "")]
        if not result.objects:
            yield [image, "", "failed" if result.error else "none", *[""] * 9, *end]
        for name, one in result.objects.items():
            pose = (math.degrees(one.pose.angle), one.pose.scale, int(one.pose.mirrored), int(one.unusual))
            numbers = (one.score, *one.box[:, ::-1].ravel().tolist(), *pose)
            yield [image, name, "found", *map(as_number, numbers), *end]

    with _table(path, OBJECT_COLUMNS) as writer:
        yield lambda result: writer.writerows(rows(result))


@contextmanager
def frame_table(path: Path, names: Sequence[str]) -> Iterator[Sink]:
    """Yield a function that adds a frame to a DeepLabCut CSV. Rows wait on disk until all its columns are known."""
    identities: dict[str, None] = {}
    most, absent = 0, ["", "", "0"] * len(names)

    def add(result: Result) -> None:
        nonlocal most
        identities.update(dict.fromkeys(result.objects))
        most = max(most, len(result.objects))
        objects = {name: _likelihood_cells(one) for name, one in result.objects.items()}
        print(json.dumps([result.image.frame, objects]), file=waiting)

    def rows() -> Iterator[list[str]]:
        individuals = list(identities) if most > 1 else ["0"]
        yield from header_rows(individuals, names)
        written = 0
        for frame, objects in map(json.loads, waiting):
            yield from ([str(skipped), *absent * len(individuals)] for skipped in range(written, frame))
            columns = [objects.get(name, absent) for name in individuals] if most > 1 else objects.values() or [absent]
            yield [str(frame), *(cell for cells in columns for cell in cells)]
            written = frame + 1

    with replacing(path, make_folder=True) as scratch, TemporaryFile("w+", dir=path.parent) as waiting:
        yield add
        waiting.seek(0)
        write_table(scratch, rows())


def _likelihood_cells(one: Detection) -> list[str]:
    """Each landmark's x, y and likelihood. Unmarked, an inferred point would pass for a measurement."""
    values = np.column_stack([one.points[:, ::-1], one.confidence])
    values[one.inferred] = np.nan, np.nan, 0
    return list(map(as_number, values.ravel().tolist()))


def scale_of(result: Result) -> Scale | None:
    """The real size of the image's pixels, where it is known."""
    return Scale(result.pixel_size, "um") if result.pixel_size else None


def is_untouched_table(path: Path) -> bool:
    """Whether a run wrote this file, of any length and perhaps cut short, and no point was checked since."""
    if not path.is_file():
        return False
    with path.open(encoding="utf-8", errors="replace", newline="") as stream:
        rows, source = csv.reader(stream), PREDICTION_COLUMNS.index("source")
        try:
            header = tuple(next(rows, ()))
            if header == PREDICTION_COLUMNS:
                return all(Source.PREDICTED.startswith(row[source]) and _scored(row) for row in rows if row[source:])
        except csv.Error:
            return False
    return header == OBJECT_COLUMNS


def _scored(row: list[str]) -> bool:
    return bool(row[PREDICTION_COLUMNS.index("score")])


@contextmanager
def _table(path: Path, columns: Sequence[str]) -> Iterator[Any]:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(columns)
        stream.flush()
        yield writer
