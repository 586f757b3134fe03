"""The Detect widget."""

from dataclasses import replace
from typing import Any

from magicgui.widgets import FloatSlider

from ...settings import DetectSettings
from ..controller.wording import describe
from ..controller.workspace import Workspace
from ..state.predictions import LOWEST_SCORE
from .controls import HEADLINE, Fold, Folds, Form, Item, Note, row
from .dock import Dock
from .model_files import load_button
from .search_panel import SearchPanel
from .settings_form import SettingsForm


class DetectWidget(Dock):
    """Search one image, a video or the whole folder."""

    TITLE = "Detect"

    def build(self, workspace: Workspace) -> list[Item]:
        self._workspace = workspace
        self.model = Note("The model in use, from 'Train model' or from a file.", HEADLINE)
        self.load = load_button(workspace)
        self.load.max_width = 60
        self.search = SearchPanel(workspace, self._checked_settings)
        self.threshold = FloatSlider(
            value=workspace.models.detect_settings.min_score,
            min=LOWEST_SCORE,
            max=1,
            step=0.01,
            tooltip="Show and export the objects that score at least this. It needs no new search.",
        )
        self.threshold.native.setToolTip(self.threshold.tooltip)  # for the number beside it too
        self.threshold.changed.connect(self._set_threshold)
        self.settings = SettingsForm(workspace.models.detect_settings, self._set_settings, ("min_score", "region"))
        self.folds = Folds(Fold("Expert settings", "None needs setting.", self.search.extras, self.settings.widget))
        workspace.models.changed.connect(self._refresh)
        self._refresh()
        return [row(self.model, self.load), self.search, Form(threshold=self.threshold), self.folds]

    def _refresh(self) -> None:
        models = self._workspace.models
        self.model.say(describe(models.current, is_update=models.in_full is not None))

    def _checked_settings(self) -> DetectSettings:
        """Raises if what is typed is not valid, so that no search runs with other settings than those on show."""
        self.settings.apply()
        return self._workspace.models.detect_settings

    def _set_settings(self, **values: Any) -> None:
        self._workspace.models.detect_settings = replace(self._workspace.models.detect_settings, **values)

    def _set_threshold(self, min_score: float) -> None:
        self._set_settings(min_score=min_score)
        if self._workspace.findings is not None:
            self._workspace.findings.set_threshold(min_score)
        if self._workspace.session is not None:
            self._workspace.session.project.set_min_score(min_score)
        if self._workspace.shown is not None:
            self._workspace.shown.results.set_min_score(min_score)
