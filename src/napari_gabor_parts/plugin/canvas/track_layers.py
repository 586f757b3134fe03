"""The paths of objects through a stack, as a Tracks layer."""

import numpy as np
from napari.utils import Colormap

from ...arrays import Floats
from ...labels import Instance, Landmarks
from ...places import bounds
from . import findings
from .layer_data import LayerData
from .layers import OwnLayers
from .object_layers import Placed, landmark_points, tint
from .plane import LayerPlane


def show_tracks(layers: OwnLayers, placed: Placed, landmarks: Landmarks, base: LayerPlane, axis: int) -> None:
    """The landmarks of all frames as one Points layer, and the objects' paths as a Tracks layer."""
    layers.lift(findings.ALL, above=base.layer)
    points = layers.put(findings.LANDMARKS, landmark_points(placed, landmarks, base))
    if placed:
        layers.put(findings.TRACKS, track_paths(placed, base, axis), below=points)
    else:
        layers.clear(findings.TRACKS)


def track_paths(placed: Placed, base: LayerPlane, axis: int) -> LayerData:
    """The path of each object's middle, in the colour of its identity, with time along `axis`."""
    kept = [axis, *base.axes]
    tints = {one.name: tint(one) for _, one in placed}
    numbers = {name: number for number, name in enumerate(tints)}
    rows = np.array(sorted((numbers[one.name], plane.index[axis], *_centre(one)) for plane, one in placed))
    # The whole transform is put into the affine, where it can be cut down to three axes.
    to_world = np.array([base.layer.data_to_world(row) for row in np.eye(len(base.index) + 1)[:, :-1]])
    matrix = np.eye(4)
    matrix[:3, :3] = (to_world[kept] - to_world[-1])[:, kept].T
    matrix[:3, 3] = to_world[-1, kept]
    options = {
        "affine": matrix,
        "units": [base.layer.units[index] for index in kept],
        "features": {"identity": (rows[:, 0] + 0.5) / len(tints)},
        "colormaps_dict": {"identity": Colormap(np.array(list(tints.values())), interpolation="zero")},
        "color_by": "identity",
        "blending": "translucent",
    }
    return LayerData(rows, options, "tracks")


def _centre(instance: Instance) -> Floats:
    """The mean of its landmarks, which a swinging limb moves less than it does the middle of its box."""
    return (instance.points[placed] if (placed := instance.placed) else bounds(instance)).mean(axis=0)
