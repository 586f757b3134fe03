"""Retraining quickly after a few more labels, by building on the last training."""

from collections.abc import Hashable

import numpy as np

from ..settings import TrainSettings
from .component import Trained


class TrainingCache:
    """Pass the same one to `train` again and again, and retraining after a few more labels is much faster.

    While most images are the same, the perceptron of an articulated object goes on learning from where it was, and
    the reported errors are kept. Rulers are not learnt, and nor is a grey model beside one in colour. The result is
    close to a model trained without a cache. Use a cache from one thread at a time.

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.synthetic import draw_specimen
    >>> images, points = zip(*(draw_specimen(seed) for seed in range(7)))
    >>> cache = gp.TrainingCache()
    >>> first = gp.train(images[:6], points[:6], cache=cache)
    >>> len(gp.train(images, points, cache=cache).training_images)
    7
    """

    def __init__(self) -> None:
        self._settings: TrainSettings | None = None
        self._trained: list[Trained] = []

    def keep(self, trained: list[Trained], settings: TrainSettings) -> None:
        self._settings = settings
        self._trained = trained
        for each in trained:
            each.aligned.gallery.release()

    def earlier(self, trained: Trained, settings: TrainSettings) -> Trained | None:
        """The last training's component for the same class, points and channels, if it used most of these images."""
        if self._settings != settings:
            return None
        digests = trained.aligned.gallery.digests
        alike = [
            each
            for each in self._trained
            if _signature(each) == _signature(trained) and np.isin(digests, each.aligned.gallery.digests).mean() > 0.5
        ]
        return alike[0] if len(alike) == 1 else None


def _signature(trained: Trained) -> Hashable:
    component = trained.component
    return component.class_name, component.landmarks, component.channel_mix.shape, component.pose_prior.symmetric
