"""Gathering points that were clicked in ImageJ into objects, on the frames of a stack."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ....errors import LabelsError
from ...images import ImageInfo
from ..draft import Draft
from ..entry import Entry
from ..values import numbered_name


@dataclass(frozen=True)
class Position:
    """A place in a stack, counted from 1, with 0 for what is not given.

    `page` runs through the channels, then the planes, then time. `plane` and `time` are those of a hyperstack.
    """

    page: int = 0
    plane: int = 0
    time: int = 0


@dataclass(frozen=True)
class Click:
    """One point. Those of one `selection` on one frame make an object."""

    x: float
    y: float
    position: Position
    counter: int = 0
    selection: int = 0
    name: str = ""


def frame_of(position: Position, info: ImageInfo | None) -> int | None:
    """The frame at a position; None in a single picture, or if no position is given."""
    if position == Position():
        return None
    if info is None:
        return (position.page or (position.time if position.time > 1 else position.plane) or 1) - 1
    if position.page:
        frame = info.frame_of_page(position.page - 1)
    else:
        is_time_lapse = info.time_points > 1 or (info.planes == 1 and position.time > 1)
        frame = ((position.time if is_time_lapse else position.plane) or 1) - 1
    return frame if info.frames > 1 or frame else None


def add_clicks(draft: Draft, image: str, clicks: Sequence[Click], *, by_counter: bool) -> list[Entry]:
    """Add the objects on one image. With `by_counter`, a point's counter says which landmark it is."""
    info = draft.pictures.header(image)
    frames = {position: frame_of(position, info) for position in {click.position for click in clicks}}
    if info is None and not any(frames.values()):
        frames = dict.fromkeys(frames)  # Nothing says that it is a stack.
    selections: dict[tuple[int | None, int], list[Click]] = defaultdict(list)
    for click in clicks:
        selections[frames[click.position], click.selection].append(click)

    entries = []
    for (frame, _), members in selections.items():
        for named in _by_counter(members, image) if by_counter else [_by_name(members)]:
            entry = draft.add(image, frame=frame)
            entries.append(entry)
            for name, click in named.items():
                draft.place(entry, name, click.x, click.y)
            if not named:
                draft.place_in_order(entry, [(click.x, click.y) for click in members])
    return entries


def uses_counters(clicks: Sequence[Click]) -> bool:
    """With one counter for all, the points are told apart by their order."""
    return len({click.counter for click in clicks}) > 1


def _by_name(clicks: Sequence[Click]) -> dict[str, Click]:
    named = {click.name: click for click in clicks if click.name}
    return named if len(named) == len(clicks) > 1 else {}


def _by_counter(clicks: Sequence[Click], image: str) -> list[dict[str, Click]]:
    """The first click of each counter belongs to the first object, and so on."""
    counters: dict[str, list[Click]] = defaultdict(list)
    for click in sorted(clicks, key=lambda click: click.counter):
        counters[numbered_name(click.counter + 1)].append(click)
    if len(set(map(len, counters.values()))) > 1:
        raise LabelsError(
            f"on {image} the counters have different numbers of points, so there is no telling which belong together."
        )
    return [dict(zip(counters, members, strict=True)) for members in zip(*counters.values(), strict=True)]
