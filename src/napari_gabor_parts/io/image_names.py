"""From the name of an image in a label file to the image, and back."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from pathlib import Path

from ..errors import LabelsError, Remedy
from .images.folders import ZARR_MARKERS, walk_images

PathLike = str | os.PathLike[str]

MAX_IMAGES_SEARCHED = 1_000_000
IMAGE_FOLDERS = frozenset(
    ("image", "images", "img", "imgs", "jpegimages", "photo", "photos", "photographs", "pics", "pictures")
)
"""Names that people give to a folder of any images."""


def absolute(path: PathLike) -> Path:
    """The absolute path, with its links kept, so that an image keeps the name by which the user knows it."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def name_in(folder: Path, image: Path) -> str:
    """How a file in `folder` names `image`: relative if the two may move together, with forward slashes."""
    if image.is_relative_to(folder):
        name = image.relative_to(folder).as_posix()
        # A leading "./" keeps a name such as "=1.png" from being a formula, and it is still a path.
        return f"./{name}" if re.match(r"['=+\-@\s]", name) else name
    folder = folder.resolve()  # ".." climbs from where a linked folder really is
    if image.parts[:2] == folder.parts[:2]:
        return Path(os.path.relpath(image, folder)).as_posix()
    return image.as_posix()


def find_images(
    names: Iterable[str], folder: Path, images: Path | None = None, *, search: bool = True
) -> dict[str, Path]:
    """`ImageFinder.find_all`, for a label file in `folder`."""
    return ImageFinder(folder, images, search=search).find_all(names)


class ImageFinder:
    """Finds named images under `images`, or else under the label file's `folder`.

    A name is tried as a path, then (if `search`) by its last parts in any letter case. It never matches a namesake
    whose folders say that it shows something else.
    """

    def __init__(self, folder: Path, images: Path | None = None, *, search: bool = True) -> None:
        self._folder = folder
        self._images = images
        self._trees = [_Tree(root) for root in (images, folder) if root is not None]
        self._search = search

    def find(self, name: str) -> Path | None:
        """The image, if it is there."""
        for tree in self._trees:
            if is_image_path(stated := _join(tree.root, name)):
                return stated
            if self._search and (match := tree.search(name)):
                return match
        return None

    def find_all(self, names: Iterable[str]) -> dict[str, Path]:
        """Each name's image. One that is not found keeps the path that it states, so its labels survive."""
        matches = {name: self.find(name) for name in names}
        found = {name: _join(self._folder, name) for name in matches}
        moved = {}
        for name, match in matches.items():
            if match and match in (found[name], self._images and _join(self._images, name)):
                found[name] = match
            elif match:
                moved[name] = match

        named_folders = {folder for name in matches for folder in _telling_folders(name)[-1:]} if moved else set()
        owners = {path: name for name, path in found.items() if name not in moved}
        for name, path in moved.items():
            own = _telling_folders(name)
            if own and folded(path.parent.name) in named_folders.difference(own):
                continue  # The file itself knows that folder as the home of other images.
            owner = owners.setdefault(path, name)
            if _agree(own, _telling_folders(owner)):
                found[name] = path
            elif owner in moved:
                raise LabelsError(
                    f"'{owner}' and '{name}' both match {path}. Put each in the folder that the file names."
                )
        return found


class _Tree:
    """The files under a folder, listed only when a name does not lead straight to its image."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._subtrees = {root: self}
        self._by_folder: dict[tuple[str, ...], dict[str, list[Path]]] = {}

    def search(self, name: str) -> Path | None:
        # An image that has left its own folder is not the one of that name in the next folder.
        home = _join(self.root, name).parent
        is_here = home.is_relative_to(self.root) and os.path.isdir(home)  # noqa: PTH112
        tree = self._subtrees.setdefault(home, _Tree(home)) if is_here else self
        closest = tree._closest(folded_parts(name))
        best = list(islice((path for path in closest if may_show(name, path, self.root)), 2))
        if len(best) > 1:
            raise LabelsError(
                f"'{name}' could be {best[0]} or {best[1]}.", Remedy("images", "Say which folder with {}.")
            )
        return best[0] if best else None

    def _closest(self, parts: tuple[str, ...]) -> list[Path]:
        """The images whose paths end in the most of these parts. Namesakes are sorted by folder only once."""
        best = self._by_name.get(parts[-1], []) if parts else []
        for depth in range(1, len(parts)):
            if len(best) < 2:
                break
            if (tail := parts[-depth:]) not in self._by_folder:
                self._by_folder[tail] = defaultdict(list)
                for path in best:
                    self._by_folder[tail][folded(path.parts[max(len(path.parts) - depth - 1, 0)])].append(path)
            if parts[-depth - 1] not in self._by_folder[tail]:
                break
            best = self._by_folder[tail][parts[-depth - 1]]
        return best

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        """Each image under its name and, for files that leave the suffix out, under its stem."""
        index = defaultdict(list)
        paths = walk_images(self.root)
        for path in islice(paths, MAX_IMAGES_SEARCHED):
            for key in {path.name, path.stem}:
                index[folded(key)].append(path)
        # Half a listing could hide a second candidate.
        return {} if next(paths, None) else index


def _join(root: Path, name: str) -> Path:
    name = name.replace("\\", "/")
    return absolute((root.resolve() if name.startswith("../") else root) / name)


def is_image_path(path: Path) -> bool:
    """Whether there is a file at `path`, or a Zarr folder. A name too long for the system is neither."""
    return os.path.isfile(path) or any(os.path.isfile(path / name) for name in ZARR_MARKERS)  # noqa: PTH113


def folded(name: str) -> str:
    """The same for names that differ only in letter case or in how their accents are encoded."""
    return unicodedata.normalize("NFKC", name).casefold()


def folded_parts(name: str) -> tuple[str, ...]:
    """The folders and the file in a path with either kind of slash."""
    return tuple(part for part in re.split(r"[/\\]", folded(name)) if part not in ("", ".", ".."))


def may_show(name: str, path: Path, root: Path) -> bool:
    """Whether a namesake found under `root` can be the named image, to judge by the folders of both.

    The folders below `root` must agree with the name's. `root` itself may have been renamed, but not from day1
    to day2.
    """
    stated = _telling_folders(name)
    if not _agree(stated, _telling_folders(path.relative_to(root).as_posix())):
        return False
    pairs = zip(reversed(stated), reversed(_telling_folders(path.as_posix())), strict=False)
    difference = next((pair for pair in pairs if pair[0] != pair[1]), None)
    return not (difference and differ_by_number(*difference))


def differ_by_number(first: str, other: str) -> bool:
    """Whether two names are of one numbered series, as day1 and day2 are."""
    return first != other and re.sub(r"\d+", "0", first) == re.sub(r"\d+", "0", other)


def _telling_folders(name: str) -> list[str]:
    """The folders in a path, without those that say nothing of which images they hold."""
    return [part for part in folded_parts(name)[:-1] if part not in IMAGE_FOLDERS and not part.endswith(":")]


def _agree(folders: list[str], others: list[str]) -> bool:
    """Whether two paths end in the same folders, as far as both give them."""
    return all(first == other for first, other in zip(reversed(folders), reversed(others), strict=False))
