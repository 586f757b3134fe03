"""Flags that several commands share, and those that are generated from `settings`."""

import functools
import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import BadParameter, Option

import napari_gabor_parts as gp

from ..options import options_of
from .console import as_flag, note, warn

Command = Callable[..., None]

STACKS = "Stacks and videos"
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output even if it was edited, or made otherwise.")]
in_specimens = functools.partial(Option, rich_help_panel="Specimens")
GroupBy = Annotated[list[str] | None, in_specimens(metavar="COLUMN", help="Give figures by group. May be repeated.")]
_in_labels = functools.partial(Option, rich_help_panel="Reading labels")


@dataclass(frozen=True)
class LabelFlags:
    """How to read label files."""

    images: Annotated[
        Path | None, _in_labels(metavar="DIR", help="Where the labelled images are, if not beside the labels file.")
    ] = None
    y_axis: Annotated[Literal["up", "down"] | None, _in_labels(help="Which way y runs, if the file cannot say.")] = None
    skip_bad: Annotated[bool, _in_labels("--skip-bad", help="Skip a faulty record or file, and read the rest.")] = False

    def read(self, path: Path, **options: Any) -> "gp.Labels":
        """Read labels with more options of `read_labels`. Print their counts, and what was left out or assumed."""
        from ..io.label_files import import_labels

        imported = import_labels(path, **vars(self), **options)
        print(f"Read {path} ({imported.labels})")
        note(*imported.notes)
        return imported.labels


@dataclass(frozen=True)
class SpecimenFlags:
    """Where the user's own data about the specimens is, as `with_specimens` takes it."""

    table: Annotated[
        Path | None,
        in_specimens("--specimens", metavar="TABLE", help="Your own CSV or Excel table, by image name, ID or well."),
    ] = None
    key: Annotated[str | None, in_specimens(metavar="COLUMN", help="The table's column to match, if in doubt.")] = None
    pattern: Annotated[
        str | None, in_specimens(help="Fields in folder and file names, such as `{plate}/{well}_f{field}`.")
    ] = None


def writer_of(command: str, output: Path, inputs: Iterable[Path | None], settings: Mapping[str, Any]) -> str:
    """The manifest's name for a command with these files and settings, so that only a rerun replaces its output."""
    from ..io.image_names import absolute, name_in

    names = [path and name_in(absolute(output).parent, absolute(path)) for path in inputs]
    given = sorted((name, value) for name, value in settings.items() if value is not None)
    return f"{command}:{hashlib.sha256(ascii((names, given)).encode()).hexdigest()[:16]}"


def channel_and_plane(model: "gp.Model", options: Mapping[str, Any]) -> dict[str, Any]:
    """The `channel` and `plane` to read: those in the `options`, or else the model's. The user is told which."""
    chosen = {}
    for name in ("channel", "plane"):
        given = options.get(name)
        trained = getattr(model.settings, name)
        chosen[name] = trained if given is None else given
        if chosen[name] != trained:
            flag = f"no --{name}" if trained is None else f"--{name} {trained}"
            note(f"reading {name} {given}, but the model was trained with {flag}.")
        elif trained is not None:
            warn(f"Reading {name} {trained}, as in training.")
    return chosen


def with_groups_expanded(command: Command) -> Command:
    """Give the command a flag for each field of a parameter that is a dataclass, such as `LabelFlags`."""
    own = signature(command).parameters
    groups: dict[str, Any] = {name: own[name].annotation for name in own if is_dataclass(own[name].annotation)}

    def grouping(**flags: Any) -> None:
        for name, group in groups.items():
            flags[name] = group(**{field.name: flags.pop(field.name) for field in fields(group)})
        command(**flags)

    expanded = [parameter for name, parameter in own.items() if name not in groups]
    for group in groups.values():
        expanded += signature(group).parameters.values()
    return _wrapper(grouping, command, expanded)


def parse_plane(text: str) -> int | str:
    """A focal plane's number, or "max"."""
    if not text.isdecimal() and text.lower() != "max":
        raise BadParameter(f"'{text}' is neither a number from 0 nor max.")
    return _parse_number_or_name(text.lower())


def _parse_number_or_name(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _parse_frames(text: str) -> slice:
    try:
        bounds = [int(part) if part.strip() else None for part in text.split(":")]
        return slice(int(text), int(text) + 1 or None) if len(bounds) == 1 else slice(*bounds)
    except (ValueError, TypeError):
        raise BadParameter(f"'{text}' is not a frame or a range, such as 7, 0:300 or ::10.") from None


_SYNTAX: dict[str, dict[str, Any]] = {
    "bank": {"metavar": "F_MAX K M N P"},
    "scales": {"metavar": "LOW HIGH"},
    "search_every": {"metavar": "N"},
    "channel": {"metavar": "N|NAME", "parser": _parse_number_or_name},
    "plane": {"metavar": "N|max", "parser": parse_plane},
    "frames": {"metavar": "START:STOP:STEP", "parser": _parse_frames},
}


def offers(settings: type, *names: str, panel: str | None = None) -> Callable[[Command], Command]:
    """Give a command flags for the named options, or else for all that it lacks, in one `panel` of its help.

    The command's `**options` get the values that differ from the defaults.
    """

    def decorate(command: Command) -> Command:
        own = signature(command).parameters
        declared = options_of(settings)
        offered = {name: declared[name] for name in names or declared if name not in own}

        def checking(*arguments: Any, **keywords: Any) -> None:
            for name, option in offered.items():
                if (value := keywords.pop(name, option.default)) != option.default:
                    keywords[name] = option.checked(value, called=as_flag(name))
            command(*arguments, **keywords)

        parameters = [parameter for parameter in own.values() if parameter.kind is not Parameter.VAR_KEYWORD]
        for name, option in offered.items():
            syntax = _SYNTAX.get(name, {})
            limits = f" Give {option.allowed}." if option.about.limits else ""
            spellings = [as_flag(name)] if option.default is False else []  # It needs no --no-... form.
            flag = Option(*spellings, help=option.about.meaning + limits, rich_help_panel=panel, **syntax)
            kind = Any if "parser" in syntax else option.kind
            parameters.append(option.parameter.replace(annotation=Annotated[kind, flag]))
        return _wrapper(checking, command, parameters)

    return decorate


def _wrapper(function: Command, command: Command, parameters: list[Parameter]) -> Command:
    """Give `function` the name and help of `command`, and the parameters from which Typer is to make its flags."""
    functools.update_wrapper(function, command)
    vars(function)["__signature__"] = Signature([item.replace(kind=Parameter.KEYWORD_ONLY) for item in parameters])
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return function
