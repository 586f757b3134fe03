"""The folder of an export. It never mixes two exports, and nothing that a person made or edited is lost unasked."""

import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ..io.images import short_name
from ..io.images.folders import EXPORTED_FOLDERS
from ..io.provenance import Manifest

TABLES = (
    *("coordinates.csv", "measurements.csv", "procrustes.csv", "shape_space.csv", "sliders.csv", "semilandmarks.tps"),
    *("images.csv", "wells.csv", "groups.csv", "tracks.csv", "crops.csv", "fourier.csv"),
)
_NUMBERED_IMAGES = f"{'[0-9]' * 6}_*.tif"


@dataclass(frozen=True)
class ExportFolder:
    """Writes the files of one export under hidden names, and gives them their own only when all are done."""

    path: Path
    _drafts: dict[Path, Path] = field(default_factory=dict)

    @contextmanager
    def renewing(self, wanted: Collection[str], notes: list[str], *, overwrite: bool) -> Iterator[None]:
        """Replace the last export by the `wanted` tables and image folders, unless writing them fails."""
        manifest = Manifest(self.path, "export", overwrite=overwrite)
        self._last_export(wanted, manifest)  # to refuse before the slow work, and not only after it
        try:
            yield
            old, kept = self._last_export(wanted, manifest)
            self._exchange(old, manifest)
        finally:
            for draft in self._drafts.values():
                draft.unlink(missing_ok=True)
        if kept:
            notes.append(f"files such as {min(kept)} are not of this export, and are left ({len(kept):,})")

    def draft(self, name: str) -> Path:
        """Where to write the file that is to have this name."""
        path = self.path / name
        if path not in self._drafts:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._drafts[path] = _hidden(path, "new")
            self._drafts[path].unlink(missing_ok=True)  # of a run that was killed
        return self._drafts[path]

    def _last_export(self, wanted: Collection[str], manifest: Manifest) -> tuple[set[Path], set[Path]]:
        """The files to remove, and those to leave, which a person made or edited. Raise if one is in the way."""
        names = sorted({*TABLES, *wanted}.difference(EXPORTED_FOLDERS))
        files = [self.path / name for name in names if (self.path / name).exists()]
        files += [path for name in EXPORTED_FOLDERS for path in self.path.glob(f"{name}/{_NUMBERED_IMAGES}")]
        kept = set()
        for path in files:
            if path.relative_to(self.path).parts[0] in wanted:
                manifest.check(path, "is not just as an export wrote it")
            elif not (path.is_file() and manifest.owns(path)):
                kept.add(path)
        return set(files) - kept, kept

    def _exchange(self, old: set[Path], manifest: Manifest) -> None:
        """Every move can be undone, for Windows refuses to move a table that is open in a spreadsheet."""
        new = {path: draft for path, draft in self._drafts.items() if draft.exists()}
        moves = [(path, _hidden(path, "old")) for path in old] + [(draft, path) for path, draft in new.items()]
        with ExitStack() as undo:
            for source, target in moves:
                source.replace(target)
                undo.callback(target.replace, source)
            undo.pop_all()
        for path in new:
            manifest.sign(path)
        for path in old:
            _hidden(path, "old").unlink()
            if path not in new:
                manifest.unsign(path)


def numbered_name(folder: str, number: int, image: Path) -> str:
    """The name of a crop or label image that is made from `image`."""
    stem = re.sub(r"[^\w.-]", "_", short_name(image, with_suffix=False))[:50]
    return f"{folder}/{number:06}_{stem}.tif"


def _hidden(path: Path, state: str) -> Path:
    return path.with_name(f".{state}.{path.name}")
