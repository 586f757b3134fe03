"""`gabor-parts export`: measurements, shapes, counts and crops."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..errors import LabelsError
from .console import note, progress_bar, say
from .options import GroupByOption, ImagesOption, KeyOption, PatternOption, SkipBadOption, SpecimensOption, YAxisOption
from .settings_flags import PLANE
from .steps import open_labels

_Measures = partial(Option, rich_help_panel="Measures")
_Scale = partial(Option, rich_help_panel="Scale")
_Pictures = partial(Option, rich_help_panel="Pictures")


def export(
    labels: Annotated[Path, Argument(help="Labels or results, in any format.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write into.")],
    distance: Annotated[
        list[str] | None, _Measures(metavar="A,B", help="Measure between two landmarks. May be repeated.")
    ] = None,
    angle: Annotated[
        list[str] | None, _Measures(metavar="A,B,C", help="Measure the angle at B. May be repeated.")
    ] = None,
    heading: Annotated[str | None, _Measures(metavar="A,B", help="Give the direction from A to B.")] = None,
    points: Annotated[
        str | None, _Measures(metavar="A,B,...", help="The landmarks and curves that make up size and shape.")
    ] = None,
    semilandmarks: Annotated[
        list[str] | None, _Measures(metavar="[CURVE=]N", help="Give every curve, or one, N points. May be repeated.")
    ] = None,
    harmonics: Annotated[int, _Measures(help="Of each outline's elliptic Fourier series.")] = 20,
    fps: Annotated[float | None, _Measures(help="Frames a second, in place of the times that a film states.")] = None,
    intensity: Annotated[
        bool, _Measures("--intensity", help="Give the mean of every channel within each object.")
    ] = False,
    width: Annotated[
        float | None, _Measures(metavar="PX", help="An object is a band this wide along its skeleton or curves.")
    ] = None,
    scale: Annotated[
        float | None, _Scale(help="The real length of one pixel, in place of any in the labels or images.")
    ] = None,
    unit: Annotated[str, _Scale(help="The unit of --scale, or of a TPS file's scales.")] = "",
    scale_table: Annotated[
        Path | None, _Scale(metavar="scales.csv", help="A scale for each image, as `ruler` writes them.")
    ] = None,
    read_rulers: Annotated[
        bool, _Scale(help="Read the ruler in pictures with no scale, if those with a scale show one.")
    ] = True,
    specimens: SpecimensOption = None,
    key: KeyOption = None,
    pattern: PatternOption = None,
    group_by: GroupByOption = None,
    crops: Annotated[bool, _Pictures("--crops", help="Also cut out each object, in one common pose.")] = False,
    horizontal: Annotated[
        bool, _Pictures("--horizontal", help="Write crops with --heading pointing right, or the long axis level.")
    ] = False,
    label_images: Annotated[
        bool, _Pictures("--label-images", help="Also paint each image's objects into a label image.")
    ] = False,
    plane: Annotated[Any, _Pictures(help="The focal plane to crop and measure.", **PLANE._asdict())] = None,
    images: ImagesOption = None,
    y_axis: YAxisOption = None,
    skip_bad: SkipBadOption = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace files that no export wrote, or that were edited.")
    ] = False,
) -> None:
    """Write tables of coordinates, sizes, angles, shapes and counts, with a row for every specimen, found or not."""
    from .. import exports
    from ..exports.configurations import parse_counts
    from ..exports.files import check_not_replaced
    from ..specimens.status import lacking_beside

    check_not_replaced(labels, output)
    read = open_labels(labels, images, y_axis, skip_bad=skip_bad, need_images=False)
    names = read.landmarks.names
    lacking, remarks = lacking_beside(labels, read, images=images, skip_bad=skip_bad)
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
            harmonics=harmonics,
            fps=fps,
            scale=scale,
            unit=unit,
            scale_table=scale_table,
            read_rulers=read_rulers,
            specimens=specimens,
            key=key,
            pattern=pattern,
            group_by=group_by or (),
            intensity=intensity,
            crops=crops,
            horizontal=horizontal,
            label_images=label_images,
            width=width,
            plane=plane,
            overwrite=overwrite,
            progress=progress,
        )
    note(*notes)
    say(f"Wrote the export to {output}")


def _landmarks(flag: str, text: str, count: int, names: Sequence[str]) -> Any:
    if found := _split(text, count, names):
        return found
    what = "two landmarks with a comma" if count == 2 else "three landmarks with commas"
    raise LabelsError(f"{flag} {text} is not {what} between. They are {', '.join(names) or 'none'}.")


def _split(text: str, count: int, names: Sequence[str]) -> tuple[str, ...]:
    """Split "A,B" where it gives `count` landmarks, since a name may itself hold a comma. Empty if it does nowhere."""
    if count == 1:
        return (text.strip(),) if text.strip() in names else ()
    for comma in (at for at, letter in enumerate(text) if letter == ","):
        if text[:comma].strip() in names and (rest := _split(text[comma + 1 :], count - 1, names)):
            return (text[:comma].strip(), *rest)
    return ()
