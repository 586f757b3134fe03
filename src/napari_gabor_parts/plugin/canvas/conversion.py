"""Converting between labels and ordinary layers, for training on the user's layers and for the reader and writer."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import dask.array
import numpy as np
from napari.layers import Image, Points, Shapes
from numpy.typing import ArrayLike

from ...arrays import Floats, Pixels
from ...errors import ImageError, LabelsError
from ...io.image_names import absolute
from ...io.images import image_info, read_image
from ...io.label_files import read_labels, write_labels
from ...labels import ImageRef, Instance, Labels, Landmarks, Source
from ...merging.landmarks import united, widened
from ..state import edits
from ..state.catalogue import Reader
from ..state.document import Document
from ..state.storage import AutosavedFile, is_ours
from . import object_layers
from .frames import FrameReader
from .layer_data import LayerData
from .layer_files import IMAGES
from .plane import PIXEL_SIZE, LayerPlane, LayerStack, carry_over

_NAME_FEATURES = ("name", "landmark", "label")
_ORIGIN = "labels_file"


def labels_from_layer(layer: Points | Shapes, image: Image | None) -> tuple[Labels, Reader]:
    """Labels, and the way to read their images, from landmarks or rectangles drawn on an Image layer."""
    if IMAGES in layer.metadata:
        return _labels_in_files(layer.data, layer.features, layer.metadata[IMAGES]), read_image
    if image is None or image.ndim != layer.ndim:
        raise LabelsError(f"Choose the image that '{layer.name}' was drawn on. It must have {layer.ndim} axes.")
    if not len(layer.data):
        raise LabelsError(f"'{layer.name}' is empty. Draw on it first.")
    stack = LayerStack(LayerPlane.first(image), Path.cwd())

    def locate(coordinates: ArrayLike) -> tuple[ImageRef, Floats]:
        *others, row, col = carry_over(coordinates, layer, image)
        # Rounded, since a transform can turn slice 12 into 12.000000000000002.
        index = np.round(others).astype(int)
        if ((index < 0) | (index >= image.data.shape[: len(index)])).any():
            raise LabelsError(f"Some of '{layer.name}' lies on a plane that '{image.name}' does not have.")
        return stack.image_of(stack.plane.at(dict(enumerate(index)))), np.array([row, col])

    if isinstance(layer, Shapes):
        return Labels(Landmarks(()), tuple(_boxes(layer, locate))), stack.read
    return _landmarks(map(locate, layer.data), layer.features), stack.read


def _labels_in_files(data: Floats, features: Any, images: tuple[ImageRef, ...]) -> Labels:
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
        class_name = _feature(layer.features, number, "class")
        yield Instance(images[0], str(number), np.empty((0, 2)), (), box=box, class_name=class_name)


def _landmarks(located: Iterable[tuple[ImageRef, Floats]], features: Any) -> Labels:
    """Points are named by a feature. Without one, each image must have the same points in the same order."""
    feature = partial(_feature, features)
    classes: dict[tuple[ImageRef, str], str] = {}
    objects: dict[tuple[ImageRef, str], dict[str, tuple[Floats, Source, bool]]] = {}
    for row, (image, point) in enumerate(located):
        key = (image, feature(row, "object", "instance", default="0"))
        points = objects.setdefault(key, {})
        classes[key] = classes.get(key) or feature(row, "class")
        name = feature(row, *_NAME_FEATURES, default=str(len(points) + 1))
        if name in points:
            raise LabelsError(f"{image} has two points named '{name}' in one object. Rename or delete one.")
        source = next((known for known in Source if known == feature(row, "source")), Source.HAND)
        points[name] = (point, source, feature(row, "inferred") == "True")
    named = any(column in features for column in _NAME_FEATURES)
    if not named and len(set(map(len, objects.values()))) > 1:
        raise LabelsError("The points have no 'name' feature, so every image needs the same number of them.")
    names = tuple(dict.fromkeys(name for points in objects.values() for name in points))
    missing = (np.full(2, np.nan), Source.HAND, False)
    instances = []
    for (image, instance), points in objects.items():
        positions, sources, inferred = zip(*(points.get(name, missing) for name in names), strict=True)
        placed = Instance(image, instance, np.array(positions), sources, inferred=np.array(inferred))
        instances.append(replace(placed, class_name=classes[image, instance]))
    return Labels(Landmarks(names), tuple(instances))


def lazy_stack(images: Sequence[ImageRef], name: str) -> LayerData:
    """Images as slices of one array, read when shown. Smaller ones are padded at the bottom and right.

    The first image decides the colours and the type; an image of another kind is rescaled, for display, to match.
    """
    shapes = {}
    sizes = set()
    for path in dict.fromkeys(image.path for image in images):
        with suppress(ImageError):
            info = image_info(path)
            shapes[path] = info.shape
            sizes.add(info.pixel_size)
    if not shapes:
        raise ImageError(f"None of the images of {name} can be read. Put them where the file says that they are.")
    first = read_image(next(image for image in images if image.path in shapes))
    rgb = first.shape[2:] == (3,)
    shape = (*np.max(list(shapes.values()), axis=0).tolist(), *([3] if rgb else []))

    frames = FrameReader.of(images[0].path)

    def read_slice(block_id: tuple[int, ...]) -> Pixels:
        padded = np.zeros((1, *shape), first.dtype)
        image = images[block_id[0]]
        if image.path in shapes:
            pixels = frames.read(image)
            if pixels.dtype != first.dtype:
                pixels = np.interp(pixels, (np.nanmin(pixels), np.nanmax(pixels)), (np.nanmin(first), np.nanmax(first)))
            if pixels.shape[2:] != shape[2:]:
                pixels = np.atleast_3d(pixels).mean(axis=2, keepdims=rgb)
            padded[0, : pixels.shape[0], : pixels.shape[1]] = pixels
        return padded

    chunks = ((1,) * len(images), *((side,) for side in shape))
    meta = np.empty((0,) * len(chunks), first.dtype)
    data = dask.array.map_blocks(read_slice, chunks=chunks, dtype=first.dtype, meta=meta)
    metadata = {IMAGES: tuple(images), PIXEL_SIZE: sizes.pop() if len(sizes) == 1 else None}
    slider = "image" if images[0].frame is None else "frame"
    options = {"name": name, "rgb": rgb, "metadata": metadata, "axis_labels": (slider, "-2", "-1")}
    return LayerData(data, options, "image")


def read_layers(path: Path, **options: Any) -> list[LayerData]:
    """An Image layer with a slice for each labelled image, and a Points layer over it. Options as in `read_labels`."""
    if not path.is_file():
        raise LabelsError(f"There is no file {path}.")
    file = AutosavedFile(absolute(path)) if is_ours(path) else None
    labels = read_labels(path, **options) if file is None else file.read()
    images = tuple(labels.by_image())
    name = path.stem if file is None else file.sibling("").name
    if not images:
        raise LabelsError(f"{path} has no labels yet. Open it in the 'Annotate landmarks' widget.")
    stack = lazy_stack(images, name)
    base = LayerPlane.first(Image(stack.data, **stack.options))
    planes = {image: base.at({0: position}) for position, image in enumerate(images)}
    placed = [(planes[instance.image], instance) for instance in labels.instances]
    points = object_layers.landmark_points(placed, labels.landmarks, base)
    points.options.update(name=f"{name} labels", metadata=base.metadata | {_ORIGIN: (file, labels)})
    return [stack, points]


def write_layer(path: Path, data: Floats, attributes: dict[str, Any]) -> Path:
    """Save a layer, with whatever else the file that it was read from held. Returns where it went."""
    if IMAGES not in attributes["metadata"]:
        raise LabelsError(
            f"'{attributes['name']}' does not say which image files its points are in. Labels made in"
            " 'Annotate landmarks' are saved as you go; use its 'Save as' for a copy."
        )
    file, original = attributes["metadata"].get(_ORIGIN, (None, None))
    edited = _labels_in_files(data, attributes["features"], attributes["metadata"][IMAGES])
    labels = edited if original is None else _with_points_of(edited, original)
    if file is None or absolute(path) != file.path:
        write_labels(labels, path)
        return path
    file.write(labels)
    return file.path


def _with_points_of(edited: Labels, original: Labels) -> Labels:
    """The original with the edited points. Whatever was not touched stays exactly as it was."""
    landmarks = united(original.landmarks, edited.landmarks)
    before = Document.of(widened(original, landmarks))
    known = {(old.image, old.name): old for objects in before.objects.values() for old in objects}

    def updated(new: Instance) -> Instance:
        old = known.get((new.image, new.name)) or edits.blank(new.image, new.name, len(new.points))
        for landmark, point in enumerate(new.points):
            if not np.array_equal(point, old.points[landmark], equal_nan=True):
                old = edits.move(old, {landmark: point if landmark in new.placed else None})
        return old if new.class_name in ("", old.class_name) else replace(old, class_name=new.class_name)

    after = {(new.image, new.name): updated(new) for new in widened(edited, landmarks).instances}
    objects: dict[ImageRef, list[Instance]] = {image: [] for image in before.objects}
    for key, old in (known | after).items():
        # An object keeps what is not on the layer, such as a box or a curve, even if all its points are deleted.
        kept = old if key in after or not old.placed else edits.move(old, dict.fromkeys(old.placed))
        objects.setdefault(old.image, []).append(kept)
    return replace(before, objects={image: tuple(some) for image, some in objects.items()}).labels()
