"""From what a search saw to layer data. Nothing here needs a viewer."""

import colorsys
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Floats
from ...detection import Detection, Hypothesis
from ...geometry import ELLIPSE_90
from .plane import LayerPlane
from .screen import Caption

_MOST_SAMPLES = 200
_MOST_CAPTIONED = 20
_ELLIPSE_VERTICES = 24
_GLOW = {
    "name": "likelihood",
    "colors": [(0, 0, 0, 0.12), (0.3, 0.05, 0.5, 0.4), (0.6, 0.1, 0.4, 0.6), (1, 0.5, 0, 0.9), (1, 1, 0.4, 1)],
}


class LayerData(NamedTuple):
    """A layer as napari's readers describe one."""

    data: Any
    options: dict[str, Any]
    kind: str


def colour_of(index: int) -> tuple[float, ...]:
    """An RGBA colour. Golden-ratio steps of hue keep neighbours apart."""
    return (*colorsys.hsv_to_rgb(index * 0.618034 % 1, 0.8, 1.0), 1.0)


def colours(count: int) -> Floats:
    """(count, 4) colours for landmarks."""
    return np.array([colour_of(index) for index in range(count)]).reshape(count, 4)


def ellipse_outlines(centres: Floats, covariances: Floats) -> Floats:
    """(n, k, 2) outlines of the 90% ellipses of (n, 2) points with (n, 2, 2) covariances."""
    variances, axes = np.linalg.eigh(covariances)
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_VERTICES, endpoint=False)
    circle = np.stack([np.cos(angles), np.sin(angles)])
    radii = np.sqrt(ELLIPSE_90 * np.maximum(variances, 0))
    return centres[:, None] + ((axes * radii[:, None]) @ circle).transpose(0, 2, 1)


def error_ellipses(found: Sequence[Detection], plane: LayerPlane) -> LayerData:
    """The ellipse that holds each true landmark nine times in ten."""
    rings = [
        np.empty((0, 2, 2)),
        *(sides(ellipse_outlines(one.points, np.nan_to_num(one.covariances))) for one in found),
    ]
    return lines(np.concatenate(rings), "white", plane, 0.6 * line_width(plane, [one.points for one in found]))


def line_width(plane: LayerPlane, objects: Sequence[Floats]) -> float:
    """In pixels: about one on screen with the picture in view or, on a slide, with a few of these (..., 2) objects."""
    points = (each[np.isfinite(each).all(axis=-1)] for each in objects)
    extent = max((float(np.ptp(each, axis=0).max()) for each in points if len(each)), default=0.0)
    return min(max(plane.shape), max(3 * extent, 1000)) / 600


def lines(segments: Floats, colour: str | Floats, plane: LayerPlane, width: float) -> LayerData:
    """(n, 2, 2) pairs of ends as a Vectors layer, which draws thousands far faster than Shapes does."""
    real = np.isfinite(segments).all(axis=(1, 2))
    ends = plane.embed(segments[real])
    if not isinstance(colour, str):
        colour = colour[real] if real.any() else "white"
    options = {"opacity": 1.0, "edge_color": colour, "edge_width": width, "vector_style": "line"}
    return LayerData(np.stack([ends[:, 0], ends[:, 1] - ends[:, 0]], axis=1), options | plane.placement(), "vectors")


def hypothesis_shapes(hypotheses: Sequence[Hypothesis], min_score: float, plane: LayerPlane) -> LayerData:
    """Ranked outlines with their scores: green if they pass the threshold, else thin and orange."""
    scores = np.array([hypothesis.score for hypothesis in hypotheses], dtype=float)
    width = line_width(plane, [hypothesis.outline for hypothesis in hypotheses])
    options = {
        "shape_type": "polygon",
        "features": {"rank": np.arange(1, len(scores) + 1), "score": scores},
        "face_color": "transparent",
        "opacity": 1.0,
        "edge_color": ["lime" if score >= min_score else "#ffa50070" for score in scores] or "lime",
        "edge_width": [width * (1.5 if score >= min_score else 0.8) for score in scores] or width,
        "ndim": len(plane.index),
    }
    data = [plane.embed(hypothesis.outline) for hypothesis in hypotheses]
    return LayerData(data, options | plane.placement(), "shapes")


