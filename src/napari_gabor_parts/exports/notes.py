"""What an export leaves blank or changes, in words."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..io.images import short_name
from ..labels import Source
from ..specimens import Absence
from ..specimens.columns import some_of
from .angles import joints
from .measures import MOST_JOINTS, Measures
from .principal_components import ShapeSpace
from .roster import Roster
from .superimposition import Procrustes


def export_notes(roster: Roster, measures: Measures, fitted: Procrustes, space: ShapeSpace) -> Iterator[str]:
    """The specimens that are lacking come first."""
    labels = roster.labels
    rows = list(zip(labels.instances, roster.absences, strict=True))
    for reason in Absence:
        images = [one.image for one, absence in rows if absence is reason]
        if names := [str(replace(image, path=Path(short_name(image.path)))) for image in images]:
            yield f"{reason}, and so with empty rows: {some_of(names)}"
    origins = Counter(filter(None, roster.origins))
    if "mixed" in origins or (Source.HAND in origins and len(origins) > 1):
        counts = ", ".join(f"{origin}: {count:,}" for origin, count in origins.items())
        yield f"shapes placed by hand and by the model are mixed, and marked in the column placed_by ({counts})"
    if roster.replicates:
        yield f"repeated digitisations are marked in replicate_of, and count once ({len(roster.replicates):,})"

    scales = [labels.scale_of(one) for one, absence in rows if not absence]
    if unscaled := scales.count(None):
        yield f"objects with no scale have lengths only in pixels ({unscaled:,})"
    if len(units := {scale.unit for scale in scales if scale}) > 1:
        yield f"real lengths are in more than one unit: {', '.join(map(repr, sorted(units)))}"
    has_points = np.array([bool(one.placed or one.traces) for one in labels.instances])
    if has_points.any() and (partial := int(np.isnan(measures.pixels["centroid_size_px"][has_points]).sum())):
        yield f"objects with a missing or inferred point have no centroid size ({partial:,})"
    if mirrored := int(fitted.mirrored.sum()):
        yield f"mirror images of the rest are reflected, and marked in procrustes.csv ({mirrored:,})"
    if 0 < len(space.names) < fitted.points.shape[1]:
        yield f"shape_space.csv is of the points that most objects have: {', '.join(space.names)}"
    if len(joints(labels.landmarks)) > MOST_JOINTS:
        yield f"the skeleton has over {MOST_JOINTS} joint angles, so only those that are asked for are given"
