"""The folder of an export. It never mixes two exports, and nothing that a person made or edited is lost unasked."""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import LabelsError
from ..io.images import short_name
from ..io.images.folders import EXPORTED_FOLDERS, EXPORTED_HASHES, EXPORTED_PICTURES
from ..io.label_files import write_labels
from ..io.provenance import OVERWRITE, is_replaceable, sign, unsign
from ..io.tables import write_table
from ..labels import Labels

TABLES = (
    *("coordinates.csv", "measurements.csv", "procrustes.csv", "shape_space.csv", "sliders.csv", "semilandmarks.tps"),
    *("images.csv", "wells.csv", "groups.csv", "tracks.csv", "crops.csv"),
)


@dataclass(frozen=True)
class ExportFolder:
    """Writes the files of one export under hidden names, and gives them their own only when all are done."""

    path: Path
    _drafts: dict[Path, Path] = field(default_factory=dict)

    @contextmanager
    def renewing(self, wanted: Collection[str], notes: list[str], *, overwrite: bool) -> Iterator[None]:
        """Replace the last export by the `wanted` tables and picture folders, unless writing them fails."""
        self._last_export(wanted, overwrite)  # to refuse before the slow work, and not only after it
        try:
            yield
            old, kept = self._last_export(wanted, overwrite)
            self._exchange(old)
        finally:
            for draft in self._drafts.values():
                draft.unlink(missing_ok=True)
                unsign(draft)
        if kept:
            notes.append(f"files such as {min(kept)} are not of this export, and are left ({len(kept):,})")

    def write_table(self, name: str, rows: Iterable[Sequence[str]]) -> None:
        write_table(self._draft(self.path / name), rows)

    def write_labels(self, name: str, labels: Labels) -> list[str]:
        return write_labels(labels, self._draft(self.path / name))

    @contextmanager
    def picture(self, folder: str, number: int, image: Path) -> Iterator[tuple[Path, str]]:
        """Yield where to write a numbered picture that is made from `image`, and the name that tables give it."""
        stem = re.sub(r"[^\w.-]", "_", short_name(image, with_suffix=False))[:50]
        name = f"{folder}/{number:06}_{stem}.tif"
        draft = self._draft(self.path / name)
        yield draft, name
        with self._draft(self.path / EXPORTED_HASHES).open("a", encoding="utf-8") as hashes:
            print(_record(draft, name), file=hashes)

    def _draft(self, path: Path) -> Path:
        if path not in self._drafts:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._drafts[path] = _hidden(path, "new")
            self._drafts[path].unlink(missing_ok=True)  # of a run that was killed
        return self._drafts[path]

    def _last_export(self, wanted: Collection[str], overwrite: bool) -> tuple[set[Path], set[Path]]:
        """The files to remove, and those to leave, which a person made or edited. Raise if one is in the way."""
        hashes = self.path / EXPORTED_HASHES
        signed = set(hashes.read_text(encoding="utf-8", errors="replace").splitlines()) if hashes.is_file() else set()
        tables = [self.path / name for name in TABLES if (self.path / name).exists()]
        pictures = [path for name in EXPORTED_FOLDERS for path in self.path.glob(f"{name}/{EXPORTED_PICTURES}")]
        others = [path for path in tables if not is_replaceable(path)]
        others += [path for path in pictures if _record(path, f"{path.parent.name}/{path.name}") not in signed]
        in_the_way = [path for path in others if path.relative_to(self.path).parts[0] in wanted]
        if in_the_way and not overwrite:
            raise LabelsError(
                f"{in_the_way[0]} exists, and is not just as an export wrote it. Choose another folder.",
                OVERWRITE,
            )
        kept = set(others) - set(in_the_way)
        return {*tables, *pictures, *self.path.glob(EXPORTED_HASHES)} - kept, kept

    def _exchange(self, old: set[Path]) -> None:
        """Every move can be undone, for Windows refuses to move a table that is open in a spreadsheet."""
        new = {path: draft for path, draft in self._drafts.items() if draft.exists()}
        moves = [(path, _hidden(path, "old")) for path in old] + [(draft, path) for path, draft in new.items()]
        with ExitStack() as undo:
            for source, target in moves:
                source.replace(target)
                undo.callback(target.replace, source)
            undo.pop_all()
        for path in old:
            _hidden(path, "old").unlink()
            unsign(path)
        for path in new:
            if path.name in TABLES:
                sign(path)


def _hidden(path: Path, state: str) -> Path:
    return path.with_name(f".{state}.{path.name}")


def _record(picture: Path, name: str) -> str:
    with picture.open("rb") as stream:
        return f"{hashlib.file_digest(stream, 'sha256').hexdigest()}  {name}"
