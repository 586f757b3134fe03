"""Searching the image or video in one layer."""

from dataclasses import replace
from functools import partial

from magicgui.widgets import CheckBox, ComboBox, Widget
from napari.layers import Image

from ...detection import Detections
from ...model import Model
from ...settings import DetectSettings
from ..canvas.display import IMAGE
from ..canvas.findings import Findings
from ..canvas.plane import LayerPlane
from ..canvas.search import Maps, PlaneSearch
from ..canvas.stacks import Followed, follow, show_tracks
from ..controller.compiling import when_compiled
from ..controller.jobs import BackgroundJob
from ..controller.wording import what_to_try
from ..controller.workspace import Workspace
from .controls import Box, Button, Form, JobBar, Note, row
from .layer_choice import LayerChoice
from .model_panel import NO_MODEL

_HIDDEN, _COMBINED = -2, -1


class SearchPanel(Box):
    """Landmarks come on screen first; the likelihood maps follow from a second job.

    Attributes
    ----------
    extras : Box
        Controls that belong among the expert settings.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.job, self.maps_job = BackgroundJob(workspace), BackgroundJob(workspace)
        self._tracked = ""
        self.image = LayerChoice(workspace, (Image,), "The layer to search. Of a stack, the plane on view is used.")
        self.detect = Button(
            "Detect", "Search this image, and show landmarks, hypotheses and likelihood.", self._detect
        )
        self.track = Button(
            "Track frames", "Follow the objects through all frames, and show their tracks.", self._track
        )
        self.in_view = CheckBox(text="In view only", tooltip="Search only the part of the image that is on screen.")
        self.result = Note("Select the hypotheses layer and click an outline to refine that one.")
        self.part = ComboBox(choices=self._parts, tooltip="Which likelihood map to lay over the image.")
        self.channels = ComboBox(choices=self._channels, tooltip="Which of the layer's colours or channels to search.")
        self.confidence = CheckBox(text="Maps as confidence", tooltip="Show each map as a confidence in 0..1.")
        self.candidates = CheckBox(text="Show part candidates", tooltip="Show the best places of each part by itself.")
        self.extras = Box(Form(channels=self.channels), self.confidence, self.candidates)
        super().__init__(
            Form(image=self.image),
            row(self.detect, self.track, self.in_view),
            JobBar(self.job),
            self.result,
            Form(likelihood=self.part),
        )
        self.part.value = _COMBINED
        self.image.changed.connect(self.channels.reset_choices)
        self.image.changed.connect(self._forget_tracks)
        self.confidence.changed.connect(self._compute_maps)
        for signal in (self.part.changed, self.candidates.changed):
            signal.connect(self._show_choices)
        for signal in (self.image.changed, self.channels.changed, workspace.models.changed):
            signal.connect(self._refresh)
        workspace.findings_changed.connect(self._on_findings)
        workspace.session_changed.connect(self._on_session)
        self._on_session()
        self._on_findings()

    def _on_session(self) -> None:
        if (session := self._workspace.session) is not None:
            session.display.shown.connect(self._refresh)
        self._refresh()

    def _refusal(self) -> str:
        workspace, layer = self._workspace, self.image.value
        if workspace.session is not None and layer is workspace.layers.get(IMAGE) and workspace.session.display.error:
            return workspace.session.display.error
        return NO_MODEL if workspace.models.current is None else "Open an image first." if layer is None else ""

    def _refresh(self) -> None:
        layer, findings, reason = self.image.value, self._workspace.findings, self._refusal()
        self.detect.refuse(reason)
        self.track.refuse(reason or ("" if layer.ndim > 2 else "This layer has only one frame."))
        if findings is None:
            self.result.say(reason or self._tracked)
        elif findings.objects:
            self.result.say(f"Objects: {len(findings.objects)}. Hypotheses: {len(findings.hypotheses)}.")
        else:
            self.result.say(f"Nothing found. {what_to_try(findings.search.settings.zoom, findings.best_score)}")

    def _parts(self, _: Widget) -> list[tuple[str, int]]:
        names = () if self._workspace.findings is None else self._workspace.findings.part_names
        return [("(hidden)", _HIDDEN), ("(all parts)", _COMBINED), *((name, i) for i, name in enumerate(names))]

    def _channels(self, _: Widget) -> list[tuple[str, tuple[int | None, int | None]]]:
        """Each choice is a `channel` and a `channel_axis`."""
        layer, choices = self.image.value, [("as shown", (None, None))]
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
        return workspace.models.current, plane, replace(workspace.models.detect_settings, region=region)

    def _detect(self) -> None:
        search = PlaneSearch(*self._request())
        self.job.start("Searching", when_compiled(search.run), partial(self._show, search))

    def _show(self, search: PlaneSearch, found: Detections) -> None:
        if search.is_current() and search.plane.layer in self._workspace.viewer.layers:
            self._workspace.show(search, found)
            self._compute_maps()

    def _track(self) -> None:
        model, plane, settings = self._request()

        def done(followed: Followed) -> None:
            self._workspace.clear_findings()
            show_tracks(self._workspace.layers, model, followed)
            self._tracked = _summary(followed, settings)
            self._refresh()

        self.job.start("Following objects", when_compiled(partial(follow, model, plane, settings)), done)

    def _forget_tracks(self) -> None:
        self._tracked = ""

    def _on_findings(self) -> None:
        self.maps_job.cancel()
        self._tracked = ""
        if (findings := self._workspace.findings) is not None:
            findings.changed.connect(self._refresh)
            findings.on_click = self._pick
            self.part.reset_choices()
        self._refresh()

    def _pick(self, rank: int) -> None:
        if (findings := self._workspace.findings) is not None:
            hypothesis = findings.hypotheses[rank - 1]
            self.job.start("Refining", lambda _: findings.search.settle(hypothesis), findings.show_picked)

    def _compute_maps(self) -> None:
        if (findings := self._workspace.findings) is not None:
            confidence = self.confidence.value
            self.maps_job.start(
                "Mapping", lambda _: findings.compute_maps(confidence=confidence), partial(self._show_maps, findings)
            )

    def _show_maps(self, findings: Findings, maps: Maps) -> None:
        findings.show_maps(maps)
        self.part.reset_choices()
        self._show_choices()

    def _show_choices(self) -> None:
        if (findings := self._workspace.findings) is not None:
            part = self.part.value
            findings.show_likelihood(findings.part_names[part] if part >= 0 else None, visible=part != _HIDDEN)
            findings.show_candidates(self.candidates.value)


def _summary(followed: Followed, settings: DetectSettings) -> str:
    if not (identities := {identity for _, found in followed for identity in found}):
        return f"Nothing found. Try a lower 'Threshold'. {what_to_try(settings.zoom)}"
    frames = f"{sum(bool(found) for _, found in followed):,} of {len(followed):,} frames"
    return f"Tracks: {len(identities):,}, in {frames}. To correct or export them, use 'Search folder'."
