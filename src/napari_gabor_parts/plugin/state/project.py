"""A set of images with their labels and predictions. Every edit can be undone, and is saved at once."""

from dataclasses import replace
from pathlib import Path

from psygnal import Signal

from ...errors import LabelsError
from ...labels import ImageRef, Landmarks
from . import edits
from .autosave import AutosavedFile
from .catalogue import Catalogue
from .document import Document
from .history import History, Step
from .predictions import with_parts, write_predictions
from .results import Results
from .storage import ProjectFiles


class Project(Results):
    """Results with an undo history, and the files that they are kept in.

    Attributes
    ----------
    notes : list of str
        Why predictions of an earlier day are not there.
    files : ProjectFiles
    """

    warned = Signal(str)
    """Something that the user must be told about the file."""

    def __init__(self, catalogue: Catalogue, file: AutosavedFile, document: Document) -> None:
        self.files = ProjectFiles(file)
        self.history = History()
        super().__init__(catalogue, replace(document, records=self.files.read_records()))
        self.predictions, self.notes = self.files.read_predictions(document.landmarks)
        catalogue.include([*self.document.objects, *self.predictions])
        self.files.prepare(self.document)
        self.view.link(self.document, self.predictions)

    @property
    def file(self) -> AutosavedFile:
        return self.files.labels

    @property
    def is_new(self) -> bool:
        """Whether there are no landmarks, curves or boxes yet."""
        return not (edits.has_parts(self.landmarks) or any(self.document.objects.values()))

    def edit(self, document: Document, image: ImageRef | None = None, *, amend: bool = False) -> None:
        """The edit is saved at once. With `amend`, it is undone together with the one before it."""
        if not amend:
            self.history.remember(Step(self.document, image))
        # Moving or accepting points leaves the tracks as they are, and linking a long film at every click would lag.
        relink = image is None or self._linking_state(self.document, image) != self._linking_state(document, image)
        self._move_to(Step(document, image), relink=relink)

    def undo(self) -> ImageRef | None:
        """Take back the last edit, and return its image if it had one."""
        return self._travel_to(self.history.back(self.document))

    def redo(self) -> ImageRef | None:
        """Make the last undone edit again, and return its image if it had one."""
        return self._travel_to(self.history.forward(self.document))

    def can_adopt(self, landmarks: Landmarks) -> bool:
        """Landmarks that only served another model's search give way too, so that a wrong model can be replaced."""
        only_searched = bool(self.predictions) and not any(self.document.objects.values())
        return landmarks.names == self.landmarks.names or self.is_new or only_searched

    def adopt(self, landmarks: Landmarks) -> None:
        """Take a model's landmarks if there are none yet, and otherwise insist that they are the same."""
        if landmarks.names == self.landmarks.names:
            known = {curve.name for curve in self.landmarks.curves}
            if curves := tuple(curve for curve in landmarks.curves if curve.name not in known):
                joint = replace(self.landmarks, curves=self.landmarks.curves + curves)
                self.edit(replace(self.document, landmarks=joint))
            return
        if not self.can_adopt(landmarks):
            raise LabelsError("The model has other landmarks than these labels. Train it again on them.")
        self.edit(self.document.with_landmarks(landmarks, [None] * len(landmarks)))

    def save_predictions(self) -> None:
        write_predictions(self.predictions, self.landmarks, self.files.predictions_path)

    def save_as(self, path: Path, *, with_predictions: bool = True) -> None:
        """Keep the labels in another file from now on. Without its predictions, `save_predictions` is to follow."""
        if path != self.file.path:
            _check_unused(path)
            self.files.branch(path)
        self._save(with_predictions=with_predictions and bool(self.predictions))
        self.changed.emit(None)

    def has_moved_to(self, folder: Path) -> bool:
        """Whether the project's folder is gone, and this one holds its images under the same names."""
        old = self.file.path.parent
        names = (image.path.relative_to(old) for image in self.catalogue.images if image.path.is_relative_to(old))
        return not old.exists() and any((folder / name).exists() for name in names)

    def save_after_move(self, path: Path) -> None:
        """Write the project into the folder that it `has_moved_to`. It is then to be opened from there."""
        _check_unused(path)
        self.files.rescue(self.document, path)

    def _linking_state(self, document: Document, image: ImageRef) -> object:
        """What the tracks of a film depend on in one frame."""
        if image.path not in self.view.films:
            return None
        objects = self.view.objects(image, document, self.predictions)
        return [edits.is_complete(one, document.landmarks) for one in objects], document.record(image).corrections

    def _travel_to(self, step: Step | None) -> ImageRef | None:
        if step is None:
            return None
        self._move_to(step, relink=True)
        return step.image

    def _move_to(self, step: Step, *, relink: bool) -> None:
        before = self.document
        self.document = step.document
        new_landmarks = (before.keys, before.landmarks.names) != (self.document.keys, self.landmarks.names)
        lost_curves = {one.name for one in before.landmarks.curves} - {one.name for one in self.landmarks.curves}
        other_parts = new_landmarks or bool(lost_curves)
        if other_parts:
            self.predictions = with_parts(self.predictions, self.document.origins_in(before), self.landmarks)
        if step.image is None:
            self.catalogue.include(self.document.objects)
        if relink and self.view.films:
            self.view.link(self.document, self.predictions)
        self._save(with_predictions=other_parts and self.files.predictions_path.exists())
        self.changed.emit(step.image)

    def _save(self, *, with_predictions: bool = False) -> None:
        if warning := self.files.save(self.document, self.predictions if with_predictions else None):
            self.warned.emit(warning)


def _check_unused(path: Path) -> None:
    if path.exists():
        raise LabelsError(f"{path} exists, and labels are never overwritten. Choose another name.")
