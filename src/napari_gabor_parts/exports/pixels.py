"""The pixels behind the objects, for the exports that need them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Sliceable, finite_mean
from ..errors import ImageError
from ..io.images import ImageFile, Loader, Plane, open_image, short_name
from ..labels import ImageRef, Instance, Labels
from ..progress import Progress
from ..specimens import holds_object
from ..specimens.columns import some_of
from .regions import region


@dataclass(frozen=True, eq=False)
class ImagePixels:
    """One image with all its channels. A slide is read only where it is sliced."""

    pixels: Sliceable
    channel_names: Sequence[str] = ()


class PixelReader(ExitStack):
    """Opens one file at a time, and keeps the last image, since objects come image by image.

    Attributes
    ----------
    errors : dict of ImageRef to ImageError
        Of the images that `each` passed over.
    """

    def __init__(self, plane: Plane = None, load: Loader | None = None) -> None:
        super().__init__()
        self._plane = plane
        self._load = load
        self._file: ImageFile | None = None
        self._last: dict[tuple[ImageRef, int | None], ImagePixels] = {}
        self.errors: dict[ImageRef, ImageError] = {}

    @property
    def notes(self) -> list[str]:
        names = [short_name(image.path) for image in self.errors]
        return [f"images whose pixels cannot be read: {some_of(names)}"] if names else []

    def of(self, instance: Instance) -> ImagePixels:
        """An object's image, in the focal plane that it was found in. It can be read until the next is asked for."""
        stated = instance.columns.get("plane", "")
        place = (instance.image, int(stated) if stated.isdecimal() else None)
        if place not in self._last:
            self._last.clear()
            self._last[place] = self._read(*place)
        return self._last[place]

    def each(
        self, labels: Labels, indices: Sequence[int], stage: str, progress: Progress
    ) -> Iterator[tuple[int, ImagePixels]]:
        """Those of the objects at `indices` whose images can be read, with them. It is an error if none can."""
        ranked = sorted(
            indices, key=lambda at: (labels.instances[at].image.path, labels.instances[at].image.frame or 0)
        )
        images = [labels.instances[at].image for at in ranked]
        for done, (at, image) in enumerate(zip(ranked, images, strict=True)):
            progress(stage, done, len(ranked))
            try:
                if image not in self.errors:
                    yield at, self.of(labels.instances[at])
            except ImageError as error:
                self.errors[image] = error
        if images and all(image in self.errors for image in images):
            raise self.errors[images[0]]

    def _read(self, image: ImageRef, plane: int | None) -> ImagePixels:
        if self._load is not None:
            return ImagePixels(self._load(image))
        if self._file is None or self._file.path != image.path:
            self._file = None
            self.close()
            self._file = self.enter_context(open_image(image.path, plane=self._plane))
        number = image.frame or 0
        if plane is not None and self._file.depth(number) > 1:
            frame = self._file.focal_plane(number, plane)
        else:
            frame = self._file.frame(number)
        return ImagePixels(frame.levels[0], self._file.stacks[0].channel_names)


def mean_intensities(labels: Labels, reader: PixelReader, width: float | None, progress: Progress) -> dict[str, Floats]:
    """(N,) the mean stored value within each object, by a heading with the channel's name or number."""
    means: dict[str, Floats] = defaultdict(lambda: np.full(len(labels.instances), np.nan))
    objects = [at for at, instance in enumerate(labels.instances) if holds_object(instance)]
    for at, image in reader.each(labels, objects, "Measuring intensities", progress):
        window, mask = region(labels.instances[at], labels.landmarks, image.pixels.shape, width)
        if mask.any():
            values = finite_mean(np.atleast_3d(image.pixels[window])[mask].astype(float), axis=0)
            is_named = len(set(filter(None, image.channel_names))) == len(image.channel_names) == len(values)
            for name, value in zip(image.channel_names if is_named else range(len(values)), values, strict=True):
                means[f"mean_{name}"][at] = value
    return dict(means)
