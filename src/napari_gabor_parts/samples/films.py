"""Synthetic tracks without images, for the examples of proofreading."""

from pathlib import Path

import numpy as np

from ..labels import ImageRef, Instance, Labels, Landmarks, Source

_BODY = np.array([[10.0, 40.0], [20.0, 10.0]])
_STEP = (100, 2)


def straight_tracks(*animals: str) -> Labels:
    """Predictions of animals that walk side by side through ``film.mp4``, which need not exist.

    Each string is one animal: its one-letter name in each frame, or a space where it was missed. The objects come
    animal by animal.
    """
    path = Path("film.mp4").absolute()
    instances = (
        Instance(
            ImageRef(path, frame), name, _BODY + np.multiply(_STEP, (lane, frame)), (Source.PREDICTED,) * 2, score=1.0
        )
        for lane, names in enumerate(animals)
        for frame, name in enumerate(names)
        if name != " "
    )
    return Labels(Landmarks(("head", "tail")), tuple(instances))
