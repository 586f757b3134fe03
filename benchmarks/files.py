"""Label files, exports and edits, through every interface."""

import json
import shutil
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import napari_gabor_parts as gp
from napari_gabor_parts.exports import export
from napari_gabor_parts.io.formats import FORMATS, WRITABLE
from napari_gabor_parts.samples.synthetic import LANDMARKS

from .interfaces import command_seconds, fresh, maybe_window, row, write_wings
from .timing import seconds


def files(run):
    """Writing and reading each label format, exports, and editing a project, through every interface.

    The command line converts to or from our CSV, so its times include both. The widgets import into a project,
    so theirs include saving it and showing its first image.
    """
    with maybe_window(run) as window:
        for count in (200, 2000)[: run.count(2, 1)]:
            for name, job in run.chosen(_Files(run.scratch / str(count), count, window).features()):
                yield row(name, f"{count} objects", *job())


class _Files:
    """Many small labelled images, and results for them. Each method returns the three interfaces' times."""

    def __init__(self, folder, count, window):
        self.folder = folder
        self.window = window
        self.images = folder / "images"
        (wing,) = write_wings(self.images, [0], 0.25).instances
        paths = [wing.image.path, *(shutil.copy(wing.image.path, self.images / f"{n}.jpg") for n in range(1, count))]
        noise = np.random.default_rng(0).normal(0, 0.5, (count, *wing.points.shape))
        instances = [
            replace(wing, image=gp.ImageRef(path), points=wing.points + offsets)
            for path, offsets in zip(paths, noise, strict=True)
        ]
        self.labels = gp.Labels(LANDMARKS, tuple(instances))
        self.ours = folder / "ours.csv"
        gp.write_labels(self.labels, self.ours)

    def features(self):
        whole = [name for name, format in WRITABLE.items() if format.suffixes]
        return (
            {f"write {FORMATS[name].title}": partial(self.write, name) for name in whole}
            | {f"read {FORMATS[name].title}": partial(self.read, name) for name in (*whole, *_ONLY_READ)}
            | {f"read a folder of {FORMATS[name].title}": partial(self.read_folder, name) for name in _ONE_IMAGE}
            | {"export all results": self.export_results}
            | {"export measurements": self.measure, "export crops": self.crop}
            | {"drag a point": partial(self.edit, "drag_point"), "next image": partial(self.edit, "next_image")}
            | {"move the threshold": partial(self.edit, "move_threshold")}
        )

    def write(self, format):
        paths = (fresh(self.folder, "out" + FORMATS[format].suffixes[0]) for _ in range(3))
        return (
            seconds(gp.write_labels, self.labels, next(paths)),
            command_seconds("convert", self.ours, "-o", next(paths)),
            self._in_project(lambda window: window.save_labels(next(paths))),
        )

    def read(self, format):
        path = self.images / f"in{FORMATS[format].suffixes[0]}"
        y_axis = "up" if format == "wide" else None
        if format in _ONLY_READ:
            path.write_text(_ONLY_READ[format](self.labels.instances), encoding="utf-8")
        else:
            gp.write_labels(self.labels, path)
        times = (
            seconds(gp.read_labels, path, y_axis=y_axis),
            command_seconds("convert", path, "-o", fresh(self.folder, "out.csv"), y_axis=y_axis),
            self._in_project(lambda window: window.open_labels(path, y_axis), labelled=False),
        )
        path.unlink()
        return times

    def read_folder(self, format):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        for label in self.labels.instances:
            text = _ONE_IMAGE[format](label.image.path.name, label.points[:, ::-1].tolist())
            (folder / (label.image.path.stem + FORMATS[format].suffixes[0])).write_text(text, encoding="utf-8")
        return (
            seconds(gp.read_labels, folder, images=self.images),
            command_seconds("convert", folder, "-o", fresh(self.folder, "out.csv"), images=self.images),
            self._in_project(lambda window: window.open_label_files(folder, self.images), labelled=False),
        )

    def export_results(self):
        wait = self._in_project(lambda window: window.export_results(fresh(self.folder, "out.csv")))
        return np.nan, np.nan, wait

    def measure(self):
        folders = (fresh(self.folder, "") for _ in range(3))
        return (
            seconds(export, self.labels, next(folders)),
            command_seconds("export", self.ours, "-o", next(folders)),
            self._in_project(lambda window: window.export_measures(next(folders))),
        )

    def crop(self):
        return (
            seconds(export, self.labels, fresh(self.folder, ""), crops=True),
            command_seconds("export", self.ours, "-o", fresh(self.folder, ""), "--crops"),
        )

    def edit(self, action):
        return np.nan, np.nan, self._in_project(lambda window: getattr(window, action)())

    def _in_project(self, job, *, labelled=True):
        """Do a job in the window, with the images open and either all labelled or none."""
        if not self.window:
            return None
        (saved := self.images / "landmarks.labels.csv").unlink(missing_ok=True)
        if labelled:
            gp.write_labels(self.labels, saved)
        self.window.open(self.images)
        return job(self.window)


def _lines(header, row, points):
    return header + "".join(row.format(number, x=x, y=y) for number, (x, y) in enumerate(points, 1))


def _labelme(image, points):
    shapes = [{"label": str(n), "points": [point], "shape_type": "point"} for n, point in enumerate(points)]
    return json.dumps({"shapes": shapes, "imagePath": image})


# The width and height of the images.
_SIDES = 128, 96
_VOC_BOX = "<object><bndbox><xmin>9</xmin><ymin>9</ymin><xmax>99</xmax><ymax>60</ymax></bndbox></object>"
# The text of a file for one image and its (x, y) points, in each format that is only read.
_ONE_IMAGE = {
    "labelme": _labelme,
    "voc": lambda image, _: f"<annotation><filename>{image}</filename>{_VOC_BOX}</annotation>",
    "pts": lambda _, points: _lines(f"version: 1\nn_points: {len(points)}\n{{\n", "{x} {y}\n", points) + "}\n",
    "napari": lambda _, points: _lines("index,axis-0,axis-1\n", "{},{y},{x}\n", points),
    "results": lambda _, points: _lines(" ,X,Y\n", "{},{x},{y}\n", points),
    "xy": lambda _, points: _lines("", "{x} {y}\n", points),
    "yolo": lambda _, points: "0 0.5 0.5 0.8 0.6" + _lines("", " {x} {y} 2", np.divide(points, _SIDES)) + "\n",
}


def _cvat(instances):
    images = (
        f'<image id="{number}" name="{label.image.path.name}" width="{_SIDES[0]}" height="{_SIDES[1]}">'
        f'<points label="wing" points="{_lines("", ";{x},{y}", label.points[:, ::-1])[1:]}"/></image>'
        for number, label in enumerate(instances)
    )
    return f"<annotations><version>1.1</version>{''.join(images)}</annotations>"


def _label_studio(instances):
    def keypoint(name, point):
        x, y = 100 * point[::-1] / _SIDES
        value = {"x": x, "y": y, "keypointlabels": [name]}
        return {"type": "keypointlabels", "original_width": _SIDES[0], "original_height": _SIDES[1], "value": value}

    def task(label):
        result = list(map(keypoint, LANDMARKS.names, label.points))
        return {"data": {"image": label.image.path.name}, "annotations": [{"result": result}]}

    return json.dumps(list(map(task, instances)))


# The text of one file for all the objects, in each format that is only read.
_ONLY_READ = {"cvat": _cvat, "label-studio": _label_studio}


BENCHMARKS = (files,)
