"""Stepping through a project's images."""

from collections.abc import Sequence

from ...labels import ImageRef
from .catalogue import Catalogue


class Route:
    """The order in which images are stepped through: a queue for those that are in it, and else the catalogue's."""

    def __init__(self, catalogue: Catalogue, queue: Sequence[ImageRef] = (), title: str = "") -> None:
        self.title = title
        self.queue = list(queue)
        self._catalogue = catalogue
        self._places = {image: place for place, image in enumerate(queue)}

    def __contains__(self, image: ImageRef) -> bool:
        return image in self._places

    def progress(self, image: ImageRef) -> str:
        """How far through a queue with a title the image is, as in "3 of 10 suggested"."""
        return (
            f"{self._places[image] + 1:,} of {len(self.queue):,} {self.title}" if self.title and image in self else ""
        )

    def neighbour(self, image: ImageRef, steps: int) -> ImageRef | None:
        """The image that many places on, or None past either end."""
        order = self.queue if image in self else self._catalogue.images
        position = steps + (self._places[image] if image in self else self._catalogue.position(image))
        return order[position] if 0 <= position < len(order) else None
