"""The folder of an export. It never mixes two exports, and nothing that a person made or edited is lost unasked."""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..errors import LabelsError
from ..io.atomic import replacing
from ..io.label_files import write_labels
from ..io.provenance import OVERWRITE, is_replaceable, sign, unsign
from ..io.tables import write_table
from ..labels import Labels

TABLES = (
    *("coordinates.csv", "measurements.csv", "procrustes.csv", "shape_space.csv", "sliders.csv", "semilandmarks.tps"),
    *("images.csv", "wells.csv", "groups.csv", "tracks.csv", "crops.csv"),
)
PICTURE_FOLDERS = ("crops", "objects")
# Pictures are too many to have a signature each, so their hashes share one file.
_HASHES = ".pictures.sha256"


@dataclass(frozen=True)
class ExportFolder:
    """Writes the files of one export, each with the proof that it did."""

    path: Path

    def clear(self, wanted: Collection[str], *, overwrite: bool) -> list[str]:
        """Remove the last export, to make room for the `wanted` tables and picture folders. Return notes."""
        hashes = self.path / _HASHES
        signed = set(hashes.read_text(encoding="utf-8", errors="replace").splitlines()) if hashes.is_file() else set()
        tables = [self.path / name for name in TABLES if (self.path / name).exists()]
        pictures = [path for name in PICTURE_FOLDERS for path in self.path.glob(f"{name}/{'[0-9]' * 6}_*.tif")]
        others = [path for path in tables if not is_replaceable(path)]
        others += [path for path in pictures if self._record(path) not in signed]
        in_the_way = [path for path in others if path.relative_to(self.path).parts[0] in wanted]
        if in_the_way and not overwrite:
            raise LabelsError(
                f"{in_the_way[0]} exists, and is not just as an export wrote it. Choose another folder.",
                OVERWRITE,
            )
        kept = set(others) - set(in_the_way)
        for path in {*tables, *pictures} - kept:
            path.unlink()
            unsign(path)
        hashes.unlink(missing_ok=True)
        return [f"files such as {min(kept)} are not of this export, and are left ({len(kept):,})"] if kept else []

    def write_table(self, name: str, rows: Iterable[Sequence[str]]) -> None:
        with replacing(self.path / name, make_folder=True) as scratch:
            write_table(scratch, rows)
        sign(self.path / name)

    def write_labels(self, name: str, labels: Labels) -> list[str]:
        notes = write_labels(labels, self.path / name)
        sign(self.path / name)
        return notes

    @contextmanager
    def picture(self, folder: str, number: int, image: Path) -> Iterator[Path]:
        """Yield the path at which to write a numbered picture that is made from `image`."""
        stem = re.sub(r"[^\w.-]", "_", image.stem)[:50]
        path = self.path / folder / f"{number:06}_{stem}.tif"
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield path
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        with (self.path / _HASHES).open("a", encoding="utf-8") as hashes:
            print(self._record(path), file=hashes)

    def _record(self, path: Path) -> str:
        with path.open("rb") as stream:
            return f"{hashlib.file_digest(stream, 'sha256').hexdigest()}  {path.relative_to(self.path).as_posix()}"
