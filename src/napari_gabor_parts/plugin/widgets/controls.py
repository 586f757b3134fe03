"""The small controls that the panels are built from. Each requires a tooltip."""

import html
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from magicgui.widgets import ComboBox, Label, ProgressBar, PushButton, Widget
from napari.layers import Layer
from psygnal import Signal
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QApplication, QBoxLayout, QFormLayout, QScrollArea, QSizePolicy, QWidget

from ..canvas.display import IMAGE
from ..controller.jobs import BackgroundJob
from ..controller.notices import reporting
from ..controller.workspace import Workspace

Item = Widget | QWidget

HEADLINE = "font-weight: bold;"
CAUTION = "color: black; background: #f2d48a; padding: 4px;"
ALARM = "color: white; background: #b3261e; padding: 3px;"

_LAYOUT_DELAY = 20  # milliseconds for Qt to lay out a widget that was just shown


def plain_tooltip(text: str) -> str:
    """Qt wraps a tooltip only if it is HTML, in which a user's names must stay text."""
    return f"<p>{html.escape(text)}</p>"


class Button(PushButton):
    """A button that shows bad input as a notification, and says why when it is disabled."""

    def __init__(self, text: str, tooltip: str, action: Callable[[], Any]) -> None:
        super().__init__(text=text)
        self._help = tooltip
        self._action = action
        self._reason: str | None = None
        self.refuse("")
        self.clicked.connect(self._act)

    def refuse(self, reason: str) -> None:
        """Disable the button for this reason, or enable it if there is none."""
        if reason != self._reason:
            self._reason = reason
            self.enabled = not reason
            self.tooltip = plain_tooltip(reason or self._help)

    def _act(self) -> None:
        with reporting():
            self._action()


class Note(Label):
    """Plain text that wraps, and takes no room when it is empty."""

    def __init__(self, tooltip: str, style: str = "") -> None:
        super().__init__(tooltip=tooltip)
        self.native.setTextFormat(Qt.TextFormat.PlainText)
        self.native.setWordWrap(True)
        self.native.setStyleSheet(style)
        self.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.say("")

    def say(self, text: str) -> None:
        self.value = text
        show_if(self, bool(text))


class Box(QWidget):
    """A column or row of magicgui and Qt widgets."""

    def __init__(self, *items: Item, horizontal: bool = False) -> None:
        super().__init__()
        direction = QBoxLayout.Direction.LeftToRight if horizontal else QBoxLayout.Direction.TopToBottom
        self.box_layout = QBoxLayout(direction, self)
        self.box_layout.setContentsMargins(0, 0, 0, 0)
        self.box_layout.setSpacing(4)
        self._items: list[Item] = []  # Qt keeps only the native widgets alive.
        self.add(*items)

    def add(self, *items: Item) -> None:
        self._items += items
        for item in items:
            self.box_layout.addWidget(item.native if isinstance(item, Widget) else item)
            if isinstance(item, Note):
                show_if(item, bool(item.value))

    def release_keyboard(self) -> None:
        """Clear the focus, so that the labelling keys work. Deferred, or a pending Enter would accept the image."""
        QTimer.singleShot(0, self._clear_focus)

    def _clear_focus(self) -> None:
        if (focused := QApplication.focusWidget()) is not None and self.isAncestorOf(focused):
            focused.clearFocus()


def show_if(item: Item, wanted: bool) -> None:
    """Show or hide a widget. One with no parent yet is never shown, since it would open as a window."""
    widget = item.native if isinstance(item, Widget) else item
    if not wanted or widget.parent() is not None:
        widget.setVisible(wanted)


def row(*items: Item) -> Box:
    return Box(*items, horizontal=True)


class Form(QWidget):
    """Widgets in rows, each labelled by its keyword."""

    def __init__(self, **fields: Widget) -> None:
        super().__init__()
        self._fields = fields
        layout = QFormLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(4)
        layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for name, field in fields.items():
            field.name = name
            layout.addRow(field.label.capitalize(), field.native)


class Fold:
    """A heading that opens to show its items. superqt's QCollapsible draws its arrow in black, whatever the theme."""

    opened = Signal()

    def __init__(self, title: str, tooltip: str, *items: Item) -> None:
        self.heading = Button(title, tooltip, lambda: self.set_open(not self.is_open))
        self.content = Box(*items)
        self._title = title
        self.set_open(False)

    def set_open(self, is_open: bool) -> None:
        self.is_open = is_open
        self.heading.text = f"{'▾' if is_open else '▸'} {self._title}"
        background = "" if is_open else "background: transparent;"
        self.heading.native.setStyleSheet(f"text-align: left; padding: 2px 4px; {background}")
        show_if(self.content, is_open)
        if is_open:
            self.opened.emit()


