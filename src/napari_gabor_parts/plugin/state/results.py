"""The one store of labels and predictions. Every search fills it, and every export reads it."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import replace
from enum import StrEnum
from typing import Self

import numpy as np
from psygnal import Signal

from ...detection import Detection
from ...io.images import is_film
from ...labels import ImageRef, Instance, Labels, Landmarks
from ...places import pair_by_place
from ...review.doubt import is_unchecked
from ...settings import DetectSettings
from ...specimens import Absence, holds_object, is_checked
from . import edits
from .catalogue import Catalogue
from .conflicts import without_corrected
from .document import Document
from .predictions import Prediction, Predictions, still_valid
from .proposals import newly_rejected
from .view import View


class State(StrEnum):
    """How far the work on an image has come."""

    UNLABELLED = "unlabelled"
    PREDICTED = "predicted"
    CHECKED = "checked"


class Results:
    """An image shows its labels, which no prediction can replace, and then the predictions of any other objects.

    By itself it holds what was found in a layer that nobody is labelling, and saves nothing.

    Attributes
    ----------
    catalogue : Catalogue
    document : Document
    predictions : dict of ImageRef to Prediction
    view : View
    """

    changed = Signal(object)
    """The image whose objects have changed, or None when any may have."""

    def __init__(self, catalogue: Catalogue, document: Document) -> None:
        self.catalogue = catalogue
        self.document = document
        self.predictions: Predictions = {}
        self.view = View(DetectSettings().min_score)

    @property
    def landmarks(self) -> Landmarks:
        return self.document.landmarks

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
            return State.PREDICTED if any(map(is_unchecked, self.objects(image))) else State.CHECKED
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

    def with_absences(self) -> tuple[Labels, dict[ImageRef, Absence]]:
        """`results`, with a mark that holds the columns of each image that has no object; and why it has none."""
        results = self.results()
        found = results.by_image()
        done = {image.path for image in (*self.document.objects, *self.predictions)}
        instances = []
        lacking = {}
        for image in self.catalogue.images:
            if image in found:
                instances += found[image]
                continue
            absence = self._absence(image)
            is_passed_over = absence is Absence.NOT_SEARCHED and image.frame is not None and image.path in done
            if is_passed_over and image.path not in self.view.films and not is_film(image.path):
                continue  # It is another plane of a focal stack.
            lacking[image] = absence
            marks = self.objects(image) or [edits.blank(image, "0", len(self.landmarks))]
            # The score tells it from an image that a person declared empty.
            score = None if absence is Absence.REJECTED else 0.0
            instances += [replace(self.document.described(mark), score=score) for mark in marks]
        return replace(results, instances=tuple(instances)), lacking

    def snapshot(self) -> Self:
        """All of it as it is now, for reading on another thread while the work goes on."""
        frozen = copy(self)
        frozen.predictions = dict(self.predictions)
        frozen.view = copy(self.view)
        frozen.catalogue = copy(self.catalogue)
        frozen.catalogue.images = list(self.catalogue.images)
        return frozen

    def edit(self, document: Document, image: ImageRef | None = None, *, amend: bool = False) -> None:
        """Go on to a new document, which differs in `image` alone if that is given."""
        self.document = document
        self.changed.emit(image)

    def set_objects(
        self, image: ImageRef, objects: Iterable[Instance], *, amend: bool = False, **record: object
    ) -> None:
        """Give an image these objects, and its record these fields."""
        self.edit(self._with_objects(self.document, image, objects, record), image, amend=amend)

    def change_objects(self, changes: Mapping[ImageRef, Iterable[Instance]], *, amend: bool = False) -> None:
        """Give each image its objects, in one edit. An image that is left with none counts as checked and empty."""
        document = self.document
        for image, objects in changes.items():
            kept = list(filter(edits.is_worth_keeping, objects))
            vacant = bool(kept) and not any(map(holds_object, kept))
            document = self._with_objects(document, image, kept, {"vacant": vacant})
        if changes:
            self.edit(document, next(iter(changes)) if len(changes) == 1 else None, amend=amend)

    def judge(self, seen: Iterable[Instance], verdict: Callable[[Instance], Instance]) -> None:
        """Accept or reject objects of many images in one edit. One that has changed since it was `seen` is left."""
        points = {(instance.image, instance.name): instance.points for instance in seen}

        def judged(instance: Instance) -> Instance:
            known = points.get((instance.image, instance.name))
            is_as_seen = known is not None and np.array_equal(known, instance.points, equal_nan=True)
            return verdict(instance) if is_as_seen else instance

        images = filter(self.can_be_checked, dict.fromkeys(image for image, _ in points))
        self.change_objects({image: map(judged, self.objects(image)) for image in images})

    def add(self, image: ImageRef, found: Detection) -> None:
        """Add an object that a person has picked, whatever its score, unless it is on show already."""
        objects = self.objects(image)
        picked = edits.predicted(found, image, edits.unused_name(objects))
        if not pair_by_place([picked], objects):
            self.set_objects(image, (*objects, picked))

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
        if min_score != self.view.min_score:
            self.view.min_score = min_score
            self.view.link(self.document, self.predictions)
            self.changed.emit(None)

    def _with_objects(
        self, document: Document, image: ImageRef, objects: Iterable[Instance], record: dict[str, object]
    ) -> Document:
        """What the edit takes away is not proposed again."""
        objects = tuple(map(document.described, objects))
        old = document.record(image)
        if rejected := newly_rejected(self.objects(image), objects, self.predictions.get(image)):
            record["rejected"] = old.rejected + rejected
        if old.vacant and any(map(holds_object, objects)):
            record["vacant"] = False
        return without_corrected(document.with_objects(image, objects).with_records({image: record}), image)

    def _absence(self, image: ImageRef) -> Absence:
        if self.is_worked_on(image):
            return Absence.REJECTED
        prediction = self.predictions.get(image)
        if image.path in self.catalogue.missing or (prediction is not None and prediction.error):
            return Absence.UNREADABLE
        return Absence.NOT_SEARCHED if prediction is None else Absence.NOTHING_FOUND
