"""A JSON file beside the labels, with one entry for each image that has something to record."""

from collections.abc import Mapping
from pathlib import Path
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from ...errors import LabelsError
from ...io.atomic import replacing
from ...io.image_names import absolute, name_in
from ...labels import ImageRef

T = TypeVar("T")


class _Entry(BaseModel, Generic[T]):
    image: str
    frame: int | None = None
    has: T


class _Content(BaseModel, Generic[T]):
    version: Literal[1, 2]  # 2 lets a correction name a whole track
    images: list[_Entry[T]]


class Sidecar(Generic[T]):
    """Reads and writes entries of one `kind`, a frozen dataclass. Only the entries that have changed cost time."""

    def __init__(self, kind: type[T]) -> None:
        self._entry = _Entry[kind]  # type: ignore[valid-type]
        self._content = _Content[kind]  # type: ignore[valid-type]
        self._lines: dict[tuple[Path, ImageRef], tuple[T, str]] = {}

    def read(self, path: Path) -> dict[ImageRef, T]:
        """Nothing, if there is no such file."""
        try:
            content = self._content.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return {}
        except ValidationError as error:
            raise LabelsError(
                f"{path} is damaged, or from a newer release. Move it away to go on without it."
            ) from error
        return {ImageRef(absolute(path.parent / one.image), one.frame): one.has for one in content.images}

    def prepare(self, folder: Path, entries: Mapping[ImageRef, T]) -> str:
        """The text of a file in `folder`."""
        lines = {}
        for image, value in entries.items():
            known = self._lines.get((folder, image))
            if known is None or known[0] is not value:
                entry = self._entry(image=name_in(folder, image.path), frame=image.frame, has=value)
                known = (value, entry.model_dump_json(exclude_defaults=True))
            lines[folder, image] = known
        self._lines = lines
        return '{"version": 2, "images": [\n' + ",\n".join(line for _, line in lines.values()) + "\n]}\n"

    def write(self, path: Path, entries: Mapping[ImageRef, T]) -> None:
        """No file is started for no entries."""
        if entries or path.exists():
            with replacing(path) as scratch:
                scratch.write_text(self.prepare(path.parent, entries), encoding="utf-8")
