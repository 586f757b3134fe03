"""The contact sheet's small images, cut out in the background and only when they come into view."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import NamedTuple

import numpy as np
from psygnal import Signal
from qtpy.QtGui import QImage

from ...arrays import Floats, Sliceable
from ...errors import ImageError
from ...io.images import open_image, read_image
from ...labels import ImageRef
from ...places import bounds
from ...progress import Progress
from ...review import ReviewRow
from ...review.crops import Crop
from ...settings import TrainSettings
from ..canvas.overlay import as_qimage
from ..state.catalogue import Reader, reading_as
from .jobs import BackgroundJob
from .workspace import Workspace

_MOST_KEPT = 2000


class Thumbnail(NamedTuple):
    """An `image`, which is null if the file cannot be read, and the (2, 3) map to its pixels from the file's."""

    image: QImage
    to_thumbnail: Floats

    @classmethod
    def cut(cls, crop: Crop, pixels: Sliceable, shape: tuple[int, int]) -> "Thumbnail":
        levels, to_thumbnail = crop.thumbnail(pixels, shape)
        return cls(as_qimage(levels), to_thumbnail)

    def place(self, points: Floats) -> Floats:
        """Points of the file as (row, col) from the thumbnail's top-left corner."""
        return points @ self.to_thumbnail[:, :2].T + self.to_thumbnail[:, 2] + 0.5


class Thumbnails:
    """Of whole objects, or of the surroundings of one `landmark`, each of this `shape` in pixels."""

    arrived = Signal()

    def __init__(self, workspace: Workspace) -> None:
        self.job = BackgroundJob(workspace)
        self.landmark: int | None = None
        self.shape = (1, 1)
        self._workspace = workspace
        self._kept: dict[object, Thumbnail] = {}
        self._asked: set[object] = set()
        workspace.session_changed.connect(self._forget)

    def of(self, row: ReviewRow) -> Thumbnail | None:
        """None until `fetch` has read it."""
        return self._kept.get(self._key(row))

    def fetch(self, rows: Sequence[ReviewRow]) -> None:
        """Cut out those that are missing, and give up any others that are under way."""
        wanted = {self._key(row): row for row in rows if self.of(row) is None}
        session = self._workspace.session
        if session is None or not wanted or (self.job.running and wanted.keys() <= self._asked):
            return
        self._asked = set(wanted)
        models = self._workspace.models
        settings = models.train_settings if models.current is None else models.current.settings
        read = session.project.catalogue.read
        landmark = self.landmark
        shape = self.shape

        def work(progress: Progress) -> None:
            for image, pixels in _each_image([row.image for row in wanted.values()], read, settings):
                progress("Reading", 0, 0)
                for key, row in wanted.items():
                    if row.image == image:
                        self.job.post(partial(self._keep, key, _cut(row, pixels, landmark, shape)))

        self.job.start("Reading", work)

    def _forget(self) -> None:
        self.job.cancel()
        self._kept.clear()

    def _key(self, row: ReviewRow) -> object:
        place = np.concatenate([row.instance.points, bounds(row.instance)])
        return row.image, place.tobytes(), self.landmark, self.shape

    def _keep(self, key: object, thumbnail: Thumbnail) -> None:
        self._kept[key] = thumbnail
        if len(self._kept) > _MOST_KEPT:
            del self._kept[next(iter(self._kept))]
        self.arrived.emit()


def _cut(row: ReviewRow, pixels: Sliceable | None, landmark: int | None, shape: tuple[int, int]) -> Thumbnail:
    if pixels is not None:
        with suppress(ImageError):
            has_point = landmark is not None and landmark in row.instance.placed
            crop = row.crop.around(row.instance.points[landmark]) if has_point else row.crop
            return Thumbnail.cut(crop, pixels, shape)
    return Thumbnail(QImage(), np.full((2, 3), np.nan))


def _each_image(
    images: Sequence[ImageRef], read: Reader, settings: TrainSettings
) -> Iterator[tuple[ImageRef, Sliceable | None]]:
    """A video is opened once and read in order, and a slide only where it is cut. None for what cannot be read."""
    for path in dict.fromkeys(image.path for image in images):
        waiting = sorted({image for image in images if image.path == path}, key=lambda image: -(image.frame or 0))
        with suppress(ImageError), ExitStack() as opened:
            is_plain = read is read_image and settings.plane is None
            file = opened.enter_context(open_image(path, channel=settings.channel)) if is_plain else None
            while waiting:
                image = waiting[-1]
                yield image, file.frame(image.frame or 0).levels[0] if file else reading_as(settings, read)(image)
                waiting.pop()
        yield from ((image, None) for image in waiting)
