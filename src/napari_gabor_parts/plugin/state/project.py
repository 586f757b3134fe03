"""A set of images with their labels and predictions. Every edit can be undone, and is saved at once."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import replace
from enum import StrEnum
from pathlib import Path

from psygnal import Signal

from ...errors import LabelsError
from ...labels import ImageRef, Instance, Labels, Landmarks
from ...settings import DetectSettings
from ...specimens import holds_object, is_checked
from . import edits
from .autosave import AutosavedFile
from .catalogue import Catalogue
from .conflicts import without_corrected
from .document import Document
from .history import History, Step
from .predictions import Prediction, still_valid, with_parts, write_predictions
from .proposals import newly_rejected
from .storage import ProjectFiles
from .view import View


class State(StrEnum):
    """How far the work on an image has come."""

    UNLABELLED = "unlabelled"
    PREDICTED = "predicted"
    CHECKED = "checked"


class Project:
    """The labels of a catalogue of images, the files that they are kept in, and the model's predictions.

    An image shows its labels, which no prediction can replace, and then the predictions of any other objects.

    Attributes
    ----------
    document : Document
    predictions : dict of ImageRef to Prediction
    view : View
    notes : list of str
        Why predictions of an earlier day are not there.
    files : ProjectFiles
    """

    changed = Signal(object)
    """The image whose objects have changed, or None when any may have."""
    warned = Signal(str)
    """Something that the user must be told about the file."""

    def __init__(self, catalogue: Catalogue, file: AutosavedFile, document: Document) -> None:
        self.catalogue = catalogue
        self.files = ProjectFiles(file)
        self.history = History()
        self.document = replace(document, records=self.files.read_records())
        self.predictions, self.notes = self.files.read_predictions(document.landmarks)
        self.view = View(DetectSettings().min_score)
        catalogue.include([*self.document.objects, *self.predictions])
        self.files.prepare(self.document)
        self.view.link(self.document, self.predictions)

    @property
    def file(self) -> AutosavedFile:
        return self.files.labels

    @property
    def landmarks(self) -> Landmarks:
        return self.document.landmarks

    @property
    def is_new(self) -> bool:
        """Whether there are no landmarks, curves or boxes yet."""
        return not (edits.has_parts(self.landmarks) or any(self.document.objects.values()))

    def objects(self, image: ImageRef) -> tuple[Instance, ...]:
        """An image's labels, and its predictions of other objects that pass the threshold."""
        return self.view.objects(image, self.document, self.predictions)

    def is_worked_on(self, image: ImageRef) -> bool:
        """Whether the image has labels or was declared empty. A specimen that is only listed is neither."""
        labelled = self.document.objects.get(image)
        if not labelled:
            return labelled is not None
        return any(map(holds_object, labelled)) or self.document.record(image).vacant

    def state(self, image: ImageRef) -> State:
        if self.is_worked_on(image):
            return State.PREDICTED if any(map(edits.is_unchecked, self.objects(image))) else State.CHECKED
        return State.PREDICTED if image in self.predictions else State.UNLABELLED

    def can_be_checked(self, image: ImageRef) -> bool:
        """Whether it has a result to accept or reject. A failed search is none: it must not become "no objects"."""
        if image not in self.predictions or self.is_worked_on(image):
            return self.state(image) is State.PREDICTED
        return not self.predictions[image].error

    def training_labels(self) -> Labels:
        """The objects of which a person has placed or checked something, in the images that can be read."""
        images = (image for image in self.document.objects if image.path not in self.catalogue.missing)
        objects = {image: tuple(filter(is_checked, self.document.objects[image])) for image in images}
        return replace(self.document, objects={image: some for image, some in objects.items() if some}).labels()

    def labelled(self) -> Labels:
        """The objects of the images that a person has worked on, without those that are only proposed."""
        objects = self.document.objects
        return self.document.labels_of({image: objects[image] for image in self.catalogue.images if image in objects})

    def results(self) -> Labels:
        """Every object on show, checked or not, in the order of the images."""
        return self.document.labels_of({image: self.objects(image) for image in self.catalogue.images})

    def snapshot(self) -> "Project":
        """The project as it is now, for reading on another thread while the work goes on."""
        frozen = copy(self)
        frozen.predictions = dict(self.predictions)
        frozen.view = copy(self.view)
        frozen.catalogue = copy(self.catalogue)
        frozen.catalogue.images = list(self.catalogue.images)
        return frozen

    def edit(self, document: Document, image: ImageRef | None = None, *, amend: bool = False) -> None:
        """Go on to a new document, which differs in `image` alone if that is given.

        With `amend`, the change is undone together with the one before it.
        """
        if not amend:
            self.history.remember(Step(self.document, image))
        # Moving or accepting points leaves the tracks as they are, and linking a long film at every click would lag.
        relink = image is None or self._linking_state(self.document, image) != self._linking_state(document, image)
        self._move_to(Step(document, image), relink=relink)

    def set_objects(
        self, image: ImageRef, objects: Iterable[Instance], *, amend: bool = False, **record: object
    ) -> None:
        """Give an image these objects, and its record these fields. What the edit took away is not proposed again."""
        objects = tuple(map(self.document.described, objects))
        old = self.document.record(image)
        if rejected := newly_rejected(self.objects(image), objects, self.predictions.get(image)):
            record["rejected"] = old.rejected + rejected
        if old.vacant and any(map(holds_object, objects)):
            record["vacant"] = False
        document = self.document.with_objects(image, objects).with_records({image: record})
        self.edit(without_corrected(document, image), image, amend=amend)

    def undo(self) -> ImageRef | None:
        """Take back the last edit, and return its image if it had one."""
        return self._travel_to(self.history.back(self.document))

    def redo(self) -> ImageRef | None:
        """Make the last undone edit again, and return its image if it had one."""
        return self._travel_to(self.history.forward(self.document))

    def adopt(self, landmarks: Landmarks) -> None:
        """Take a model's landmarks if there are none yet, and otherwise insist that they are the same.

        Those that only served another model's search give way too, so that a wrong model can be replaced.
        """
        if landmarks.names == self.landmarks.names:
            known = {curve.name for curve in self.landmarks.curves}
            if curves := tuple(curve for curve in landmarks.curves if curve.name not in known):
                joint = replace(self.landmarks, curves=self.landmarks.curves + curves)
                self.edit(replace(self.document, landmarks=joint))
            return
        only_searched = self.predictions and not any(self.document.objects.values())
        if not (self.is_new or only_searched):
            raise LabelsError("The model has other landmarks than these labels. Train it again on them.")
        self.edit(self.document.with_landmarks(landmarks, [None] * len(landmarks)))

    def predict(self, predictions: Mapping[ImageRef, Prediction], *, more_to_come: bool = False) -> None:
        """Take a search's results. The objects of a film are linked into tracks once there are no more to come."""
        self.predictions.update(predictions)
        self.catalogue.include(predictions)
        if not more_to_come:
            self.view.link(self.document, self.predictions)
        self.changed.emit(None)

    def propose(self, image: ImageRef, prediction: Prediction | None) -> None:
        """Set or withdraw the prediction for one image."""
        if prediction is None:
            del self.predictions[image]
        else:
            self.predictions[image] = prediction
        self.changed.emit(image)

    def drop_outdated(self, images: Iterable[ImageRef]) -> None:
        """Withdraw the predictions of those of the images that have changed on disk since they were searched."""
        old = {image: self.predictions[image] for image in images if image in self.predictions}
        valid = still_valid(old)
        self.predictions.update(valid)
        if changed := {image.path for image in old if image not in valid}:
            self.predictions = {image: one for image, one in self.predictions.items() if image.path not in changed}
            self.view.link(self.document, self.predictions)
            self.changed.emit(None)

    def set_min_score(self, min_score: float) -> None:
        self.view.min_score = min_score
        self.view.link(self.document, self.predictions)
        self.changed.emit(None)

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
