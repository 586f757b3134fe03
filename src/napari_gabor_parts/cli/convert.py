"""`gabor-parts convert` and `gabor-parts merge`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import napari_gabor_parts as gp

from ..errors import LabelsError
from ..io.provenance import check_not_input
from .console import note, warn
from .flags import LabelFlags, Overwrite

_OUTPUT = (
    "The file to write. Its ending picks the format: .csv, .wide.csv, .dlc.csv, .slp (SLEAP), .tps, .json (COCO), "
    ".xml (dlib), .zip or .roi (ImageJ)."
)
_FORMATS = (
    "The format to write, whatever the ending: csv, wide, morphoj, dlc, sleap, tps, tpsdig, mlmorph, coco, dlib, roi, "
    "or stereomorph, which fills a folder."
)
_VARIANTS = "A variant that the content cannot tell: mlmorph, tps-curves, pts0 or yolo-pose."


def convert(
    labels: Annotated[Path, Argument(help="A label file, a folder of them, or a DeepLabCut project.")],
    output: Annotated[Path, Option("--output", "-o", help=_OUTPUT)],
    reader: LabelFlags,
    to: Annotated[str | None, Option(metavar="FORMAT", help=_FORMATS)] = None,
    variant: Annotated[str | None, Option("--from", metavar="FORMAT", help=_VARIANTS)] = None,
    orientation: Annotated[
        Literal["upright", "stored"] | None,
        Option(help="How images with an EXIF or rotation tag were labelled, if the file cannot say."),
    ] = None,
    image_column: Annotated[str | None, Option(metavar="HEADING", help="A wide CSV's column of image names.")] = None,
    checked_only: Annotated[bool, Option("--checked-only", help="Leave out predictions that nobody checked.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Convert labels or results to another format, and say what that format cannot hold."""
    from ..io.formats import for_writing
    from ..io.label_files import write_labels_as

    format = for_writing(output, to)
    check_not_input(output, labels)
    if format.writes_folder:
        check_not_input(output / f"{labels.stem}{format.suffixes[0]}", labels)
    read = reader.read(labels, orientation=orientation, image_column=image_column, format=variant)
    kept = read.checked_only() if checked_only else read
    if checked_only and not kept.instances:
        raise LabelsError(f"Nothing in {labels} has been checked, so --checked-only leaves nothing to write.")
    note(*write_labels_as("convert", kept, output, format=to, y_axis=reader.y_axis, overwrite=overwrite))
    print(f"Wrote {output} as {format.title}")


def merge(
    ours: Annotated[Path, Argument(help="Labels in any format. Where the two conflict, these are kept.")],
    theirs: Annotated[Path, Argument(help="Other labels of the same images.")],
    output: Annotated[Path, Option("--output", "-o", help=_OUTPUT)],
    reader: LabelFlags,
    base: Annotated[Path | None, Option(help="The labels that both began with, which tell who changed what.")] = None,
    landmarks: Annotated[
        Literal["same", "separate"] | None, Option(help="How the files' landmarks relate, if their names cannot tell.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Merge two people's labels and corrections, and list the points on which they disagree."""
    from ..io.label_files import write_labels_as

    check_not_input(output, ours, theirs, base)
    merged = gp.merge_labels(
        reader.read(ours),
        reader.read(theirs),
        base=reader.read(base) if base else None,
        landmarks=landmarks,
        prefix=theirs.name.partition(".")[0],
    )
    losses = write_labels_as("merge", merged.labels, output, y_axis=reader.y_axis, overwrite=overwrite)
    note(*merged.notes, *losses)
    for conflict in merged.conflicts:
        instance = conflict.ours or conflict.theirs
        where = conflict.image if instance is None else f"{conflict.image}, object {instance.name}"
        warn(f"Conflict: {where}: {', '.join(conflict.parts)}")
    settled = f"; conflicts, settled as in {ours.name}: {len(merged.conflicts):,}" if merged.conflicts else ""
    print(f"Wrote {output} ({merged.labels}){settled}")
