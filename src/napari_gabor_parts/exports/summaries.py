"""The tables with a row for each image, well or group."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..io.images.folders import natural_key
from ..io.tables import column_key
from ..specimens import Absence, column_value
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


def _statuses(roster: Roster, keys: list[pd.Series]) -> pd.Series:
    """Of each group of rows: found if any is, or else why not."""
    status = roster.facts["status"]
    return status.groupby(keys).first().mask((status == FOUND).groupby(keys).any(), FOUND)


def _summary(roster: Roster, measures: pd.DataFrame, groups: pd.Series, head: pd.DataFrame) -> pd.DataFrame:
    """A specimen that was digitised twice counts once. Images that nobody saw give no count, not 0."""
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
