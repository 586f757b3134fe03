"""Telling the user what has happened."""

from collections.abc import Iterator
from contextlib import contextmanager

from napari.utils.notifications import show_error, show_info, show_warning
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
    """The latest result, which stays at the top of the widgets: napari's own notification lasts only seconds.

    Attributes
    ----------
    headline : str
    details : tuple of str
        What was lost, left out or assumed.
    needs_action : bool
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

    def dismiss(self) -> None:
        self._keep("", (), needs_action=False)

    def _keep(self, headline: str, details: tuple[str, ...], *, needs_action: bool) -> None:
        self.headline = headline
        self.details = details
        self.needs_action = needs_action
        if headline:
            (show_warning if needs_action else show_info)("\n".join([headline, *details]))
        self.changed.emit()
