"""Where the engine refuses an input and names the option that would settle it, the window asks for that option."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal, TypeVar, get_args, get_origin

from ...errors import GaborPartsError
from . import dialogs
from .jobs import BackgroundJob
from .notices import Failure, show_failure

T = TypeVar("T")

Calls = Sequence[Callable[..., Any]]
"""The engine's functions whose keywords may be asked for."""

_NEVER_ASKED = ("overwrite",)  # The window never replaces a person's work.


def start_asking(
    job: BackgroundJob, stage: str, work: Callable[..., T], done: Callable[[T], Any], calls: Calls, **answers: Any
) -> None:
    """Start `work(progress, **answers)`, and again with each answer that the user gives to a refusal."""

    def failed(error: Failure) -> None:
        if (answer := ask(error, calls, answers)) is None:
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
            if (answer := ask(error, calls, answers)) is None:
                raise
            answers |= answer


def ask(error: Failure, calls: Calls, given: Mapping[str, Any]) -> dict[str, Any] | None:
    """The option and its new value. None if there is nothing to ask, or the user cancels or repeats an answer."""
    remedy = error.remedy if isinstance(error, GaborPartsError) else None
    kinds = {name: each.annotation for call in calls for name, each in inspect.signature(call).parameters.items()}
    if remedy is None or remedy.option not in kinds or remedy.option in _NEVER_ASKED:
        return None
    assert isinstance(error, GaborPartsError)
    title = remedy.option.replace("_", " ").capitalize()
    kind = kinds[remedy.option]
    choices = dict(remedy.answers) or ({title: True} if kind is bool else _named_values(kind, title))
    value: Any
    if choices:
        value = dialogs.ask_choice(error.cause, choices)
    elif "Path" in str(kind):
        value = dialogs.ask_choice(error.cause, {"Choose the folder…": True}) and dialogs.ask_folder(title)
    else:
        value = _parsed(dialogs.ask_name(f"{error.cause}\n\n{title}:", ()), kind)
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
