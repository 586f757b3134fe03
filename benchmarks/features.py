"""Training and searching through Python, the command line and the widgets, on a small and a large input."""

from functools import partial

import numpy as np
import tifffile

import napari_gabor_parts as gp
from napari_gabor_parts.geometry import box_around

from .accuracy import DETECT_CHOICES, TRAIN_CHOICES
from .interfaces import command_seconds, fresh, maybe_window, row, write_wings
from .timing import seconds, usual_seconds


def features(run):
    """Training, each search and refinement, maps, folders, tracking and evaluation, through every interface."""
    for size, count, scale in (("10 of 0.2 Mpx", 10, 1), ("20 of 3 Mpx", 20, 4))[: run.count(2, 1)]:
        with maybe_window(run) as window:
            for name, job in run.chosen(_Engine(run.scratch / str(count), count, scale, window).features()):
                yield row(name, size, *job())


class _Engine:
    """Labelled and unseen synthetic wings on disk. Each method returns the three interfaces' times."""

    def __init__(self, folder, count, scale, window):
        self.folder = folder
        self.window = window
        self.unseen = folder / "unseen"
        labels = write_wings(folder / "labelled", range(200, 200 + count), scale)
        boxes = [
            gp.Instance(label.image, "0", label.points[:0], (), box_around(label.points)) for label in labels.instances
        ]
        self.labels = folder / "labels.csv"
        self.boxes = folder / "boxes.csv"
        self.truth = folder / "truth.csv"
        gp.write_labels(labels, self.labels)
        gp.write_labels(gp.Labels(gp.Landmarks(()), tuple(boxes)), self.boxes)
        gp.write_labels(write_wings(self.unseen, range(300, 300 + count), scale), self.truth)
        self.model = gp.train(labels)
        self.model_path = folder / "model.gparts"
        self.model.save(self.model_path)
        self.image_path = self.unseen / "300.jpg"
        self.image = gp.read_image(self.image_path)
        self.frames = np.stack([np.roll(self.image, scale * step, axis=1) for step in range(count)])
        if window:
            window.show(self.image)

    def features(self):
        plain = {"defaults": {}}
        return (
            {
                f"train, {name}": partial(self.train, self.labels, choice)
                for name, choice in (plain | TRAIN_CHOICES).items()
            }
            | {"train, boxes": partial(self.train, self.boxes, {})}
            | {f"detect, {name}": partial(self.detect, choice) for name, choice in (plain | DETECT_CHOICES).items()}
            | {"likelihood maps": self.maps, "evaluate": self.evaluate}
            | {"search a folder": self.search_folder, "track frames": self.track}
        )

    def train(self, labels, settings):
        return (
            seconds(lambda: gp.train(gp.read_labels(labels), **settings)),
            command_seconds("train", labels, "-o", fresh(self.folder, "out.gparts"), **settings),
            self.window and self.window.train(labels, **settings),
        )

    def detect(self, settings):
        return (
            usual_seconds(self.model.detect, self.image, **settings),
            self._detect_command(self.image_path, **settings),
            self._in_window(lambda window: window.detect(**settings)[0]),
        )

    def maps(self):
        wait = self._in_window(lambda window: window.detect()[1])
        return usual_seconds(self.model.likelihood_maps, self.image), np.nan, wait

    def evaluate(self):
        report = fresh(self.folder, "out.html")
        return (
            usual_seconds(lambda: gp.evaluate(self.model, gp.read_labels(self.truth), report=report)),
            command_seconds("evaluate", self.model_path, self.truth, "-o", fresh(self.folder, "out.html")),
            self._in_window(lambda window: window.evaluate(self.truth, report)),
        )

    def search_folder(self):
        return (
            seconds(gp.detect_to_file, self.model, self.unseen, fresh(self.folder, "out.csv")),
            self._detect_command(self.unseen),
            self._in_window(lambda window: window.open(self.unseen) or window.search_folder()),
        )

    def track(self):
        tifffile.imwrite(stack := fresh(self.folder, "frames.tif"), self.frames, metadata={"axes": "TYX"})
        return (
            seconds(list, gp.track(self.model, self.frames)),
            self._detect_command(stack),
            self._in_window(lambda window: window.show(self.frames) or window.track()),
        )

    def _detect_command(self, images, **settings):
        return command_seconds("detect", self.model_path, images, "-o", fresh(self.folder, "out.csv"), **settings)

    def _in_window(self, job):
        if self.window:
            self.window.use(self.model)
        return self.window and job(self.window)


def click(run):
    """Detect in napari, from the click to landmarks on screen, against the engine's and napari's own time."""
    from .window import open_window

    for data in run.data_sets("fly_wings"):
        model = data.models[0]
        (image, _) = data.examples[0]
        with open_window() as window:
            window.use(model)
            window.show(image)
            landmarks, maps = (wait.seconds for wait in window.detect())
            layers = window.bare_layer_seconds()
        engine = usual_seconds(model.detect, image)
        yield {
            "set": data.name,
            "click to landmarks ms": 1e3 * landmarks,
            "engine ms": 1e3 * engine,
            "napari adding the layers ms": 1e3 * layers,
            "over twice the engine plus napari": landmarks / (2 * engine + layers),
            "maps follow after ms": 1e3 * maps,
        }


BENCHMARKS = (click, features)
