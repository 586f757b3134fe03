"""The Detect widget: searching the folder, or the image or video in one layer."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, FloatSlider, Widget
from napari.layers import Image

from ...detection import Detections
from ...model import Model
from ...settings import DetectSettings
from ..canvas.display import IMAGE
from ..canvas.findings import Findings, Maps, PlaneSearch
from ..canvas.layer_files import layer_of_channel
from ..canvas.plane import LayerPlane
from ..controller.folder_search import search_when_trained
from ..controller.jobs import BackgroundJob, when_compiled
from ..controller.notices import NO_MODEL, what_to_try
from ..controller.opening import start_opening_layer
from ..controller.searching import film_options
from ..controller.session import Session
from ..controller.workspace import Workspace
from ..state.predictions import LOWEST_SCORE
from .controls import HEADLINE, Box, Button, Fold, Folds, Form, Item, JobBar, LayerChoice, Note, row, show_if
from .dock import Dock
from .forms import SettingsForm
from .train import load_button

_HIDDEN = -2
_COMBINED = -1


class DetectWidget(Dock):
    """Search one image, a video or the whole folder."""

    TITLE = "Detect"

    def build(self, workspace: Workspace) -> list[Item]:
        self.model = Note("The model in use, from 'Train model' or from a file.", HEADLINE)
        self.load = load_button(workspace)
        self.load.max_width = 60
        self.search = SearchPanel(workspace, self._checked_settings)
        self.threshold = FloatSlider(
            value=workspace.models.detect_settings.min_score, min=LOWEST_SCORE, max=1, step=0.01
        )
        self.threshold.tooltip = "Show and export the objects that score at least this. It needs no new search."
        self.threshold.native.setToolTip(self.threshold.tooltip)  # so that the readout has it too
        self.threshold.changed.connect(self._set_threshold)
        self.settings = SettingsForm(workspace.models.detect_settings, self._set_settings, ("min_score", "region"))
        self.folds = Folds(Fold("Expert settings", "None needs setting.", self.search.extras, self.settings))
        workspace.models.changed.connect(self._refresh)
        self._refresh()
        return [row(self.model, self.load), self.search, Form(threshold=self.threshold), self.folds]

    def _refresh(self) -> None:
        self.model.say(self._workspace.models.describe())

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


class SearchPanel(Box):
    """Landmarks are shown first, and the likelihood maps follow. `extras` belong among the expert settings."""

    def __init__(self, workspace: Workspace, settings: Callable[[], DetectSettings]) -> None:
        self._workspace = workspace
        self._settings = settings
        self.job = BackgroundJob(workspace)
        self.maps_job = BackgroundJob(workspace)
        self.image = LayerChoice(workspace, (Image,), "The layer to search. Of a stack, the plane on view is used.")
        tip = "Search every image of 'Annotate landmarks'. Your labels stay as they are."
        self.folder = Button("Search folder", tip, self._search)
        tip = "Search only the image on view, and show landmarks, hypotheses and likelihood."
        self.detect = Button("Search this image", tip, self._detect)
        tip = "Follow the objects through all frames, to proofread and export their tracks."
        self.track = Button("Track frames", tip, self._track)
        self.in_view = CheckBox(text="In view only", tooltip="Search only the part of the image that is on screen.")
        self.result = Note("Select the hypotheses layer and click an outline to refine that one.")
        self.part = ComboBox(choices=self._parts, tooltip="Which likelihood map to lay over the image.")
        self.channels = ComboBox(choices=self._channels, tooltip="Which of the layer's colours or channels to search.")
        self.confidence = CheckBox(text="Maps as confidence", tooltip="Show each map as a confidence in 0..1.")
        self.candidates = CheckBox(text="Part candidates", tooltip="Show the best places of each part by itself.")
        self._part_row = Form(likelihood=self.part)
        self.extras = Box(Form(channels=self.channels), row(self.in_view, self.confidence, self.candidates))
        self._image_row = Form(image=self.image)
        self._search_bar = JobBar()
        super().__init__(self._image_row, row(self.folder, self.track, self.detect))
        self.add(self._search_bar, JobBar(self.job), self.result, self._part_row)
        self.part.value = _COMBINED
        self.image.changed.connect(self.channels.reset_choices)
        workspace.viewer.layers.events.inserted.connect(self._choose_channel, position="last")
        workspace.viewer.layers.events.removed.connect(self._refresh, position="last")
        workspace.models.changed.connect(self._choose_channel)
        self.confidence.changed.connect(self._compute_maps)
        for signal in (self.part.changed, self.candidates.changed):
            signal.connect(self._show_choices)
        for signal in (self.image.changed, self.channels.changed, workspace.models.changed):
            signal.connect(self._refresh)
        workspace.findings_changed.connect(self._on_findings)
        workspace.session_changed.connect(self._on_session)
        self._on_session()
        self._on_findings()
        self._choose_channel()

    def _on_session(self) -> None:
        if (session := self._workspace.session) is not None:
            session.display.shown.connect(self._choose_session_layer)
            self._search_bar.watch(session.search)
            session.search.changed.connect(self._refresh)
        self._choose_session_layer()

    def _refusal(self) -> str:
        workspace = self._workspace
        layer = self.image.value
        if workspace.session is not None and layer is workspace.layers.get(IMAGE) and workspace.session.display.error:
            return workspace.session.display.error
        if workspace.models.current is None:
            return NO_MODEL
        return "Open an image first." if layer is None else ""

    def _refresh(self) -> None:
        workspace = self._workspace
        session = workspace.session
        layer = self.image.value
        findings = workspace.findings
        reason = self._refusal()
        self.detect.refuse(reason)
        busy = workspace.search_refusal
        shown = session if workspace.shows_session(layer) else None
        has_sliders = layer is not None and layer.ndim > 2
        is_film = has_sliders if shown is None else shown.editor.image.frame is not None
        self.track.refuse(reason or busy)
        self.track.native.setVisible(is_film)
        self.folder.refuse(NO_MODEL if workspace.models.current is None else busy)
        self.folder.native.setVisible(session is not None and session.display.stack is None)
        show_if(self._image_row, len(self.image.choices) > 1)
        show_if(self._part_row, findings is not None)
        if findings is None:
            self.result.say(reason)
        elif findings.objects:
            self.result.say(_count(findings) + _caution(findings.search))
        else:
            advice = what_to_try(findings.search.settings.zoom, findings.best_score)
            self.result.say(f"Nothing found.{_caution(findings.search)} {advice}")

    def _parts(self, _: Widget) -> list[tuple[str, int]]:
        names = () if self._workspace.findings is None else self._workspace.findings.part_names
        return [("(hidden)", _HIDDEN), ("(all parts)", _COMBINED), *((name, i) for i, name in enumerate(names))]

    def _channels(self, _: Widget) -> list[tuple[str, tuple[int | None, int | None]]]:
        """Each choice is a `channel` and a `channel_axis`."""
        layer = self.image.value
        choices = [("as shown", (None, None))]
        if layer is not None and layer.rgb:
            return [*choices, *((f"{name} only", (i, None)) for i, name in enumerate(("red", "green", "blue")))]
        axes = [(f"all along axis {axis}", (None, axis)) for axis in range(0 if layer is None else layer.ndim - 2)]
        # The slider of an image that is being labelled holds its channels, which training uses together.
        return [*axes, *choices] if layer is self._workspace.layers.get(IMAGE) else [*choices, *axes]

    def _request(self) -> tuple[Model, LayerPlane, DetectSettings]:
        workspace = self._workspace
        assert workspace.models.current is not None
        plane = LayerPlane.on_view(workspace.viewer.dims, self.image.value, *self.channels.value)
        region = plane.field_of_view(workspace.viewer) if self.in_view.value else None
        return workspace.models.current, plane, replace(self._settings(), region=region)

    def _detect(self) -> None:
        search = PlaneSearch(*self._request())
        self.job.start("Searching", when_compiled(search.run), partial(self._show, search))

    def _show(self, search: PlaneSearch, found: Detections) -> None:
        if search.is_current() and search.plane.layer in self._workspace.viewer.layers:
            self._workspace.show(search, found)
            self._compute_maps()

    def _search(self) -> None:
        session = self._workspace.session
        assert session is not None
        self._settings()
        search_when_trained(session)
        if not self._workspace.shows_session(self.image.value):
            session.editor.go(session.editor.image)

    def _track(self) -> None:
        """Open the layer for labelling, if it is not, and search its film as 'Search folder' would."""
        workspace = self._workspace
        model, plane, settings = self._request()

        def search(session: Session) -> None:
            stack = session.display.stack_in(plane.layer)
            workspace.clear_findings()
            images = [session.editor.image] if stack is None else stack.film_on_view(plane)
            search_when_trained(session, settings.region, images, **film_options(model, plane))

        if workspace.session is not None and workspace.shows_session(plane.layer):
            search(workspace.session)
        else:
            start_opening_layer(workspace, self.job, plane, search)

    def _choose_session_layer(self) -> None:
        session = self._workspace.session
        plane = None if session is None else session.display.plane
        if plane is not None and plane.layer in self.image.choices:
            self.image.value = plane.layer
        self._refresh()

    def _choose_channel(self) -> None:
        """Select the layer of the channel that the model was trained on, in place of the newest."""
        if (model := self._workspace.models.current) is not None and self.image.value is not None:
            self.image.value = layer_of_channel(self.image.choices[::-1], self.image.value, model.settings.channel)

    def _on_findings(self) -> None:
        self.maps_job.cancel()
        if (findings := self._workspace.findings) is not None:
            findings.changed.connect(self._refresh)
            findings.on_click = self._pick
            self.part.reset_choices()
        self._refresh()

    def _pick(self, rank: int) -> None:
        if (findings := self._workspace.findings) is not None:
            hypothesis = findings.hypotheses[rank - 1]
            self.job.start("Refining", lambda _: findings.search.refine_hypothesis(hypothesis), findings.show_picked)

    def _compute_maps(self) -> None:
        if (findings := self._workspace.findings) is not None:
            compute = partial(findings.compute_maps, confidence=self.confidence.value)
            self.maps_job.start("Mapping", lambda _: compute(), partial(self._show_maps, findings))

    def _show_maps(self, findings: Findings, maps: Maps) -> None:
        findings.show_maps(maps)
        self.part.reset_choices()
        self._show_choices()

    def _show_choices(self) -> None:
        if (findings := self._workspace.findings) is not None:
            part = self.part.value
            findings.show_likelihood(findings.part_names[part] if part >= 0 else None, visible=part != _HIDDEN)
            findings.show_candidates(self.candidates.value)


def _count(findings: Findings) -> str:
    objects = findings.objects
    classes = Counter(found.class_name for found in objects if found.class_name)
    by_class = ", ".join(f"{count:,} {name}" for name, count in classes.most_common())
    return f"Objects: {len(objects):,}{f' ({by_class})' if classes else ''}. Hypotheses: {len(findings.hypotheses)}."


def _caution(search: PlaneSearch) -> str:
    cautions = ""
    if (channel := search.model.settings.channel) is not None and search.plane.image is None:
        cautions += f" The model was trained on channel {channel}; this is '{search.plane.layer.name}'."
    if search.settings.zoom not in (None, 1):
        cautions += f" Searched at {search.settings.zoom:.3g} times the size in training."
    return cautions
