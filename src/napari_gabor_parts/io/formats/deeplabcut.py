"""DeepLabCut's CSV: a row for each image or frame, under three header rows, or four with several animals."""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, count, product, takewhile, zip_longest
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal
from urllib.parse import quote, unquote

import numpy as np

from ...errors import LabelsError
from ...labels import ImageRef, Instance, Labels, Source
from ..images import SUFFIXES
from ..tables import as_number, as_text, column_key, from_text, write_table
from .axes import Axes, as_shown, is_any_turned
from .capacity import likelihoods
from .cells import VISIBILITY, fill_row, is_invisible
from .draft import Draft
from .source import THREE_D, LabelFile
from .target import Target
from .validation import parse_yaml

HEADINGS = ("scorer", "individuals", "bodyparts", "coords")
COORDS = ("x", "y", "likelihood")
TRAINING_PREFIX = "CollectedData"
"""Starts the name of a table of labels that people placed."""

_NETWORK = re.compile(r"(DLC|DeepCut)_.*shuffle|heatmap_tracker")
_Columns = dict[str, dict[str, dict[str, int]]]
"""The column of each individual's, landmark's x, y, likelihood and flag of visibility."""
_Kind = Literal["hand", "predicted", "checked at 1", "unknown"]
_OURS = re.compile(r"gabor-parts(\+upright)?(\+checked)?(?:@(.+))?")
_Objects = Mapping[str, list[str]]
"""The cells of each object in one image, by its name."""

# Every identity has its columns in every row, so a table is refused if it exceeds both limits.
MAX_CELLS = 20_000_000
MAX_IDENTITIES_PER_ANIMAL = 10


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
    video = ours.video if ours and ours.video and draft.images.find(ours.video) else ""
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
                image = draft.images.named_in(file.path, image)
            else:
                video = video or draft.images.of_file(file.path, ours.video if ours else "")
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
    row: list[str], columns: _Columns, image: tuple[str, int | None], kind: _Kind, file: LabelFile, draft: Draft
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
            entry = entry or draft.add(image[0], individual or None, image[1])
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
    if lacking := [part for own in columns.values() for part, has in own.items() if not {"x", "y"} <= has.keys()]:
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
            return parse_yaml(file.text, _Settings).skeleton or []
    except LabelsError:
        return []  # The labels are whole without it.


@dataclass(frozen=True)
class Scorer:
    """That of a table that we write, as in ``gabor-parts+upright+checked@clip.mp4``: its only place for such facts."""

    upright: bool = False  # whether the points lie on images that a tag turns, as DeepLabCut sees them
    checked: bool = False  # whether a likelihood of 1 marks a point that a person placed or checked
    video: str = ""

    def __str__(self) -> str:
        video = self.video and f"@{quote(self.video, errors='replace')}"
        return "gabor-parts" + "+upright" * self.upright + "+checked" * self.checked + video

    @classmethod
    def parse(cls, text: str) -> "Scorer | None":
        """None for any other scorer."""
        ours = _OURS.fullmatch(text)
        return cls(bool(ours[1]), bool(ours[2]), unquote(ours[3] or "")) if ours else None


class TooManyIdentities(LabelsError):
    """The table would be huge and nearly empty."""


def write(labels: Labels, target: Target) -> None:
    """The frames of one video get a row each. Other labels get a likelihood only if any point is unchecked."""
    groups = labels.by_image()
    names = labels.landmarks.names
    is_film = len({image.path for image in groups}) == 1 and all(image.frame is not None for image in groups)
    if is_film and TRAINING_PREFIX not in target.path.name:
        with frame_table(target.path, names) as add:
            for image in sorted(groups, key=lambda image: image.frame or 0):
                add(image, groups[image])
        return

    sources = {animal.sources[index] for animal in labels.instances for index in animal.placed}
    has_likelihood = Source.PREDICTED in sources
    coords = COORDS if has_likelihood else COORDS[:2]
    counts = Counter(instance.name for instance in labels.instances)
    most = max(map(len, groups.values()), default=1)
    # A name is an animal only if it comes back in another photograph, or in another frame of its video.
    places = {(animal.name, animal.image.frame is None or animal.image.path) for animal in labels.instances}
    by_name = most > 1 and (len(groups) == 1 or len(places) < len(labels.instances))
    individuals = list(counts) if by_name else list(map(str, range(most)))
    _check_size(len(groups), len(individuals), most, names)
    if counts and list(counts) != individuals:
        target.notes.append("the names of objects are left out")
    scorer = Scorer(upright=is_any_turned(labels, target.headers), checked=has_likelihood and len(sources) > 1)
    absent = _absent(names, coords)

    def row(image: ImageRef) -> list[str]:
        objects = {animal.name: _cells(animal, target, coords) for animal in groups[image]}
        return [_index(image, target), *_row(objects, individuals, by_name, absent)]

    write_table(target.path, chain(_header_rows(individuals, names, coords, scorer), map(row, groups)))


