"""The Audit widget."""

from functools import partial
from pathlib import Path

from magicgui.widgets import LineEdit, SpinBox
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QApplication

from ...evaluation import AuditResult, audit
from ...evaluation.comparison import groupings_of
from ..controller import auditing, commands
from ..controller.workspace import Workspace
from ..state.catalogue import reading_as
from .controls import HEADLINE, Box, Button, Choice, Fold, Folds, Form, Item, JobBar, Note, row, show_if
from .dock import CommandButtons, Dock, SessionPanel
from .guide import GuidePanel
from .tables import Table

_WIDEST_ESTIMATE = 170  # screen pixels
_INVITATION = "Are the unchecked results good enough? Digitise a random few of them blind, and find out."


class AuditWidget(Dock):
    """Digitise a random few results blind, and learn whether the rest are good enough."""

    TITLE = "Audit"
    IS_BLIND = True

    def build(self, workspace: Workspace) -> list[Item]:
        self.digitising = DigitisingPanel(workspace)
        self.outcome = OutcomePanel(workspace)
        return [self.digitising, self.outcome]


class DigitisingPanel(SessionPanel):
    """The only panel that is shown while a draw is being digitised."""

    def build(self) -> None:
        self.progress = Note("Every click is saved in the audit's own folder, and none is trained on.")
        self.guide = GuidePanel(self.workspace)
        self.commands = CommandButtons(
            self.workspace, (commands.PREVIOUS, commands.NEXT, commands.UNDO), (commands.SKIP, commands.NEW_OBJECT)
        )
        tip = "There is no specimen in this image, or in its box. The result then counts as badly wrong."
        self.empty = Button("No specimen", tip, self._mark_empty)
        tip = "Go back to the study and see the verdict. What remains can be digitised later."
        self.finish = Button("Finish", tip, partial(auditing.finish, self.workspace))
        # The guide comes last, so that the buttons stay in place as its drawing comes and goes.
        self.add(self.progress, self.commands, row(self.empty, self.finish), self.guide)
        self.box_layout.addStretch(1)
        self.hide()

    def refresh(self) -> None:
        blind = self.workspace.blind
        show_if(self, blind is not None)
        if blind is None:
            return
        editor = self.editor
        place = editor.route.progress(editor.image) or "This frame was not drawn"
        boxes = len(blind.draw.images.get(editor.image, ()))
        which = {0: "", 1: " Only the specimen in the box."}.get(boxes, " Each specimen in a box; N starts the next.")
        self.progress.say(f"{place}.{which}")
        self.empty.refuse("Undo or delete the points first." if any(each.placed for each in editor.objects) else "")

    def _mark_empty(self) -> None:
        self.project.set_objects(self.editor.image, ())
        self.editor.step(1)


