"""Controls for the options of `exports.export`."""

from typing import Any

from magicgui.widgets import CheckBox, LineEdit

from ...errors import SettingsError
from ...exports.configurations import parse_counts
from ...exports.options import TableOptions
from .controls import Box, Form, row

_TYPED = {
    "distances": ("a, b; a, c", "Pairs of landmarks to measure between, besides those of the skeleton."),
    "angles": ("a, b, c; b, c, d", "Angles to measure at the middle landmark, besides the skeleton's joints."),
    "heading": ("tail, head", "Give the direction from the first landmark to the second."),
    "points": ("a, b, c, rim", "The landmarks and curves that make up size and shape."),
    "semilandmarks": ("40, or rim=40", "The number of points on every curve, or on those that you name."),
    "harmonics": ("20", "Of each outline's elliptic Fourier series."),
    "fps": ("the film's own", "Frames a second, for times and speeds."),
    "group_by": ("species, sex", "The columns by which to count and take medians."),
    "width": ("pixels", "An object is a band this wide along its skeleton or curves."),
    "plane": ("a number, or max", "The focal plane to crop and measure."),
    "scale": ("each image's own", "The real length of a pixel in every image, in place of any other."),
    "unit": ("mm", "The unit of that scale, and of the scales that name none."),
}
_TICKED = {
    "intensity": "Give the mean of every channel within each object.",
    "crops": "Also cut out each object, in one common pose.",
    "horizontal": "Write crops with the heading pointing right, or the long axis level.",
    "label_images": "Also paint each image's objects into a label image.",
    "read_rulers": "Read the ruler in pictures with no scale, unseen. 'Read rulers' under 'Scale' lets you check them.",
}


class MeasuresForm(Box):
    """The specimens' columns and tables of scales belong to the project, and are set in 'Annotate landmarks'."""

    def __init__(self) -> None:
        self.controls: dict[str, Any] = {name: LineEdit(tooltip=tip) for name, (_, tip) in _TYPED.items()}
        for name, (hint, _) in _TYPED.items():
            self.controls[name].native.setPlaceholderText(hint)
        form = Form(**self.controls)
        boxes = [CheckBox(text=name.replace("_", " ").capitalize(), tooltip=tip) for name, tip in _TICKED.items()]
        self.controls |= dict(zip(_TICKED, boxes, strict=True))
        super().__init__(form, row(*boxes[:3]), row(*boxes[3:]))

    def options(self) -> dict[str, Any]:
        """The keywords for `export`."""
        plane = self._text("plane")
        if plane not in ("", "max") and not plane.isdecimal():
            raise SettingsError(f"'Plane' must be a number or max, not {plane!r}.")
        harmonics = self._text("harmonics") or str(TableOptions.harmonics)
        if not harmonics.isdecimal():
            raise SettingsError(f"'Harmonics' must be a whole number, not {harmonics!r}.")
        return {name: self.controls[name].value for name in _TICKED} | {
            "distances": self._landmarks("distances", 2),
            "angles": self._landmarks("angles", 3),
            "heading": next(iter(self._landmarks("heading", 2)), None),
            "points": _names(self._text("points")),
            "semilandmarks": parse_counts(_names(self._text("semilandmarks"))),
            "harmonics": int(harmonics),
            "fps": self._number("fps"),
            "group_by": _names(self._text("group_by")),
            "width": self._number("width"),
            "plane": int(plane) if plane.isdecimal() else plane or None,
            "scale": self._number("scale"),
            "unit": self._text("unit"),
        }

    def _text(self, name: str) -> str:
        return self.controls[name].value.strip()

    def _number(self, name: str) -> float | None:
        try:
            return float(text.replace(",", ".")) if (text := self._text(name)) else None
        except ValueError:
            raise SettingsError(f"'{name.capitalize()}' must be a number, not {self._text(name)!r}.") from None

    def _landmarks(self, name: str, count: int) -> list[tuple[str, ...]]:
        groups = [names for text in self._text(name).split(";") if (names := _names(text))]
        if any(len(names) != count for names in groups):
            raise SettingsError(f"'{name.capitalize()}' takes {count} landmarks at a time, as in: {_TYPED[name][0]}")
        return groups


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",") if name.strip())
