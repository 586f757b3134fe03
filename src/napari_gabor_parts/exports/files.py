"""Writing an export into a folder. Two exports are never mixed, and no file that a person edited is lost unasked."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tifffile

from ..errors import LabelsError
from ..io.formats import tps
from ..io.formats.target import Target
from ..io.image_names import PathLike, absolute, name_in
from ..io.images import short_name
from ..io.images.folders import EXPORTED_FOLDERS
from ..io.provenance import Manifest
from ..io.tables import as_text, write_table
from ..labels import Labels
from ..options import takes
from .configurations import in_square_pixels
from .crops import View, views, write_crop
from .options import TableOptions
from .regions import PixelReader, label_image
from .tables import Study

_TABLES = (
    *("coordinates.csv", "measurements.csv", "procrustes.csv", "shape_space.csv", "sliders.csv", "semilandmarks.tps"),
    *("images.csv", "wells.csv", "groups.csv", "tracks.csv", "crops.csv", "fourier.csv"),
)
_NUMBERED_IMAGES = f"{'[0-9]' * 6}_*.tif"

_Draft = Callable[[str], Path]
"""Gives the hidden path at which to write the file of this name."""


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
    folder = absolute(folder)
    _check_inputs(labels, folder, settings)
    with PixelReader(settings) as reader:
        study = Study(labels, settings, reader)
        wanted = [f"{name}.csv" for name in (*study.values, *study.others)]
        if crops or horizontal:
            crop_views = views(study.flat, horizontal=horizontal and (settings.heading or True))
            wanted += ["crops.csv", "crops"]
        if label_images:
            wanted.append("objects")
        if "sliders" in study.others:
            wanted.append("semilandmarks.tps")

        with _replacing_export(Manifest(folder, "export", overwrite=overwrite), wanted, study.notes) as draft:
            if "crops" in wanted:
                _write_crops(study, crop_views, draft)
            if label_images:
                _write_label_images(study, settings.width, draft)
            if "semilandmarks.tps" in wanted:
                _write_tps(study, draft("semilandmarks.tps"))
            image_name = cache(lambda text: name_in(folder, Path(text)))
            for name, table in study.tables().items():
                _write_csv(table, draft(f"{name}.csv"), image_name)
    return study.all_notes()


def check_not_replaced(path: PathLike, folder: PathLike) -> None:
    """Raise if an export into `folder` would take the place of a file that it reads."""
    if absolute(path).resolve() in ((absolute(folder) / name).resolve() for name in _TABLES):
        raise LabelsError(f"The export would replace its input, {path}. Choose another folder.")


def _check_inputs(labels: Labels, folder: Path, options: TableOptions) -> None:
    if folder.is_file():
        raise LabelsError(f"{folder} is a file. An export needs a folder.")
    for table in (options.specimens, options.scale_table):
        if table and not isinstance(table, Mapping):
            check_not_replaced(table, folder)
    parents = {image.path.parent for image in (*labels.by_image(), *(options.lacking or ()))}
    for name in EXPORTED_FOLDERS:
        if folder / name in parents:
            raise LabelsError(f"{folder / name} holds labelled images. Choose another folder.")


@contextmanager
def _replacing_export(manifest: Manifest, wanted: Collection[str], notes: list[str]) -> Iterator[_Draft]:
    """Replace the last export by the `wanted` tables and image folders, once all have been written."""
    drafts: dict[Path, Path] = {}

    def draft(name: str) -> Path:
        path = manifest.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        drafts[path] = _hidden(path, "new")
        drafts[path].unlink(missing_ok=True)  # of a run that was killed
        return drafts[path]

    _last_export(manifest, wanted)  # to refuse before the slow work, and not only after it
    try:
        yield draft
        old, kept = _last_export(manifest, wanted)
        moves = {path: _hidden(path, "old") for path in old} | {hidden: path for path, hidden in drafts.items()}
        # Every move can be undone, since Windows refuses to move a table that is open in a spreadsheet.
        with ExitStack() as undo:
            for source, target in moves.items():
                source.replace(target)
                undo.callback(target.replace, source)
            undo.pop_all()
    finally:
        for path in drafts.values():
            path.unlink(missing_ok=True)
    for path in drafts:
        manifest.sign(path)
    for path in old:
        _hidden(path, "old").unlink()
        if path not in drafts:
            manifest.unsign(path)
    if kept:
        notes.append(f"files such as {min(kept)} are not of this export, and are left ({len(kept):,})")


def _last_export(manifest: Manifest, wanted: Collection[str]) -> tuple[set[Path], set[Path]]:
    """The files to remove, and those to leave because a person made or edited them. Raise if one is in the way."""
    folder = manifest.folder
    files = [folder / name for name in sorted(_TABLES) if (folder / name).exists()]
    files += [path for name in EXPORTED_FOLDERS for path in folder.glob(f"{name}/{_NUMBERED_IMAGES}")]
    kept = set()
    for path in files:
        if path.relative_to(folder).parts[0] in wanted:
            manifest.check(path, "is not just as an export wrote it")
        elif not (path.is_file() and manifest.owns(path)):
            kept.add(path)
    return set(files) - kept, kept


def _hidden(path: Path, state: str) -> Path:
    return path.with_name(f".{state}.{path.name}")


def _numbered_name(folder: str, number: int, image: Path) -> str:
    stem = re.sub(r"[^\w.-]", "_", short_name(image, with_suffix=False))[:50]
    return f"{folder}/{number:06}_{stem}.tif"


def _write_csv(table: pd.DataFrame, path: Path, image_name: Callable[[str], str]) -> None:
    """With no text that a spreadsheet would run as a formula. `DataFrame.to_csv` formats floats more slowly."""
    columns = []
    for at, (heading, column) in enumerate(table.items()):
        as_cell: Callable[[Any], str] = image_name if (at, heading) == (0, "image") else cache(as_text)
        if pd.api.types.is_numeric_dtype(column):
            as_cell = "{:.10g}".format
        values = column.to_numpy(object, na_value=None)
        columns.append([as_text(str(heading)), *("" if value is None else as_cell(value) for value in values)])
    write_table(path, zip(*columns, strict=True))


def _write_tps(study: Study, path: Path) -> None:
    """The points that `sliders.csv` counts, under the tables' IDs."""
    records = tuple(
        replace(instance, columns={**instance.columns, study.roster.id_heading: study.roster.ids[at]})
        for at, instance in enumerate(in_square_pixels(study.shapes).instances)
        if instance.placed
    )
    target = Target(path, need_images=False)
    tps.write(replace(study.shapes, instances=records), target)
    study.notes += [f"semilandmarks.tps: {note}" for note in target.notes]


