"""How near the landmarks are, at default settings and with each choice of method."""

from functools import partial

import numpy as np

import napari_gabor_parts as gp
from napari_gabor_parts.evaluation.measures import PAPER_LIMITS, landmark_errors, share_within
from napari_gabor_parts.options import options_of
from napari_gabor_parts.settings import DetectSettings, TrainSettings

from .data import DataSet, is_lost, percent, percent_errors
from .figures import Outcome, class_precisions, crowd_figures
from .timing import timed

RIGID_SETS = ("fly_wings", "bee_wings", "faces", "mouse")
VARIED_SETS = ("flies", "running_mouse", "tongue", "otoliths", "vine_leaves", "trilobites", "ducks", "motorbikes")
PUPILS = ("right_eye_pupil", "left_eye_pupil")
OUTER_FACE = ("right_temple", "left_temple", "chin_tip")
SCALE_STEP = 1.2


def choices_of(settings, *names):
    """{"parts=gmm": {"parts": "gmm"}, ...} for every value but the default of each named field."""
    return {
        f"{name}={value}": {name: value}
        for name, option in options_of(settings).items()
        if name in names
        for value in option.choices
        if value != option.default
    }


TRAIN_CHOICES = choices_of(TrainSettings, "parts", "transform", "features", "spatial")
DETECT_CHOICES = choices_of(DetectSettings, "search", "refine") | {
    "RANSAC as published": {"guided": False, "dense_scoring": False}
}


def accuracy(run):
    """Landmark error, the variation that is kept and the worth of the confidence, beside dlib's error."""
    for data in run.data_sets(*RIGID_SETS, *VARIED_SETS):
        outcome = Outcome.of(data, [model.detect for model in data.models])
        figures = {"set": data.name} | outcome.accuracy() | outcome.variation() | outcome.trust()
        if run.dlib:
            # The baseline finds one object an image.
            figures |= {"dlib error %": "", "dlib lost %": ""} if outcome.crowded else _dlib_figures(data)
        yield figures


def unet(run):
    """The engine beside a small U-Net, on the first training order. It needs PyTorch, and over a minute a set."""
    from .unet import STEPS, UNet

    for data in run.data_sets("flies", "running_mouse"):
        labels = data.training()
        our_seconds, model = timed(gp.train, labels)
        network_seconds, network = timed(UNet, model, labels, run.count(STEPS, 20))
        for name, detector, training in (("this engine", model, our_seconds), ("U-Net", network, network_seconds)):
            outcome = Outcome.of(data, [detector.detect])
            yield {"set": data.name, "method": name, "train s": training} | outcome.accuracy() | outcome.variation()


def _dlib_figures(data):
    from .baseline import Baseline, prepare

    try:
        baselines = [Baseline(labels) for labels in data.trainings()]
    except (RuntimeError, ValueError):  # no one window fits the boxes, or no object has every landmark
        return {"dlib error %": "cannot train", "dlib lost %": ""}
    errors = [
        percent_errors(truth, baseline.detect(*prepare(image)))
        for baseline in baselines
        for image, truth in data.examples
    ]
    return {"dlib error %": np.nanmean(errors), "dlib lost %": percent(is_lost(errors))}


def choices(run):
    """Landmark error with each part model, transform, search and refinement.

    The papers' choices are those of a rigid model, so every model here is one.
    """
    for data in run.data_sets("faces", "mouse", "flies"):
        defaults = _rigid_models(data)
        for name, settings in run.chosen({"defaults": {}} | DETECT_CHOICES):
            # Crowded images are searched at every angle, which takes the unguided search seconds for each.
            if defaults[0].objects_per_image > 1 and not settings.get("guided", True):
                continue
            outcome = Outcome.of(data, [partial(model.detect, **settings) for model in defaults])
            yield {"set": data.name, "choice": name} | outcome.accuracy()
        for name, settings in run.chosen(TRAIN_CHOICES):
            outcome = Outcome.of(data, [model.detect for model in _rigid_models(data, **settings)])
            yield {"set": data.name, "choice": name} | outcome.accuracy()


