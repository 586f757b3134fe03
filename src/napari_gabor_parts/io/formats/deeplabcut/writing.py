"""Writing DeepLabCut's CSV, on the pictures as DeepLabCut sees them: turned by their tags."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, product
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from ....errors import LabelsError
from ....labels import ImageRef, Instance, Labels, Source
from ...tables import as_number, as_text, write_table
from ..axes import as_shown, is_any_turned
from ..capacity import likelihoods
from ..target import Target
from .reading import COORDS, HEADINGS, TRAINING_PREFIX
from .scorer import Scorer

_Objects = Mapping[str, list[str]]
"""The cells of each object in one image, by its name."""

# Every identity has its columns in every row, so a table is refused if it exceeds both limits.
MAX_CELLS = 20_000_000
MAX_IDENTITIES_PER_ANIMAL = 10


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

    sources = {one.sources[index] for one in labels.instances for index in one.placed}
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
        objects = {one.name: _cells(one, target, coords) for one in groups[image]}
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
        for one in instances:
            objects[one.name] = _cells(one, target, COORDS)
            is_checked |= any(one.sources[index] is not Source.PREDICTED for index in one.placed)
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
