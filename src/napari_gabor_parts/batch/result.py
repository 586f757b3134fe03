"""What a search of files gives for each image, and how a whole run went."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from ..detection import Detection
from ..errors import GaborPartsError, Remedy
from ..labels import ImageRef, Instance, Scale
from ..settings import Kind

_MESSAGES_KEPT = 5


@dataclass(frozen=True, eq=False)
class Result:
    """What was found in one image or frame.

    Attributes
    ----------
    image : ImageRef
    objects : dict of str to Detection
        Best first. In a film an object keeps its name from frame to frame. In a focal stack it is in one plane only.
    error : str, optional
        Why the image could not be searched.
    time : float, optional
        Seconds since the first frame of a video or time-lapse.
    pixel_size : float, optional
        In micrometres, as the file or the `pixel_size` option states it.
    scale : Scale, optional
        For measuring: from a table of scales, or else from a ruler in the image, or else the pixel size.
    has_doubtful_ruler : bool
        Whether a ruler was seen whose scale is implausible, and so is not used.
    zoom : float
        By how much the model was scaled because the pixel size differs from that in training.
    kind : {"film", "focal", "pages"}, optional
        What the frame is part of.
    is_redundant : bool
        Whether it is an empty plane of a focal stack that is reported under another plane.
    remark : str, optional
        A doubt about how its file was read.
    remedy : Remedy, optional
        The option that would help with the `error`.
    """

    image: ImageRef
    objects: dict[str, Detection] = field(default_factory=dict)
    error: str | None = None
    time: float | None = None
    pixel_size: float | None = None
    scale: Scale | None = None
    zoom: float = 1.0
    kind: Kind | None = None
    is_redundant: bool = False
    remark: str | None = None
    remedy: Remedy | None = None
    has_doubtful_ruler: bool = False

    @classmethod
    def failure(cls, image: ImageRef, error: GaborPartsError) -> Self:
        """Of an image that could not be searched."""
        return cls(image, error=error.cause, remedy=error.remedy)

    @property
    def instances(self) -> list[Instance]:
        """The objects as labels, marked as predicted."""
        return [detection.as_instance(self.image, name) for name, detection in self.objects.items()]


Sink = Callable[[Result], None]
"""Takes each result of a run in turn."""


@dataclass
class Summary:
    """How a run went.

    Attributes
    ----------
    images, objects, empty, failed : int
        Images or frames in all, objects found, images with none, and images that could not be read.
        A focal stack is one image.
    focal_stacks : int
        Files whose planes were searched as one image.
    unscaled : int
        Images that were searched and have no scale.
    doubtful_rulers : list of str
        The names of the images whose ruler gave a doubtful scale.
    rescaled : int
        Images for which the model was scaled, because their pixel size differs from that in training.
    zooms : list of float
        The least and the greatest factor by which it was.
    errors : list of str
        Why the first few failed.
    remedies : list of Remedy
        The options that would help with them.
    notes : list of str
        Doubts about how files were read, and what the chosen format could not hold.
    """

    images: int = 0
    objects: int = 0
    empty: int = 0
    failed: int = 0
    focal_stacks: int = 0
    unscaled: int = 0
    rescaled: int = 0
    zooms: list[float] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    remedies: list[Remedy] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    doubtful_rulers: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._last_stack: Path | None = None

    def add(self, result: Result) -> None:
        """Count one more result."""
        if result.is_redundant:
            return
        self.objects += len(result.objects)
        _keep(result.error, self.errors)
        _keep(result.remedy, self.remedies)
        _keep(result.remark, self.notes)
        if result.kind == "focal" and not result.error:
            if result.image.path == self._last_stack:
                return
            self._last_stack = result.image.path
            self.focal_stacks += 1
        self.images += 1
        self.empty += not (result.objects or result.error)
        self.failed += bool(result.error)
        self.unscaled += not (result.scale or result.error)
        if result.has_doubtful_ruler and not result.scale:
            self.doubtful_rulers.append(result.image.path.name)
        if result.zoom != 1:
            self.rescaled += 1
            self.zooms = [min([*self.zooms, result.zoom]), max([*self.zooms, result.zoom])]


def _keep(message: Any, kept: list[Any]) -> None:
    if message and message not in kept and len(kept) < _MESSAGES_KEPT:
        kept.append(message)
