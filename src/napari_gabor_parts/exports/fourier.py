"""Elliptic Fourier coefficients of outlines (Kuhl and Giardina 1982), normalised by the first ellipse as in Momocs."""

import numpy as np
import pandas as pd
import pyefd

from ..curves import signed_area
from ..labels import Curve, Labels
from ..shape.correspondence import corresponding_lines
from .configurations import in_square_pixels


def fourier_coefficients(labels: Labels, harmonics: int) -> pd.DataFrame:
    """A row for each object and outline, indexed by the object, with the columns A1 to Dn of Momocs."""
    square = in_square_pixels(labels)
    tables = [_of_outline(square, curve, harmonics) for curve in labels.landmarks.curves if curve.closed]
    return pd.concat(tables).sort_index(kind="stable")


def _of_outline(labels: Labels, curve: Curve, harmonics: int) -> pd.DataFrame:
    lines = corresponding_lines(labels.instances, curve, labels.landmarks)
    turning = pd.Series({at: np.sign(area) for at, line in lines.items() if (area := signed_area(line))}, dtype=float)
    # The outlines now run alike along the specimens, so one that turns against the others is a mirror image.
    mirrored = turning != (1 if turning.sum() >= 0 else -1)
    coefficients = np.full((len(labels.instances), harmonics, 4), np.nan)
    phases = np.full(len(labels.instances), np.nan)
    for at, is_mirrored in mirrored.items():
        with_y_up = lines[at][:, ::-1] * (-1 if is_mirrored else 1, -1)
        series, (_, _, phases[at]) = pyefd.elliptic_fourier_descriptors(with_y_up, harmonics, True, True)
        coefficients[at] = series * np.sign(series[0, 0])
    # Each series starts at the end of the major axis that is nearer to the outline's start. Where the two are about
    # as near, some would lie upside down. Starting those at the other end negates their even harmonics.
    usual = np.angle(np.nansum(np.exp(2j * phases))) / 2
    coefficients[abs(phases - usual) > np.pi / 2, 1::2] *= -1
    headings = [f"{letter}{number + 1}" for letter in "ABCD" for number in range(harmonics)]
    table = pd.DataFrame(coefficients.swapaxes(1, 2).reshape(len(phases), -1).round(12) + 0.0, columns=headings)
    table.insert(0, "mirrored", mirrored.astype("Int64"))
    table.insert(0, "curve", curve.name)
    return table
