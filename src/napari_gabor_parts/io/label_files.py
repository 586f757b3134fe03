"""Reading and writing labels in any of the `formats`."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from ..errors import ImageError, LabelsError, SettingsError
from ..labels import Labels
from ..settings import MODEL_SUFFIX
from . import formats
from .atomic import replacing
from .formats.assembly import assemble, drop_unusable
from .formats.deeplabcut import TRAINING_PREFIX
from .formats.draft import Draft, NotLabels, Orientation, YAxis
from .formats.labelled_images import LabelledImages
from .formats.placing import place_on_images
from .formats.shapes import read_pixel_boxes_as_points
from .formats.target import Target, fit_to_format
from .image_names import PathLike, absolute
from .images import SUFFIXES
from .input_file import InputFile
from .provenance import SAVED, Manifest

_FOLDER_SUFFIXES = (".tps", *(suffix for format in formats.PER_IMAGE for suffix in format.suffixes))
_PROJECT_SUFFIXES = (".yaml", ".yml")
_FAULTS_NAMED = 20


@dataclass(frozen=True)
class Imported:
    """Labels, and `notes` on whatever in their file was left out, assumed or not found."""

    labels: Labels
    notes: tuple[str, ...]


def read_labels(
    path: PathLike,
    *,
    images: PathLike | None = None,
    y_axis: YAxis | None = None,
    orientation: Orientation | None = None,
    image_column: str | None = None,
    format: str | None = None,
    skip_bad: bool = False,
    need_images: bool = True,
) -> Labels:
    """Read landmarks, curves or boxes. Whatever is left out, assumed or not found is given as a warning.

    Parameters
    ----------
    path : path
        A label file, a folder of them, or a DeepLabCut project.
    images : path, optional
        The folder of the images, if they are not beside the file or in its sub-folders. For a file that
        does not name its image, it may be the image itself.
    y_axis : "up" or "down", optional
        Which way y runs, for a file that cannot say. A wide CSV needs it.
    orientation : "upright" or "stored", optional
        Whether images with an EXIF or rotation tag were labelled as the tag rotates them, for a file that cannot say.
    image_column : str, optional
        The heading of a wide CSV's column that names the images, where several might.
    format : str, optional
        A name from `formats.FORMATS`. By default the file's content tells.
    skip_bad : bool
        Whether to leave out a faulty record or file, with a warning, and read the rest.
    need_images : bool
        Where y runs up, as in TPS, a row is the image's height less y. If False, a missing image has the height 0,
        which keeps every size, angle and shape, but is no use for training.

    Returns
    -------
    Labels
        With points as (row, col) in pixels, whatever the file's convention.

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.synthetic import write_sample
    >>> print(gp.read_labels(write_sample("wings", 2)))
    images: 2, objects: 2, landmarks: 12, points: 24
    """
    imported = import_labels(
        path,
        images=images,
        y_axis=y_axis,
        orientation=orientation,
        image_column=image_column,
        format=format,
        skip_bad=skip_bad,
        need_images=need_images,
    )
    for note in imported.notes:
        warnings.warn(f"{Path(path).name}: {note}", stacklevel=2)
    return imported.labels


def import_labels(
    path: PathLike, *, images: PathLike | None = None, format: str | None = None, search: bool = True, **options: Any
) -> Imported:
    """`read_labels`, with the notes returned. Without `search`, images are looked for only at their stated paths."""
    path = absolute(path)
    _check_choice("y_axis", options.get("y_axis"), YAxis)
    _check_choice("orientation", options.get("orientation"), Orientation)
    if images is not None and not Path(images).exists():
        raise ImageError(f"{images}: there is no such folder of images.")
    if (suffix := path.suffix.lower()) in (MODEL_SUFFIX, *SUFFIXES):
        raise LabelsError(f"{path} {'is a model' if suffix == MODEL_SUFFIX else 'holds images'}, not labels.")
    if suffix in _PROJECT_SUFFIXES and path.is_file():  # the settings of DeepLabCut or YOLO stand for their folder
        path = path.parent
    folder = path if path.is_dir() else path.parent
    draft = Draft(LabelledImages(folder, absolute(images) if images else None, search=search), **options)
    if path.is_dir():
        _read_folder(path, format, draft)
    else:
        with (file := draft.open(path)).reading():
            formats.for_reading(file, format).read(file, draft)
    with draft.open(path).reading():  # opened again, so that these errors name no line
        drop_unusable(draft)
        paths = place_on_images(draft)
        read_pixel_boxes_as_points(draft)
        labels = assemble(draft, paths)
        if not labels.instances and draft.skipped:
            raise LabelsError(f"none of it can be read. {draft.skipped[0]}")
        if not (labels.instances or draft.declared or draft.is_ours):
            raise LabelsError("; ".join(["it holds no landmarks, curves or boxes", *draft.notes]) + ".")
    notes = [f"left out: {fault}" for fault in draft.skipped[:_FAULTS_NAMED]]
    if more := draft.skipped[_FAULTS_NAMED:]:
        notes.append(f"other faulty parts are left out too ({len(more):,})")
    notes += [f"{note} ({count:,})" if count else note for note, count in draft.notes.items()]
    return Imported(labels, tuple(notes))


def _read_folder(folder: Path, format: str | None, draft: Draft) -> None:
    """Read a DeepLabCut project, or else the label files in the folder or, if it has none, in its sub-folders."""
    draft.is_folder = True
    for depth in ("", "*/", "labeled-data/*/"):
        paths = sorted(folder.glob(f"{depth}{TRAINING_PREFIX}*.*"))
        # An HDF5 file with no CSV beside it is included, so that it is reported.
        tables = [path for path in paths if path.suffix in (".csv", ".h5")]
        if tables := [path for path in tables if path.suffix == ".csv" or path.with_suffix(".csv") not in tables]:
            _read_files(dict.fromkeys(tables), None, draft)
            return
    for deep in (False, True):
        found = dict(_label_files(folder, deep=deep))
        single = [path for path, kind in found.items() if kind in formats.PER_IMAGE]
        tps = [path for path, kind in found.items() if kind is formats.FORMATS["tps"]]
        # A TPS among the files of single images usually holds those same labels.
        chosen = max(single, tps, key=len)
        # A file of no known format is a damaged one if it has the suffix of the others, and an image.
        suffixes = {path.suffix.casefold() for path in chosen}
        unknown = [path for path, kind in found.items() if kind is None and path.suffix.casefold() in suffixes]
        chosen += [path for path in unknown if not draft.images.only and draft.images.find(draft.images.of_file(path))]
        others = sorted(found.keys() - chosen)
        others += _read_files({path: found[path] for path in sorted(chosen)}, format, draft)
        if draft.entries or draft.skipped:
            if others:
                draft.notes[f"files that do not label one image are left out, such as {others[0].name}"] = len(others)
            return
    raise LabelsError(f"{folder} has no files that each label one image. Name the label file itself.")


def _label_files(folder: Path, *, deep: bool) -> Iterator[tuple[Path, formats.Format | None]]:
    """The files with the suffix of a format of single images, and the format that each is in."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if deep and name[0] != "." and not name.endswith(".zarr")]
        for path in (Path(parent, name) for name in names if name.casefold().endswith(_FOLDER_SUFFIXES)):
            # YOLO marks an image with no objects by an empty file.
            if path.name[0] != "." and path.is_file() and path.stat().st_size:
                kind = None
                with suppress(LabelsError), (file := InputFile(path)).reading():
                    kind = formats.recognise(file)
                yield path, kind


