"""Following a project's folder when it is renamed while it is open."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from ...labels import ImageRef, Instance


@dataclass(frozen=True)
class Move:
    """Everything under the `old` folder is now under the `new` one."""

    old: Path
    new: Path

    def __post_init__(self) -> None:
        # Remembered, since the steps of undo share nearly all their objects and must go on doing so.
        object.__setattr__(self, "image", cache(self.image))
        object.__setattr__(self, "instance", cache(self.instance))

    def path(self, path: Path) -> Path:
        return self.new / path.relative_to(self.old) if path.is_relative_to(self.old) else path

    def image(self, image: ImageRef) -> ImageRef:
        return ImageRef(self.path(image.path), image.frame)

    def instance(self, instance: Instance) -> Instance:
        return replace(instance, image=self.image(instance.image))

    def objects(self, objects: Iterable[Instance]) -> tuple[Instance, ...]:
        return tuple(map(self.instance, objects))


class FolderTracker:
    """Knows a folder, and those above it, by their identity on disk, which a new name does not change."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._identities = {one: _identity(one) for one in (folder, *folder.parents)}

    def move(self) -> Move | None:
        """How the folder has been renamed. None if it has not, or cannot be found."""
        if _identity(self._folder) == self._identities[self._folder]:
            return None
        for old, identity in reversed(self._identities.items()):
            if identity is not None and _identity(old) != identity:
                with suppress(OSError):
                    return next((Move(old, one) for one in old.parent.iterdir() if _identity(one) == identity), None)
        return None


def _identity(folder: Path) -> tuple[int, int] | None:
    try:
        status = folder.stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else None  # Some network drives number nothing.
