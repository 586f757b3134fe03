"""A label file being written."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ...arrays import Floats
from ...labels import ImageRef, Instance
from ..image_names import name_in
from .draft import YAxis
from .pictures import Headers


@dataclass(frozen=True)
class Target:
    """Where a writer puts its file, and its `notes` on what the user should know of it.

    `path` is a scratch file with the final file's folder and suffix. `need_images` is as in `read_labels`.
    """

    path: Path
    y_axis: YAxis | None = None
    notes: list[str] = field(default_factory=list)
    headers: Headers = field(default_factory=Headers)
    need_images: bool = True

    def name(self, image: ImageRef) -> str:
        """The image's name, for a format with no place for a frame: frame 7 is "clip.mp4#7"."""
        name = name_in(self.path.parent, image.path)
        return name if image.frame is None else f"{name}#{image.frame}"


def box_of(instance: Instance) -> Floats:
    """The object's own box or else that of its points, for the formats that must have one."""
    if instance.box is not None:
        return instance.box
    points = np.concatenate([instance.points, *(trace.points for trace in instance.traces.values())])
    return np.array([np.nanmin(points, axis=0), np.nanmax(points, axis=0)])
