""".pts: one object's points in order, in the layout of iBUG and menpo or that of elastix."""

import re

from ...errors import LabelsError
from .axes import Axes
from .draft import Draft
from .source import LabelFile

_COUNT = r"(?:n_points\s*:|(?P<elastix>point|index)(?=\s))\s*(?P<count>\d{1,9})\s*\{?"


def matches(file: LabelFile) -> bool:
    return bool(re.search(rf"(?im)(^|\r)\s*{_COUNT}\s*(\r|$)".encode(), file.start[:1000]))


def read(file: LabelFile, draft: Draft, *, origin: int = 1) -> None:
    """`origin` is the number of the first pixel in the iBUG layout. In that of elastix it is always 0."""
    lines = file.lines()
    above = ""
    for line in lines:
        if header := re.search(rf"(?i)(^| ){_COUNT}$", f"{above} {line}"):
            break
        above = line
    else:
        raise LabelsError("it does not say how many points it has.")
    points = [file.point(text) for line in lines if (text := line.strip("{} \t")) and text[0] != "#"]
    if len(points) != int(header["count"]):
        raise LabelsError(f"it promises {header['count']} points and gives {len(points)}.")
    if layout := header["elastix"]:
        origin = 0
        draft.axes = Axes(unit="calibrated" if layout.lower() == "point" else "pixel", sure=True)
    # A mark for a missing point is not counted from the origin.
    if any(x or y for x, y in points):
        points = [(x, y) if draft.is_missing(x, y) else (x - origin, y - origin) for x, y in points]
    draft.place_in_order(draft.add(draft.images.of_file(file.path)), points)
