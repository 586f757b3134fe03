"""`gabor-parts audit`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..errors import LabelsError, Remedy, SettingsError
from .console import note, progress_bar, say, say_table
from .options import ImagesOption, KeyOption, PatternOption, SkipBadOption, SpecimensOption, YAxisOption
from .steps import open_labels

if TYPE_CHECKING:
    from ..evaluation.audit import Audit, Session


def audit(
    results: Annotated[
        Path | None, Argument(help="Results to draw from. Without them, go on with the last draw.")
    ] = None,
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", file_okay=False, help="The audit's own folder.")
    ] = Path("audit"),
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="Your own labels. Their images are counted, and are not drawn.")
    ] = None,
    count: Annotated[
        int | None, Option(min=1, help="How many specimens to audit in all (15), or to repeat (5).")
    ] = None,
    repeat: Annotated[
        bool, Option("--repeat", help="Draw your own digitisations, to measure your error and repeatability.")
    ] = False,
    add: Annotated[
        Path | None, Option(metavar="FILE", help="Blind digitisations of the last draw, made in another program.")
    ] = None,
    observer: Annotated[str, Option(metavar="NAME", help="Who is to digitise.")] = "",
    seed: Annotated[int, Option(help="Of the random draw.")] = 0,
    images: ImagesOption = None,
    y_axis: YAxisOption = None,
    skip_bad: SkipBadOption = False,
    specimens: SpecimensOption = None,
    key: KeyOption = None,
    pattern: PatternOption = None,
    group_by: Annotated[
        str | None, Option(metavar="COLUMN", help="The groups to draw across.", rich_help_panel="Specimens")
    ] = None,
) -> None:
    """Draw unchecked results to digitise blind, and say from those whether the rest are good enough."""
    from ..evaluation.audit import Audit
    from ..labels import Labels
    from ..specimens import with_specimens

    read = partial(open_labels, images=images, y_axis=y_axis, skip_bad=skip_bad)

    def read_with_columns(path: Path) -> Labels:
        described, notes = with_specimens(read(path), table=specimens, key=key, pattern=pattern)
        note(*(notes if path == results else ()))  # Most of the table's rows are not among the labels.
        return described

    folder = Audit(output)
    own = read_with_columns(labels) if labels else None
    if repeat and results:
        raise SettingsError("--repeat draws from --labels and from the audit's own digitisations. Give no results.")
    if repeat:
        session = folder.repeat(own, count, observer=observer, seed=seed)
    elif results:
        found = read_with_columns(results)
        session = folder.draw(found, count, labels=own, group_by=group_by, observer=observer, seed=seed)
        if session.population and session.population.size == sum(session.population.placed.values()):
            note("no labels are known, so images that the model was trained on may be drawn. Give them with --labels.")
    elif count or not folder.sessions():
        raise LabelsError("Name the results to draw from.", Remedy("repeat", "Or draw your own labels with {}."))
    else:
        session = folder.sessions()[-1]
    if add:
        session.add(read(add))
    _say_remaining(session)
    _say_result(folder)


def _say_remaining(session: "Session") -> None:
    if not (remaining := session.remaining()):
        return
    say(f"Session {session.number} has {len(remaining)} images to digitise. Do not look at their results first.")
    for image in remaining:
        corners = (box[:, ::-1].T.round() for box in session.images[image])
        boxes = (f", the specimen within x {x[0]:z.0f} to {x[1]:.0f}, y {y[0]:z.0f} to {y[1]:.0f}" for x, y in corners)
        say(f"  {image}{''.join(boxes)}")
    say("Digitise them in napari's Audit widget, or in another program and give that file with --add.")


def _say_result(folder: "Audit") -> None:
    result = folder.estimate()
    if not (result.pairs or result.repeats):
        return
    with progress_bar() as progress:
        report = folder.write_report(result, progress=progress)
    say(result.summary())
    if result.groups:
        say_table(*result.group_table())
    say(f"Wrote {report}, with a methods paragraph, and pairs.csv beside it")
