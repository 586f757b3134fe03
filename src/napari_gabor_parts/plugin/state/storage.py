"""The files that a project is kept in."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ...errors import GaborPartsError, LabelsError
from ...labels import ImageRef, Landmarks
from .autosave import AutosavedFile
from .catalogue import Catalogue
from .document import Document
from .predictions import Predictions, read_predictions, write_predictions
from .records import ImageRecord
from .relocation import FolderTracker, Move
from .sidecar import Sidecar


class ProjectFiles:
    """A labels file, and beside it the images' records and the predictions.

    Attributes
    ----------
    labels : AutosavedFile
    save_error : str
        Why the last write failed. Empty when all edits are on disk.
    """

    def __init__(self, labels: AutosavedFile, catalogue: Catalogue) -> None:
        self.labels = labels
        self.save_error = ""
        self._catalogue = catalogue
        self._track_folders()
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
            self.save_error = f"The labels are not saved: {cause}. Use 'Save as' to keep them elsewhere."
            return "" if failed_before else self.save_error
        self.save_error = ""
        if self.labels.path == path:
            return ""
        return (
            f"Someone else has changed {path.name}, so it was left alone and your labels now go to"
            f" {self.labels.path.name}. To merge theirs in, open {path.name} with 'Labels…'."
        )

    def branch(self, path: Path) -> None:
        """Write to another labels file from now on."""
        self.labels = self.labels.branch(path)
        self._track_folders()

    def renaming(self) -> Move | None:
        """How the folder of the labels or of the images, or one above it, has been renamed, if it has."""
        moves = filter(None, (tracker.move() for tracker in self._trackers))
        return next((one for one in moves if self.finds_images(one) or one.path(self.labels.path).exists()), None)

    def finds_images(self, move: Move) -> bool:
        """Whether any image is where this move would have put it."""
        paths = (image.path for image in self._catalogue.images if image.path.is_relative_to(move.old))
        return any(move.path(path).exists() for path in paths)

    def relocate(self, move: Move) -> None:
        """Go on under the new name, as the catalogue already has."""
        self.labels.path = move.path(self.labels.path)
        self._track_folders()

    def _track_folders(self) -> None:
        self._trackers = [FolderTracker(folder) for folder in {self.labels.path.parent, self._catalogue.folder}]

    def _write(self, document: Document) -> None:
        self.labels.write(document.labels())
        saved_path, saved = self._saved_records
        if saved_path != self._records_path or saved is not document.records:
            self._sidecar.write(self._records_path, document.records)
            self._saved_records = (self._records_path, document.records)