def _rigid_models(data, **settings):
    return [gp.train(labels, shape="rigid", **settings) for labels in data.trainings()]


def learning(run):
    """Landmark error against the number of training images."""
    for data in run.data_sets("fly_wings", "mouse", "faces"):
        result = gp.evaluate(data.models[0], data.test, training=data.training(None))
        for count, smaller in result.learning_curve.items():
            figures = {"error of those found %": 100 * smaller.mean_error, "lost %": percent(smaller.lost)}
            yield {"set": data.name, "training images": count} | figures


def crowds(run):
    """Recall and precision with many objects an image."""
    for data in run.data_sets("bees"):
        yield {"set": data.name} | crowd_figures(data, data.models)


def classes(run):
    """Average precision of each class, with one model for them all."""
    for data in run.data_sets("blood"):
        each = class_precisions(data, data.models)
        for name, precision in (each | {"mean": np.mean(list(each.values()))}).items():
            yield {"set": data.name, "class": name, "AP %": precision}


def boxes(run):
    """Average precision from boxes alone, with chosen parts and with a grid."""
    folders = sorted(f"caltech/{path.parent.name}" for path in run.data.glob("caltech/*/labels.csv"))
    table = []
    for data in run.data_sets(*folders[: run.count(None, 1)]):
        table.append({})
        for name, parts in run.chosen({"chosen parts, AP %": "auto", "grid, AP %": "grid"}):
            model = gp.train(data.training(None), box_parts=parts)
            result = gp.evaluate(model, data.test, empty=run.backgrounds(), min_score=0, max_objects=3)
            table[-1][name] = 100 * result.average_precision
        yield {"class": data.name} | table[-1]
    yield {"class": "mean"} | {name: np.mean([row[name] for row in table]) for name in table[0]}


def faces(run):
    """The BioID literature's figures, from every training face."""
    data = DataSet("faces", run)
    model = gp.train(data.training(None))
    names = data.labels.landmarks.names
    result = gp.evaluate(model, data.test, normalise=PUPILS, best_of=10, max_objects=1)
    inner = [name not in OUTER_FACE for name in names]
    alone = np.array([landmark_errors(truth, _best_candidates(model, image)) for image, truth in data.examples])

    def most(errors):
        """The limit that more than half of a face's landmarks are within."""
        return np.sort(errors, axis=1)[:, len(names) // 2]

    for name, errors in {
        "d_eye": result.d_eye,
        "me17": result.errors[:, inner].mean(axis=1),
        "d_all": result.d_all,
        "d_all, best of 10 hypotheses": result.hypothesis_errors[-1],
        "most landmarks, by each part's single best candidate": most(alone / result.lengths[:, None]),
        "the same, at the best hypothesis's angle and scale": most(result.candidate_errors[0]),
        "the same, at that pose, by the best of 10 candidates": most(result.candidate_errors[-1]),
    }.items():
        shares = zip(PAPER_LIMITS, share_within(errors, PAPER_LIMITS), strict=True)
        yield {"measure": name} | {f"% within {limit}": 100 * share for limit, share in shares}


def _best_candidates(model, image):
    """Each part's most likely place in the whole image, upright and at any size seen in training. No shape model."""
    low, high = model.components[0].pose_prior.scales
    scales = np.geomspace(low, high, int(np.ceil(np.log(high / low) / np.log(SCALE_STEP))) + 1)
    maps = [model.likelihood_maps(image, gp.Pose(scale=scale)) for scale in scales]
    heights = np.array([scaled.log_likelihoods.max(axis=(1, 2)) for scaled in maps])
    places = np.array([scaled.candidates(1)[:, 0] for scaled in maps])
    return places[heights.argmax(axis=0), np.arange(heights.shape[1])]


BENCHMARKS = (accuracy, unet, choices, learning, crowds, classes, boxes, faces)
