"""What an audit writes: its report, and its pairs as a table for R."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ...errors import LabelsError
from ...exports.configurations import with_semilandmarks
from ...io.atomic import replacing
from ...io.image_names import name_in
from ...io.images import Loader
from ...io.provenance import Manifest
from ...io.tables import as_number, as_text, write_table
from ...labels import Instance, Labels
from ...progress import Progress
from ...specimens import column_value
from ..report import details, write_page
from .result import AuditResult
from .sample import identity_of


class _Row(NamedTuple):
    """The cells that describe one digitisation."""

    specimen: str
    image: str
    frame: str
    group: str
    weight: str
    matched: str
    placed_by: str = "model"
    observer: str = ""
    session: str = ""


def write_files(result: AuditResult, folder: Path, load: Loader, progress: Progress) -> Path:
    """Write both, unless someone has edited the last ones. Returns the report's path."""
    report = folder / "report.html"
    pairs = folder / "pairs.csv"
    manifest = Manifest(folder, "audit")
    for path in (report, pairs):
        if not manifest.may_replace(path):
            raise LabelsError(f"{path} has been edited since the audit wrote it. Move or rename it first.")
    has_specimens = any(pair.blind for pair in result.pairs)
    shown = details(result.sample.evaluation, load, progress, scores=False) if has_specimens else {}
    write_page("audit/report.html", report, audit=result, **shown)
    manifest.sign(report)
    with replacing(pairs) as scratch:
        write_table(scratch, _pairs_table(result, folder))
    manifest.sign(pairs)
    return report


def _pairs_table(result: AuditResult, folder: Path) -> Iterator[list[str]]:
    """A row for each digitisation, with x and y of each landmark and semilandmark in pixels."""
    rows = list(_rows(result, folder))
    flat = with_semilandmarks(Labels(result.landmarks, tuple(replace(found, inferred=None) for _, found in rows)))
    yield [*_Row._fields, *(as_text(f"{name}_{axis}") for name in flat.landmarks.names for axis in "xy")]
    for (row, _), digitised in zip(rows, flat.instances, strict=True):
        coordinates = digitised.points[:, ::-1].ravel().tolist()
        yield [*map(as_text, row), *(as_number(value, "NA") for value in coordinates)]


def _rows(result: AuditResult, folder: Path) -> Iterator[tuple[_Row, Instance]]:
    """A digitisation that is in several pairs is listed once, and all its repeats share its specimen's number."""
    listed: dict[object, _Row] = {}
    numbers = map(str, count(1))
    weights = [*result.sample.weights.tolist(), *[None] * len(result.repeats)]
    for pair, weight in zip((*result.pairs, *result.repeats), weights, strict=True):
        kept = pair.kept
        matched = str(pair.matched).upper()
        if weight is not None or (row := listed.get(identity_of(kept))) is None:
            image = name_in(folder, kept.image.path)
            row = _Row(next(numbers), image, as_number(kept.image.frame), pair.group, as_number(weight), matched)
            if weight is None:
                observer, session = (column_value(kept, name) for name in ("observer", "session"))
                row = listed[identity_of(kept)] = row._replace(placed_by="hand", observer=observer, session=session)
            yield row, kept
        if pair.blind:
            row = row._replace(matched=matched, placed_by="hand", observer=pair.observer, session=str(pair.session))
            listed.setdefault(identity_of(pair.blind), row)
            yield row, pair.blind
