"""Advice and errors in the words of the widgets."""

import math
from dataclasses import fields

from ...errors import GaborPartsError
from ...settings import DetectSettings, TrainSettings

_IMPORT_OPTIONS = "under 'Import options' in 'Annotate landmarks'"
_CONTROLS = {
    **{
        field.name: f"'{field.name.replace('_', ' ').capitalize()}' under 'Expert settings' in '{widget}'"
        for settings, widget in ((DetectSettings, "Detect"), (TrainSettings, "Train model"))
        for field in fields(settings)
    },
    "min_score": "'Threshold' in 'Detect'",
    "key": "the field beside 'Join table…'",
    "images": f"'Images' {_IMPORT_OPTIONS}",
    "skip_bad": f"'Skip bad' {_IMPORT_OPTIONS}",
    "y_axis": f"'Y axis' {_IMPORT_OPTIONS}",
}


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
