"""Whether results hold on spoilt images, and whether the model knows when they do not."""

from functools import partial

import numpy as np

import napari_gabor_parts as gp
from napari_gabor_parts.evaluation.measures import ellipse_coverage

from . import spoiling
from .data import best, errors_of, is_lost, percent

CONDITIONS = {
    "plain": lambda image, points, rng: spoiling.Spoilt(image, points),
    "turned": spoiling.turned,
    "upside down": spoiling.upside_down,
    "mirrored": spoiling.mirrored,
    "half size": partial(spoiling.resized, factor=0.5),
    "double size": partial(spoiling.resized, factor=2),
    "uneven light": spoiling.unevenly_lit,
    "noise, sigma 15": spoiling.noisy,
    "12 bits": spoiling.twelve_bit,
    "floating point": spoiling.floating,
    "a fifth covered": spoiling.covered,
    "a fifth out of frame": spoiling.cropped,
    "half covered": partial(spoiling.covered, share=0.5),
    "half out of frame": partial(spoiling.cropped, share=0.5),
    "bent": spoiling.bent,
}


def _plain_detections(data):
    """For each test image: its pixels, its points, and each model with its best detection."""
    return [
        (image, truth, [(model, best(model.detect(image))) for model in data.models]) for image, truth in data.examples
    ]


def robustness(run):
    """Error on turned, mirrored, resized, badly lit, noisy, covered, cropped and bent images.

    Errors are those of the visible landmarks, and are set against the same landmarks in the plain image.
    """
    for data in run.data_sets("fly_wings", "bee_wings"):
        plain = _plain_detections(data)
        for name, spoil in run.chosen(CONDITIONS):
            rng = np.random.default_rng(0)
            trials = []
            for image, truth, detections in plain:
                spoilt = spoil(image, truth, rng)
                trials += [_trial(model, spoilt, truth, before) for model, before in detections]
            errors, plain_errors, hidden, inferred, posed = map(np.array, zip(*trials, strict=True))
            visible = np.where(hidden, np.nan, errors)
            yield {
                "set": data.name,
                "condition": name,
                "error %": np.nanmean(visible),
                "times plain": np.nanmean(visible) / np.nanmean(plain_errors[~hidden]),
                "lost %": percent(is_lost(visible)),
                "pose right %": percent(posed),
                "visible marked inferred %": percent(inferred[~hidden]),
                "hidden marked inferred %": percent(inferred[hidden]),
                "error of hidden %": np.nanmean(errors[hidden]) if hidden.any() else np.nan,
            }


def _trial(model, spoilt, truth, before):
    after = best(model.detect(spoilt.image))
    none = np.zeros(len(truth), bool)
    return (
        errors_of(spoilt.points, after),
        errors_of(truth, before),
        none | spoilt.hidden,
        after.inferred if after else none,
        bool(before and after) and _pose_follows(before.pose, spoilt.change, after.pose),
    )


def _pose_follows(before, change, after):
    """Whether the pose changed as the image did, to 5 degrees and 5%."""
    angle = change.angle + (-before.angle if change.mirrored else before.angle)
    return (
        after.mirrored == (before.mirrored != change.mirrored)
        and np.cos(after.angle - angle) > np.cos(np.radians(5))
        and abs(after.scale / before.scale / change.scale - 1) < 0.05
    )


def deformation(run):
    """How far landmarks follow a vein that is moved by 8% of the wing's size."""
    for data in run.data_sets("fly_wings", "bee_wings"):
        rng = np.random.default_rng(0)
        followed = []
        flags = []
        for image, truth, detections in _plain_detections(data):
            mutant, pair, shift = spoiling.moved_vein(image, truth, rng)
            for model, before in detections:
                after = best(model.detect(mutant))
                found = bool(before and after)
                followed.append((after.points - before.points)[pair] @ shift / (shift @ shift) if found else (0, 0))
                flags.append((not after, bool(after and after.unusual), bool(before and before.unusual)))
        dropped, unusual, unusual_before = np.transpose(flags)
        yield {
            "set": data.name,
            "mean followed %": 100 * np.mean(followed),
            "median followed %": 100 * np.median(followed),
            "dropped %": percent(dropped),
            "flagged unusual %": percent(unusual),
            "plain flagged unusual %": percent(unusual_before),
        }


def backgrounds(run):
    """Objects reported in images that hold none."""
    rng = np.random.default_rng(0)
    blanks = [np.full((480, 640), level, np.uint8) for level in (0, 128, 255)]
    blanks += [rng.normal(128, sigma, (480, 640)).astype(np.uint8) for sigma in (1, 15)]
    empty = {"blank or noise": blanks, "backgrounds": [gp.read_image(path) for path in run.backgrounds()]}
    for data in run.data_sets("fly_wings", "bee_wings", "mouse", "faces", "flies", "tongue"):
        for name, images in run.chosen(empty):
            reported = [len(model.detect(image)) for model in data.models for image in images]
            yield {"set": data.name, "images": name, "searches": len(reported), "objects reported": sum(reported)}


def honesty(run):
    """How often the 90% ellipses hold the truth, and whether lost objects have the lowest scores."""
    for data in run.data_sets("fly_wings", "bee_wings", "mouse", "faces"):
        trials = [(truth, best(model.detect(image))) for model in data.models for image, truth in data.examples]
        lost = np.array([is_lost(errors_of(truth, found)) for truth, found in trials])
        scores = np.array([found.score if found else 0 for _, found in trials])
        doubted = np.argsort(scores)[: int(np.ceil(len(scores) / 10))]
        offsets = np.array([found.points - truth for truth, found in trials if found])
        covariances = np.array([found.covariances for _, found in trials if found])
        yield {
            "set": data.name,
            "inside the 90% ellipse %": 100 * ellipse_coverage(offsets, covariances) if len(offsets) else np.nan,
            "objects": len(trials),
            "lost": lost.sum(),
            "of those, in the least confident tenth": lost[doubted].sum(),
        }


BENCHMARKS = (robustness, deformation, backgrounds, honesty)
