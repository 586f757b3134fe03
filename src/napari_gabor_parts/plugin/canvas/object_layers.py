"""From labelled or found objects to layer data and captions. Nothing here needs a viewer."""

import zlib
from collections.abc import Sequence

import numpy as np
from napari.utils import Colormap

from ...arrays import Floats
from ...curves import anchored, resample
from ...labels import Curve, Instance, Landmarks, Source
from ...places import bounds
from ...specimens import holds_object, is_bare_box
from .layer_data import LayerData, colour_of, colours, line_width, lines, sides
from .plane import LayerPlane
from .screen import MOST_CAPTIONS, Caption

Placed = Sequence[tuple[LayerPlane, Instance]]

_PLAIN = (0.0, 1.0, 1.0, 1.0)
_DASHES = 60


def landmark_points(placed: Placed, landmarks: Landmarks, base: LayerPlane) -> LayerData:
    """Named, coloured points: discs by a person, diamonds when unchecked, crosses when inferred."""
    objects = [one for _, one in placed]
    count = len(landmarks)
    points = np.reshape([one.points for one in objects], (len(objects), count, 2))
    owners, parts = np.nonzero(np.isfinite(points[..., 0]))

    def per_point(rows: Sequence[object], dtype: type) -> np.ndarray:
        return np.array(rows, dtype=dtype).reshape(len(objects), count)[owners, parts]

    inferred = per_point([[False] * count if one.inferred is None else one.inferred for one in objects], bool)
    sources = per_point([one.sources for one in objects], object).astype(str)
    features = {
        "name": np.array(landmarks.names, dtype=str)[parts],
        "object": np.array([one.name for one in objects], dtype=str)[owners],
        "confidence": per_point(
            [[np.nan] * count if one.confidence is None else one.confidence for one in objects], float
        ),
        "score": np.array([one.score for one in objects], dtype=float)[owners],
        "source": sources,
        "inferred": inferred,
        "class": np.array([one.class_name for one in objects], dtype=str)[owners],
    }
    data = np.reshape([plane.index for plane, _ in placed], (-1, len(base.index))).astype(float)[owners]
    data[:, list(base.axes)] = points[owners, parts]
    options = {
        "features": features,
        "metadata": base.metadata,
        "size": max(base.shape) / 55,
        "canvas_size_limits": (2, 10),
        "face_color": colours(count)[parts] if len(parts) else "white",
        "border_color": "black",
        "border_width": 0.03,
        "symbol": np.where(inferred, "x", np.where(sources == Source.PREDICTED, "diamond", "disc")),
    }
    return LayerData(data, options | base.placement(), "points")


def name_captions(instance: Instance, landmarks: Landmarks, plane: LayerPlane) -> list[Caption]:
    """Those of one object's landmarks and curves, which serve as the key to the colours of all."""
    centre = plane.embed(bounds(instance).mean(axis=0))
    named = [(landmarks.names[index], instance.points[index]) for index in instance.placed]
    named += [(name, resample(trace.points, 9)[3]) for name, trace in instance.traces.items()]
    return [Caption(name, plane.embed(point), centre) for name, point in named]


def object_captions(objects: Sequence[Instance], plane: LayerPlane) -> list[Caption]:
    """Each object's class and, in a film, its identity, above it."""
    captions = []
    for one in objects[: 10 * MOST_CAPTIONS]:
        text = " ".join(filter(None, [one.class_name, one.name if one.image.frame is not None else ""]))
        if text and holds_object(one):
            box = bounds(one)
            centre = box.mean(axis=0)
            captions.append(Caption(text, plane.embed([box[0, 0], centre[1]]), plane.embed(centre), tint(one)))
    return captions


def tint(instance: Instance) -> tuple[float, ...]:
    """A colour that depends only on the object's identity in a film, or else on its class."""
    key = instance.name if instance.image.frame is not None else instance.class_name
    if not key:
        return _PLAIN
    return colour_of(int(key) + 4 if key.isdecimal() else zlib.crc32(key.encode(errors="replace")) % 997)


