"""The specimens of an export, found or not, and the columns that identify each row."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property

import numpy as np
import pandas as pd

from ..errors import ImageError
from ..io.formats.tps import identifiers_of
from ..io.images import focal_stacks, is_film, open_image
from ..io.tables import column_key
from ..labels import ImageRef, Labels
from ..specimens import Absence, holds_object, placed_by, replicates_of
from ..tracking.film import by_file, frame_of

FOUND = "found"


class Roster:
    """A row for each object, and for each image that has none. Every table's index counts these rows.

    Attributes
    ----------
    labels : Labels
    names, facts, own : DataFrame
        The columns before a row's values, those after them, and the user's own.
    ids : Series
        Of each object in a TPS file. The tables give them under `id_heading`.
    scales : DataFrame
        The `width`, `aspect` and `unit` of each object's pixels.
    counted, in_film : Series of bool
        The rows that hold an object, other than a repeated digitisation; and those in a film.
    """

    def __init__(self, labels: Labels, lacking: Mapping[ImageRef, Absence], fps: float | None) -> None:
        self.labels = labels
        instances = labels.instances
        images = [instance.image for instance in instances]
        frames = pd.array([image.frame for image in images], "Int64")
        self.names = pd.DataFrame({"image": [str(image.path) for image in images], "frame": frames})
        times = _times(labels, fps)
        self.in_film = pd.Series([image in times for image in images])
        if times:
            self.names["time_s"] = np.array([times.get(image) for image in images], float)
        self.names["instance"] = [instance.name for instance in instances]
        self.own = pd.DataFrame([dict(instance.columns) for instance in instances], self.names.index).fillna("")

        found = pd.Series(map(holds_object, instances), dtype=bool)
        reasons = {(image.path, image.frame or 0): absence for image, absence in lacking.items()}
        absences = [reasons.get((image.path, image.frame or 0), Absence.REJECTED).value for image in images]
        self.facts = pd.DataFrame({"status": np.where(found, FOUND, absences)})
        self.facts["placed_by"] = np.where(found, list(map(placed_by, instances)), "")
        if labels.classes:
            self.facts["class"] = [instance.class_name for instance in instances]
        if replicates := replicates_of(instances):
            self.facts["replicate_of"] = [first.name if first else "" for first in map(replicates.get, instances)]
        self.counted = found & np.array([instance not in replicates for instance in instances])

        ids = identifiers_of(replace(labels, instances=tuple(filter(holds_object, instances))))
        self.ids = pd.Series(ids, found.index[found], dtype=object)
        self.id_heading = next((name for name in self.own if name.casefold() == "id"), "ID")
        scales = (labels.scale_of(instance) for instance in instances)
        rows = [(scale.per_pixel, scale.aspect, scale.unit) if scale else (np.nan, 1.0, "") for scale in scales]
        self.scales = pd.DataFrame(rows, columns=["width", "aspect", "unit"])

    def table(self, values: pd.DataFrame) -> pd.DataFrame:
        """Put each row of values between the name of its object and all that is known of the specimen."""
        own = self.own.copy()
        own[self.id_heading] = self.ids.reindex(own.index).fillna(own.get(self.id_heading, ""))
        parts = (self.names.loc[values.index], values, self.facts.loc[values.index], own.loc[values.index])
        *ours, users = (part.reset_index(drop=True) for part in parts)
        return with_own_columns(pd.concat(ours, axis=1), users)

    @cached_property
    def image_numbers(self) -> pd.Series:
        """Each row's place in `by_image`."""
        return pd.Series({at: number for number, rows in enumerate(self.by_image.values()) for at in rows}).sort_index()

    @cached_property
    def by_image(self) -> dict[ImageRef, list[int]]:
        """The rows of each image or frame, in order of path and frame. A focal stack is one image."""
        stacks = cache(focal_stacks)
        groups: dict[ImageRef, list[int]] = {}
        for at, instance in enumerate(self.labels.instances):
            image = instance.image
            for planes in stacks(image.path) if image.frame is not None else ():
                if image.frame in planes:
                    image = ImageRef(image.path, planes.start if len(stacks(image.path)) > 1 else None)
            groups.setdefault(image, []).append(at)
        return dict(sorted(groups.items(), key=lambda item: (item[0].path, item[0].frame or 0)))


def with_own_columns(table: pd.DataFrame, own: pd.DataFrame) -> pd.DataFrame:
    """A table, and then the user's columns. One whose heading is taken gets ``_own`` after it."""
    taken = set(map(column_key, table))
    own = own.rename(columns=lambda name: f"{name}_own" if column_key(name) in taken else name)
    return pd.concat([table, own], axis=1)


def shared_values(own: pd.DataFrame, groups: pd.Series) -> pd.DataFrame:
    """The user's columns for each group of rows, where all of them agree."""
    grouped = own.groupby(groups)
    return grouped.first().where(grouped.nunique() == 1, "")


def _times(labels: Labels, fps: float | None) -> dict[ImageRef, float | None]:
    """Seconds from its film's start to each image that is a frame of one, if that is known."""
    times: dict[ImageRef, float | None] = {}
    for path, instances in by_file(labels).items():
        if not is_film(path, instances):
            continue
        frames = {instance.image: frame_of(instance) for instance in instances}
        times |= {image: frame / fps if fps else None for image, frame in frames.items()}
        if fps is None:
            with suppress(ImageError), open_image(path) as film:
                times |= {image: film.time_of(frame) for image, frame in frames.items()}
    return times
