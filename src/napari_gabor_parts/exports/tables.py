"""Labels or results as pandas tables, with a row for every specimen."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..errors import LabelsError, SettingsError
from ..io.images import short_name
from ..io.tables import column_key
from ..labels import Labels, Landmarks, Source
from ..options import takes
from ..specimens import Absence, is_checked, mean_confidence, with_lacking, with_specimens
from ..specimens.columns import check_columns, some_of
from ..tracking import name_tracks
from . import object_tables, summaries
from .angles import headings, joints, signed_angles
from .configurations import chosen_landmarks, in_square_pixels, with_counts, with_only, with_semilandmarks
from .fourier import fourier_coefficients
from .lengths import extents
from .options import TableOptions
from .pixels import PixelReader, mean_intensities
from .principal_components import shape_space
from .regions import check_width
from .roster import FOUND, Roster
from .scales import given_scales, object_scales, with_rulers_read, with_scales
from .superimposition import procrustes
from .tracks import motion

if TYPE_CHECKING:
    from ..batch import Result

MOST_JOINTS = 100
"""A skeleton with more gives only the angles that are asked for."""
MOST_HARMONICS = 200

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
    with PixelReader(settings.plane, settings.load) as reader:
        study = Study(labels, settings, reader)
    return study.tables(), [*study.notes, *reader.notes]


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
    """The objects with their scales and the user's data, and all that is measured of them.

    Attributes
    ----------
    roster : Roster
    flat, shapes : Labels
        The objects `with_semilandmarks`, and with only the points that are chosen for size and shape.
    values : dict of str to DataFrame
        Of the tables about objects, indexed by the roster's rows.
    others : dict of str to DataFrame
        The remaining tables.
    notes : list of str
    """

    def __init__(self, labels: Labels, options: TableOptions, reader: PixelReader) -> None:
        _check(options)
        groups = [options.group_by] if isinstance(options.group_by, str) else list(options.group_by)
        labels, notes = _prepared(labels, options, groups)
        chosen = chosen_landmarks(labels.landmarks, options.points)
        self.roster = Roster(labels, options.lacking or {}, options.fps)
        self.flat = with_semilandmarks(labels)
        self.shapes = with_only(self.flat, chosen)
        self.notes = [*_notes_on_specimens(self.roster), *notes]
        self.values: Tables = {}
        self.others: Tables = {}
        self._summarise(self._measure(options, reader), groups)
        self._compare_shapes()
        if any(instance.traces for instance in labels.instances):
            self.others["sliders"] = object_tables.slider_table(chosen)
        if any(curve.closed for curve in labels.landmarks.curves):
            self.values["fourier"] = fourier_coefficients(labels, options.harmonics)

    def tables(self) -> Tables:
        return {name: self.roster.table(values) for name, values in self.values.items()} | self.others

    def _measure(self, options: TableOptions, reader: PixelReader) -> pd.DataFrame:
        """Make the table of measurements, and return those of them that have a median."""
        roster = self.roster
        labels = roster.labels
        pairs = [(start, end) for start, end in options.distances]
        in_pixels = list(extents(labels, pairs, options.points))
        is_oblong = (roster.scales["aspect"] != 1).any()
        in_widths = extents(in_square_pixels(labels), pairs, options.points) if is_oblong else in_pixels
        # Pixels and real units get separate columns, so that no column ever mixes the two.
        columns = {f"{name}_px": values for name, values, _ in in_pixels}
        columns |= {f"{name}_real": values * roster.scales["width"] ** power for name, values, power in in_widths}

        of_skeleton = joints(labels.landmarks)
        if len(of_skeleton) > MOST_JOINTS:
            self.notes.append(f"the skeleton has over {MOST_JOINTS} joint angles, so only those asked for are given")
            of_skeleton = []
        corners = [*options.angles, *of_skeleton]
        angles = dict(zip(map("_".join, corners), signed_angles(labels, corners), strict=True))
        columns |= {f"angle_{name}_deg": abs(values) for name, values in angles.items()}
        if options.intensity:
            columns |= mean_intensities(labels, reader, options.width, options.progress)
        measures = pd.DataFrame(columns, roster.names.index)
        if moving := motion(roster, self.flat):
            speeds, self.others["tracks"] = moving
            measures = measures.join(speeds)
            if roster.names["time_s"][roster.in_film].isna().any():
                self.notes.append("a film is missing or states no times; for speeds by the second, give its fps")

        directions = {f"signed_angle_{name}_deg": values for name, values in angles.items()}
        if options.heading:
            directions["heading_deg"] = headings(labels, *options.heading)
        parts = [measures, pd.DataFrame(directions), object_tables.provenance(roster)]
        self.values["measurements"] = pd.concat(parts, axis=1)
        has_points = [bool(instance.placed or instance.traces) for instance in labels.instances]
        if any(has_points) and (partial := measures["centroid_size_px"][has_points].isna().sum()):
            self.notes.append(f"objects with a missing or inferred point have no centroid size ({partial:,})")
        return measures

    def _summarise(self, measures: pd.DataFrame, groups: list[str]) -> None:
        roster = self.roster
        # A prediction's confidence says nothing of an object that a person has checked since.
        confidence = [
            np.nan if is_checked(instance) else mean_confidence(instance) for instance in roster.labels.instances
        ]
        measures = pd.concat([measures, pd.Series(confidence, name="confidence")], axis=1)
        self.others["images"] = summaries.by_image(roster, measures)
        own = {column_key(name): name for name in roster.own}
        if "well" in own:
            well = [own[key] for key in ("plate", "well") if key in own]
            self.others["wells"] = summaries.by_columns(roster, measures, well)
        if groups:
            self.others["groups"] = summaries.by_columns(roster, measures, groups)

    def _compare_shapes(self) -> None:
        if not self.flat.landmarks.names:
            return
        fitted = procrustes(self.shapes)
        space = shape_space(self.shapes)
        self.values["coordinates"] = object_tables.coordinates(self.roster, self.flat)
        self.values["procrustes"] = object_tables.aligned_shapes(self.roster, fitted, self.shapes.landmarks)
        if len(space.shares):
            self.values["shape_space"] = object_tables.scores(space)
        if mirrored := fitted.mirrored.sum():
            self.notes.append(f"mirror images of the rest are reflected, and marked in procrustes.csv ({mirrored:,})")
        if 0 < len(space.names) < len(self.shapes.landmarks):
            self.notes.append(f"shape_space.csv is of the points that most objects have: {', '.join(space.names)}")


def _check(options: TableOptions) -> None:
    check_width(options.width)
    if options.fps is not None and not 0 < options.fps < math.inf:
        raise SettingsError(f"The frames a second must be above 0, not {options.fps}.")
    if not 1 <= options.harmonics <= MOST_HARMONICS:
        raise SettingsError(f"The harmonics must be from 1 to {MOST_HARMONICS}, not {options.harmonics}.")


def _prepared(labels: Labels, options: TableOptions, groups: list[str]) -> tuple[Labels, list[str]]:
    """The labels with a mark for each empty image, the user's columns and each object's scale; and notes."""
    labels = with_lacking(name_tracks(labels), options.lacking or {})
    if not labels.instances:
        raise LabelsError("There are no objects to measure.")
    labels = replace(labels, landmarks=with_counts(labels.landmarks, options.semilandmarks))
    labels, notes = with_specimens(labels, table=options.specimens, key=options.key, pattern=options.pattern)
    check_columns(labels, groups)
    table = given_scales(options.scale_table, labels)
    labels = with_scales(labels, object_scales(labels, scale=options.scale, unit=options.unit, table=table))
    if options.read_rulers:
        labels, on_rulers = with_rulers_read(labels, options.load, options.progress)
        notes += on_rulers
    return labels, notes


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
