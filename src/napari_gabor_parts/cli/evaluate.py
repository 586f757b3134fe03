"""`gabor-parts evaluate`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..io.provenance import Manifest, check_not_input
from ..settings import MODEL_SUFFIX, DetectSettings, FileSettings
from .console import note, progress_bar, say, say_table
from .options import (
    GroupByOption,
    ImagesOption,
    KeyOption,
    OverwriteOption,
    PatternOption,
    SkipBadOption,
    SpecimensOption,
    YAxisOption,
)
from .settings_flags import STACKS, offers
from .steps import choose_reading, explaining_waits, open_labels, writer_of

_MODEL_ONLY = "With a model"
_ModelOnly = partial(Option, rich_help_panel=_MODEL_ONLY)


@offers(FileSettings, "channel", "plane", panel=STACKS)
@offers(DetectSettings, "min_score", "max_objects", "zoom", panel=_MODEL_ONLY)
def evaluate(
    predictor: Annotated[Path, Argument(metavar="MODEL_OR_RESULTS", help="A model, or a file of its results.")],
    labels: Annotated[
        Path, Argument(help="Labels to compare with. Images that the model was trained on are left out.")
    ],
    output: Annotated[Path, Option("--output", "-o", dir_okay=False, help="The report to write.")] = Path(
        "evaluation.html"
    ),
    normalise: Annotated[
        tuple[str, str] | None,
        Option(metavar="NAME NAME", help="Give errors relative to the distance between two landmarks."),
    ] = None,
    empty: Annotated[Path | None, Option(metavar="DIR", help="Images that hold no object.")] = None,
    images: ImagesOption = None,
    y_axis: YAxisOption = None,
    skip_bad: SkipBadOption = False,
    specimens: SpecimensOption = None,
    key: KeyOption = None,
    pattern: PatternOption = None,
    group_by: GroupByOption = None,
    best_of: Annotated[
        int | None, _ModelOnly(metavar="N", help="Also measure the best of N hypotheses and of N part candidates.")
    ] = None,
    training: Annotated[
        Path | None, _ModelOnly(metavar="LABELS", help="Also measure models trained on more and more of these images.")
    ] = None,
    overwrite: OverwriteOption = False,
    **options: Any,
) -> None:
    """Compare a model or its results with labels: print a summary and write an HTML report."""
    from .. import evaluation
    from ..io.images import read_image
    from ..model import Model, load_model
    from ..specimens import with_specimens

    check_not_input(output, predictor, labels, specimens, training)
    manifest = Manifest(output.parent, writer_of("evaluate", output, [predictor, labels], options), overwrite=overwrite)
    manifest.check(output, "is not the report that this same command wrote")
    read = partial(open_labels, images=images, y_axis=y_axis, skip_bad=skip_bad)
    is_model = predictor.suffix.lower() == MODEL_SUFFIX
    source = load_model(predictor) if is_model else read(predictor)
    truth, notes = with_specimens(read(labels), table=specimens, key=key, pattern=pattern)
    note(*notes)
    examples = read(training) if training else None
    reading = {name: options.pop(name, None) for name in ("channel", "plane")}
    if isinstance(source, Model):
        reading = choose_reading(source, reading)
        source = replace(source, settings=replace(source.settings, **reading))
    with explaining_waits(), progress_bar() as progress:
        result = evaluation.evaluate(
            source,
            truth,
            report=output,
            normalise=normalise,
            empty=empty or (),
            group_by=group_by or (),
            best_of=best_of,
            training=examples,
            load=partial(read_image, **reading),
            progress=progress,
            **options,
        )
    manifest.sign(output)
    if result.all_errors_px.size:
        say_table(*result.landmark_table())
    for column in result.groupings:
        say_table(*result.group_table(column))
    say(f"{result.summary()}\nWrote {output}")
