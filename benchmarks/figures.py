"""The figures of accuracy, from labelled objects and what was found for each. README.md defines them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import napari_gabor_parts as gp
from napari_gabor_parts.evaluation.matching import match_objects, object_sizes
from napari_gabor_parts.evaluation.shapes import agreement
from napari_gabor_parts.shape.alignment import align

from .data import best, errors_of, is_lost, percent

MOVED_SHARE = 0.1
# In % of the size.
RIGHT = 5.0
WRONG = 20.0


@dataclass(frozen=True, eq=False)
class Outcome:
    """(N, L, 2) labelled objects, the `Detection` of each or None, and the objects reported besides, an image.

    Where an image holds several objects, one that is not matched is lost, and is left out of the `error`.
    """

    truths: np.ndarray
    found: list
    extra: float
    crowded: bool = False

    @classmethod
    def of_single(cls, examples, detectors):
        """From (pixels, points) pairs and some functions of the pixels. The best object is the answer."""
        answers = [(truth, detect(image)) for detect in detectors for image, truth in examples]
        extra = np.mean([len(objects[1:]) for _, objects in answers])
        return cls(np.array([truth for truth, _ in answers]), [best(objects) for _, objects in answers], extra)

    @classmethod
    def of(cls, data, detectors):
        """On the test images of a set, with any number of objects in each."""
        images = data.test.by_image()
        if all(len(objects) == 1 for objects in images.values()):
            return cls.of_single(data.examples, detectors)
        landmarks = data.labels.landmarks
        truths = []
        found = []
        extra = []
        for detect in detectors:
            for (image, objects), (pixels, _) in zip(images.items(), data.examples, strict=True):
                posed = [label for label in objects if len(label.placed) >= 3]
                reported = detect(pixels)
                predicted = [detection.as_instance(image, "") for detection in reported]
                matches = match_objects(posed, predicted, object_sizes(landmarks, posed))
                truths += [label.points for label in posed]
                found += [reported[matches[at]] if at in matches else None for at in range(len(posed))]
                extra.append(len(reported) - len(matches))
        return cls(np.array(truths), found, np.mean(extra), crowded=True)

    @cached_property
    def errors(self):
        """(N, L) in % of the size, NaN where there is no label."""
        return np.array(list(map(errors_of, self.truths, self.found)))

    @cached_property
    def is_found(self):
        return np.array([detection is not None for detection in self.found])

    @property
    def error(self):
        return np.nanmean(self.errors[self.is_found] if self.crowded else self.errors)

    @property
    def lost(self):
        return percent(~self.is_found if self.crowded else is_lost(self.errors))

    @property
    def moved(self):
        """The error of the landmarks that lie furthest from their place in the mean shape."""
        alignment = align(self.truths)
        away = np.linalg.norm(alignment.poses.locate(self.truths) - alignment.mean, axis=-1)
        return self.errors[away >= np.nanquantile(away, 1 - MOVED_SHARE)].mean()

    @property
    def kept(self):
        if self.is_found.sum() < 2:
            return np.nan
        truths = self.truths[self.is_found]
        points = np.array([detection.points for detection in self.found if detection])
        compared = agreement(truths, np.where(np.isnan(truths), np.nan, points))
        return compared.kept if compared else np.nan

    @cached_property
    def is_confident(self):
        """(N, L) labelled landmarks whose confidence is above a half."""
        confidence = [detection.confidence if detection else np.zeros(self.truths.shape[1]) for detection in self.found]
        return (np.array(confidence) > 0.5) & np.isfinite(self.errors)

    @property
    def caught(self):
        """Of the worst tenth of the objects found, the % that are in the least confident quarter."""
        errors = np.nanmean(self.errors[self.is_found], axis=1)
        confidence = np.array([detection.confidence.mean() for detection in self.found if detection])
        return percent(confidence[errors >= np.quantile(errors, 0.9)] < np.quantile(confidence, 0.25))

    def accuracy(self):
        return {"error %": self.error, "lost %": self.lost, "extra an image": self.extra}

    def variation(self):
        return {"moved %": self.moved, "kept": self.kept}

    def trust(self):
        return {
            "misled %": percent(self.errors[self.is_confident] > WRONG),
            "trusted %": percent(self.is_confident[self.errors < RIGHT]),
        }


def crowd_figures(data, models, load=gp.read_image):
    results = [gp.evaluate(model, data.test, load=load) for model in models]
    found = np.concatenate([~result.lost for result in results])
    return {
        "recall %": percent(found),
        "precision %": 100 * found.sum() / max(1, found.sum() + sum(len(result.extra) for result in results)),
        "error of those found %": 100 * np.mean([result.mean_error for result in results]),
    }


def class_precisions(data, models):
    """The average precision of each class in %, as the mean over the models."""
    results = [gp.evaluate(model, data.test, min_score=0.05).by_group("class") for model in models]
    return {name: 100 * np.mean([each[name].average_precision for each in results]) for name in sorted(results[0])}
