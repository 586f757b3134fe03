"""How far and how fast each object of a film moves. A gap is crossed in a straight line."""

import numpy as np
import pandas as pd

from ..arrays import Floats, finite_mean
from ..labels import Labels
from ..specimens import is_bare_box
from .configurations import seen_points
from .roster import Roster, shared_values, with_own_columns


def motion(roster: Roster, flat: Labels) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    """Each object's speeds since it was last seen, and a row for each track; None if no object is in two frames.

    `flat` is the labels `with_semilandmarks`.
    """
    rows = roster.names[roster.counted & roster.in_film]
    tracks = rows.groupby(["image", "instance"], sort=False).ngroup()
    if not tracks.duplicated().any():
        return None
    rows = rows.sort_values("frame", kind="stable")
    tracks = tracks[rows.index]
    steps = _steps(roster, _places(flat)[rows.index], tracks)
    frames = rows["frame"].astype(float).groupby(tracks).diff()
    seconds = rows["time_s"].groupby(tracks).diff()
    speeds = pd.DataFrame(
        {
            "speed_px_per_frame": steps["path_px"] / frames.where(frames > 0),
            "speed_px_per_s": steps["path_px"] / seconds.where(seconds > 0),
            "speed_real_per_s": steps["path_real"] / seconds.where(seconds > 0),
        }
    )
    classes = [roster.labels.instances[at].class_name for at in rows.index]
    table = (
        rows.assign(class_name=classes)
        .groupby(tracks)
        .agg(
            image=("image", "first"),
            instance=("instance", "first"),
            class_name=("class_name", "first"),
            first_frame=("frame", "min"),
            last_frame=("frame", "max"),
            frames=("frame", "size"),
        )
        .rename(columns={"class_name": "class"})
        .join(steps.groupby(tracks).sum(min_count=1))
    )
    table["unit"] = roster.scales["unit"].groupby(tracks).first()
    table["duration_s"] = seconds.groupby(tracks).sum(min_count=1)
    for unit in ("px", "real"):
        table[f"mean_speed_{unit}_per_s"] = table[f"path_{unit}"] / table["duration_s"].where(table["duration_s"] > 0)
    table = with_own_columns(table, shared_values(roster.own.loc[rows.index], tracks))
    return speeds.reindex(roster.names.index), table.reset_index(drop=True)


def _places(flat: Labels) -> Floats:
    """(N, P + 1, 2) each object's points and then, if it is a bare box, its centre."""
    centres = np.full((len(flat.instances), 1, 2), np.nan)
    for at, instance in enumerate(flat.instances):
        if instance.box is not None and is_bare_box(instance):
            centres[at] = instance.box.mean(axis=0)
    return np.concatenate([seen_points(flat), centres], axis=1)


def _steps(roster: Roster, places: Floats, tracks: pd.Series) -> pd.DataFrame:
    """How far each object, and each of its landmarks, has moved since it was last seen."""
    landmarks = roster.labels.landmarks.names
    by_track = pd.DataFrame(places.reshape(len(places), -1), tracks.index).groupby(tracks)
    # The centre would jump whenever a point goes missing; the mean step of the points in both frames does not.
    whole = finite_mean(by_track.diff().to_numpy().reshape(places.shape), axis=1)
    parts = by_track.ffill().groupby(tracks).diff().to_numpy().reshape(places.shape)[:, : len(landmarks)]
    down, across = np.concatenate([whole[:, None], parts], axis=1).T
    width, aspect = roster.scales.loc[tracks.index, ["width", "aspect"]].to_numpy().T
    lengths = np.concatenate([np.hypot(down, across), np.hypot(down * aspect, across) * width])
    paths = ["path", *(f"{name}_path" for name in landmarks)]
    return pd.DataFrame(lengths.T, tracks.index, [f"{path}_{unit}" for unit in ("px", "real") for path in paths])
