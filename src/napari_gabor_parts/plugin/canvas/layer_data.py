"""Layer data for lines and points, and for what a search saw. Nothing here needs a viewer."""

import colorsys
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Floats
from ...detection import Detection, Hypothesis
from ...geometry import ELLIPSE_90
from .plane import LayerPlane
from .screen import Caption

_MOST_SAMPLES = 200
_MOST_CAPTIONED = 20
_ELLIPSE_VERTICES = 24
_HEAT_COLOURS = [(0, 0, 0, 0.12), (0.3, 0.05, 0.5, 0.4), (0.6, 0.1, 0.4, 0.6), (1, 0.5, 0, 0.9), (1, 1, 0.4, 1)]


class LayerData(NamedTuple):
    """A layer as napari's readers describe it."""

    data: Any
    options: dict[str, Any]
    kind: str


def colour_of(index: int) -> tuple[float, ...]:
    """An RGBA colour. Golden-ratio steps of hue keep neighbours apart."""
    return (*colorsys.hsv_to_rgb(index * 0.618034 % 1, 0.8, 1.0), 1.0)


def colours(count: int) -> Floats:
    """(count, 4) colours for landmarks."""
    return np.array([colour_of(index) for index in range(count)]).reshape(count, 4)


def corners(boxes: Floats) -> Floats:
    """(..., 4, 2) corners of (..., 2, 2) boxes, clockwise from the top left."""
    return boxes[..., [[0, 0], [0, 1], [1, 1], [1, 0]], [0, 1]]


def sides(polygons: Floats) -> Floats:
    """(n * k, 2, 2) line segments of (n, k, 2) polygons."""
    return np.stack([polygons, np.roll(polygons, -1, axis=1)], axis=2).reshape(-1, 2, 2)


def line_width(plane: LayerPlane, objects: Sequence[Floats]) -> float:
    """About one screen pixel when the image fills the view or, on a slide, when a few of these (..., 2) objects do."""
    finite = (points[np.isfinite(points).all(axis=-1)] for points in objects)
    extent = max((float(np.ptp(points, axis=0).max()) for points in finite if len(points)), default=0.0)
    return min(max(plane.shape), max(3 * extent, 1000)) / 600


def lines(segments: Floats, colour: str | Floats, plane: LayerPlane, width: float) -> LayerData:
    """(n, 2, 2) line segments as a Vectors layer, which draws thousands far faster than Shapes does."""
    real = np.isfinite(segments).all(axis=(1, 2))
    ends = plane.embed(segments[real])
    if not isinstance(colour, str):
        colour = colour[real] if real.any() else "white"
    options = {"opacity": 1.0, "edge_color": colour, "edge_width": width, "vector_style": "line"}
    return LayerData(np.stack([ends[:, 0], ends[:, 1] - ends[:, 0]], axis=1), options | plane.placement(), "vectors")


def dots(points: ArrayLike, colour: str | Floats, plane: LayerPlane, **options: Any) -> LayerData:
    """(..., 2) points as a Points layer without borders."""
    options |= {"face_color": colour if len(colour) else "white", "border_width": 0}
    return LayerData(plane.embed(np.reshape(points, (-1, 2))), options | plane.placement(), "points")


def shapes(vertices: list[Floats], plane: LayerPlane, **options: Any) -> LayerData:
    """Unfilled shapes, each with (k, ndim) vertices."""
    options |= {"face_color": "transparent", "opacity": 1.0, "ndim": len(plane.index)}
    return LayerData(vertices, options | plane.placement(), "shapes")


def ellipse_outlines(centres: Floats, covariances: Floats) -> Floats:
    """(n, k, 2) outlines of the 90% ellipses of (n, 2) points with (n, 2, 2) covariances."""
    variances, axes = np.linalg.eigh(covariances)
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_VERTICES, endpoint=False)
    circle = np.stack([np.cos(angles), np.sin(angles)])
    radii = np.sqrt(ELLIPSE_90 * np.maximum(variances, 0))
    return centres[:, None] + ((axes * radii[:, None]) @ circle).mT


def error_ellipses(found: Sequence[Detection], plane: LayerPlane) -> LayerData:
    """The ellipse that holds each true landmark nine times in ten."""
    centres = [detection.points for detection in found]
    covariances = np.nan_to_num([detection.covariances for detection in found]).reshape(-1, 2, 2)
    outlines = ellipse_outlines(np.reshape(centres, (-1, 2)), covariances)
    return lines(sides(outlines), "white", plane, 0.6 * line_width(plane, centres))


