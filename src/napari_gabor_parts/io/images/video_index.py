"""Which of a video's packets is which frame. Packets are listed, since rates and counts in headers are often wrong."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from ..stamps import Stamp

# These state their length, and start with a whole frame.
_FINITE_FORMATS = {"mov", "avi", "matroska"}
_BARE_STREAMS = {"h264", "hevc", "mpegvideo"}
_FORMATS = {*_FINITE_FORMATS, *_BARE_STREAMS, "mpeg", "mpegts", "asf", "flv", "mxf"}
# A video lacks frames if it ends this share of a frame before it says.
_SHORTFALL = 0.9
# Seconds that a sound codec's delay and last packet may add to a file's stated length.
_SOUND_SLACK = 0.3


class Packet(NamedTuple):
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
class VideoIndex:
    """A packet's serial is its place in the order stored, and a frame's number is its place in the order shown.

    Attributes
    ----------
    numbers : dict
        The frame number of each serial that has one.
    seconds : list of float, optional
        Each frame's time, if the file states it.
    keys : dict
        By serial, the key frames that can be recognised after seeking.
    seeks_by_position : bool
        Whether the container has no table of times to seek by.
    rotation : float
        Degrees by which a player turns it anticlockwise.
    """

    numbers: dict[int, int]
    seconds: list[float] | None
    keys: dict[int, Packet]
    seeks_by_position: bool
    rotation: float
    is_cut_short: bool

    @cached_property
    def key_serials(self) -> dict[tuple[int | None, ...], int]:
        return {packet.identity: serial for serial, packet in self.keys.items()}


def open_container(path: Path) -> Any:
    """Only as a video format: a playlist under a video's name must not send FFmpeg to other files or the network."""
    return av.open(str(path.absolute()), options={"format_whitelist": ",".join(_FORMATS)})


def describe(packet: Any) -> Packet:
    return Packet(packet.pos, packet.size, packet.pts, packet.dts, packet.is_keyframe, not packet.is_discard)


def decode(packets: Iterator[Any], serial: int = 0) -> Iterator[tuple[int, Any]]:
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
def index_video(path: Path, stamp: Stamp) -> VideoIndex:
    """List a video's frames. The `stamp` only keeps the cache fresh."""
    with open_container(path) as container:
        if not container.streams.video:
            raise ValueError("it holds no video")
        packets, is_cut_short = _list_packets(container)
        formats = set(container.format.name.split(","))
        tick = float(container.streams.video[0].time_base)
    with open_container(path) as container:
        codec = container.streams.video[0].codec_context
        decoded = ((serial, frame) for serial, frame in decode(container.demux(video=0)) if frame is not None)
        first_serial, first = next(decoded, (0, None))
        if first is None:
            raise ValueError("none of its frames can be decoded")
        is_reordered = codec.has_b_frames
        may_store_fields = codec.name == "h264" and first.interlaced_frame
        rate = codec.framerate

    shown = None if may_store_fields else _order_by_stamps(packets, is_reordered)
    if shown is None:
        with open_container(path) as container:
            serials = dict.fromkeys(serial for serial, _ in decode(container.demux(video=0)))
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
    return VideoIndex(
        numbers={serial: number for number, serial in enumerate(shown)},
        seconds=seconds,
        keys={serial: key for serial, key in keys.items() if key.position is not None and repeats[key.identity] == 1},
        seeks_by_position=bool(formats & {*_BARE_STREAMS, "mpeg", "mpegts"}),
        rotation=first.rotation,
        is_cut_short=is_cut_short,
    )


def _order_by_stamps(packets: list[Packet], is_reordered: bool) -> list[int] | None:
    """The serials in the order shown, or None if only decoding can tell it."""
    stored = [serial for serial, packet in enumerate(packets) if packet.is_shown]
    if not is_reordered:
        return stored
    stamps = _sorted_stamps([packets[serial] for serial in stored])
    if stamps is None or len(set(stamps)) < len(stamps):
        return None
    shown = sorted(stored, key=lambda serial: packets[serial].shown_at or 0)
    return None if shown == stored else shown  # AVI stamps frames in the order stored.


def _sorted_stamps(packets: list[Packet]) -> list[int] | None:
    """None if some are missing, or if the clock goes back, as it does where recordings were joined."""
    stamps = [packet.shown_at for packet in packets if packet.shown_at is not None]
    clock = [packet.decoded_at for packet in packets if packet.is_key and packet.decoded_at is not None]
    return sorted(stamps) if len(stamps) == len(packets) and clock == sorted(clock) else None


def _list_packets(container: Any) -> tuple[list[Packet], bool]:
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
            packets.append(describe(packet))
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
        shortfall = (container.duration or 0) / av.time_base - max(ends.values()) - _SOUND_SLACK * (len(ends) > 1)
    return packets, bool(shortfall > longest_frame * (_SHORTFALL + lacks_duration))
