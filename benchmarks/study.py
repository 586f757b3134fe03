"""The features of a study, from training to audit and export, timed through every interface."""

import shutil
from dataclasses import replace
from functools import cached_property, partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import tifffile
import zarr

import napari_gabor_parts as gp
from napari_gabor_parts import exports
from napari_gabor_parts.geometry import box_around
from napari_gabor_parts.labels import Source
from napari_gabor_parts.rulers import learn_rulers, read_rulers, read_scales
from napari_gabor_parts.samples.photographs import write_study
from napari_gabor_parts.samples.synthetic import LANDMARKS

from .interfaces import command_seconds, fresh, maybe_window, row, write_wings
from .timing import seconds, timed


def study(run):
    """Articulated models, classes, curves, rulers, tracks, plates and CZI files, through every interface."""
    for count in run.count((10, 100), (6,)):
        with maybe_window(run) as window:
            for name, job in run.chosen(_Study(run.scratch / str(count), count, window).features()):
                yield row(name, f"{count} images", *job())


def results(run):
    """The audit, elliptic Fourier coefficients and the overlay video, from Python and the command line."""
    for count in run.count((200, 2000), (20,)):
        jobs = _Results(run.scratch / f"results-{count}", count)
        for name, job in run.chosen({"audit": jobs.audit, "Fourier": jobs.fourier, "video": jobs.video}):
            for step, size, python, command in job():
                yield row(f"{name}: {step}", size, python, command)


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


class _Results:
    """So many wings, each with an outline of 300 points, by hand and as a model might place them."""

    def __init__(self, folder, count):
        self.folder = folder
        self.count = count
        self.wings = write_wings(folder / "wings", range(10), 1)
        rng = np.random.default_rng(0)
        by_hand = []
        found = []
        for number, wing in enumerate(islice(cycle(self.wings.instances), count)):
            image = gp.ImageRef(Path(shutil.copy(wing.image.path, folder / f"{number}.jpg")))
            specimen = replace(wing, image=image, columns={"species": "ABC"[number % 3]})
            by_hand.append(_with_outline(specimen, wing.points + rng.normal(0, 2, (12, 2)), Source.HAND))
            found.append(_with_outline(specimen, by_hand[-1].points + rng.normal(0, 0.5, (12, 2)), Source.PREDICTED))
        landmarks = replace(LANDMARKS, curves=(gp.Curve("rim", 40, closed=True),))
        self.by_hand = gp.Labels(landmarks, tuple(by_hand))
        self.found = gp.Labels(landmarks, tuple(found))
        gp.write_labels(self.found, folder / "found.csv")

    def audit(self):
        count = max(self.count * 15 // 200, 10)
        size = f"{count} of {self.count} results"
        audit = gp.Audit(fresh(self.folder, "audit"))
        other = fresh(self.folder, "audit")
        drawing, session = timed(audit.draw, self.found, count)
        yield "draw", size, drawing, command_seconds("audit", self.folder / "found.csv", "-o", other, count=count)
        digitised = tuple(specimen for specimen in self.by_hand.instances if specimen.image in session.images)
        gp.write_labels(replace(self.by_hand, instances=digitised), blind := fresh(self.folder, "blind.csv"))
        session.add(gp.read_labels(blind))
        yield "verdict", size, seconds(lambda: audit.estimate().summary()), np.nan
        yield "verdict and report", size, seconds(audit.write_report), command_seconds("audit", "-o", other, add=blind)

    def fourier(self):
        python = seconds(exports.export, self.found, fresh(self.folder, "out"))
        command = command_seconds("export", self.folder / "found.csv", "-o", fresh(self.folder, "out"))
        yield "the whole export", f"{self.count} outlines", python, command

    def video(self):
        (model := gp.train(self.wings)).save(path := fresh(self.folder, "model.gparts"))
        wing = gp.read_image(self.wings.instances[0].image)
        frames = np.stack([np.roll(wing, round(20 * np.sin(step / 5)), axis=0) for step in range(self.count // 2)])
        tifffile.imwrite(film := fresh(self.folder, "film.tif"), frames, metadata={"axes": "TYX"})
        for step, name in (("search alone", None), ("search and MP4", "out.mp4")):
            first, second = (name and fresh(self.folder, name) for _ in range(2))
            python = seconds(gp.detect_to_file, model, film, fresh(self.folder, "out.csv"), overlays=first)
            command = command_seconds("detect", path, film, "-o", fresh(self.folder, "out.csv"), overlays=second)
            yield step, f"{len(frames)} frames", python, command


def _with_outline(specimen, points, source):
    """With these landmarks, and an ellipse around them."""
    turns = np.linspace(0, 2 * np.pi, 300, endpoint=False)
    circle = np.column_stack([np.sin(turns), np.cos(turns)])
    outline = points.mean(axis=0) + 2 * circle @ np.linalg.cholesky(np.cov(points.T)).T
    return replace(specimen, points=points, sources=(source,) * len(points), traces={"rim": gp.Trace(outline, source)})


BENCHMARKS = (study, results)
