"""The list of images, with their states, scales and specimens' columns."""

from collections import Counter

from magicgui.widgets import LineEdit

from ...labels import ImageRef
from ..controller.session import Session
from ..controller.workspace import Workspace
from ..state.listing import Listing
from ..state.results import State
from .controls import Note
from .panel import SessionPanel
from .tables import Table

_MOST_WITHOUT_FILTER = 30


class ImagesPanel(SessionPanel):
    """A click on a row shows its image. Next and Accept follow the list as it is sorted and filtered."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.filter = LineEdit(tooltip="List only the images with all these words in their row, or with column=value.")
        self.filter.native.setPlaceholderText("filter: predicted   or   species=major")
        self.filter.native.setClearButtonEnabled(True)
        self.filter.native.returnPressed.connect(self.release_keyboard)
        self.filter.native.hide()
        self.filter.changed.connect(self._arrange)
        tip = "Click an image to show it, and a heading to sort. Shift or Ctrl selects several."
        self.table = Table(("image", "state"), self._cells, tip, lines=3, several=True)
        self.table.chosen.connect(self._open)
        self.table.sorted.connect(self._arrange)
        self.counts = Note("How many images are in each state, and how far you are through a queue.")
        self._counted = ""
        self._listing: Listing | None = None
        self._rows: dict[ImageRef, int] = {}
        self._states: dict[ImageRef, State] = {}
        self.add(self.filter, self.table, self.counts)
        self.attach()

    def connect_to(self, session: Session) -> None:
        self._listing = Listing(session.project)
        self.table.show_items((), self._listing.headings)
        self.filter.value = ""
        session.project.catalogue.changed.connect(self._list)
        session.project.changed.connect(self._on_project_changed)
        session.editor.moved.connect(self._point)
        self._list()
        self._count(None)

    def refresh(self, session: Session | None) -> None:
        self.table.refresh()

    def _list(self) -> None:
        images = self.session.project.catalogue.images
        listing = Listing(self.session.project)
        self._listing = listing
        self.table.show_items(listing.matching(images, self.filter.value), listing.headings)
        self._rows = {image: row for row, image in enumerate(self.table.items)}
        self.filter.native.setVisible(bool(listing.own_columns) or len(images) > _MOST_WITHOUT_FILTER)
        self._point()

    def _arrange(self) -> None:
        if self.workspace.session is not None:
            self._list()
            self._follow()

    def _follow(self) -> None:
        self.session.editor.follow(self.table.items if self.table.is_sorted or self.filter.value else ())

    def _point(self) -> None:
        self.table.point_to(self._rows.get(self.session.editor.image))
        self._point_out()

    def _point_out(self) -> None:
        editor = self.session.editor
        self.counts.say(" · ".join(filter(None, [editor.route.progress(editor.image), self._counted])))

    def _on_project_changed(self, image: ImageRef | None) -> None:
        listed = self._listing
        if image is None and listed is not None and Listing(self.session.project).headings != listed.headings:
            self._list()
        self._count(image)

    def _count(self, image: ImageRef | None) -> None:
        project = self.session.project
        if image is None:
            self._states = {one: project.state(one) for one in project.document.objects}
            self._states = dict.fromkeys(project.predictions, State.PREDICTED) | self._states
        else:
            self._states[image] = project.state(image)
        counts = Counter(self._states.values())
        counts[State.UNLABELLED] = len(project.catalogue.images) - counts[State.CHECKED] - counts[State.PREDICTED]
        self._counted = ", ".join(f"{counts[state]:,} {state}" for state in reversed(State) if counts[state])
        self._point_out()
        self.table.refresh()

    def _cells(self, image: ImageRef) -> list[str]:
        assert self._listing is not None
        return self._listing.cells(image)

    def _open(self, image: ImageRef) -> None:
        self._follow()
        self.session.visit(image)
