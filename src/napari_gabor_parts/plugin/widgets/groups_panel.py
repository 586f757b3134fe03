"""How each group of specimens fared."""

import numpy as np

from ...arrays import finite_mean
from ...evaluation import Evaluation
from ...labels import ImageRef
from ...specimens import Group, column_value, groups_of
from ..controller.compiling import when_compiled
from ..controller.jobs import BackgroundJob
from ..controller.reviewing import Overview
from ..controller.workspace import Workspace
from ..state.scales import common_unit
from .controls import Box, Button, Choice, Form, JobBar, row
from .tables import Table, figure


class GroupsPanel(Box):
    """A click on a group goes through its images, worst first."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._overview: Overview | None = None
        self.column = Choice("The column whose values are the groups.")
        self.column.changed.connect(self._count)
        tip = "'lost' counts the images with no object. 'error' is on the group's labelled images: press 'Find errors'."
        self.table = Table(("group",), _cells, tip, lines=3)
        self.table.chosen.connect(self._open)
        self.job = BackgroundJob(workspace)
        self.validate = Button(
            "Find errors",
            "Train five times, each without a fifth of the labelled images, and measure the error on those.",
            self._cross_validate,
        )
        self._held_out: Evaluation | None = None
        workspace.session_changed.connect(self._forget)
        super().__init__(row(Form(group_by=self.column), self.validate), JobBar(self.job), self.table)

    def show_overview(self, overview: Overview) -> bool:
        """Returns whether there are any groups."""
        self._overview = overview
        self.column.offer(overview.groupings)
        self._count()
        return bool(overview.groupings)

    def _count(self) -> None:
        if self._overview is not None and self.column.value:
            errors, unit = self._errors()
            groups = groups_of(self._overview.specimens, self.column.value, errors)
            self.table.show_items(groups, (self.column.value, "found", "lost", f"error, {unit}", "conf."))

    def _errors(self) -> tuple[dict[ImageRef, float], str]:
        """Each held-out image's mean error: in real units if all have a scale in the same one."""
        session = self._workspace.session
        if self._held_out is None or session is None:
            return {}, "px"
        truths = self._held_out.truths
        scales = [one.scale or session.project.document.scale_of(one.image) for one in truths]
        unit = common_unit(scales)
        errors: dict[ImageRef, list[float]] = {}
        for truth, scale, own in zip(truths, scales, self._held_out.all_errors_px, strict=True):
            errors.setdefault(truth.image, []).extend(own * (scale.per_pixel if scale and unit else 1))
        return {image: float(finite_mean(np.array([np.nan, *own]))) for image, own in errors.items()}, unit or "px"

    def _cross_validate(self) -> None:
        assert self._workspace.session is not None
        project = self._workspace.session.project
        work = self._workspace.models.cross_validation(project.training_labels(), project.catalogue.read)
        self.job.start("Cross-validating", when_compiled(work), self._take)

    def _take(self, held_out: Evaluation) -> None:
        self._held_out = held_out
        self._count()
        errors, unit = self._errors()
        mean = figure(float(finite_mean(np.array([np.nan, *errors.values()]))), ".3g") or "unknown"
        headline = f"Mean error on labelled images that were left out in turn: {mean} {unit}."
        self._workspace.notices.tell(headline, *held_out.summary().splitlines())

    def _forget(self) -> None:
        self.job.cancel()
        self._held_out = None

    def _open(self, group: Group) -> None:
        if self._overview is None or (session := self._workspace.session) is None:
            return
        specimens = self._overview.specimens.instances
        members = {one.image for one in specimens if column_value(one, self.column.value) == group.value}
        if queue := [image for image in self._overview.queue if image in members]:
            session.visit(queue[0], queue, f"in {group.value}")


def _cells(group: Group) -> tuple[str, ...]:
    counts = (f"{group.found:,}", f"{group.lost:,}")
    return group.value or "(none)", *counts, figure(group.error, ".3g"), figure(group.confidence, ".2f")
