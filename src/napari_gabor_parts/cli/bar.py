"""The progress bar of a terminal."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console
from rich.text import Text

from ..progress import Progress


class _RateColumn(bars.ProgressColumn):
    def render(self, task: bars.Task) -> Text:
        return Text(f"{task.speed:.1f}/s" if task.speed else "")


@contextmanager
def drawing_bar() -> Iterator[Progress]:
    """Yield a `Progress` that shows the current stage, its rate and the time left."""
    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        _RateColumn(),
        bars.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as display:
        task = display.add_task("", total=None)

        def report(stage: str, done: int, total: int) -> None:
            if stage != display.tasks[0].description:
                display.reset(task, description=stage, completed=done)
            display.update(task, completed=done, total=total or None)

        yield report
