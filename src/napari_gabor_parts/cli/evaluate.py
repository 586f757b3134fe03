"""`gabor-parts evaluate` and `gabor-parts audit`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import napari_gabor_parts as gp

from ..errors import LabelsError, Remedy, SettingsError
from ..io.provenance import Manifest, check_not_input
from ..settings import MODEL_SUFFIX, DetectSettings, FileSettings
from .console import announcing_compilation, note, print_table, progress_bar
from .flags import (
    STACKS,
    GroupBy,
    LabelFlags,
    Overwrite,
    SpecimenFlags,
    channel_and_plane,
    in_specimens,
    offers,
    writer_of,
)

if TYPE_CHECKING:
    from ..evaluation.audit import Session

_MODEL_ONLY = "With a model"
_in_model_only = partial(Option, rich_help_panel=_MODEL_ONLY)


@offers(FileSettings, "channel", "plane", panel=STACKS)
@offers(DetectSettings, "min_score", "max_objects", "zoom", panel=_MODEL_ONLY)
def evaluate(
    predictor: Annotated[Path, Argument(metavar="MODEL_OR_RESULTS", help="A model, or a file of its results.")],
    labels: Annotated[Path, Argument(help="The true labels. Images that the model was trained on are left out.")],
    reader: LabelFlags,
    specimens: SpecimenFlags,
    output: Annotated[Path, Option("--output", "-o", dir_okay=False, help="The report.")] = Path("evaluation.html"),
    normalise: Annotated[
        tuple[str, str] | None, Option(metavar="A B", help="Give errors relative to these two landmarks' distance.")
    ] = None,
    empty: Annotated[Path | None, Option(metavar="DIR", help="Images that hold no object.")] = None,
    group_by: GroupBy = None,
    best_of: Annotated[
        int | None, _in_model_only(metavar="N", help="Also measure the best of N hypotheses and of N part candidates.")
    ] = None,
    training: Annotated[
        Path | None, _in_model_only(metavar="LABELS", help="Also measure models trained on more and more of these.")
    ] = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Compare a model or its results with labels: print a summary and write an HTML report."""
    from ..specimens import with_specimens

    check_not_input(output, predictor, labels, specimens.table, training)
    manifest = Manifest(output.parent, writer_of("evaluate", output, [predictor, labels], options), overwrite=overwrite)
    manifest.check(output, "is not the report that this same command wrote")
    source = gp.load_model(predictor) if predictor.suffix.lower() == MODEL_SUFFIX else reader.read(predictor)
    truth, notes = with_specimens(reader.read(labels), **vars(specimens))
    note(*notes)
    examples = reader.read(training) if training else None
    reading = {name: options.pop(name, None) for name in ("channel", "plane")}
    if isinstance(source, gp.Model):
        reading = channel_and_plane(source, reading)
        source = replace(source, settings=replace(source.settings, **reading))
    with announcing_compilation(), progress_bar() as progress:
        result = gp.evaluate(
            source,
            truth,
            report=output,
            normalise=normalise,
            empty=empty or (),
            group_by=group_by or (),
            best_of=best_of,
            training=examples,
            load=partial(gp.read_image, **reading),
            progress=progress,
            **options,
        )
    manifest.sign(output)
    if result.all_errors_px.size:
        print_table(*result.landmark_table())
    for column in result.groupings:
        print_table(*result.group_table(column))
    print(f"{result.summary()}\nWrote {output}")


def audit(
    reader: LabelFlags,
    specimens: SpecimenFlags,
    results: Annotated[Path | None, Argument(help="Results to draw from. Without them, resume the last draw.")] = None,
    output: Annotated[Path, Option("--output", "-o", file_okay=False, help="The audit's own folder.")] = Path("audit"),
    labels: Annotated[Path | None, Option(help="Your own labels. Their images are counted, and are not drawn.")] = None,
    count: Annotated[int | None, Option(min=1, help="How many specimens to audit in all (15), or repeat (5).")] = None,
    repeat: Annotated[bool, Option("--repeat", help="Draw your own labels, to measure your repeatability.")] = False,
    add: Annotated[Path | None, Option(help="Blind digitisations of the last draw, made in another program.")] = None,
    observer: Annotated[str, Option(metavar="NAME", help="Who is to digitise.")] = "",
    seed: Annotated[int, Option(help="Of the random draw.")] = 0,
    group_by: Annotated[str | None, in_specimens(metavar="COLUMN", help="The groups to draw across.")] = None,
) -> None:
    """Draw unchecked results to digitise blind, and say from those whether the rest are good enough."""
    from ..specimens import with_specimens

    folder = gp.Audit(output)
    # The notes are dropped, since most of the table's rows are not among the labels.
    own = with_specimens(reader.read(labels), **vars(specimens))[0] if labels else None
    if repeat and results:
        raise SettingsError("--repeat draws from --labels and from the audit's own digitisations. Give no results.")
    if repeat:
        session = folder.repeat(own, count, observer=observer, seed=seed)
    elif results:
        found, notes = with_specimens(reader.read(results), **vars(specimens))
        note(*notes)
        session = folder.draw(found, count, labels=own, group_by=group_by, observer=observer, seed=seed)
        if session.population and session.population.size == sum(session.population.placed.values()):
            note("no labels are known, so images that the model was trained on may be drawn. Give them with --labels.")
    elif count or not folder.sessions():
        raise LabelsError("Name the results to draw from.", Remedy("repeat", "Or draw your own labels with {}."))
    else:
        session = folder.sessions()[-1]
    if add:
        session.add(reader.read(add))
    _print_remaining(session)
    result = folder.estimate()
    if result.pairs or result.repeats:
        with progress_bar() as progress:
            report = folder.write_report(result, progress=progress)
        print(result.summary())
        if result.groups:
            print_table(*result.group_table())
        print(f"Wrote {report}, with a methods paragraph, and pairs.csv beside it")


def _print_remaining(session: "Session") -> None:
    if not (remaining := session.remaining()):
        return
    print(f"Session {session.number} has {len(remaining)} images to digitise. Do not look at their results first.")
    for image in remaining:
        corners = (box[:, ::-1].T.round() for box in session.images[image])
        boxes = (f", the specimen within x {x[0]:z.0f} to {x[1]:.0f}, y {y[0]:z.0f} to {y[1]:.0f}" for x, y in corners)
        print(f"  {image}{''.join(boxes)}")
    print("Digitise them in napari's Audit widget, or in another program and give that file with --add.")
