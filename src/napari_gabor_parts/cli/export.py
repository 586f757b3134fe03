"""`gabor-parts export`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..errors import LabelsError
from .console import note, progress_bar
from .flags import GroupBy, LabelFlags, Overwrite, SpecimenFlags, parse_plane

_in_measures = partial(Option, rich_help_panel="Measures")
_in_scale = partial(Option, rich_help_panel="Scale")
_in_images = partial(Option, rich_help_panel="Images")


@dataclass(frozen=True)
class ExportFlags:
    """The flags that `exports.export` takes as they are."""

    harmonics: Annotated[int, _in_measures(help="Of each outline's elliptic Fourier series.")] = 20
    fps: Annotated[float | None, _in_measures(help="Frames a second, in place of the times that a film states.")] = None
    intensity: Annotated[bool, _in_measures("--intensity", help="Give each channel's mean in each object.")] = False
    width: Annotated[
        float | None, _in_measures(metavar="PX", help="An object is a band this wide along its skeleton or curves.")
    ] = None
    scale: Annotated[float | None, _in_scale(help="A pixel's real width, in place of the labels' or images'.")] = None
    unit: Annotated[str, _in_scale(help="The unit of --scale, or of a TPS file's scales.")] = ""
    scale_table: Annotated[Path | None, _in_scale(help="Each image's scale, as `ruler` writes them.")] = None
    read_rulers: Annotated[
        bool, _in_scale(help="Read the ruler in images with no scale, if those with one show it.")
    ] = True
    crops: Annotated[bool, _in_images("--crops", help="Also cut out each object, in one common pose.")] = False
    horizontal: Annotated[
        bool, _in_images("--horizontal", help="Write crops with --heading pointing right, or the long axis level.")
    ] = False
    label_images: Annotated[bool, _in_images("--label-images", help="Also write a label image of each image.")] = False
    plane: Annotated[Any, _in_images(metavar="N|max", parser=parse_plane, help="The plane to crop and measure.")] = None


def export(
    labels: Annotated[Path, Argument(help="Labels or results, in any format.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write into.")],
    flags: ExportFlags,
    specimens: SpecimenFlags,
    reader: LabelFlags,
    distance: Annotated[
        list[str] | None, _in_measures(metavar="A,B", help="Measure between two landmarks. May be repeated.")
    ] = None,
    angle: Annotated[
        list[str] | None, _in_measures(metavar="A,B,C", help="Measure the angle at B. May be repeated.")
    ] = None,
    heading: Annotated[str | None, _in_measures(metavar="A,B", help="The direction from A to B.")] = None,
    points: Annotated[
        str | None, _in_measures(metavar="A,B,...", help="The landmarks and curves that make up size and shape.")
    ] = None,
    semilandmarks: Annotated[
        list[str] | None, _in_measures(metavar="[CURVE=]N", help="Give every curve, or one, N points. May be repeated.")
    ] = None,
    group_by: GroupBy = None,
    overwrite: Overwrite = False,
) -> None:
    """Write tables of coordinates, sizes, angles, shapes and counts, with a row for every specimen, found or not."""
    from .. import exports
    from ..exports.configurations import parse_counts
    from ..exports.files import check_not_replaced
    from ..specimens.status import lacking_beside

    check_not_replaced(labels, output)
    read = reader.read(labels, need_images=False)
    names = read.landmarks.names
    lacking, remarks = lacking_beside(labels, read, images=reader.images, skip_bad=reader.skip_bad)
    note(*remarks)
    with progress_bar() as progress:
        notes = exports.export(
            read,
            output,
            lacking=lacking,
            distances=[_landmarks("--distance", text, 2, names) for text in distance or ()],
            angles=[_landmarks("--angle", text, 3, names) for text in angle or ()],
            heading=_landmarks("--heading", heading, 2, names) if heading else None,
            points=[name.strip() for name in points.split(",")] if points else (),
            semilandmarks=parse_counts(semilandmarks or ()),
            specimens=specimens.table,
            key=specimens.key,
            pattern=specimens.pattern,
            group_by=group_by or (),
            overwrite=overwrite,
            progress=progress,
            **vars(flags),
        )
    note(*notes)
    print(f"Wrote the export to {output}")


def _landmarks(flag: str, text: str, count: int, names: Sequence[str]) -> Any:
    if found := _split(text, count, names):
        return found
    what = "two landmarks with a comma" if count == 2 else "three landmarks with commas"
    raise LabelsError(f"{flag} {text} is not {what} between. They are {', '.join(names) or 'none'}.")


def _split(text: str, count: int, names: Sequence[str]) -> tuple[str, ...]:
    """Split "A,B" into `count` landmarks, whose names may hold commas themselves. Empty if that is not possible."""
    if count == 1:
        return (text.strip(),) if text.strip() in names else ()
    for comma in (at for at, letter in enumerate(text) if letter == ","):
        if text[:comma].strip() in names and (rest := _split(text[comma + 1 :], count - 1, names)):
            return (text[:comma].strip(), *rest)
    return ()
