"""Questions that work has to wait for."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from magicgui.types import FileDialogMode
from magicgui.widgets import show_file_dialog
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QInputDialog, QMessageBox

from ...io.formats import WRITABLE

T = TypeVar("T")

_LABEL_KINDS = ";;".join(f"{one.title} ({' '.join('*' + end for end in one.suffixes)})" for one in WRITABLE.values())


def ask_choice(question: str, answers: Mapping[str, T]) -> T | None:
    """The value of the button that is pressed, of which the first is the default; None for Cancel."""
    box = QMessageBox(QApplication.activeWindow())
    box.setWindowTitle("Gabor Parts")
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(question)
    buttons = {box.addButton(title, QMessageBox.ButtonRole.AcceptRole): value for title, value in answers.items()}
    box.setDefaultButton(next(iter(buttons)))
    box.addButton(QMessageBox.StandardButton.Cancel)
    box.exec()
    return next((value for button, value in buttons.items() if button is box.clickedButton()), None)


def ask_name(question: str, known: Sequence[str]) -> str | None:
    """A name that is typed, or chosen among those `known`; None for Cancel."""
    name, given = QInputDialog.getItem(QApplication.activeWindow(), "Gabor Parts", question, list(known), 0, True)
    return name if given else None


def ask_folder(caption: str) -> Path | None:
    return _ask_path(FileDialogMode.EXISTING_DIRECTORY, caption)


def ask_file(caption: str, start: Path | None = None, kinds: str | None = None) -> Path | None:
    """One that exists."""
    return _ask_path(FileDialogMode.EXISTING_FILE, caption, start, kinds)


def ask_where_to_save(caption: str, start: Path, kinds: str = f"All formats (*);;{_LABEL_KINDS}") -> Path | None:
    return _ask_path(FileDialogMode.OPTIONAL_FILE, caption, start, kinds)


def _ask_path(mode: FileDialogMode, caption: str, start: Path | None = None, kinds: str | None = None) -> Path | None:
    """A path from a file dialog; None if it was cancelled."""
    chosen = show_file_dialog(mode, caption, None if start is None else str(start), kinds)
    return Path(chosen) if chosen else None
