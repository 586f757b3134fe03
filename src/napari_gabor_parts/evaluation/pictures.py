"""Which images are one picture. A focal stack is one, whichever of its planes are marked."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..io.images.sequences import focal_stacks
from ..labels import ImageRef
from ..settings import TrainSettings


class Picture(NamedTuple):
    """The images that name one picture, and its `planes` if those are to be searched in their place."""

    images: list[ImageRef]
    planes: range | None


def pictures_to_search(images: Iterable[ImageRef], trained: TrainSettings) -> Iterator[Picture]:
    """Each picture once, as a model with these settings reads it."""
    for path, of_file in _by_file(images).items():
        stacks = focal_stacks(path, channel=trained.channel, plane=trained.plane)
        for frames, named in _by_picture(of_file, stacks).items():
            yield Picture(named, frames if len(frames) > 1 and trained.plane is None else None)


def same_pictures(these: Iterable[ImageRef], those: Iterable[ImageRef]) -> Iterator[list[list[ImageRef]]]:
    """The names that each of two label files gives to one picture."""
    mine = _by_file(these)
    theirs = _by_file(those)
    for path in filter(theirs.__contains__, mine):
        is_one_frame = len({image.frame or 0 for image in (*mine[path], *theirs[path])}) == 1
        stacks = [] if is_one_frame else focal_stacks(path)
        own = _by_picture(mine[path], stacks)
        other = _by_picture(theirs[path], stacks)
        yield from ([own[frames], other[frames]] for frames in own if frames in other)


def _by_file(images: Iterable[ImageRef]) -> dict[Path, list[ImageRef]]:
    files: dict[Path, list[ImageRef]] = {}
    for image in images:
        files.setdefault(image.path.resolve(), []).append(image)
    return files


def _by_picture(images: Iterable[ImageRef], stacks: Sequence[range]) -> dict[range, list[ImageRef]]:
    """One file's images, by the frames of their picture."""
    pictures: dict[range, list[ImageRef]] = {}
    for image in images:
        frame = image.frame or 0
        frames = next((planes for planes in stacks if frame in planes), range(frame, frame + 1))
        pictures.setdefault(frames, []).append(image)
    return pictures
