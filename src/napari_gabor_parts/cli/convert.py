"""`gabor-parts convert`: labels or results from one format to another."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from ..errors import LabelsError
from ..io.provenance import check_not_input
from .console import note, say
from .options import ImagesOption, OverwriteOption, SkipBadOption, YAxisOption
from .steps import open_labels


def convert(
    labels: Annotated[Path, Argument(help="A label file, a folder of them, or a DeepLabCut project.")],
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            help="The file to write. Its ending picks the format: .csv, .wide.csv, .dlc.csv, .slp (SLEAP), .tps, "
            ".json (COCO), .xml (dlib), .zip or .roi (ImageJ).",
        ),
    ],
    to: Annotated[
        str | None,
        Option(
            metavar="FORMAT",
            help="csv, wide, morphoj, dlc, sleap, tps, tpsdig, mlmorph, coco, dlib or roi, whatever the ending; "
            "or stereomorph, which fills a folder.",
        ),
    ] = None,
    from_: Annotated[
        str | None,
        Option(
            "--from",
            metavar="FORMAT",
            help="A variant that content cannot tell: mlmorph, tps-curves, pts0 or yolo-pose.",
        ),
    ] = None,
    images: ImagesOption = None,
    y_axis: YAxisOption = None,
    orientation: Annotated[
        Literal["upright", "stored"] | None,
        Option(help="How images with an EXIF or rotation tag were labelled, for a file that cannot say."),
    ] = None,
    image_column: Annotated[
        str | None, Option(metavar="HEADING", help="The column of a wide CSV that names the images.")
    ] = None,
    skip_bad: SkipBadOption = False,
    checked_only: Annotated[
        bool, Option("--checked-only", help="Leave out the predictions that nobody has checked.")
    ] = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Convert labels or results to another format, and say what that format cannot hold."""
    from ..io.formats import for_writing
    from ..io.label_files import write_labels_as

    format = for_writing(output, to)
    check_not_input(output, labels)
    if format.writes_folder:
        check_not_input(output / f"{labels.stem}{format.suffixes[0]}", labels)
    read = open_labels(
        labels, images, y_axis, orientation=orientation, image_column=image_column, format=from_, skip_bad=skip_bad
    )
    kept = read.checked_only() if checked_only else read
    if checked_only and not kept.instances:
        raise LabelsError(f"Nothing in {labels} has been checked, so --checked-only leaves nothing to write.")
    losses = write_labels_as("convert", kept, output, format=to, y_axis=y_axis, overwrite=overwrite)
    note(*losses)
    say(f"Wrote {output} as {format.title}")
