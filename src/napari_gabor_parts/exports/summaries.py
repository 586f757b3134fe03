"""The tables with a row for each image, well, group or track."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..arrays import finite_mean
from ..io.images.folders import natural_key
from ..io.tables import column_key
from ..labels import Labels
from ..specimens import Absence, column_value, is_bare_box
from .configurations import seen_points
from .roster import FOUND, Roster, shared_values, with_own_columns

_EMPTY = [absence.value for absence in Absence if absence.is_empty]


def by_image(roster: Roster, measures: pd.DataFrame) -> pd.DataFrame:
    """Counts and medians for each image or frame."""
    images = roster.image_numbers
    head = roster.names.drop(columns="instance").groupby(images).first()
    head["frame"] = pd.array([image.frame for image in roster.by_image], "Int64")
    head["status"] = _statuses(roster, [images])
    return _summary(roster, measures, images, head)


def by_columns(roster: Roster, measures: pd.DataFrame, headings: Sequence[str]) -> pd.DataFrame:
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
    table = with_own_columns(table, shared_values(roster.own.loc[rows.index], tracks))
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
    return with_own_columns(pd.concat([head, counts, medians], axis=1), shared_values(own, groups))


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
