"""Reading and writing labels in any of the `formats`."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from ..errors import ImageError, LabelsError, Remedy, SettingsError
from ..labels import Labels
from ..settings import MODEL_SUFFIX
from . import formats
from .atomic import replacing
from .formats.capacity import fit
from .formats.draft import Draft, YAxis
from .formats.placing import lay_on_images
from .formats.source import LabelFile
from .formats.target import Target
from .image_names import PathLike, absolute
from .images import SUFFIXES
from .provenance import check_replaceable, sign, unsign


@dataclass(frozen=True)
class Imported:
    """Labels, and `notes` on whatever in their file was left out, assumed or not found."""

    labels: Labels
    notes: tuple[str, ...]


def read_labels(
    path: PathLike, *, images: PathLike | None = None, y_axis: YAxis | None = None, format: str | None = None
) -> Labels:
    """Read landmarks or boxes. Whatever is left out, assumed or not found is given as a warning.

    Parameters
    ----------
    path : path
        A label file, or a folder of files that each label one image.
    images : path, optional
        The folder of the images, if they are not beside the file or in its sub-folders. For a file that
        does not name its image, it may be the image itself.
    y_axis : "up" or "down", optional
        Which way y runs, for a file that cannot say. A wide CSV needs it.
    format : str, optional
        A name from `formats.FORMATS`. By default the file's content tells.

    Returns
    -------
    Labels
        With points as (row, col) in pixels, whatever the file's convention.
    """
    imported = import_labels(path, images=images, y_axis=y_axis, format=format)
    for note in imported.notes:
        warnings.warn(f"{Path(path).name}: {note}", stacklevel=2)
    return imported.labels


def import_labels(
    path: PathLike,
    *,
    images: PathLike | None = None,
    y_axis: YAxis | None = None,
    format: str | None = None,
    search: bool = True,
) -> Imported:
    """`read_labels`, for an interface that shows the notes in its own way.

    Without `search`, an image that is not where the file says is not looked for elsewhere.
    """
    path = absolute(path)
    _check_y_axis(y_axis)
    if images is not None and not Path(images).exists():
        raise ImageError(f"{images}: there is no such folder of images.")
    if (suffix := path.suffix.lower()) in (MODEL_SUFFIX, *SUFFIXES):
        raise LabelsError(f"{path} {'is a model' if suffix == MODEL_SUFFIX else 'holds pictures'}, not labels.")
    draft = Draft(y_axis)
    if path.is_dir():
        _read_folder(path, format, draft)
    else:
        _read_file(LabelFile(path), format, draft)
    with LabelFile(path).blamed():
        if not (draft.entries or draft.names or draft.is_ours):
            raise LabelsError("it holds no landmarks and no boxes.")
        folder = path if path.is_dir() else path.parent
        labels = lay_on_images(draft, folder, None if images is None else absolute(images), search=search)
    if len(draft.classes) > 1:
        draft.notes[f"objects of {len(draft.classes)} classes are read as one kind"] = 0
    notes = (f"{note} ({count:,})" if count else note for note, count in draft.notes.items())
    return Imported(labels, tuple(notes))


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
    """
    path = absolute(path)
    _check_y_axis(y_axis)
    chosen = formats.for_writing(path, format)
    assert chosen.write is not None
    if any(path == image.path for image in labels.by_image()):
        raise LabelsError(f"{path} is one of the labelled images. Choose another name.")
    if not overwrite:
        check_replaceable(path, Remedy("overwrite", "{} replaces it all the same."))
    record = sign if _can_be_made_again(labels) else unsign
    try:
        labels, notes = fit(labels, chosen.holds)
        with replacing(path, make_folder=True) as scratch:
            chosen.write(labels, Target(scratch, y_axis, notes))
        record(path)
    except ValueError as error:  # libraries also refuse a name that their format cannot spell
        raise LabelsError(f"Cannot write {path} as {chosen.title}: {error}") from error
    except OSError as error:  # which would name the scratch file
        raise LabelsError(f"Cannot write {path}: {error.strerror or error}.") from error
    return notes


def _can_be_made_again(labels: Labels) -> bool:
    """Whether no person placed or checked any point or box, found an image empty, or gave an object their own data."""
    return not labels.checked_only().instances and not labels.column_names


def _check_y_axis(y_axis: str | None) -> None:
    if y_axis not in (None, *get_args(YAxis)):
        raise SettingsError(f"y_axis must be 'up' or 'down', not {y_axis!r}.")


def _read_file(file: LabelFile, format: str | None, draft: Draft) -> None:
    with file.blamed():
        formats.for_reading(file, format).read(file, draft)


def _read_folder(folder: Path, format: str | None, draft: Draft) -> None:
    suffixes = tuple(suffix for one in formats.FORMATS.values() if one.one_image for suffix in one.suffixes)
    others = []
    for path in sorted(folder.iterdir()):
        if path.name.casefold().endswith(suffixes) and not path.name.startswith(".") and path.is_file():
            with (file := LabelFile(path)).blamed():
                if (found := formats.recognise(file)) and found.one_image:
                    (formats.for_reading(file, format) if format else found).read(file, draft)
                else:
                    others.append(path.name)
    if others:
        draft.notes[f"files that do not label one image are left out, such as {others[0]}"] = len(others)
    if not draft.entries:
        raise LabelsError(f"{folder} has no files that each label one image. Name the label file itself.")
