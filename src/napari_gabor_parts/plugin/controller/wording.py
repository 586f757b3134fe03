"""Advice, errors and descriptions in the words of the widgets."""

import math
from dataclasses import fields

import numpy as np

from ...arrays import finite_mean
from ...errors import GaborPartsError
from ...model import Model
from ...settings import DetectSettings, TrainSettings
from ..state.edits import has_parts

NO_SESSION = "Open a folder in 'Annotate landmarks' first."
NO_MODEL = "Train or load a model first."
MEASURING = "Click both ends of a known length, type it under 'Scale' and press Enter there. Esc cancels."
SEARCHING = "Wait for the search to end, or cancel it."

_CONTROLS = {
    **{
        field.name: f"'{field.name.replace('_', ' ').capitalize()}' under 'Expert settings' in '{widget}'"
        for settings, widget in ((DetectSettings, "Detect"), (TrainSettings, "Train model"))
        for field in fields(settings)
    },
    "min_score": "'Threshold' in 'Detect'",
}


def describe(model: Model | None, *, is_update: bool = False) -> str:
    """A line on a model. A background update keeps the errors of an earlier one, so they are left out."""
    if model is None:
        return "There is no model yet."
    choices = (("Channel", model.settings.channel), ("Plane", model.settings.plane))
    reads = "".join(f" {name} {value}." for name, value in choices if value is not None)
    counts = {
        ("class", "classes"): len(model.classes),
        ("landmark", "landmarks"): len(model.landmarks),
        ("curve", "curves"): len(model.landmarks.curves),
    }
    parts = ", ".join(f"{count} {nouns[count > 1]}" for nouns, count in counts.items() if count)
    if not has_parts(model.landmarks):
        return f"A model of boxes{f' of {parts}' if parts else ''}, with parts of its own choosing.{reads}"
    if is_update:
        return f"{parts}; it learns as you label. Press 'Train' for its error.{reads}"
    report = model.report
    pixels = finite_mean(np.append(report.errors_px, report.curve_errors_px))
    percent = finite_mean(np.append(report.errors_percent, report.curve_errors_percent))
    if math.isnan(pixels):
        return f"{parts}; too few points were placed by hand to measure its error.{reads}"
    return f"{parts}; cross-validated error {pixels:.1f} px ({percent:.1f}% of size).{reads}"


def what_to_try(zoom: float | None, best_score: float | None = None) -> str:
    """For a search that found nothing. `best_score` is that of an object below the threshold."""
    zoom = zoom or 1.0
    sizes = f"{zoom / 2:.2g} to {zoom * 2:.3g} times their size in training"
    advice = f"Objects must be about {sizes}; if not, set 'Zoom' under 'Expert settings'."
    if best_score is not None:
        advice = f"A 'Threshold' of {math.floor(best_score * 100) / 100:.2f} would show one. {advice}"
    return f"{advice} If they look different, label some and train again."


def for_widgets(error: GaborPartsError | OSError) -> str:
    """The error's message, naming the control that would help. A remedy that has no control is left out."""
    if not isinstance(error, GaborPartsError) or error.remedy is None:
        return str(error)
    if error.remedy.option == "overwrite":  # The window never replaces a person's work.
        return f"{error.cause} Choose another name."
    return error.worded(_CONTROLS.__getitem__) if error.remedy.option in _CONTROLS else error.cause
