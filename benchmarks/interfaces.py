"""What the timings through Python, the command line and the widgets share.

The command line's times include its start-up. The widgets need a display, such as `xvfb-run` gives.
"""

import tempfile
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from PIL import Image

import napari_gabor_parts as gp
from napari_gabor_parts.labels import Source
from napari_gabor_parts.samples.synthetic import LANDMARKS, draw_specimen

from .timing import gabor_parts

_NO_WAIT = (np.nan, np.nan)


def maybe_window(run):
    if not run.window:
        return nullcontext()
    from .window import open_window

    return open_window()


def row(name, size, python=np.nan, command=np.nan, wait=None):
    widget, frozen = wait or _NO_WAIT
    times = {"Python s": python, "command line s": command, "widget s": widget, "longest freeze s": frozen}
    return {"feature": name, "input": size} | times


def command_seconds(*arguments, **options):
    """The seconds of a command, with options spelt as in Python."""
    words = {name.replace("_", "-"): value for name, value in options.items() if value is not None}
    flags = [f"--no-{name}" if value is False else f"--{name}={value}" for name, value in words.items()]
    return gabor_parts(*arguments, *flags)[0]


def fresh(folder, name):
    """A path in a new folder, so that no run resumes or replaces another."""
    return Path(tempfile.mkdtemp(dir=folder)) / name


def write_wings(folder, seeds, scale):
    """Write wings of this scale as JPEG files, and return their labels."""
    folder.mkdir(parents=True)
    instances = []
    for seed in seeds:
        image, points = draw_specimen(seed, scale=scale, shape=(round(384 * scale), round(512 * scale)))
        Image.fromarray(image).save(path := folder / f"{seed}.jpg", quality=90)
        instances.append(gp.Instance(gp.ImageRef(path), "0", points, (Source.HAND,) * len(points)))
    return gp.Labels(LANDMARKS, tuple(instances))
