"""Telling the user what has happened."""

from collections.abc import Iterator
from contextlib import contextmanager

from napari.utils.notifications import show_error, show_info
from psygnal import Signal

from ...errors import GaborPartsError
from .wording import for_widgets

Failure = GaborPartsError | OSError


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
    """napari shows a notification's first line for a few seconds, so whatever says more also stays in the widgets.

    Attributes
    ----------
    text : str
        The latest notice that had notes, until it is dismissed.
    """

    changed = Signal()

    def __init__(self) -> None:
        self.text = ""

    def tell(self, headline: str, *notes: str) -> None:
        """Say what was done. The `notes` say what was lost, left out or assumed."""
        text = "\n".join([headline, *(f"• {note}" for note in notes)])
        show_info(text)
        if notes:
            self.keep(text)

    def keep(self, text: str) -> None:
        self.text = text
        self.changed.emit()

    def dismiss(self) -> None:
        self.keep("")
