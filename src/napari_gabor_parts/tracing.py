"""Drawing and correcting the line of a curve, along the edge or ridge under the user's clicks (a live wire).

Edges, bright ridges and dark ridges are measured by scale-normalised Gaussian derivatives, which puts them on one
scale (Lindeberg, 1998). Each gives a cheapest path, and the path with the strongest response is kept.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter, gaussian_filter1d, map_coordinates

from .arrays import Floats, Sliceable
from .curves import arc_lengths, length_of, resample
from .labels import Curve, Instance, Landmarks

# The image is averaged down until the clicks are at most this far apart. Other lengths are in those pixels.
_LONGEST = 120
_SIGMAS = (1.2, 2.4, 4.0)
_CLICK_ERROR = 3
_BULGE = 0.55  # of the distance between the clicks, which lets the path be a half circle
_COST_OF_LENGTH = 0.08
_FINER_IS_BETTER = 0.15  # A step edge responds alike at every sigma, but a fine one keeps its corners.
_TOLERANCE = 0.1

_VERTICES = 200
_MOST_VERTICES = 2000  # or every drag would double them
_LEAST_REACH = 1 / 16  # of the curve's length, to each side of where it is held
_REACH = 3  # times the distance that it is pulled


def snapped_path(image: Sliceable, start: Floats, end: Floats, *, loose: tuple[bool, bool] = (False, False)) -> Floats:
    """(n, 2) points from `start` to `end`, in (row, col). An end that is `loose` may move sideways onto the feature."""
    from skimage.measure import approximate_polygon  # slow to import, and only tracing needs it

    clicks = np.array([start, end], dtype=float)
    distance = math.dist(start, end)
    step = max(math.ceil(distance / _LONGEST), 1)
    margin = _BULGE * distance + 3 * _CLICK_ERROR * step
    low, high = np.clip([clicks.min(axis=0) - margin, clicks.max(axis=0) + margin], 0, image.shape[:2]).astype(int)
    if distance < 2 * _CLICK_ERROR or ((high - low) // step < 2).any():
        return clicks
    grey = _reduced_grey(image[low[0] : high[0], low[1] : high[1]], step)
    origin = low + (step - 1) / 2
    ends = (clicks - origin) / step
    routes = [_route(response, ends, loose) for response in _responses(grey, ends)]
    strength, path = max(routes, key=lambda route: route[0])
    return clicks if strength <= 0 else approximate_polygon(path, _TOLERANCE) * step + origin


def _reduced_grey(pixels: Sliceable, step: int) -> Floats:
    """Averages of square blocks, along the direction in which the colours vary most."""
    colours = np.atleast_3d(np.asarray(pixels))
    rows, cols = (side // step for side in colours.shape[:2])
    blocks = colours[: rows * step, : cols * step].reshape(rows, step, cols, step, -1)
    colours = np.nan_to_num(blocks.mean(axis=(1, 3), dtype=float), posinf=0, neginf=0)
    colours -= colours.mean(axis=(0, 1))
    flat = colours.reshape(rows * cols, -1)
    return colours @ np.linalg.eigh(flat.T @ flat)[1][:, -1]


def _responses(grey: Floats, ends: Floats) -> Iterator[Floats]:
    """The maps of edges, dark ridges and bright ridges, each at the sigma that suits the clicks best."""
    by_sigma = []
    for sigma in _SIGMAS:
        dy, dx, dyy, dxy, dxx = (
            gaussian_filter(grey, sigma, order, mode="nearest") * sigma ** (sum(order) - _FINER_IS_BETTER)
            for order in ((1, 0), (0, 1), (2, 0), (1, 1), (0, 2))
        )
        mean = (dyy + dxx) / 2
        spread = np.hypot((dyy - dxx) / 2, dxy)
        by_sigma.append([np.hypot(dy, dx), np.maximum(spread + mean, 0), np.maximum(spread - mean, 0)])
    for maps in zip(*by_sigma, strict=True):
        yield max(maps, key=lambda response: sum(response[_peak_near(response, end)] for end in ends))


def _peak_near(response: Floats, point: Floats) -> tuple[int, int]:
    """The strongest pixel within a click's error. Of those along one feature, it is the nearest."""
    offsets = np.indices((2 * _CLICK_ERROR + 1,) * 2).reshape(2, -1).T - _CLICK_ERROR
    places = np.clip(np.round(point).astype(int) + offsets, 0, np.array(response.shape) - 1)
    nearness = np.exp(-((places - point) ** 2).sum(axis=1) / (8 * _CLICK_ERROR**2))
    row, col = places[(response[*places.T] * nearness).argmax()].tolist()
    return row, col


