"""Adding to the results what the user has given: identities, the specimens' names and columns, and scales."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np

from ..detection import Detection
from ..io.image_names import PathLike
from ..io.images import TRACKED, Series, is_film
from ..io.label_files import read_labels
from ..io.tables import grouped
from ..labels import ImageRef, Instance, Labels, Landmarks, Scale, Source
from ..places import NEAR, distances_between, nearest_pairs, place_of
from ..rulers import read_scales, scale_for
from ..specimens import is_checked
from ..tracking.film import MARKS, frame_of, is_named
from ..tracking.linking import link
from ..tracking.naming import anchor_tracks, shared_columns
from .result import Result


@dataclass(frozen=True)
class Specimens:
    """The `labelled` objects of each file, with the model's landmarks; their columns' `headings`; `scales`."""

    labelled: Mapping[Path, Sequence[Instance]] = field(default_factory=dict)
    headings: Sequence[str] = ()
    scales: Mapping[ImageRef, Scale] = field(default_factory=dict)

    @classmethod
    def read(
        cls,
        landmarks: Landmarks,
        images: Iterable[Path],
        labels: Labels | PathLike | None,
        scale_table: Mapping[ImageRef, Scale] | PathLike | None,
    ) -> Self:
        """From the options of `detect_files`. The labels' own scales hold for images that the table lacks."""
        if not isinstance(scale_table, Mapping):
            scale_table = {} if scale_table is None else read_scales(scale_table, among=images)
        if labels is None:
            return cls(scales=scale_table)
        if not isinstance(labels, Labels):
            labels = read_labels(labels)
        labelled: dict[Path, list[Instance]] = {}
        for instance in labels.instances:
            if is_checked(instance) or instance.columns.keys() - MARKS:
                of_file = labelled.setdefault(instance.image.path.resolve(), [])
                of_file.append(_with_landmarks(instance, labels.landmarks, landmarks))
        headings = [heading for heading in labels.column_names if heading not in MARKS]
        return cls(labelled, headings, {**labels.scales, **scale_table})

    def identify(
        self, path: Path, series: Series | None, results: Iterable[Result], most: int | None, numbers: Iterator[int]
    ) -> Iterator[Result]:
        """Name the objects in all the results of one image or one `series` of frames.

        A film has at `most` so many identities, which take these `numbers` unless its labels have names.
        """
        kind = series.kind if series else None
        labelled = self.labels_in(path)
        if series:
            labelled = [label for label in labelled if series.frames[0] <= frame_of(label) <= series.frames[-1]]
        if kind == "film":
            results = _linked(results, most, numbers)
        if labelled and kind == "film":
            results = _anchored(list(results), labelled)
        elif labelled and kind != "pages":
            results = _matched(list(results), labelled)
        elif labelled:
            results = _matched_by_page(results, labelled)
        if kind == "film" and not is_film(path):
            results = map(_marked_as_tracked, results)
        scale = None
        for result in results:
            # The ruler of a film or focal stack is read in its first frame only.
            scale = (kind != "pages" and scale) or result.scale
            chosen = (self.scales and scale_for(self.scales, result.image)) or scale
            yield result if chosen == result.scale or result.error else replace(result, scale=chosen)

    def labels_in(self, path: Path) -> Sequence[Instance]:
        """The labelled objects of a file, even if the labels name it through a symbolic link."""
        return self.labelled.get(path.resolve(), ()) if self.labelled else ()


def _with_landmarks(instance: Instance, own: Landmarks, wanted: Landmarks) -> Instance:
    """The object with the model's landmarks, and with a box by which to match it if they share none."""
    points = dict(zip(own.names, instance.points, strict=True))
    sources = dict(zip(own.names, instance.sources, strict=True))
    return Instance(
        instance.image,
        instance.name,
        np.reshape([points.get(name, (np.nan, np.nan)) for name in wanted.names], (-1, 2)),
        tuple(sources.get(name, Source.PREDICTED) for name in wanted.names),
        box=place_of(instance)[-2:],
        score=None if is_checked(instance) else instance.score,
        columns={heading: value for heading, value in instance.columns.items() if heading not in MARKS},
    )


def _linked(results: Iterable[Result], most: int | None, numbers: Iterator[int]) -> Iterator[Result]:
    waiting: deque[Result] = deque()

    def detections() -> Iterator[list[Detection]]:
        for result in results:
            waiting.append(result)
            yield list(result.objects.values())

    for named in link(detections(), most, numbers):
        yield replace(waiting.popleft(), objects=named)


def _marked_as_tracked(result: Result) -> Result:
    """Record that the file was searched as a film, which exports and the window need to know."""
    marked = {name: replace(found, columns={**found.columns, TRACKED: "1"}) for name, found in result.objects.items()}
    return replace(result, objects=marked)


def _anchored(film: Sequence[Result], labelled: Sequence[Instance]) -> Iterator[Result]:
    """The whole film is held, since a label in its last frame may name a track in its first."""
    predicted = [result.instances for result in film]
    names, superseded = anchor_tracks(labelled, chain(*predicted))
    columns = shared_columns(labelled, names)
    for result, instances in zip(film, predicted, strict=True):
        objects: dict[str, Detection] = {}
        for found, instance in zip(result.objects.values(), instances, strict=True):
            label = superseded.get(instance)
            name = names[label or instance]
            objects[name] = replace(found, columns={**columns.get(name, {}), **(label.columns if label else {})})
        yield replace(result, objects=objects)


def _matched_by_page(results: Iterable[Result], labelled: Sequence[Instance]) -> Iterator[Result]:
    pages = grouped(labelled, frame_of)
    for result in results:
        yield from _matched([result], pages.get(result.image.frame or 0, ()))


def _matched(scene: Sequence[Result], labelled: Sequence[Instance]) -> Iterator[Result]:
    """Give the objects of one image, or of one focal stack, the names and columns of the labels that they lie on."""
    found = [detection for result in scene for detection in result.objects.values()]
    if len(found) == len(labelled) == 1:
        labels = {found[0]: labelled[0]}
    else:
        labels = {found[row]: labelled[col] for row, col in nearest_pairs(distances_between(found, labelled), NEAR)}
    for result in scene:
        objects: dict[str, Detection] = {}
        for name, detection in result.objects.items():
            label = labels.get(detection)
            if label and is_named(label) and label.name not in objects:
                name = label.name
            objects[name] = replace(detection, columns=label.columns) if label else detection
        yield replace(result, objects=objects)
