"""The `gabor-parts` command.

Commands reach the engine through the package's lazy names, or import it inside their function, so that `--help` loads
no numerical library. The manual's list of options is generated from their help.
"""

import io
import sys

import typer

from ..errors import GaborPartsError
from . import convert, demo, detect, evaluate, export, ruler, train
from .console import BAD_INPUT, as_flag, warn
from .flags import with_groups_expanded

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
    evaluate.audit,
    ruler.ruler,
    convert.convert,
    convert.merge,
    export.export,
    train.info,
)
for command in COMMANDS:
    app.command()(with_groups_expanded(command))


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit. Bad input ends with one message on standard error and status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The console may be unable to encode a file name. Unbuffered lines keep their order with standard error.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        app(arguments, prog_name="gabor-parts")
    except GaborPartsError as error:
        warn(f"Error: {error.worded(as_flag)}")
        sys.exit(BAD_INPUT)
    except OSError as error:
        warn(f"Error: {error.strerror}: {error.filename}" if error.filename else f"Error: {error}")
        sys.exit(BAD_INPUT)
