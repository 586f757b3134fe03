"""napari's readers, writer and sample data. The engine and the decoders load only when one is used."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import GaborPartsError

Layers = list[tuple[Any, dict[str, Any], str]]
LayerReader = Callable[[str | Sequence[str]], Layers]

LABEL_SUFFIXES = (".labels.csv", ".tps", ".slp")


def get_labels_reader(path: str | Sequence[str]) -> LayerReader | None:
    """Read one file whose name tells that it holds landmarks. Other CSV files are left to other readers."""
    return _read_labels if isinstance(path, str) and path.lower().endswith(LABEL_SUFFIXES) else None


def get_video_reader(path: str | Sequence[str]) -> LayerReader | None:
    """Read one video or microscope file lazily, with the frame numbers of the command line."""
    return _read_video if isinstance(path, str) else None


def write_points(path: str, layers: Layers) -> list[str]:
    """Write a Points layer that the plugin made. The lines that may be selected with it follow from the points."""
    from .canvas.conversion import write_layer

    data, attributes, _ = next(layer for layer in layers if layer[2] == "points")
    try:
        return [str(write_layer(Path(path), data, attributes))]
    except GaborPartsError as error:
        # napari takes any ValueError to mean "no such writer", and would hide the reason.
        raise OSError(str(error)) from error


def synthetic_sample() -> Layers:
    """Twelve synthetic wings with their landmarks. They are kept in the user's cache, and can be edited."""
    import pooch

    from ..samples.synthetic import write_sample

    return _read_labels(str(write_sample(pooch.os_cache("napari-gabor-parts") / "synthetic", 12)))


def fly_wings_sample() -> Layers:
    """Real fly wings with their landmarks, downloaded the first time."""
    from napari.utils import progress
    from napari.utils.notifications import show_info

    from ..samples.fly_wings import CREDIT, download_fly_wings

    with progress(desc="Downloading fly wings") as bar:

        def report(stage: str, done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        layers = _read_labels(str(download_fly_wings(progress=report)))
    layers[0][1]["metadata"]["credit"] = CREDIT
    show_info(CREDIT)
    return layers


def _read_labels(path: str | Sequence[str]) -> Layers:
    from .canvas.conversion import read_layers

    read = partial(read_layers, Path(str(path)))
    if not _has_user():
        return [(*layer,) for layer in read()]
    from ..io.label_files import read_labels
    from .controller.dialogs import call_asking

    return [(*layer,) for layer in call_asking(read, [read_labels])]


def _has_user() -> bool:
    """Whether a window's event loop is running, so that a question would be seen. A script gets the error."""
    qt = sys.modules.get("qtpy.QtCore")
    return qt is not None and qt.QThread.currentThread().loopLevel() > 0


def _read_video(path: str | Sequence[str]) -> Layers:
    from ..io.images import image_info
    from ..labels import ImageRef
    from .canvas.conversion import lazy_stack

    file = Path(str(path))
    frames = [ImageRef(file, frame) for frame in range(image_info(file).frames)]
    return [(*lazy_stack(frames, file.stem),)]
