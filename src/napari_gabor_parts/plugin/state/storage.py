"""The files that every edit is written to: the labels, and a JSON file of what they have no place for."""

from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from ...errors import LabelsError
from ...io.atomic import replacing
from ...io.formats.native import Rewriter
from ...io.image_names import absolute, name_in
from ...io.label_files import import_labels
from ...labels import ImageRef, Labels, Landmarks

T = TypeVar("T")

SUFFIX = ".labels.csv"


def is_ours(path: Path) -> bool:
    """Whether the name marks a file that may be edited in place. Other files are only imported."""
    return path.name.lower().endswith(SUFFIX) and not path.name.startswith(".")


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def _base_path(branch: Path, trunk: Path) -> Path:
    return branch.with_name(f"{branch.name[: -len(SUFFIX)]}.from-{trunk.name[: -len(SUFFIX)]}.bak")


class AutosavedFile:
    """A labels file that is written atomically, with a backup, and never over someone else's changes.

    Beside `x.labels.csv`, `x.labels.csv.opened.bak` holds it as it was when it was opened. If it branched off
    from `y.labels.csv`, `x.from-y.bak` holds their common base, for a later merge.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._last_seen: bytes | None = None
        self._needs_backup = True
        self._rewriter = Rewriter()
        self._trunk: Path | None = None

    def read(self) -> Labels:
        """What the file holds; no labels if it does not exist yet."""
        self._last_seen = self._on_disk()
        if self._last_seen is None:
            return Labels(Landmarks(()))
        # Without a search, the labels of a deleted image cannot pass to another of the same name.
        return import_labels(self.path, search=False).labels

    def write(self, labels: Labels) -> None:
        """Save the labels. If someone else has changed the file, `path` first moves to a new name."""
        content = self.content(labels)
        on_disk = self._on_disk()
        base: bytes | None = content
        if on_disk is not None and on_disk != self._last_seen:
            self._trunk = self.path
            self.path = next(path for path in (self.sibling(f"-{n}{SUFFIX}") for n in count(2)) if not path.exists())
            base = self._last_seen
        elif on_disk is not None and self._needs_backup:
            write_atomically(self.path.with_name(self.path.name + ".opened.bak"), on_disk)
        write_atomically(self.path, content)
        if self._trunk is not None and base is not None:
            write_atomically(_base_path(self.path, self._trunk), base)
        self._trunk = None
        self._last_seen = content
        self._needs_backup = False

    def branch(self, path: Path) -> None:
        """Write to a new file from now on."""
        path.parent.mkdir(parents=True, exist_ok=True)
        self._trunk = self.path if path.parent == self.path.parent and self._on_disk() == self._last_seen else None
        self._last_seen = None
        self.path = path

    def common_base(self, other: Path) -> Labels | None:
        """The labels that this file and another beside it had when one branched off from the other, if one did."""
        if other.parent == self.path.parent and is_ours(other):
            for path in (_base_path(self.path, other), _base_path(other, self.path)):
                if path.is_file():
                    return import_labels(path, format="csv", search=False).labels
        return None

    def content(self, labels: Labels, folder: Path | None = None) -> bytes:
        """The bytes for this file, or for one in another `folder`. The rows of unchanged objects are cached."""
        try:
            return self._rewriter.content(labels, folder or self.path.parent)
        except UnicodeError as error:
            raise LabelsError(f"a name cannot be written as UTF-8 ({error})") from error

    def sibling(self, ending: str) -> Path:
        """The path with `ending` in place of `.labels.csv`."""
        return self.path.with_name(self.path.name[: -len(SUFFIX)] + ending)

    def _on_disk(self) -> bytes | None:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return None


class _Entry(BaseModel, Generic[T]):
    image: str
    frame: int | None = None
    has: T


class _Content(BaseModel, Generic[T]):
    version: Literal[1, 2]  # 2 lets a correction name a whole track
    images: list[_Entry[T]]


class Sidecar(Generic[T]):
    """A JSON file with an entry of one `kind`, a frozen dataclass, for each image that has something to record."""

    def __init__(self, kind: type[T]) -> None:
        self._entry = _Entry[kind]  # type: ignore[valid-type]
        self._content = _Content[kind]  # type: ignore[valid-type]
        self._lines: dict[tuple[Path, ImageRef], tuple[T, str]] = {}
        self._saved: object = None

    def read(self, path: Path) -> dict[ImageRef, T]:
        """The entries; none if there is no such file."""
        try:
            images = self._content.model_validate_json(path.read_bytes()).images
        except FileNotFoundError:
            images = []
        except ValidationError as error:
            cause = f"{path} is damaged, or from a newer release."
            raise LabelsError(f"{cause} Move it away to go on without it.") from error
        entries = {ImageRef(absolute(path.parent / entry.image), entry.frame): entry.has for entry in images}
        self._saved = (path, entries)
        return entries

    def content(self, entries: Mapping[ImageRef, T], folder: Path) -> bytes:
        """The bytes of a file in `folder`. The lines of unchanged entries are cached."""
        lines = {}
        for image, value in entries.items():
            known = self._lines.get((folder, image))
            if known is None or known[0] is not value:
                entry = self._entry(image=name_in(folder, image.path), frame=image.frame, has=value)
                known = (value, entry.model_dump_json(exclude_defaults=True))
            lines[folder, image] = known
        self._lines = lines
        return ('{"version": 2, "images": [\n' + ",\n".join(line for _, line in lines.values()) + "\n]}\n").encode()

    def write(self, path: Path, entries: Mapping[ImageRef, T]) -> None:
        """Save the entries if they have changed. An empty file is never created."""
        if self._saved != (path, entries) and (entries or path.exists()):
            write_atomically(path, self.content(entries, path.parent))
            self._saved = (path, entries)
