"""Reading images in the background, so that the window does not wait for them."""

from ...labels import ImageRef
from ...progress import Progress
from ..canvas.display import ImageDisplay
from ..canvas.frames import is_in_video
from ..state.editor import Editor
from .context import ViewerContext
from .jobs import BackgroundJob


class ReadAhead:
    """Reads the next and the previous image while one is on view.

    Attributes
    ----------
    job : BackgroundJob
    """

    def __init__(self, context: ViewerContext, editor: Editor, display: ImageDisplay) -> None:
        self.job = BackgroundJob(context)
        self._editor = editor
        self._display = display
        editor.moved.connect(self._read_neighbours)

    def go(self, image: ImageRef, selected: str | None = None) -> None:
        """Show an image: a video's frame once it is decoded, unless another image is shown first."""
        if is_in_video(image):
            self.job.start(
                "Reading", lambda _: self._display.frames.read_ahead(image), lambda _: self._editor.go(image, selected)
            )
        else:
            self._editor.go(image, selected)

    def _read_neighbours(self) -> None:
        neighbours = [image for steps in (1, -1) if (image := self._editor.neighbour(steps))]

        def work(progress: Progress) -> None:
            for done, image in enumerate(neighbours):
                progress("Reading", done, len(neighbours))
                self._display.frames.read_ahead(image)

        self.job.start("Reading", work, lambda _: None)
