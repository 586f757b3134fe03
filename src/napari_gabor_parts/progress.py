"""The callback by which long jobs report their progress."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with (stage, steps done, steps in the stage). It cancels the job by raising."""


def silent(stage: str, done: int, total: int) -> None:
    """Report nothing."""
