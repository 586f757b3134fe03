"""Undo and redo."""

from collections import deque
from typing import NamedTuple

from ...labels import ImageRef
from .document import Document

UNDO_DEPTH = 500


class Step(NamedTuple):
    """A document, and the one image in which it differs from the next, if there is only one."""

    document: Document
    image: ImageRef | None


class History:
    """The documents before and after the present one."""

    def __init__(self) -> None:
        self.past: deque[Step] = deque(maxlen=UNDO_DEPTH)
        self.future: deque[Step] = deque()

    def remember(self, step: Step) -> None:
        self.past.append(step)
        self.future.clear()

    def back(self, present: Document) -> Step | None:
        return _travel(self.past, self.future, present)

    def forward(self, present: Document) -> Step | None:
        return _travel(self.future, self.past, present)


def _travel(source: deque[Step], target: deque[Step], present: Document) -> Step | None:
    if not source:
        return None
    step = source.pop()
    target.append(Step(present, step.image))
    return step
