"""Pascal VOC's XML: the boxes in one image, by first and last pixel, counted from 1."""

import math
import re

from lxml import etree

from .axes import Axes
from .draft import Draft
from .source import LabelFile

_ROTATED_BOX = ("cx", "cy", "w", "h", "angle")


def matches(file: LabelFile) -> bool:
    return file.start.startswith(b"<") and re.search(rb"<annotation[\s>]", file.start) is not None


def read(file: LabelFile, draft: Draft) -> None:
    root = file.xml()
    draft.axes = Axes(upright=None).stating(*(_number(root, f"size/{side}", file) for side in ("height", "width")))
    image = draft.images.of_file(file.path, (root.findtext("filename") or "").strip(), by_name=True)
    for element in file.elements(root, "object"):
        if element.find("robndbox") is not None:  # roLabelImg's rotated box
            x, y, width, height, angle = (_number(element, f"robndbox/{key}", file) for key in _ROTATED_BOX)
            box = [x - (width - 1) / 2, y - (height - 1) / 2, x + (width - 1) / 2, y + (height - 1) / 2]
            degrees = math.degrees(angle)
        elif element.find("bndbox") is not None:
            box = [_number(element, f"bndbox/{side}", file) for side in ("xmin", "ymin", "xmax", "ymax")]
            degrees = _number(element, "attributes/attribute[name='rotation']/value", file)  # CVAT's
        else:
            draft.notes["objects without a box are left out"] += 1
            continue
        entry = draft.add(image)
        entry.class_name = (element.findtext("name") or "").strip()
        left, top, right, bottom = (side - 1 for side in box)
        entry.set_box(left, top, right, bottom, degrees)


def _number(element: etree._Element, path: str, file: LabelFile) -> float:
    return file.number((element.findtext(path) or "").strip())
