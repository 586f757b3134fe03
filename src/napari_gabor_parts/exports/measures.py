"""Every figure of every object, under the heading of its column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..labels import Labels
from .angles import angles_at, headings, joints
from .configurations import aspects, in_square_pixels
from .lengths import extents

MOST_JOINTS = 100
"""A skeleton with more gives only the angles that are asked for."""


@dataclass(frozen=True, eq=False)
class Measures:
    """(N,) arrays. Pixels and real units get separate columns, so that no column ever mixes the two.

    Attributes
    ----------
    pixels, real : mapping of str to array
        Lengths and areas.
    others : mapping of str to array
        Joint angles and intensities.
    directions : mapping of str to array
        Headings, which have no median.
    """

    pixels: Mapping[str, Floats]
    real: Mapping[str, Floats]
    others: Mapping[str, Floats]
    directions: Mapping[str, Floats]


def measure(
    labels: Labels,
    flat: Labels,
    distances: Sequence[tuple[str, str]],
    angles: Sequence[tuple[str, str, str]],
    heading: tuple[str, str] | None,
) -> Measures:
    """Take the measures that need no pixels. `flat` is the labels `with_semilandmarks`. Options as in `export`."""
    pairs = [(one, other) for one, other in distances]
    in_pixels = list(extents(labels, flat, pairs))
    is_oblong = (aspects(labels) != 1).any()
    in_widths = extents(in_square_pixels(labels), in_square_pixels(flat), pairs) if is_oblong else in_pixels
    widths = pixel_widths(labels)
    of_skeleton = joints(labels.landmarks)
    corners = [*angles, *(of_skeleton if len(of_skeleton) <= MOST_JOINTS else ())]
    corner_headings = [f"angle_{'_'.join(names)}_deg" for names in corners]
    return Measures(
        pixels={f"{name}_px": values for name, values, _ in in_pixels},
        real={f"{name}_real": values * widths**power for name, values, power in in_widths},
        others=dict(zip(corner_headings, angles_at(labels, corners), strict=True)),
        directions={"heading_deg": headings(labels, *heading)} if heading else {},
    )


def pixel_widths(labels: Labels) -> Floats:
    """(N,) the real width of each object's pixels, or NaN."""
    return np.array([scale.per_pixel if (scale := labels.scale_of(one)) else np.nan for one in labels.instances])
