"""Labels or results as pandas tables, with a row for every specimen."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..errors import LabelsError
from ..io.images import short_name
from ..io.tables import column_key
from ..labels import Labels, Landmarks, Source
from ..options import takes
from ..specimens import Absence, has_points, is_checked, mean_confidence, with_lacking, with_specimens
from ..specimens.columns import check_columns, some_of
from ..tracking import name_tracks
from . import configurations
from .measures import extents, headings, joints, signed_angles
from .options import TableOptions
from .regions import PixelReader, mean_intensities
from .roster import FOUND, Roster, group_table, image_table, motion
from .scales import with_scales
from .shapes import fourier_coefficients, procrustes, shape_space

if TYPE_CHECKING:
    from ..batch import Result

MOST_JOINTS = 100
"""A skeleton with more gives only the angles that are asked for."""

Tables = dict[str, pd.DataFrame]


@takes(TableOptions)
def tabulate(labels: Labels, **options: Any) -> tuple[Tables, list[str]]:
    """The tables that `export` writes, as pandas DataFrames.

    Parameters
    ----------
    labels : Labels
    **options

    Returns
    -------
    tables : dict of str to DataFrame
        By their files' names without the suffix, such as "measurements". The user's own columns are text.
    notes : list of str
        Which specimens are lacking, and what is left blank or was changed, and why.
    """
    settings = TableOptions(**options)
    with PixelReader(settings) as reader:
        study = Study(labels, settings, reader)
    return study.tables(), study.all_notes()


@takes(TableOptions)
def tabulate_results(results: Iterable["Result"], landmarks: Landmarks, **options: Any) -> tuple[Tables, list[str]]:
    """`tabulate` for a detection run. An image that gave nothing keeps a row.

    Parameters
    ----------
    results : iterable of Result
        As from `detect_files`.
    landmarks : Landmarks
        The model's.
    **options
    """
    results = [result for result in results if not result.is_redundant]
    instances = tuple(instance for result in results for instance in result.instances)
    scales = {result.image: result.scale for result in results if result.scale}
    empty = (result for result in results if not result.objects)
    lacking = {result.image: Absence.UNREADABLE if result.error else Absence.NOTHING_FOUND for result in empty}
    return tabulate(Labels(landmarks, instances, scales), **{"lacking": lacking, **options})


class Study:
    """The objects with their scales and the user's columns, and all that is measured of them.

    Attributes
    ----------
    flat, shapes : Labels
        The objects `with_semilandmarks`, and with only the points that are chosen for size and shape.
    values, others : dict of str to DataFrame
        The values of the tables about objects, indexed by the rows of the `roster`; and the remaining tables.
    """

    def __init__(self, labels: Labels, options: TableOptions, reader: PixelReader) -> None:
        groups = [options.group_by] if isinstance(options.group_by, str) else list(options.group_by)
        labels = with_lacking(name_tracks(labels), options.lacking or {})
        if not labels.instances:
            raise LabelsError("There are no objects to measure.")
        labels = replace(labels, landmarks=configurations.with_counts(labels.landmarks, options.semilandmarks))
        labels, self.notes = with_specimens(labels, table=options.specimens, key=options.key, pattern=options.pattern)
        check_columns(labels, groups)
        chosen = configurations.chosen_landmarks(labels.landmarks, options.points)
        self.labels = with_scales(labels, options, self.notes)
        self.reader = reader
        self.roster = Roster(self.labels, options.lacking or {}, options.fps)
        self.flat = configurations.with_semilandmarks(self.labels)
        self.shapes = configurations.with_only(self.flat, chosen)
        self.values: Tables = {}
        self.others: Tables = {}
        self._summarise(self._measure(options), groups)
        if self.flat.landmarks.names:
            self.values["coordinates"] = self._coordinates()
            self._compare_shapes()
        if any(instance.traces for instance in labels.instances):
            # The matrix that geomorph's `gpagen` takes as `curves`, counted from 1.
            sliders = configurations.sliders(chosen)
            self.others["sliders"] = pd.DataFrame(sliders, columns=["before", "slide", "after"]) + 1
        if outlines := [curve for curve in labels.landmarks.curves if curve.closed]:
            tables = [fourier_coefficients(self.labels, curve, options.harmonics) for curve in outlines]
            self.values["fourier"] = pd.concat(tables).sort_index(kind="stable")

    def tables(self) -> Tables:
        return {name: self.roster.table(values) for name, values in self.values.items()} | self.others

    def all_notes(self) -> list[str]:
        notes = [*_notes_on_specimens(self.roster), *self.notes]
        if unread := [short_name(image.path) for image in self.reader.errors]:
            notes.append(f"images whose pixels cannot be read: {some_of(unread)}")
        return notes

    def _measure(self, options: TableOptions) -> pd.DataFrame:
        """Make the table of measurements, and return those of them that have a median."""
        roster = self.roster
        labels = self.labels
        pairs = [(start, end) for start, end in options.distances]
        in_pixels = list(extents(labels, pairs, options.points))
        is_oblong = (roster.scales["aspect"] != 1).any()
        in_widths = extents(configurations.in_square_pixels(labels), pairs, options.points) if is_oblong else in_pixels
        # Pixels and real units get separate columns, so that no column ever mixes the two.
        columns = {f"{name}_px": values for name, values, _ in in_pixels}
        columns |= {f"{name}_real": values * roster.scales["width"] ** power for name, values, power in in_widths}

        corners = list(joints(labels.landmarks))
        if len(corners) > MOST_JOINTS:
            self.notes.append(f"the skeleton has over {MOST_JOINTS} joint angles, so only those asked for are given")
            corners = []
        corners = [*options.angles, *corners]
        angles = dict(zip(map("_".join, corners), signed_angles(labels, corners), strict=True))
        columns |= {f"angle_{name}_deg": abs(values) for name, values in angles.items()}
        if options.intensity:
            columns |= mean_intensities(labels, self.reader, options.width)
        measures = pd.DataFrame(columns, roster.names.index)
        if moving := motion(roster, self.flat):
            speeds, self.others["tracks"] = moving
            measures = measures.join(speeds)
            if roster.names["time_s"][roster.in_film].isna().any():
                self.notes.append("a film is missing or states no times; for speeds by the second, give its fps")

        directions = {f"signed_angle_{name}_deg": values for name, values in angles.items()}
        if options.heading:
            directions["heading_deg"] = headings(labels, *options.heading)
        self.values["measurements"] = pd.concat([measures, pd.DataFrame(directions), self._provenance()], axis=1)
        with_points = list(map(has_points, labels.instances))
        if any(with_points) and (partial := measures["centroid_size_px"][with_points].isna().sum()):
            self.notes.append(f"objects with a missing or inferred point have no centroid size ({partial:,})")
        return measures

    def _provenance(self) -> pd.DataFrame:
        """Each object's scale and score, and the count of its landmarks from each source."""
        labels = self.labels
        is_seen = np.isfinite(configurations.seen_points(labels)[..., 0])
        sources = np.array([instance.sources for instance in labels.instances], object).reshape(is_seen.shape)
        # The landmarks of another class are not missing.
        expected = np.full(len(is_seen), len(labels.landmarks) * (len(labels.classes) < 2))
        for rows, columns in configurations.comparable(labels):
            expected[rows] = len(columns)
        scales = self.roster.scales[["width", "unit"]].rename(columns={"width": "units_per_pixel"})
        return scales.assign(
            score=np.array([instance.score for instance in labels.instances], float),
            **{f"points_{source}": (is_seen & (sources == source.value)).sum(axis=1) for source in Source},
            points_missing=expected - is_seen.sum(axis=1),
        )

    def _summarise(self, measures: pd.DataFrame, groups: list[str]) -> None:
        # A prediction's confidence says nothing of an object that a person has checked since.
        confidence = [np.nan if is_checked(found) else mean_confidence(found) for found in self.labels.instances]
        measures = pd.concat([measures, pd.Series(confidence, name="confidence")], axis=1)
        self.others["images"] = image_table(self.roster, measures)
        own = {column_key(name): name for name in self.roster.own}
        if "well" in own:
            well = [own[key] for key in ("plate", "well") if key in own]
            self.others["wells"] = group_table(self.roster, measures, well)
        if groups:
            self.others["groups"] = group_table(self.roster, measures, groups)

    def _coordinates(self) -> pd.DataFrame:
        """A row for each landmark and semilandmark."""
        instances = self.flat.instances
        names = self.flat.landmarks.names
        scales = self.roster.scales.loc[self.roster.scales.index.repeat(len(names))]
        y, x = configurations.seen_points(self.flat).reshape(-1, 2).T
        sources = np.array([source.value for instance in instances for source in instance.sources], object)
        unknown = np.full(len(names), np.nan)
        confidence = np.concatenate([unknown if found.confidence is None else found.confidence for found in instances])
        columns = {
            "landmark": names * len(instances),
            "x_px": x,
            "y_px": y,
            "x_real": x * scales["width"].to_numpy(),
            "y_real": y * (scales["width"] * scales["aspect"]).to_numpy(),
            "unit": scales["unit"].to_numpy(),
            "source": np.where(np.isnan(x), "", sources),
            "confidence": np.where(np.isnan(x), np.nan, confidence),
        }
        if self.labels.landmarks.curves:
            columns["curve"] = configurations.curve_of_points(self.labels.landmarks) * len(instances)
        return pd.DataFrame(columns, scales.index)

    def _compare_shapes(self) -> None:
        fitted = procrustes(self.shapes)
        headings = [f"{name}_{axis}" for name in self.shapes.landmarks.names for axis in "xy"]
        aligned = pd.DataFrame(fitted.points[..., ::-1].reshape(len(fitted.points), -1), columns=headings)
        is_found = self.roster.facts["status"] == FOUND
        aligned.insert(0, "mirrored", pd.Series(fitted.mirrored, dtype="Int64").where(is_found))
        self.values["procrustes"] = aligned
        if mirrored := fitted.mirrored.sum():
            self.notes.append(f"mirror images of the rest are reflected, and marked in procrustes.csv ({mirrored:,})")
        space = shape_space(self.shapes)
        if len(space.shares):
            self.values["shape_space"] = pd.DataFrame(space.scores).rename(columns=lambda number: f"PC{number + 1}")
        if 0 < len(space.names) < len(self.shapes.landmarks):
            self.notes.append(f"shape_space.csv is of the points that most objects have: {', '.join(space.names)}")


def _notes_on_specimens(roster: Roster) -> Iterator[str]:
    status = roster.facts["status"]
    for reason in Absence:
        images = (roster.labels.instances[at].image for at in status.index[status == reason.value])
        if names := [str(replace(image, path=Path(short_name(image.path)))) for image in images]:
            yield f"{reason}, and so with empty rows: {some_of(names)}"
    origins = roster.facts["placed_by"][status == FOUND].value_counts(sort=False)
    if "mixed" in origins or (Source.HAND.value in origins and len(origins) > 1):
        counts = ", ".join(f"{origin}: {count:,}" for origin, count in origins.items())
        yield f"shapes placed by hand and by the model are mixed, and marked in the column placed_by ({counts})"
    if repeats := (~roster.counted[status == FOUND]).sum():
        yield f"repeated digitisations are marked in replicate_of, and count once ({repeats:,})"
    scales = roster.scales[status == FOUND]
    if unscaled := scales["width"].isna().sum():
        yield f"objects with no scale have lengths only in pixels ({unscaled:,})"
    if len(units := sorted(set(scales.dropna()["unit"]))) > 1:
        yield f"real lengths are in more than one unit: {', '.join(map(repr, units))}"
