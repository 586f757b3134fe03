"""Training on what people really have: gaps in the labels, both hands of a wing, colour or none."""

from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image

import napari_gabor_parts as gp

from .figures import Outcome, crowd_figures
from .spoiling import mirrored


def _examples(labels):
    return [(gp.read_image(label.image), label.points) for label in labels.instances]


def _train(examples):
    return gp.train(*zip(*examples, strict=True))


def _figures(examples, models):
    return Outcome.of_single(examples, [model.detect for model in models]).accuracy()


def _with_gaps(examples, share):
    """The first example stays whole, so that every landmark is seen. Each other loses this share at random."""
    rng = np.random.default_rng(0)
    yield examples[0]
    for image, points in examples[1:]:
        missing = rng.permutation(len(points)) < round(share * len(points))
        yield image, np.where(missing[:, None], np.nan, points)


def _flipped(examples, every):
    for index, (image, points) in enumerate(examples):
        flip = mirrored(image, points)
        yield (image, points) if index % every else (flip.image, flip.points)


def gaps(run):
    """Landmark error when every training object but one lacks some of its landmarks."""
    for data in run.data_sets("fly_wings", "bee_wings", "faces"):
        for name, share in run.chosen({"none": 0, "a quarter": 0.25, "half": 0.5}):
            models = [_train(_with_gaps(_examples(labels), share)) for labels in data.trainings()]
            yield {"set": data.name, "landmarks missing": name} | _figures(data.examples, models)


def hands(run):
    """Landmark error on left and right wings, when every other training image is mirrored."""
    for data in run.data_sets("fly_wings", "bee_wings"):
        for name, prepare in run.chosen({"one hand": list, "both hands": partial(_flipped, every=2)}):
            models = [_train(prepare(_examples(labels))) for labels in data.trainings()]
            for hand, examples in (("as they are", data.examples), ("mirrored", list(_flipped(data.examples, 1)))):
                figures = _figures(examples, models)
                yield {"set": data.name, "trained on": name, "test images": hand} | figures


def _grey(image):
    return np.asarray(Image.fromarray(gp.read_image(image)).convert("L"))


def colour(run):
    """Recall and precision with the learnt mix of channels, against grey copies of the same images."""
    for data in run.data_sets("bees"):
        for name, load in run.chosen({"colour": gp.read_image, "grey": _grey}):
            models = [gp.train(labels, load=load) for labels in data.trainings()]
            yield {"set": data.name, "images": name} | crowd_figures(data, models, load)


def unlabelled(run):
    """Recall and precision when only some of the objects in the training images are labelled."""
    for data in run.data_sets("bees"):
        for name, step in run.chosen({"all": 1, "every other": 2, "every fourth": 4}):
            models = [gp.train(replace(labels, instances=labels.instances[::step])) for labels in data.trainings()]
            yield {"set": data.name, "labels kept": name} | crowd_figures(data, models)


BENCHMARKS = (gaps, hands, colour, unlabelled)
