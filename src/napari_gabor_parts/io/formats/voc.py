"""Pascal VOC's XML: the boxes in one image, by first and last pixel, counted from 1."""

import re

from lxml import etree

from .axes import Axes
from .draft import Draft
from .source import LabelFile


def matches(file: LabelFile) -> bool:
    return file.start.startswith(b"<") and re.search(rb"<annotation[\s>]", file.start) is not None


def read(file: LabelFile, draft: Draft) -> None:
    root = file.xml()
    draft.axes = Axes().stating(*(_number(root, f"size/{side}", file) for side in ("height", "width")))
    image = draft.pictures.of_file(file.path, (root.findtext("filename") or "").strip())
    for element in file.elements(root, "object[bndbox]"):
        entry = draft.add(image)
        entry.class_name = (element.findtext("name") or "").strip()
        entry.set_box(*(_number(element, f"bndbox/{side}", file) - 1 for side in ("xmin", "ymin", "xmax", "ymax")))


def _number(element: etree._Element, path: str, file: LabelFile) -> float:
    return file.number((element.findtext(path) or "").strip())
