"""The list of images and their states."""

from collections import Counter

from ...labels import ImageRef
from ..controller.session import Session
from ..controller.workspace import Workspace
from ..state.project import State
from .controls import Note
from .panel import SessionPanel
from .tables import Table


class ImagesPanel(SessionPanel):
    """A click on a row shows its image."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        columns = {"image": 0, "state": 78, "points": 46}
        self.table = Table(columns, self._cells, "The images. Click one to show it.", lines=5)
        self.table.chosen.connect(self._open)
        self.counts = Note("How many images are in each state.")
        self.add(self.table, self.counts)
        self.attach()

    def connect_to(self, session: Session) -> None:
        session.project.catalogue.changed.connect(self._list)
        session.project.changed.connect(self._count)
        session.editor.moved.connect(self._point)
        self._list()

    def refresh(self, session: Session | None) -> None:
        self.table.refresh()

    def _list(self) -> None:
        self.table.show_items(self.session.project.catalogue.images)
        self._point()
        self._count()

    def _point(self) -> None:
        catalogue, image = self.session.project.catalogue, self.session.editor.image
        self.table.point_to(catalogue.position(image) if image in catalogue else None)

    def _count(self) -> None:
        project = self.session.project
        counts = Counter(map(project.state, project.document.objects))
        counts[State.PREDICTED] += len(project.predictions.keys() - project.document.objects.keys())
        counts[State.UNLABELLED] = len(project.catalogue.images) - counts.total()
        self.counts.say(", ".join(f"{counts[state]:,} {state}" for state in reversed(State)))
        self.table.refresh()

    def _cells(self, image: ImageRef) -> tuple[str, str, str]:
        project = self.session.project
        state = project.state(image)
        points = "" if state is State.UNLABELLED else str(sum(len(one.placed) for one in project.objects(image)))
        return (
            project.catalogue.name(image),
            "missing" if image.path in project.catalogue.missing else state.value,
            points,
        )

    def _open(self, image: ImageRef) -> None:
        self.session.editor.follow(())
        self.session.editor.go(image)