class OutcomePanel(SessionPanel):
    """The buttons that draw, and the verdict so far."""

    def build(self) -> None:
        self.result: AuditResult | None = None
        self._sessions: list[audit.Session] = []
        tip = "Draw unchecked results to digitise blind. After a new search, your earlier blind clicks serve again."
        self.draw = Button("Audit results", tip, partial(self._draw, repeat=False))
        tip = "Digitise five specimens a second time, blind, to measure your own error. Best done on another day."
        self.repeat = Button("Repeat my labels", tip, partial(self._draw, repeat=True))
        tip = "Digitise the images that remain of the last draw."
        self.resume = Button("Continue", tip, lambda: self._begin(self._sessions[-1]))
        self.verdict = Note("Of the results as they were at the last draw.", HEADLINE)
        self.reasons = Note("Why, and what could mislead an analysis.")
        tip = "For all unchecked results. Errors are shares of the specimen's size; the report explains each figure."
        self.figures = Table(("", "Estimate"), list, tip, lines=1)
        self.groups = Table(("",), list, "90% intervals are in brackets. An empty cell needs more specimens.", lines=1)
        self.figures.widest_column = self.groups.widest_column = _WIDEST_ESTIMATE
        self.report = Button("Report", "Write and open the report, with the pairs for R beside it.", self._report)
        self.methods = Button("Copy methods", "Copy a paragraph to adapt for a paper.", self._copy_methods)
        self._details = Box(self.figures, self.groups, row(self.report, self.methods))
        self.count = SpinBox(value=audit.USUAL_COUNT, min=1, max=10_000, tooltip="How many to audit in all.")
        self.group_by = Choice("The column whose groups are each drawn from and estimated.")
        self.observer = LineEdit(tooltip="Who is digitising. It is kept with each session.")
        self.observer.native.editingFinished.connect(self.release_keyboard)
        form = Form(specimens=self.count, group_by=self.group_by, observer=self.observer)
        self.folds = Folds(Fold("Options", "How many to audit, across which groups, and by whom.", form))
        self.add(self.verdict, self.reasons, row(self.resume, self.draw, self.repeat), JobBar(self.job))
        self.add(self.folds, self._details)
        self.box_layout.addStretch(1)
        self.job.changed.connect(self.refresh)
        self._show(None)
        self.refresh()

    def connect_session(self) -> None:
        self.session.search.changed.connect(self.refresh)
        self.session.reviewer.changed.connect(self._offer_groups)
        self._offer_groups()
        self.job.cancel()
        self._show(None)
        if self.workspace.blind is None:
            self._estimate()

    def refresh(self) -> None:
        show_if(self, self.workspace.blind is None)
        reason = "Wait for this work to end." if self.job.running else auditing.refusal(self.workspace)
        for button in (self.resume, self.draw, self.repeat, self.report):
            button.refuse(reason)

    def _offer_groups(self) -> None:
        if self.workspace.blind is None and (overview := self.session.reviewer.overview) is not None:
            self.group_by.offer(groupings_of(overview.specimens))

    def _draw(self, *, repeat: bool) -> None:
        count = None if repeat else self.count.value
        observer = self.observer.value.strip()
        work = auditing.drawing(self.workspace, count, repeat=repeat, group_by=self.group_by.value, observer=observer)
        self.job.start("Drawing", lambda _: work(), self._begin)

    def _begin(self, draw: audit.Session) -> None:
        if draw.remaining():
            self.release_keyboard()
            auditing.begin(self.workspace, draw)
        else:
            self._estimate()

    def _estimate(self) -> None:
        own = auditing.audit_of(self.workspace)

        def work(_: object) -> tuple[AuditResult, list[audit.Session]] | None:
            return (own.estimate(), sessions) if (sessions := own.sessions()) else None

        self.job.start("Estimating", work, self._show)

    def _show(self, outcome: tuple[AuditResult, list[audit.Session]] | None) -> None:
        self.result, self._sessions = outcome or (None, [])
        result = self.result
        show_if(self.resume, bool(self._sessions and self._sessions[-1].remaining()))
        show_if(self._details, result is not None and bool(result.pairs or result.repeats))
        advice, _, reason = (_INVITATION if result is None else result.verdict).partition(". ")
        self.verdict.say(f"{advice}." if reason else advice)
        self.reasons.say("\n\n".join(filter(None, [reason, *(result.warnings if result else ())])))
        if result is None:
            return
        self.count.value = max(self.count.value, len(result.pairs))
        if result.population and result.population.group_by in self.group_by.choices:
            self.group_by.value = result.population.group_by
        self.observer.value = self.observer.value or self._sessions[-1].observer
        self.figures.show_items(list(result.headline().items()), ("", "Estimate (90%)"))
        headings, rows = result.group_table()
        self.groups.show_items(rows, headings)
        show_if(self.groups, bool(rows))
        for table in (self.figures, self.groups):
            table.shrink_to_rows(10)

    def _report(self) -> None:
        own = auditing.audit_of(self.workspace)
        load = reading_as(self.workspace.models.train_settings, self.project.catalogue.read)
        self.job.start("Writing", lambda progress: own.write_report(load=load, progress=progress), self._open)

    def _open(self, report: Path) -> None:
        self.workspace.notices.tell(f"Wrote {report.name} and pairs.csv into {report.parent}.")
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(report)))

    def _copy_methods(self) -> None:
        if self.result is not None and (clipboard := QApplication.clipboard()) is not None:
            clipboard.setText(self.result.methods)
