"""The commands of labelling and review. This one table makes both the keys and the buttons."""

from collections.abc import Callable
from dataclasses import dataclass

from ..state.editor import Editor


@dataclass(frozen=True)
class Command:
    """Something to do to an editor. `refusal` says why it cannot be done now, or is empty."""

    title: str
    key: str
    help: str
    run: Callable[[Editor], None]
    refusal: Callable[[Editor], str]


def _unless_predicted(editor: Editor) -> str:
    return "" if editor.project.can_be_checked(editor.image) else "Nothing here is unchecked."


def _unless_more(editor: Editor, steps: int) -> str:
    if editor.neighbour(steps):
        return ""
    end = "last" if steps > 0 else "first"
    if editor.in_queue:
        return f"This is the {end} of the queued images. Click the list in 'Annotate landmarks' to leave them."
    return f"This is the {end} image."


PREVIOUS = Command(
    "Previous",
    "D",
    "Show the previous image. Edits are already saved.",
    lambda editor: editor.step(-1),
    lambda editor: _unless_more(editor, -1),
)
NEXT = Command(
    "Next",
    "F",
    "Show the next image, and leave any predictions here unchecked.",
    lambda editor: editor.step(1),
    lambda editor: _unless_more(editor, 1),
)
ACCEPT = Command(
    "Accept",
    "Enter",
    "Mark all points here as checked, which makes them training labels, and show the next image.",
    Editor.accept,
    lambda editor: _unless_predicted(editor) and _unless_more(editor, 1),
)
REJECT = Command(
    "Reject",
    "R",
    "Remove the unchecked points. Click a point first to reject only its object.",
    Editor.reject,
    _unless_predicted,
)
SKIP = Command(
    "Hidden",
    "H",
    "Skip the next landmark, because it cannot be seen.",
    Editor.skip,
    lambda editor: "" if editor.target and editor.project.landmarks else "No landmark is waiting for a click.",
)
NEW_OBJECT = Command(
    "New object",
    "N",
    "Start on another object in this image.",
    Editor.new_object,
    lambda editor: "" if editor.project.takes_objects else "Name the landmarks first.",
)
UNDO = Command(
    "Undo",
    "Ctrl+Z",
    "Take back the last edit, in whichever image it was.",
    Editor.undo,
    lambda editor: "" if editor.project.can_undo else "There is nothing to undo.",
)
REDO = Command(
    "Redo",
    "Ctrl+Shift+Z",
    "Make the undone edit again.",
    Editor.redo,
    lambda editor: "" if editor.project.can_redo else "There is nothing to redo.",
)
COMMANDS = (PREVIOUS, NEXT, ACCEPT, REJECT, SKIP, NEW_OBJECT, UNDO, REDO)
