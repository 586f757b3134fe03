"""Forms for the options of training, searching and exporting."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, FloatSpinBox, LineEdit, SpinBox

from ...errors import SettingsError
from ...exports.configurations import parse_counts
from ...options import Option, options_of
from .controls import Box, Form, plain_tooltip, row


class _Field(LineEdit):
    """Text that `parse` turns into a value, or refuses with a ValueError."""

    def __init__(self, hint: str, parse: Callable[[str], Any], tooltip: str = "") -> None:
        super().__init__(tooltip=tooltip)
        self.native.setPlaceholderText(hint)
        self._parse = parse

    @property
    def parsed(self) -> Any:
        """None while it is empty."""
        text = self.value.strip()
        try:
            return self._parse(text) if text else None
        except ValueError:
            hint = self.native.placeholderText()
            raise SettingsError(f"'{self.label.capitalize()}' cannot be {text!r}. It takes: {hint}") from None


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _numbers(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.replace(",", " ").split()))


def _range(text: str, unit: float = 1) -> tuple[float, float]:
    low, high = sorted(_numbers(text))
    return low * unit, high * unit


def _integer_or_text(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",") if name.strip())


def _landmarks(text: str, count: int) -> tuple[str, ...]:
    if len(names := _names(text)) != count:
        raise ValueError(text)
    return names


def _landmark_groups(text: str, count: int) -> list[tuple[str, ...]]:
    return [_landmarks(group, count) for group in text.split(";") if group.strip()]


_TYPED_SETTINGS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "bank": ("f_max, k, m, n, p", _numbers),
    "angles": ("two angles, such as -30, 30", partial(_range, unit=math.pi / 180)),
    "scales": ("two sizes, such as 0.8, 1.25", _range),
    "zoom": ("a number; automatic if empty", _number),
}
_TYPED_MEASURES: dict[str, tuple[str, Callable[[str], Any], str]] = {
    "distances": ("a, b; a, c", partial(_landmark_groups, count=2), "Distances besides those of the skeleton."),
    "angles": ("a, b, c; b, c, d", partial(_landmark_groups, count=3), "Further angles, each at its middle landmark."),
    "heading": ("tail, head", partial(_landmarks, count=2), "The direction from the first landmark to the second."),
    "points": ("a, b, c, rim", _names, "The landmarks and curves that make up size and shape."),
    "semilandmarks": ("40, or rim=40", lambda text: parse_counts(_names(text)), "The number of points on a curve."),
    "harmonics": ("a whole number; 20 if empty", int, "Of each outline's elliptic Fourier series."),
    "fps": ("a number; the film's own if empty", _number, "Frames a second, for times and speeds."),
    "group_by": ("species, sex", _names, "The columns by which to count and take medians."),
    "width": ("a number of pixels", _number, "An object is a band this wide along its skeleton or curves."),
    "plane": ("a number, or max", lambda text: text if text == "max" else int(text), "The focal plane to measure."),
    "scale": ("a number; each image's own if empty", _number, "The real length of a pixel in every image."),
    "unit": ("mm", str, "The unit of that scale, and of the scales that name none."),
}
_TICKED_MEASURES = {
    "intensity": "Give the mean of every channel within each object.",
    "crops": "Also cut out each object, in one common pose.",
    "horizontal": "Write crops with the heading pointing right, or the long axis level.",
    "label_images": "Also paint each image's objects into a label image.",
    "read_rulers": "Read the ruler in images with no scale. To check the readings, use 'Read rulers' under 'Scale'.",
}


class SettingsForm(Form):
    """A control for each field of `settings` but those in `leave_out`. `changed` gets all the values."""

    def __init__(self, settings: Any, changed: Callable[..., None], leave_out: tuple[str, ...] = ()) -> None:
        kind: type = type(settings)
        options = {name: option for name, option in options_of(kind).items() if name not in leave_out}
        self.controls = {name: _control(option) for name, option in options.items()}
        super().__init__(**self.controls)
        self._changed = changed
        for name, control in self.controls.items():
            if not isinstance(value := getattr(settings, name), tuple | None):
                control.value = value
            control.tooltip = plain_tooltip(options[name].about.meaning.replace("radians", "degrees"))
            control.changed.connect(self._apply_if_valid)

    def apply(self) -> None:
        """Pass the values on, and raise if they are not valid."""
        self._changed(**_values(self.controls))

    def _apply_if_valid(self) -> None:
        with suppress(SettingsError):  # It may be half typed. Starting the work applies it again.
            self.apply()


class MeasuresForm(Box):
    """The options of `export`, but for the specimens' columns and tables of scales, which belong to the project."""

    def __init__(self) -> None:
        fields = {name: _Field(*description) for name, description in _TYPED_MEASURES.items()}
        fields["fps"].label = "frame rate"
        boxes = [
            CheckBox(text=name.replace("_", " ").capitalize(), tooltip=tip) for name, tip in _TICKED_MEASURES.items()
        ]
        self.controls = fields | dict(zip(_TICKED_MEASURES, boxes, strict=True))
        super().__init__(Form(**fields), row(*boxes[:3]), row(*boxes[3:]))

    def options(self) -> dict[str, Any]:
        """The keywords for `export`. Empty fields are left to their defaults."""
        return {name: value for name, value in _values(self.controls).items() if value is not None}


def _values(controls: dict[str, Any]) -> dict[str, Any]:
    return {name: each.parsed if isinstance(each, _Field) else each.value for name, each in controls.items()}


def _control(option: Option) -> Any:
    limits = option.about.limits
    if option.choices:
        return ComboBox(choices=option.choices)
    if option.kind is bool:
        return CheckBox()
    if limits and option.kind is int:
        return SpinBox(min=limits[0], max=limits[1])
    if limits and option.kind is float:
        return FloatSpinBox(min=limits[0], max=limits[1], step=0.01)
    return _Field(*_TYPED_SETTINGS.get(option.name, (option.allowed, _integer_or_text)))
