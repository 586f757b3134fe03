"""From the name of an image in a label file or table to the image's path, and back."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache
from itertools import islice
from pathlib import Path

from ..errors import LabelsError, Remedy
from .images.folders import SUFFIXES, ZARR_MARKERS, walk_images

PathLike = str | os.PathLike[str]

MAX_IMAGES_SEARCHED = 1_000_000
# Folder names that say nothing about which images they hold.
IMAGE_FOLDERS = {"image", "images", "img", "imgs", "jpegimages", "photo", "photos", "photographs", "pics", "pictures"}


def absolute(path: PathLike) -> Path:
    """The absolute path, with links unresolved so that an image keeps the name by which the user knows it."""
    return Path(os.path.abspath(path))  # noqa: PTH100


@lru_cache(maxsize=1024)  # It is slow, and is asked for every object in a film.
def name_in(folder: Path, image: Path) -> str:
    """How a file in `folder` names `image`: relative if the two may move together, with forward slashes."""
    if image.is_relative_to(folder):
        name = image.relative_to(folder).as_posix()
        # A leading "./" keeps a spreadsheet from running a name such as "=1.png".
        return f"./{name}" if re.match(r"['=+\-@\s]", name) else name
    folder = folder.resolve()  # ".." starts from the target of a linked folder
    if image.parts[:2] == folder.parts[:2]:
        return Path(os.path.relpath(image, folder)).as_posix()
    return image.as_posix()


class ImageIndex:
    """Paths by name, in any letter case, with or without the suffix and the folders. The files need not exist."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths = list(dict.fromkeys(paths))
        self._by_folders = cache(self._group_by_folders)
        self.by_name: dict[str, list[Path]] = defaultdict(list)
        for path in self._paths:
            for name in {path.name, path.stem, path.stem.removesuffix(".ome")}:
                self.by_name[folded(name)].append(path)

    def closest(self, name: str) -> list[Path]:
        """The paths that end in the most parts of `name`."""
        *folders, last = _folded_parts(name) or [""]
        groups = self._by_folders(last)
        tails = (tuple(folders[start:]) for start in range(len(folders) + 1))
        return next((groups[tail] for tail in tails if tail in groups), [])

    def candidates(self, name: str, folder: Path) -> list[Path]:
        """The paths that `name`, in a table in `folder`, may stand for. A folder in the name must be the image's."""
        if "\0" not in name and (stated := self._real.get(os.path.realpath(_join(folder, name)))):
            return [stated]
        return [path for path in self.closest(name) if _agree(_folded_parts(name)[-2:-1], [folded(path.parent.name)])]

    @cached_property
    def _real(self) -> dict[str, Path]:
        return {os.path.realpath(path): path for path in self._paths}

    def _group_by_folders(self, name: str) -> dict[tuple[str, ...], list[Path]]:
        groups = defaultdict(list)
        for path in self.by_name.get(name, []):
            folders = _folded_parts(str(path.parent))
            for start in range(len(folders) + 1):
                groups[tuple(folders[start:])].append(path)
        return groups


class ImageFinder:
    """Finds images under `images`, or else under the label file's `folder`.

    A name is tried as a path, then (if `search`) by its last parts. day1/a.png never matches day2/a.png.
    """

    def __init__(self, folder: Path, images: PathLike | None = None, *, search: bool = True) -> None:
        self.folder = folder
        self.images = absolute(images) if images else None
        self.search = search
        self._index = cache(_index_tree)

    def find(self, name: str) -> Path | None:
        for root in filter(None, (self.images, self.folder)):
            if is_image_path(stated := _join(root, name)):
                return stated
            if not self.search:
                continue
            # If the stated folder exists, an image of this name in any other folder is a different image.
            is_here = stated.parent.is_relative_to(root) and os.path.isdir(stated.parent)  # noqa: PTH112
            closest = self._index(stated.parent if is_here else root).closest(name)
            best = list(islice((path for path in closest if folders_match(name, path, root)), 2))
            if len(best) > 1:
                remedy = Remedy("images", "Say which folder with {}.")
                raise LabelsError(f"'{name}' could be {best[0]} or {best[1]}.", remedy)
            if best:
                return best[0]
        return None

    def find_all(self, names: Iterable[str]) -> dict[str, Path]:
        """Each name's image. One that is not found keeps its stated path, so that its labels survive."""
        paths = {}
        moved = {}
        for name in dict.fromkeys(names):
            paths[name] = _join(self.folder, name)
            if (match := self.find(name)) and match == _join(self.images or self.folder, name):
                paths[name] = match
            elif match and match != paths[name]:
                moved[name] = match

        named_folders = {folder for name in paths for folder in _specific_folders(name)[-1:]} if moved else set()
        owners = {path: name for name, path in paths.items() if name not in moved}
        for name, path in moved.items():
            folders = _specific_folders(name)
            if folders and folded(path.parent.name) in named_folders.difference(folders):
                continue  # The file names that folder for other images.
            owner = owners.setdefault(path, name)
            if _agree(folders, _specific_folders(owner)):
                paths[name] = path
            elif owner in moved:
                raise LabelsError(f"'{owner}' and '{name}' both match {path}. Put each in its stated folder.")
        return paths


def _index_tree(root: Path) -> ImageIndex:
    """Empty past the limit, since half a listing could hide a second candidate."""
    paths = list(islice(walk_images(root), MAX_IMAGES_SEARCHED + 1))
    return ImageIndex(paths if len(paths) <= MAX_IMAGES_SEARCHED else [])


def _join(root: Path, name: str) -> Path:
    name = name.replace("\\", "/")
    return absolute((root.resolve() if name.startswith("../") else root) / name)


def is_image_path(path: Path) -> bool:
    """Whether there is a file at `path`, or a Zarr folder. Unlike `Path.is_file`, it accepts an overlong name."""
    return os.path.isfile(path) or any(os.path.isfile(path / name) for name in ZARR_MARKERS)  # noqa: PTH113


def is_file_name(name: str) -> bool:
    """Whether it ends in an image's suffix, perhaps with a frame, as clip.mp4#7 does."""
    return re.sub(r"#\d+$", "", name).lower().endswith(SUFFIXES)


def folded(name: str) -> str:
    """The same for names that differ only in letter case or in how their accents are encoded."""
    return unicodedata.normalize("NFKC", name).casefold()


def folders_match(name: str, path: Path, root: Path) -> bool:
    """Whether a name's folders agree with a path's below `root`. That may have been renamed, but not day1 to day2."""
    stated = _specific_folders(name)
    if not _agree(stated, _specific_folders(path.relative_to(root).as_posix())):
        return False
    pairs = zip(reversed(stated), reversed(_specific_folders(path.as_posix())), strict=False)
    difference = next((pair for pair in pairs if pair[0] != pair[1]), None)
    return not (difference and differ_by_number(*difference))


def differ_by_number(first: str, other: str) -> bool:
    return first != other and re.sub(r"\d+", "0", first) == re.sub(r"\d+", "0", other)


def _folded_parts(name: str) -> list[str]:
    return [part for part in re.split(r"[/\\]", folded(name)) if part not in ("", ".", "..")]


def _specific_folders(name: str) -> list[str]:
    return [part for part in _folded_parts(name)[:-1] if part not in IMAGE_FOLDERS and not part.endswith(":")]


def _agree(folders: list[str], others: list[str]) -> bool:
    """Whether two paths end in the same folders, as far as both give them."""
    return all(first == other for first, other in zip(reversed(folders), reversed(others), strict=False))
