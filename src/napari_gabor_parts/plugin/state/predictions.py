"""What the model found in each image. Predictions are kept apart from the labels, and never trained on."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from ...detection import Detection
from ...errors import LabelsError
from ...io.label_files import import_labels, write_labels
from ...io.stamps import Stamp, portable_stamp, renewed
from ...labels import ImageRef, Instance, Labels, Landmarks
from ...merging.landmarks import rearranged
from ...places import bounds, pair_by_place
from ...settings import DetectSettings
from ...specimens import holds_object
from . import edits
from .document import Corners, Objects, as_box, as_corners
from .storage import Sidecar

LOWEST_SCORE = 0.1
"""Searches keep objects down to this score, so that a lower threshold needs no new search."""
_STAMP = "file_stamp"
_ERROR = "search_error"


@dataclass(frozen=True, eq=False)
class Prediction:
    """The objects found in one image, or why the search failed. The `stamp` is of the file that was searched."""

    objects: Objects = ()
    error: str = ""
    stamp: Stamp | None = None
    _last_proposals: dict[object, dict[Instance, Instance]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(
        cls, image: ImageRef, named: Mapping[str, Detection], error: str | None = None, stamp: Stamp | None = None
    ) -> "Prediction":
        return cls(tuple(edits.predicted(found, image, name) for name, found in named.items()), error or "", stamp)

    def above(self, min_score: float) -> Objects:
        return tuple(instance for instance in self.objects if (instance.score or 0.0) >= min_score)

    def proposals(self, labelled: Objects, rejected: tuple[Corners, ...]) -> dict[Instance, Instance]:
        """The objects that are neither labelled nor in a rejected place: each with a free name, and as found."""
        if (cached := self._last_proposals.get((labelled, rejected))) is not None:
            return cached
        known = pair_by_place(self.objects, [*labelled, *map(as_box, rejected)])
        others = [found for found in self.objects if found not in known]
        taken = {instance.name for instance in labelled}
        free = edits.unused_names([*labelled, *others])
        proposed = {found: replace(found, name=next(free)) if found.name in taken else found for found in others}
        if others and len(labelled) == 1 and not holds_object(listed := labelled[0]):
            # The specimen was listed but never digitised, so the best prediction takes its ID and columns.
            best = max(others, key=lambda found: found.score or 0.0)
            columns = {**best.columns, **listed.columns}
            proposed[best] = replace(best, name=listed.name, columns=columns, scale=listed.scale)
        self._last_proposals.clear()
        return self._last_proposals.setdefault((labelled, rejected), {new: old for old, new in proposed.items()})


Predictions = dict[ImageRef, Prediction]


@dataclass(frozen=True)
class _Searched:
    """What is known of the search of one image. Release 0.2.0 kept it in a JSON file beside the predictions."""

    stamp: Stamp | None = None
    error: str = ""


def with_lowest_score(settings: DetectSettings) -> DetectSettings:
    """The settings of a search that also keeps the objects that a lower threshold would show."""
    return replace(settings, min_score=min(settings.min_score, LOWEST_SCORE))


def numbered(found: Iterable[Detection]) -> dict[str, Detection]:
    """Objects under the names "0", "1" and so on."""
    return {str(number): detection for number, detection in enumerate(found)}


def newly_rejected(before: Objects, after: Objects, prediction: Prediction | None) -> tuple[Corners, ...]:
    """The bounds of the predictions whose objects an edit has removed, or has moved elsewhere."""
    gone = list(set(before) - set(after))
    if prediction is None:
        predicted = [instance for instance in gone if instance.score is not None and holds_object(instance)]
    else:
        predicted = list(pair_by_place(gone, prediction.objects).values())
    kept = pair_by_place(predicted, list(set(after) - set(before)))
    return tuple(sorted(as_corners(bounds(instance)) for instance in predicted if instance not in kept))


def with_parts(predictions: Predictions, origins: Sequence[int | None], landmarks: Landmarks) -> Predictions:
    """With the points `rearranged`, and only the curves of `landmarks`. Empty if no part would be left."""
    curves = {curve.name for curve in landmarks.curves}
    if not (any(origin is not None for origin in origins) or (curves and not origins)):
        return {}

    def kept(instance: Instance) -> Instance:
        traces = {name: trace for name, trace in instance.traces.items() if name in curves}
        return replace(rearranged(instance, origins), traces=traces)

    return {image: replace(old, objects=tuple(map(kept, old.objects))) for image, old in predictions.items()}


def still_valid(predictions: Mapping[ImageRef, Prediction]) -> Predictions:
    """Without those whose image has changed since it was searched."""
    renew = cache(renewed)
    valid = {}
    for image, prediction in predictions.items():
        stamp = prediction.stamp and renew(image.path, prediction.stamp)
        if stamp == prediction.stamp:
            valid[image] = prediction
        elif stamp is not None:
            valid[image] = replace(prediction, stamp=stamp)
    return valid


def write_predictions(predictions: Mapping[ImageRef, Prediction], landmarks: Landmarks, path: Path) -> None:
    """Write a labels file, in which an image where nothing was found has an empty object."""
    if not path.parent.is_dir():
        raise LabelsError(f"The folder {path.parent} is gone.")
    instances: list[Instance] = []
    for image, prediction in predictions.items():
        stamp = prediction.stamp
        columns = {_STAMP: f"{stamp.size}:{stamp.modified_ns}:{stamp.digest}"} if stamp else {}
        columns |= {_ERROR: prediction.error} if prediction.error else {}
        objects = prediction.objects or [replace(edits.blank(image, "0", len(landmarks)), score=0.0)]
        instances += [replace(instance, columns={**instance.columns, **columns}) for instance in objects]
    write_labels(Labels(landmarks, tuple(instances)), path)
    path.with_suffix(".json").unlink(missing_ok=True)


def read_predictions(path: Path, landmarks: Landmarks) -> tuple[Predictions, int]:
    """Those in a file, if it exists and has these landmarks, and how many were dropped because their image changed."""
    labels = import_labels(path, search=False).labels if path.exists() else None
    if labels is None or labels.landmarks.names != landmarks.names:
        return {}, 0
    by_image = labels.by_image()
    searched = {image: _parse_search(objects[0].columns) for image, objects in by_image.items()}
    searched |= Sidecar(_Searched).read(path.with_suffix(".json"))
    written_ns = path.stat().st_mtime_ns
    stamp_now = cache(portable_stamp)
    stored = {}
    for image, search in searched.items():
        stamp = search.stamp or stamp_now(image.path)
        # With no stamp, a prediction holds only if its image is older than this file.
        if search.stamp or stamp is None or stamp.modified_ns <= written_ns:
            objects = map(_without_stamp, filter(holds_object, by_image.get(image, ())))
            stored[image] = Prediction(tuple(objects), search.error, stamp)
    valid = still_valid(stored)
    return valid, len(searched) - len(valid)


def _parse_search(columns: Mapping[str, str]) -> _Searched:
    found = re.fullmatch(r"(\d+):(-?\d+):(\w*)", columns.get(_STAMP, ""))
    return _Searched(found and Stamp(int(found[1]), int(found[2]), found[3]), columns.get(_ERROR, ""))


def _without_stamp(instance: Instance) -> Instance:
    return replace(instance, columns={name: text for name, text in instance.columns.items() if name != _STAMP})
