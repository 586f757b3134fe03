"""Video, with exact frame numbers: frame N is the Nth image shown, however it is reached."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np

from ...arrays import Pixels
from ..stamps import Stamp
from .header import PixelSize
from .stack import Stack
from .video_index import VideoIndex, decode, describe, index_video, open_container

# The EXIF orientation for each number of anticlockwise quarter turns.
_ORIENTATIONS = (1, 8, 3, 6)


def open_stacks(path: Path, resources: ExitStack) -> list[Stack]:
    """Open a video and list its frames."""
    index = index_video(path, Stamp.of(path))
    video = resources.enter_context(closing(_Video(path, index)))
    return [
        Stack(
            [video],
            "TYXS",
            times=index.seconds,
            pixel_size=PixelSize(aspect=video.pixel_aspect),
            orientation=_ORIENTATIONS[round(index.rotation / 90) % 4],
            is_cut_short=index.is_cut_short,
        )
    ]


class _Video:
    """A (frames, rows, cols, 3) array. It decodes onwards where it can, and seeks where it must."""

    _number: int  # of the frame last decoded
    _frame: Any

    def __init__(self, path: Path, index: VideoIndex) -> None:
        self._path = path
        self._index = index
        self._open()
        stream = self._container.streams.video[0]
        codec = stream.codec_context
        components = codec.format.components if codec.format else ()
        self.dtype = np.dtype(np.uint16 if any(component.bits > 8 for component in components) else np.uint8)
        self.shape = (len(index.numbers), codec.height, codec.width, 3)
        self.pixel_aspect = float(1 / (stream.sample_aspect_ratio or 1))
        self._keys = list(index.keys)

    def close(self) -> None:
        self._container.close()

    def __getitem__(self, key: Any) -> Pixels:
        wanted = key[0]
        numbers = self._index.numbers
        start = bisect_right(self._keys, wanted, key=numbers.__getitem__) - 1
        is_far = start > 0 and self._number < numbers[self._keys[start]] - 1
        if (self._number > wanted or is_far) and not self._seek(start):
            self.close()
            self._open()
        while self._number < wanted:
            self._number, self._frame = next(self._frames, (self.shape[0], None))
        if self._number != wanted or self._frame is None:
            raise ValueError(f"frame {wanted} is damaged")
        return self._pixels()[key[1:]]

    def _open(self) -> None:
        self._container = open_container(self._path)
        self._start_at(self._container.demux(video=0), 0)

    def _start_at(self, packets: Iterator[Any], serial: int) -> None:
        self._frames = _numbered(decode(packets, serial), self._index)
        self._number = -1
        self._frame = None

    def _seek(self, start: int) -> bool:
        """Go to a key frame, or to one before it. Demuxers may overshoot, so the packet reached is checked."""
        if start <= 0:
            return False
        if self._number < 0:
            next(self._frames, None)  # Only the first packet may say how the rest are to be decoded.
        serials = self._index.key_serials
        for aim in (start, start - 1):
            with suppress(av.FFmpegError):
                self._jump(self._keys[aim])
                packets = self._container.demux(video=0)
                packet = next((packet for packet in packets if describe(packet).identity in serials), None)
                if packet is not None and (serial := serials[describe(packet).identity]) <= self._keys[start]:
                    self._start_at(chain([packet], packets), serial)
                    return True
        return False

    def _jump(self, serial: int) -> None:
        key = self._index.keys[serial]
        stream = self._container.streams.video[0]
        if self._index.seeks_by_position:
            self._container.seek(key.position, stream=stream, unsupported_byte_offset=True)
        else:
            self._container.seek(key.decoded_at or key.shown_at or 0, stream=stream)

    def _pixels(self) -> Pixels:
        if self.dtype == np.uint8:
            return self._frame.to_ndarray(format="rgb24")
        if len(self._frame.format.components) == 1:  # conversion to RGB would round the values
            return np.repeat(self._frame.to_ndarray(format="gray16le")[..., None], 3, axis=2)
        return self._frame.to_ndarray(format="rgb48le")


def _numbered(decoded: Iterator[tuple[int, Any]], index: VideoIndex) -> Iterator[tuple[int, Any]]:
    """Each frame after its number. It is None from a corrupt or lost frame to the next key, as those build on it."""
    damaged: list[int] = []
    for serial, frame in decoded:
        if frame is not None and (frame.key_frame or serial in index.keys):
            damaged = [later for later in damaged if later > serial]
        if frame is None or frame.is_corrupt:
            damaged.append(serial)
        if frame is not None and serial in index.numbers:
            yield index.numbers[serial], frame if all(later > serial for later in damaged) else None
