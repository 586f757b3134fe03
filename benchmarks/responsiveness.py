"""How long the window stops responding, in projects of 1,000 and 10,000 objects."""

import shutil
from dataclasses import replace
from itertools import product

import av
import numpy as np
from PIL import Image

import napari_gabor_parts as gp
from napari_gabor_parts.labels import Source
from napari_gabor_parts.samples.synthetic import LANDMARKS, draw_specimen

from .interfaces import fresh

_SCALE = 0.25
_SHAPE = (96, 128)
_NOISE = np.random.default_rng(0)


def responsiveness(run):
    """The wait and the longest freeze of the window on opening, editing, reviewing, auditing and saving."""
    from .window import open_window

    projects = {"labelled photographs": _labelled, "searched photographs": _searched, "film": _film, "slide": _slide}
    for (name, write), count in product(run.chosen(projects), run.count((1000, 10_000), (40,))):
        (folder := run.scratch / f"{name} {count}").mkdir()
        write(folder, count)
        with open_window() as window:
            for action, wait in _actions(window, folder):
                times = {"s": wait.seconds, "longest freeze s": wait.frozen}
                yield {"project": name, "objects": count, "action": action} | times


def _actions(window, folder):
    yield "open, in a new window", window.open_folder(folder)
    yield "open again", window.open_folder(folder)
    editor = window.workspace.session.editor
    images = editor.project.catalogue.images
    if len(images) > 1:
        yield "next image", window.next_image()
        yield "jump", window.jump(images[len(images) // 2 - 1])
    if editor.image.frame is not None:
        yield "swap", window.swap()
    yield "drag a point" if editor.image.frame is None else "drag a point, and spread it", window.drag_point()
    yield "undo", window.undo()
    yield "accept", window.accept()
    yield "move the threshold", window.move_threshold()
    yield "show the contact sheet", window.show_review("sheet")
    yield "scroll it", window.scroll_sheet()
    yield "accept a page", window.accept_page()
    page = "timeline" if editor.project.films else "shapes"
    yield f"show the {page}", window.show_review(page)
    if any(not row.is_checked for row in window.workspace.session.reviewer.overview.rows):
        yield "draw an audit", window.begin_audit()
        yield "finish the audit", window.finish_audit()
    yield "export", window.export_results(fresh(folder.parent, "out.csv"))
    yield "save as", window.save_labels(folder / "copy.labels.csv")


def _wing():
    return draw_specimen(0, scale=_SCALE, shape=_SHAPE)


def _object(image, name, points, source):
    points = points + _NOISE.normal(0, 0.3, points.shape)
    instance = gp.Instance(image, str(name), points, (source,) * len(points))
    if source is Source.HAND:
        return instance
    return replace(instance, score=0.9, confidence=np.full(len(points), 0.9))


def _photographs(folder, count, source):
    pixels, points = _wing()
    Image.fromarray(pixels).save(first := folder / "0.jpg")
    paths = [first, *(shutil.copy(first, folder / f"{number}.jpg") for number in range(1, count))]
    return [_object(gp.ImageRef(path), 0, points, source) for path in paths]


def _write(folder, labelled=(), predicted=()):
    for name, instances in (("landmarks.labels.csv", labelled), ("landmarks.predicted.csv", predicted)):
        gp.write_labels(gp.Labels(LANDMARKS, tuple(instances)), folder / name)


def _labelled(folder, count):
    _write(folder, labelled=_photographs(folder, count, Source.HAND))


def _searched(folder, count):
    _write(folder, predicted=_photographs(folder, count, Source.PREDICTED))


def _film(folder, count):
    """Two objects, in a video of 1280 x 720 with the usual 250 frames from one key frame to the next."""
    pixels, points = _wing()
    scene = np.asarray(Image.fromarray(np.tile(pixels, (1, 2))).convert("RGB").resize((1280, 720)))
    zoom = np.divide(scene.shape[:2], (_SHAPE[0], 2 * _SHAPE[1]))
    shifts = [round(20 * np.sin(frame / 10)) for frame in range(count // 2)]
    # The objects are made apart from the frames: between them, they fragment the heap by gigabytes.
    with av.open(path := folder / "film.mp4", "w") as video:
        stream = video.add_stream("libx264", rate=30, width=1280, height=720, options={"preset": "ultrafast"})
        for shift in shifts:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(scene, shift, axis=0))))
        video.mux(stream.encode())
    instances = []
    for (frame, shift), side in product(enumerate(shifts), range(2)):
        moved = (points + np.array([0, side * _SHAPE[1]])) * zoom + (shift, 0)
        instances.append(_object(gp.ImageRef(path, frame), side, moved, Source.PREDICTED))
    _write(folder, predicted=instances)


def _slide(folder, count):
    pixels, points = _wing()
    grid = (count // 40, 40)
    Image.fromarray(np.tile(pixels, grid)).save(path := folder / "slide.tif")
    places = enumerate(np.array(list(np.ndindex(grid))) * _SHAPE)
    _write(folder, predicted=[_object(gp.ImageRef(path), name, points + at, Source.PREDICTED) for name, at in places])


BENCHMARKS = (responsiveness,)
