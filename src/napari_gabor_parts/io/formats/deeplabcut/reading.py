"""Reading DeepLabCut's CSV."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, takewhile, zip_longest
from pathlib import Path
from typing import Literal

from ....errors import LabelsError
from ....labels import Source
from ...images import SUFFIXES
from ...tables import column_key, from_text
from ..axes import Axes
from ..cells import VISIBILITY, fill_row, is_invisible
from ..draft import Draft
from ..source import THREE_D, LabelFile
from .scorer import Scorer

HEADINGS = ("scorer", "individuals", "bodyparts", "coords")
COORDS = ("x", "y", "likelihood")
TRAINING_PREFIX = "CollectedData"
"""Starts the name of a table of labels that people placed."""

_NETWORK = re.compile(r"(DLC|DeepCut)_.*shuffle|heatmap_tracker")
_Columns = dict[str, dict[str, dict[str, int]]]
"""The column of each individual's, landmark's x, y, likelihood and flag of visibility."""
_Kind = Literal["hand", "predicted", "checked at 1", "unknown"]


@dataclass
class _Settings:
    skeleton: list[list[str | int]] | None = None


def matches(file: LabelFile) -> bool:
    """A row of several x and y is enough, so that the lack of a heading can be named."""
    return _heading_column(file) is not None or any(keys.count("x") > 1 and "y" in keys for keys in file.head_keys)


def _heading_column(file: LabelFile) -> int | None:
    """The column that names the header rows, and below them the images."""
    columns = enumerate(zip_longest(*file.head_keys))
    return next((column for column, keys in columns if "bodyparts" in keys and "coords" in keys), None)


def read(file: LabelFile, draft: Draft) -> None:
    first = _heading_column(file) or 0
    rows = file.rows()
    header = _read_header(rows, first)
    columns = _columns(header)
    _drop_unique_parts(columns, draft)
    for parts in columns.values():
        draft.declare(parts)
    for line in draft.remembered(_skeleton, file.path.parent):
        if len(line) == 2 and set(map(str, line)) <= draft.names.keys():
            draft.link(*map(str, line))

    scorer = next((cell for cell in header.get("scorer", []) if cell and column_key(cell) != "scorer"), "")
    ours = Scorer.parse(scorer)
    draft.axes = Axes(upright=ours.upright, sure=True) if ours else Axes(upright=True)
    video = ours.video if ours and ours.video and draft.pictures.find(ours.video) else ""
    unheaded = [column for column, cell in enumerate(header["coords"]) if not cell]
    for row in rows:
        row = fill_row(row, len(header["coords"]))
        if (key := column_key(row[first])) in header:
            if key != "scorer" and row != header[key]:
                raise LabelsError("the header comes again with other columns. Keep each table in its own file.")
            continue
        with draft.record():
            image = _image(row, first, unheaded)
            frame = file.whole_number(image) if re.fullmatch(r"\d+(\.0*)?", image) else None
            if frame is None:
                image = draft.pictures.named_in(file.path, image)
            else:
                video = video or draft.pictures.of_file(file.path, ours.video if ours else "")
                image = video
            kind = _kind_of_table(file.path, scorer, frame is not None)
            if not _read_row(row, columns, (image, frame), kind, file, draft):
                draft.notes["rows with no points are left out"] += 1


def _read_header(rows: Iterator[list[str]], first: int) -> dict[str, list[str]]:
    header: dict[str, list[str]] = {}
    for row in rows:
        if row[first:] and (key := column_key(row[first])) in HEADINGS:
            header[key] = row
            if {"bodyparts", "coords"} <= header.keys():
                width = max(map(len, header.values()))
                return {key: fill_row(row, width) for key, row in header.items()}
    raise LabelsError("a table with x and y under each landmark needs header rows named 'bodyparts' and 'coords'.")


def _kind_of_table(path: Path, scorer: str, has_frames: bool) -> _Kind:
    """Training labels keep the likelihood of predictions that people refined, and predictions may lose theirs."""
    if (ours := Scorer.parse(scorer)) and ours.checked:
        return "checked at 1"
    if path.name.casefold().startswith(TRAINING_PREFIX.casefold()) and not ours:
        return "hand"
    is_from_network = has_frames or _NETWORK.match(scorer) or path.name.startswith("machinelabels")
    return "predicted" if is_from_network else "unknown"


def _read_row(
    row: list[str], columns: _Columns, picture: tuple[str, int | None], kind: _Kind, file: LabelFile, draft: Draft
) -> bool:
    """Add the row's animals, and say whether it has any."""
    objects = len(draft.entries)
    for individual, parts in columns.items():
        entry = None
        for part, places in parts.items():
            x, y, likelihood = (file.number(row[places[key]]) if key in places else math.nan for key in COORDS)
            is_flagged = VISIBILITY[0] in places and is_invisible(row[places[VISIBILITY[0]]])
            if is_flagged or draft.is_missing(x, y) or (x == y == 0 and likelihood <= 0):
                continue
            entry = entry or draft.add(picture[0], individual or None, picture[1])
            is_checked = kind == "checked at 1" and likelihood == 1
            if kind == "hand" or is_checked or (kind == "unknown" and "likelihood" not in places):
                draft.place(entry, part, x, y)
            else:
                draft.place(entry, part, x, y, Source.PREDICTED, likelihood)
    return len(draft.entries) > objects


