"""Layer data and captions for labelled or found objects. Nothing here needs a viewer."""

import zlib
from collections.abc import Sequence

import numpy as np
from napari.utils import Colormap

from ...arrays import Floats
from ...curves import anchored, resample
from ...labels import Curve, Instance, Landmarks, Source
from ...places import bounds
from ...specimens import holds_object, is_bare_box
from .layer_data import LayerData, colour_of, colours, corners, line_width, lines, shapes, sides
from .plane import LayerPlane
from .screen import MOST_CAPTIONS, Caption

Placed = Sequence[tuple[LayerPlane, Instance]]
"""Objects, each with the plane that it lies in."""

_CYAN = (0.0, 1.0, 1.0, 1.0)
_YELLOW = (1.0, 1.0, 0.0, 1.0)
_DASHES = 60


def landmark_points(placed: Placed, landmarks: Landmarks, base: LayerPlane) -> LayerData:
    """Named, coloured points: discs when checked, diamonds when unchecked, crosses when inferred."""
    objects = [instance for _, instance in placed]
    shape = (len(objects), len(landmarks))
    points = np.reshape([instance.points for instance in objects], (*shape, 2))
    owners, parts = np.nonzero(np.isfinite(points[..., 0]))

    def per_point(field: str, unknown: object) -> np.ndarray:
        rows = (getattr(instance, field) for instance in objects)
        values = np.array([[unknown] * len(landmarks) if row is None else row for row in rows], dtype=type(unknown))
        return values.reshape(shape)[owners, parts]

    features = {"name": np.array(landmarks.names, dtype=str)[parts]}
    features |= {name: column[owners] for name, column in _object_features(objects).items()}
    features["confidence"] = per_point("confidence", np.nan)
    features["source"] = per_point("sources", "")
    features["inferred"] = per_point("inferred", False)
    data = np.reshape([plane.index for plane, _ in placed], (-1, len(base.index))).astype(float)[owners]
    data[:, list(base.axes)] = points[owners, parts]
    symbols = np.where(features["source"] == Source.PREDICTED, "diamond", "disc")
    options = {
        "features": features,
        "metadata": base.metadata,
        "size": max(base.shape) / 55,
        "canvas_size_limits": (2, 10),
        "face_color": colours(len(landmarks))[parts] if len(parts) else "white",
        "border_color": "black",
        "border_width": 0.03,
        "symbol": np.where(features["inferred"], "x", symbols),
    }
    return LayerData(data, options | base.placement(), "points")


def _object_features(objects: Sequence[Instance]) -> dict[str, np.ndarray]:
    return {
        "object": np.array([instance.name for instance in objects], dtype=str),
        "class": np.array([instance.class_name for instance in objects], dtype=str),
        "score": np.array([instance.score for instance in objects], dtype=float),
    }


def name_captions(instance: Instance, landmarks: Landmarks, plane: LayerPlane) -> list[Caption]:
    """The names of one object's landmarks and curves, which serve as the key to the colours of all objects."""
    centre = plane.embed(bounds(instance).mean(axis=0))
    named = [(landmarks.names[index], instance.points[index]) for index in instance.placed]
    named += [(name, resample(trace.points, 9)[3]) for name, trace in instance.traces.items()]
    return [Caption(name, plane.embed(point), centre) for name, point in named]


def object_captions(objects: Sequence[Instance], plane: LayerPlane) -> list[Caption]:
    """Each object's class and, in a film, its identity, above it."""
    captions = []
    for instance in objects[: 10 * MOST_CAPTIONS]:
        text = f"{instance.class_name} {'' if instance.image.frame is None else instance.name}".strip()
        if text and holds_object(instance):
            box = bounds(instance)
            centre = box.mean(axis=0)
            captions.append(Caption(text, plane.embed([box[0, 0], centre[1]]), plane.embed(centre), tint(instance)))
    return captions


def tint(instance: Instance) -> tuple[float, ...]:
    """A colour that depends only on the object's identity in a film, or else on its class."""
    key = instance.name if instance.image.frame is not None else instance.class_name
    if not key:
        return _CYAN
    return colour_of(int(key) + 4 if key.isdecimal() else zlib.crc32(key.encode(errors="replace")) % 997)


def line_of(instance: Instance, curve: Curve, landmarks: Landmarks, *, finished: bool = True) -> Floats:
    """The vertices to draw of a trace. A closed curve ends with its first again."""
    line = instance.traces[curve.name].points
    if not finished or len(line) < 2:
        return line
    line = anchored(line, curve, landmarks, instance.points)
    return np.concatenate([line, line[:1]]) if curve.closed else line


def outlines(
    objects: Sequence[Instance],
    landmarks: Landmarks,
    plane: LayerPlane,
    unfinished: tuple[str, str] | None = None,
    highlighted: str | None = None,
) -> LayerData:
    """Each object's skeleton, curves or box, dashed if unchecked. `unfinished` is the object and curve being traced."""
    links = np.array(landmarks.links, dtype=int).reshape(-1, 2)
    segments: list[Floats] = [np.empty((0, 2, 2))]
    tints = [np.empty((0, 4))]
    for instance in objects:
        parts = [sides(corners(bounds(instance))[None]) if is_bare_box(instance) else instance.points[links]]
        for curve in (curve for curve in landmarks.curves if curve.name in instance.traces):
            line = line_of(instance, curve, landmarks, finished=unfinished != (instance.name, curve.name))
            if instance.traces[curve.name].source is Source.PREDICTED:
                ends = resample(line, 3 * max(_DASHES, len(line) // 3))
                parts.append(np.stack([ends[0::3], ends[2::3]], axis=1))
            else:
                parts.append(np.stack([line[:-1], line[1:]], axis=1))
        segments += parts
        colour = _YELLOW if instance.name == highlighted else tint(instance)
        tints.append(np.broadcast_to(colour, (sum(map(len, parts)), 4)))
    return lines(np.concatenate(segments), np.concatenate(tints), plane, line_width(plane, segments[:50]))


def box_shapes(placed: Placed, base: LayerPlane) -> LayerData:
    """A rectangle round each object, with its name, class and score as features."""
    objects = [instance for _, instance in placed if holds_object(instance)]
    return shapes(
        [plane.embed(corners(bounds(instance))) for plane, instance in placed if holds_object(instance)],
        base,
        shape_type="rectangle",
        features=_object_features(objects),
        edge_color=np.array(list(map(tint, objects))) if objects else "cyan",
        edge_width=line_width(base, list(map(bounds, objects[:50]))),
    )


def track_paths(placed: Placed, base: LayerPlane, axis: int) -> LayerData:
    """The path of each object's centre, in the colour of its identity, with time along `axis`."""
    kept = [axis, *base.axes]
    tints = {instance.name: tint(instance) for _, instance in placed}
    numbers = {name: number for number, name in enumerate(tints)}
    rows = np.array(sorted((numbers[animal.name], plane.index[axis], *_centre(animal)) for plane, animal in placed))
    options = {
        "affine": base.to_world()[np.ix_([*kept, -1], [*kept, -1])],
        "units": [base.layer.units[index] for index in kept],
        "features": {"identity": (rows[:, 0] + 0.5) / len(tints)},
        "colormaps_dict": {"identity": Colormap(np.array(list(tints.values())), interpolation="zero")},
        "color_by": "identity",
        "blending": "translucent",
    }
    return LayerData(rows, options, "tracks")


def _centre(instance: Instance) -> Floats:
    """The mean of its landmarks, which a swinging limb moves less than it does the centre of its box."""
    return (instance.points[placed] if (placed := instance.placed) else bounds(instance)).mean(axis=0)
