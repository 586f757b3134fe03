"""The store of labels and predictions, which every search fills and every export reads."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from psygnal import Signal

from ...detection import Detection
from ...errors import ImageError
from ...io.images import Plane, is_film, open_image
from ...labels import ImageRef, Instance, Labels, Landmarks
from ...places import pair_by_place
from ...review.doubt import is_unchecked
from ...settings import DetectSettings
from ...specimens import Absence, holds_object, is_checked
from ...tracking.film import renamed
from ...tracking.naming import anchor_tracks
from . import edits
from .catalogue import Catalogue
from .conflicts import without_corrected
from .document import Document, Objects
from .predictions import Prediction, Predictions, newly_rejected, still_valid


class State(StrEnum):
    """How far the work on an image has come."""

    UNLABELLED = "unlabelled"
    PREDICTED = "predicted"
    CHECKED = "checked"


class _Linked(NamedTuple):
    """A frame's objects, and the same objects under the names of their tracks."""

    plain: Objects
    named: Objects


class Results:
    """An image shows its labels, followed by the predictions of other objects. No prediction replaces a label.

    Without a `Project`, it holds the results in a layer that is not being labelled, and saves nothing.
    Its `films` are the files whose objects are linked into tracks.
    """

    changed = Signal(object)
    """The image whose objects have changed, or None when any may have."""

    def __init__(self, catalogue: Catalogue, document: Document) -> None:
        self.catalogue = catalogue
        self.document = document
        self.predictions: Predictions = {}
        self.min_score = DetectSettings().min_score
        self.max_objects: int | None = None
        self.films: set[Path] = set()
        self._linked: dict[ImageRef, _Linked] = {}

    @property
    def landmarks(self) -> Landmarks:
        return self.document.landmarks

    def objects(self, image: ImageRef) -> Objects:
        """An image's labels, and its predictions of other objects that pass the threshold."""
        plain = tuple(self._unlinked(image))
        linked = self._linked.get(image)
        # A frame that was edited since the last `link` was stored with its tracks' names.
        return linked.named if linked is not None and linked.plain == plain else plain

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
        """Whether it has a result to accept or reject. A failed search must not be accepted as "no objects"."""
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
        return self._as_labels(lambda image: self.document.objects.get(image, ()))

    def results(self) -> Labels:
        """Every object on show, checked or not, in the order of the images."""
        return self._as_labels(self.objects)

    def with_absences(self) -> tuple[Labels, dict[ImageRef, Absence]]:
        """`results` with a placeholder for each image that has no object, and the reason for each."""
        results = self.results()
        found = results.by_image()
        begun = {image.path for image in (*self.document.objects, *self.predictions)}
        instances = []
        lacking = {}
        for image in self.catalogue.images:
            if image in found:
                instances += found[image]
                continue
            absence = self._absence(image)
            is_skipped = absence is Absence.NOT_SEARCHED and image.frame is not None and image.path in begun
            if is_skipped and image.path not in self.films and not is_film(image.path):
                continue  # It is another plane of a focal stack.
            lacking[image] = absence
            placeholders = self.objects(image) or [edits.blank(image, "0", len(self.landmarks))]
            # The score tells it from an image that a person declared empty.
            score = None if absence is Absence.REJECTED else 0.0
            instances += [replace(self.document.described(empty), score=score) for empty in placeholders]
        return replace(results, instances=tuple(instances)), lacking

    def snapshot(self) -> Self:
        """A copy that another thread can read while editing goes on."""
        frozen = copy(self)
        frozen.predictions = dict(self.predictions)
        frozen.catalogue = copy(self.catalogue)
        frozen.catalogue.images = list(self.catalogue.images)
        return frozen

    def edit(self, document: Document, image: ImageRef | None = None, *, amend: bool = False) -> None:
        """Replace the document. If an `image` is given, only that has changed."""
        self.document = document
        self.changed.emit(image)

    def set_objects(
        self, image: ImageRef, objects: Iterable[Instance], *, amend: bool = False, **record: object
    ) -> None:
        """Give an image these objects, and its record these fields."""
        self.edit(self._with_objects(self.document, image, objects, record), image, amend=amend)

    def change_objects(self, changes: Mapping[ImageRef, Iterable[Instance]]) -> None:
        """Give each image its objects, in one edit. An image that is left with none counts as checked and empty."""
        document = self.document
        for image, objects in changes.items():
            kept = list(filter(edits.is_worth_keeping, objects))
            vacant = bool(kept) and not any(map(holds_object, kept))
            document = self._with_objects(document, image, kept, {"vacant": vacant})
        if changes:
            self.edit(document, next(iter(changes)) if len(changes) == 1 else None)

    def judge(self, seen: Iterable[Instance], verdict: Callable[[Instance], Instance]) -> None:
        """Accept or reject objects of many images in one edit, except any that has changed since it was `seen`."""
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
            self.link()
        self.changed.emit(None)

    def propose(self, image: ImageRef, prediction: Prediction | None) -> None:
        """Set or withdraw the prediction for one image."""
        if prediction is None:
            del self.predictions[image]
        else:
            self.predictions[image] = prediction
        self.changed.emit(image)

    def drop_if_outdated(self, image: ImageRef) -> None:
        """Withdraw the predictions of an image's file if it has changed since the search."""
        if image not in self.predictions:
            return
        if valid := still_valid({image: self.predictions[image]}):
            self.predictions.update(valid)
        else:
            self.predictions = {other: kept for other, kept in self.predictions.items() if other.path != image.path}
            self.predict({})

    def set_min_score(self, min_score: float) -> None:
        if min_score != self.min_score:
            self.min_score = min_score
            self.predict({})

    def link(self) -> None:
        """Give the objects of every film that has been searched the names of their tracks."""
        frames: defaultdict[Path, list[ImageRef]] = defaultdict(list)
        for image in self.predictions:
            if image.frame is not None:
                frames[image.path].append(image)
        self.films = set()
        linked: dict[ImageRef, _Linked] = {}
        for path, searched in frames.items():
            found = (instance for image in searched for instance in self.predictions[image].objects)
            if len(searched) > 1 and is_film(path, found):
                self.films.add(path)
                linked |= self._link_film(path, searched)
        self._linked = linked

    def _link_film(self, path: Path, searched: list[ImageRef]) -> dict[ImageRef, _Linked]:
        labelled = [image for image in self.document.objects if image.path == path]
        names, _ = anchor_tracks(
            (instance for image in labelled for instance in self.document.objects[image] if holds_object(instance)),
            (instance for image in searched for instance in self.predictions[image].above(self.min_score)),
        )
        names = self.document.corrected_names(path, names)
        linked = {}
        for image in {*searched, *labelled}:
            origins = self._unlinked(image)
            plain = tuple(origins)
            named = [(instance, names[origin]) for instance, origin in origins.items() if origin in names]
            old = self._linked.get(image)
            if old and old.plain == plain and [each.name for each in old.named] == [name for _, name in named]:
                linked[image] = old
            else:
                linked[image] = _Linked(plain, tuple(renamed(*pair) for pair in named))
        return linked

    def _unlinked(self, image: ImageRef) -> dict[Instance, Instance]:
        """The objects on show, each with the label or prediction that it comes from."""
        labelled = self.document.objects.get(image)
        prediction = self.predictions.get(image)
        if prediction is not None and labelled is None:
            return {instance: instance for instance in prediction.above(self.min_score)}
        if prediction is None or not labelled or (record := self.document.record(image)).vacant:
            return {instance: instance for instance in labelled or ()}
        proposals = prediction.proposals(labelled, record.rejected)
        passed = {new.name: (new, old) for new, old in proposals.items() if (new.score or 0.0) >= self.min_score}
        kept = [(instance, instance) for instance in labelled if instance.name not in passed]
        return dict([*kept, *passed.values()][: self.max_objects and max(self.max_objects, len(kept))])

    def _as_labels(self, objects_of: Callable[[ImageRef], Objects]) -> Labels:
        """With their images' scales and columns, and without any object that is empty."""
        objects = {}
        for image in self.catalogue.images:
            if some := tuple(map(self.document.described, filter(holds_object, objects_of(image)))):
                objects[image] = some
        return replace(self.document, objects=objects).labels()

    def _with_objects(
        self, document: Document, image: ImageRef, objects: Iterable[Instance], record: dict[str, object]
    ) -> Document:
        """Record the predictions that the edit removes, so that they are not proposed again."""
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


def is_repeat(results: Results, image: ImageRef, plane: Plane) -> bool:
    """Whether a search on `plane` would only find again the objects on another plane of the same focal stack."""
    if plane is None or image.frame is None:
        return False
    try:
        with open_image(image.path, plane=plane) as file:
            if (own := file.focal_frame) is None:
                return False
            others = [ImageRef(image.path, frame) for frame in range(file.stacks[0].size("Z"))]
    except ImageError:
        return False
    searched = image.frame != own and others[own] in results.predictions
    return searched or any(other != image and other in results.document.objects for other in others)


def without_labelled_elsewhere(results: Results, image: ImageRef, prediction: Prediction) -> Prediction:
    """What was found in one plane of a focal stack, without the objects that are labelled in another."""
    if not prediction.objects:
        return prediction
    planes = (other for other in results.document.objects if other.path == image.path and other != image)
    repeats = pair_by_place(prediction.objects, [each for other in planes for each in results.document.objects[other]])
    return replace(prediction, objects=tuple(found for found in prediction.objects if found not in repeats))
