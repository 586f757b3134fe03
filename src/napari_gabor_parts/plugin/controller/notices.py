"""Results, advice and errors, worded for the widgets."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields

from napari.utils.notifications import show_error, show_info, show_warning
from psygnal import Signal

from ...errors import GaborPartsError
from ...settings import DetectSettings, TrainSettings

NO_SESSION = "Open a folder in 'Annotate landmarks' first."
NO_MODEL = "Train or load a model first."
MEASURING = "Click both ends of a known length, type it under 'Scale' and press Enter there. Esc cancels."

_CONTROLS = {
    **{
        field.name: f"'{field.name.replace('_', ' ').capitalize()}' under 'Expert settings' in '{widget}'"
        for settings, widget in ((DetectSettings, "Detect"), (TrainSettings, "Train model"))
        for field in fields(settings)
    },
    "min_score": "'Threshold' in 'Detect'",
}


Failure = GaborPartsError | OSError


def what_to_try(zoom: float | None, best_score: float | None = None) -> str:
    """Advice after a search that found nothing. `best_score` is the highest below the threshold."""
    zoom = zoom or 1.0
    sizes = f"{zoom / 2:.2g} to {zoom * 2:.3g} times their size in training"
    advice = f"Objects must be about {sizes}; if not, set 'Zoom' under 'Expert settings'."
    if best_score is not None:
        advice = f"A 'Threshold' of {math.floor(best_score * 100) / 100:.2f} would show one. {advice}"
    return f"{advice} If they look different, label some and train again."


def for_widgets(error: Failure) -> str:
    """The error's message, naming the control that would help. A remedy that has no control is left out."""
    if not isinstance(error, GaborPartsError) or error.remedy is None:
        return str(error)
    if error.remedy.option == "overwrite":  # The window never replaces a person's work.
        return f"{error.cause} Choose another name."
    return error.worded(_CONTROLS.__getitem__) if error.remedy.option in _CONTROLS else error.cause


def show_failure(error: Failure) -> None:
    show_error(for_widgets(error))


@contextmanager
def reporting() -> Iterator[None]:
    """Turn bad input into a notification. Any other error is a fault, and keeps its traceback."""
    try:
        yield
    except (GaborPartsError, OSError) as error:
        show_failure(error)


class Notices:
    """The latest result, which stays at the top of the widgets: napari's own notification lasts only seconds.

    The `details` under its `headline` say what was lost, left out or assumed.
    """

    changed = Signal()

    def __init__(self) -> None:
        self.dismiss()

    def tell(self, headline: str, *details: str) -> None:
        """Say what was done."""
        self._keep(headline, details, needs_action=False)

    def warn(self, headline: str, *details: str) -> None:
        """Say what the user has to do something about."""
        self._keep(headline, details, needs_action=True)

    def expire(self) -> None:
        """Dismiss a notice that needs no action, once the user has gone on working."""
        if self.headline and not self.needs_action:
            self.dismiss()

    def dismiss(self) -> None:
        self._keep("", (), needs_action=False)

    def _keep(self, headline: str, details: tuple[str, ...], *, needs_action: bool) -> None:
        self.headline = headline
        self.details = details
        self.needs_action = needs_action
        if headline:
            (show_warning if needs_action else show_info)("\n".join([headline, *details]))
        self.changed.emit()
