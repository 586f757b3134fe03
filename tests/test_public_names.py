"""Whatever the manual of 0.2.0 showed must stay: each name, parameter and command-line option of its reference."""

import inspect
import pkgutil
from pathlib import Path

import pytest
import typer

from napari_gabor_parts.cli import app

LINES = (Path(__file__).parent / "fixtures/public-0.2.0.txt").read_text(encoding="utf-8").splitlines()
COMMANDS = [line.split()[1:] for line in LINES if line.startswith("gabor-parts ")]
NAMES = [line for line in LINES if not line.startswith("gabor-parts ")]


def fault_of(line):
    name, _, parameters = line.removesuffix(")").partition("(")
    parent, _, member = f"napari_gabor_parts.{name}".rpartition(".")
    owner = pkgutil.resolve_name(parent)
    if not hasattr(owner, member):
        return None if member in getattr(owner, "__dataclass_fields__", ()) else "is gone"
    if not parameters:
        return None
    positional, _, keywords = (part.replace(",", "").split() for part in parameters.partition("*"))
    signature = inspect.signature(getattr(owner, member))
    if list(signature.parameters)[: len(positional)] != positional:
        return f"now takes {signature}"
    try:
        signature.bind(*positional, **dict.fromkeys(keywords))
    except TypeError as error:
        return str(error)
    return None


def test_every_name_is_there_and_takes_the_same_arguments():
    assert {line: fault for line in NAMES if (fault := fault_of(line))} == {}


@pytest.mark.parametrize("words", COMMANDS, ids=lambda words: words[0])
def test_a_command_has_the_same_options(words):
    name, *flags = words
    command = typer.main.get_command(app).commands[name]
    assert set(flags) <= {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
