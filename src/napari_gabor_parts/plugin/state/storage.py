"""The files that a project is kept in."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ...errors import GaborPartsError, LabelsError
from ...io.atomic import replacing
from ...labels import ImageRef, Landmarks
from .autosave import AutosavedFile
from .document import Document
from .predictions import Predictions, read_predictions, write_predictions
from .records import ImageRecord
from .sidecar import Sidecar


class ProjectFiles:
    """A labels file, and beside it the images' records and the predictions.

    Attributes
    ----------
    labels : AutosavedFile
    save_error : str
        Why the last write failed. Empty when all edits are on disk.
    """

    def __init__(self, labels: AutosavedFile) -> None:
        self.labels = labels
        self.save_error = ""
        self._sidecar = Sidecar(ImageRecord)
        self._saved_records: tuple[Path, Mapping[ImageRef, ImageRecord]] = (self._records_path, {})

    @property
    def predictions_path(self) -> Path:
        return self.labels.sibling(".predicted.csv")

    @property
    def _records_path(self) -> Path:
        return self.labels.sibling(".project.json")

    def read_records(self) -> Mapping[ImageRef, ImageRecord]:
        records = self._sidecar.read(self._records_path)
        self._saved_records = (self._records_path, records)
        return records

    def read_predictions(self, landmarks: Landmarks) -> tuple[Predictions, list[str]]:
        """With notes on those that are not there. A new search gives them again, so no fault bars the way."""
        try:
            predictions, outdated = read_predictions(self.predictions_path, landmarks)
        except (OSError, GaborPartsError):
            return {}, [f"{self.predictions_path.name} cannot be read. Press 'Search folder' to make it again."]
        note = f"Images that have changed since they were searched have lost their predictions ({outdated:,})."
        return predictions, [note] if outdated else []

    def prepare(self, document: Document, folder: Path | None = None) -> None:
        """Do now, on any thread, what would make the next write slow. That may be to another `folder`."""
        with suppress(LabelsError):  # That write will report it.
            self.labels.prepare(document.labels(), folder)
        self._sidecar.prepare(folder or self._records_path.parent, document.records)

    def save(self, document: Document, predictions: Predictions | None = None) -> str:
        """Write the document and any predictions. Returns what the user has yet to be told of how that went."""
        path = self.labels.path
        failed_before = bool(self.save_error)
        try:
            self._write(document)
            if predictions is not None:
                write_predictions(predictions, document.landmarks, self.predictions_path)
        except (OSError, GaborPartsError) as error:
            cause = error if path.parent.exists() else f"the folder {path.parent} is gone"
            self.save_error = f"The labels are not saved: {cause}. Use 'Save as…' under 'More' to keep them elsewhere."
            return "" if failed_before else self.save_error
        self.save_error = ""
        if self.labels.path == path:
            return ""
        return (
            f"Someone else has changed {path.name}, so it was left alone and your labels now go to"
            f" {self.labels.path.name}. To merge theirs in, open {path.name} with 'Labels…'."
        )

    def rescue(self, document: Document, path: Path) -> None:
        """Write the project into the place that its folder has been moved to, naming the images as it did before."""
        old = self.labels.path.parent
        new = AutosavedFile(path)
        with replacing(path) as scratch:
            scratch.write_bytes(self.labels.prepare(document.labels()))
        with replacing(new.sibling(".project.json")) as scratch:
            scratch.write_text(self._sidecar.prepare(old, document.records), encoding="utf-8")
        if (found := path.with_name(self.predictions_path.name)).exists():
            shutil.copyfile(found, new.sibling(".predicted.csv"))
        self.save_error = ""

    def branch(self, path: Path) -> None:
        """Write to another labels file from now on."""
        self.labels = self.labels.branch(path)

    def _write(self, document: Document) -> None:
        self.labels.write(document.labels())
        saved_path, saved = self._saved_records
        if saved_path != self._records_path or saved is not document.records:
            self._sidecar.write(self._records_path, document.records)
            self._saved_records = (self._records_path, document.records)
