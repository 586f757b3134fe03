"""What a project knows about an image that a labels file has no place for."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ...arrays import Floats
from ...labels import Instance
from .edits import NO_IMAGE

Corners = tuple[tuple[float, float], tuple[float, float]]
ScaleOrigin = Literal["own", "selected", "folder", "ruler", "unread"]


@dataclass(frozen=True)
class Correction:
    """What a person says of the identity of the object in a `place` of one frame.

    It holds from that frame on or, for a name, perhaps for the `whole` track.
    The object has a `name`, or is the one in an `earlier` frame and place or, if they are `apart`, is not.
    Places, unlike the search's numbers, still mean the same after a new search.
    """

    place: Corners
    earlier: tuple[int, Corners] | None = None
    name: str = ""
    apart: bool = False
    whole: bool = False


@dataclass(frozen=True, kw_only=True)
class ImageRecord:
    """The record of one image, or of a file and all its frames.

    Attributes
    ----------
    rejected : tuple of corners
        Round each prediction that a person took away, so that no later search proposes it again.
    vacant : bool
        Whether a person found no object here, though the image keeps its specimen's ID or columns.
    hidden_curves : tuple of (str, str)
        The object and the curve of each that was skipped.
    columns : dict of str to str
        From the user's table of specimens. Every object in the image gets them, even one found later.
    scale_origin : str
        "own" if a person gave this image its scale, "selected" if it was one of several that they chose, "folder"
        if it has its folder's, "ruler" if that was read from the picture, and "unread" if it could not be.
    ruler : two points, optional
        The (row, col) ends of the length that was measured or read.
    corrections : tuple of Correction
        Of the identities in a film.
    """

    rejected: tuple[Corners, ...] = ()
    vacant: bool = False
    hidden_curves: tuple[tuple[str, str], ...] = ()
    columns: dict[str, str] = field(default_factory=dict)
    scale_origin: ScaleOrigin = "own"
    ruler: Corners | None = None
    corrections: tuple[Correction, ...] = ()


NO_RECORD = ImageRecord()


def as_corners(points: Floats) -> Corners:
    """A (2, 2) array as plain numbers."""
    (top, left), (bottom, right) = points.tolist()
    return (top, left), (bottom, right)


def as_box(corners: Corners) -> Instance:
    """A place as an object, so that it can be paired with the objects that lie there."""
    return Instance(NO_IMAGE, "", np.empty((0, 2)), (), box=np.array(corners))
