"""Which of some images a row in a user's table is about. The files need not be at hand."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from ..errors import LabelsError
from .image_names import folded, folded_parts


class ImageIndex:
    """Images by name, in any letter case, with or without the suffix and the folders."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths = {os.path.realpath(path): path for path in paths}
        self._by_tail: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        for path in self._paths.values():
            *folders, name = folded_parts(str(path))
            for last in {name, folded(path.stem), folded(path.name.partition(".")[0])}:
                for depth in range(len(folders) + 1):
                    self._by_tail[(*folders[depth:], last)].append(path)

    def candidates(self, name: str, folder: Path) -> list[Path]:
        """The images that `name`, in a table that lies in `folder`, may stand for.

        A name with folders never stands for an image in a folder of another name.
        """
        parts = folded_parts(name)
        if not parts or "\0" in name:
            return []
        if stated := self._paths.get(os.path.realpath(folder / name.replace("\\", "/"))):
            return [stated]
        tails = (parts[start:] for start in range(max(len(parts) - 1, 1)))
        return next((self._by_tail[tail] for tail in tails if tail in self._by_tail), [])

    def find(self, name: str, folder: Path) -> Path | None:
        """The one image that `name` stands for, if any."""
        found = self.candidates(name, folder)
        if len(found) > 1:
            raise LabelsError(f"'{name}' could be {found[0]} or {found[1]}. Give its folder and its suffix too.")
        return found[0] if found else None
