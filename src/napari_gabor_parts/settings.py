"""Every option of training and detection, with its meaning and limits. All interfaces read them from here."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypedDict

from .options import About, Settings

MODEL_SUFFIX = ".gparts"

Parts = Literal["gaussian", "gmm", "random-gmm"]
Transform = Literal["isometry", "similarity", "affinity", "projective"]
Features = Literal["complex", "magnitude"]
Spatial = Literal["gaussian", "mixture"]
BoxParts = Literal["auto", "grid"]
Shape = Literal["auto", "rigid", "articulated", "chain"]
Search = Literal["ransac", "pairs"]
Refine = Literal["map", "mcmc", "none"]
Mirror = Literal["auto", "never", "always"]
Kind = Literal["film", "focal", "pages"]
Bank = tuple[float, float, int, int, float]
Range = tuple[float, float]
Region = tuple[float, float, float, float]
Channel = int | str | None
Plane = int | Literal["max"] | None

_CHANNEL = About("Read only this channel, counted from 0 or named. A model remembers its own.", "a number or a name")
_PLANE = About("Read only this focal plane, or the maximum of all. A model remembers its own.", "a number or max")


def _is_valid_bank(bank: Bank) -> bool:
    limits = (0.02, 0.4), (1.2, 4), (1, 6), (2, 12), (0.3, 0.8)
    return all(low <= value <= high for value, (low, high) in zip(bank, limits, strict=True))


def _is_increasing(bounds: Range) -> bool:
    return -math.inf < bounds[0] <= bounds[1] < math.inf


def _has_area(region: Region) -> bool:
    top, left, bottom, right = region
    return top < bottom and left < right


def _runs_forward(frames: object) -> bool:
    if not isinstance(frames, slice) or (frames.step is not None and frames.step < 1):
        return False
    start = frames.start or 0
    # If the two count from opposite ends, their order depends on the file's length.
    return frames.stop is None or start < frames.stop or (start < 0) != (frames.stop < 0)


@dataclass(frozen=True, kw_only=True)
class TrainSettings(Settings):
    """Options of `train`. None needs setting."""

    shape: Annotated[
        Shape,
        About(
            "Whether landmarks stay near their usual places (rigid), move with joints (articulated), "
            "or lie along a body that bends (chain). By default, cross-validation decides."
        ),
    ] = "auto"
    parts: Annotated[Parts, About("The model of each part's appearance.")] = "gaussian"
    transform: Annotated[Transform, About("The changes of shape that count as pose.")] = "similarity"
    features: Annotated[Features, About("Whether Gabor responses keep their phase.")] = "complex"
    bank: Annotated[
        Bank | None,
        About(
            "The parts' Gabor bank: the highest frequency f_max, the ratio k between frequencies, the numbers "
            "m of frequencies and n of orientations, and the filters' crossing point p.",
            "five numbers: f_max in 0.02..0.4, k in 1.2..4, m in 1..6, n in 2..12 and p in 0.3..0.8",
            holds=_is_valid_bank,
        ),
    ] = None
    spatial: Annotated[Spatial, About("The density of each part's position, for rating candidates.")] = "gaussian"
    box_parts: Annotated[BoxParts, About("For boxes: choose parts by cross-validation, or use a 3 x 3 grid.")] = "auto"
    use_predicted: Annotated[bool, About("Also train on predictions that nobody has checked.")] = False
    channel: Annotated[Channel, _CHANNEL] = None
    plane: Annotated[Plane, _PLANE] = None


@dataclass(frozen=True, kw_only=True)
class DetectSettings(Settings):
    """Options of `Model.detect`. None needs setting."""

    min_score: Annotated[float, About("Report objects that score at least this.", "a number", (0, 1))] = 0.5
    max_objects: Annotated[
        int | None,
        About("Report at most this many objects in an image.", "a whole number, at least 1", holds=lambda n: n >= 1),
    ] = None
    search: Annotated[Search, About("How part candidates become hypotheses.")] = "ransac"
    refine: Annotated[Refine, About("How a hypothesis becomes landmarks.")] = "map"
    angles: Annotated[
        Range | None,
        About(
            "Search only these angles, in radians anticlockwise from the typical training object.",
            "a lower then a higher angle",
            holds=_is_increasing,
        ),
    ] = None
    scales: Annotated[
        Range | None,
        About(
            "Search only these sizes, relative to the median training object. By default, about 0.5 to 2.",
            "a lower then a higher scale",
            (0.01, 100),
            _is_increasing,
        ),
    ] = None
    mirror: Annotated[Mirror, About("Search mirror images where nothing else is found, never, or always.")] = "auto"
    region: Annotated[
        Region | None,
        About(
            "Report only objects centred in (first row, first column, end row, end column).",
            "a top-left then a bottom-right corner",
            holds=_has_area,
        ),
    ] = None
    zoom: Annotated[
        float | None,
        About(
            "How many times larger than in training objects appear. By default, what a file's pixel size says, or 1.",
            "a number",
            (0.01, 100),
        ),
    ] = None
    guided: Annotated[
        bool,
        About("Start from the template's proposals, and draw candidates by confidence. Off, as in the papers."),
    ] = True
    dense_scoring: Annotated[
        bool,
        About("Score RANSAC's hypotheses on the part maps. Off, by the constellation alone, as in the paper."),
    ] = True
    iterations: Annotated[int, About("RANSAC's draws.", "a whole number", (1, 100_000))] = 200
    candidates: Annotated[int, About("Candidates kept for each part.", "a whole number", (1, 30))] = 10
    hypotheses: Annotated[
        int,
        About("Hypotheses that an unguided search keeps. More also widens a guided one.", "a whole number", (1, 1000)),
    ] = 10
    min_confidence: Annotated[
        float,
        About("Candidates whose position has a lower confidence are left out of a hypothesis.", "a number", (0, 1)),
    ] = 0.05

    @property
    def magnification(self) -> float:
        """The `zoom` for pixels whose size is not known."""
        return self.zoom or 1.0


@dataclass(frozen=True, kw_only=True)
class FileSettings(Settings):
    """How `detect_files` reads files. None needs setting."""

    channel: Annotated[Channel, _CHANNEL] = None
    plane: Annotated[Plane, _PLANE] = None
    frames: Annotated[
        Any,
        About(
            "Search only these frames of each video or stack, counted from 0 and leaving out the stop.",
            "a slice whose stop comes after its start, with a step of at least 1",
            holds=_runs_forward,
        ),
    ] = None
    stack: Annotated[
        Kind | None,
        About(
            "Take each file's frames as a film, a focal stack or unrelated pages. By default, as the file says.",
            "one of film, focal, pages",
        ),
    ] = None
    pixel_size: Annotated[
        float | None,
        About(
            "A pixel's width in micrometres, in place of what the files say.",
            "a number above 0",
            holds=lambda size: 0 < size < math.inf,
        ),
    ] = None
    search_every: Annotated[
        int,
        About(
            "Search a film afresh this often, and when something changes. In between, objects are followed.",
            "a whole number",
            (1, 300),
        ),
    ] = 15


# Type checkers and editors can read keyword arguments only from a TypedDict. A test keeps these in step.


class TrainOptions(TypedDict, total=False):
    """The fields of `TrainSettings`, as keyword arguments."""

    shape: Shape
    parts: Parts
    transform: Transform
    features: Features
    bank: Bank | None
    spatial: Spatial
    box_parts: BoxParts
    use_predicted: bool
    channel: Channel
    plane: Plane


class DetectOptions(TypedDict, total=False):
    """The fields of `DetectSettings`, as keyword arguments."""

    min_score: float
    max_objects: int | None
    search: Search
    refine: Refine
    angles: Range | None
    scales: Range | None
    mirror: Mirror
    region: Region | None
    zoom: float | None
    guided: bool
    dense_scoring: bool
    iterations: int
    candidates: int
    hypotheses: int
    min_confidence: float


class FileOptions(DetectOptions, total=False):
    """The fields of `FileSettings` and of `DetectSettings`, as keyword arguments."""

    channel: Channel
    plane: Plane
    frames: slice | None
    stack: Kind | None
    pixel_size: float | None
    search_every: int
