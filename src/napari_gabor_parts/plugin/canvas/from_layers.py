"""Labels out of the user's own Points and Shapes layers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Image, Points, Shapes
from numpy.typing import ArrayLike

from ...arrays import Floats
from ...errors import LabelsError
from ...io.images import read_image
from ...labels import ImageRef, Instance, Labels, Landmarks, Source
from ..state.catalogue import Reader
from .layer_files import IMAGES
from .plane import LayerPlane, carry_over
from .stacks import LayerStack

_NAME_FEATURES = ("name", "landmark", "label")


class _Point(NamedTuple):
    position: Floats
    source: Source = Source.HAND
    inferred: bool = False


def labels_from_layer(layer: Points | Shapes, image: Image | None) -> tuple[Labels, Reader]:
    """Labels, and the way to read their images, from landmarks or rectangles drawn on an Image layer."""
    if IMAGES in layer.metadata:
        return labels_from_files(layer.data, layer.features, layer.metadata[IMAGES]), read_image
    if image is None or image.ndim != layer.ndim:
        raise LabelsError(f"Choose the image that '{layer.name}' was drawn on. It must have {layer.ndim} axes.")
    if not len(layer.data):
        raise LabelsError(f"'{layer.name}' is empty. Draw on it first.")
    stack = LayerStack(LayerPlane.first(image), Path.cwd())

    def locate(coordinates: ArrayLike) -> tuple[ImageRef, Floats]:
        *others, row, col = carry_over(coordinates, layer, image)
        # Rounded, since a transform can turn slice 12 into 12.000000000000002.
        index = np.round(others).astype(int)
        if ((index < 0) | (index >= stack.plane.stack_shape)).any():
            raise LabelsError(f"Some of '{layer.name}' lies on a plane that '{image.name}' does not have.")
        return stack.image_of(stack.plane.at(dict(enumerate(index)))), np.array([row, col])

    if isinstance(layer, Shapes):
        return Labels(Landmarks(()), tuple(_boxes(layer, locate))), stack.read
    return _landmarks(map(locate, layer.data), layer.features), stack.read


def labels_from_files(data: Floats, features: Any, images: tuple[ImageRef, ...]) -> Labels:
    """Labels from points whose first coordinate, if there are several `images`, is a position among them."""
    positions = np.round(data[:, 0]).astype(int) if len(images) > 1 else np.zeros(len(data), int)
    if ((positions < 0) | (positions >= len(images))).any():
        raise LabelsError("A point lies on a slice that has no image. Delete it.")
    return _landmarks(zip((images[position] for position in positions), data[:, -2:], strict=True), features)


def _feature(features: Any, row: int, *columns: str, default: str = "") -> str:
    """From the first of these columns that the layer has."""
    return next((str(features[name][row]) for name in columns if name in features), default)


def _boxes(layer: Shapes, locate: Callable[[ArrayLike], tuple[ImageRef, Floats]]) -> Iterator[Instance]:
    for number, (vertices, kind) in enumerate(zip(layer.data, layer.shape_type, strict=True)):
        if kind != "rectangle":
            raise LabelsError(f"Shape {number} of '{layer.name}' is a {kind}. Draw only rectangles.")
        images, corners = zip(*map(locate, vertices), strict=True)
        box = np.array([np.min(corners, axis=0), np.max(corners, axis=0)])
        yield Instance(
            images[0], str(number), np.empty((0, 2)), (), box=box, class_name=_feature(layer.features, number, "class")
        )


def _landmarks(located: Iterable[tuple[ImageRef, Floats]], features: Any) -> Labels:
    """Points are named by a feature. Without one, each image must have the same points in the same order."""
    feature = partial(_feature, features)
    classes: dict[tuple[ImageRef, str], str] = {}
    objects: dict[tuple[ImageRef, str], dict[str, _Point]] = {}
    for row, (image, point) in enumerate(located):
        key = (image, feature(row, "object", "instance", default="0"))
        points = objects.setdefault(key, {})
        classes[key] = classes.get(key) or feature(row, "class")
        name = feature(row, *_NAME_FEATURES, default=str(len(points) + 1))
        if name in points:
            raise LabelsError(f"{image} has two points named '{name}' in one object. Rename or delete one.")
        source = next((known for known in Source if known == feature(row, "source")), Source.HAND)
        points[name] = _Point(point, source, feature(row, "inferred") == "True")
    named = any(column in features for column in _NAME_FEATURES)
    if not named and len(set(map(len, objects.values()))) > 1:
        raise LabelsError("The points have no 'name' feature, so every image needs the same number of them.")
    names = tuple(dict.fromkeys(name for points in objects.values() for name in points))
    missing = _Point(np.full(2, np.nan))
    instances = []
    for (image, instance), points in objects.items():
        positions, sources, inferred = zip(*(points.get(name, missing) for name in names), strict=True)
        placed = Instance(image, instance, np.array(positions), sources, inferred=np.array(inferred))
        instances.append(replace(placed, class_name=classes[image, instance]))
    return Labels(Landmarks(names), tuple(instances))
