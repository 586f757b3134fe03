"""Controls for the fields of a settings class, as those describe themselves."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, Container, FloatSpinBox, LineEdit, SpinBox, Widget
from qtpy.QtWidgets import QAbstractSpinBox

from ...errors import SettingsError
from ...options import Option, options_of
from .controls import Form, plain_tooltip


class _Range(Container[Widget]):
    """A lower and a higher bound, or None while its box is not ticked. `unit` converts what is shown."""

    def __init__(self, low: float, high: float, limits: tuple[float, float], unit: float = 1.0) -> None:
        self._unit = unit
        self.limit = CheckBox(text="")
        self.low, self.high = (FloatSpinBox(value=at, min=limits[0], max=limits[1], step=0.01) for at in (low, high))
        super().__init__(widgets=[self.limit, self.low, self.high], layout="horizontal", labels=False)
        self.margins = (0, 0, 0, 0)
        for bound in (self.low, self.high):
            bound.min_width = 60
            bound.native.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)

    @property
    def value(self) -> tuple[float, float] | None:
        low, high = sorted((self.low.value * self._unit, self.high.value * self._unit))
        return (low, high) if self.limit.value else None


class _Typed(LineEdit):
    """A whole number, or else text for the option to read, or None while it is empty."""

    def __init__(self, hint: str) -> None:
        super().__init__()
        self.native.setPlaceholderText(hint)

    @property
    def parsed(self) -> Any:
        text = self.value.strip()
        return int(text) if text.isdecimal() else text or None


class _Numbers(_Typed):
    """Numbers with commas or spaces between them, or None while it is empty."""

    @property
    def parsed(self) -> tuple[float, ...] | None:
        try:
            return tuple(map(float, self.value.replace(",", " ").split())) or None
        except ValueError:
            raise SettingsError(f"{self.name} must be numbers with commas between them, not {self.value!r}.") from None


class _NumberOrNone(FloatSpinBox):
    """A number within positive limits or, one step below them, None under the name `unset`."""

    def __init__(self, limits: tuple[float, float], unset: str) -> None:
        super().__init__(value=0, min=0, max=limits[1], step=limits[0])
        self.native.setSpecialValueText(unset)

    @property
    def parsed(self) -> float | None:
        return self.value or None


class SettingsForm:
    """A control for each field of `settings` but those in `leave_out`. `changed` gets all the values."""

    def __init__(self, settings: Any, changed: Callable[..., None], leave_out: tuple[str, ...] = ()) -> None:
        self.controls: dict[str, Any] = {}
        kind: type = type(settings)
        for name, option in options_of(kind).items():
            if name not in leave_out:
                control = _control(option)
                self.controls[name] = control
                if (value := getattr(settings, name)) is not None and not isinstance(control, _Range | _Numbers):
                    control.value = value
                for part in (control, *(control if isinstance(control, _Range) else ())):
                    part.tooltip = plain_tooltip(option.about.meaning.replace("radians", "degrees"))
                control.changed.connect(self._report)
        self.widget = Form(**self.controls)
        self._changed = changed

    def apply(self) -> None:
        """Pass the values on, and raise if they are not valid."""
        controls = self.controls.items()
        self._changed(**{name: getattr(one, "parsed", one.value) for name, one in controls})

    def _report(self) -> None:
        with suppress(SettingsError):  # It may be half typed. Starting the work applies it again.
            self.apply()


def _control(option: Option) -> Any:
    limits = option.about.limits
    if option.choices:
        return ComboBox(choices=option.choices)
    if option.kind is bool:
        return CheckBox()
    if option.name == "bank":
        return _Numbers("f_max, k, m, n, p")
    if option.name == "angles":
        return _Range(-30, 30, (-360, 360), math.pi / 180)
    if limits and option.name == "scales":
        return _Range(0.8, 1.25, limits)
    if limits and option.name == "zoom":
        return _NumberOrNone(limits, "automatic")
    if limits and option.kind is int:
        return SpinBox(min=limits[0], max=limits[1])
    if limits and option.kind is float:
        return FloatSpinBox(min=limits[0], max=limits[1], step=0.01)
    return _Typed(option.allowed)
