"""dlib's XML, as imglab and ml-morph write it: boxes with named parts, in whole pixels."""

from urllib.parse import quote, unquote

from lxml import etree

from ...labels import Instance, Labels, Scale, Source
from ..input_file import InputFile, validated
from ..tables import as_number
from .draft import Axes, Draft
from .target import Target, box_of
from .values import Details, parse_source

_NAMES = "landmarks:"  # starts the comment that gives the real names of parts 0, 1, 2...
_UPRIGHT = "on the images as their EXIF tags turn them"


def read(file: InputFile, draft: Draft) -> None:
    root = file.xml()
    names = _names(root)
    draft.declare(names.values())
    # ml-morph reads photographs with OpenCV, which rotates them by their tags.
    is_marked = root.findtext("name") == _UPRIGHT
    is_ours = is_marked or (root.findtext("comment") or "").startswith(_NAMES)
    axes = Axes(upright=is_marked or not is_ours, sure=is_ours)
    for image in file.elements(root, "images/image"):
        draft.axes = axes.with_size(file.number(image.get("height")), file.number(image.get("width")))
        for box in file.elements(image, "box"):
            if box.get("ignore") == "1":
                draft.notes["boxes marked 'ignore' are left out"] += 1
                continue
            with draft.record():
                _read_box(box, image.get("file", ""), names, file, draft)


def _read_box(box: etree._Element, image: str, names: dict[str, str], file: InputFile, draft: Draft) -> None:
    entry = draft.add(image, unquote(box.get("instance", "")) or None)
    entry.class_name = box.findtext("label", "")
    left, top, width, height = (file.number(box.get(key)) for key in ("left", "top", "width", "height"))
    entry.set_box(left, top, left + width - 1, top + height - 1)
    entry.score = file.optional_number(box.get("detection_score"))
    if details := box.get("details"):
        validated(unquote(details), Details).give_to(entry)
    for part in file.elements(box, "part"):
        x, y = (file.number(part.get(axis)) for axis in "xy")
        source = parse_source(part.get("source", Source.HAND if entry.score is None else Source.PREDICTED))
        draft.place(entry, names[part.get("name", "")], x, y, source)


def _names(root: etree._Element) -> dict[str, str]:
    """The landmark that each part's name stands for, in order."""
    parts = list(dict.fromkeys(part.get("name", "") for part in root.iter("part")))
    comment = (root.findtext("comment") or "").split()
    known = _part_names(tuple(map(unquote, comment[1:]))) if comment[:1] == [_NAMES] else {}
    if not known and all(part.isdecimal() for part in parts):
        parts.sort(key=lambda part: part.zfill(9))  # dlib sorts them as text, which puts 10 third
    return known | {part: part for part in parts if part not in known}


def _part_names(names: tuple[str, ...]) -> dict[str, str]:
    """Names for the parts that dlib's sorting leaves in order, and the landmark of each."""
    if list(names) == sorted(names) and all(name == quote(name) for name in names):
        return {name: name for name in names}
    return {str(index).zfill(len(str(len(names)))): name for index, name in enumerate(names)}


def write(labels: Labels, target: Target) -> None:
    names = labels.landmarks.names
    parts = list(_part_names(names))
    root = etree.Element("dataset")
    if upright := target.any_rotated(labels):
        etree.SubElement(root, "name").text = _UPRIGHT
    etree.SubElement(root, "comment").text = " ".join([_NAMES, *map(quote, names)])
    images = etree.SubElement(root, "images")
    for image, instances in labels.by_image().items():
        element = etree.SubElement(images, "image", file=target.name(image))
        for instance in instances:
            element.append(_box(target.converted(instance, upright=upright), parts, labels.scale_of(instance)))
    target.path.write_bytes(etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True))
    if any((instance.points[instance.placed] % 1).any() for instance in labels.instances):
        target.notes.append("points are rounded to whole pixels, for dlib reads no others")


def _box(instance: Instance, parts: list[str], scale: Scale | None) -> etree._Element:
    (top, left), (bottom, right) = box_of(instance).round().astype(int).tolist()
    sides = {"top": top, "left": left, "width": right - left + 1, "height": bottom - top + 1}
    box = etree.Element("box", {key: str(value) for key, value in sides.items()}, instance=quote(instance.name))
    if instance.score is not None:
        box.set("detection_score", as_number(instance.score))
    if details := Details(columns=dict(instance.columns), scale=scale).as_json():
        box.set("details", quote(details))
    if instance.class_name:
        etree.SubElement(box, "label").text = instance.class_name
    for index in instance.placed:
        y, x = (str(round(value)) for value in instance.points[index].tolist())
        etree.SubElement(box, "part", name=parts[index], x=x, y=y, source=instance.sources[index].value)
    return box
