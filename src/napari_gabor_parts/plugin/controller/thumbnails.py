"""The contact sheet's small images, cut out in the background and only when they come into view."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from psygnal import Signal
from qtpy.QtGui import QImage

from ...arrays import Floats, Sliceable
from ...errors import ImageError
from ...io.images import ImageFile, open_image, read_image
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

Loader = Callable[[ImageRef], Sliceable]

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
        settings = self._workspace.models.reading_settings
        landmark = self.landmark
        shape = self.shape

        paths = [row.image.path for row in wanted.values()]
        in_order = sorted(wanted.items(), key=lambda item: (paths.index(item[1].image.path), item[1].image.frame or 0))

        def work(progress: Progress) -> None:
            with keeping_open(session.project.catalogue.read, settings) as read:
                read_once = lru_cache(1)(read)
                for key, row in in_order:
                    progress("Reading", 0, 0)
                    self.job.post(partial(self._keep, key, _cut(row, read_once, landmark, shape)))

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


def _cut(row: ReviewRow, read: Loader, landmark: int | None, shape: tuple[int, int]) -> Thumbnail:
    has_point = landmark is not None and landmark in row.instance.placed
    crop = row.crop.around(row.instance.points[landmark]) if has_point else row.crop
    try:
        return Thumbnail.cut(crop, read(row.image), shape)
    except ImageError:
        return Thumbnail(QImage(), np.full((2, 3), np.nan))


@contextmanager
def keeping_open(read: Reader, settings: TrainSettings) -> Iterator[Loader]:
    """A reader that keeps the last file open: a video is not sought for each frame, nor a slide read whole."""
    if read is not read_image or settings.plane is not None:
        yield reading_as(settings, read)
        return
    with ExitStack() as opened:

        @lru_cache(1)
        def file_at(path: Path) -> ImageFile:
            file_at.cache_clear()  # in case the next file cannot be opened
            opened.close()
            return opened.enter_context(open_image(path, channel=settings.channel))

        yield lambda image: file_at(image.path).frame(image.frame or 0).levels[0]
