"""The list of images as a table that can be sorted and filtered."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from ...labels import ImageRef, Labels
from ...review.suggestions import MOST_GROUPS
from ...specimens import column_value, with_specimens
from ...tracking.film import MARKS
from . import edits
from .document import Document
from .project import Project
from .results import State
from .scales import unread_files


class Listing:
    """The columns that a project has anything to put in, and each image's cells.

    Attributes
    ----------
    headings, own_columns : tuple of str
        All of them, and those that come from the user's own data.
    """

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
            count = sum(len(one.placed) for one in objects) if project.landmarks else len(objects)
            cells.append("" if state is State.UNLABELLED else str(count))
        columns = columns_of(project.document, image) if self.own_columns else {}
        return cells + [columns.get(name, "") for name in self.own_columns]

    def matching(self, images: Sequence[ImageRef], query: str) -> list[ImageRef]:
        """Those with every word of the query in some cell, in any case. `heading=value` asks for a whole cell."""
        terms = [term.casefold().replace('"', "") for term in re.findall(r'(?:[^\s"]|"[^"]*")+', query)]
        return [image for image in images if not terms or self._matches(terms, image)]

    def _matches(self, terms: list[str], image: ImageRef) -> bool:
        cells = {name.casefold(): cell.casefold() for name, cell in zip(self.headings, self.cells(image), strict=True)}

        def holds(term: str) -> bool:
            heading, equals, value = term.partition("=")
            if equals and heading in cells:
                return cells[heading] == value
            return any(term in cell for cell in cells.values())

        return all(map(holds, terms))

    def _scale(self, image: ImageRef) -> str:
        document = self._project.document
        scale = document.scale_of(image)
        if scale is None:
            return "not read" if document.file_record(image).scale_origin == "unread" else ""
        return f"{scale.per_pixel:.3g} {scale.unit}".strip()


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
    marks = tuple(document.described(edits.blank(file, "", len(document.landmarks))) for file in files)
    objects = [one for some in document.objects.values() for one in some]
    labelled = {one.image.path for one in objects}
    specimens = Labels(document.landmarks, (*objects, *(one for one in marks if one.image.path not in labelled)))
    described, notes = with_specimens(specimens, **options)
    new = dict(zip(objects, described.instances, strict=False))
    document = replace(
        document, objects={image: tuple(map(new.__getitem__, old)) for image, old in document.objects.items()}
    )
    # Beside the objects, so that the table is joined by the same column.
    marks = with_specimens(Labels(document.landmarks, (*objects, *marks)), **options)[0].instances[len(objects) :]
    return document.with_records({one.image: {"columns": dict(one.columns)} for one in marks}), notes


def column_names(document: Document) -> tuple[str, ...]:
    """Of the images and the labelled objects, in order of first appearance."""
    names: dict[str, str] = {}
    for record in document.records.values():
        names.update(record.columns)
    for objects in document.objects.values():
        for one in objects:
            names.update(one.columns)
    return tuple(names)


def columns_of(document: Document, image: ImageRef) -> dict[str, str]:
    """An image's columns. Where its objects differ, their values are listed."""
    values: dict[str, dict[str, None]] = {}
    for one in document.objects.get(image, ()):
        for name, value in one.columns.items():
            values.setdefault(name, {})[value] = None
    return document.file_record(image).columns | {name: ", ".join(some) for name, some in values.items()}


def groupings(labels: Labels) -> list[str]:
    """The columns, the class among them, by which objects fall into a few groups."""
    headings = ["class"] if labels.classes else []
    headings += [name for name in labels.column_names if name not in MARKS]
    most = min(MOST_GROUPS, max(len(labels.instances) - 1, 1))
    counts = {heading: len({column_value(one, heading) for one in labels.instances}) for heading in headings}
    return sorted((heading for heading in headings if counts[heading] <= most), key=lambda heading: counts[heading] < 2)
