"""A label file being written, and what several writers say of the labels."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ...arrays import Floats
from ...labels import ImageRef, Instance, Labels
from ..image_names import name_in
from .draft import YAxis
from .labelled_images import Headers

# Of the squared misfit of two shapes of size 1: what counts as real, and the share that flipping may leave.
_REAL_MISFIT = 0.02
_LEFT_BY_FLIPPING = 0.25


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


def mirror_notes(labels: Labels) -> Iterator[str]:
    """A note if some objects are clearly mirror images of the rest."""
    if not labels.instances or not labels.landmarks:
        return
    shapes = np.array([instance.points for instance in labels.instances]) @ (1, 1j)
    fullest = shapes[np.isfinite(shapes).sum(axis=1).argmax()]
    pairs = np.ma.masked_invalid([shapes + 0 * fullest, fullest + 0 * shapes])  # the landmarks that both have
    own, other = (pairs - pairs.mean(axis=2, keepdims=True)).filled(0)
    sizes = np.maximum((abs(own) ** 2).sum(axis=1) * (abs(other) ** 2).sum(axis=1), 1e-12)
    misfits = 1 - abs((own * np.array([other.conj(), other])).sum(axis=2)) ** 2 / sizes  # as it lies, and flipped
    of_each_hand = ((misfits > _REAL_MISFIT) & (misfits[::-1] < _LEFT_BY_FLIPPING * misfits)).sum(axis=1)
    if fewer := of_each_hand.min():
        yield f"some objects are mirror images of the rest; reflect them before a Procrustes fit ({fewer:,})"
