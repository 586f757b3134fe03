"""DeepLabCut's CSV: a row for each image or frame, under three header rows, or four with several animals."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, count, product, starmap, takewhile, zip_longest
from pathlib import Path
from tempfile import TemporaryFile
from urllib.parse import quote, unquote

import numpy as np

from ...errors import LabelsError
from ...labels import ImageRef, Instance, Labels, Source
from ..image_names import is_file_name
from ..input_file import THREE_D, InputFile
from ..tables import VISIBILITY, as_number, as_text, column_key, fill_row, from_text, is_invisible, write_table
from .draft import Axes, Draft
from .target import Target, likelihoods

_HEADINGS = ("scorer", "individuals", "bodyparts", "coords")
_COORDS = ("x", "y", "likelihood")
TRAINING_PREFIX = "CollectedData"  # starts the name of a table of labels that people placed

_NETWORK = re.compile(r"(DLC|DeepCut)_.*shuffle|heatmap_tracker")
# The scorer of our own tables, as in gabor-parts+upright+checked@clip.mp4. "upright": the points lie on images as
# their tags rotate them. "checked": a likelihood of 1 marks a point that a person placed or checked.
_OUR_SCORER = re.compile(r"gabor-parts(?P<upright>\+upright)?(?P<checked>\+checked)?(?:@(?P<video>.+))?")
_Columns = dict[str, dict[str, dict[str, int]]]  # by individual, landmark, and x, y, likelihood or visibility
_Objects = Mapping[str, list[str]]  # the cells of each object in one image, by its name

# Every identity has its columns in every row, so a table is refused if it exceeds both limits.
MAX_CELLS = 20_000_000
MAX_IDENTITIES_PER_ANIMAL = 10


class TooManyIdentities(LabelsError):
    """The table would be huge and nearly empty."""


@dataclass
class _Settings:
    skeleton: list[list[str | int]] | None = None


def matches(file: InputFile) -> bool:
    """A row with several x and y is enough, so that the lack of a heading can be named."""
    return _heading_column(file) is not None or any(keys.count("x") > 1 and "y" in keys for keys in _head_keys(file))


def _head_keys(file: InputFile) -> list[list[str]]:
    return [list(map(column_key, row)) for row in file.head]


def _heading_column(file: InputFile) -> int | None:
    """The column that names the header rows, and below them the images."""
    columns = enumerate(zip_longest(*_head_keys(file)))
    return next((column for column, keys in columns if "bodyparts" in keys and "coords" in keys), None)


def read(file: InputFile, draft: Draft) -> None:
    first = _heading_column(file) or 0
    rows = file.rows()
    header = _read_header(rows, first)
    columns = _columns(header)
    # Under "single" come points of the scene, such as the arena's corners.
    of_animals = {part for individual, parts in columns.items() if individual != "single" for part in parts}
    if "single" in columns and of_animals and of_animals.isdisjoint(columns["single"]):
        draft.notes[f"unique body parts belong to no animal and are left out: {', '.join(columns.pop('single'))}"] = 0
    for parts in columns.values():
        draft.declare(parts)
    for line in _skeleton(file.path.parent):
        if len(line) == 2 and set(map(str, line)) <= draft.names.keys():
            draft.link(*map(str, line))

    scorer = next((cell for cell in header.get("scorer", []) if cell and column_key(cell) != "scorer"), "")
    ours = _OUR_SCORER.fullmatch(scorer)
    draft.axes = Axes(upright=bool(ours["upright"]), sure=True) if ours else Axes(upright=True)
    stated_video = unquote(ours["video"] or "") if ours else ""
    video = stated_video if stated_video and draft.images.find(stated_video) else ""
    # Training labels keep the likelihoods of predictions that people refined, and predictions may lose theirs.
    is_by_hand = file.path.name.casefold().startswith(TRAINING_PREFIX.casefold()) and not ours
    is_from_network = _NETWORK.match(scorer) or file.path.name.startswith("machinelabels")
    marks_checked = ours and ours["checked"]

    def read_row(row: list[str], image: str, frame: int | None) -> None:
        for individual, parts in columns.items():
            entry = None
            for part, places in parts.items():
                x, y, likelihood = (file.number(row[places[key]]) if key in places else math.nan for key in _COORDS)
                is_flagged = VISIBILITY[0] in places and is_invisible(row[places[VISIBILITY[0]]])
                if is_flagged or draft.is_missing(x, y) or (x == y == 0 and likelihood <= 0):
                    continue
                entry = entry or draft.add(image, individual or None, frame)
                seems_predicted = is_from_network or frame is not None or "likelihood" in places
                if is_by_hand or (marks_checked and likelihood == 1) or not seems_predicted:
                    draft.place(entry, part, x, y)
                else:
                    draft.place(entry, part, x, y, Source.PREDICTED, likelihood)

    unheaded = [column for column, cell in enumerate(header["coords"]) if not cell]
    for row in rows:
        row = fill_row(row, len(header["coords"]))
        if (key := column_key(row[first])) in header:
            if key != "scorer" and row != header[key]:
                raise LabelsError("the header comes again with other columns. Keep each table in its own file.")
            continue
        with draft.record():
            image = _image(row, first, unheaded)
            count_before = len(draft.entries)
            if re.fullmatch(r"\d+(\.0*)?", image):
                video = video or draft.images.of_file(file.path, stated_video)
                read_row(row, video, file.whole_number(image))
            else:
                read_row(row, draft.images.named_in(file.path, image), None)
            if len(draft.entries) == count_before:
                draft.notes["rows with no points are left out"] += 1


def _read_header(rows: Iterator[list[str]], first: int) -> dict[str, list[str]]:
    header: dict[str, list[str]] = {}
    for row in rows:
        if row[first:] and (key := column_key(row[first])) in _HEADINGS:
            header[key] = row
            if {"bodyparts", "coords"} <= header.keys():
                width = max(map(len, header.values()))
                return {key: fill_row(row, width) for key, row in header.items()}
    raise LabelsError("a table with x and y under each landmark needs header rows named 'bodyparts' and 'coords'.")


def _image(row: list[str], first: int, unheaded: list[int]) -> str:
    """The newer index spreads a path over three columns, of which only the first has a heading."""
    if is_file_name(row[first]):
        return row[first]
    rest = list(takewhile(unheaded.__contains__, count(first + 1)))
    if row[first].casefold() == "labeled-data":
        rest = sorted(unheaded, key=lambda column: abs(column - first))[:2]
    cells = sorted((row[column] for column in rest), key=is_file_name)
    return "/".join(filter(None, [row[first], *cells]))


def _columns(header: dict[str, list[str]]) -> _Columns:
    coords = [VISIBILITY[0] if cell.lower() in VISIBILITY else cell.lower() for cell in header["coords"]]
    if "z" in coords:
        raise LabelsError(THREE_D)
    parts, individuals = (fill_row(header.get(key, []), len(coords)) for key in ("bodyparts", "individuals"))
    columns: _Columns = {}
    individual = part = ""
    for column, coord in enumerate(coords):
        if coord in _COORDS or coord == VISIBILITY[0]:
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


def _skeleton(folder: Path) -> list[list[str | int]]:
    """The skeleton in config.yaml, for a table in a project's labeled-data."""
    settings = folder.parent.parent / "config.yaml"
    if folder.parent.name != "labeled-data" or not settings.is_file():
        return []
    try:
        with (file := InputFile(settings)).reading():
            return file.yaml(_Settings).skeleton or []
    except LabelsError:
        return []  # The labels are whole without it.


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
    coords = _COORDS if Source.PREDICTED in sources else _COORDS[:2]
    identities = list(dict.fromkeys(instance.name for instance in labels.instances))
    most = max(map(len, groups.values()), default=1)
    # A name is an animal only if it comes back in another photograph, or in another frame of its video.
    places = {(animal.name, animal.image.frame is None or animal.image.path) for animal in labels.instances}
    by_name = most > 1 and (len(groups) == 1 or len(places) < len(labels.instances))
    if not by_name and identities not in ([], list(map(str, range(most)))):
        target.notes.append("the names of objects are left out")
    scorer = _scorer(target.any_rotated(labels), Source.PREDICTED in sources and len(sources) > 1)
    rows = ((_index(image, target), _cells(animals, target, coords)) for image, animals in groups.items())
    _write(target.path, rows, len(groups), scorer, identities if by_name else None, most, names, coords)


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
        animals = list(instances)
        objects = _cells(animals, target, _COORDS)
        is_checked |= any(animal.sources[at] is not Source.PREDICTED for animal in animals for at in animal.placed)
        identities.update(dict.fromkeys(objects))
        most = max(most, len(objects))
        frames = (image.frame or 0) + 1
        video = ImageRef(image.path)
        print(json.dumps([image.frame or 0, objects]), file=waiting)

    def rows() -> Iterator[tuple[str, _Objects]]:
        written = 0
        for frame, objects in map(json.loads, waiting):
            yield from ((str(skipped), {}) for skipped in range(written, frame))
            yield str(frame), objects
            written = frame + 1

    with TemporaryFile("w+", dir=path.parent) as waiting:
        yield add
        waiting.seek(0)
        # A lone animal that was lost and found again has several numbers, but is still one animal.
        by_name = most > 1 or not all(map(str.isdecimal, identities))
        info = video and target.headers.get(video)
        scorer = _scorer(bool(info and info.orientation > 1), is_checked, target.name(video) if video else "")
        _write(path, rows(), frames, scorer, list(identities) if by_name else None, max(most, 1), names, _COORDS)


