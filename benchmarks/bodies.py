"""Bodies that bend: every worm in a well, and one synthetic worm whose head is known."""

from dataclasses import replace

import numpy as np

import napari_gabor_parts as gp
from napari_gabor_parts.labels import Curve, Landmarks, Trace
from napari_gabor_parts.samples.worms import draw_worm
from napari_gabor_parts.shape.midline import as_complex, distances_between, evenly, lengths_of

from .data import LOST_ERROR, best, errors_of, is_lost, percent

_COMPARED_POINTS = 21


def bodies(run):
    """Midlines from the traces in three images, and a synthetic curling worm from ten."""
    for data in run.data_sets("worms"):
        matches = []
        reported = 0
        orders = range(run.count(run.orders, 1))
        for model in (gp.train(_as_traces(data.training(3, order))) for order in orders):
            for image, objects in data.test.by_image().items():
                found = [each.traces["midline"].points for each in model.detect(gp.read_image(image))]
                matches += _matches([each.points for each in objects], found)
                reported += len(found)
        errors, lengths = np.reshape(matches, (-1, 2)).T
        yield {
            "set": data.name,
            "recall %": 100 * len(matches) / len(orders) / len(data.test.instances),
            "precision %": 100 * len(matches) / max(reported, 1),
            "error %": errors.mean(),
            "median error of length %": np.median(lengths),
        }
    yield _curling_worm(run)


def _as_traces(labels):
    """Each object's landmarks as one curve, whose ends have no names."""
    landmarks = Landmarks((), curves=(Curve("midline", len(labels.landmarks)),))
    instances = (
        gp.Instance(each.image, each.name, np.empty((0, 2)), (), traces={"midline": Trace(each.points)})
        for each in labels.instances
    )
    return replace(labels, landmarks=landmarks, instances=tuple(instances))


def _matches(truth, found):
    """The errors of place and of length of each found line that matches a true one. The best come first."""
    left = list(evenly(list(map(as_complex, truth)), _COMPARED_POINTS))
    for line in evenly(list(map(as_complex, found)), _COMPARED_POINTS):
        errors = [100 * distances_between(line, true) / true.std() for true in left]
        if errors and min(errors) <= LOST_ERROR:
            true = left.pop(int(np.argmin(errors)))
            yield min(errors), 100 * abs(lengths_of(line) / lengths_of(true) - 1)


def _curling_worm(run):
    examples = [draw_worm(seed) for seed in range(100, 100 + run.count(60, 3))]
    errors = []
    confidences = []
    for order in range(run.count(run.orders, 1)):
        model = gp.train(*zip(*map(draw_worm, range(10 * order, 10 * order + 10)), strict=True))
        for image, truth in examples:
            found = best(model.detect(image))
            errors.append(errors_of(truth, found))
            confidences.append(found.confidence if found else np.zeros(len(truth)))
    errors = np.array(errors)
    confident = np.array(confidences) > 0.5
    return {
        "set": "synthetic worm",
        "error %": errors.mean(),
        "median %": np.median(errors),
        "lost %": percent(is_lost(errors)),
        "misled %": percent(errors[confident] > 20),
        "trusted %": percent(confident[errors < 5]),
    }


BENCHMARKS = (bodies,)
