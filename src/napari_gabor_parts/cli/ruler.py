"""`gabor-parts ruler`: each photograph's scale, from the ruler in it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from ..errors import LabelsError
from ..io.provenance import check_not_input
from .console import SOME_FAILED, note, progress_bar, say, warn
from .options import ImagesOption, SkipBadOption, YAxisOption

if TYPE_CHECKING:
    from ..labels import ImageRef

_MOST_ERRORS = 5


def ruler(
    known: Annotated[Path, Argument(help="Labels with scales, or a table of image, units_per_pixel and unit.")],
    photographs: Annotated[list[Path], Argument(metavar="IMAGES...", help="Pictures, or folders of them.")],
    output: Annotated[Path, Option("--output", "-o", metavar="scales.csv", help="The table to write.")],
    images: ImagesOption = None,
    y_axis: YAxisOption = None,
    skip_bad: SkipBadOption = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the output even if it was edited.")] = False,
) -> None:
    """Learn the ruler, checkerboard or scale card from a few known scales, and read it in the other pictures.

    A picture that cannot be read with certainty gets an empty value. The exit status is 3 if some could not be opened.
    """
    from ..batch.inputs import Inputs
    from ..rulers import Reading, learn_rulers, read_rulers, read_scales, scale_for, write_scales
    from ..rulers.tables import check_output
    from ..specimens.columns import some_of

    check_not_input(output, known)
    check_output(output, overwrite=overwrite)
    given = read_scales(known, images=images, y_axis=y_axis, skip_bad=skip_bad)
    if not given:
        raise LabelsError(f"{known} holds no scale. Measure the ruler in a picture or two of each kind first.")
    scales = {image: scale_for(given, image) for path in Inputs(photographs) for image in _pictures(path)}
    check_not_input(output, *(image.path for image in scales))
    unknown = [image for image, scale in scales.items() if scale is None]
    errors = []
    with progress_bar() as progress:
        rulers = learn_rulers(given, progress=progress)
        note(*rulers.notes)
        if not rulers:
            raise LabelsError(f"No ruler, checkerboard or scale card is seen in the pictures of {known}.")
        for image, outcome in read_rulers(rulers, unknown, progress=progress):
            if isinstance(outcome, Reading):
                scales[image] = outcome.scale
            elif outcome is not None:
                errors.append(outcome)
    write_scales(scales, output, overwrite=overwrite)

    unread = [image.path.name for image in unknown if scales[image] is None]
    counts = f"given: {len(scales) - len(unknown):,}, read: {len(unknown) - len(unread):,}, not read: {len(unread):,}"
    say(f"Wrote {output} ({counts})")
    if unread:
        note(f"not read: {some_of(unread)}. Measure them, and type their scales in.")
    for error in errors[:_MOST_ERRORS]:
        warn(f"Error: {error}")
    if errors:
        raise Exit(SOME_FAILED)


def _pictures(path: Path) -> list["ImageRef"]:
    """The file, or each of its pages if those are neither times nor focal planes."""
    from ..io.images import VIDEO_SUFFIXES, header_if_any
    from ..labels import ImageRef

    header = None if path.suffix.lower() in VIDEO_SUFFIXES else header_if_any(path)
    if header and header.frames > 1 and header.planes == header.time_points == 1:
        return [ImageRef(path, page) for page in range(header.frames)]
    return [ImageRef(path)]
