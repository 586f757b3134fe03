"""The specimens of an export, found or not, and the tables that sum them up by image, well, group or track."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property

import numpy as np
import pandas as pd

from ..arrays import finite_mean
from ..errors import ImageError
from ..io.formats.tps import identifiers_of
from ..io.images import focal_stacks, is_film, open_image
from ..io.images.folders import natural_key
from ..io.tables import column_key
from ..labels import ImageRef, Labels
from ..specimens import Absence, column_value, holds_object, is_bare_box, placed_by, replicates_of
from ..tracking.film import by_file, frame_of
from .configurations import seen_points

FOUND = "found"
_EMPTY = [absence.value for absence in Absence if absence.is_empty]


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
        return _with_own_columns(pd.concat(ours, axis=1), users)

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


def _with_own_columns(table: pd.DataFrame, own: pd.DataFrame) -> pd.DataFrame:
    """A table, and then the user's columns. One whose heading is taken gets ``_own`` after it."""
    taken = set(map(column_key, table))
    own = own.rename(columns=lambda name: f"{name}_own" if column_key(name) in taken else name)
    return pd.concat([table, own], axis=1)


def _shared_values(own: pd.DataFrame, groups: pd.Series) -> pd.DataFrame:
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


def image_table(roster: Roster, measures: pd.DataFrame) -> pd.DataFrame:
    """Counts and medians for each image or frame."""
    images = roster.image_numbers
    head = roster.names.drop(columns="instance").groupby(images).first()
    head["frame"] = pd.array([image.frame for image in roster.by_image], "Int64")
    head["status"] = _statuses(roster, [images])
    return _summary(roster, measures, images, head)


def group_table(roster: Roster, measures: pd.DataFrame, headings: Sequence[str]) -> pd.DataFrame:
    """Counts and medians for each combination of values in these columns, with how many images gave nothing."""
    headings = list(dict.fromkeys(headings))
    keys = [tuple(column_value(instance, name) for name in headings) for instance in roster.labels.instances]
    ordered = sorted(set(keys), key=lambda key: (list(map(natural_key, key)), key))
    numbers = {key: number for number, key in enumerate(ordered)}
    groups = pd.Series([numbers[key] for key in keys])
    statuses = _statuses(roster, [groups, roster.image_numbers])
    is_empty = statuses.isin(_EMPTY)
    tally = pd.DataFrame({"images": 1, "images_empty": is_empty, "images_unknown": ~is_empty & (statuses != FOUND)})
    head = pd.concat([pd.DataFrame(ordered, columns=headings), tally.groupby(level=0).sum()], axis=1)
    return _summary(roster, measures, groups, head)


def motion(roster: Roster, flat: Labels) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    """Each object's speeds since it was last seen, and a row for each track; None if no object is in two frames.

    `flat` is the labels `with_semilandmarks`. A gap is crossed in a straight line.
    """
    rows = roster.names[roster.counted & roster.in_film]
    tracks = rows.groupby(["image", "instance"], sort=False).ngroup()
    if not tracks.duplicated().any():
        return None
    rows = rows.sort_values("frame", kind="stable")
    rows["class"] = [flat.instances[at].class_name for at in rows.index]
    tracks = tracks[rows.index]
    steps = _steps(roster, flat, tracks)
    frames = rows["frame"].astype(float).groupby(tracks).diff()
    seconds = rows["time_s"].groupby(tracks).diff()
    speeds = pd.DataFrame({"speed_px_per_frame": steps["path_px"] / frames.where(frames > 0)})

    by_track = rows.groupby(tracks)
    span = by_track["frame"].agg(first_frame="min", last_frame="max", frames="size")
    table = by_track[["image", "instance", "class"]].first().join([span, steps.groupby(tracks).sum(min_count=1)])
    table["unit"] = roster.scales["unit"].groupby(tracks).first()
    table["duration_s"] = seconds.groupby(tracks).sum(min_count=1)
    for unit in ("px", "real"):
        speeds[f"speed_{unit}_per_s"] = steps[f"path_{unit}"] / seconds.where(seconds > 0)
        table[f"mean_speed_{unit}_per_s"] = table[f"path_{unit}"] / table["duration_s"].where(table["duration_s"] > 0)
    table = _with_own_columns(table, _shared_values(roster.own.loc[rows.index], tracks))
    return speeds.reindex(roster.names.index), table.reset_index(drop=True)


def _statuses(roster: Roster, keys: list[pd.Series]) -> pd.Series:
    """Of each group of rows: found if any is, or else why not."""
    status = roster.facts["status"]
    return status.groupby(keys).first().mask((status == FOUND).groupby(keys).any(), FOUND)


def _summary(roster: Roster, measures: pd.DataFrame, groups: pd.Series, head: pd.DataFrame) -> pd.DataFrame:
    """A specimen that was digitised twice counts once. An image that was not searched has no count, rather than 0."""
    counted = roster.counted
    classes = {f"count_{name}": counted & (roster.facts["class"] == name) for name in sorted(roster.labels.classes)}
    counts = pd.DataFrame({"count": counted, **classes}).groupby(groups).sum().astype("Int64")
    counts[~roster.facts["status"].isin([FOUND, *_EMPTY]).groupby(groups).any()] = pd.NA

    medians = measures.where(counted, axis=0).groupby(groups).median().add_prefix("median_")
    units = roster.scales["unit"].where(counted & roster.scales["width"].notna()).groupby(groups)
    is_mixed = units.nunique() > 1
    medians.loc[is_mixed, medians.columns.str.endswith(("_real", "_real_per_s"))] = np.nan
    medians["unit"] = units.first().mask(is_mixed).fillna("")

    keys = set(map(column_key, head))
    own = roster.own[[name for name in roster.own if column_key(name) not in keys]]
    return _with_own_columns(pd.concat([head, counts, medians], axis=1), _shared_values(own, groups))


def _steps(roster: Roster, flat: Labels, tracks: pd.Series) -> pd.DataFrame:
    """How far each object, and each of its landmarks, has moved since it was last seen."""
    landmarks = roster.labels.landmarks.names
    # A bare box moves with its centre, which is taken as one more point.
    boxes = [instance.box if is_bare_box(instance) else None for instance in flat.instances]
    centres = [[(np.nan, np.nan) if box is None else box.mean(axis=0)] for box in boxes]
    points = np.concatenate([seen_points(flat), centres], axis=1)[tracks.index]
    by_track = pd.DataFrame(points.reshape(len(points), -1), tracks.index).groupby(tracks)
    # The centroid would jump whenever a point goes missing; the mean step of the points in both frames does not.
    whole = finite_mean(by_track.diff().to_numpy().reshape(points.shape), axis=1)
    parts = by_track.ffill().groupby(tracks).diff().to_numpy().reshape(points.shape)[:, : len(landmarks)]
    down, across = np.concatenate([whole[:, None], parts], axis=1).T
    width, aspect = roster.scales.loc[tracks.index, ["width", "aspect"]].to_numpy().T
    lengths = np.concatenate([np.hypot(down, across), np.hypot(down * aspect, across) * width])
    paths = ["path", *(f"{name}_path" for name in landmarks)]
    return pd.DataFrame(lengths.T, tracks.index, [f"{path}_{unit}" for unit in ("px", "real") for path in paths])
