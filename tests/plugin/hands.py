"""Mouse and key events, sent to napari's window so that Qt decides where they go, as it does for a person."""

import numpy as np
from qtpy.QtCore import QPoint, Qt
from qtpy.QtGui import QKeySequence
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QScrollArea

from napari_gabor_parts.plugin.controller.workspace import Workspace
from napari_gabor_parts.plugin.widgets.steps import STEPS

LEFT = Qt.MouseButton.LeftButton
PLAIN = Qt.KeyboardModifier.NoModifier


class Hands:
    def __init__(self, viewer, qtbot):
        self.viewer = viewer
        self.qtbot = qtbot
        self.workspace = Workspace.of(viewer)
        self.canvas = viewer.window._qt_viewer.canvas.native
        self.window = self.canvas.window()
        self.window.resize(1366, 730)
        self.window.activateWindow()
        qtbot.waitUntil(self.window.isActiveWindow)

    @property
    def editor(self):
        return self.workspace.session.editor

    def open(self, name):
        """Dock a widget, or bring it to the front."""
        widget = STEPS[name](self.viewer)
        dock = widget.frame or self.viewer.window.add_dock_widget(widget, name=name, tabify=True)
        QApplication.processEvents()
        dock.raise_()
        QApplication.processEvents()
        return widget

    def wait(self, *jobs):
        """Until these jobs, and the model's help, are done."""
        session = self.workspace.session

        def idle():
            return not any(job.running for job in jobs) and not (
                session and (session.assistant.busy or session.reviewer.busy)
            )

        self.qtbot.waitUntil(idle, timeout=180_000)
        QApplication.processEvents()

    def press(self, control, at=None, modifier=PLAIN):
        """Click a widget, in its middle or at a QPoint."""
        widget = getattr(control, "native", control)
        QTest.qWait(30)  # for the layout to settle
        for area in self.window.findChildren(QScrollArea):
            if area.isAncestorOf(widget):
                area.ensureWidgetVisible(widget)
        assert widget.isVisible()
        assert widget.isEnabled(), widget.toolTip()
        position = widget.mapTo(self.window, widget.rect().center() if at is None else at)
        QTest.mouseClick(self.window.windowHandle(), LEFT, modifier, position)

    def choose_row(self, view, row, modifier=PLAIN):
        index = view.model().index(row, 0)
        view.scrollTo(index)
        self.press(view.viewport(), view.visualRect(index).center(), modifier)

    def key(self, keys):
        combination = QKeySequence(keys.replace("Enter", "Return"))[0]
        QTest.keyClick(self.window.windowHandle(), combination.key(), combination.keyboardModifiers())

    def type(self, text):
        QTest.keyClicks(QApplication.focusWidget(), text)

    def click(self, point, layer=None, modifier=PLAIN):
        """Click at (row, col) of a layer, by default the image being labelled."""
        QTest.mouseClick(self.window.windowHandle(), LEFT, modifier, self.on_screen(point, layer))

    def drag(self, start, end):
        handle = self.window.windowHandle()
        path = [self.on_screen(at) for at in np.linspace(start, end, 4)]
        QTest.mousePress(handle, LEFT, PLAIN, path[0])
        for position in path[1:]:
            QTest.qWait(20)  # napari passes on only so many moves a second
            QTest.mouseMove(handle, position)
        QTest.qWait(20)
        QTest.mouseRelease(handle, LEFT, PLAIN, path[-1])

    def on_screen(self, point, layer=None):
        QApplication.processEvents()
        plane = self.workspace.session.display.plane if layer is None else None
        world = layer.data_to_world(point) if layer else plane.layer.data_to_world(plane.embed(point))
        camera = self.viewer.scene.camera
        y, x = (np.array(world[-2:]) - camera.center[-2:]) * camera.zoom + np.array(self.viewer.canvas.size) / 2
        return self.canvas.mapTo(self.window, QPoint(round(x), round(y)))