def hypothesis_shapes(hypotheses: Sequence[Hypothesis], min_score: float, plane: LayerPlane) -> LayerData:
    """Ranked outlines with their scores: green if they pass the threshold, else thin and orange."""
    scores = np.array([hypothesis.score for hypothesis in hypotheses], dtype=float)
    outlines = [hypothesis.outline for hypothesis in hypotheses]
    width = line_width(plane, outlines)
    return shapes(
        list(map(plane.embed, outlines)),
        plane,
        shape_type="polygon",
        features={"rank": np.arange(1, len(scores) + 1), "score": scores},
        edge_color=["lime" if score >= min_score else "#ffa50070" for score in scores] or "lime",
        edge_width=[width * (1.5 if score >= min_score else 0.8) for score in scores] or width,
    )


def hypothesis_captions(hypotheses: Sequence[Hypothesis], min_score: float, plane: LayerPlane) -> list[Caption]:
    """The rank and score of the best few, each at the top corner of its outline."""
    captions = []
    for rank, hypothesis in enumerate(hypotheses[:_MOST_CAPTIONED], 1):
        outline = plane.embed(hypothesis.outline)
        top = outline[hypothesis.outline[:, 0].argmin()]
        colour = (0.3, 0.8, 0.3, 1.0) if hypothesis.score >= min_score else (0.8, 0.55, 0.2, 1.0)
        captions.append(Caption(f"#{rank} {hypothesis.score:.2f}", top, outline.mean(axis=0), colour))
    return captions


def candidate_points(candidates: Floats, names: Sequence[str], plane: LayerPlane) -> LayerData:
    """The (L, count, 2) best places of each part, larger the better they rank."""
    parts, ranks = np.nonzero(np.isfinite(candidates).all(axis=2))
    features = {"name": np.array(names, dtype=str)[parts], "rank": ranks + 1}
    hues = colours(len(names))[[list(dict.fromkeys(names)).index(name) for name in names]]
    sizes = 12 * line_width(plane, []) / np.sqrt(ranks + 1)
    return dots(candidates[parts, ranks], hues[parts], plane, features=features, size=sizes, symbol="ring")


def sample_points(found: Sequence[Detection], names: Sequence[str], plane: LayerPlane) -> LayerData:
    """Draws from the posterior of each object, thinned to a number that stays quick to show."""
    samples = (detection.samples for detection in found if detection.samples is not None)
    thinned = (draws[:: math.ceil(len(draws) / _MOST_SAMPLES)] for draws in samples)
    points = np.concatenate([np.empty((0, len(names), 2)), *thinned])
    rows, parts = np.nonzero(np.isfinite(points).all(axis=2))
    features = {"name": np.array(names, dtype=str)[parts]}
    return dots(points[rows, parts], colours(len(names))[parts], plane, features=features, size=0.5)


def likelihood_image(maps: Floats, step: float, origin: Sequence[float], plane: LayerPlane) -> LayerData:
    """One (h, w) map, or (L, h, w) maps with a slider of their own, laid over the plane.

    Values are in 0..1. All but the top 5% only dim the image, so that peaks show on light and dark alike.
    """
    extra = maps.ndim - 2
    to_pixels = np.eye(len(plane.index) + 1)
    to_pixels[plane.axes, plane.axes] = step
    to_pixels[:-1, -1] = plane.embed(origin)
    affine = np.eye(len(to_pixels) + extra)
    affine[extra:, extra:] = plane.to_world() @ to_pixels
    options = {
        "rgb": False,
        "colormap": {"name": "likelihood", "colors": _HEAT_COLOURS},
        "contrast_limits": (min(float(np.quantile(maps, 0.95)), 0.9999), 1.0),
        "interpolation2d": "linear",
        "blending": "translucent_no_depth",
        "opacity": 0.9,
        "affine": affine,
        "units": ("pixel",) * extra + plane.layer.units,
        "axis_labels": ("part",) * extra + plane.layer.axis_labels,
    }
    return LayerData(np.expand_dims(maps, [axis + extra for axis in plane.other_axes]), options, "image")
