"""The Review widget, and its table of groups."""

from typing import TypeAlias

import numpy as np
from qtpy.QtWidgets import QTabWidget

from ...arrays import finite_mean
from ...evaluation import Evaluation
from ...labels import ImageRef
from ...specimens import Group, column_value, groups_of
from ..controller import commands
from ..controller.jobs import when_compiled
from ..controller.reviewing import Overview, queue_of
from ..controller.workspace import Workspace
from ..state.editor import SUGGESTED
from ..state.scales import common_unit
from .contact_sheet import SheetPanel
from .controls import Box, Button, Choice, Form, Item, JobBar, Note, row, show_if
from .dock import CommandButtons, Dock, SessionPanel
from .guide import GuidePanel
from .parts import ClassPanel
from .plots import ShapesPanel, TimelinePanel
from .tables import Table, figure

_Page: TypeAlias = "SheetPanel | TimelinePanel | ShapesPanel | GroupsPanel"


class ReviewWidget(Dock):
    """Check the results of a folder or film: many at a glance, and the wrong ones one by one."""

    TITLE = "Review"

    def build(self, workspace: Workspace) -> list[Item]:
        self.panel = ReviewPanel(workspace)
        return [self.panel]


class ReviewPanel(SessionPanel):
    """Each tab is shown only when it applies to the results."""

    def build(self) -> None:
        self.summary = Note("How far the review has come.")
        self.sheet = SheetPanel(self.workspace)
        self.timeline = TimelinePanel(self.workspace)
        self.shapes = ShapesPanel(self.workspace)
        self.groups = GroupsPanel(self.workspace)
        self._pages: tuple[_Page, ...] = (self.sheet, self.timeline, self.shapes, self.groups)
        self.tabs = QTabWidget()
        self.tabs.setToolTip("The results of all the images.")
        self.tabs.setDocumentMode(True)
        for title, page in zip(("Sheet", "Timeline", "Shapes", "Groups"), self._pages, strict=True):
            self.tabs.addTab(page, title)
        self.guide = GuidePanel(self.workspace)
        self.classes = ClassPanel(self.workspace)
        self.commands = CommandButtons(self.workspace, (commands.ACCEPT, commands.REJECT, commands.NEXT, commands.UNDO))
        tip = "Retrain on all that you have checked, and search the same images again. Your labels stay as they are."
        self.again = Button("Search again", tip, self._search_again)
        self._search_bar = JobBar()
        top = row(self.summary, self.again)
        top.box_layout.setStretch(0, 1)
        self._body = Box(self.tabs, self.guide, self.classes, self.commands)
        self._body.box_layout.setStretchFactor(self.tabs, 1)
        self.add(top, self._search_bar, self._body)
        self._counted = ""
        self.refresh()

    def connect_session(self) -> None:
        self.session.reviewer.changed.connect(self._show)
        self.session.search.changed.connect(self.refresh)
        self._search_bar.watch(self.session.search)
        self._show()

    def refresh(self) -> None:
        session = self.workspace.session
        show_if(self._body, bool(self._counted))
        show_if(self.classes, bool(self.classes.classes))
        show_if(self.again, session is not None and session.search_again is not None and not session.search.running)
        if session is None or not self._counted:
            self.summary.say("There is nothing to review yet. Search a folder or film in 'Detect'.")
        else:
            route = session.editor.route
            progress = "" if route.title == SUGGESTED else route.progress(session.editor.image)
            self.summary.say(f"{self._counted} · {progress or 'click the worst to begin'}")

    def _search_again(self) -> None:
        assert self.session.search_again is not None
        self.session.search_again()

    def _show(self) -> None:
        overview = self.session.reviewer.overview
        rows = [] if overview is None else overview.rows
        checked = sum(row.is_checked for row in rows)
        self._counted = f"{len(rows) - checked:,} to check, {checked:,} checked" if rows else ""
        for index, page in enumerate(self._pages):
            is_wanted = overview is not None and page.show_overview(overview)
            if is_wanted != self.tabs.isTabVisible(index):  # A redundant call makes Qt skip the tabs' layout.
                self.tabs.setTabVisible(index, is_wanted)
                if is_wanted and page is self.timeline:  # A film's review starts with its episodes.
                    self.tabs.setCurrentIndex(index)
        self.refresh()


class GroupsPanel(SessionPanel):
    """How each group of specimens fared. A click on one goes through its images, worst first."""

    def build(self) -> None:
        self.column = Choice("The column whose values are the groups.")
        self.column.changed.connect(self._count)
        tip = "'lost' counts the images with no object. 'Cross-validate' adds the error on each group's labels."
        self.table = Table(("group",), _cells, tip, lines=3)
        self.table.chosen.connect(self._open)
        tip = "Train five times, each without a fifth of the labelled images, and measure the error on those."
        self.validate = Button("Cross-validate", tip, self._cross_validate)
        self._held_out: Evaluation | None = None
        self.add(row(Form(group_by=self.column), self.validate), JobBar(self.job), self.table)

    def connect_session(self) -> None:
        self.job.cancel()
        self._held_out = None

    def show_overview(self, overview: Overview) -> bool:
        """Returns whether there are any groups."""
        self.column.offer(overview.groupings)
        self._count()
        return bool(overview.groupings)

    def _count(self) -> None:
        if (overview := self.session.reviewer.overview) is not None and self.column.value:
            errors, unit = self._errors()
            groups = groups_of(overview.specimens, self.column.value, errors)
            self.table.show_items(groups, (self.column.value, "found", "lost", f"error, {unit}", "confidence"))

    def _errors(self) -> tuple[dict[ImageRef, float], str]:
        """Each held-out image's mean error, and its unit: a real one if all the images share it."""
        if self._held_out is None:
            return {}, "px"
        truths = self._held_out.truths
        scales = [truth.scale or self.project.document.scale_of(truth.image) for truth in truths]
        unit = common_unit(scales)
        errors: dict[ImageRef, list[float]] = {}
        for truth, scale, own in zip(truths, scales, self._held_out.all_errors_px, strict=True):
            errors.setdefault(truth.image, []).extend(own * (scale.per_pixel if scale and unit else 1))
        return {image: float(finite_mean(np.array([np.nan, *own]))) for image, own in errors.items()}, unit or "px"

    def _cross_validate(self) -> None:
        work = self.workspace.models.cross_validation(self.project.training_labels(), self.project.catalogue.read)
        self.job.start("Cross-validating", when_compiled(work), self._take)

    def _take(self, held_out: Evaluation) -> None:
        self._held_out = held_out
        self._count()
        errors, unit = self._errors()
        mean = figure(float(finite_mean(np.array([np.nan, *errors.values()]))), ".3g") or "unknown"
        headline = f"Mean error on labelled images that were left out in turn: {mean} {unit}."
        self.workspace.notices.tell(headline, *held_out.summary().splitlines())

    def _open(self, group: Group) -> None:
        overview = self.session.reviewer.overview
        assert overview is not None
        specimens = overview.specimens.instances
        members = {each.image for each in specimens if column_value(each, self.column.value) == group.value}
        if queue := queue_of(entry.key for entry in overview.rows if entry.image in members):
            first = next(iter(queue))
            self.session.visit(first, queue, f"in {group.value}", queue[first])


def _cells(group: Group) -> tuple[str, ...]:
    counts = (f"{group.found:,}", f"{group.lost:,}")
    return group.value or "(none)", *counts, figure(group.error, ".3g"), figure(group.confidence, ".2f")
