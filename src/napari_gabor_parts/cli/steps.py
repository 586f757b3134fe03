"""Steps that several commands share."""

import functools
import hashlib
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import napari_gabor_parts as gp

from .console import note, warn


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


def explaining_waits() -> AbstractContextManager[object]:
    """While it is open, tell the user once if a kernel has to be compiled, as after installing."""
    from ..compiled import noticing_compilation

    message = "Compiling the engine for this computer. Each part needs that once, and it takes a little while."
    return noticing_compilation(functools.cache(lambda: warn(message)))
