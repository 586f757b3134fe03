"""The model's help while labelling: retraining, proposing landmarks, and refitting round the user's own."""

from functools import partial
from typing import NamedTuple

from psygnal import Signal

from ...detection import Detection
from ...io.stamps import portable_stamp
from ...labels import ImageRef, Instance, Source
from ...model import Model
from ...progress import Progress
from ...review.doubt import in_doubt, is_unchecked
from ...specimens.status import sources_of
from ..canvas.display import ImageDisplay
from ..canvas.findings import PlaneSearch
from ..state import edits, targets
from ..state.editor import Editor
from ..state.predictions import Prediction, numbered
from ..state.results import State, is_repeat
from .context import Context
from .jobs import BackgroundJob, when_compiled
from .models import FEWEST_OBJECTS
from .notices import Failure, for_widgets


class _Proposal(NamedTuple):
    """A `prediction` on show, the objects that were `labelled` in its image then, and the `model` that made it."""

    image: ImageRef
    prediction: Prediction
    labelled: tuple[Instance, ...] | None
    model: Model


class Assistant:
    """Works in the background. Its answers are marked as predicted, and are dropped if they come too late."""

    changed = Signal()

    def __init__(self, context: Context, editor: Editor, display: ImageDisplay, *, enabled: bool) -> None:
        self.training = BackgroundJob(context)
        self.fitting = BackgroundJob(context)
        self.enabled = enabled
        self._models = context.models
        self._editor = editor
        self._display = display
        self._proposal: _Proposal | None = None
        self._outdated: Model | None = None
        self._problem = ""
        display.shown.connect(self._on_image)
        editor.placed.connect(self._refit)
        editor.project.changed.connect(self._on_project_changed)
        context.models.changed.connect(self._on_model)
        self.training.changed.connect(self.changed)
        self.fitting.changed.connect(self.changed)

    @property
    def busy(self) -> bool:
        return self.training.running or self.fitting.running

    def set_enabled(self, enabled: bool) -> None:
        self.enabled = enabled
        self.stop_training()
        self._on_image()

    def stop_training(self) -> None:
        if self.training.running:
            self.training.cancel()
            self._models.forget_labels()

    def status(self) -> str:
        """What the model is doing, in a few words."""
        if self.fitting.progress is not None:
            return f"{self.fitting.progress[0]}…"
        if self.training.progress is not None:
            return f"Training in the background: {self.training.progress[0].lower()}…"
        if not self.enabled:
            return "Off."
        if self._problem:
            return self._problem
        follows = self._models.follows_labels
        if self._model is not None and self._model.landmarks and self._editor.target:
            return "Two clicks place a whole object."
        if self._model is not None:
            return "The model learns from each image you check." if follows else "The model is fixed until you train."
        if not follows:
            return "The model has other landmarks. Press 'Train' to replace it."
        return f"The model starts to help once {FEWEST_OBJECTS} objects are labelled."

    @property
    def _model(self) -> Model | None:
        model = self._models.current
        names = self._editor.project.landmarks.names
        return model if self.enabled and model is not None and model.landmarks.names == names else None

    def _on_image(self) -> None:
        self.fitting.cancel()
        self._withdraw()  # A proposal that was passed over is dropped, since a later model will make a better one.
        self._problem = ""
        self.retrain()
        self._propose()
        self.changed.emit()

    def _on_model(self) -> None:
        if self._models.full_training is None:  # A model that the user trained or loaded is not overtaken.
            self.training.cancel()
        self._problem = ""
        self._propose(replacing=self._replaceable())
        self.changed.emit()

    def _on_project_changed(self, image: ImageRef | None) -> None:
        if image is None:
            proposal = self._proposal
            if proposal and is_repeat(self._editor.project, proposal.image, proposal.model.settings.plane):
                self._withdraw()
            self.retrain()
            if self._editor.project.state(self._editor.image) is State.UNLABELLED and not self.fitting.running:
                self._propose()  # The landmarks may only now be those of the model.
        elif self._editor.target is None and self._is_unaided():
            self.retrain()  # An object has just been finished, and the next may be in the same image.

    def _is_unaided(self) -> bool:
        """Whether every object on view was begun by hand, and is finished."""
        return not any(is_unchecked(each) or Source.HAND not in sources_of(each) for each in self._editor.objects)

    def _replaceable(self) -> Prediction | None:
        """The proposal on view, if it adds nothing to the user's objects or is untouched and outdated."""
        if (proposal := self._proposal) is None:
            return None
        is_untouched = self._editor.project.document.objects.get(proposal.image) is proposal.labelled
        # After a routine update, points are left alone, since the user may be looking at them.
        is_outdated = self._models.full_training is None or proposal.model in (self._models.draft, self._outdated)
        return proposal.prediction if self._is_unaided() or (is_outdated and is_untouched) else None

    def _withdraw(self) -> None:
        project = self._editor.project
        proposal = self._proposal
        self._proposal = None
        if proposal is not None and project.predictions.get(proposal.image) is proposal.prediction:
            project.propose(proposal.image, None)

    def retrain(self) -> None:
        """Update the model if it is behind the labels. Until there is one, a rigid draft helps, which trains faster."""
        project = self._editor.project
        models = self._models
        if not self.enabled or self.training.running or not models.follows_labels:
            return
        labels = project.training_labels()
        if not models.is_behind(labels):
            return
        update, take = models.updating(labels, project.catalogue.read, self.training.post)

        def finish(model: Model) -> None:
            take(model)
            if self._editor.target is None and self._is_unaided():  # More objects may have been finished meanwhile.
                self.retrain()
                if self.training.running:
                    self._outdated = model

        self.training.start("Starting", when_compiled(update), finish, self._fail)

    def _propose(self, replacing: Prediction | None = None) -> None:
        """Place the parts that are still open. If there are none, search for the objects that nobody has labelled."""
        model = self._model
        plane = self._display.plane
        image = self._editor.image
        project = self._editor.project
        if model is None or plane is None:
            return
        if unfinished := [each for each in self._editor.objects if self._is_unfinished(each, model)]:
            self._refit(*unfinished)
        elif project.predictions.get(image) is replacing and not is_repeat(project, image, model.settings.plane):
            search = PlaneSearch(model, plane, self._models.detect_settings)
            labelled = project.document.objects.get(image)

            def work(progress: Progress) -> _Proposal:
                prediction = Prediction.of(image, numbered(search.run(progress)), stamp=portable_stamp(image.path))
                return _Proposal(image, prediction, labelled, model)

            self.fitting.start("Searching", when_compiled(work), partial(self._take_proposal, replacing), self._fail)

    def _is_unfinished(self, instance: Instance, model: Model) -> bool:
        if len(instance.placed) < 2 or (instance.class_name and instance.score is not None):
            return False
        lacking = targets.open_curves(self._editor.project, instance)
        return bool(edits.still_open(instance).any()) or any(curve.name in lacking for curve in model.landmarks.curves)

    def _take_proposal(self, replacing: Prediction | None, proposal: _Proposal) -> None:
        editor = self._editor
        project = editor.project
        image, prediction, labelled, _ = proposal
        is_current = project.predictions.get(image) is replacing and project.document.objects.get(image) is labelled
        has_begun_another = bool(labelled) and editor.target is not None and editor.current_object is None
        if is_current and not has_begun_another:
            self._proposal = proposal
            project.max_objects = self._models.detect_settings.max_objects
            project.propose(image, prediction)
            if image.frame is not None and not labelled and replacing is None:  # The animals may have left the view.
                self._display.reveal_objects()

    def _refit(self, *objects: Instance) -> None:
        model = self._model
        plane = self._display.plane
        if model is None or plane is None:
            return
        begun = (each for each in objects if len(each.placed) >= 2)
        objects = tuple(each for each in begun if is_unchecked(each) or self._is_unfinished(each, model))
        if not objects:
            return
        search = PlaneSearch(model, plane, self._models.detect_settings)
        clicking = self._editor.is_clicking
        unfinished = {each: self._editor.unfinished_curve(each) for each in objects}

        def fit(instance: Instance) -> Detection:
            pinned = edits.pinned(instance) if clicking else edits.present(instance) & ~in_doubt(instance)
            # While the user clicks on, the model's last guess is a poorer start than the clicks alone.
            start = instance.checked_points if clicking and pinned.sum() >= 2 else instance.points
            known = {curve.name for curve in model.landmarks.curves}
            traces = {
                name: trace
                for name, trace in instance.traces.items()
                if name in known and trace.source is not Source.PREDICTED and name != unfinished[instance]
            }
            class_name = instance.class_name if instance.class_name in model.classes else None
            return search.refine(start, pinned, class_name, traces)

        def take(fits: list[Detection]) -> None:
            for instance, found in zip(objects, fits, strict=True):
                self._editor.refit(instance, found, after_drag=not clicking)

        self.fitting.start("Fitting", when_compiled(lambda _: list(map(fit, objects))), take, self._fail)

    def _fail(self, error: Failure) -> None:
        self._problem = for_widgets(error)
        self.changed.emit()
