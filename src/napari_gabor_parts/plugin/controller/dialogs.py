"""Questions that work has to wait for."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QInputDialog, QMessageBox

T = TypeVar("T")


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
