"""Video, with exact frame numbers: frame N is the Nth picture shown, however it is reached."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from ...arrays import Pixels
from .header import PixelSize
from .stack import Stack

# The EXIF orientation for each number of anticlockwise quarter turns.
_ORIENTATIONS = (1, 8, 3, 6)
# Other containers state no length, and FFmpeg guesses one.
_STATE_THEIR_LENGTH = {"mov", "avi", "matroska"}
# A video lacks frames if it ends this share of a frame before it says.
_SHORTFALL = 0.9
# Seconds by which a sound track may outlast the start of its last packet.
_SOUND_PACKET = 0.1


def open_stacks(path: Path, resources: ExitStack) -> list[Stack]:
    """Open a video and list its frames, without decoding them."""
    status = path.stat()
    index = _index(path, status.st_size, status.st_mtime_ns)
    video = resources.enter_context(closing(_Video(path, index)))
    return [
        Stack(
            [video],
            "TYXS",
            times=index.seconds,
            pixel_size=PixelSize(aspect=video.pixel_aspect),
            orientation=index.orientation,
            is_cut_short=index.is_cut_short,
        )
    ]


def _open(path: Path) -> Any:
    # A playlist under a video's name must not send FFmpeg to other files or to the network.
    return av.open(str(path.absolute()), options={"format_whitelist": "mov,avi,matroska,mpeg,mpegts,asf"})


class _Packet(NamedTuple):
    """One stored frame. Its times are in the stream's ticks."""

    position: int | None
    shown_at: int
    decoded_at: int
    is_key: bool
    is_shown: bool


_Serials = Mapping[tuple[int | None, int], int]
"""Each packet's place in the order stored, by its position and timestamp. A timestamp alone may repeat."""


@dataclass(frozen=True)
class _Index:
    """The frame `numbers` of the serials, each frame's time, and the frames that seeking reaches with their times."""

    serials: _Serials
    numbers: dict[int, int]
    seconds: list[float]
    keys: list[int]
    key_times: list[int]
    orientation: int
    is_cut_short: bool


@lru_cache(maxsize=8)
def _index(path: Path, size: int, modified: int) -> _Index:
    """List the packets, since frame rates and counts in headers are often wrong."""
    with _open(path) as container:
        if not container.streams.video:
            raise ValueError("it holds no video")
        packets, is_cut_short = _list_packets(container)
        stream = container.streams.video[0]
        tick = float(stream.time_base)
        is_reordered = stream.codec_context.has_b_frames
    serials = {(packet.position, packet.shown_at): serial for serial, packet in enumerate(packets)}
    stored = [serial for serial, packet in enumerate(packets) if packet.is_shown]
    shown = sorted(stored, key=lambda serial: packets[serial].shown_at)
    stamps = [packets[serial].shown_at for serial in shown]
    with _open(path) as container:
        rotation = next((frame.rotation for frame in _decode(container, serials)), 0)
    if is_reordered and (shown == stored or len(set(stamps)) < len(stamps)):
        # AVI stamps frames in the order stored, and equal stamps have no order, so only decoding tells.
        with _open(path) as container:
            shown = [frame.pts for frame in _decode(container, serials)]
    if is_reordered and is_cut_short:
        # A frame that is shown after the last one decoded may have lost frames before it.
        shown = shown[: max(bisect_right(stamps, packets[-1].decoded_at), 1)]
    numbers = {serial: number for number, serial in enumerate(shown)}
    repeats = Counter(packet.decoded_at for packet in packets)
    keys = [serial for serial in shown if packets[serial].is_key and repeats[packets[serial].decoded_at] == 1]
    return _Index(
        serials,
        numbers,
        seconds=[(stamp - stamps[0]) * tick for stamp in stamps[: len(shown)]],
        keys=[numbers[serial] for serial in keys],
        key_times=[packets[serial].decoded_at for serial in keys],
        orientation=_ORIENTATIONS[round(rotation / 90) % 4],
        is_cut_short=is_cut_short,
    )


