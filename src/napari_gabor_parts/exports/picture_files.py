"""Writing crops and label images."""

import math
from dataclasses import replace

import tifffile

from ..io.tables import as_text
from ..progress import Progress
from .crops import View, write_crop
from .folder import ExportFolder
from .pictures import PictureReader
from .regions import label_image
from .roster import Roster, Rows, number_cells


def write_crops(
    roster: Roster, views: dict[int, View], pictures: PictureReader, folder: ExportFolder, progress: Progress
) -> Rows:
    """Write a picture of each object into `crops/`, and return the table that lists them."""
    labels = roster.labels
    cells: dict[int, list[str]] = {}
    for at, picture in pictures.each(labels, sorted(views), "Cutting out objects", progress):
        scale = labels.scale_of(labels.instances[at])
        step = views[at].step(scale.aspect if scale else 1)
        scale = scale and replace(scale, per_pixel=scale.per_pixel * step, aspect=1.0)
        with folder.picture("crops", at + 1, labels.instances[at].image.path) as (path, name):
            write_crop(path, views[at].cut_from(picture.pixels), picture.channel_names, scale)
        steps = number_cells([step, scale.per_pixel if scale else math.nan])
        cells[at] = [name, *steps, as_text(roster.units[at])]
    headings = ["crop", "pixel_px", "pixel_real", "unit"]
    return roster.table(headings, ((at, cells.get(at, [""] * len(headings))) for at in range(len(labels.instances))))


def write_label_images(
    roster: Roster, width: float | None, pictures: PictureReader, folder: ExportFolder, progress: Progress
) -> dict[str, dict[int, str]]:
    """Write a label image of each picture into `objects/`. Return each object's file and number, by their headings."""
    labels = roster.labels
    groups = {own[0]: own for members in roster.by_picture.values() if (own := roster.specimens(members))}
    files: dict[int, str] = {}
    numbers: dict[int, str] = {}
    for count, (first, picture) in enumerate(pictures.each(labels, list(groups), "Painting objects", progress), 1):
        own = groups[first]
        painted = label_image(labels.landmarks, [labels.instances[at] for at in own], picture.pixels.shape, width=width)
        with folder.picture("objects", count, labels.instances[first].image.path) as (path, name):
            tifffile.imwrite(path, painted, compression="zlib")
        files |= dict.fromkeys(own, name)
        numbers |= {at: str(number) for number, at in enumerate(own, 1)}
    return {"label_image": files, "label": numbers}
