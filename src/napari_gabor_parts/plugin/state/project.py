"""A set of images with their labels and predictions. Every edit can be undone, and is saved at once."""

import shutil
from collections import deque
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from psygnal import Signal

from ...errors import GaborPartsError, LabelsError
from ...labels import ImageRef, Landmarks
from . import edits
from .catalogue import Catalogue
from .document import Document, ImageRecord
from .predictions import read_predictions, with_parts, write_predictions
from .results import Results
from .storage import AutosavedFile, Sidecar, write_atomically

UNDO_DEPTH = 500
_RECORDS = ".project.json"
_PREDICTIONS = ".predicted.csv"

_Steps = deque[tuple[Document, ImageRef | None]]
"""Documents, each with the image in which it differs from the next if there is only one."""


class Project(Results):
    """Results with an undo history, kept in a labels `file` with the records and the predictions beside it.

    Attributes
    ----------
    notes : list of str
        Why stored predictions were not loaded.
    save_error : str
        Why the last write failed. Empty when all edits are on disk.
    """

    warned = Signal(str)
    """Something that the user must be told about the file."""

    def __init__(self, catalogue: Catalogue, file: AutosavedFile, document: Document) -> None:
        self.file = file
        self.notes: list[str] = []
        self.save_error = ""
        self.undo_steps: _Steps = deque(maxlen=UNDO_DEPTH)
        self.redo_steps: _Steps = deque()
        self._sidecar = Sidecar(ImageRecord)
        super().__init__(catalogue, replace(document, records=self._sidecar.read(file.sibling(_RECORDS))))
        try:
            self.predictions, outdated = read_predictions(self.predictions_path, self.landmarks)
            if outdated:
                self.notes = [f"Images that have changed since the search have lost their predictions ({outdated:,})."]
        except (OSError, GaborPartsError):  # A new search restores them, so the project still opens.
            self.notes = [f"{self.predictions_path.name} cannot be read. Press 'Search folder' to make it again."]
        catalogue.include([*self.document.objects, *self.predictions])
        self.prepare(self.document)
        self.link()

    @property
    def predictions_path(self) -> Path:
        return self.file.sibling(_PREDICTIONS)

    @property
    def is_new(self) -> bool:
        """Whether there are no landmarks, curves or boxes yet."""
        return not (edits.has_parts(self.landmarks) or any(self.document.objects.values()))

    def edit(self, document: Document, image: ImageRef | None = None, *, amend: bool = False) -> None:
        """Replace the document and save it. With `amend`, the edit is undone together with the one before it."""
        if not amend:
            self.undo_steps.append((self.document, image))
            self.redo_steps.clear()
        self._move_to(document, image, relink=image is None)

    def undo(self) -> ImageRef | None:
        """Take back the last edit, and return its image if it had one."""
        return self._travel(self.undo_steps, self.redo_steps)

    def redo(self) -> ImageRef | None:
        """Make the last undone edit again, and return its image if it had one."""
        return self._travel(self.redo_steps, self.undo_steps)

    def can_adopt(self, landmarks: Landmarks) -> bool:
        """Whether a model's landmarks fit. They may replace those of another model's search, but not of labels."""
        only_searched = bool(self.predictions) and not any(self.document.objects.values())
        return landmarks.names == self.landmarks.names or self.is_new or only_searched

    def adopt(self, landmarks: Landmarks) -> None:
        """Take a model's landmarks and curves, or raise if the labels have other landmarks."""
        known = {curve.name for curve in self.landmarks.curves}
        if not self.can_adopt(landmarks):
            raise LabelsError("The model has other landmarks than these labels. Train it again on them.")
        if landmarks.names != self.landmarks.names:
            self.edit(self.document.with_landmarks(landmarks, [None] * len(landmarks)))
        elif curves := tuple(curve for curve in landmarks.curves if curve.name not in known):
            self.edit(replace(self.document, landmarks=replace(self.landmarks, curves=self.landmarks.curves + curves)))

    def prepare(self, document: Document, folder: Path | None = None) -> None:
        """Fill the writers' caches, on any thread, so that the next write is quick. It may go to another `folder`."""
        with suppress(LabelsError):  # That write will report it.
            self.file.content(document.labels(), folder)
        self._sidecar.content(document.records, folder or self.file.path.parent)

    def save_predictions(self) -> None:
        write_predictions(self.predictions, self.landmarks, self.predictions_path)

    def save_as(self, path: Path, *, with_predictions: bool = True) -> None:
        """Keep the labels in another file from now on. Without the predictions, call `save_predictions` later."""
        if path != self.file.path:
            _check_unused(path)
            self.file.branch(path)
        self._save(with_predictions=with_predictions and bool(self.predictions))
        self.changed.emit(None)

    def has_moved_to(self, folder: Path) -> bool:
        """Whether the project's folder is gone, and this one holds its images under the same names."""
        old = self.file.path.parent
        names = (image.path.relative_to(old) for image in self.catalogue.images if image.path.is_relative_to(old))
        return not old.exists() and any((folder / name).exists() for name in names)

    def save_after_move(self, path: Path) -> None:
        """Write the project into the folder that it `has_moved_to`. It must then be opened from there."""
        _check_unused(path)
        new = AutosavedFile(path)
        write_atomically(path, self.file.content(self.document.labels()))
        write_atomically(new.sibling(_RECORDS), self._sidecar.content(self.document.records, self.file.path.parent))
        if (predictions := path.with_name(self.predictions_path.name)).exists():
            shutil.copyfile(predictions, new.sibling(_PREDICTIONS))
        self.save_error = ""

    def _travel(self, source: _Steps, target: _Steps) -> ImageRef | None:
        if not source:
            return None
        document, image = source.pop()
        target.append((self.document, image))
        self._move_to(document, image, relink=True)
        return image

    def _move_to(self, document: Document, image: ImageRef | None, *, relink: bool) -> None:
        before = self.document
        linked_by = self._linking_inputs(image)
        self.document = document
        lost_curves = {curve.name for curve in before.landmarks.curves} - {each.name for each in self.landmarks.curves}
        other_landmarks = (before.keys, before.landmarks.names) != (document.keys, self.landmarks.names)
        other_parts = other_landmarks or bool(lost_curves)
        if other_parts:
            self.predictions = with_parts(self.predictions, document.origins_in(before), self.landmarks)
        if image is None:
            self.catalogue.include(document.objects)
        # Linking a long film at every click would lag, and moving or accepting points changes no track.
        if self.films and (relink or linked_by != self._linking_inputs(image)):
            self.link()
        self._save(with_predictions=other_parts and self.predictions_path.exists())
        self.changed.emit(image)

    def _linking_inputs(self, image: ImageRef | None) -> object:
        """What the tracks of a film depend on in one frame."""
        if image is None or image.path not in self.films:
            return None
        complete = [edits.is_complete(instance, self.landmarks) for instance in self.objects(image)]
        return complete, self.document.record(image).corrections

    def _save(self, *, with_predictions: bool) -> None:
        path = self.file.path
        try:
            self.file.write(self.document.labels())
            self._sidecar.write(self.file.sibling(_RECORDS), self.document.records)
            if with_predictions:
                self.save_predictions()
        except (OSError, GaborPartsError) as error:
            is_news = not self.save_error
            cause = error if path.parent.exists() else f"the folder {path.parent} is gone"
            self.save_error = f"The labels are not saved: {cause}. Use 'Save as…' under 'More' to keep them elsewhere."
            if is_news:
                self.warned.emit(self.save_error)
            return
        self.save_error = ""
        if self.file.path != path:
            self.warned.emit(
                f"Someone else has changed {path.name}, so it was left alone and your labels now go to"
                f" {self.file.path.name}. To merge theirs in, open {path.name} with 'Labels…'."
            )


def _check_unused(path: Path) -> None:
    if path.exists():
        raise LabelsError(f"{path} exists, and labels are never overwritten. Choose another name.")
