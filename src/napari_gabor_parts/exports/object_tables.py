"""The values of the tables with a row for each object or point. `Roster.table` adds the names."""

import numpy as np
import pandas as pd

from ..labels import Labels, Landmarks, Source
from .configurations import comparable, curve_of_points, seen_points, sliders
from .principal_components import ShapeSpace
from .roster import FOUND, Roster
from .superimposition import Procrustes


def coordinates(roster: Roster, flat: Labels) -> pd.DataFrame:
    """A row for each landmark and semilandmark. `flat` is the labels `with_semilandmarks`."""
    count = len(flat.landmarks)
    scales = roster.scales.loc[roster.scales.index.repeat(count)]
    y, x = seen_points(flat).reshape(-1, 2).T
    sources = np.array([source.value for instance in flat.instances for source in instance.sources], object)
    unknown = np.full(count, np.nan)
    confidence = np.concatenate(
        [unknown if instance.confidence is None else instance.confidence for instance in flat.instances]
    )
    columns = {
        "landmark": flat.landmarks.names * len(flat.instances),
        "x_px": x,
        "y_px": y,
        "x_real": x * scales["width"].to_numpy(),
        "y_real": y * (scales["width"] * scales["aspect"]).to_numpy(),
        "unit": scales["unit"].to_numpy(),
        "source": np.where(np.isnan(x), "", sources),
        "confidence": np.where(np.isnan(x), np.nan, confidence),
    }
    if roster.labels.landmarks.curves:
        columns["curve"] = curve_of_points(roster.labels.landmarks) * len(flat.instances)
    return pd.DataFrame(columns, scales.index)


def provenance(roster: Roster) -> pd.DataFrame:
    """Each object's scale and score, and the count of its landmarks from each source."""
    labels = roster.labels
    is_seen = np.isfinite(seen_points(labels)[..., 0])
    sources = np.array([instance.sources for instance in labels.instances], object).reshape(is_seen.shape)
    # The landmarks of another class are not missing.
    expected = np.full(len(is_seen), len(labels.landmarks) * (len(labels.classes) < 2))
    for rows, columns in comparable(labels):
        expected[rows] = len(columns)
    return pd.DataFrame(
        {
            "units_per_pixel": roster.scales["width"],
            "unit": roster.scales["unit"],
            "score": np.array([instance.score for instance in labels.instances], float),
            **{f"points_{source}": (is_seen & (sources == source.value)).sum(axis=1) for source in Source},
            "points_missing": expected - is_seen.sum(axis=1),
        }
    )


def aligned_shapes(roster: Roster, fitted: Procrustes, landmarks: Landmarks) -> pd.DataFrame:
    """Each object's Procrustes coordinates."""
    headings = [f"{name}_{axis}" for name in landmarks.names for axis in "xy"]
    table = pd.DataFrame(fitted.points[..., ::-1].reshape(len(fitted.points), -1), columns=headings)
    table.insert(0, "mirrored", pd.Series(fitted.mirrored, dtype="Int64").where(roster.facts["status"] == FOUND))
    return table


def scores(space: ShapeSpace) -> pd.DataFrame:
    """Each object's principal component scores."""
    return pd.DataFrame(space.scores, columns=[f"PC{number + 1}" for number in range(len(space.shares))])


def slider_table(landmarks: Landmarks) -> pd.DataFrame:
    """The matrix that geomorph's `gpagen` takes as `curves`, counted from 1."""
    return pd.DataFrame(sliders(landmarks), columns=["before", "slide", "after"]) + 1
