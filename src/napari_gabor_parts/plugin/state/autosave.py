"""The file that every edit is written to."""

from itertools import count
from pathlib import Path

from ...errors import LabelsError
from ...io.atomic import replacing
from ...io.formats.native import Rewriter
from ...io.label_files import import_labels
from ...labels import Labels, Landmarks

SUFFIX = ".labels.csv"


def is_ours(path: Path) -> bool:
    """Whether the name marks a file that may be edited in place. Other files are only imported."""
    return path.name.lower().endswith(SUFFIX) and not path.name.startswith(".")


def _base_path(branch: Path, trunk: Path) -> Path:
    return branch.with_name(f"{branch.name[: -len(SUFFIX)]}.from-{trunk.name[: -len(SUFFIX)]}.bak")


class AutosavedFile:
    """A labels file that is written atomically, with a backup, and never over someone else's changes.

    Beside `x.labels.csv`, `x.labels.csv.opened.bak` holds it as it was when it was opened. If it branched off
    from `y.labels.csv`, `x.from-y.bak` holds what the two then had in common.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._last_seen: bytes | None = None
        self._untouched = True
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
        content = self.prepare(labels)
        on_disk = self._on_disk()
        if on_disk is not None and on_disk != self._last_seen:
            self._trunk = self.path
            self.path = self._unused_path()
            common = self._last_seen
        elif on_disk is None:
            common = content
        else:
            common = None
            if self._untouched:
                with replacing(self.path.with_name(self.path.name + ".opened.bak")) as scratch:
                    scratch.write_bytes(on_disk)
        with replacing(self.path) as scratch:
            scratch.write_bytes(content)
        if self._trunk is not None and common is not None:
            with replacing(_base_path(self.path, self._trunk)) as scratch:
                scratch.write_bytes(common)
        self._trunk = None
        self._last_seen = content
        self._untouched = False

    def branch(self, path: Path) -> "AutosavedFile":
        """A new file for the same labels."""
        path.parent.mkdir(parents=True, exist_ok=True)
        branch = AutosavedFile(path)
        branch._rewriter = self._rewriter
        if path.parent == self.path.parent and self._on_disk() == self._last_seen:
            branch._trunk = self.path
        return branch

    def common_base(self, other: Path) -> Labels | None:
        """The labels that this file and another beside it had when one branched off from the other, if one did."""
        if other.parent == self.path.parent and is_ours(other):
            for path in (_base_path(self.path, other), _base_path(other, self.path)):
                if path.is_file():
                    return import_labels(path, format="csv", search=False).labels
        return None

    def prepare(self, labels: Labels, folder: Path | None = None) -> bytes:
        """The content for this file, or for one in another `folder`. From then on, only edited objects cost time."""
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

    def _unused_path(self) -> Path:
        return next(path for path in (self.sibling(f"-{n}{SUFFIX}") for n in count(2)) if not path.exists())
