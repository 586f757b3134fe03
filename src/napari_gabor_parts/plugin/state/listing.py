"""The list of images as a table that can be sorted and filtered."""

import math
import re
from collections.abc import Sequence

from ...labels import ImageRef
from .project import Project, State
from .specimen_data import column_names, columns_of


class Listing:
    """The columns that a project has anything to put in, and each image's cells.

    Attributes
    ----------
    headings : tuple of str
    """

    def __init__(self, project: Project) -> None:
        self._project = project
        document = project.document
        has_scales = document.scales or any(one.scale_origin == "unread" for one in document.records.values())
        self.own_columns = column_names(document)
        self._has_scales = bool(has_scales)
        self._has_points = not (has_scales or self.own_columns)
        extra = ["scale"] if has_scales else ["points" if project.landmarks else "objects"] if self._has_points else []
        self.headings = ("image", "state", *extra, *self.own_columns)

    def cells(self, image: ImageRef) -> list[str]:
        project = self._project
        state = project.state(image)
        cells = [project.catalogue.name(image), "missing" if image.path in project.catalogue.missing else state.value]
        if self._has_scales:
            cells.append(self._scale(image))
        elif self._has_points:
            objects = project.objects(image)
            count = sum(len(one.placed) for one in objects) if project.landmarks else len(objects)
            cells.append("" if state is State.UNLABELLED else str(count))
        columns = columns_of(project.document, image) if self.own_columns else {}
        return cells + [columns.get(name, "") for name in self.own_columns]

    def matching(self, images: Sequence[ImageRef], query: str) -> list[ImageRef]:
        """Those with every word of the query in some cell, in any case. `heading=value` asks for a whole cell."""
        terms = [term.casefold() for term in re.findall(r'(?:[^\s"]|"[^"]*")+', query)]
        if not terms:
            return list(images)
        return [image for image in images if all(self._matches(term.replace('"', ""), image) for term in terms)]

    def _matches(self, term: str, image: ImageRef) -> bool:
        cells = {name.casefold(): cell.casefold() for name, cell in zip(self.headings, self.cells(image), strict=True)}
        heading, equals, value = term.partition("=")
        return cells[heading] == value if equals and heading in cells else any(term in cell for cell in cells.values())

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
    return 1 + (not cell), [
        part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", cell.casefold())
    ]
