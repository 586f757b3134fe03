"""What to do next, in a sentence or two."""

from ...specimens import holds_object
from . import edits
from .editor import Editor
from .results import State
from .targets import Spot

SUGGESTED = "suggested"
BLIND = "to digitise blind"
_AFTER_QUEUE = {SUGGESTED: " Next, search the folder in 'Detect'.", BLIND: " Press 'Finish'."}


def prompt(editor: Editor) -> str:
    """For the image on view."""
    is_predicted = editor.project.state(editor.image) is State.PREDICTED
    is_lost = is_predicted and not any(map(holds_object, editor.objects))
    if editor.target is not None:
        request = _request(editor, editor.target)
        return f"Nothing was found. {request} If there is no object, accept." if is_lost else request
    if not editor.takes_objects:
        return "Name the landmarks first."
    if is_lost:
        return "Nothing was found. Start a new object, or accept that there is none."
    if is_predicted:
        return "Drag any wrong points, then accept."
    if editor.route.title and editor.image in editor.route and editor.neighbour(1) is None:
        return f"That was the last.{_AFTER_QUEUE.get(editor.route.title, '')}"
    return "All placed. Go on, or start a new object."


def _request(editor: Editor, target: Spot) -> str:
    landmarks = editor.project.landmarks
    several = any(instance.name != target.instance for instance in editor.objects)
    where = f" of object {target.instance}" if several else ""
    if editor.new_box_size is not None:
        return "Click the middle of the new box."
    if editor.tracing:
        return f"Click on along {target.curve}; Enter ends it."
    if target.curve:
        start = next(curve.start for curve in landmarks.curves if curve.name == target.curve)
        return f"Click along curve {target.curve}{where}{f', from {start}' if start else ''}."
    if target.landmark >= len(landmarks):
        return f"Click the {edits.CORNERS[target.landmark - len(landmarks)]} corner of the box."
    return f"Click landmark {landmarks.names[target.landmark]}{where}."
