"""What the tables are to hold."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from ..errors import SettingsError
from ..io.image_names import PathLike
from ..io.images import Loader, Plane
from ..labels import ImageRef, Scale
from ..options import About
from ..progress import Progress, silent
from ..specimens import Absence

_MOST_HARMONICS = 200


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """The keywords that `tabulate` and `export` share."""

    lacking: Annotated[
        Mapping[ImageRef, Absence] | None,
        About("The images with no object, and why, as from `specimens.read_lacking`. Each keeps a row.", "mapping"),
    ] = None
    distances: Annotated[
        Sequence[tuple[str, str]], About("Landmarks to measure between, besides the skeleton's.", "pairs of str")
    ] = ()
    angles: Annotated[
        Sequence[tuple[str, str, str]],
        About("Angles at the middle landmark, besides the skeleton's.", "triples of str"),
    ] = ()
    heading: Annotated[tuple[str, str] | None, About("The direction between two landmarks.", "pair of str")] = None
    points: Annotated[Sequence[str], About("The landmarks and curves that make up size and shape.", "names")] = ()
    semilandmarks: Annotated[
        int | Mapping[str, int] | None, About("The number of points on every curve, or on each.", "int or mapping")
    ] = None
    harmonics: Annotated[int, About("Of an outline's elliptic Fourier series.", "int")] = 20
    fps: Annotated[float | None, About("Frames a second, in place of the times that a film states.", "float")] = None
    scale: Annotated[
        float | None, About("The real width of a pixel, in place of the labels' scales or the files'.", "float")
    ] = None
    unit: Annotated[str, About("Of `scale`, and of the scales that name none, as in TPS.", "str")] = ""
    scale_table: Annotated[
        PathLike | Mapping[ImageRef, Scale] | None, About("Scales that override all others.", "path or mapping")
    ] = None
    read_rulers: Annotated[bool, About("Read the ruler in images with no scale, if those with one show it.")] = True
    specimens: Annotated[PathLike | None, About("The `table` of `specimens.with_specimens`.", "path")] = None
    key: Annotated[str | None, About("That table's column of image names or IDs.", "str")] = None
    pattern: Annotated[str | None, About("Fields in the images' paths, such as ``{species}/{ID}_*``.", "str")] = None
    group_by: Annotated[str | Sequence[str], About("The columns by which to count and take medians.", "names")] = ()
    intensity: Annotated[bool, About("Give the mean of every channel within each object.")] = False
    width: Annotated[float | None, About("Of a slender object in pixels, for intensities and labels.", "float")] = None
    plane: Annotated[Plane, About("The focal plane to crop and measure.", 'int or "max"')] = None
    load: Annotated[Loader | None, About("Gives the pixels of an `ImageRef`, in place of its file.", "callable")] = None
    progress: Annotated[Progress, About("Called with (stage, done, total).", "callable")] = silent

    def __post_init__(self) -> None:
        for name, value in (("width", self.width), ("frames a second", self.fps), ("scale", self.scale)):
            if value is not None and not 0 < value < math.inf:
                raise SettingsError(f"The {name} must be above 0, not {value}.")
        if not 1 <= self.harmonics <= _MOST_HARMONICS:
            raise SettingsError(f"The harmonics must be from 1 to {_MOST_HARMONICS}, not {self.harmonics}.")
