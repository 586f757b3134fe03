"""A real napari window, worked through the widgets' own buttons."""

import sys
import tempfile
import time
from contextlib import contextmanager, redirect_stdout
from functools import partial
from itertools import pairwise
from typing import NamedTuple
from unittest import mock

import napari
from napari.layers import Layer
from qtpy.QtWidgets import QApplication

from napari_gabor_parts.plugin import annotate_in_viewer
from napari_gabor_parts.plugin.canvas import findings
from napari_gabor_parts.plugin.controller import commands, dialogs
from napari_gabor_parts.plugin.controller.workspace import Workspace
from napari_gabor_parts.plugin.state.targets import Spot
from napari_gabor_parts.plugin.widgets import train
from napari_gabor_parts.plugin.widgets.steps import open_steps

from .timing import seconds

_LEAST_TURNS = 3  # of the event loop: a repaint asks for thumbnails, and the next turn starts reading them


class Wait(NamedTuple):
    """Seconds from a click until its result is on screen, and the most for which the window did not respond."""

    seconds: float
    frozen: float


@contextmanager
def open_window():
    window = Window()
    try:
        yield window
    finally:
        window.viewer.close()


class Window:
    """All the widgets, with the model's background help off. Most methods return a `Wait`."""

    def __init__(self):
        self.viewer = napari.Viewer()
        self.viewer.window.resize(1400, 860)
        self.workspace = Workspace.of(self.viewer)
        steps = open_steps(self.viewer)
        self._annotate = steps["Annotate landmarks"]
        self._train = steps["Train model"]
        self._detect = steps["Detect"]
        self._review = steps["Review"]
        self._audit = steps["Audit"]
        self._export = steps["Export"]
        self._annotate.assist.switch.value = False

    def use(self, model):
        self.workspace.models.use(model)

    def show(self, image):
        """Put an image or a stack alone on screen, for `detect` and `track`."""
        for layer in self.viewer.layers:
            layer.visible = layer in self.workspace.layers
        self._detect.search.image.value = self.viewer.add_image(image)
        QApplication.processEvents()

    def open(self, path):
        """Start on a folder or a labels file."""
        with redirect_stdout(sys.stderr):
            annotate_in_viewer(self.viewer, path, assist=False)
        self._wait()

    def train(self, labels, **settings):
        self._train.source.value = train.FILE
        self.workspace.models.use(None)
        with _chosen(self._train, settings):
            wait = self._click(self._train.train, labels)
        assert self.workspace.models.current is not None, "training failed"
        return wait

    def evaluate(self, labels, report):
        with mock.patch.object(train, "QDesktopServices"):  # it would open a browser
            return self._click(self._train.evaluate, labels, report)

    def detect(self, **settings):
        """On a second click: the wait until the landmarks show, and from then until the maps do."""
        panel = self._detect.search
        with _chosen(self._detect, settings):
            for _ in range(2):
                self.workspace.clear_findings()
                self._wait()
                waits = self._click(panel.detect), self._wait(busy=lambda: panel.maps_job.running)
        assert self.workspace.findings is not None, "detection failed"
        return waits

    def track(self):
        with tempfile.TemporaryDirectory() as folder:  # for the labels of a layer that has no file
            return self._click(self._detect.search.track, folder)

    def search_folder(self):
        return self._click(self._detect.search.folder)

    def read_rulers(self):
        return self._click(self._annotate.scale.read)

    def open_folder(self, folder):
        return self._click(self._annotate.files.folder, folder)

    def open_labels(self, path, y_axis=None):
        with mock.patch.object(dialogs, "ask_choice", return_value=y_axis):
            return self._click(self._annotate.files.labels, path)

    def open_label_files(self, folder, images):
        with mock.patch.object(dialogs, "ask_choice", return_value=True):
            return self._click(self._annotate.files.label_files, folder, images)

    def save_labels(self, path):
        return self._click(self._annotate.files.save, path)

    def export_results(self, path):
        return self._click(self._export.export, path)

    def export_measures(self, folder):
        return self._click(self._export.measure, folder)

    def drag_point(self):
        editor = self.workspace.session.editor
        first = editor.objects[0]
        return self._wait(partial(editor.drag, Spot(first.name, 0), first.points[0] + 1))

    def next_image(self):
        return self._wait(partial(self.workspace.session.editor.step, 1))

    def jump(self, image):
        """As on a click in the list of images."""
        return self._wait(partial(self._annotate.images.table.chosen.emit, image))

    def accept(self):
        return self._wait(self.workspace.session.editor.accept)

    def undo(self):
        return self._wait(self.workspace.session.editor.undo)

    def swap(self):
        return self._wait(partial(self.workspace.session.do, commands.SWAP))

    def move_threshold(self):
        slider = self._detect.threshold
        return self._wait(partial(setattr, slider, "value", 0.9 - slider.value))

    def show_review(self, page):
        """Bring a tab of Review to the front: "sheet", "timeline" or "shapes"."""
        panel = self._review.panel

        def show():
            panel.tabs.setCurrentWidget(getattr(panel, page))
            self._review.frame.raise_()

        return self._wait(show)

    def scroll_sheet(self):
        bar = self._review.panel.sheet.view.verticalScrollBar()
        return self._wait(partial(bar.setValue, bar.maximum() // 2))

    def accept_page(self):
        return self._click(self._review.panel.sheet.accept_page)

    def begin_audit(self):
        return self._click(self._audit.outcome.draw)

    def finish_audit(self):
        """Digitise the drawn specimens where they were predicted, untimed, then wait for the verdict."""
        editor = self.workspace.session.editor
        blind = self.workspace.blind
        for image, boxes in blind.draw.images.items():
            editor.go(image)
            found = blind.study.objects(image)
            inside = (each for each in found for low, high in boxes if _is_between(each.points, low, high))
            for instance in inside if len(boxes) else found:
                editor.new_object()
                for point in instance.points:
                    editor.click(point)
        self._wait()
        return self._click(self._audit.digitising.finish)

    def bare_layer_seconds(self):
        """What napari itself takes to add and draw plain copies of the layers that `detect` shows first."""
        names = (findings.LANDMARKS, findings.HYPOTHESES, findings.ELLIPSES, findings.OUTLINES)
        copies = [layer.as_layer_data_tuple() for layer in map(self.workspace.layers.get, names) if layer is not None]
        self.workspace.clear_findings()

        def add():
            for data, state, kind in copies:
                needed = {"shape_type": state["shape_type"]} if kind == "shapes" else {}
                self.viewer.add_layer(Layer.create(data, needed, kind))
            QApplication.processEvents()

        return seconds(add)

    def _click(self, button, *answers):
        """`answers` are the paths chosen in the file dialogs that the button opens."""
        assert button.enabled, button.tooltip
        with mock.patch.object(dialogs, "show_file_dialog", side_effect=map(str, answers)):
            return self._wait(button.native.click)

    def _wait(self, action=lambda: None, busy=None):
        """Act, then run the event loop until the work is done; by default, all work but that on the maps."""
        with redirect_stdout(sys.stderr):  # napari prints its notifications
            ticks = [time.perf_counter()]
            action()
            while len(ticks) <= _LEAST_TURNS or (busy or self._is_busy)():
                time.sleep(0.002)
                QApplication.processEvents()
                ticks.append(time.perf_counter())
        return Wait(ticks[-1] - ticks[0], max(later - earlier for earlier, later in pairwise(ticks)))

    def _is_busy(self):
        session = self.workspace.session
        detect = self._detect
        jobs = [
            self._annotate.files.job,
            self._annotate.guide.job,
            self._train.job,
            self._train.evaluating,
            detect.search.job,
            self._review.panel.sheet.thumbnails.job,
            self._review.panel.timeline.job,
            self._review.panel.shapes.job,
            self._audit.outcome.job,
            self._export.job,
            *([session.search, session.rulers, session.reading, session.spreading] if session else []),
        ]
        return any(job.running for job in jobs) or bool(session and session.reviewer.busy)


def _is_between(points, low, high):
    centre = points.mean(axis=0)
    return (low < centre).all() and (centre < high).all()


@contextmanager
def _chosen(widget, settings):
    """Set some expert settings for a while."""
    fields = widget.settings.controls
    before = {name: fields[name].value for name in settings}
    for name, value in settings.items():
        fields[name].value = value
    yield
    for name, value in before.items():
        fields[name].value = value
