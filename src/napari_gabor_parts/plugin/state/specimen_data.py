"""The user's own data about the specimens in a project."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ...labels import ImageRef, Labels
from ...review.suggestions import MOST_GROUPS
from ...specimens import column_value, with_specimens
from ...tracking.film import MARKS
from . import edits
from .document import Document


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
