"""The exports as a folder of tables and pictures."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..errors import GaborPartsError, LabelsError
from ..io.image_names import PathLike, absolute
from ..io.images import Loader, Plane, short_name
from ..io.images.folders import EXPORTED_FOLDERS
from ..labels import ImageRef, Labels, Scale
from ..progress import Progress, silent
from ..specimens import Absence, holds_object, with_lacking, with_specimens
from ..specimens.columns import check_columns, some_of
from ..tracking import name_tracks
from . import object_tables, summaries
from .configurations import in_square_pixels
from .crops import views
from .folder import TABLES, ExportFolder
from .measures import Measures, measure
from .notes import export_notes
from .picture_files import write_crops, write_label_images
from .pictures import PictureReader, mean_intensities
from .principal_components import shape_space
from .regions import check_width
from .roster import Roster, Rows
from .scales import given_scales, object_scales, with_rulers_read, with_scales
from .superimposition import procrustes


def export(
    labels: Labels,
    folder: PathLike,
    *,
    lacking: Mapping[ImageRef, Absence] | None = None,
    distances: Sequence[tuple[str, str]] = (),
    angles: Sequence[tuple[str, str, str]] = (),
    heading: tuple[str, str] | None = None,
    scale: float | None = None,
    unit: str = "",
    scale_table: PathLike | Mapping[ImageRef, Scale] | None = None,
    read_rulers: bool = True,
    specimens: PathLike | None = None,
    key: str | None = None,
    pattern: str | None = None,
    group_by: str | Sequence[str] = (),
    intensity: bool = False,
    crops: bool = False,
    horizontal: bool = False,
    label_images: bool = False,
    width: float | None = None,
    plane: Plane = None,
    load: Loader | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> list[str]:
    """Write tables of coordinates, measurements, shapes and counts into a folder, in place of an earlier export.

    Parameters
    ----------
    labels : Labels
    folder : path
    lacking : mapping of ImageRef to Absence, optional
        The images that gave no object, and why, as from `specimens.read_lacking`. Each keeps a row.
    distances : sequence of (str, str)
        Pairs of landmarks to measure between, besides those that the skeleton links.
    angles : sequence of (str, str, str)
        Angles to measure at the middle landmark, besides the joints of the skeleton.
    heading : (str, str), optional
        Give the direction from the first landmark to the second.
    scale : float, optional
        The real width of a pixel in every image. By default the labels' own scales are used or, if they have
        none at all, the pixel sizes that the image files state, in micrometres.
    unit : str
        The unit of `scale`, and of the scales that name none, as in TPS.
    scale_table : path or mapping of ImageRef to Scale, optional
        Scales of single images, which go before all others.
    read_rulers : bool
        Whether pictures with no scale get that of their ruler, if those with a scale show one.
    specimens, key, pattern : optional
        A table of the specimens' own data, its column of image names or IDs, and a pattern of fields in the
        images' names, as in `specimens.with_specimens`.
    group_by : str or sequence of str
        The columns by which `groups.csv` counts and takes medians.
    intensity : bool
        Whether to give the mean of every channel within each object.
    crops : bool
        Whether also to write `aligned_crops` as TIFF files in `crops/`, listed in `crops.csv`.
    horizontal : bool
        Write the crops with `heading` pointing right, or else with the long axis level.
    label_images : bool
        Whether also to write a `label_image` of each picture in `objects/`.
    width : float, optional
        Of a slender object in pixels, for `intensity` and `label_images`.
    plane : int or "max", optional
        The focal plane to crop and measure.
    load : callable, optional
        Gives the pixels of an `ImageRef`, in place of its file.
    overwrite : bool
        Whether to replace files that no export wrote, or that were changed since.
    progress : callable, optional

    Returns
    -------
    list of str
        Which specimens are lacking, and what is left blank or was changed, and why.
    """
    target = ExportFolder(absolute(folder))
    groups = [group_by] if isinstance(group_by, str) else list(group_by)
    labels = with_lacking(name_tracks(labels), lacking or {})
    _check_inputs(labels, target, specimens, None if isinstance(scale_table, Mapping) else scale_table)
    check_width(width)
    labels, notes = with_specimens(labels, table=specimens, key=key, pattern=pattern)
    check_columns(labels, groups)
    scales = object_scales(labels, scale=scale, unit=unit, table=given_scales(scale_table, labels))
    labels = with_scales(labels, scales)
    if read_rulers:
        labels, on_rulers = with_rulers_read(labels, load, progress)
        notes += on_rulers

    roster = Roster(labels, lacking or {}, target.path)
    flat = roster.flat
    measures = measure(labels, flat, distances, angles, heading)
    crop_views = views(flat, horizontal=horizontal and (heading or True)) if crops or horizontal else None
    fitted = procrustes(flat)
    space = shape_space(flat)
    has_curves = any(one.traces for one in labels.instances)
    with PictureReader(plane, load) as pictures:
        if intensity:
            means = mean_intensities(labels, pictures, width, progress)
            measures = replace(measures, others={**measures.others, **means})
        tables = _summary_tables(roster, measures, groups)
        if flat.landmarks.names:
            tables["coordinates.csv"] = object_tables.coordinates(roster)
            tables["procrustes.csv"] = object_tables.aligned_shapes(roster, fitted)
        if len(space.shares):
            tables["shape_space.csv"] = object_tables.scores(roster, space)
        wanted = [*tables, "measurements.csv"]
        if has_curves:
            wanted += ["sliders.csv", "semilandmarks.tps"]
        if crop_views is not None:
            wanted += ["crops.csv", "crops"]
        if label_images:
            wanted.append("objects")

        with target.renewing(wanted, notes, overwrite=overwrite):
            if crop_views is not None:
                tables["crops.csv"] = write_crops(roster, crop_views, pictures, target, progress)
            links = write_label_images(roster, width, pictures, target, progress) if label_images else {}
            tables["measurements.csv"] = object_tables.measurements(roster, measures, links)
            if has_curves:
                tables["sliders.csv"] = object_tables.slider_rows(labels.landmarks)
                notes += _write_tps(flat, target)
            for name, rows in tables.items():
                target.write_table(name, rows)
    if pictures.errors:
        notes.append(f"images whose pixels cannot be read: {some_of([short_name(at.path) for at in pictures.errors])}")
    return [*export_notes(roster, measures, fitted, space), *notes]


def check_not_replaced(path: PathLike, folder: PathLike) -> None:
    """Raise if an export into `folder` would take the place of a file that it reads."""
    if absolute(path).resolve() in ((absolute(folder) / name).resolve() for name in TABLES):
        raise LabelsError(f"The export would replace its input, {path}. Choose another folder.")


def _check_inputs(labels: Labels, target: ExportFolder, *tables: PathLike | None) -> None:
    if not labels.instances:
        raise LabelsError("There are no objects to measure.")
    if target.path.is_file():
        raise LabelsError(f"{target.path} is a file. An export needs a folder.")
    for table in filter(None, tables):
        check_not_replaced(table, target.path)
    folders = {one.image.path.parent for one in labels.instances}
    for name in EXPORTED_FOLDERS:
        if target.path / name in folders:
            raise LabelsError(f"{target.path / name} holds labelled images. Choose another folder.")


def _summary_tables(roster: Roster, measures: Measures, groups: list[str]) -> dict[str, Rows]:
    tables = {"images.csv": summaries.by_image(roster, measures)}
    if wells := summaries.well_columns(roster.labels):
        tables["wells.csv"] = summaries.by_columns(roster, measures, wells)
    if groups:
        tables["groups.csv"] = summaries.by_columns(roster, measures, groups)
    if tracks := summaries.tracks(roster):
        tables["tracks.csv"] = summaries.by_track(roster, tracks)
    return tables


def _write_tps(flat: Labels, target: ExportFolder) -> list[str]:
    """The points that `sliders.csv` counts. TPS needs each image's height, which the tables can do without."""
    objects = replace(flat, instances=tuple(filter(holds_object, flat.instances)))
    try:
        notes = target.write_labels("semilandmarks.tps", in_square_pixels(objects))
    except GaborPartsError as error:
        return [f"semilandmarks.tps is left out: {error.cause}"]
    return [f"semilandmarks.tps: {note}" for note in notes]