def line_of(instance: Instance, curve: Curve, landmarks: Landmarks, *, finished: bool = True) -> Floats:
    """The vertices to draw of a trace, with the first again at the end of an outline."""
    line = instance.traces[curve.name].points
    if not finished or len(line) < 2:
        return line
    line = anchored(line, curve, landmarks, instance.points)
    return np.concatenate([line, line[:1]]) if curve.closed else line


def outlines(
    objects: Sequence[Instance], landmarks: Landmarks, plane: LayerPlane, unfinished: tuple[str, str] | None = None
) -> LayerData:
    """Each object's skeleton, curves or box; an unchecked curve is dashed.

    `unfinished` is the object and the curve that is being traced.
    """
    links = np.array(landmarks.links, dtype=int).reshape(-1, 2)
    segments: list[Floats] = [np.empty((0, 2, 2))]
    tints = [np.empty((0, 4))]
    for one in objects:
        parts = [sides(corners_of(one.box)[None])] if one.box is not None and is_bare_box(one) else [one.points[links]]
        for curve in (curve for curve in landmarks.curves if curve.name in one.traces):
            line = line_of(one, curve, landmarks, finished=unfinished != (one.name, curve.name))
            if one.traces[curve.name].source is Source.PREDICTED:
                ends = resample(line, 3 * max(_DASHES, len(line) // 3))
                parts.append(np.stack([ends[0::3], ends[2::3]], axis=1))
            else:
                parts.append(np.stack([line[:-1], line[1:]], axis=1))
        segments += parts
        tints.append(np.broadcast_to(tint(one), (sum(map(len, parts)), 4)))
    width = line_width(plane, segments[:50])
    return lines(np.concatenate(segments), np.concatenate(tints), plane, width)


def box_shapes(placed: Placed, base: LayerPlane) -> LayerData:
    """A rectangle round each object, with its name, class and score as features."""
    placed = [(plane, one) for plane, one in placed if holds_object(one)]
    options = {
        "shape_type": "rectangle",
        "features": {
            "object": np.array([one.name for _, one in placed], dtype=str),
            "class": np.array([one.class_name for _, one in placed], dtype=str),
            "score": np.array([one.score for _, one in placed], dtype=float),
        },
        "face_color": "transparent",
        "edge_color": np.array([tint(one) for _, one in placed]) if placed else "cyan",
        "edge_width": line_width(base, [bounds(one) for _, one in placed[:50]]),
        "opacity": 1.0,
        "ndim": len(base.index),
    }
    data = [plane.embed(corners_of(bounds(one))) for plane, one in placed]
    return LayerData(data, options | base.placement(), "shapes")


def corners_of(box: Floats) -> Floats:
    """(4, 2) corners of a (2, 2) box, clockwise from the top left."""
    return box[[[0, 0], [0, 1], [1, 1], [1, 0]], [0, 1]]


def track_paths(placed: Placed, base: LayerPlane, axis: int) -> LayerData:
    """The path of each object's middle, in the colour of its identity, with time along `axis`."""
    kept = [axis, *base.axes]
    tints = {one.name: tint(one) for _, one in placed}
    numbers = {name: number for number, name in enumerate(tints)}
    rows = np.array(sorted((numbers[one.name], plane.index[axis], *_centre(one)) for plane, one in placed))
    # The whole transform is put into the affine, where it can be cut down to three axes.
    to_world = np.array([base.layer.data_to_world(row) for row in np.eye(len(base.index) + 1)[:, :-1]])
    matrix = np.eye(4)
    matrix[:3, :3] = (to_world[kept] - to_world[-1])[:, kept].T
    matrix[:3, 3] = to_world[-1, kept]
    options = {
        "affine": matrix,
        "units": [base.layer.units[index] for index in kept],
        "features": {"identity": (rows[:, 0] + 0.5) / len(tints)},
        "colormaps_dict": {"identity": Colormap(np.array(list(tints.values())), interpolation="zero")},
        "color_by": "identity",
        "blending": "translucent",
    }
    return LayerData(rows, options, "tracks")


def _centre(instance: Instance) -> Floats:
    """The mean of its landmarks, which a swinging limb moves less than it does the middle of its box."""
    return (instance.points[placed] if (placed := instance.placed) else bounds(instance)).mean(axis=0)