def _route(response: Floats, ends: Floats, loose: tuple[bool, bool]) -> tuple[float, Floats]:
    """The cheapest path over one map, and how strongly it responds."""
    from skimage.graph import route_through_array

    peaks = [_peak_near(response, end) for end in ends]
    clicked = float(np.mean([response[peak] for peak in peaks]))
    if clicked <= 0 or peaks[0] == peaks[1]:
        return 0.0, ends
    # A stronger feature nearby is no cheaper than the feature that was clicked.
    costs = _COST_OF_LENGTH + (1 - np.minimum(response / clicked, 1)) ** 2
    pixels = np.array(route_through_array(costs, *peaks)[0], dtype=float)
    rough = _smoothed(resample(pixels, max(round(length_of(pixels)), 3)))
    path = _smoothed(_onto_crest(response, rough))
    strength = math.sqrt(clicked * map_coordinates(response, path.T, order=1, mode="nearest").mean())
    # A narrow body has an edge on each side of its ridge, so the feature nearest to the clicks is preferred.
    strength *= math.exp(-np.mean((peaks - ends) ** 2) / _CLICK_ERROR**2)
    fading = np.maximum(1 - np.arange(len(path)) / min(2 * _CLICK_ERROR, len(path) - 1), 0)[:, None]
    for end, is_loose, from_end in zip(ends, loose, (path, path[::-1]), strict=True):
        shift = end - from_end[0]
        if is_loose:  # It may lie beside the click, but not short of it, or a tapering body would lose its tips.
            along = from_end[0] - from_end[min(_CLICK_ERROR, len(path) - 1)]
            shift = along * (shift @ along) / max(along @ along, 1e-9)
        from_end += fading * shift
    return strength, path


def _smoothed(path: Floats) -> Floats:
    """The path is extended straight past its ends for smoothing, so that they stay where they are."""
    padded = np.pad(path, ((6, 6), (0, 0)), mode="reflect", reflect_type="odd")
    return gaussian_filter1d(padded, 1.5, axis=0)[6:-6]


def _onto_crest(response: Floats, path: Floats) -> Floats:
    """Each point moves across the path to where the response is highest, to a fraction of a pixel."""
    tangents = np.gradient(path, axis=0)
    normals = tangents[:, ::-1] * (1, -1) / np.maximum(np.hypot(*tangents.T), 1e-9)[:, None]
    shifts = np.linspace(-2, 2, 21)
    places = path[:, None] + shifts[:, None] * normals[:, None]
    profiles = map_coordinates(response, np.moveaxis(places, -1, 0), order=3, mode="nearest")
    return places[np.arange(len(path)), profiles.argmax(axis=1)]


def pulled(line: Floats, curve: Curve, grip: Floats, to: Floats, image: Sliceable | None) -> Floats:
    """The line with the stretch round `grip` led through `to`: snapped to the `image`, or else bent smoothly."""
    dense = resample(line, min(max(_VERTICES, 2 * len(line)), _MOST_VERTICES), curve.closed)
    held = int(np.hypot(*(dense - grip).T).argmin())
    if curve.closed:
        dense = np.roll(dense, len(dense) // 2 - held, axis=0)
        held = len(dense) // 2
    spacing = max(length_of(line, curve.closed) / len(dense), 1e-9)
    reach = math.ceil(max(_REACH * math.dist(grip, to) / spacing, _LEAST_REACH * len(dense)))
    first = max(held - reach, 0)
    last = min(held + reach, len(dense) - 1)
    # A free end goes with a grip that is close to it.
    takes_start = not (curve.closed or curve.start) and held < _LEAST_REACH * len(dense) / 3
    takes_end = not (curve.closed or curve.end) and len(dense) - held <= _LEAST_REACH * len(dense) / 3
    if image is None:
        shares = np.interp(np.arange(len(dense)), [first - 1e-9, held, last + 1e-9], [takes_start, 1, takes_end])
        bent = dense + (1 - np.cos(np.pi * shares[:, None])) / 2 * (to - dense[held])
    else:
        before = [] if takes_start else [dense[:first], snapped_path(image, dense[first], to)[:-1]]
        after = [] if takes_end else [snapped_path(image, to, dense[last])[1:], dense[last + 1 :]]
        bent = np.concatenate([*before, [to], *after])
    # An outline's semilandmarks count from its first point.
    return np.roll(bent, -int(np.hypot(*(bent - line[0]).T).argmin()), axis=0) if curve.closed else bent


def anchors(instance: Instance, curve: Curve, landmarks: Landmarks) -> list[Floats | None]:
    """The landmarks on which a curve starts and ends; None where it has none, or that is not placed."""
    placed = {landmarks.names[index]: instance.points[index] for index in instance.placed}
    return [placed.get(name or "") for name in (curve.start, curve.end)]


def following_landmarks(instance: Instance, before: Instance, landmarks: Landmarks) -> Instance:
    """The object with the ends of its open curves moved as their landmarks have been since `before`."""
    traces = dict(instance.traces)
    for curve in landmarks.curves:
        ends = anchors(before, curve, landmarks), anchors(instance, curve, landmarks)
        for old, new, order in zip(*ends, (1, -1), strict=True):
            if curve.closed or curve.name not in traces or old is None or new is None or (old == new).all():
                continue
            line = traces[curve.name].points[::order]
            along = arc_lengths(line)
            reach = max(min(_REACH * math.dist(old, new), along[-1]), 1e-9)
            moved = line + np.maximum(1 - along / reach, 0)[:, None] * (new - old)
            traces[curve.name] = replace(traces[curve.name], points=moved[::order])
    return instance if traces == instance.traces else replace(instance, traces=traces)