def _write(
    path: Path,
    rows: Iterable[tuple[str, _Objects]],
    length: int,
    scorer: str,
    identities: list[str] | None,
    most_at_once: int,
    names: Sequence[str],
    coords: Sequence[str],
) -> None:
    """Without `identities`, each row's objects fill the columns in order."""
    individuals = identities or list(map(str, range(most_at_once)))
    columns = len(individuals) * len(names) * len(_COORDS)
    if length * columns > MAX_CELLS and len(individuals) > MAX_IDENTITIES_PER_ANIMAL * most_at_once:
        raise TooManyIdentities(
            f"{len(individuals):,} identities, of which at most {most_at_once:,} are seen at once, would make a nearly "
            f"empty DeepLabCut table of over {MAX_CELLS:,} cells. Join the tracks, or write a .csv or .slp."
        )
    levels = dict(zip(_HEADINGS, zip(*product([scorer], individuals, names, coords), strict=True), strict=True))
    if individuals == ["0"]:
        del levels["individuals"]
    absent = ["", "", "0"][: len(coords)] * len(names)

    def row(index: str, objects: _Objects) -> list[str]:
        objects = objects if identities else dict(zip(individuals, objects.values(), strict=False))
        return [index, *(cell for individual in individuals for cell in objects.get(individual, absent))]

    write_table(path, chain(([heading, *map(as_text, cells)] for heading, cells in levels.items()), starmap(row, rows)))


def _scorer(upright: bool, checked: bool, video: str = "") -> str:
    return (
        "gabor-parts" + "+upright" * upright + "+checked" * checked + (video and f"@{quote(video, errors='replace')}")
    )


def _index(image: ImageRef, target: Target) -> str:
    """Inside a DeepLabCut project, paths start from the project's folder."""
    folder = target.path.parent
    in_project = folder.parent.name == "labeled-data" and image.path.parent == folder
    return f"labeled-data/{folder.name}/" * in_project + target.name(image)


def _cells(instances: Iterable[Instance], target: Target, coords: Sequence[str]) -> _Objects:
    """Each landmark's x, y and perhaps likelihood. Inferred points are missing, as the format cannot mark them."""
    cells = {}
    for instance in instances:
        points = target.converted(instance, upright=True).seen_points
        values = np.column_stack([points[:, ::-1], likelihoods(instance)])
        cells[instance.name] = list(map(as_number, values[:, : len(coords)].ravel().tolist()))
    return cells
