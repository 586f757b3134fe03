"""The commands' output: results on standard output, progress and warnings on standard error.

Rich is imported only to draw a table or a bar, which saves a scripted run its start-up time.
"""

import functools
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from ..progress import Progress, silent

# Exit statuses.
BAD_INPUT = 1
SOME_FAILED = 3
INTERRUPTED = 130
# Only `convert` has these rarely needed options. The other commands can read its output.
_CONVERT_FLAGS = {"format": "--from", "orientation": "--orientation", "image_column": "--image-column"}


def as_flag(option: str) -> str:
    """An option's name on the command line."""
    return f"`convert {_CONVERT_FLAGS[option]}`" if option in _CONVERT_FLAGS else "--" + option.replace("_", "-")


def warn(message: str) -> None:
    """Print a warning or an error."""
    print(message, file=sys.stderr)


def note(*remarks: str) -> None:
    """Print remarks on what was assumed or left out."""
    for remark in remarks:
        warn(f"Note: {remark}")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a column of names and, right-aligned, columns of figures."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    figures = (Column(Text(heading), justify="right") for heading in headings[1:])
    table = Table(Column(Text(headings[0]), overflow="fold"), *figures, box=None)
    for row in rows:
        table.add_row(*map(Text, row))
    Console().print(table)


def announcing_compilation() -> AbstractContextManager[object]:
    """While it is open, tell the user once if a kernel has to be compiled, as after installing."""
    from ..compiled import noticing_compilation

    message = "Compiling the engine for this computer. Each part needs that once, and it takes a little while."
    return noticing_compilation(functools.cache(lambda: warn(message)))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Yield a `Progress` that shows the stage, its rate and the time left on a terminal, and is silent elsewhere."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import console, progress

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.fields[rate]}"),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as display:
        display.add_task("", total=None, rate="")
        (task,) = display.tasks

        def report(stage: str, done: int, total: int) -> None:
            if stage != task.description:
                display.reset(task.id, description=stage, completed=done)
            display.update(task.id, completed=done, total=total or None, rate=f"{task.speed or 0:.1f}/s")

        yield report
