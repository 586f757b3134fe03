"""The finished tasks of a run, kept in SQLite so that a broken run can resume.

A task is recalled only under the same model, settings and file. The results that users read are written
anew on every run, so they never hold half a row.
"""

import hashlib
import json
import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..detection import Detection, Pose
from ..errors import GaborPartsError
from ..labels import Scale, Source, Trace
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
_KIND = ""  # the key of a record's type, which is the name of no object, curve or column
_NOT_KEPT = ("image", "samples")
_RECORDS: dict[str, Callable[..., Any]] = {
    "array": lambda values, dtype, shape: np.array(values, dtype).reshape(shape),
    "Result": dict,
    "Detection": Detection,
    "Pose": Pose,
    "Scale": Scale,
    "Trace": lambda points, source, confidence: Trace(points, Source(source), confidence),
}


@dataclass(frozen=True)
class Journal:
    """An open journal, for the job whose description has this `digest`."""

    database: sqlite3.Connection
    job: Job
    digest: str

    def has(self, task: Task) -> bool:
        """Whether the task was finished, and its results are still valid."""
        overlays = self.job.overlays if task.tile is None else None
        return bool(self._stored(task)) and (not overlays or all(overlays.path(at).exists() for at in task.images))

    def recall(self, task: Task) -> list[Result]:
        """The stored results of a finished task."""
        stored = json.loads(self._stored(task)[0], object_hook=_decoded)
        return [Result(image, **fields) for image, fields in zip(task.images, stored, strict=True)]

    def keep(self, finished: Mapping[Task, list[Result]]) -> None:
        """Keep these results. Tasks that failed are left out, to be tried again."""
        with self.database:
            for task, results in finished.items():
                if not any(result.error for result in results):
                    row = (*self._key(task), json.dumps(results, default=_encoded))
                    self.database.execute("REPLACE INTO tasks VALUES (?, ?, ?)", row)

    def _stored(self, task: Task) -> Any:
        query = "SELECT results FROM tasks WHERE name = ? AND stamp = ?"
        return self.database.execute(query, self._key(task)).fetchone()

    def _key(self, task: Task) -> tuple[bytes, str]:
        name = os.fsencode(f"{task.path} {task.frames} {task.tile}/{task.tiles}")
        return name, f"{self.digest} {task.stamp}"


@contextmanager
def open_journal(path: Path, job: Job) -> Iterator[Journal]:
    """Open or start the journal at `path`, and hold it against other runs."""
    digest = hashlib.sha256(json.dumps(job.describe(), sort_keys=True).encode()).hexdigest()[:24]
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=1)) as database:
            database.executescript(_SET_UP)
            yield Journal(database, job, digest)
    except sqlite3.Error as error:
        remedy = _REMEDIES.get(error.sqlite_errorcode, "Once it can be written, the same command resumes.")
        raise GaborPartsError(f"Cannot use {path}: {error}. {remedy}") from error


def _encoded(value: Any) -> Any:
    """An array or one of the `_RECORDS` as JSON can hold it. Python writes every float exactly."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return {_KIND: "array", "values": value.ravel().tolist(), "dtype": value.dtype.name, "shape": value.shape}
    fields = {name: field for name, field in vars(value).items() if name not in _NOT_KEPT}
    return {_KIND: type(value).__name__, **fields}


def _decoded(plain: dict[str, Any]) -> Any:
    return _RECORDS[plain.pop(_KIND)](**plain) if _KIND in plain else plain
