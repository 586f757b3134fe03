"""Video, with exact frame numbers: frame N is the Nth image shown, however it is reached.

Packets are listed, since rates and counts in headers are often wrong. A packet's serial is its place in stored order.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.frame import PictureType

from ...arrays import Pixels
from ..stamps import Stamp
from .header import PixelSize
from .stack import Stack

_ORIENTATIONS = (1, 8, 3, 6)  # the EXIF orientation for each number of anticlockwise quarter turns
# These state their length, and start with a whole frame.
_FINITE_FORMATS = {"mov", "avi", "matroska"}
_BARE_STREAMS = {"h264", "hevc", "mpegvideo"}
_FORMATS = {*_FINITE_FORMATS, *_BARE_STREAMS, "mpeg", "mpegts", "asf", "flv", "mxf"}
_PREDICTED = (PictureType.P, PictureType.B)
# A video is cut short if it ends this fraction of a frame before its stated duration.
_SHORTFALL = 0.9
# Seconds that an audio codec's delay and last packet may add to a file's stated length.
_AUDIO_SLACK = 0.3


class _Packet(NamedTuple):
    """One stored frame or field. Its times are in the stream's ticks."""

    position: int | None
    size: int
    shown_at: int | None
    decoded_at: int | None
    is_key: bool
    is_shown: bool

    @property
    def identity(self) -> tuple[int | None, ...]:
        return self.position, self.size, self.shown_at


@dataclass(frozen=True)
class _Index:
    """Which packet is which frame."""

    numbers: dict[int, int]  # the frame number of each serial that has one
    seconds: list[float] | None  # each frame's time, if the file states it
    keys: dict[int, _Packet]  # by serial, the key frames that can be recognised after seeking
    seeks_by_position: bool  # whether the container has no table of times to seek by
    rotation: float  # degrees by which a player rotates it anticlockwise
    is_cut_short: bool

    @cached_property
    def key_serials(self) -> dict[tuple[int | None, ...], int]:
        return {packet.identity: serial for serial, packet in self.keys.items()}


def _open_container(path: Path) -> Any:
    """Only as a video format: a playlist under a video's name must not send FFmpeg to other files or the network."""
    return av.open(str(path.absolute()), options={"format_whitelist": ",".join(_FORMATS)})


def _describe(packet: Any) -> _Packet:
    return _Packet(packet.pos, packet.size, packet.pts, packet.dts, packet.is_keyframe, not packet.is_discard)


def _decode(packets: Iterator[Any], serial: int = 0) -> Iterator[tuple[int, Any]]:
    """Each frame after its serial, in the order shown. A packet that the decoder refuses gives None at once."""
    for packet in packets:
        if packet.size:
            packet.pts = serial  # The decoder hands this on to the frame.
            serial += 1
        try:
            yield from ((frame.pts, frame) for frame in packet.decode())
        except av.InvalidDataError:
            yield serial - 1, None


@lru_cache(maxsize=8)
def _index(path: Path, stamp: Stamp) -> _Index:
    """List a video's frames. The `stamp` only keeps the cache fresh."""
    with _open_container(path) as container:
        if not container.streams.video:
            raise ValueError("it holds no video")
        packets, is_cut_short = _list_packets(container)
        formats = set(container.format.name.split(","))
        tick = float(container.streams.video[0].time_base)
    with _open_container(path) as container:
        codec = container.streams.video[0].codec_context
        decoded = ((serial, frame) for serial, frame in _decode(container.demux(video=0)) if frame is not None)
        first_serial, first = next(decoded, (0, None))
        if first is None:
            raise ValueError("none of its frames can be decoded")
        is_reordered = codec.has_b_frames
        may_store_fields = codec.name == "h264" and first.interlaced_frame
        rate = codec.framerate

    shown = None if may_store_fields else _order_by_stamps(packets, is_reordered)
    if shown is None:
        with _open_container(path) as container:
            serials = dict.fromkeys(serial for serial, _ in _decode(container.demux(video=0)))
        shown = [serial for serial in serials if serial in range(len(packets))]
    if not formats & _FINITE_FORMATS and first_serial in shown:
        shown = shown[shown.index(first_serial) :]  # A recording may start between two key frames.
    stamps = None if formats & _BARE_STREAMS else _sorted_stamps([packets[serial] for serial in shown])
    if is_reordered and is_cut_short and stamps and (last := packets[-1].decoded_at) is not None:
        # A frame that is shown after the last one decoded may have lost frames before it.
        shown = shown[: max(bisect_right(stamps, last), 1)]

    seconds = None
    if stamps:
        seconds = [(shown_at - stamps[0]) * tick for shown_at in stamps[: len(shown)]]
    elif rate:
        seconds = [float(number / rate) for number in range(len(shown))]
    keys = {serial: packets[serial] for serial in shown if packets[serial].is_key}
    repeats = Counter(packet.identity for packet in keys.values())
    return _Index(
        numbers={serial: number for number, serial in enumerate(shown)},
        seconds=seconds,
        keys={serial: key for serial, key in keys.items() if key.position is not None and repeats[key.identity] == 1},
        seeks_by_position=bool(formats & {*_BARE_STREAMS, "mpeg", "mpegts"}),
        rotation=first.rotation,
        is_cut_short=is_cut_short,
    )


