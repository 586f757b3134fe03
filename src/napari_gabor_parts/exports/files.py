"""The exports as a folder of tables and pictures."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..arrays import Floats
from ..errors import LabelsError
from ..io.atomic import replacing
from ..io.image_names import PathLike, absolute, name_in
from ..io.images import Plane
from ..io.tables import as_number, as_text, write_table
from ..labels import Instance, Labels, Scale, Source
from ..progress import Progress, silent
from . import lengths
from .crops import cut_out, write_crop
from .superimposition import Procrustes, procrustes

TABLES = ("coordinates.csv", "measurements.csv", "procrustes.csv", "crops.csv")
_KEY = ("image", "frame", "instance")
_Keys = dict[Instance, list[str]]
_Rows = Iterator[list[str]]


def export(
    labels: Labels,
    folder: PathLike,
    *,
    distances: Sequence[tuple[str, str]] = (),
    scale: float | None = None,
    unit: str = "",
    crops: bool = False,
    plane: Plane = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> list[str]:
    """Write `coordinates.csv`, `measurements.csv` and `procrustes.csv` into a folder.

    Parameters
    ----------
    labels : Labels
    folder : path
    distances : sequence of (str, str)
        Pairs of landmarks to measure between, besides those that the skeleton links.
    scale : float, optional
        The real length of a pixel in every image. By default the labels' own scales are used or, if they have
        none at all, the pixel sizes that the image files state, in micrometres.
    unit : str
        The unit of `scale`, and of those of the labels' scales that name none, as in TPS.
    crops : bool
        Whether also to write `aligned_crops` as TIFF files in `crops/`, listed in `crops.csv`.
    plane : int or "max", optional
        The focal plane to crop.
    overwrite : bool
        Whether to replace an earlier export.
    progress : callable, optional

    Returns
    -------
    list of str
        What is left blank or was changed, and why.
    """
    folder = absolute(folder)
    if not labels.instances or not (labels.landmarks or crops):
        raise LabelsError("There are no landmarks to measure. Of bare boxes, only crops can be exported.")
    if not overwrite and (taken := [path for name in (*TABLES, "crops/*") for path in folder.glob(name)]):
        raise LabelsError(f"{taken[0]} exists. Choose another folder, or allow it with --overwrite.")
    if crops and any(image.path.parent == folder / "crops" for image in labels.by_image()):
        raise LabelsError(f"{folder / 'crops'} holds labelled images. Choose another folder.")
    scales = lengths.object_scales(labels, scale=scale, unit=unit)
    links = dict.fromkeys([*map(tuple, distances), *labels.landmarks.skeleton])
    measures = {f"{one}_to_{other}": lengths.distances(labels, one, other) for one, other in links}

    keys = {one: _key(one, folder) for one in labels.instances}
    tables = {"crops.csv": _crops(labels, keys, scales, folder, plane, progress)} if crops else {}
    fitted = procrustes(labels)
    if labels.landmarks:
        tables["coordinates.csv"] = _coordinates(labels, keys, scales)
        tables["measurements.csv"] = _measurements(labels, keys, measures, scales)
        tables["procrustes.csv"] = _procrustes(labels, keys, fitted)
    for name, rows in tables.items():
        with replacing(folder / name, make_folder=True) as scratch:
            write_table(scratch, rows)
    return list(_notes(labels, scales, fitted)) if labels.landmarks else []


def _key(instance: Instance, folder: Path) -> list[str]:
    return [name_in(folder, instance.image.path), as_number(instance.image.frame), as_text(instance.name)]


def _both_units(pixels: Iterable[float], scale: Scale | None) -> list[str]:
    """Pixels and real lengths get separate columns, so that no column ever mixes the two."""
    pixels = list(pixels)
    real = [value * (scale.per_pixel if scale else math.nan) for value in pixels]
    return [*map(as_number, pixels + real), as_text(scale.unit) if scale else ""]


def _coordinates(labels: Labels, keys: _Keys, scales: list[Scale | None]) -> _Rows:
    yield [*_KEY, "landmark", "x_px", "y_px", "x_real", "y_real", "unit", "source", "confidence"]
    for instance, scale in zip(labels.instances, scales, strict=True):
        for index, (y, x) in enumerate(instance.seen_points.tolist()):
            confidence = None if instance.confidence is None else instance.confidence[index]
            origin = ["", ""] if math.isnan(x) else [instance.sources[index].value, as_number(confidence)]
            yield [*keys[instance], as_text(labels.landmarks.names[index]), *_both_units((x, y), scale), *origin]


def _measurements(labels: Labels, keys: _Keys, distances: dict[str, Floats], scales: list[Scale | None]) -> _Rows:
    measures = {"centroid_size": lengths.centroid_sizes(labels)} | distances
    headings = [as_text(name + suffix) for suffix in ("_px", "_real") for name in measures]
    yield [*_KEY, *headings, "unit", "score", *(f"points_{kind}" for kind in (*Source, "missing"))]
    values = np.column_stack(list(measures.values())).tolist()
    for instance, pixels, scale in zip(labels.instances, values, scales, strict=True):
        unseen = np.isnan(instance.seen_points[:, 0])
        counts = Counter(source for source, gone in zip(instance.sources, unseen, strict=True) if not gone)
        tally = [*(counts[source] for source in Source), unseen.sum()]
        yield [*keys[instance], *_both_units(pixels, scale), as_number(instance.score), *map(str, tally)]


def _procrustes(labels: Labels, keys: _Keys, fitted: Procrustes) -> _Rows:
    yield [*_KEY, "mirrored", *(as_text(f"{name}_{axis}") for name in labels.landmarks.names for axis in "xy")]
    for instance, points, mirrored in zip(labels.instances, fitted.points, fitted.mirrored, strict=True):
        yield [*keys[instance], str(int(mirrored)), *map(as_number, points[:, ::-1].ravel().tolist())]


def _crops(
    labels: Labels, keys: _Keys, scales: list[Scale | None], folder: Path, plane: Plane, progress: Progress
) -> _Rows:
    """Write the pictures, and yield the table that lists them."""
    yield [*_KEY, "crop", "pixel_px", "pixel_real", "unit"]
    (folder / "crops").mkdir(exist_ok=True)
    # Left there, those of an earlier export would pass for more objects.
    for earlier in (folder / "crops.csv", *folder.glob(f"crops/{'[0-9]' * 6}_*.tif")):
        earlier.unlink(missing_ok=True)
    scale_of = dict(zip(labels.instances, scales, strict=True))
    for number, crop in enumerate(cut_out(labels, plane), 1):
        stem = re.sub(r"[^\w.-]", "_", crop.instance.image.path.stem)[:50]
        name, scale = f"crops/{number:06}_{stem}.tif", scale_of[crop.instance]
        write_crop(folder / name, crop, scale and replace(scale, per_pixel=scale.per_pixel * crop.step))
        progress("Cutting out objects", number, len(labels.instances))
        yield [*keys[crop.instance], name, *_both_units([crop.step], scale)]


def _notes(labels: Labels, scales: list[Scale | None], fitted: Procrustes) -> Iterator[str]:
    if unscaled := scales.count(None):
        yield f"objects with no scale have lengths only in pixels ({unscaled:,})"
    if len(units := {scale.unit for scale in scales if scale}) > 1:
        yield f"real lengths are in more than one unit: {', '.join(map(repr, sorted(units)))}"
    if partial := int(np.isnan(lengths.centroid_sizes(labels)).sum()):
        yield f"objects with a missing or inferred point have no centroid size ({partial:,})"
    if mirrored := int(fitted.mirrored.sum()):
        yield f"mirror images of the rest are reflected, and marked in procrustes.csv ({mirrored:,})"
