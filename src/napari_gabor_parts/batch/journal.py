"""The finished tasks of a run, kept in SQLite so that a broken run can resume.

A task is recalled only under the same model, settings and file. The results that users read are written
anew on every run, so there is never half a row to mend.
"""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Floats
from ..detection import Detection, Pose
from ..errors import GaborPartsError
from ..labels import ImageRef, Scale, Source, Trace
from ..tracking.sighting import Sighting
from .job import Job
from .result import Result
from .tasks import Task

# The lock keeps a second run out, and lets the write-ahead log work on a network drive.
# A new journal has nothing to lose, so turning the log on need not wait for the disk.
_SET_UP = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA synchronous = OFF;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS tasks (name BLOB PRIMARY KEY, stamp TEXT, results TEXT);
COMMIT;
"""
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Another run is writing these results.",
    sqlite3.SQLITE_NOTADB: "Delete it to start afresh.",
    sqlite3.SQLITE_CORRUPT: "Delete it to start afresh.",
}


@dataclass(frozen=True)
class Journal:
    """An open journal, for the job whose description has the digest `recipe`."""

    database: sqlite3.Connection
    job: Job
    recipe: str

    def has(self, task: Task) -> bool:
        """Whether the task was finished, and its results are still good."""
        overlays = self.job.overlays if task.tile is None else None
        return bool(self._stored(task)) and (not overlays or all(overlays.path(one).exists() for one in task.images))

    def recall(self, task: Task) -> list[Result]:
        """The results of a task that it has."""
        stored = json.loads(self._stored(task)[0])
        return [_result(image, plain) for image, plain in zip(task.images, stored, strict=True)]

    def keep(self, finished: Mapping[Task, list[Result]]) -> None:
        """Keep these results. Tasks that failed are left out, to be tried again."""
        with self.database:
            for task, results in finished.items():
                if not any(result.error for result in results):
                    row = (*self._key(task), json.dumps([_plain_result(result) for result in results]))
                    self.database.execute("REPLACE INTO tasks VALUES (?, ?, ?)", row)

    def _stored(self, task: Task) -> Any:
        query = "SELECT results FROM tasks WHERE name = ? AND stamp = ?"
        return self.database.execute(query, self._key(task)).fetchone()

    def _key(self, task: Task) -> tuple[bytes, str]:
        name = os.fsencode(f"{task.path} {task.frames} {task.tile}/{task.tiles}")
        return name, f"{self.recipe} {task.stamp}"


@contextmanager
def open_journal(path: Path, job: Job) -> Iterator[Journal]:
    """Open or start the journal at `path`, and hold it against other runs."""
    recipe = hashlib.sha256(json.dumps(job.describe(), sort_keys=True).encode()).hexdigest()[:24]
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=1)) as database:
            database.executescript(_SET_UP)
            yield Journal(database, job, recipe)
    except sqlite3.Error as error:
        remedy = _REMEDIES.get(error.sqlite_errorcode, "Once it can be written, the same command resumes.")
        raise GaborPartsError(f"Cannot use {path}: {error}. {remedy}") from error


def _plain_result(result: Result) -> dict[str, Any]:
    """All but its image, as JSON can hold it."""
    plain = {name: value for name, value in vars(result).items() if name != "image"}
    plain["objects"] = {name: _plain_detection(one) for name, one in result.objects.items()}
    plain["scale"] = result.scale and astuple(result.scale)
    return plain


def _result(image: ImageRef, plain: dict[str, Any]) -> Result:
    plain["objects"] = {name: _detection(one) for name, one in plain["objects"].items()}
    plain["scale"] = plain["scale"] and Scale(*plain["scale"])
    return Result(image, **plain)


def _plain_detection(one: Detection) -> dict[str, Any]:
    whole = (one.score, one.unusual, one.pose.angle, one.pose.scale, one.pose.mirrored)
    landmarks = np.column_stack([one.points, one.confidence, one.inferred, one.covariances.reshape(-1, 4)])
    plain: dict[str, Any] = {
        "numbers": _packed(whole, one.box, landmarks),
        "class": one.class_name,
        "traces": {
            name: [_packed(trace.points), None if trace.confidence is None else _packed(trace.confidence)]
            for name, trace in one.traces.items()
        },
    }
    if isinstance(one, Sighting):
        plain["sighting"] = [_packed(one.appearance), one.plane, one.filled]
    return plain


def _detection(plain: dict[str, Any]) -> Detection:
    whole, box, rest = np.split(_unpacked(plain["numbers"]), [5, 9])
    score, unusual, angle, scale, mirrored = whole.tolist()
    landmarks = rest.reshape(-1, 8)
    one = Detection(
        points=landmarks[:, :2],
        confidence=landmarks[:, 2],
        score=score,
        covariances=landmarks[:, 4:].reshape(-1, 2, 2),
        inferred=landmarks[:, 3] > 0,
        box=box.reshape(2, 2),
        pose=Pose(angle, scale, bool(mirrored)),
        unusual=bool(unusual),
        class_name=plain["class"],
        traces={
            name: Trace(_unpacked(points).reshape(-1, 2), Source.PREDICTED, confidence and _unpacked(confidence))
            for name, (points, confidence) in plain["traces"].items()
        },
    )
    if "sighting" not in plain:
        return one
    appearance, plane, filled = plain["sighting"]
    return Sighting.of(one, appearance=_unpacked(appearance), plane=plane, filled=filled)


def _packed(*arrays: Any) -> str:
    """Numbers in hexadecimal, which is exact and many times quicker to write than decimals."""
    return np.concatenate(arrays, axis=None, dtype="<f8").tobytes().hex()


def _unpacked(packed: str) -> Floats:
    return np.frombuffer(bytearray.fromhex(packed), "<f8")
