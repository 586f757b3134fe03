"""Telling a click from a drag."""

from collections.abc import Callable, Generator
from typing import Any

import numpy as np

_SLACK = 3  # Screen pixels that a hand may slip during a click.


def dragged(event: Any, on_move: Callable[[], None] | None = None) -> Generator[None, None, bool]:
    """Follow a press to its release, in a napari mouse callback, and return whether it was a drag.

    With `on_move`, which is called at each step of a drag, the canvas does not pan.
    """
    start = np.array(event.pos)
    moved = False
    yield
    while event.type == "mouse_move":
        moved = moved or bool(np.linalg.norm(event.pos - start) > _SLACK)
        event.handled = on_move is not None or not moved
        if moved and on_move is not None:
            on_move()
        yield
    return moved or bool(np.linalg.norm(event.pos - start) > _SLACK)
