"""Results as ordinary layers, which are the user's own: the next search leaves them alone."""

from collections.abc import Sequence

import dask.array
import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer

from ...arrays import Integers
from ...errors import LabelsError
from ...exports import label_image
from ...labels import Instance, Landmarks
from ...specimens import holds_object
from . import object_layers
from .layer_data import LayerData, colour_of
from .object_layers import Placed
from .plane import LayerPlane


def add_points(viewer: ViewerModel, placed: Placed, landmarks: Landmarks, name: str) -> list[Layer]:
    """The landmarks as rings and the lines, in one colour that no earlier copy has, to lie beside other results."""
    base = _base(placed)
    colour = np.array(colour_of(2 + sum("copy_of_results" in layer.metadata for layer in viewer.layers)))
    points = object_layers.landmark_points(placed, landmarks, base)
    style = {"symbol": "ring", "face_color": colour, "border_width": 0, "canvas_size_limits": (4, 14)}
    points.options.update(style, metadata={**base.metadata, "copy_of_results": True}, size=max(base.shape) / 40)
    by_plane: dict[LayerPlane, list[Instance]] = {}
    for plane, instance in placed:
        by_plane.setdefault(plane, []).append(instance)
    parts = [object_layers.outlines(objects, landmarks, plane) for plane, objects in by_plane.items()]
    lines = parts[0]._replace(data=np.concatenate([part.data for part in parts]))
    lines.options["edge_color"] = colour
    titled = ((lines, f"{name} lines"), (points, name))
    return [_add(viewer, content, title) for content, title in titled if len(content.data)]


def add_boxes(viewer: ViewerModel, placed: Placed, name: str) -> Layer:
    """A Shapes layer with a rectangle round each object."""
    return _add(viewer, object_layers.box_shapes(placed, _base(placed)), name)


def add_regions(viewer: ViewerModel, placed: Placed, landmarks: Landmarks, name: str) -> Layer:
    """A Labels layer, in which each identity has one number in all planes. Each plane is painted when shown."""
    base = _base(placed)
    names = dict.fromkeys(instance.name for _, instance in placed)
    numbers = {name: number for number, name in enumerate(names, 1)}
    by_index: dict[tuple[int, ...], list[Instance]] = {}
    for plane, instance in placed:
        by_index.setdefault(plane.index, []).append(instance)

    def painted(objects: Sequence[Instance]) -> Integers:
        lookup = np.array([0, *(numbers[instance.name] for instance in objects)], np.uint32)
        return np.expand_dims(lookup[label_image(landmarks, objects, base.shape)], base.other_axes)

    data = painted(by_index[base.index])  # which also refuses an image that is too large
    if base.other_axes:
        shape = base.layer.data.shape[: base.layer.ndim]
        chunks = tuple((side,) if axis in base.axes else (1,) * side for axis, side in enumerate(shape))
        data = dask.array.map_blocks(
            lambda block_id: painted(by_index.get(block_id, ())), chunks=chunks, dtype=data.dtype, meta=data[:0]
        )
    features = {"index": list(numbers.values()), "object": list(numbers)}
    return viewer.add_layer(Labels(data, name=name, features=features, **base.placement()))


def _base(placed: Placed) -> LayerPlane:
    if not any(holds_object(instance) for _, instance in placed):
        raise LabelsError("There are no objects on view to make a layer of.")
    return placed[0][0]


def _add(viewer: ViewerModel, content: LayerData, name: str) -> Layer:
    return viewer.add_layer(Layer.create(content.data, {**content.options, "name": name}, content.kind))
