"""The files and folders that a user names, as one run of images."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..errors import ImageError
from ..io.image_names import PathLike, absolute
from ..io.images import walk_images


class Inputs:
    """Each image once, in the order named.

    Folders are walked afresh on each pass, so a million names are never held at once.
    """

    def __init__(self, named: PathLike | Iterable[PathLike]) -> None:
        given = dict.fromkeys(map(absolute, [named] if isinstance(named, str | os.PathLike) else named))
        for path in given:
            if not path.exists():
                raise ImageError(f"There is no image or folder {path}.")
        self._folders = {path for path in given if path.is_dir()}
        self._named = [path for path in given if not self._folders or self._folders.isdisjoint(path.parents)]
        images = iter(self)
        if (first := next(images, None)) is None:
            where = ", ".join(map(str, self._named)) or "an empty list"
            raise ImageError(f"There are no PNG, JPEG, BMP, TIFF, OME-Zarr, CZI, ND2, LIF or video files in {where}.")
        self._first = first
        self._count = 1 + sum(1 for _ in images)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Path]:
        for named in self._named:
            yield from walk_images(named) if named in self._folders else [named]

    def common_folder(self) -> Path | None:
        """The innermost folder that holds them all, unless they are on several drives."""
        if len({path.anchor for path in self._named}) > 1:
            return None
        folders = (path if path in self._folders else path.parent for path in self._named)
        return Path(os.path.commonpath([self._first.parent, *folders]))


def relocated(path: Path, root: Path | None, folder: Path) -> Path:
    """The place under `folder` that `path` has under `root`."""
    return folder / (path.relative_to(root) if root else path.as_posix().replace(":", "").lstrip("/"))
