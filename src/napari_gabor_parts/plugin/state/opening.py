"""Opening a project from a folder or a labels file, and importing other labels into it."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import GaborPartsError, ImageError, LabelsError, Remedy
from ...io.image_names import absolute
from ...io.images import header_if_any, left_out_note, list_images
from ...io.images.folders import PHOTO_SUFFIXES
from ...io.label_files import Imported, import_labels
from ...labels import ImageRef, Labels
from ...merging import merge_labels
from ...merging.landmarks import Matching
from .catalogue import Catalogue
from .document import Document
from .project import Project
from .storage import SUFFIX, AutosavedFile, is_ours

DEFAULT_NAME = "landmarks" + SUFFIX
_WHERE = Remedy("images", "Say where they are with {}.")


class Opened(NamedTuple):
    """A project, and notes for the user."""

    project: Project
    notes: list[str]


def read_path(
    path: Path, current: Project | None, *, landmarks: Matching | None = None, **options: Any
) -> Callable[[], Opened]:
    """Read a folder of images, or labels: a file or, given their `images`, a folder of files.

    One of our own files is edited in place. Any other is left as it is and merged: into the `current`
    project if it labels any of those images, or else into the project of its own folder.
    This is the slow part, for any thread. It returns the quick part, which alone changes `current`.
    `landmarks` is that of `merge_labels`, and the `options` are those of `import_labels`.
    """
    images = options.get("images") and absolute(options["images"])
    if path.is_dir() and not images:
        left_out: Counter[str] = Counter()
        project, notes = open_catalogue(_catalogue(path, left_out=left_out))
        return partial(Opened, project, [*notes, left_out_note(left_out)] if left_out else notes)
    if current is not None and path == current.file.path:
        return partial(Opened, current, [])
    in_place = is_ours(path) and not images and path.exists()
    if in_place and current is None:
        return partial(Opened, *_project_in(path))
    imported = _import_beside(path, options, None if current is None else current.catalogue.folder)
    files = {image.path for image in imported.labels.by_image()}
    if current is not None and not files.isdisjoint(image.path for image in current.catalogue.images):
        return _merging(Opened(current, []), path, imported, landmarks)
    if in_place:
        return partial(Opened, *_project_in(path))
    if files and not _has_images(imported.labels):
        raise LabelsError(f"None of the images of {path.name} was found, such as {min(files).name}.", _WHERE)
    opened = open_catalogue(_catalogue(images or path.parent, imported.labels), besides=path)
    return partial(Opened, *_merging(opened, path, imported, landmarks)())


def _merging(opened: Opened, path: Path, imported: Imported, landmarks: Matching | None) -> Callable[[], Opened]:
    project = opened.project
    before = project.document
    base = project.file.common_base(path)
    merge = partial(_merge_import, path=path, imported=imported, base=base, landmarks=landmarks)
    prepared = merge(before)
    project.prepare(prepared[0])

    def finish() -> Opened:
        document, notes = prepared if project.document is before else merge(project.document)
        project.edit(document)
        return Opened(project, opened.notes + notes)

    return finish


def open_catalogue(catalogue: Catalogue, besides: Path | None = None) -> Opened:
    """Open the newest labels file in the catalogue's folder, or in the nearest folder above that labels its images.

    Failing that, start a new file from the labels in the sub-folders and from a plain `labels.csv`, which
    are read and never written.
    """
    folder = catalogue.folder
    if files := _labels_files([folder]) or _labels_above(folder):
        notes = [f"{older.name} is older, and was not opened. Open it to merge its labels." for older in files[1:]]
        project, said = _project_in(files[0], catalogue)
        return Opened(project, notes + said)
    sources = _labels_files({image.path.parent for image in catalogue.images})
    if (plain := folder / "labels.csv").is_file() and plain != besides:
        sources.append(plain)
    file = AutosavedFile(folder / DEFAULT_NAME)
    document = Document.of(file.read())
    notes = []
    for source in sources:
        try:
            imported = import_labels(source, search=not is_ours(source))
            document, said = _merge_import(document, source, imported, find_copies=False)
        except GaborPartsError as error:
            said = [f"{source.name} was not imported. {error.cause} Open it with 'Labels…'."]
        notes += said
    project = Project(catalogue, file, document)
    return Opened(project, notes + project.notes)


def _catalogue(folder: Path, labels: Labels | None = None, left_out: Counter[str] | None = None) -> Catalogue:
    catalogue = Catalogue(folder, map(ImageRef, list_images(folder, left_out)))
    catalogue.include(() if labels is None else labels.by_image())
    if not catalogue.images:
        advice = left_out_note(left_out) if left_out else "Choose another folder."
        raise ImageError(f"There are no images in {folder} or its sub-folders. {advice}")
    return catalogue


def _project_in(path: Path, catalogue: Catalogue | None = None) -> Opened:
    """The project of one of our own files: by default, with the images of its folder."""
    file = AutosavedFile(path)
    labels = _with_frames(file.read())
    project = Project(catalogue or _catalogue(path.parent, labels), file, Document.of(labels))
    return Opened(project, project.notes)


def _labels_files(folders: Iterable[Path]) -> list[Path]:
    """Our own labels files in these folders, newest first."""
    files = [path for folder in folders for path in folder.glob("*.[cC][sS][vV]") if is_ours(path)]
    return sorted(files, key=lambda path: (path.stat().st_mtime_ns, path), reverse=True)


def _labels_above(folder: Path) -> list[Path]:
    """The labels files in the nearest folder above that has any for the images in this one."""

    def labels_images_here(path: Path) -> bool:
        try:
            return any(image.path.is_relative_to(folder) for image in AutosavedFile(path).read().by_image())
        except (GaborPartsError, OSError):
            return False  # It lies outside the chosen folder, so its faults are no reason to stop.

    found = (list(filter(labels_images_here, _labels_files([parent]))) for parent in folder.parents)
    return next(filter(None, found), [])


def _import_beside(path: Path, options: Mapping[str, Any], open_folder: Path | None) -> Imported:
    """`import_labels` with these options. Images that are not with the file are looked for in the open folder."""
    if options.get("images") or open_folder is None:
        return import_labels(path, **options)
    try:
        imported = import_labels(path, **options)
        if _has_images(imported.labels):
            return imported
    except LabelsError:
        pass  # It may only have lacked the images' heights. Any other error is raised again below.
    return import_labels(path, **{**options, "images": open_folder})


def _has_images(labels: Labels) -> bool:
    """Whether any of the labelled images is where the labels say."""
    return any(image.path.exists() for image in labels.by_image())


def _merge_import(document: Document, path: Path, imported: Imported, **options: Any) -> tuple[Document, list[str]]:
    """The document with the labels merged in, and notes for the user. The `options` are those of `merge_labels`."""
    prefix = path.name.partition(".")[0]
    merged = merge_labels(document.labels(), _with_frames(imported.labels), prefix=prefix, **options)
    notes = [f"Imported {path.name} ({imported.labels}).", *imported.notes, *merged.notes]
    if count := len(merged.conflicts):
        notes.append(f"It disagrees with labels that are here ({count:,}). Those stay until you choose.")
    return document.with_labels(merged.labels, merged.conflicts), notes


def _with_frames(labels: Labels) -> Labels:
    """Move the labels that name a stack but no frame to its first frame."""
    images = labels.by_image()
    moved = {}
    for image in images:
        if image.frame is None and image.path.suffix.lower() not in PHOTO_SUFFIXES:
            header = header_if_any(image.path)
            if header and header.frames > 1 and ImageRef(image.path, 0) not in images:
                moved[image] = ImageRef(image.path, 0)
    instances = (replace(old, image=moved[old.image]) if old.image in moved else old for old in labels.instances)
    return replace(labels, instances=tuple(instances))
