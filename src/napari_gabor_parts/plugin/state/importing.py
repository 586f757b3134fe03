"""Reading someone else's labels, and merging them into a document."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ...errors import LabelsError
from ...io.formats.draft import YAxis
from ...io.images import header_if_any
from ...io.images.folders import PHOTO_SUFFIXES
from ...io.label_files import Imported, import_labels
from ...labels import ImageRef, Labels
from ...merging import Conflict, merge_labels
from ...merging.landmarks import Matching
from .document import Document


@dataclass(frozen=True)
class ImportOptions:
    """What a labels file cannot say of itself: the options of `read_labels`, and `landmarks` of `merge_labels`."""

    images: Path | None = None
    y_axis: YAxis | None = None
    landmarks: Matching | None = None
    skip_bad: bool = False

    def read(self, path: Path) -> Imported:
        return import_labels(path, images=self.images, y_axis=self.y_axis, skip_bad=self.skip_bad)


class Merge(NamedTuple):
    """A document with labels merged in, what that left in dispute, and notes for the user."""

    document: Document
    conflicts: tuple[Conflict, ...]
    notes: list[str]


def import_beside(path: Path, options: ImportOptions, open_folder: Path | None) -> Imported:
    """Images that are not with the file are looked for in the folder that is open."""
    if options.images is None and open_folder is not None:
        try:
            imported = options.read(path)
            if any(image.path.exists() for image in imported.labels.by_image()):
                return imported
        except LabelsError:
            pass  # It may only have needed the images' heights. Any other fault comes again below.
    return replace(options, images=options.images or open_folder).read(path)


def merge_import(
    document: Document, path: Path, imported: Imported, base: Labels | None, options: ImportOptions
) -> Merge:
    prefix = path.name.partition(".")[0]
    theirs = with_frames(imported.labels)
    merged = merge_labels(document.labels(), theirs, base=base, landmarks=options.landmarks, prefix=prefix)
    notes = [f"Imported {path.name} ({imported.labels}).", *imported.notes, *merged.notes]
    if merged.conflicts:
        notes.append(
            f"It disagrees with labels that are here ({len(merged.conflicts):,}). Those stay until you choose."
        )
    return Merge(document.with_labels(merged.labels), merged.conflicts, notes)


def with_frames(labels: Labels) -> Labels:
    """Labels that name a stack but no frame are of its first, and are listed there."""
    images = labels.by_image()
    unsure = (one for one in images if one.frame is None and one.path.suffix.lower() not in PHOTO_SUFFIXES)
    first = {one: ImageRef(one.path, 0) for one in unsure if (info := header_if_any(one.path)) and info.frames > 1}
    moved = {old: new for old, new in first.items() if new not in images}
    instances = (replace(one, image=moved[one.image]) if one.image in moved else one for one in labels.instances)
    return replace(labels, instances=tuple(instances))
