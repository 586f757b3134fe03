"""Which of another person's image files are copies of ours."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from ..io.stamps import content_hash, files_of
from ..labels import ImageRef, Labels


def with_our_paths(theirs: Labels, ours: Labels) -> tuple[Labels, int]:
    """Their labels, on our files where theirs are copies; and how many files those are.

    A copy has the same name and content. If one side came without any of its images, the name alone must do.
    """
    our_paths, their_paths = ({image.path for image in (*side.by_image(), *side.scales)} for side in (ours, theirs))
    if not their_paths - our_paths:
        return theirs, 0
    by_content = any(map(Path.exists, our_paths)) and any(map(Path.exists, their_paths))
    originals = _originals(their_paths - our_paths, our_paths - their_paths, by_content)
    # The copied folders may also hold images that only they have labelled.
    folders = {copy.parent: original.parent for copy, original in originals.items()}
    rest = {path for path in their_paths - our_paths - originals.keys() if path.parent in folders}
    originals |= _originals(rest, {folders[path.parent] / path.name for path in rest} - their_paths, by_content)
    return (_moved(theirs, originals) if originals else theirs), len(originals)


def _originals(copies: Collection[Path], candidates: Collection[Path], by_content: bool) -> dict[Path, Path]:
    """For each copy that is alike to just one candidate, that candidate."""
    names = {path.name for path in copies} & {path.name for path in candidates}
    keys = {path: _identity(path, by_content) for path in (*copies, *candidates) if path.name in names}
    counts = Counter(keys.values())
    originals = {keys[path]: path for path in candidates if keys.get(path) and counts[keys[path]] == 2}
    return {path: originals[keys[path]] for path in copies if keys.get(path) in originals}


def _identity(path: Path, by_content: bool) -> tuple[str, ...] | None:
    try:
        return (path.name, *map(content_hash, files_of(path) if by_content else ()))
    except OSError:
        return None


def _moved(labels: Labels, paths: Mapping[Path, Path]) -> Labels:
    def moved(image: ImageRef) -> ImageRef:
        return ImageRef(paths.get(image.path, image.path), image.frame)

    instances = tuple(replace(instance, image=moved(instance.image)) for instance in labels.instances)
    return Labels(labels.landmarks, instances, {moved(image): scale for image, scale in labels.scales.items()})
