"""The files that a project is kept in."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ...errors import GaborPartsError, LabelsError
from ...labels import ImageRef, Landmarks
from .autosave import AutosavedFile
from .document import Document
from .predictions import Predictions, read_predictions
from .records import ImageRecord
from .sidecar import Sidecar


class ProjectFiles:
    """A labels file, and beside it the images' records and the predictions."""

    def __init__(self, labels: AutosavedFile) -> None:
        self.labels = labels
        self._sidecar = Sidecar(ImageRecord)
        self._saved_records: tuple[Path, Mapping[ImageRef, ImageRecord]] | None = None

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

    def write(self, document: Document) -> None:
        self.labels.write(document.labels())
        saved = self._saved_records
        if saved is None or saved[0] != self._records_path or saved[1] is not document.records:
            self._sidecar.write(self._records_path, document.records)
            self._saved_records = (self._records_path, document.records)
