"""The options of a run, the data sets that it reads, and the error that every benchmark reports."""

import json
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

import napari_gabor_parts as gp
from napari_gabor_parts.evaluation.measures import landmark_errors
from napari_gabor_parts.geometry import size_of

MAX_ERROR = 50.0
"""What a missing or wild landmark is charged, in % of its object's size."""
LOST_ERROR = 25.0
"""An object with a larger mean error is lost."""


@dataclass(frozen=True)
class Run:
    """The command line's options, and a folder that lasts for one benchmark."""

    data: Path
    scratch: Path = field(compare=False)
    sets: tuple[str, ...]
    images: int | None
    orders: int
    only: str
    dlib: bool
    window: bool
    quick: bool

    def data_sets(self, *usual):
        return [_data_set(name, self) for name in self.sets or usual]

    def chosen(self, cases):
        """The (name, case) pairs that `--only` allows."""
        return [(name, case) for name, case in cases.items() if self.only in name]

    def count(self, usual, quick):
        return quick if self.quick else usual

    def backgrounds(self):
        """Images that hold none of the objects."""
        return sorted((self.data / "caltech/background").iterdir())[: self.count(None, 3)]


@dataclass(frozen=True)
class DataSet:
    name: str
    run: Run

    @cached_property
    def labels(self):
        return gp.read_labels(self.run.data / self.name / "labels.csv")

    @cached_property
    def splits(self):
        return json.loads((self.run.data / self.name / "splits.json").read_text(encoding="utf-8"))

    @cached_property
    def test(self):
        return self._subset(self.splits["test"][: self.run.count(None, 3)])

    @cached_property
    def examples(self):
        """The pixels of each test image, with the points of its first object."""
        return [(gp.read_image(image), objects[0].points) for image, objects in self.test.by_image().items()]

    def training(self, usual=10, order=0):
        """The labels of the first images in one training order; all of them if `usual` is None."""
        return self._subset(self.splits["train"][order][: self.run.images or self.run.count(usual, 5)])

    def trainings(self):
        orders = min(self.run.count(self.run.orders, 1), len(self.splits["train"]))
        return [self.training(order=order) for order in range(orders)]

    @cached_property
    def models(self):
        return [gp.train(labels) for labels in self.trainings()]

    def _subset(self, names):
        objects = {image.path.resolve(): found for image, found in self.labels.by_image().items()}
        paths = [(self.run.data / self.name / name).resolve() for name in names]
        return replace(self.labels, instances=tuple(label for path in paths for label in objects.get(path, ())))


@cache
def _data_set(name, run):
    """The benchmarks of one command share each set's pixels and default models."""
    return DataSet(name, run)


def best(detections):
    return detections[0] if detections else None


def percent_errors(truth, points):
    """Each landmark's error in % of the object's size, NaN where it has no label. `points` may be None."""
    pixels = landmark_errors(truth, truth * np.nan if points is None else points)
    return np.minimum(100 * pixels / size_of(truth), MAX_ERROR)


def errors_of(truth, detection):
    return percent_errors(truth, detection and detection.points)


def is_lost(errors):
    return np.nanmean(errors, axis=-1) > LOST_ERROR


def percent(flags):
    return 100 * float(np.mean(flags)) if len(flags) else np.nan
