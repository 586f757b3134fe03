"""The exports as a folder of tables and images."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tifffile

from ..errors import LabelsError
from ..io.formats import tps
from ..io.formats.target import Target
from ..io.image_names import PathLike, absolute, name_in
from ..io.images.folders import EXPORTED_FOLDERS
from ..io.tables import as_text
from ..labels import Labels
from ..options import takes
from ..progress import Progress
from .configurations import in_square_pixels
from .crops import View, views, write_crop
from .folder import TABLES, ExportFolder, numbered_name
from .options import TableOptions
from .pixels import PixelReader
from .regions import label_image
from .roster import Roster
from .tables import Study


@takes(TableOptions)
def export(
    labels: Labels,
    folder: PathLike,
    *,
    crops: bool = False,
    horizontal: bool = False,
    label_images: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> list[str]:
    """Write tables of coordinates, measurements, shapes and counts into a folder, in place of an earlier export.

    Parameters
    ----------
    labels : Labels
    folder : path
    crops : bool
        Whether also to write `aligned_crops` as TIFF files in `crops/`, listed in `crops.csv`.
    horizontal : bool
        Write the crops with `heading` pointing right, or else with the long axis level.
    label_images : bool
        Whether also to write a `label_image` of each image in `objects/`.
    overwrite : bool
        Whether to replace files that no export wrote, or that were changed since.
    **options

    Returns
    -------
    list of str
        Which specimens are lacking, and what is left blank or was changed, and why.
    """
    settings = TableOptions(**options)
    target = ExportFolder(absolute(folder))
    _check_inputs(labels, target, settings)
    with PixelReader(settings.plane, settings.load) as reader:
        study = Study(labels, settings, reader)
        crop_views = None
        wanted = [f"{name}.csv" for name in (*study.values, *study.others)]
        if crops or horizontal:
            crop_views = views(study.flat, horizontal=horizontal and (settings.heading or True))
            wanted += ["crops.csv", "crops"]
        if label_images:
            wanted.append("objects")
        if "sliders" in study.others:
            wanted.append("semilandmarks.tps")

        with target.renewing(wanted, study.notes, overwrite=overwrite):
            if crop_views is not None:
                study.values["crops"] = _write_crops(study.roster, crop_views, reader, target, settings.progress)
            if label_images:
                links = _write_label_images(study.roster, settings.width, reader, target, settings.progress)
                study.values["measurements"] = study.values["measurements"].join(links)
            if "semilandmarks.tps" in wanted:
                study.notes += _write_tps(study, target.draft("semilandmarks.tps"))
            for name, table in study.tables().items():
                _write_csv(table, target.draft(f"{name}.csv"))
    return [*study.notes, *reader.notes]


def check_not_replaced(path: PathLike, folder: PathLike) -> None:
    """Raise if an export into `folder` would take the place of a file that it reads."""
    if absolute(path).resolve() in ((absolute(folder) / name).resolve() for name in TABLES):
        raise LabelsError(f"The export would replace its input, {path}. Choose another folder.")


def _check_inputs(labels: Labels, target: ExportFolder, options: TableOptions) -> None:
    if target.path.is_file():
        raise LabelsError(f"{target.path} is a file. An export needs a folder.")
    for table in (options.specimens, options.scale_table):
        if table and not isinstance(table, Mapping):
            check_not_replaced(table, target.path)
    folders = {image.path.parent for image in (*labels.by_image(), *(options.lacking or ()))}
    for name in EXPORTED_FOLDERS:
        if target.path / name in folders:
            raise LabelsError(f"{target.path / name} holds labelled images. Choose another folder.")


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    """With images named from the file's folder, and no text that a spreadsheet would run as a formula."""
    cells = table.set_axis(range(table.shape[1]), axis=1)
    for at, column in cells.items():
        if not pd.api.types.is_numeric_dtype(column):
            values = column.dropna().unique()
            if at == 0 and table.columns[0] == "image":
                cells[at] = column.map({text: name_in(path.parent, Path(text)) for text in values})
            else:
                cells[at] = column.map({text: as_text(text) for text in values})
    headings = list(map(as_text, table.columns))
    cells.to_csv(path, header=headings, index=False, float_format="%.10g", lineterminator="\r\n")


def _write_tps(study: Study, path: Path) -> list[str]:
    """The points that `sliders.csv` counts, under the tables' IDs."""
    records = tuple(
        replace(instance, columns={**instance.columns, study.roster.id_heading: study.roster.ids[at]})
        for at, instance in enumerate(in_square_pixels(study.shapes).instances)
        if instance.placed
    )
    target = Target(path, need_images=False)
    tps.write(replace(study.shapes, instances=records), target)
    return [f"semilandmarks.tps: {note}" for note in target.notes]


def _write_crops(
    roster: Roster, views: dict[int, View], reader: PixelReader, folder: ExportFolder, progress: Progress
) -> pd.DataFrame:
    """Write an image of each object into `crops/`, and return the values of the table that lists them."""
    labels = roster.labels
    rows = {}
    for at, image in reader.each(labels, sorted(views), "Cutting out objects", progress):
        scale = labels.scale_of(labels.instances[at])
        step = views[at].step(scale.aspect if scale else 1)
        scale = scale and replace(scale, per_pixel=scale.per_pixel * step, aspect=1.0)
        name = numbered_name("crops", at + 1, labels.instances[at].image.path)
        write_crop(folder.draft(name), views[at].cut_from(image.pixels), image.channel_names, scale)
        rows[at] = name, step, scale.per_pixel if scale else np.nan, scale.unit if scale else ""
    headings = ["crop", "pixel_px", "pixel_real", "unit"]
    return pd.DataFrame(rows.values(), list(rows), headings).reindex(roster.names.index)


def _write_label_images(
    roster: Roster, width: float | None, reader: PixelReader, folder: ExportFolder, progress: Progress
) -> pd.DataFrame:
    """Write a label image of each image into `objects/`, and return each object's file and number."""
    labels = roster.labels
    counted = ([at for at in rows if roster.counted[at]] for rows in roster.by_image.values())
    groups = {rows[0]: rows for rows in counted if rows}
    links: dict[int, tuple[str, int]] = {}
    for count, (first, image) in enumerate(reader.each(labels, list(groups), "Painting objects", progress), 1):
        instances = [labels.instances[at] for at in groups[first]]
        painted = label_image(labels.landmarks, instances, image.pixels.shape, width=width)
        name = numbered_name("objects", count, instances[0].image.path)
        tifffile.imwrite(folder.draft(name), painted, compression="zlib")
        links |= {at: (name, number) for number, at in enumerate(groups[first], 1)}
    return pd.DataFrame(links.values(), list(links), ["label_image", "label"]).astype({"label": "Int64"})
