"""Modal dialogs, including those that ask for the option that an error's remedy names."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

from magicgui.types import FileDialogMode
from magicgui.widgets import show_file_dialog
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QInputDialog, QMessageBox

from ...errors import GaborPartsError
from ...io.formats import WRITABLE
from .jobs import BackgroundJob
from .notices import Failure, show_failure

T = TypeVar("T")

_LABEL_KINDS = ";;".join(f"{kind.title} (*{' *'.join(kind.suffixes)})" for kind in WRITABLE.values())

Calls = Sequence[Callable[..., Any]]
"""The engine's functions whose keywords may be asked for."""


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
    return _ask_path(FileDialogMode.EXISTING_FILE, caption, start, kinds)


def ask_where_to_save(caption: str, start: Path, kinds: str = f"All formats (*);;{_LABEL_KINDS}") -> Path | None:
    return _ask_path(FileDialogMode.OPTIONAL_FILE, caption, start, kinds)


def _ask_path(mode: FileDialogMode, caption: str, start: Path | None = None, kinds: str | None = None) -> Path | None:
    """A path from a file dialog; None if it was cancelled."""
    chosen = show_file_dialog(mode, caption, None if start is None else str(start), kinds)
    return Path(chosen) if chosen else None


def start_asking(
    job: BackgroundJob, stage: str, work: Callable[..., T], done: Callable[[T], Any], calls: Calls, **answers: Any
) -> None:
    """Start `work(progress, **answers)`, and again with each answer that the user gives to a refusal."""

    def failed(error: Failure) -> None:
        if (answer := ask_remedy(error, calls, answers)) is None:
            show_failure(error)
        else:
            start_asking(job, stage, work, done, calls, **{**answers, **answer})

    job.start(stage, partial(work, **answers), done, failed)


def call_asking(work: Callable[..., T], calls: Calls, **answers: Any) -> T:
    """The same on this thread. A refusal that gets no answer is raised."""
    while True:
        try:
            return work(**answers)
        except GaborPartsError as error:
            if (answer := ask_remedy(error, calls, answers)) is None:
                raise
            answers |= answer


def ask_remedy(error: Failure, calls: Calls, given: Mapping[str, Any]) -> dict[str, Any] | None:
    """The option and its new value. None if there is nothing to ask, or the user cancels or repeats an answer."""
    if not isinstance(error, GaborPartsError) or (remedy := error.remedy) is None:
        return None
    kinds = {name: each.annotation for call in calls for name, each in inspect.signature(call).parameters.items()}
    if remedy.option not in kinds or remedy.option == "overwrite":  # The window never replaces a person's work.
        return None
    title = remedy.option.replace("_", " ").capitalize()
    kind = kinds[remedy.option]
    choices = dict(remedy.answers) or ({title: True} if kind is bool else _named_values(kind, title))
    value: Any
    if choices:
        value = ask_choice(error.cause, choices)
    elif "Path" in str(kind):
        value = ask_choice(error.cause, {"Choose the folder…": True}) and ask_folder(title)
    else:
        value = _parsed(ask_name(f"{error.cause}\n\n{title}:", ()), kind)
    return None if value is None or value == given.get(remedy.option) else {remedy.option: value}


def _named_values(kind: Any, title: str) -> dict[str, Any]:
    """The values of an annotation that allows only a few, such as `Literal["up", "down"] | None`."""
    if get_origin(kind) is Literal:
        return {f"{title}: {value}": value for value in get_args(kind)}
    members = [_named_values(member, title) for member in get_args(kind) if member is not type(None)]
    return members[0] if len(members) == 1 else {}


def _parsed(text: str | None, kind: Any) -> Any:
    """Typed text as a number, if it is one and the option takes one."""
    for number in (int, float):
        if text and number in (kind, *get_args(kind)):
            with suppress(ValueError):
                return number(text)
    return text or None
