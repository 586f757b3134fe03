"""The engine's speed, as ratios measured in one run."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.stats import gmean

import napari_gabor_parts as gp
from napari_gabor_parts.samples.synthetic import LANDMARKS, draw_slide, draw_specimen

from .data import best, errors_of, percent
from .spoiling import resized
from .timing import gabor_parts, peak_megabytes, seconds, timed, usual_seconds


def speed(run):
    """Training and detection time beside dlib's.

    Both read their training images from disk, and detect in memory. Reducing images for dlib is not timed.
    """
    from .baseline import Baseline, prepare

    ratios = []
    for data in run.data_sets("fly_wings", "bee_wings", "faces"):
        model = data.models[0]
        labels = data.training()
        images = [image for image, _ in data.examples[:50]]
        our_training = usual_seconds(gp.train, labels)
        dlib_training, baseline = timed(Baseline, labels)
        found = percent([bool(model.detect(image)) for image in images])
        ours, dlib = np.mean(
            [(seconds(model.detect, x), seconds(baseline.detect, *prepare(x))) for x in images], axis=0
        )
        ratios.append((dlib_training / our_training, dlib / ours))
        yield {
            "set": data.name,
            "train s": our_training,
            "dlib train s": dlib_training,
            "detect ms": 1e3 * ours,
            "dlib detect ms": 1e3 * dlib,
            "found %": found,
        }
    for job, each in zip(("train", "detect"), np.transpose(ratios), strict=True):
        yield {"job": job, "times dlib's speed, geometric mean": gmean(each), "on the worst set": each.min()}


def circle(run):
    """A search at every angle, against one within 15 degrees of the right angle."""
    for data in run.data_sets("mouse"):
        model = data.models[0]
        times = []
        for image, _ in data.examples:
            if found := best(model.detect(image)):
                ranges = (-np.pi, np.pi), tuple(found.pose.angle + np.radians([-15, 15]))
                times.append([usual_seconds(model.detect, image, angles=angles) for angles in ranges])
        full, narrow = 1e3 * np.mean(times, axis=0)
        yield {"set": data.name, "full circle ms": full, "30 degrees ms": narrow, "ratio": full / narrow}


def photograph(run):
    """Detection in a 20-megapixel colour photograph that one object fills, against decoding its JPEG."""

    def enlarged(instance, name):
        image = gp.read_image(instance.image)
        path = run.scratch / f"{name}.jpg"
        factor = np.sqrt(run.count(20e6, 1e6) / np.prod(image.shape[:2]))
        large = resized(image, instance.points, factor=factor)
        Image.fromarray(large.image).convert("RGB").save(path, quality=90)
        return replace(instance, image=gp.ImageRef(path), points=large.points)

    for data in run.data_sets("fly_wings"):
        labels = data.training()
        test = enlarged(data.test.instances[0], "test")
        labels = replace(labels, instances=tuple(enlarged(label, i) for i, label in enumerate(labels.instances)))
        model = gp.train(labels)
        image = gp.read_image(test.image)
        yield {
            "set": data.name,
            "error %": np.nanmean(errors_of(test.points, best(model.detect(image)))),
            "detect ms": 1e3 * usual_seconds(model.detect, image),
            "decode ms": 1e3 * usual_seconds(lambda path: Image.open(path).load(), test.image.path),
            "MB beyond the image": peak_megabytes(model.detect, image),
        }


def scaling(run):
    """Time and memory with ten times the pixels, objects, landmarks or training images (synthetic wings)."""

    def training(count=10, landmarks=12):
        images, points = zip(*map(draw_specimen, range(count)), strict=True)
        return partial(gp.train, list(images), [_along_veins(wing, landmarks) for wing in points])

    def detection(image, landmarks=12):
        return partial(training(landmarks=landmarks)().detect, image)

    def field(times):
        return draw_specimen(100, shape=(round(384 * times**0.5), round(512 * times**0.5)))[0]

    def cluttered(times):
        """The same, with blotches as strong as a wing everywhere but around it."""
        image = field(times)
        blotches = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=image.shape), 6)
        top, left = np.subtract(image.shape, field(1).shape) // 2
        rows, cols = field(1).shape
        blotches[top : top + rows, left : left + cols] = 0
        return (image + 500 * blotches).clip(0, 255).astype(np.uint8)

    jobs = {
        "pixels, detect": lambda times: detection(field(times)),
        "pixels of clutter, detect": lambda times: detection(cluttered(times)),
        "objects, detect": lambda times: detection(draw_slide(0, (times, 4))[0]),
        "landmarks, 400 against 40, detect": lambda times: detection(field(1), 40 * times),
        "landmarks, 400 against 40, train": lambda times: training(landmarks=40 * times),
        "training images, train": lambda times: training(10 * times),
    }
    for name, job_at in run.chosen(jobs):
        small, large = ((usual_seconds(job), peak_megabytes(job)) for job in map(job_at, (1, run.count(10, 2))))
        yield {
            "ten times the": name,
            "ms": 1e3 * small[0],
            "times the time": large[0] / small[0],
            "MB": small[1],
            "times the memory": large[1] / small[1],
        }


def _along_veins(points, count):
    """A wing's landmarks, then more on the lines between them, up to `count`."""
    starts, ends = points[np.transpose(LANDMARKS.links)]
    between = np.linspace(starts, ends, 3 + count // len(starts))[1:-1]
    return np.concatenate([points, *between])[:count]


def startup(run):
    """Compiling on the first run, loading the compiled code later, and `--help`."""
    command = [sys.executable, "-c", "from napari_gabor_parts.training import warm_up; warm_up()"]
    start = partial(subprocess.run, command, env=os.environ | {"NUMBA_CACHE_DIR": str(run.scratch)}, check=True)
    yield {"first run s": seconds(start), "later runs s": seconds(start), "--help s": gabor_parts("--help")[0]}


BENCHMARKS = (speed, circle, photograph, scaling, startup)
