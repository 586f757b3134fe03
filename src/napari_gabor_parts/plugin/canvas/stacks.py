"""Labelling and following objects through the planes of a layer that is already open."""

import math
import re
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Pixels
from ...batch import track
from ...detection import Detection
from ...errors import ImageError
from ...io.images import read_image
from ...labels import ImageRef
from ...model import Model
from ...progress import Progress, silent
from ...settings import DetectSettings
from ..state.catalogue import Catalogue
from ..state.predictions import Prediction
from . import findings, object_layers
from .layer_files import file_of
from .layers import OwnLayers
from .plane import LayerPlane
from .track_layers import track_paths

Followed = list[tuple[LayerPlane, dict[str, Detection]]]
"""For each frame, its plane and its objects by identity."""


class LayerStack:
    """The planes of an Image layer, named as the frames of a file.

    That is the layer's own file if it shows that file's pixels, so that the labels also serve the command line.
    Otherwise it is a name in `folder` that no file has, and every position of the sliders is a frame.

    Attributes
    ----------
    has_file : bool
    """

    def __init__(self, plane: LayerPlane, folder: Path) -> None:
        self.plane = plane
        file = file_of(plane.layer) if plane.image is not None else None
        self.has_file = file is not None
        if file is None:
            self.path = folder / (re.sub(r"[^\w.\- ]", "_", plane.layer.name) + ".layer")
            self._axes = [axis for axis in plane.other_axes if axis != plane.channel_axis]
        else:
            self.path = file.path
            self._axes = [] if file.frame_axis is None else [file.frame_axis]
        self._shape = [plane.layer.data.shape[axis] for axis in self._axes]
        self._count = math.prod(self._shape)

    @property
    def time_axis(self) -> int:
        return self._axes[0]

    def film_on_view(self, plane: LayerPlane) -> list[ImageRef]:
        """The frames along the first slider, with any others where they are in `plane`."""
        if self._count == 1:
            return [ImageRef(self.path)]
        return [self.image_of(plane.at({self.time_axis: frame})) for frame in range(self._shape[0])]

    def image_of(self, plane: LayerPlane) -> ImageRef:
        if self._count == 1:
            return ImageRef(self.path)
        return ImageRef(self.path, int(np.ravel_multi_index([plane.index[axis] for axis in self._axes], self._shape)))

    def plane_of(self, image: ImageRef, like: LayerPlane | None = None) -> LayerPlane | None:
        """None for an image that is not in this layer. Sliders that do not choose the frame are as in `like`."""
        if image.path != self.path or (image.frame or 0) >= self._count:
            return None
        positions = np.unravel_index(image.frame or 0, self._shape)
        return (like or self.plane).at(dict(zip(self._axes, positions, strict=True)))

    def read(self, image: ImageRef, **choices: Any) -> Pixels:
        """With the `channel` and `plane` of `read_image`."""
        plane = None if self.has_file else self.plane_of(image)
        return read_image(image, **choices) if plane is None else plane.in_colour(choices.get("channel")).pixels()

    def catalogue(self, folder: Path) -> Catalogue:
        frames = range(self._count) if self._count > 1 else [None]
        return Catalogue(folder, (ImageRef(self.path, frame) for frame in frames), self.read)


def time_axis(plane: LayerPlane) -> int:
    """The first of the layer's sliders that does not hold channels."""
    axes = [axis for axis in plane.other_axes if axis != plane.channel_axis]
    if not axes:
        raise ImageError(f"{plane.layer.name} has only one frame. Choose a video or a stack.")
    return axes[0]


def follow(model: Model, plane: LayerPlane, settings: DetectSettings, progress: Progress = silent) -> Followed:
    """Find the objects in every frame, with identities that last from one frame to the next."""
    axis = time_axis(plane)
    planes = [plane.at({axis: frame}) for frame in range(plane.layer.data.shape[axis])]

    def frames() -> Iterator[Pixels]:
        for done, each in enumerate(planes):
            progress("Following objects", done, len(planes))
            yield np.asarray(each.levels_for(model.settings)[0][:, :])

    return list(zip(planes, track(model, frames(), pixel_size=plane.pixel_size, **asdict(settings)), strict=True))


def show_tracks(layers: OwnLayers, model: Model, followed: Followed) -> None:
    """The landmarks of all frames as one Points layer, and the objects' paths as a Tracks layer."""
    base = followed[0][0]
    layers.clear(*findings.ALL)
    layers.lift(findings.ALL, above=base.layer)
    placed = [
        (plane, one)
        for frame, (plane, found) in enumerate(followed)
        for one in Prediction.of(ImageRef(Path(), frame), found).objects
    ]
    points = layers.put(findings.LANDMARKS, object_layers.landmark_points(placed, model.landmarks, base))
    if placed:
        layers.put(findings.TRACKS, track_paths(placed, base, time_axis(base)), below=points)
    else:
        layers.clear(findings.TRACKS)