def _list_packets(container: Any) -> tuple[list[_Packet], bool]:
    """The whole packets of the video, and whether more should follow."""
    video = container.streams.video[0]
    packets = []
    ends: dict[int, float] = {}
    is_torn = False
    lacks_duration = False
    for packet in container.demux():
        if packet.size and packet.pts is not None:
            end = float((packet.pts + (packet.duration or 0)) * packet.time_base)
            ends[packet.stream.index] = max(end, ends.get(packet.stream.index, end))
        if packet.size and packet.stream.index == video.index:
            if packet.pts is None:
                raise ValueError("its frames have no timestamps")
            decoded_at = packet.pts if packet.dts is None else packet.dts
            packets.append(_Packet(packet.pos, packet.pts, decoded_at, packet.is_keyframe, not packet.is_discard))
            is_torn = packet.is_corrupt
            lacks_duration = not packet.duration
    if is_torn:
        packets.pop()
    if not any(packet.is_shown for packet in packets):
        raise ValueError("it holds no whole frame")
    if is_torn or _STATE_THEIR_LENGTH.isdisjoint(container.format.name.split(",")):
        return packets, is_torn

    longest_frame = np.diff(sorted(packet.shown_at for packet in packets)).max(initial=1) * float(video.time_base)
    # FFmpeg shortens an AVI's duration to suit the file's size, but not its count of frames.
    ticks = video.frames if container.format.name == "avi" else video.duration
    if ticks:
        shortfall = float(ticks * video.time_base) - ends[video.index]
    else:
        shortfall = (container.duration or 0) / av.time_base - max(ends.values()) - _SOUND_PACKET * (len(ends) > 1)
    return packets, bool(shortfall > longest_frame * (_SHORTFALL + lacks_duration))


def _decode(container: Any, serials: _Serials) -> Iterator[Any]:
    """Frames in the order shown, each with its packet's serial in place of its timestamp."""
    for packet in container.demux(video=0):
        if packet.size:
            packet.pts = serials.get((packet.pos, packet.pts))
        if not packet.size or packet.pts is not None:
            with suppress(av.InvalidDataError):  # the frames after a damaged one may be sound
                yield from packet.decode()


class _Video:
    """A (frames, rows, cols, 3) array. It decodes onwards where it can, and seeks where it must."""

    def __init__(self, path: Path, index: _Index) -> None:
        self._path = path
        self._index = index
        self._container = _open(path)
        self._decoded = _decode(self._container, index.serials)
        self._number = -1
        self._frame: Any = None
        stream = self._container.streams.video[0]
        components = stream.format.components if stream.format else ()
        self.dtype = np.dtype(np.uint16 if any(component.bits > 8 for component in components) else np.uint8)
        self.shape = (len(index.seconds), stream.height, stream.width, 3)
        self.pixel_aspect = float(1 / (stream.sample_aspect_ratio or 1))

    def close(self) -> None:
        self._container.close()

    def __getitem__(self, key: Any) -> Pixels:
        wanted = key[0]
        start = bisect_right(self._index.keys, wanted) - 1
        if self._number > wanted or (start >= 0 and self._number < self._index.keys[start] - 1):
            self._restart(start)
        while self._number < wanted:
            self._frame = next(self._decoded, None)
            self._number = self.shape[0] if self._frame is None else self._index.numbers.get(self._frame.pts, -1)
        if self._number != wanted:
            raise ValueError(f"frame {wanted} is damaged")
        return self._pixels()[key[1:]]

    def _restart(self, start: int) -> None:
        """Go to one of the index's keys or, for -1, to the beginning."""
        if start < 0:
            self._container.close()
            self._container = _open(self._path)
        else:
            self._container.seek(self._index.key_times[start], stream=self._container.streams.video[0])
        self._decoded = _decode(self._container, self._index.serials)
        self._number = -1

    def _pixels(self) -> Pixels:
        if self.dtype == np.uint8:
            return self._frame.to_ndarray(format="rgb24")
        if len(self._frame.format.components) == 1:  # conversion to RGB would round the values
            return np.repeat(self._frame.to_ndarray(format="gray16le")[..., None], 3, axis=2)
        return self._frame.to_ndarray(format="rgb48le")
