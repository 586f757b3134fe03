"""`gabor-parts detect`."""

import logging
import math
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from ..errors import DoubtfulScaleError, SettingsError
from ..io.provenance import check_not_input, companion
from ..options import options_of
from ..settings import DetectSettings, FileSettings
from .console import INTERRUPTED, SOME_FAILED, as_flag, note, progress_bar, say, warn
from .options import ImagesOption, OverwriteOption, SkipBadOption, YAxisOption
from .settings_flags import STACKS, offers
from .start_up import load_kernels, long_lived_objects
from .steps import choose_reading, open_labels

if TYPE_CHECKING:
    from ..batch import Summary
    from ..model import Model

_WHERE = "Where to look"
_ANGLES = options_of(DetectSettings)["angles"].about.meaning.replace("radians", "degrees")
_Where = partial(Option, rich_help_panel=_WHERE)
_Workers = partial(Option, rich_help_panel="Workers")


@offers(DetectSettings, panel="Method")
@offers(FileSettings, panel=STACKS)
@offers(FileSettings, "pixel_size", panel=_WHERE)
@offers(DetectSettings, "scales", "mirror", "zoom", panel=_WHERE)
@offers(DetectSettings, "min_score", "max_objects")
def detect(
    model: Annotated[Path, Argument(help="A model from `train`.")],
    inputs: Annotated[
        list[Path], Argument(metavar="IMAGES...", help="Pictures, slides, videos, OME-Zarr plates or folders.")
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="found.csv", help="The results. Its suffix sets the format.")
    ],
    to: Annotated[
        str | None, Option(metavar="FORMAT", help="A format that `convert` writes, whatever the suffix.")
    ] = None,
    overlays: Annotated[
        Path | None,
        Option(metavar="DIR|FILE.mp4", help="Draw the results in a folder, or those of one film as a video."),
    ] = None,
    labels: Annotated[
        Path | None,
        Option(metavar="FILE", help="Labels of some of these images, whose names and columns pass to the results."),
    ] = None,
    scale_table: Annotated[
        Path | None, Option(metavar="FILE", help="The real size of each image's pixels, as from `ruler`.")
    ] = None,
    images: ImagesOption = None,
    y_axis: YAxisOption = None,
    skip_bad: SkipBadOption = False,
    overwrite: OverwriteOption = False,
    angles: Annotated[tuple[float, float] | None, _Where(metavar="LOW HIGH", help=_ANGLES)] = None,
    region: Annotated[
        tuple[int, int, int, int] | None,
        _Where(metavar="LEFT TOP RIGHT BOTTOM", help="Only objects centred in this box, in pixels."),
    ] = None,
    workers: Annotated[int | None, _Workers(help="Cores to use. By default, all.")] = None,
    scheduler: Annotated[
        str | None, _Workers(metavar="ADDRESS", help="Run on the Dask cluster that has this scheduler.")
    ] = None,
    **options: Any,
) -> None:
    """Find objects and their landmarks. If a run breaks off, the same command resumes it.

    The exit status is 3 if some images could not be read.
    """
    if angles and not -math.inf < angles[0] <= angles[1] < math.inf:
        raise SettingsError(f"--angles takes a lower then a higher angle, not {angles[0]:g} {angles[1]:g}.")
    if region and not (region[0] < region[2] and region[1] < region[3]):
        raise SettingsError(f"--region takes left, top, right and bottom, in that order, not {region}.")
    options["angles"] = angles and (math.radians(angles[0]), math.radians(angles[1]))
    options["region"] = region and (region[1], region[0], region[3], region[2])
    check_not_input(output, model, labels)
    with long_lived_objects():
        from ..batch import detect_to_file
        from ..batch.workers import keep_freed_memory
        from ..model import load_model

        keep_freed_memory()
        loaded = load_model(model)
        options |= choose_reading(loaded, options)
        if not scheduler:
            load_kernels(loaded)
    for decoder in ("imagecodecs", "tifffile"):  # their remarks on odd headers would bury the real errors
        logging.getLogger(decoder).setLevel(logging.CRITICAL)
    known = open_labels(labels, images, y_axis, skip_bad=skip_bad) if labels else None
    try:
        with progress_bar() as progress:
            summary = detect_to_file(
                loaded,
                inputs,
                output,
                format=to,
                overlays=overlays,
                labels=known,
                scale_table=scale_table,
                overwrite=overwrite,
                workers=workers,
                processes=True,
                client=scheduler,
                progress=progress,
                **options,
            )
    except KeyboardInterrupt:
        warn("Stopped. The same command resumes.")
        raise Exit(INTERRUPTED) from None

    say(f"Wrote {output} (images: {summary.images:,}, objects: {summary.objects:,}, empty: {summary.empty:,})")
    note(*_notes(summary, loaded, expects_scales=bool(scale_table or loaded.rulers)))
    for error in summary.errors:
        warn(f"Error: {error}")
    for remedy in summary.remedies:
        warn(remedy.worded(as_flag))
    if summary.failed:
        warn(f"{summary.failed:,} of {summary.images:,} failed; see {companion(output, '.objects.csv')}.")
        raise Exit(SOME_FAILED)


def _notes(summary: "Summary", model: "Model", expects_scales: bool) -> Iterator[str]:
    from ..specimens.columns import some_of

    yield from (re.sub(r"`(\w+)`", lambda option: as_flag(option[1]), text) for text in summary.notes)
    if summary.focal_stacks:
        yield (
            f"focal stacks: {summary.focal_stacks:,}. Each object is reported once, in its sharpest plane. "
            "If their planes are not depths, give --stack."
        )
    if summary.rescaled:
        zooms = " to ".join(dict.fromkeys(f"{zoom:.3g}" for zoom in summary.zooms))
        yield (
            f"{summary.rescaled:,} of {summary.images:,} images state another pixel size than the "
            f"{model.pixel_size:g} micrometres of training, so objects were sought at {zooms} times their size. "
            "If the files are wrong, give --zoom 1."
        )
    if expects_scales and summary.unscaled:
        yield f"{summary.unscaled:,} of {summary.images:,} images have no scale, so their results are in pixels."
    if summary.doubtful_rulers:
        yield DoubtfulScaleError.advice(some_of(summary.doubtful_rulers))
    if 2 * summary.empty > summary.images - summary.failed:
        yield (
            "nothing was found in most images. Objects must be about 0.5 to 2 times their size in training, "
            "or else give --zoom. A lower --min-score reports less sure ones."
        )
