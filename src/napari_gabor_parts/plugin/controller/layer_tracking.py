"""Following objects through a layer, with no project."""

from dataclasses import asdict

import numpy as np

from ...batch import track
from ...detection import Detection
from ...errors import ImageError
from ...labels import ImageRef
from ...model import Model
from ...settings import DetectSettings
from ..canvas.plane import LayerPlane
from ..canvas.track_layers import show_tracks
from ..state import edits
from .context import ViewerContext


def track_layer(
    context: ViewerContext, model: Model, plane: LayerPlane, settings: DetectSettings
) -> list[dict[str, Detection]]:
    """Show and return each frame's objects by identity, along the first slider that does not hold channels."""
    axis = next((axis for axis in plane.other_axes if axis != plane.channel_axis), None)
    if axis is None:
        raise ImageError(f"{plane.layer.name} has only one frame. Choose a video or a stack.")
    planes = [plane.at({axis: frame}) for frame in range(plane.layer.data.shape[axis])]
    frames = (np.asarray(each.levels_for(model.settings)[0][:, :]) for each in planes)
    followed = list(track(model, frames, pixel_size=plane.pixel_size, **asdict(settings)))
    placed = [
        (planes[frame], edits.predicted(found, ImageRef(edits.NO_IMAGE.path, frame), name))
        for frame, objects in enumerate(followed)
        for name, found in objects.items()
    ]
    context.clear_findings()
    show_tracks(context.layers, placed, model.landmarks, planes[0], axis)
    return followed