class Folds(Box):
    """A row of headings, above the content of the one that is open."""

    def __init__(self, *folds: Fold) -> None:
        self._folds = folds
        headings = row(*(fold.heading for fold in folds))
        headings.box_layout.setSpacing(0)
        headings.box_layout.addStretch()
        super().__init__(headings, *(fold.content for fold in folds))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        for fold in folds:
            fold.opened.connect(partial(self._on_opened, fold))

    def __getitem__(self, title: str) -> Fold:
        return next(fold for fold in self._folds if fold.heading.text.endswith(title))

    def _on_opened(self, opened: Fold) -> None:
        for fold in self._folds:
            if fold is not opened:
                fold.set_open(False)
        QTimer.singleShot(_LAYOUT_DELAY, self._scroll_into_view)

    def _scroll_into_view(self) -> None:
        """On a small screen, a fold opens below the edge of its dock."""
        parent = self.parentWidget()
        while parent is not None and not isinstance(parent, QScrollArea):
            parent = parent.parentWidget()
        if parent is not None and (bar := parent.verticalScrollBar()) is not None:
            bar.setValue(self.y())


class Choice(ComboBox):
    """A drop-down list of texts. Its value is None while it is empty."""

    def __init__(self, tooltip: str) -> None:
        offered: list[str] = []
        super().__init__(choices=lambda _: offered, tooltip=tooltip)  # magicgui calls it on reparenting.
        self._offered = offered

    def offer(self, texts: Sequence[str]) -> None:
        """Replace the texts. If they differ from the present ones, the first is chosen."""
        if tuple(texts) != self.choices:
            self._offered[:] = texts
            self.reset_choices()
            if texts:
                self.value = texts[0]


class JobBar(Box):
    """A job's progress and its Cancel button, on show only while it runs."""

    def __init__(self, job: BackgroundJob | None = None) -> None:
        self.bar = ProgressBar(tooltip="How far the work has come. You can go on working meanwhile.")
        self.cancel = Button("Cancel", "Stop this work.", self._cancel)
        super().__init__(self.bar, self.cancel, horizontal=True)
        self._job: BackgroundJob | None = None
        self.watch(job)

    def watch(self, job: BackgroundJob | None) -> None:
        self._job = job
        if job is not None:
            job.changed.connect(self._refresh)
        self._refresh()

    def _cancel(self) -> None:
        if self._job is not None:
            self._job.cancel()

    def _refresh(self) -> None:
        progress = None if self._job is None else self._job.progress
        if progress is not None:
            stage, done, total = progress
            self.bar.native.setRange(0, max(total, 1))
            self.bar.native.setValue(done)
            self.bar.native.setFormat(f"{stage} {done:,}/{total:,}" if total else f"{stage}…")
        show_if(self, progress is not None)


class LayerChoice(ComboBox):
    """The user's layers of some kinds, top one first, after any fixed entries. Results are not offered.

    Without fixed entries, a new layer becomes the choice, since it covers the others.
    """

    def __init__(
        self, workspace: Workspace, kinds: tuple[type[Layer], ...], tooltip: str, first: tuple[str, ...] = ()
    ) -> None:
        def choices(_: Any) -> list[tuple[str, Any]]:
            own = workspace.layers
            layers = (layer for layer in reversed(workspace.viewer.layers) if isinstance(layer, kinds))
            named = ((layer.name, layer) for layer in layers if layer not in own or layer is own.get(IMAGE))
            return [*zip(first, first, strict=True), *named]

        super().__init__(choices=choices, tooltip=tooltip)
        events = workspace.viewer.layers.events
        for event in (events.inserted, events.removed, events.renamed):
            event.connect(self.reset_choices)
        events.removed.connect(self._report_none, position="last")
        if not first:
            events.inserted.connect(self._choose_new, position="last")

    def _report_none(self) -> None:
        """magicgui emits no signal when the last choice is removed."""
        if not self.choices:
            self.changed.emit(None)

    def _choose_new(self, event: Any) -> None:
        if event.value in self.choices:
            self.value = event.value
