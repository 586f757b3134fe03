"""`gabor-parts train`."""

import filecmp
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

from typer import Argument, Option

from ..errors import SettingsError
from ..io.atomic import replacing
from ..io.provenance import Manifest
from ..settings import MODEL_SUFFIX, TrainOptions, TrainSettings
from .console import note, progress_bar, say, say_table
from .options import ImagesOption, OverwriteOption, SkipBadOption, YAxisOption
from .settings_flags import STACKS, offers
from .steps import explaining_waits, open_labels, writer_of

if TYPE_CHECKING:
    from ..model import Model


@offers(TrainSettings, panel="Method")
@offers(TrainSettings, "channel", "plane", panel=STACKS)
@offers(TrainSettings, "use_predicted")
def train(
    labels: Annotated[Path, Argument(help="Landmarks, curves or boxes, in any format that `convert` reads.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="MODEL.gparts", dir_okay=False, help="The model to write.")
    ],
    images: ImagesOption = None,
    y_axis: YAxisOption = None,
    skip_bad: SkipBadOption = False,
    overwrite: OverwriteOption = False,
    **options: Unpack[TrainOptions],
) -> None:
    """Learn a model from labelled images, and say how good it is."""
    if output.suffix.lower() != MODEL_SUFFIX:  # so a slip of the hand cannot replace labels or an image
        raise SettingsError(f"The model's name must end in {MODEL_SUFFIX}, not {output}.")
    from .. import training

    examples = open_labels(labels, images, y_axis, skip_bad=skip_bad)
    output.parent.mkdir(parents=True, exist_ok=True)
    with explaining_waits(), progress_bar() as progress:
        model = training.train(examples, progress=progress, **options)
    manifest = Manifest(output.parent, writer_of("train", output, [labels], options), overwrite=overwrite)
    with replacing(output) as scratch:
        model.save(scratch)
        if not (output.is_file() and filecmp.cmp(scratch, output, shallow=False)):
            manifest.check(output, "is a different model, which this same command did not write")
    manifest.sign(output)
    say_quality(model)
    say(f"Wrote {output}")


def say_quality(model: "Model") -> None:
    """Print what training chose, the cross-validated errors, and the labels that look wrong."""
    import numpy as np

    from ..arrays import finite_mean

    report = model.report
    names = [*model.landmarks.names, *(f"{curve.name} (curve)" for curve in model.landmarks.curves)]
    errors = np.hstack(
        [[report.errors_px, report.errors_percent], [report.curve_errors_px, report.curve_errors_percent]]
    )
    if report.summary:
        say(report.summary)
    if names:
        rows = [*zip(names, errors.T, strict=True), ("(mean)", finite_mean(errors, axis=1))]
        say_table(
            ("Cross-validated error", "px", "% of size"),
            ((name, *("-" if np.isnan(error) else f"{error:.2f}" for error in both)) for name, both in rows),
        )
    note(*report.warnings)
    if model.rulers:
        say("It reads each picture's scale from the ruler.")
        note(*model.rulers.notes)
    for suspect in report.suspects:
        doubted = ", ".join(suspect.landmarks) or "the label"
        say(f"Check {doubted} in {suspect.image}, object {suspect.instance}: {suspect.reason}")
