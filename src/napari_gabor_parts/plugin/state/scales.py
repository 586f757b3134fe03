"""Giving images their scales: measured, typed, for a folder, or read from their rulers."""

from collections.abc import Container, Iterable, Mapping
from itertools import chain
from pathlib import Path

from ...arrays import finite_mean
from ...evaluation.matching import object_sizes
from ...labels import ImageRef, Labels, Scale
from ...rulers import Reading
from .document import Document, ScaleOrigin, as_corners


def own_scales(document: Document, origins: Container[ScaleOrigin] = ("own",)) -> dict[ImageRef, Scale]:
    """The scales that a person gave to single images or objects. Rulers are learnt only from those."""
    objects = chain.from_iterable(document.objects.values())
    of_objects = {instance.image: instance.scale for instance in objects if instance.scale}
    given = of_objects | dict(document.scales)
    return {image: scale for image, scale in given.items() if document.file_record(image).scale_origin in origins}


def without_own_scale(document: Document, images: Iterable[ImageRef]) -> list[ImageRef]:
    """One image of each file that has no scale of its own."""
    taken = {image.path for image in own_scales(document, ("own", "selected"))}
    return _one_of_each_file(image for image in images if image.path not in taken)


def with_folder_scale(document: Document, images: Iterable[ImageRef], here: Path, scale: Scale) -> tuple[Document, int]:
    """With a scale for the other files in and below the folder of `here`, and how many of them kept their own."""
    inside = [image for image in images if image.path.is_relative_to(here.parent) and image.path != here]
    unscaled = without_own_scale(document, inside)
    free = [image.path for image in unscaled if document.file_record(image).scale_origin != "ruler"]
    kept = len({image.path for image in inside}) - len(free)
    return document.with_scale(free, scale, origin="folder"), kept


def with_readings(document: Document, readings: Mapping[ImageRef, Reading | None]) -> Document:
    """With the scales read from rulers. Where none was read, a folder's scale would be a guess, so it is removed."""
    wanted = {image.path: readings[image] for image in without_own_scale(document, readings)}
    records = {
        ImageRef(path): {"scale_origin": "ruler" if read else "unread", "ruler": read and as_corners(read.line)}
        for path, read in wanted.items()
    }
    scales = {path: reading.scale if reading else None for path, reading in wanted.items()}
    return document.with_scales(scales).with_records(records)


def with_table(document: Document, table: Mapping[Path, Scale]) -> Document:
    """With the scales that the user has listed. No ruler is learnt from those."""
    marks = {ImageRef(path): {"scale_origin": "selected", "ruler": None} for path in table}
    return document.with_scales(table).with_records(marks)


def unread_files(document: Document) -> set[Path]:
    """The files whose ruler could not be read, and that have been given no scale since."""
    return {image.path for image, record in document.records.items() if record.scale_origin == "unread"}


def unread(document: Document, images: Iterable[ImageRef]) -> list[ImageRef]:
    """One image of each of the `unread_files`."""
    files = unread_files(document)
    return _one_of_each_file(image for image in images if image.path in files) if files else []


def common_unit(scales: Iterable[Scale | None]) -> str:
    """The unit that all these scales are in; empty if there is none, or any scale is missing."""
    units = {scale.unit if scale else "" for scale in scales}
    return units.pop() if len(units) == 1 else ""


def mean_real_size(labels: Labels) -> tuple[float, str] | None:
    """The size that errors are a percentage of, and its unit. None unless all the objects have a scale in it."""
    scales = list(map(labels.scale_of, labels.instances))
    if not (unit := common_unit(scales)):
        return None
    per_pixel = [scale.per_pixel for scale in scales if scale is not None]
    return float(finite_mean(object_sizes(labels.landmarks, labels.instances) * per_pixel)), unit


def _one_of_each_file(images: Iterable[ImageRef]) -> list[ImageRef]:
    firsts: dict[Path, ImageRef] = {}
    for image in images:
        firsts.setdefault(image.path, image)
    return list(firsts.values())
