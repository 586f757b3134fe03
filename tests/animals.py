"""Stick animals that walk along a row, for tests of identities. Each is 10 px from corner to corner."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import napari_gabor_parts as gp
from napari_gabor_parts.labels import Source

FILM = Path("/nowhere/film.mp4").absolute()  # on Windows, with a drive
LANDMARKS = gp.Landmarks(("head", "tail"))


def sighting(col, row=0.0, shade=100.0, **more):
    box = np.array([[row, col], [row + 6.0, col + 8]])
    plain = gp.Detection(box, np.ones(2), 1.0, np.zeros((2, 2, 2)), np.zeros(2, bool), box, gp.Pose())
    return replace(plain, appearance=np.array([shade]), **more)


def predicted(frame, name, col, row=0.0):
    return sighting(col, row).as_instance(gp.ImageRef(FILM, frame), name)


def labelled(frame, name, col, row=0.0, **columns):
    return gp.Instance(gp.ImageRef(FILM, frame), name, sighting(col, row).points, (Source.HAND,) * 2, columns=columns)


def labels_of(instances):
    return gp.Labels(LANDMARKS, tuple(instances))


def rows_by_name(labels):
    """Each name's row of the image in every frame that has it."""
    tracks = {}
    for found in labels.instances:
        assert found.image.frame not in tracks.setdefault(found.name, {})
        tracks[found.name][found.image.frame] = found.points[0, 0]
    return tracks
