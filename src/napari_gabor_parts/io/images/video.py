"""Video, with exact frame numbers: frame N is the Nth picture shown, however it is reached."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Pixels
from ...errors import ImageError
from .header import PixelSize
from .stack import Stack

# The EXIF orientation for each number of anticlockwise quarter turns.
_ORIENTATIONS = (1, 8, 3, 6)


def open_stacks(path: Path, resources: ExitStack) -> list[Stack]:
    """Open a video and list its frames, without decoding them."""
    container = resources.enter_context(_open(path))
    status = path.stat()
    index = _index(path, status.st_size, status.st_mtime_ns)
    # FFmpeg gives a pixel's width over its height.
    pixel_size = PixelSize(aspect=float(1 / (container.streams.video[0].sample_aspect_ratio or 1)))
    video = _Video(container, index)
    return [Stack([video], "TYXS", times=index.seconds, pixel_size=pixel_size, orientation=index.orientation)]


def _open(path: Path) -> Any:
    try:
        import av
    except ImportError:
        raise ImageError(f"Reading {path} needs PyAV: pip install av") from None
    # A playlist under a video's name must not send FFmpeg to other files or to the network.
    return av.open(str(path.absolute()), options={"format_whitelist": "mov,avi,matroska,mpeg,mpegts,asf"})


@dataclass(frozen=True)
class _Index:
    """The frame number of each timestamp, each frame's time, and each key frame's number and place."""

    numbers: dict[int, int]
    seconds: list[float]
    keys: list[int]
    places: list[int]
    orientation: int


@lru_cache(maxsize=8)
def _index(path: Path, size: int, modified: int) -> _Index:
    """List the packets, since frame rates and counts in headers are often wrong."""
    with _open(path) as container:
        if not container.streams.video:
            raise ValueError("it holds no video")
        stream = container.streams.video[0]
        stored, places = [], {}
        for packet in container.demux(stream):
            if packet.size and packet.is_keyframe:
                places[packet.pts] = packet.pts if packet.dts is None else packet.dts
            if packet.size and not packet.is_discard:
                stored.append(packet.pts)
        if not places or not stored or None in stored:
            raise ValueError("its frames have no timestamps")
        shown = stamps = sorted(stored)
        if stream.codec_context.has_b_frames and stored == stamps:
            # AVI stamps frames in the order stored, so only decoding tells the order shown.
            container.seek(min(places.values()), stream=stream)
            shown = [frame.pts for frame in _decode(container)]
        tick = float(stream.time_base)
        container.seek(min(places.values()), stream=stream)
        rotation = next((frame.rotation for frame in _decode(container)), 0)
    numbers = {stamp: number for number, stamp in enumerate(shown)}
    seconds = [(stamp - stamps[0]) * tick for stamp in stamps[: len(shown)]]
    keys = [numbers.get(stamp, 0 if stamp < stamps[0] else len(shown)) for stamp in places]
    return _Index(numbers, seconds, keys, list(places.values()), _ORIENTATIONS[round(rotation / 90) % 4])


def _decode(container: Any) -> Iterator[Any]:
    import av

    for packet in container.demux(video=0):
        with suppress(av.InvalidDataError):  # the frames after a damaged one may be sound
            yield from packet.decode()


class _Video:
    """A (frames, rows, cols, 3) array. It decodes onwards where it can, and seeks where it must."""

    dtype = np.dtype(np.uint8)

    def __init__(self, container: Any, index: _Index) -> None:
        self._container, self._stream, self._index = container, container.streams.video[0], index
        codec = self._stream.codec_context
        self.shape = (len(index.seconds), codec.height, codec.width, 3)
        self._decoded: Iterator[Any] = iter(())
        self._number = -1
        self._frame: Any = None

    def __getitem__(self, key: Any) -> Pixels:
        wanted, index = key[0], self._index
        start = max(bisect_right(index.keys, wanted) - 1, 0)
        if self._frame is None or not index.keys[start] - 1 <= self._number <= wanted:
            self._container.seek(index.places[start], stream=self._stream)
            self._decoded, self._number = _decode(self._container), -1
        while self._number < wanted:
            self._frame = next(self._decoded, None)
            self._number = self.shape[0] if self._frame is None else index.numbers.get(self._frame.pts, -1)
        if self._number != wanted:
            raise ValueError(f"frame {wanted} is damaged")
        return self._frame.to_ndarray(format="rgb24")[key[1:]]