def _read_files(files: dict[Path, formats.Format | None], format: str | None, draft: Draft) -> list[Path]:
    """Read each file, and return those that turn out not to be labels."""
    others = []
    for path, found in files.items():
        file = draft.open(path)
        try:
            with draft.record(), file.reading():
                (found if found and not format else formats.for_reading(file, format)).read(file, draft)
        except NotLabels:
            others.append(path)
    return others


def write_labels(
    labels: Labels, path: PathLike, *, format: str | None = None, y_axis: YAxis | None = None, overwrite: bool = False
) -> list[str]:
    """Write labels or results. A crash leaves the old file or the new one.

    Parameters
    ----------
    labels : Labels
    path : path
    format : str, optional
        A name from `formats.FORMATS`. By default the end of the file's name tells.
    y_axis : "up" or "down", optional
        Which way y is to run in a wide CSV. The default is up, as in MorphoJ and ml-morph.
    overwrite : bool
        Whether to replace a file other than one of predictions that this package wrote and nobody has changed.

    Returns
    -------
    list of str
        What the format could not hold, and what to know when loading the file elsewhere.

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.synthetic import write_sample
    >>> notes = gp.write_labels(gp.read_labels(write_sample("wings", 2)), "wings/wings.tps")
    >>> gp.read_labels("wings/wings.tps").instances[0].points.shape
    (12, 2)
    """
    return write_labels_as(SAVED, labels, absolute(path), format=format, y_axis=y_axis, overwrite=overwrite)


def write_labels_as(
    writer: str, labels: Labels, path: Path, *, format: str | None = None, y_axis: YAxis | None = None, overwrite: bool
) -> list[str]:
    """`write_labels` for the command `writer`, which replaces only its own files unasked."""
    path = absolute(path)
    _check_choice("y_axis", y_axis, YAxis)
    chosen = formats.for_writing(path, format)
    if any(path == image.path for image in labels.by_image()):
        raise LabelsError(f"{path} is one of the labelled images. Choose another name.")
    manifest = Manifest(path if chosen.writes_folder else path.parent, writer, overwrite=overwrite)
    # Predictions can be made again, and so may be replaced later. A person's work cannot.
    record = manifest.unsign if labels.checked_only().instances else manifest.sign
    with _writing(path, chosen):
        labels, notes = fit_to_format(labels, chosen.holds)
        files = _file_for_each_image(labels, path, chosen.suffixes[0]) if chosen.writes_folder else {path: labels}
    for file in files:
        manifest.check(file)
    assert chosen.write is not None
    for file, content in files.items():
        with _writing(file, chosen):
            with replacing(file, make_folder=True) as scratch:
                chosen.write(content, Target(scratch, y_axis, notes))
            record(file)
    return notes


@contextmanager
def _writing(path: Path, format: formats.Format) -> Iterator[None]:
    try:
        yield
    except ValueError as error:  # libraries also refuse a name that their format cannot store
        raise LabelsError(f"Cannot write {path} as {format.title}: {error}") from error
    except OSError as error:
        raise LabelsError(f"Cannot write {path}: {error.strerror or error}.") from error


def _file_for_each_image(labels: Labels, folder: Path, suffix: str) -> dict[Path, Labels]:
    files: dict[Path, Labels] = {}
    for image, instances in labels.by_image().items():
        file = folder / f"{image.path.stem}{suffix}"
        if len(instances) > 1 or image.frame is not None or file in files:
            raise LabelsError(f"{file.name} can hold only one object of one photograph, and {image} would add another.")
        files[file] = replace(labels, instances=tuple(instances))
    return files


def _check_choice(option: str, value: str | None, choices: object) -> None:
    if value not in (None, *get_args(choices)):
        raise SettingsError(f"{option} must be {' or '.join(map(repr, get_args(choices)))}, not {value!r}.")
