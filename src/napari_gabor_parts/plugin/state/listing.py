"""The list of images as a table that can be sorted and filtered, with the user's own columns."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from ...labels import ImageRef, Labels
from ...review.suggestions import MOST_GROUPS, is_measurement
from ...specimens import column_value, with_specimens
from ...tracking.film import MARKS
from . import edits
from .document import Document
from .project import Project
from .results import State
from .scales import unread_files


class Listing:
    """The `headings` that a project has values for, which end with the user's `own_columns`, and each image's cells."""

    def __init__(self, project: Project) -> None:
        self._project = project
        document = project.document
        self.own_columns = column_names(document)
        self._has_scales = bool(document.scales or unread_files(document))
        self._has_counts = not (self._has_scales or self.own_columns)
        headings = ["image", "state"]
        if self._has_scales:
            headings.append("scale")
        if self._has_counts:
            headings.append("points" if project.landmarks else "objects")
        self.headings = (*headings, *self.own_columns)

    def cells(self, image: ImageRef) -> list[str]:
        project = self._project
        state = project.state(image)
        cells = [project.catalogue.name(image), "missing" if image.path in project.catalogue.missing else state.value]
        if self._has_scales:
            cells.append(self._scale(image))
        if self._has_counts:
            objects = project.objects(image)
            count = sum(len(instance.placed) for instance in objects) if project.landmarks else len(objects)
            cells.append("" if state is State.UNLABELLED else str(count))
        columns = columns_of(project.document, image) if self.own_columns else {}
        return cells + [columns.get(name, "") for name in self.own_columns]

    def matching(self, images: Sequence[ImageRef], query: str) -> list[ImageRef]:
        """Those with every word of the query in some cell, in any case. `heading=value` asks for a whole cell."""
        terms = [term.casefold().replace('"', "") for term in re.findall(r'(?:[^\s"]|"[^"]*")+', query)]
        headings = [heading.casefold() for heading in self.headings]

        def matches(image: ImageRef) -> bool:
            cells = dict(zip(headings, map(str.casefold, self.cells(image)), strict=True))
            return all(_holds(term, cells) for term in terms)

        return list(filter(matches, images) if terms else images)

    def _scale(self, image: ImageRef) -> str:
        document = self._project.document
        scale = document.scale_of(image)
        if scale is None:
            return "not read" if document.file_record(image).scale_origin == "unread" else ""
        return f"{scale.per_pixel:.3g} {scale.unit}".strip()


def _holds(term: str, cells: dict[str, str]) -> bool:
    heading, equals, value = term.partition("=")
    return cells[heading] == value if equals and heading in cells else any(term in cell for cell in cells.values())


def sort_key(cell: str) -> tuple[object, ...]:
    """Numbers by their value, then text in natural order, and empty cells last."""
    try:
        number = float(cell.partition(" ")[0].replace(",", ""))
    except ValueError:
        number = math.nan
    if not math.isnan(number):
        return 0, number
    parts = [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", cell.casefold())]
    return (1 if cell else 2), parts


def joined(document: Document, images: Iterable[ImageRef], **options: Any) -> tuple[Document, list[str]]:
    """The document with columns from a table or from the images' names, and notes on what did not match.

    The `options` are those of `with_specimens`.
    An image keeps the columns that its own name matches, for the objects that are found in it later.
    """
    files = dict.fromkeys(ImageRef(image.path) for image in images)
    placeholders = [document.described(edits.blank(file, "", len(document.landmarks))) for file in files]
    objects = list(chain.from_iterable(document.objects.values()))
    labelled = {instance.image.path for instance in objects}
    unlabelled = (empty for empty in placeholders if empty.image.path not in labelled)
    described, notes = with_specimens(Labels(document.landmarks, (*objects, *unlabelled)), **options)
    new = dict(zip(objects, described.instances, strict=False))
    by_image = {image: tuple(new[instance] for instance in old) for image, old in document.objects.items()}
    # The objects are included again, so that the table is joined by the same column.
    described, _ = with_specimens(Labels(document.landmarks, (*objects, *placeholders)), **options)
    records = {empty.image: {"columns": dict(empty.columns)} for empty in described.instances[len(objects) :]}
    return replace(document, objects=by_image).with_records(records), notes


def column_names(document: Document) -> tuple[str, ...]:
    """The user's columns of the images and the labelled objects, in order of first appearance."""
    names: dict[str, str] = {}
    for record in document.records.values():
        names.update(record.columns)
    for instance in chain.from_iterable(document.objects.values()):
        names.update(instance.columns)
    return tuple(names)


def columns_of(document: Document, image: ImageRef) -> dict[str, str]:
    """An image's columns. Where its objects differ, their values are listed."""
    values: dict[str, dict[str, None]] = {}
    for instance in document.objects.get(image, ()):
        for name, value in instance.columns.items():
            values.setdefault(name, {})[value] = None
    return document.file_record(image).columns | {name: ", ".join(some) for name, some in values.items()}


def groupings(labels: Labels) -> list[str]:
    """The columns, the class among them, by which objects fall into a few groups. The most useful come first."""
    headings = ["class"] if labels.classes else []
    headings += [name for name in labels.column_names if name not in MARKS]
    most = min(MOST_GROUPS, max(len(labels.instances) - 1, 1))
    values = {heading: {column_value(instance, heading) for instance in labels.instances} for heading in headings}
    usable = (heading for heading in headings if len(values[heading]) <= most)
    return sorted(usable, key=lambda heading: (len(values[heading]) < 2, is_measurement(values[heading])))
