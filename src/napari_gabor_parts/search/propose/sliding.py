"""The loops that slide a template over a field of features, and find the peaks of its response."""

from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Integers
from ...compiled import kernel
from ...simd import LANES, Vector, load, splat, store


class TurnedTemplates(NamedTuple):
    """A template at K angles within a half turn: (K, P, 2) `positions` and (K, P, PLANES, n) `weights`.

    `served` (K, 2) numbers the turns that each gives as it is and end for end, with -1 for none. Each turn has its
    (2, 2) `axes` at size 1.
    """

    positions: Integers
    weights: Floats
    served: Integers
    axes: Floats


class Span(NamedTuple):
    """One axis of a field: `length` pixels from `origin` on, of which `first` to before `end` are searched."""

    origin: int
    length: int
    first: int
    end: int


@kernel
def find_poses(
    seen: Floats,
    background: Floats,
    bands: Integers,
    turned: TurnedTemplates,
    reach: int,
    down: Span,
    across: Span,
    step: float,
    size: float,
    least: float,
) -> Floats:
    """A row for each peak above `least`: its response, its centre, and the four values of its axes at `size`.

    The pixels of the field `seen` lie `step` apart in the image.
    """
    responses = np.empty((2, down.length + 2 * reach, across.length + 2 * reach + LANES), np.float32)
    ones = np.ones(across.length, np.float32)
    area = down.first + reach, across.first + reach, down.end + reach, across.end + reach
    found = []
    for pair, turns in enumerate(turned.served):
        slide(seen, background, ones, bands, turned.positions[pair], turned.weights[pair], reach, responses)
        for side, turn in enumerate(turns):
            if turn >= 0:
                for row, col in find_peaks(responses[side], least, *area):
                    found.append((responses[side, row, col], row - reach, col - reach, turn))
    poses = np.empty((len(found), 7))
    for index, (response, row, col, turn) in enumerate(found):
        poses[index, 0] = response
        poses[index, 1] = (down.origin + row) * step
        poses[index, 2] = (across.origin + col) * step
        for entry in range(4):
            poses[index, 3 + entry] = turned.axes[turn, entry // 2, entry % 2] * size
    return poses


@kernel
def slide(
    seen: Floats,
    background: Floats,
    ones: Floats,
    bands: Integers,
    positions: Integers,
    weights: Floats,
    reach: int,
    out: Floats,
) -> None:
    """The response of a template in `out[0]`, and of the template turned end for end in `out[1]`.

    `seen` is (bands, PLANES, orientations, rows, cols), `ones` are as many as its columns, and `out` has a border of
    `reach` around it. A half turn negates the parts' positions and conjugates their weights, so the two share all
    their multiplications.
    """
    out[:] = 0
    for band in range(len(seen)):
        for row in range(seen.shape[3]):
            for col in range(0, len(ones), LANES):
                # These features stay in registers while every part weighs them.
                inside = load(ones, col)
                real = _centred(seen, background, inside, band, 0, row, col)
                imaginary = _centred(seen, background, inside, band, 1, row, col)
                magnitude = _centred(seen, background, inside, band, 2, row, col)
                for part in range(len(bands)):
                    if bands[part] == band:
                        even = _dot(real, weights, part, 0) + _dot(magnitude, weights, part, 2)
                        odd = _dot(imaginary, weights, part, 1)
                        down = positions[part, 0]
                        across = positions[part, 1]
                        forwards = 0, reach + row - down, reach + col - across
                        store(out, forwards, load(out, forwards) + (even + odd))
                        backwards = 1, reach + row + down, reach + col + across
                        store(out, backwards, load(out, backwards) + (even - odd))


@kernel
def _centred(
    seen: Floats, background: Floats, inside: Vector, band: int, plane: int, row: int, col: int
) -> tuple[Vector, ...]:
    """Each orientation's features less their background, and zeros in the lanes that are not `inside`."""
    return (
        load(seen, (band, plane, 0, row, col)) - inside * background[band, plane, 0],
        load(seen, (band, plane, 1, row, col)) - inside * background[band, plane, 1],
        load(seen, (band, plane, 2, row, col)) - inside * background[band, plane, 2],
        load(seen, (band, plane, 3, row, col)) - inside * background[band, plane, 3],
        load(seen, (band, plane, 4, row, col)) - inside * background[band, plane, 4],
        load(seen, (band, plane, 5, row, col)) - inside * background[band, plane, 5],
    )


@kernel
def _dot(features: tuple[Vector, ...], weights: Floats, part: int, plane: int) -> Vector:
    total = splat(0)
    for orientation in range(len(features)):
        total += features[orientation] * weights[part, plane, orientation]
    return total


@kernel
def find_peaks(response: Floats, least: float, top: int, left: int, bottom: int, right: int) -> list[tuple[int, int]]:
    """The local maxima above `least`, from (`top`, `left`) to before (`bottom`, `right`), edges included."""
    response[top - 1] = response[bottom] = 0
    response[:, left - 1] = response[:, right] = 0
    cols = right - left
    is_peak = np.empty(cols, np.bool_)
    peaks = []
    for row in range(top, bottom):
        above = response[row - 1, left - 1 :]
        here = response[row, left - 1 :]
        below = response[row + 1, left - 1 :]
        # A loop without branches is vectorised.
        for col in range(cols):
            value = here[col + 1]
            earlier = (value > above[col]) & (value > above[col + 1]) & (value > above[col + 2]) & (value > here[col])
            later = (value >= below[col]) & (value >= below[col + 1]) & (value >= below[col + 2])
            is_peak[col] = earlier & later & (value >= here[col + 2]) & (value > np.float32(least))
        for col in range(cols):
            if is_peak[col]:
                peaks.append((row, left + col))
    return peaks
