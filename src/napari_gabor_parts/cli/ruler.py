"""`gabor-parts ruler`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import napari_gabor_parts as gp

from ..errors import DoubtfulScaleError, GaborPartsError, LabelsError
from ..io.provenance import check_not_input
from ..progress import Progress
from .console import SOME_FAILED, note, progress_bar, warn
from .flags import LabelFlags, Overwrite

if TYPE_CHECKING:
    from ..rulers.reader import Locator

_MOST_ERRORS = 5
_MOST_TRAINED_ON = 20


def ruler(
    known: Annotated[Path, Argument(help="Labels with scales, or a table of image, units_per_pixel and unit.")],
    photographs: Annotated[list[Path], Argument(metavar="IMAGES...", help="Images, or folders of them.")],
    output: Annotated[Path, Option("--output", "-o", metavar="scales.csv", help="The table to write.")],
    reader: LabelFlags,
    overwrite: Overwrite = False,
) -> None:
    """Learn the ruler, checkerboard or scale card from a few known scales, and read it in the other images.

    If the known scales come with landmarks, the specimens are found too, and each scale is checked by their size.
    An image that cannot be read with certainty gets an empty value. The exit status is 3 if some could not be opened.
    """
    from ..batch.tasks import Inputs
    from ..io.label_files import import_labels
    from ..rulers import Reading, learn_rulers, read_rulers, read_scales, scale_for, write_scales
    from ..rulers.tables import check_output
    from ..specimens.columns import some_of

    check_not_input(output, known)
    check_output(output, overwrite=overwrite)
    given = read_scales(known, **vars(reader))
    if not given:
        raise LabelsError(f"{known} holds no scale. Measure the ruler in an image or two of each kind first.")
    scales = {image: scale_for(given, image) for path in Inputs(photographs) for image in _images_in(path)}
    check_not_input(output, *(image.path for image in scales))
    unknown = [image for image, scale in scales.items() if scale is None]
    labels = None
    with suppress(LabelsError):  # A table of scales holds no labels.
        labels = import_labels(known, **vars(reader)).labels
    doubtful = []
    errors = []
    with progress_bar() as progress:
        locate = _locator(labels, progress) if labels and labels.instances else None
        rulers = learn_rulers(given, locate=locate, progress=progress)
        note(*rulers.notes)
        if not rulers:
            raise LabelsError(f"No ruler, checkerboard or scale card is seen in the images of {known}.")
        for image, outcome in read_rulers(rulers, unknown, locate=locate, progress=progress):
            if isinstance(outcome, Reading):
                scales[image] = outcome.scale
            elif isinstance(outcome, DoubtfulScaleError):
                doubtful.append(image.path.name)
            elif outcome is not None:
                errors.append(outcome)
    write_scales(scales, output, overwrite=overwrite)

    unread = [image.path.name for image in unknown if scales[image] is None]
    counts = f"given: {len(scales) - len(unknown):,}, read: {len(unknown) - len(unread):,}, not read: {len(unread):,}"
    print(f"Wrote {output} ({counts})")
    if unread:
        note(f"not read: {some_of(unread)}. Measure them, and type their scales in.")
    if doubtful:
        note(DoubtfulScaleError.advice(some_of(doubtful)))
    for error in errors[:_MOST_ERRORS]:
        warn(f"Error: {error}")
    if errors:
        raise Exit(SOME_FAILED)


def _locator(labels: "gp.Labels", progress: Progress) -> "Locator":
    """A function that gives an image's labelled objects, or else those found by a model trained on the labels."""
    from ..specimens import holds_object

    labelled = gp.Labels(labels.landmarks, tuple(filter(holds_object, labels.instances))).by_image()
    # With scales, training would learn the rulers a second time.
    unscaled = (replace(label, scale=None) for image in list(labelled)[:_MOST_TRAINED_ON] for label in labelled[image])
    try:
        model = gp.train(gp.Labels(labels.landmarks, tuple(unscaled)), progress=progress)
    except GaborPartsError:
        return lambda image, _pixels: labelled.get(image, ())
    return lambda image, pixels: labelled.get(image) or model.detect(pixels, max_objects=model.objects_per_image)


def _images_in(path: Path) -> list["gp.ImageRef"]:
    """The file, or each of its pages if those are neither times nor focal planes."""
    from ..io.images import VIDEO_SUFFIXES, header_if_any

    header = None if path.suffix.lower() in VIDEO_SUFFIXES else header_if_any(path)
    if header and header.frames > 1 and header.planes == header.time_points == 1:
        return [gp.ImageRef(path, page) for page in range(header.frames)]
    return [gp.ImageRef(path)]