def _image(row: list[str], first: int, unheaded: list[int]) -> str:
    """The newer index spreads a path over three columns, of which only the first has a heading."""
    if row[first].lower().endswith(SUFFIXES):
        return row[first]
    rest = list(takewhile(unheaded.__contains__, count(first + 1)))
    if row[first].casefold() == "labeled-data":
        rest = sorted(unheaded, key=lambda column: abs(column - first))[:2]
    cells = sorted((row[column] for column in rest), key=lambda cell: cell.lower().endswith(SUFFIXES))
    return "/".join(filter(None, [row[first], *cells]))


def _columns(header: dict[str, list[str]]) -> _Columns:
    coords = [VISIBILITY[0] if cell.lower() in VISIBILITY else cell.lower() for cell in header["coords"]]
    if "z" in coords:
        raise LabelsError(THREE_D)
    parts, individuals = (fill_row(header.get(key, []), len(coords)) for key in ("bodyparts", "individuals"))
    columns: _Columns = {}
    individual = part = ""
    for column, coord in enumerate(coords):
        if coord in COORDS or coord == VISIBILITY[0]:
            # Merged cells keep their text only in the first column.
            individual = from_text(individuals[column]) or individual
            part = from_text(parts[column]) or part
            if columns.setdefault(individual, {}).setdefault(part, {}).setdefault(coord, column) != column:
                raise LabelsError(f"body part '{part}' has two columns for {coord}.")
    if not columns:
        raise LabelsError("no column is headed x or y.")
    if lacking := [part for one in columns.values() for part, has in one.items() if not {"x", "y"} <= has.keys()]:
        raise LabelsError(f"body part '{lacking[0]}' needs a column for x and one for y.")
    return columns


def _drop_unique_parts(columns: _Columns, draft: Draft) -> None:
    """Under "single" come points of the scene, such as the arena's corners. They belong to no animal."""
    of_animals = {part for individual, parts in columns.items() if individual != "single" for part in parts}
    if "single" in columns and of_animals and of_animals.isdisjoint(columns["single"]):
        unique = columns.pop("single")
        draft.notes[f"unique body parts belong to no animal and are left out: {', '.join(unique)}"] = 0


def _skeleton(folder: Path) -> list[list[str | int]]:
    """The lines that the project's settings draw, for a table in one of its folders of labelled frames."""
    settings = folder.parent.parent / "config.yaml"
    if folder.parent.name != "labeled-data" or not settings.is_file():
        return []
    try:
        with (file := LabelFile(settings)).blamed():
            return file.yaml(_Settings).skeleton or []
    except LabelsError:
        return []  # The labels are whole without it.