def _order_by_stamps(packets: list[_Packet], is_reordered: bool) -> list[int] | None:
    """The serials in the order shown, or None if only decoding can tell it."""
    stored = [serial for serial, packet in enumerate(packets) if packet.is_shown]
    if not is_reordered:
        return stored
    stamps = _sorted_stamps([packets[serial] for serial in stored])
    if stamps is None or len(set(stamps)) < len(stamps):
        return None
    shown = sorted(stored, key=lambda serial: packets[serial].shown_at or 0)
    return None if shown == stored else shown  # AVI stamps frames in the order stored.


def _sorted_stamps(packets: list[_Packet]) -> list[int] | None:
    """None if some are missing, or if the clock goes back, as it does where recordings were joined."""
    stamps = [packet.shown_at for packet in packets if packet.shown_at is not None]
    clock = [packet.decoded_at for packet in packets if packet.is_key and packet.decoded_at is not None]
    return sorted(stamps) if len(stamps) == len(packets) and clock == sorted(clock) else None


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
            packets.append(_describe(packet))
            is_torn = packet.is_corrupt
            lacks_duration = not packet.duration
    if is_torn:
        packets.pop()
    if not any(packet.is_shown for packet in packets):
        raise ValueError("it holds no whole frame")
    stamps = _sorted_stamps(packets)
    if is_torn or not stamps or _FINITE_FORMATS.isdisjoint(container.format.name.split(",")):
        return packets, is_torn

    longest_frame = np.diff(stamps).max(initial=1) * float(video.time_base)
    # FFmpeg shortens an AVI's duration to suit the file's size, but not its count of frames.
    ticks = video.frames if container.format.name == "avi" else video.duration
    if ticks:
        shortfall = float(ticks * video.time_base) - ends[video.index]
    else:
        shortfall = (container.duration or 0) / av.time_base - max(ends.values()) - _AUDIO_SLACK * (len(ends) > 1)
    return packets, bool(shortfall > longest_frame * (_SHORTFALL + lacks_duration))


def open_stacks(path: Path, resources: ExitStack) -> list[Stack]:
    index = _index(path, Stamp.of(path))
    video = resources.enter_context(closing(_Video(path, index)))
    size = PixelSize(aspect=video.pixel_aspect)
    tag = _ORIENTATIONS[round(index.rotation / 90) % 4]
    return [
        Stack([video], "TYXS", times=index.seconds, pixel_size=size, orientation=tag, is_cut_short=index.is_cut_short)
    ]


class _Video:
    """A (frames, rows, cols, 3) array. It decodes onwards where it can, and seeks where it must."""

    _number: int  # of the frame last decoded
    _frame: Any

    def __init__(self, path: Path, index: _Index) -> None:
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
        if not self._advance(wanted):
            raise ValueError(f"frame {wanted} is damaged")
        return self._pixels()[key[1:]]

    def _advance(self, number: int) -> bool:
        """Decode onwards to a frame, and tell whether it is intact."""
        while self._number < number:
            self._number, self._frame = next(self._frames, (self.shape[0], None))
        return self._number == number and self._frame is not None

    def _open(self) -> None:
        self._container = _open_container(self._path)
        self._start_at(self._container.demux(video=0), 0)

    def _start_at(self, packets: Iterator[Any], serial: int) -> None:
        self._frames = _numbered(_decode(packets, serial), self._index)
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
                packet = next((packet for packet in packets if _describe(packet).identity in serials), None)
                if packet is not None and (serial := serials[_describe(packet).identity]) <= self._keys[start]:
                    self._start_at(chain([packet], packets), serial)
                    if self._advance(self._index.numbers[serial]) and self._frame.pict_type not in _PREDICTED:
                        return True
                    # With intra refresh, as in live streams, even a key frame builds on earlier frames.
                    self._keys = []
                    break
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


def _numbered(decoded: Iterator[tuple[int, Any]], index: _Index) -> Iterator[tuple[int, Any]]:
    """Each frame after its number. It is None from a corrupt or lost frame to the next key, as those build on it."""
    damaged: list[int] = []
    for serial, frame in decoded:
        if frame is not None and (frame.key_frame or serial in index.keys):
            damaged = [later for later in damaged if later > serial]
        if frame is None or frame.is_corrupt:
            damaged.append(serial)
        if frame is not None and serial in index.numbers:
            yield index.numbers[serial], frame if all(later > serial for later in damaged) else None
