"""Articulated models, classes, curves, rulers, tracks, plates and CZI files, through every interface."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import tifffile
import zarr

import napari_gabor_parts as gp
from napari_gabor_parts.geometry import box_around
from napari_gabor_parts.rulers import learn_rulers, read_rulers, read_scales
from napari_gabor_parts.samples.photographs import write_study
from napari_gabor_parts.samples.synthetic import LANDMARKS

from .interfaces import command_seconds, fresh, maybe_window, row, write_wings
from .timing import seconds


def study(run):
    """Articulated models, classes, curves, rulers, tracks, plates and CZI files, through every interface."""
    for count in run.count((10, 100), (6,)):
        with maybe_window(run) as window:
            for name, job in run.chosen(_Study(run.scratch / str(count), count, window).features()):
                yield row(name, f"{count} images", *job())


def _with_classes(labels):
    """Every other wing as a bare box, of a class of its own."""
    instances = [
        replace(label, class_name="box", points=label.points * np.nan, box=box_around(label.points))
        if at % 2
        else replace(label, class_name="wing")
        for at, label in enumerate(labels.instances)
    ]
    return replace(labels, instances=tuple(instances))


def _with_curve(labels):
    """With the first vein of the skeleton as a curve."""
    curve = gp.Curve("vein", 20, False, *LANDMARKS.skeleton[0])
    instances = [
        replace(label, traces={"vein": gp.Trace(label.points[LANDMARKS.links[0]])}) for label in labels.instances
    ]
    return gp.Labels(replace(LANDMARKS, curves=(curve,)), tuple(instances))


# How each kind of model is made from the labels of plain wings.
_KINDS = {
    "rigid": (lambda labels: labels, {}),
    "articulated": (lambda labels: labels, {"shape": "articulated"}),
    "classes": (_with_classes, {}),
    "curves": (_with_curve, {}),
}


class _Study:
    """Labelled synthetic wings on disk. Each public method returns the three interfaces' times."""

    def __init__(self, folder, count, window):
        self.folder = folder
        self.count = count
        self.window = window
        self.labels = write_wings(folder / "labelled", range(200, 200 + count), 1)
        self.unseen = write_wings(folder / "unseen", range(300, 300 + count), 1)
        self.models = {}

    def features(self):
        jobs = {}
        for kind in _KINDS:
            jobs[f"train, {kind}"] = partial(self.train, kind)
            jobs[f"search a folder, {kind}"] = partial(self.search, kind, self.folder / "unseen")
        return jobs | {"read rulers": self.rulers, "tracks": self.tracks, "a plate": self.plate, "a CZI file": self.czi}

    def train(self, kind):
        convert, settings = _KINDS[kind]
        path = fresh(self.folder, "labels.csv")
        gp.write_labels(convert(self.labels), path)
        return (
            seconds(lambda: self.models.update({kind: gp.train(gp.read_labels(path), **settings)})),
            command_seconds("train", path, "-o", fresh(self.folder, "out.gparts"), **settings),
            self.window and self.window.train(path, **settings),
        )

    def search(self, kind, source, in_window=None):
        if kind not in self.models:
            convert, settings = _KINDS[kind]
            self.models[kind] = gp.train(convert(self.labels), **settings)
        model = self.models[kind]
        model.save(path := fresh(self.folder, "model.gparts"))
        times = (
            seconds(gp.detect_to_file, model, source, fresh(self.folder, "out.csv")),
            command_seconds("detect", path, source, "-o", fresh(self.folder, "out.csv")),
        )
        if not self.window:
            return times
        if in_window is None:
            self.window.open(source)
        self.window.use(model)
        return *times, (in_window or self.window.search_folder)()

    def rulers(self):
        known = write_study(self.folder / "photographs", self.count, labelled=4)
        images = [gp.ImageRef(path) for path in sorted(known.parent.glob("*.png"))[4:]]
        return (
            seconds(lambda: list(read_rulers(learn_rulers(read_scales(known)), images))),
            command_seconds("ruler", known, known.parent, "-o", fresh(self.folder, "scales.csv")),
            self.window and (self.window.open(known) or self.window.read_rulers()),
        )

    def tracks(self):
        """Two wings that drift side by side."""
        pair = np.hstack(self._pixels[:2])
        frames = np.stack([np.roll(pair, round(20 * np.sin(step / 5)), axis=0) for step in range(self.count)])
        tifffile.imwrite(film := fresh(self.folder, "film.tif"), frames, metadata={"axes": "TYX"})
        return self.search("rigid", film, lambda: self.window.show(frames) or self.window.track())

    def plate(self):
        """An OME-Zarr plate with one field in each well."""
        plate = zarr.open_group(path := fresh(self.folder, "plate.zarr"), mode="w", zarr_format=2)
        wells = [f"{chr(ord('A') + at // 12)}/{at % 12 + 1}" for at in range(self.count)]
        plate.attrs["plate"] = {"wells": [{"path": well} for well in wells]}
        for well, pixels in zip(wells, self._pixels, strict=True):
            field = plate.require_group(f"{well}/0")
            field.create_array("0", data=pixels)
            field.attrs["multiscales"] = [{"axes": ["y", "x"], "datasets": [{"path": "0"}]}]
            plate[well].attrs["well"] = {"images": [{"path": "0"}]}
        return self.search("rigid", path)

    def czi(self):
        """With a scene for each image."""
        from pylibCZIrw import czi

        with czi.create_czi(str(path := fresh(self.folder, "scenes.czi"))) as file:
            for scene, pixels in enumerate(self._pixels):
                file.write(pixels[..., None], (scene * pixels.shape[1], 0), scene=scene)
        return self.search("rigid", path.parent)

    @cached_property
    def _pixels(self):
        return [gp.read_image(label.image) for label in self.unseen.instances]


BENCHMARKS = (study,)
