"""Search results with known values, and short ways to open and label a project."""

import numpy as np

from napari_gabor_parts.detection import Detection, Pose
from napari_gabor_parts.io.stamps import portable_stamp
from napari_gabor_parts.plugin.state.opening import read_path
from napari_gabor_parts.plugin.state.predictions import Prediction, numbered

TRIANGLE = np.array([[5.0, 5.0], [5.0, 25.0], [30.0, 10.0]])


def detection(points=TRIANGLE, score=0.9, confidence=0.8, inferred=(), unusual=False):
    points = np.asarray(points, dtype=float)
    return Detection(
        points,
        np.full(len(points), confidence),
        score,
        np.tile(np.eye(2), (len(points), 1, 1)),
        np.isin(range(len(points)), inferred),
        np.array([points.min(axis=0), points.max(axis=0)]),
        Pose(),
        unusual,
    )


def box(top, left, bottom, right):
    corners = np.array([[top, left], [bottom, right]], dtype=float)
    return Detection(np.empty((0, 2)), np.empty(0), 0.9, np.empty((0, 2, 2)), np.empty(0, bool), corners, Pose())


def open_path(path, current=None):
    return read_path(path, current)()


def predict(project, image, *found):
    project.predict({image: Prediction.of(image, numbered(found), stamp=portable_stamp(image.path))})


def label(editor, points=TRIANGLE):
    for point in points:
        editor.click(point)
