"""Reading someone else's labels, and merging them into a document."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...errors import LabelsError
from ...io.images import header_if_any
from ...io.images.folders import PHOTO_SUFFIXES
from ...io.label_files import Imported, import_labels
from ...labels import ImageRef, Labels
from ...merging import merge_labels
from ...merging.landmarks import Matching
from .document import Document


def import_beside(path: Path, options: Mapping[str, Any], open_folder: Path | None) -> Imported:
    """`import_labels` with these options. Images that are not with the file are looked for in the open folder."""
    if options.get("images") or open_folder is None:
        return import_labels(path, **options)
    try:
        imported = import_labels(path, **options)
        if has_images(imported.labels):
            return imported
    except LabelsError:
        pass  # It may only have needed the images' heights. Any other fault comes again below.
    return import_labels(path, **{**options, "images": open_folder})


def has_images(labels: Labels) -> bool:
    """Whether any of the labelled images is where the labels say."""
    return any(image.path.exists() for image in labels.by_image())


def merge_import(
    document: Document,
    path: Path,
    imported: Imported,
    base: Labels | None = None,
    landmarks: Matching | None = None,
    *,
    find_copies: bool = True,
) -> tuple[Document, list[str]]:
    """The document with the labels merged in, and notes for the user."""
    prefix = path.name.partition(".")[0]
    theirs = with_frames(imported.labels)
    merged = merge_labels(
        document.labels(), theirs, base=base, landmarks=landmarks, prefix=prefix, find_copies=find_copies
    )
    notes = [f"Imported {path.name} ({imported.labels}).", *imported.notes, *merged.notes]
    if merged.conflicts:
        notes.append(
            f"It disagrees with labels that are here ({len(merged.conflicts):,}). Those stay until you choose."
        )
    return document.with_labels(merged.labels, merged.conflicts), notes


def with_frames(labels: Labels) -> Labels:
    """Labels that name a stack but no frame are of its first, and are listed there."""
    images = labels.by_image()
    unsure = (one for one in images if one.frame is None and one.path.suffix.lower() not in PHOTO_SUFFIXES)
    first = {one: ImageRef(one.path, 0) for one in unsure if (info := header_if_any(one.path)) and info.frames > 1}
    moved = {old: new for old, new in first.items() if new not in images}
    instances = (replace(one, image=moved[one.image]) if one.image in moved else one for one in labels.instances)
    return replace(labels, instances=tuple(instances))
