"""A film with its results drawn on it, as one MP4."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import ImageOps

from ..io.atomic import replacing
from ..io.images import VIDEO_SUFFIXES, ImageFile
from ..io.provenance import Manifest
from .job import Job
from .overlays import draw_objects
from .result import Result, Sink

_STACK_RATE = Fraction(10)  # frames a second, since a time-lapse would be unwatchable at its own pace
_LARGEST_DENOMINATOR = 1001  # as in the 30000/1001 frames a second of NTSC


@contextmanager
def overlay_video(path: Path, manifest: Manifest, job: Job, film: Path) -> Iterator[Sink]:
    """Yield a function that draws each result on its frame and encodes it. The file appears when the film ends.

    Frames are decoded again here, one at a time, because their objects' identities are known only after the search.
    """

    def add(result: Result) -> None:
        title = f"frame {result.image.frame}{' cannot be read' if result.error else ''}"
        levels = [black] if result.error else job.files.read(file, result.image.frame).levels
        drawn = draw_objects(levels, result.objects.items(), job.model.landmarks, title)
        if not stream.codec_context.is_open:
            stream.width, stream.height = (side + side % 2 for side in drawn.size)  # H.264 needs even sides
        size = (stream.width, stream.height)
        fits = drawn.width <= stream.width and drawn.height <= stream.height  # A later scene may be larger.
        frame = av.VideoFrame.from_image(drawn.crop((0, 0, *size)) if fits else ImageOps.pad(drawn, size))
        container.mux(stream.encode(frame))

    with replacing(path, make_folder=True) as scratch:
        with job.files.open(film) as file, av.open(str(scratch), "w", format="mp4") as container:
            black = np.broadcast_to(np.uint8(0), file.info.shape[:2])
            stream = container.add_stream("h264", _frame_rate(file), {"preset": "veryfast", "crf": "20"})
            stream.pix_fmt = "yuv420p"  # the only kind that every player shows
            yield add
            container.mux(stream.encode())
        manifest.check(path)  # It may have been replaced during the run.
    manifest.sign(path)


def _frame_rate(file: ImageFile) -> Fraction:
    if file.path.suffix.lower() in VIDEO_SUFFIXES and file.info.interval:
        return Fraction(1 / file.info.interval).limit_denominator(_LARGEST_DENOMINATOR)
    return _STACK_RATE