def hypothesis_captions(hypotheses: Sequence[Hypothesis], min_score: float, plane: LayerPlane) -> list[Caption]:
    """The rank and score of the best few, each at a corner of its outline."""
    return [
        Caption(
            f"#{rank} {one.score:.2f}",
            plane.embed(one.outline[one.outline[:, 0].argmin()]),
            plane.embed(one.outline.mean(axis=0)),
            (0.3, 0.8, 0.3, 1.0) if one.score >= min_score else (0.8, 0.55, 0.2, 1.0),
        )
        for rank, one in enumerate(hypotheses[:_MOST_CAPTIONED], 1)
    ]


def candidate_points(candidates: Floats, names: Sequence[str], plane: LayerPlane) -> LayerData:
    """The (L, count, 2) best places of each part, larger the better they rank."""
    parts, ranks = (index.ravel() for index in np.indices(candidates.shape[:2]))
    features = {"name": np.array(names, dtype=str)[parts], "rank": ranks + 1}
    hues = np.array([list(dict.fromkeys(names)).index(name) for name in names])
    sizes = 12 * line_width(plane, []) / np.sqrt(ranks + 1)
    return _cloud(candidates.reshape(-1, 2), colours(len(names))[hues[parts]], features, sizes, "ring", plane)


def sample_points(found: Sequence[Detection], names: Sequence[str], plane: LayerPlane) -> LayerData:
    """Draws from the posterior of each object, thinned to a number that stays quick to show."""
    draws = [one.samples[:: math.ceil(len(one.samples) / _MOST_SAMPLES)] for one in found if one.samples is not None]
    points = np.concatenate([np.empty((0, len(names), 2)), *draws])
    parts = np.tile(np.arange(len(names)), len(points))
    features = {"name": np.array(names, dtype=str)[parts]}
    return _cloud(points.reshape(-1, 2), colours(len(names))[parts], features, np.full(len(parts), 0.5), "disc", plane)


def likelihood_image(maps: Floats, step: float, origin: Sequence[float], plane: LayerPlane) -> LayerData:
    """One (h, w) map, or (L, h, w) maps with a slider of their own, laid over the plane.

    Values are in 0..1. All but the top twentieth only dim the picture, so that the peaks glow on light and dark alike.
    """
    placement = plane.placement()
    corner = plane.layer.affine.inverse(plane.layer.data_to_world(plane.embed(origin)))
    placement["translate"] = np.asarray(corner)
    placement["scale"] = np.where(np.isin(range(len(plane.index)), plane.axes), step, 1) * plane.layer.scale
    data = np.expand_dims(maps, [axis + maps.ndim - 2 for axis in plane.other_axes])
    if maps.ndim == 3:
        placement = _with_part_axis(placement)
    options = {
        "rgb": False,
        "colormap": _GLOW,
        "contrast_limits": (min(float(np.quantile(maps, 0.95)), 0.9999), 1.0),
        "interpolation2d": "linear",
        "blending": "translucent_no_depth",
        "opacity": 0.9,
    }
    return LayerData(data, options | placement, "image")


def sides(polygons: Floats) -> Floats:
    """(n * k, 2, 2) pairs of ends of (n, k, 2) polygons."""
    return np.stack([polygons, np.roll(polygons, -1, axis=1)], axis=2).reshape(-1, 2, 2)


def _cloud(
    points: Floats, colour: Floats, features: dict[str, Any], sizes: Floats, symbol: str, plane: LayerPlane
) -> LayerData:
    real = np.isfinite(points).all(axis=1)
    options = {
        "features": {name: column[real] for name, column in features.items()},
        "face_color": colour[real] if real.any() else "white",
        "border_width": 0,
        "size": sizes[real],
        "symbol": symbol,
    }
    return LayerData(plane.embed(points[real]), options | plane.placement(), "points")


def _with_part_axis(placement: dict[str, Any]) -> dict[str, Any]:
    def widened(matrix: Floats) -> Floats:
        wider = np.eye(len(matrix) + 1)
        wider[1:, 1:] = matrix
        return wider

    shear = np.eye(len(placement["scale"]))
    shear[np.triu_indices(len(shear), 1)] = placement["shear"]
    return {
        "scale": (1, *placement["scale"]),
        "translate": (0, *placement["translate"]),
        "rotate": widened(placement["rotate"]),
        "shear": widened(shear),
        "affine": widened(placement["affine"]),
        "units": ("pixel", *placement["units"]),
        "axis_labels": ("part", *placement["axis_labels"]),
    }
