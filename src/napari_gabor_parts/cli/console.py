"""What commands show: results on standard output, progress and warnings on standard error."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import typer
from rich import progress as bars
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from ..progress import Progress


def as_flag(option: str) -> str:
    """An option's name on the command line."""
    return "--" + option.replace("_", "-")


def say(message: str) -> None:
    """Print a result."""
    typer.echo(message)


def warn(message: str) -> None:
    """Print a warning or an error."""
    Console(stderr=True).print(Text(message), soft_wrap=True)


def say_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a column of names and, right-aligned, columns of figures."""
    figures = (Column(Text(heading), justify="right") for heading in headings[1:])
    table = Table(Column(Text(headings[0]), overflow="fold"), *figures, box=None)
    for row in rows:
        table.add_row(*map(Text, row))
    Console().print(table)


class _RateColumn(bars.ProgressColumn):
    def render(self, task: bars.Task) -> Text:
        return Text(f"{task.speed:.1f}/s" if task.speed else "")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Yield a `Progress` that shows the current stage, its rate and the time left, on a terminal."""
    console = Console(stderr=True)
    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        _RateColumn(),
        bars.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as display:
        task = display.add_task("", total=None)

        def report(stage: str, done: int, total: int) -> None:
            if stage != display.tasks[0].description:
                display.reset(task, description=stage, completed=done)
            display.update(task, completed=done, total=total or None)

        yield report
