"""Flags for the options that `settings` declares, with their meaning, choices, limits and default."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import typer

from ..options import Option, options_of
from .console import as_flag

Command = Callable[..., None]


class Flag(NamedTuple):
    """How an option is typed on the command line. With a `parser`, that settles its type."""

    metavar: str | None = None
    parser: Callable[[str], Any] | None = None


def _number_or_word(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _plane(text: str) -> int | str:
    if not text.isdecimal() and text.lower() != "max":
        raise typer.BadParameter(f"'{text}' is neither a number from 0 nor max.")
    return _number_or_word(text.lower())


def _frames(text: str) -> slice:
    try:
        bounds = [int(part) if part.strip() else None for part in text.split(":")]
        return slice(int(text), int(text) + 1 or None) if len(bounds) == 1 else slice(*bounds)
    except (ValueError, TypeError):
        raise typer.BadParameter(f"'{text}' is not a frame or a range, such as 7, 0:300 or ::10.") from None


STACKS = "Stacks and videos"
PLANE = Flag("N|max", _plane)

_FLAGS = {
    "bank": Flag("F_MAX K M N P"),
    "scales": Flag("LOW HIGH"),
    "search_every": Flag("N"),
    "channel": Flag("N|NAME", _number_or_word),
    "plane": PLANE,
    "frames": Flag("START:STOP:STEP", _frames),
}


def offers(settings: type, *names: str, panel: str | None = None) -> Callable[[Command], Command]:
    """Give a command flags for these options, or for all that it still lacks, in one `panel` of its help.

    Its `**options` get the values that differ from the defaults.
    """

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        declared = options_of(settings)
        offered = {name: declared[name] for name in names or declared if name not in signature.parameters}

        @functools.wraps(command)
        def checking(*arguments: Any, **keywords: Any) -> None:
            for name, option in offered.items():
                if (value := keywords.pop(name, option.default)) != option.default:
                    keywords[name] = option.checked(value, called=as_flag(name))
            command(*arguments, **keywords)

        own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
        parameters = [*own, *(_parameter(option, panel) for option in offered.values())]
        vars(checking)["__signature__"] = signature.replace(parameters=parameters)
        checking.__annotations__ = {each.name: each.annotation for each in parameters}
        return checking

    return decorate


def _parameter(option: Option, panel: str | None) -> inspect.Parameter:
    flag = _FLAGS.get(option.name, Flag())
    limits = f" Give {option.allowed}." if option.about.limits else ""
    # An option that is off needs no flag to turn it off.
    spellings = [as_flag(option.name)] if option.default is False else []
    details = typer.Option(*spellings, help=option.about.meaning + limits, rich_help_panel=panel, **flag._asdict())
    annotation = Annotated[Any if flag.parser else option.kind, details]  # type: ignore[valid-type]
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=option.default, annotation=annotation)
