"""The `gabor-parts` command.

Each command imports the engine inside its function, so that `--help` loads no numerical library.
"""

import io
import sys

import typer

from ..errors import GaborPartsError
from . import audit, convert, demo, detect, evaluate, export, info, merge, ruler, train
from .console import BAD_INPUT, as_flag, warn

app = typer.Typer(
    help="Find anatomical landmarks in many images from a few labelled ones.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
COMMANDS = (
    demo.demo,
    train.train,
    detect.detect,
    evaluate.evaluate,
    audit.audit,
    ruler.ruler,
    convert.convert,
    merge.merge,
    export.export,
    info.info,
)
for command in COMMANDS:
    app.command()(command)


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit. Bad input ends with one message on standard error and status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error does, for names that it cannot spell
    try:
        app(arguments, prog_name="gabor-parts")
    except GaborPartsError as error:
        warn(f"Error: {error.worded(as_flag)}")
        sys.exit(BAD_INPUT)
    except OSError as error:
        warn(f"Error: {error.strerror}: {error.filename}" if error.filename else f"Error: {error}")
        sys.exit(BAD_INPUT)
