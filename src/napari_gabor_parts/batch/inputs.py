"""The files and folders that a user names, as one run of images."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..errors import ImageError
from ..io.image_names import PathLike, absolute
from ..io.images import left_out_note, walk_images


class Inputs:
    """Each image once, in the order named.

    Folders are walked afresh on each pass, so a million names are never held at once. The `note` names the kinds of
    file that were left out, if any were.
    """

    def __init__(self, named: PathLike | Iterable[PathLike]) -> None:
        given = dict.fromkeys(map(absolute, [named] if isinstance(named, str | os.PathLike) else named))
        for path in given:
            if not path.exists():
                raise ImageError(f"There is no image or folder {path}.")
        self._folders = {path for path in given if path.is_dir()}
        self._named = [path for path in given if not self._folders or self._folders.isdisjoint(path.parents)]
        left_out: Counter[str] = Counter()
        images = self._walk(left_out)
        first = next(images, None)
        self._count = 1 + sum(1 for _ in images)
        self.note = left_out_note(left_out)
        if first is None:
            where = ", ".join(map(str, self._named)) or "an empty list"
            cause = f"There are no PNG, JPEG, BMP, TIFF, OME-Zarr, CZI, ND2, LIF or video files in {where}."
            raise ImageError(f"{cause} {self.note}".strip())
        self._first = first

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Path]:
        return self._walk(Counter())

    def _walk(self, left_out: Counter[str]) -> Iterator[Path]:
        for named in self._named:
            yield from walk_images(named, left_out) if named in self._folders else [named]

    def common_folder(self) -> Path | None:
        """The innermost folder that holds them all, unless they are on several drives."""
        if len({path.anchor for path in self._named}) > 1:
            return None
        folders = (path if path in self._folders else path.parent for path in self._named)
        return Path(os.path.commonpath([self._first.parent, *folders]))


def relocated(path: Path, root: Path | None, folder: Path) -> Path:
    """The place under `folder` that `path` has under `root`."""
    return folder / (path.relative_to(root) if root else path.as_posix().replace(":", "").lstrip("/"))
