"""The model's help while labelling: it retrains, proposes landmarks and refits them round pinned ones."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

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
from .compiling import when_compiled
from .context import ViewerContext
from .jobs import BackgroundJob
from .models import FEWEST_OBJECTS
from .notices import Failure
from .wording import for_widgets

T = TypeVar("T")


class Assistant:
    """Works in the background. Its answers are marked as predicted, and are dropped if they come too late.

    Attributes
    ----------
    training, fitting : BackgroundJob
    """

    changed = Signal()

    def __init__(self, context: ViewerContext, editor: Editor, display: ImageDisplay, *, enabled: bool) -> None:
        self.training = BackgroundJob(context)
        self.fitting = BackgroundJob(context)
        self.enabled = enabled
        self._models = context.models
        self._editor = editor
        self._display = display
        self._proposal: tuple[ImageRef, Prediction] | None = None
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
        self.training.cancel()
        self._models.forget_labels()
        self._on_image()

    def close(self) -> None:
        self.set_enabled(False)

    def status(self) -> str:
        """What the model is doing, in a few words."""
        if self.fitting.progress is not None:
            return f"{self.fitting.progress[0]}…"
        if self.training.progress is not None:
            return f"Retraining: {self.training.progress[0].lower()}…"
        if not self.enabled:
            return "Off."
        if self._problem:
            return self._problem
        follows = self._models.follows_labels
        if self._model is not None and self._model.landmarks and self._editor.target:
            return "Two clicks place a whole object."
        if self._model is not None:
            return "It learns from each image you check." if follows else "The model is fixed until you train."
        if not follows:
            return "The model in use has other landmarks, until you train."
        return f"Starts once {FEWEST_OBJECTS} objects are labelled."

    @property
    def _model(self) -> Model | None:
        model = self._models.current
        names = self._editor.project.landmarks.names
        return model if self.enabled and model is not None and model.landmarks.names == names else None

    def _on_image(self) -> None:
        self.fitting.cancel()
        self._withdraw()  # A proposal that was passed over is dropped, since a later model will make a better one.
        self._problem = ""
        self._retrain()
        self._propose()
        self.changed.emit()

    def _on_model(self) -> None:
        if self._models.in_full is None:  # A model that was asked for stands until the labels change.
            self.training.cancel()
        self._problem = ""
        if self._is_unaided():
            self._withdraw()  # The new model may find what the last did not.
        self._propose()
        self.changed.emit()

    def _on_project_changed(self, image: ImageRef | None) -> None:
        if image is None:
            self._withdraw_repeat()
            self._retrain()
            if self._editor.project.state(self._editor.image) is State.UNLABELLED and not self.fitting.running:
                self._propose()  # The landmarks may only now be those of the model.
        elif self._editor.target is None and self._is_unaided():
            self._retrain()  # An object has just been finished, and the next may be in the same image.

    def _is_unaided(self) -> bool:
        """Whether every object on view was begun by hand, and is finished."""
        return not any(is_unchecked(each) or Source.HAND not in sources_of(each) for each in self._editor.objects)

    def _withdraw_repeat(self) -> None:
        model = self._model
        if self._proposal and model and is_repeat(self._editor.project, self._proposal[0], model.settings.plane):
            self._withdraw()

    def _withdraw(self) -> None:
        project = self._editor.project
        proposal = self._proposal
        self._proposal = None
        if proposal is not None and project.predictions.get(proposal[0]) is proposal[1]:
            project.propose(proposal[0], None)

    def _retrain(self) -> None:
        project = self._editor.project
        if not self.enabled or self.training.running or not self._models.follows_labels:
            return
        labels = project.training_labels()
        if self._models.is_behind(labels):
            work, take = self._models.updating(labels, project.catalogue.read)
            self.training.start("Starting", when_compiled(work), take, self._fail)

    def _propose(self) -> None:
        """Place the parts that are still open. If there are none, search for the objects that nobody has labelled."""
        model = self._model
        plane = self._display.plane
        image = self._editor.image
        project = self._editor.project
        if model is None or plane is None:
            return
        if unfinished := [one for one in self._editor.objects if self._is_unfinished(one, model)]:
            self._refit(*unfinished)
        elif image not in project.predictions and not is_repeat(project, image, model.settings.plane):
            search = PlaneSearch(model, plane, self._models.detect_settings)

            def work(progress: Progress) -> Prediction:
                return Prediction.of(image, numbered(search.run(progress)), stamp=portable_stamp(image.path))

            self._fit("Searching", work, partial(self._take_proposal, image, project.document.objects.get(image)))

    def _is_unfinished(self, instance: Instance, model: Model) -> bool:
        if len(instance.placed) < 2 or (instance.class_name and instance.score is not None):
            return False
        lacking = targets.open_curves(self._editor.project, instance)
        return bool(edits.still_open(instance).any()) or any(one.name in lacking for one in model.landmarks.curves)

    def _take_proposal(self, image: ImageRef, labelled: tuple[Instance, ...] | None, prediction: Prediction) -> None:
        project = self._editor.project
        has_begun_another = bool(labelled) and self._editor.target is not None and self._editor.current_object is None
        if (
            image not in project.predictions
            and project.document.objects.get(image) is labelled
            and not has_begun_another
        ):
            self._proposal = (image, prediction)
            project.max_objects = self._models.detect_settings.max_objects
            project.propose(image, prediction)

    def _refit(self, *objects: Instance) -> None:
        model = self._model
        plane = self._display.plane
        if model is None or plane is None:
            return
        objects = tuple(
            one for one in objects if len(one.placed) >= 2 and (is_unchecked(one) or self._is_unfinished(one, model))
        )
        if not objects:
            return
        search = PlaneSearch(model, plane, self._models.detect_settings)
        clicking = self._editor.target is not None
        unfinished = {one: self._editor.tracer.unfinished(one) for one in objects}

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

        self._fit("Fitting", lambda _: list(map(fit, objects)), take)

    def _fit(self, stage: str, work: Callable[[Progress], T], done: Callable[[T], None]) -> None:
        self.fitting.start(stage, when_compiled(work), done, self._fail)

    def _fail(self, error: Failure) -> None:
        self._problem = for_widgets(error)
        self.changed.emit()
