"""The baseline: dlib's HOG detector, then its regression trees, which is the method of ml-morph."""

import dlib
import numpy as np
from PIL import Image

import napari_gabor_parts as gp

LONGEST_SIDE = 800
BOXES_PER_OBJECT = 20


def prepare(pixels):
    """A grey copy no larger than `LONGEST_SIDE`, and how many original pixels each of its own spans."""
    grey = Image.fromarray(pixels).convert("L")
    grey.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return np.array(grey), np.divide(pixels.shape[:2], grey.size[::-1])


class Baseline:
    """Trained on one object an image. It always answers, with its best window."""

    def __init__(self, labels):
        # dlib's trees need every landmark.
        complete = [objects[0] for objects in labels.by_image().values() if np.isfinite(objects[0].points).all()]
        images, steps = zip(*(prepare(gp.read_image(label.image)) for label in complete), strict=True)
        shapes = (np.array([label.points for label in complete]) + 0.5) / np.array(steps)[:, None] - 0.5

        # The sliding window has one aspect ratio, so every box is given it.
        extents = np.ptp(shapes, axis=1)
        typical = np.median(extents, axis=0)
        halves = 0.55 * typical * np.sqrt((extents / typical).prod(axis=1, keepdims=True))
        centres = shapes.min(axis=1) + extents / 2

        options = dlib.simple_object_detector_training_options()
        options.C = 5
        options.num_threads = 1
        boxes = [[_rectangle(centre, half)] for centre, half in zip(centres, halves, strict=True)]
        self.windows = dlib.train_simple_object_detector(list(images), boxes, options)

        # The trees learn from boxes as rough as those that the detector will give them.
        rng = np.random.default_rng(0)
        rough = [
            [_rough_example(*example, rng) for _ in range(BOXES_PER_OBJECT)]
            for example in zip(shapes, centres, halves, strict=True)
        ]
        options = dlib.shape_predictor_training_options()
        options.cascade_depth = 15
        options.feature_pool_size = 500
        options.oversampling_amount = 5
        options.num_threads = 1
        self.trees = dlib.train_shape_predictor(list(images), rough, options)

    def detect(self, image, step):
        """The landmarks in a `prepare`d image, as (row, col) in the original."""
        boxes, *_ = dlib.simple_object_detector.run_multiple([self.windows], image, adjust_threshold=-2)
        shape = self.trees(image, boxes[0] if boxes else dlib.get_rect(image))
        return (np.array([(point.y, point.x) for point in shape.parts()]) + 0.5) * step - 0.5


def _rectangle(centre, half):
    top, left, bottom, right = map(round, (*(centre - half), *(centre + half)))
    return dlib.rectangle(left, top, right, bottom)


def _rough_example(shape, centre, half, rng):
    box = _rectangle(centre + half * rng.normal(0, 0.07, 2), half * rng.lognormal(0, 0.07))
    return dlib.full_object_detection(box, [dlib.point(round(col), round(row)) for row, col in shape])