@contextmanager
def frame_table(path: Path, names: Sequence[str]) -> Iterator[Callable[[ImageRef, Iterable[Instance]], None]]:
    """Yield a function that takes the objects in each frame of one video, in order.

    They wait on disk until all the columns are known. Then `path` is written, or `TooManyIdentities` is raised.
    """
    target = Target(path)
    identities: dict[str, None] = {}
    most = 0
    frames = 0
    is_checked = False
    video = None

    def add(image: ImageRef, instances: Iterable[Instance]) -> None:
        nonlocal most, frames, is_checked, video
        objects = {}
        for animal in instances:
            objects[animal.name] = _cells(animal, target, COORDS)
            is_checked |= any(animal.sources[index] is not Source.PREDICTED for index in animal.placed)
        identities.update(dict.fromkeys(objects))
        most = max(most, len(objects))
        frames = (image.frame or 0) + 1
        video = ImageRef(image.path)
        print(json.dumps([image.frame or 0, objects]), file=waiting)

    def rows(individuals: list[str], by_name: bool) -> Iterator[list[str]]:
        absent = _absent(names, COORDS)
        written = 0
        for frame, objects in map(json.loads, waiting):
            yield from ([str(skipped), *absent * len(individuals)] for skipped in range(written, frame))
            yield [str(frame), *_row(objects, individuals, by_name, absent)]
            written = frame + 1

    with TemporaryFile("w+", dir=path.parent) as waiting:
        yield add
        waiting.seek(0)
        # A lone animal that was lost and found again has several numbers, but is still one animal.
        by_name = most > 1 or not all(map(str.isdecimal, identities))
        individuals = list(identities) if by_name else ["0"]
        _check_size(frames, len(individuals), most, names)
        info = video and target.headers.if_any(video)
        scorer = Scorer(bool(info and info.orientation > 1), is_checked, target.name(video) if video else "")
        write_table(path, chain(_header_rows(individuals, names, COORDS, scorer), rows(individuals, by_name)))


def _check_size(rows: int, identities: int, most_at_once: int, names: Sequence[str]) -> None:
    cells = rows * identities * len(names) * len(COORDS)
    if cells > MAX_CELLS and identities > MAX_IDENTITIES_PER_ANIMAL * max(most_at_once, 1):
        raise TooManyIdentities(
            f"{identities:,} identities, of which at most {most_at_once:,} are seen at once, would make a nearly empty "
            f"DeepLabCut table beyond the limit of {MAX_CELLS:,} cells. Join the tracks, or write a .csv or .slp."
        )


def _header_rows(
    individuals: Sequence[str], names: Sequence[str], coords: Sequence[str], scorer: Scorer
) -> Iterator[list[str]]:
    """The rows above the data. A lone animal without a name needs none that names the individuals."""
    columns = list(product([str(scorer)], individuals, names, coords))
    for level, heading in enumerate(HEADINGS):
        if heading != "individuals" or list(individuals) != ["0"]:
            yield [heading, *(as_text(column[level]) for column in columns)]


def _index(image: ImageRef, target: Target) -> str:
    """Inside a DeepLabCut project, paths start from the project's folder."""
    folder = target.path.parent
    in_project = folder.parent.name == "labeled-data" and image.path.parent == folder
    return f"labeled-data/{folder.name}/" * in_project + target.name(image)


def _absent(names: Sequence[str], coords: Sequence[str]) -> list[str]:
    return ["", "", "0"][: len(coords)] * len(names)


def _row(objects: _Objects, individuals: Sequence[str], by_name: bool, absent: list[str]) -> list[str]:
    if not by_name:
        objects = dict(zip(individuals, objects.values(), strict=False))
    return [cell for individual in individuals for cell in objects.get(individual, absent)]


def _cells(instance: Instance, target: Target, coords: Sequence[str]) -> list[str]:
    """Each landmark's x, y and perhaps likelihood. Unmarked, an inferred point would pass for a measurement."""
    info = target.headers.if_any(instance.image)
    points = as_shown(instance.seen_points, info) if info and info.orientation > 1 else instance.seen_points
    values = np.column_stack([points[:, ::-1], likelihoods(instance)])
    return list(map(as_number, values[:, : len(coords)].ravel().tolist()))
