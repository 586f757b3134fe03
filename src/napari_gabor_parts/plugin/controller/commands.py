"""The commands of labelling and review. This one table makes both the keys and the buttons."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from ..state import proofreading
from ..state.editor import BLIND, Editor
from ..state.edits import has_parts
from ..state.targets import class_names
from .dialogs import ask_name


@dataclass(frozen=True)
class Command:
    """Something to do to an editor. `refusal` says why it cannot be done now, or is empty."""

    title: str
    key: str
    help: str
    run: Callable[[Editor], None]
    refusal: Callable[[Editor], str] = lambda _: ""

    def __post_init__(self) -> None:
        COMMANDS.append(self)


COMMANDS: list[Command] = []


def _unless_predicted(editor: Editor) -> str:
    return "" if editor.project.can_be_checked(editor.image) else "Nothing here is unchecked."


def _unless_more(editor: Editor, steps: int) -> str:
    if editor.neighbour(steps):
        return ""
    end = "last" if steps > 0 else "first"
    if editor.image in editor.route and editor.route.title != BLIND:
        return f"This is the {end} of the queued images. Click the list in 'Annotate landmarks' to leave them."
    return f"This is the {end} image."


def _unless_film(editor: Editor) -> str:
    return "" if editor.image.frame is not None and editor.objects else "There is no object of a film on view."


def _unless_acceptable(editor: Editor) -> str:
    """With nothing to check, Accept still ends a trace or goes to the next image."""
    if editor.has_half_a_box:
        return "Click the second corner of the box first."
    return "" if editor.tracing or editor.project.can_be_checked(editor.image) else _unless_more(editor, 1)


def _unless_aiming(editor: Editor) -> str:
    return "" if editor.target and has_parts(editor.project.landmarks) else "No landmark is waiting for a click."


def _next_class(editor: Editor) -> None:
    names = class_names(editor.project)
    now = editor.current_class
    editor.set_class(names[(names.index(now) + 1) % len(names) if now in names else 0])


def _rename(editor: Editor, *, from_here: bool = False) -> None:
    objects = chain(*editor.project.document.objects.values(), editor.objects)
    known = sorted({instance.name for instance in objects if not instance.name.isdecimal()})
    instance = proofreading.chosen(editor)  # before the question, so that no typed name is refused
    question = f"A name for track {instance.name}{', from this frame on' if from_here else ''}:"
    if (name := ask_name(question, known)) is not None:
        proofreading.rename_identity(editor, instance, name, from_here=from_here)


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
    "Mark all points here as checked, which makes them training labels, and show the next image."
    " While a curve is being traced, it only ends that.",
    lambda editor: editor.finish_trace() if editor.tracing else editor.accept(),
    _unless_acceptable,
)
REJECT = Command(
    "Reject", "R", "Remove unchecked points: of the selected object, or all.", Editor.reject, _unless_predicted
)
SKIP = Command("Hidden", "H", "Skip the next landmark or curve, which cannot be seen.", Editor.skip, _unless_aiming)
NEW_OBJECT = Command(
    "New object",
    "N",
    "Start on another object in this image.",
    Editor.new_object,
    lambda editor: "" if editor.takes_objects else "Name the landmarks, or add a curve.",
)
UNDO = Command(
    "Undo",
    "Ctrl+Z",
    "Take back the last edit, in whichever image it was.",
    Editor.undo,
    lambda editor: "" if editor.project.undo_steps else "There is nothing to undo.",
)
REDO = Command(
    "Redo",
    "Ctrl+Shift+Z",
    "Make the undone edit again.",
    Editor.redo,
    lambda editor: "" if editor.project.redo_steps else "There is nothing to redo.",
)
NEW_BOX = Command("New box", "B", "Mark an object with only a box, by clicking two corners.", Editor.new_box)
NEXT_CLASS = Command(
    "Next class",
    "C",
    "Give the next class to the selected object, or to the one being labelled.",
    _next_class,
    lambda editor: "" if class_names(editor.project) else "No object has a class yet.",
)
SWAP = Command(
    "Swap",
    "W",
    "From this frame on, exchange two identities: the selected one and its nearest neighbour.",
    proofreading.swap_identities,
    _unless_film,
)
JOIN = Command(
    "Join",
    "J",
    "Make the new or selected track continue the nearest one that has ended.",
    proofreading.join_identity,
    _unless_film,
)
SPLIT = Command("Split", "X", "Start a new track with the selected object.", proofreading.split_identity, _unless_film)
RENAME = Command("Name", "T", "Name the selected track. With Shift, only from this frame on.", _rename, _unless_film)
RENAME_FROM_HERE = replace(RENAME, key="Shift+T", run=partial(_rename, from_here=True))
