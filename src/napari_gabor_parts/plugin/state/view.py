"""What is on show in each image: its labels, the predictions of other objects and, in a film, lasting names."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from ...io.images import is_film
from ...labels import ImageRef, Instance
from ...specimens import holds_object
from .document import Document
from .films import identities, renamed
from .predictions import Predictions
from .proposals import Offer

Objects = tuple[Instance, ...]


class _Linked(NamedTuple):
    """A frame's objects, and the same under the names of their tracks."""

    plain: Objects
    named: Objects


class View:
    """It remembers what it has worked out, so that a click costs the same however large the project.

    Attributes
    ----------
    min_score, max_objects
        Limit the predictions that are on show.
    films : set of Path
        Those whose objects were linked into tracks by the last `link`.
    """

    def __init__(self, min_score: float) -> None:
        self.min_score = min_score
        self.max_objects: int | None = None
        self.films: set[Path] = set()
        self._offers: dict[ImageRef, Offer] = {}
        self._linked: dict[ImageRef, _Linked] = {}

    def objects(self, image: ImageRef, document: Document, predictions: Predictions) -> Objects:
        """A frame that was edited since the last `link` has the names that it showed then."""
        plain = self._unlinked(image, document, predictions)
        linked = self._linked.get(image)
        return linked.named if linked is not None and linked.plain == plain else plain

    def link(self, document: Document, predictions: Predictions) -> None:
        """Name the objects of every film that has been searched."""
        frames: defaultdict[Path, list[ImageRef]] = defaultdict(list)
        for image in predictions:
            if image.frame is not None:
                frames[image.path].append(image)
        self.films = {
            path
            for path, searched in frames.items()
            if len(searched) > 1
            and is_film(path, (found for image in searched for found in predictions[image].objects))
        }
        linked: dict[ImageRef, _Linked] = {}
        for path in self.films:
            linked |= self._link_film(path, frames[path], document, predictions)
        self._linked = linked

    def labels_as_named(self, path: Path, document: Document) -> dict[ImageRef, Objects]:
        """The labelled frames of a film in which the last `link` gave an object another name, under those names."""
        changed = {}
        for image, objects in document.objects.items():
            if image.path == path and image in self._linked and all(map(holds_object, objects)):
                named = self._linked[image].named[: len(objects)]
                if named != objects:
                    changed[image] = named
        return changed

    def _link_film(
        self, path: Path, searched: list[ImageRef], document: Document, predictions: Predictions
    ) -> dict[ImageRef, _Linked]:
        labelled = {image: objects for image, objects in document.objects.items() if image.path == path}
        corrected = (image for image, one in document.records.items() if one.corrections and image.path == path)
        names = identities(
            (one for objects in labelled.values() for one in objects if holds_object(one)),
            (one for image in searched for one in predictions[image].above(self.min_score)),
            {image.frame or 0: document.records[image].corrections for image in corrected},
        )
        linked = {}
        for image in {*searched, *labelled}:
            plain = self._unlinked(image, document, predictions)
            origins = self._offers[image].origins if image in labelled and image in self._offers else {}
            named = [(one, names[origin]) for one in plain if (origin := origins.get(one, one)) in names]
            old = self._linked.get(image)
            if old and old.plain == plain and [one.name for one in old.named] == [name for _, name in named]:
                linked[image] = old
            else:
                linked[image] = _Linked(plain, tuple(renamed(*pair) for pair in named))
        return linked

    def _unlinked(self, image: ImageRef, document: Document, predictions: Predictions) -> Objects:
        labelled = document.objects.get(image)
        prediction = predictions.get(image)
        if prediction is None:
            return labelled or ()
        if labelled is None:
            return prediction.above(self.min_score)
        record = document.record(image)
        if not labelled or record.vacant:
            return labelled
        if (offer := self._offers.get(image)) is None or not offer.is_of(labelled, record.rejected, prediction):
            offer = self._offers[image] = Offer.of(labelled, record.rejected, prediction)
        return offer.with_labelled(self.min_score, self.max_objects)
