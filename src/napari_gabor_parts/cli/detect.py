"""`gabor-parts detect`."""

import gc
import logging
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import napari_gabor_parts as gp

from ..errors import DoubtfulScaleError, SettingsError
from ..io.provenance import check_not_input, companion
from ..options import options_of
from ..settings import DetectSettings, FileSettings
from .console import INTERRUPTED, SOME_FAILED, announcing_compilation, as_flag, note, progress_bar, warn
from .flags import STACKS, LabelFlags, Overwrite, channel_and_plane, offers

if TYPE_CHECKING:
    from ..batch import Summary

_WHERE = "Where to look"
_ANGLES = options_of(DetectSettings)["angles"].about.meaning.replace("radians", "degrees")
_OBJECTS_AT_START_UP = 500_000
_in_where = partial(Option, rich_help_panel=_WHERE)
_in_workers = partial(Option, rich_help_panel="Workers")


@offers(DetectSettings, panel="Method")
@offers(FileSettings, panel=STACKS)
@offers(FileSettings, "pixel_size", panel=_WHERE)
@offers(DetectSettings, "scales", "mirror", "zoom", panel=_WHERE)
@offers(DetectSettings, "min_score", "max_objects")
def detect(
    model: Annotated[Path, Argument(help="A model from `train`.")],
    inputs: Annotated[list[Path], Argument(metavar="IMAGES...", help="Images, slides, videos, plates or folders.")],
    output: Annotated[Path, Option("--output", "-o", help="The results, such as found.csv, in the ending's format.")],
    reader: LabelFlags,
    to: Annotated[str | None, Option(metavar="FORMAT", help="A format of `convert`, whatever the ending.")] = None,
    overlays: Annotated[
        Path | None, Option(metavar="DIR|FILE.mp4", help="Draw the results in a folder, or a film's as a video.")
    ] = None,
    labels: Annotated[
        Path | None, Option(help="Labels of some of these images, whose names and columns pass to the results.")
    ] = None,
    scale_table: Annotated[Path | None, Option(help="Each image's scale, as `ruler` writes them.")] = None,
    overwrite: Overwrite = False,
    angles: Annotated[tuple[float, float] | None, _in_where(metavar="LOW HIGH", help=_ANGLES)] = None,
    region: Annotated[
        tuple[int, int, int, int] | None,
        _in_where(metavar="LEFT TOP RIGHT BOTTOM", help="Report only objects centred in this box, in pixels."),
    ] = None,
    workers: Annotated[int | None, _in_workers(help="Cores to use. By default, all.")] = None,
    scheduler: Annotated[
        str | None, _in_workers(metavar="ADDRESS", help="Run on the Dask cluster that has this scheduler.")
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
    with _without_garbage_collection():
        from ..batch.workers import keep_freed_memory

        keep_freed_memory()
        loaded = gp.load_model(model)
        options |= channel_and_plane(loaded, options)
        if not scheduler:
            _load_kernels(loaded)
    for decoder in ("imagecodecs", "tifffile"):  # Their warnings about odd headers would hide the real errors.
        logging.getLogger(decoder).setLevel(logging.CRITICAL)
    known = reader.read(labels) if labels else None
    try:
        with progress_bar() as progress:
            summary = gp.detect_to_file(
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

    print(f"Wrote {output} (images: {summary.images:,}, objects: {summary.objects:,}, empty: {summary.empty:,})")
    note(*_notes(summary, loaded, expects_scales=bool(scale_table or loaded.rulers)))
    for error in summary.errors:
        warn(f"Error: {error}")
    for remedy in summary.remedies:
        warn(remedy.worded(as_flag))
    if summary.failed:
        warn(f"{summary.failed:,} of {summary.images:,} failed; see {companion(output, '.objects.csv')}.")
        raise Exit(SOME_FAILED)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """For objects that live until the exit. Scanning them would add half to the time to start and to exit."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_AT_START_UP)
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*usual)


def _load_kernels(model: "gp.Model") -> None:
    """Load or compile the kernels once, before the workers are forked."""
    import numpy as np

    from ..compiled import noticing_compilation

    compilations: list[None] = []
    with announcing_compilation(), noticing_compilation(lambda: compilations.append(None)):
        model.detect(np.eye(32))
        if compilations:  # That image reached only the first stages, so the others are not compiled yet.
            from ..training import warm_up

            warm_up()


def _notes(summary: "Summary", model: "gp.Model", expects_scales: bool) -> Iterator[str]:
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
            "or else give --zoom. A lower --min-score reports less certain objects."
        )
