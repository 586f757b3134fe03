"""`gabor-parts merge`: two people's labels as one file."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from ..io.provenance import check_not_input
from .console import note, say, warn
from .options import ImagesOption, OverwriteOption, SkipBadOption, YAxisOption
from .steps import open_labels


def merge(
    ours: Annotated[Path, Argument(help="Labels in any format. Where the two conflict, these are kept.")],
    theirs: Annotated[Path, Argument(help="Other labels of the same images.")],
    output: Annotated[Path, Option("--output", "-o", help="The file to write. Its ending picks the format.")],
    base: Annotated[Path | None, Option(help="The labels that both began with, which tell who changed what.")] = None,
    landmarks: Annotated[
        Literal["same", "separate"] | None,
        Option(help="How the two files' landmarks relate, where their names cannot tell."),
    ] = None,
    images: ImagesOption = None,
    y_axis: YAxisOption = None,
    skip_bad: SkipBadOption = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Merge two people's labels and corrections, and list the points on which they disagree."""
    from ..io.label_files import write_labels_as
    from ..merging import merge_labels

    check_not_input(output, ours, theirs, base)
    read = partial(open_labels, images=images, y_axis=y_axis, skip_bad=skip_bad)
    merged = merge_labels(
        read(ours),
        read(theirs),
        base=None if base is None else read(base),
        landmarks=landmarks,
        prefix=theirs.name.partition(".")[0],
    )
    losses = write_labels_as("merge", merged.labels, output, y_axis=y_axis, overwrite=overwrite)
    note(*merged.notes, *losses)
    for conflict in merged.conflicts:
        instance = conflict.ours or conflict.theirs
        where = conflict.image if instance is None else f"{conflict.image}, object {instance.name}"
        warn(f"Conflict: {where}: {', '.join(conflict.parts)}")
    settled = f"; conflicts, settled as in {ours.name}: {len(merged.conflicts):,}" if merged.conflicts else ""
    say(f"Wrote {output} ({merged.labels}){settled}")
