"""The pyramids of the training images."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ..appearance.channels import build_pyramid, count_channels, digest_of, halvings
from ..appearance.pyramid import Pyramid
from ..arrays import Floats, Pixels
from ..errors import ImageError, LabelsError
from ..progress import Progress
from .subjects import TrainingImage

FINEST_LEVEL = 256.0
_KEPT_BYTES = 1 << 30
_READERS = 4


class Gallery:
    """A pyramid of each image, as fine as its objects of `sizes` need. The first gigabyte stays in memory."""

    def __init__(
        self,
        images: Sequence[TrainingImage],
        sizes: Floats,
        mix: Floats,
        decoded: dict[int, Pixels],
        progress: Progress,
    ) -> None:
        self.images = images
        self.mix = mix  # (K, C) weights of the channels
        self.digests: list[str] = []  # of each image's pixels
        self._sizes = sizes
        self._decoded = decoded
        self._kept: dict[int, Pyramid] = {}
        shapes = []
        used = 0
        with ThreadPoolExecutor(_READERS) as pool:
            for first in range(0, len(images), 4 * _READERS):
                progress("Reading the images", first, len(images))
                batch = range(len(images))[first : first + 4 * _READERS]
                for index, (pyramid, digest) in zip(batch, pool.map(self._read, batch), strict=True):
                    self.digests.append(digest)
                    shapes.append(np.ptp(pyramid.bounds, axis=0))
                    if used < _KEPT_BYTES:
                        self._kept[index] = pyramid
                        used += pyramid.pixels.nbytes
        rows, cols = np.median(shapes, axis=0).tolist()
        self.scene = rows, cols  # the shape of a typical image

    def __getitem__(self, index: int) -> Pyramid:
        return self._kept[index] if index in self._kept else self._read(index)[0]

    @property
    def is_in_memory(self) -> bool:
        return len(self._kept) == len(self.images)

    def release(self) -> None:
        """Free the pyramids. Any that is asked for later is made again."""
        self._kept.clear()

    def _read(self, index: int) -> tuple[Pyramid, str]:
        image = self.images[index]
        pixels = self._decoded.pop(index) if index in self._decoded else read_image(image)
        try:
            pyramid = build_pyramid(pixels, self.mix, reduction=halvings(self._sizes[index] / FINEST_LEVEL))
        except ImageError as error:
            raise ImageError(f"{image.name}: {error}") from error
        return pyramid, digest_of(pixels)


def read_images(images: Sequence[TrainingImage], which: Sequence[int]) -> dict[int, Pixels]:
    """The pixels of some of the images, by index."""
    with ThreadPoolExecutor(_READERS) as pool:
        return dict(zip(which, pool.map(read_image, [images[index] for index in which]), strict=True))


def read_image(image: TrainingImage) -> Pixels:
    """The image's pixels, checked against its points."""
    pixels = image.load()
    try:
        count_channels(pixels)
    except ImageError as error:
        raise ImageError(f"{image.name}: {error}") from error
    inside = np.all((image.points > -1) & (image.points <= pixels.shape[:2]), axis=-1)
    for name, points, on_image in zip(image.instances, image.points, inside, strict=True):
        if not on_image.any() or not pixels.size:
            row, col = np.nanmean(points, axis=0)
            raise LabelsError(
                f"Object {name} of {image.name} lies around x={col:.0f}, y={row:.0f}, outside the image of "
                f"{pixels.shape[1]} x {pixels.shape[0]} pixels. Do the labels belong to this image?"
            )
    return pixels