def _write_crops(study: Study, views: dict[int, View], draft: _Draft) -> None:
    """Write an image of each object into `crops/`, and add the table that lists them."""
    rows = {}
    for at, image in study.reader.each(study.labels, sorted(views), "Cutting out objects"):
        instance = study.labels.instances[at]
        step = views[at].step(instance.scale.aspect if instance.scale else 1)
        scale = instance.scale and replace(instance.scale, per_pixel=instance.scale.per_pixel * step, aspect=1.0)
        name = _numbered_name("crops", at + 1, instance.image.path)
        write_crop(draft(name), views[at].cut_from(image), study.reader.channel_names, scale)
        rows[at] = name, step, scale.per_pixel if scale else np.nan, scale.unit if scale else ""
    headings = ["crop", "pixel_px", "pixel_real", "unit"]
    study.values["crops"] = pd.DataFrame(rows.values(), list(rows), headings).reindex(study.roster.names.index)


def _write_label_images(study: Study, width: float | None, draft: _Draft) -> None:
    """Write a label image of each image into `objects/`, and add each object's file and number to its measurements."""
    labels = study.labels
    counted = ([at for at in rows if study.roster.counted[at]] for rows in study.roster.by_image.values())
    groups = {rows[0]: rows for rows in counted if rows}
    links: dict[int, tuple[str, int]] = {}
    for count, (first, image) in enumerate(study.reader.each(labels, groups, "Painting objects"), 1):
        instances = [labels.instances[at] for at in groups[first]]
        painted = label_image(labels.landmarks, instances, image.shape, width=width)
        name = _numbered_name("objects", count, instances[0].image.path)
        tifffile.imwrite(draft(name), painted, compression="zlib")
        links |= {at: (name, number) for number, at in enumerate(groups[first], 1)}
    table = pd.DataFrame(links.values(), list(links), ["label_image", "label"]).astype({"label": "Int64"})
    study.values["measurements"] = study.values["measurements"].join(table)
