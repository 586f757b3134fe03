"""A labels file as ordinary layers: its images as one lazy stack, and its landmarks as points."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import dask.array
import numpy as np
from napari.layers import Image

from ...arrays import Floats, Pixels
from ...errors import ImageError, LabelsError
from ...io.image_names import absolute
from ...io.images import image_info, read_image
from ...io.label_files import read_labels, write_labels
from ...labels import ImageRef, Instance, Labels
from ...merging.landmarks import united, widened
from ..state import edits
from ..state.autosave import AutosavedFile, is_ours
from ..state.document import Document
from . import object_layers
from .frames import FrameReader
from .from_layers import labels_from_files
from .layer_data import LayerData
from .layer_files import IMAGES
from .plane import PIXEL_SIZE, LayerPlane

_ORIGIN = "labels_file"


def lazy_stack(images: Sequence[ImageRef], name: str) -> LayerData:
    """Images as slices of one array, read when shown. Smaller ones are padded at the bottom and right.

    The first image decides the colours and the type; one of another kind is rescaled, for display, to match.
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
    data = dask.array.map_blocks(
        read_slice, chunks=chunks, dtype=first.dtype, meta=np.empty((0,) * len(chunks), first.dtype)
    )
    metadata = {IMAGES: tuple(images), PIXEL_SIZE: sizes.pop() if len(sizes) == 1 else None}
    return LayerData(data, {"name": name, "rgb": rgb, "metadata": metadata}, "image")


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
    points = object_layers.landmark_points(
        [(planes[one.image], one) for one in labels.instances], labels.landmarks, base
    )
    metadata = base.metadata | {_ORIGIN: (file, labels)}
    return [stack, points._replace(options=points.options | {"name": f"{name} labels", "metadata": metadata})]


def write_layer(path: Path, data: Floats, attributes: dict[str, Any]) -> Path:
    """Save a layer, with whatever else the file that it was read from held. Returns where it went."""
    if IMAGES not in attributes["metadata"]:
        raise LabelsError(
            f"'{attributes['name']}' does not say which image files its points are in. Labels made in"
            " 'Annotate landmarks' are saved as you go; use its 'Save as' for a copy."
        )
    file, original = attributes["metadata"].get(_ORIGIN, (None, None))
    edited = labels_from_files(data, attributes["features"], attributes["metadata"][IMAGES])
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
    known = {(one.image, one.name): one for objects in before.objects.values() for one in objects}

    def updated(new: Instance) -> Instance:
        old = known.get((new.image, new.name)) or edits.blank(new.image, new.name, len(new.points))
        for landmark, point in enumerate(new.points):
            if not np.array_equal(point, old.points[landmark], equal_nan=True):
                old = edits.place(old, landmark, point) if landmark in new.placed else edits.hide(old, landmark)
        return old if new.class_name in ("", old.class_name) else replace(old, class_name=new.class_name)

    after = {(one.image, one.name): updated(one) for one in widened(edited, landmarks).instances}
    objects: dict[ImageRef, list[Instance]] = {image: [] for image in before.objects}
    for key, old in (known | after).items():
        # An object keeps what is not on the layer, such as a box or a curve, even if all its points are deleted.
        kept = old if key in after or not old.placed else edits.move(old, dict.fromkeys(old.placed))
        objects.setdefault(old.image, []).append(kept)
    return replace(before, objects={image: tuple(some) for image, some in objects.items()}).labels()
