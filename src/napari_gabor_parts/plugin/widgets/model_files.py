"""Loading and saving the model."""

from pathlib import Path

from napari.utils.notifications import show_info

from ...errors import ModelError
from ...model import Model, load_model
from ...settings import MODEL_SUFFIX
from ..controller import dialogs
from ..controller.compiling import when_compiled
from ..controller.jobs import BackgroundJob
from ..controller.workspace import Workspace
from .controls import Button

_KIND = f"Gabor Parts model (*{MODEL_SUFFIX})"


def load_button(workspace: Workspace) -> Button:
    def load() -> None:
        if path := dialogs.ask_file("Load a model", kinds=_KIND + ";;All files (*)"):
            workspace.models.use(load_model(path))

    return Button("Load…", f"Use a model from a {MODEL_SUFFIX} file.", load)


def save_button(workspace: Workspace, job: BackgroundJob) -> Button:
    """A model that was only updated in the background is first trained in full, by `job`."""

    def save() -> None:
        session = workspace.session
        start = Path("model" + MODEL_SUFFIX) if session is None else session.project.file.sibling(MODEL_SUFFIX)
        chosen = dialogs.ask_where_to_save("Save the model", start, _KIND)
        if chosen is None or workspace.models.current is None:
            return
        path = chosen if chosen.suffix.lower() == MODEL_SUFFIX else chosen.with_name(chosen.name + MODEL_SUFFIX)
        if path != chosen and path.exists():  # The dialog asked only about the name as it was typed.
            raise ModelError(f"{path} exists. To replace it, choose it by its whole name.")

        def use_and_write(model: Model) -> None:
            workspace.models.complete(model)
            _write(model, path)

        if workspace.models.in_full is None:
            _write(workspace.models.current, path)
        else:
            job.start("Training", when_compiled(workspace.models.in_full), use_and_write)

    return Button("Save…", f"Write the model to a {MODEL_SUFFIX} file.", save)


def _write(model: Model, path: Path) -> None:
    model.save(path)
    show_info(f"Saved the model as {path.name}.")
