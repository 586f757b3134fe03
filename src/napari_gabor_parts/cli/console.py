"""What commands show: results on standard output, progress and warnings on standard error.

Rich is imported only to draw a table or a bar, since a run that is scripted needs neither.
"""

import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext

import typer

from ..progress import Progress, silent

# Exit statuses.
BAD_INPUT = 1
SOME_FAILED = 3
INTERRUPTED = 130
_OF_CONVERT = {
    "format": "`convert --from`",
    "orientation": "`convert --orientation`",
    "image_column": "`convert --image-column`",
}
"""What few label files need is an option of one command, whose output the others then take."""


def as_flag(option: str) -> str:
    """An option's name on the command line."""
    return _OF_CONVERT.get(option) or "--" + option.replace("_", "-")


def say(message: str) -> None:
    """Print a result."""
    typer.echo(message)


def warn(message: str) -> None:
    """Print a warning or an error."""
    print(message, file=sys.stderr)


def note(*remarks: str) -> None:
    """Print remarks on what was assumed or left out."""
    for remark in remarks:
        warn(f"Note: {remark}")


def say_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a column of names and, right-aligned, columns of figures."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    figures = (Column(Text(heading), justify="right") for heading in headings[1:])
    table = Table(Column(Text(headings[0]), overflow="fold"), *figures, box=None)
    for row in rows:
        table.add_row(*map(Text, row))
    Console().print(table)


def progress_bar() -> AbstractContextManager[Progress]:
    """A `Progress` that draws a bar on a terminal, and is silent elsewhere."""
    if not sys.stderr.isatty():
        return nullcontext(silent)
    from .bar import drawing_bar

    return drawing_bar()
