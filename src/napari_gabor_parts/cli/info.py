"""`gabor-parts info`."""

import os
import platform
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Annotated

from typer import Argument

from .console import say
from .train import say_quality

_LIBRARIES = ("napari-gabor-parts", "numpy", "scipy", "numba", "napari", "PyQt6", "PySide6", "av", "distributed")


def info(model: Annotated[Path | None, Argument(help="A model to describe.")] = None) -> None:
    """Describe a model or, for a bug report, this installation."""
    if model is None:
        say(f"Python {platform.python_version()} on {platform.platform()}, {os.cpu_count()} cores")
        for name in _LIBRARIES:
            versions = (found.version for found in metadata.distributions(name=name))
            say(f"{name}: {next(versions, 'not installed')}")
        return
    from ..model import load_model

    loaded = load_model(model)
    facts = {
        "identity": loaded.identity,
        "classes": ", ".join(loaded.classes) or "none",
        "components": len(loaded.components),
        "landmarks": len(loaded.landmarks) or "none",
        "curves": ", ".join(curve.name for curve in loaded.landmarks.curves) or "none",
        "object size": f"{loaded.size:.1f} px",
        "pixel size": f"{loaded.pixel_size:g} um" if loaded.pixel_size else "unknown",
    }
    for name, value in (facts | asdict(loaded.settings)).items():
        say(f"{name}: {value}")
    say_quality(loaded)
