"""`gabor-parts train` and `gabor-parts info`."""

import filecmp
import os
import platform
from importlib import metadata
from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument, Option

import napari_gabor_parts as gp

from ..errors import SettingsError
from ..io.atomic import replacing
from ..io.provenance import Manifest
from ..settings import MODEL_SUFFIX, TrainOptions, TrainSettings
from .console import announcing_compilation, note, print_table, progress_bar
from .flags import STACKS, LabelFlags, Overwrite, offers, writer_of

_LIBRARIES = ("napari-gabor-parts", "numpy", "scipy", "numba", "napari", "PyQt6", "PySide6", "av", "distributed")


@offers(TrainSettings, panel="Method")
@offers(TrainSettings, "channel", "plane", panel=STACKS)
@offers(TrainSettings, "use_predicted")
def train(
    labels: Annotated[Path, Argument(help="Landmarks, curves or boxes, in any format that `convert` reads.")],
    output: Annotated[Path, Option("--output", "-o", dir_okay=False, help="The model to write, NAME.gparts.")],
    reader: LabelFlags,
    overwrite: Overwrite = False,
    **options: Unpack[TrainOptions],
) -> None:
    """Learn a model from labelled images, and print its cross-validated errors and the labels that look wrong.

    If the labels have scales and the images show a ruler, the model learns to read it. No option needs setting.
    """
    if output.suffix.lower() != MODEL_SUFFIX:  # so that a typing mistake cannot replace labels or an image
        raise SettingsError(f"The model's name must end in {MODEL_SUFFIX}, not {output}.")
    examples = reader.read(labels)
    output.parent.mkdir(parents=True, exist_ok=True)
    with announcing_compilation(), progress_bar() as progress:
        model = gp.train(examples, progress=progress, **options)
    manifest = Manifest(output.parent, writer_of("train", output, [labels], options), overwrite=overwrite)
    with replacing(output) as scratch:
        model.save(scratch)
        if not (output.is_file() and filecmp.cmp(scratch, output, shallow=False)):
            manifest.check(output, "is a different model, which this same command did not write")
    manifest.sign(output)
    _print_report(model)
    print(f"Wrote {output}")


def info(model: Annotated[Path | None, Argument(help="A model to describe.")] = None) -> None:
    """Describe a model or, for a bug report, this installation."""
    if model is None:
        print(f"Python {platform.python_version()} on {platform.platform()}, {os.cpu_count()} cores")
        for name in _LIBRARIES:
            versions = (found.version for found in metadata.distributions(name=name))
            print(f"{name}: {next(versions, 'not installed')}")
        return
    loaded = gp.load_model(model)
    facts = {
        "identity": loaded.identity,
        "classes": ", ".join(loaded.classes) or "none",
        "components": len(loaded.components),
        "landmarks": len(loaded.landmarks) or "none",
        "curves": ", ".join(curve.name for curve in loaded.landmarks.curves) or "none",
        "object size": f"{loaded.size:.1f} px",
        "pixel size": f"{loaded.pixel_size:g} um" if loaded.pixel_size else "unknown",
    }
    for name, value in (facts | vars(loaded.settings)).items():
        print(f"{name}: {value}")
    _print_report(loaded)


def _print_report(model: "gp.Model") -> None:
    """Print what training chose, the cross-validated errors, and the labels that look wrong."""
    import numpy as np

    from ..arrays import finite_mean

    report = model.report
    names = [*model.landmarks.names, *(f"{curve.name} (curve)" for curve in model.landmarks.curves)]
    of_curves = [report.curve_errors_px, report.curve_errors_percent]
    errors = np.hstack([[report.errors_px, report.errors_percent], of_curves])
    if report.summary:
        print(report.summary)
    if names:
        rows = [*zip(names, errors.T, strict=True), ("(mean)", finite_mean(errors, axis=1))]
        cells = ((name, *("-" if np.isnan(error) else f"{error:.2f}" for error in both)) for name, both in rows)
        print_table(("Cross-validated error", "px", "% of size"), cells)
    note(*report.warnings)
    if model.rulers:
        print("It reads each image's scale from the ruler.")
        note(*model.rulers.notes)
    for suspect in report.suspects:
        doubted = ", ".join(suspect.landmarks) or "the label"
        print(f"Check {doubted} in {suspect.image}, object {suspect.instance}: {suspect.reason}")
