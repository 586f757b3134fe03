"""The specimens of an export, found or not, and the cells that say which one a row is about."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from ..io.image_names import name_in
from ..io.images import focal_stacks
from ..io.tables import as_number, as_text, column_key
from ..labels import ImageRef, Instance, Labels
from ..specimens import Absence, holds_object, placed_by, replicates_of
from .configurations import with_semilandmarks

Rows = Iterator[list[str]]

FOUND = "found"


@dataclass(frozen=True, eq=False)
class Roster:
    """N rows: the objects, and a mark for each image that has none.

    Attributes
    ----------
    labels : Labels
    lacking : mapping of ImageRef to Absence
    folder : Path
        Of the tables, from which they name the images.
    """

    labels: Labels
    lacking: Mapping[ImageRef, Absence]
    folder: Path

    @cached_property
    def flat(self) -> Labels:
        """The labels `with_semilandmarks`."""
        return with_semilandmarks(self.labels)

    @cached_property
    def absences(self) -> list[Absence | None]:
        """Why each row has no object; None where it has one."""
        reasons = {(image.path, image.frame or 0): absence for image, absence in self.lacking.items()}
        return [
            None if holds_object(one) else reasons.get((one.image.path, one.image.frame or 0), Absence.REJECTED)
            for one in self.labels.instances
        ]

    @cached_property
    def replicates(self) -> dict[Instance, Instance]:
        """Each repeated digitisation, with the first."""
        return replicates_of(self.labels.instances)

    @cached_property
    def origins(self) -> list[str]:
        """Who placed each row's object."""
        pairs = zip(self.labels.instances, self.absences, strict=True)
        return ["" if absence else placed_by(one) for one, absence in pairs]

    @cached_property
    def units(self) -> list[str]:
        """Of each row's scale."""
        return [scale.unit if (scale := self.labels.scale_of(one)) else "" for one in self.labels.instances]

    @cached_property
    def by_picture(self) -> dict[ImageRef, list[int]]:
        """The rows of each picture, in order of path and frame. A focal stack is one picture."""
        stacks = cache(focal_stacks)
        groups: dict[ImageRef, list[int]] = {}
        for at, one in enumerate(self.labels.instances):
            image = one.image
            for planes in stacks(image.path) if image.frame is not None else ():
                if image.frame in planes:
                    image = ImageRef(image.path, planes.start if len(stacks(image.path)) > 1 else None)
            groups.setdefault(image, []).append(at)
        return dict(sorted(groups.items(), key=lambda item: (item[0].path, item[0].frame or 0)))

    def specimens(self, rows: Iterable[int]) -> list[int]:
        """Those of the rows that hold an object, other than a repeated digitisation."""
        return [at for at in rows if not self.absences[at] and self.labels.instances[at] not in self.replicates]

    def image_cells(self, image: ImageRef) -> list[str]:
        """Under the headings image and frame."""
        return [name_in(self.folder, image.path), as_number(image.frame)]

    def table(self, headings: Sequence[str], rows: Iterable[tuple[int, Sequence[str]]]) -> Rows:
        """Put each row's cells between the name of its object and all that is known of the specimen."""
        ours = ["image", "frame", "instance", *headings, *self._facts]
        yield [*map(as_text, ours), *own_headings(self.labels.column_names, ours)]
        for at, cells in rows:
            before, after = self._cells[at]
            yield [*before, *cells, *after]

    @cached_property
    def _facts(self) -> dict[str, list[str]]:
        instances = self.labels.instances
        facts = {
            "status": [absence.value if absence else FOUND for absence in self.absences],
            "placed_by": self.origins,
        }
        if self.labels.classes:
            facts["class"] = [one.class_name for one in instances]
        if self.replicates:
            facts["replicate_of"] = [first.name if (first := self.replicates.get(one)) else "" for one in instances]
        return facts

    @cached_property
    def _cells(self) -> list[tuple[list[str], list[str]]]:
        names = self.labels.column_names
        images = {image: self.image_cells(image) for image in self.labels.by_image()}
        return [
            (
                [*images[one.image], as_text(one.name)],
                [*map(as_text, facts), *(as_text(one.columns.get(name, "")) for name in names)],
            )
            for one, *facts in zip(self.labels.instances, *self._facts.values(), strict=True)
        ]


def own_headings(names: Iterable[str], taken: Iterable[str]) -> list[str]:
    """The headings of the user's columns. One that a table has already gets ``_own`` after it."""
    keys = set(map(column_key, taken))
    return [as_text(f"{name}_own" if column_key(name) in keys else name) for name in names]


def number_cells(values: Iterable[float]) -> list[str]:
    """Empty where NaN."""
    return list(map(as_number, values))
