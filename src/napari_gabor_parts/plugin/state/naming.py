"""Changes to the list of landmarks: their names, their order, the skeleton, left-right pairs and curves."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ...errors import LabelsError
from ...labels import Curve, Landmarks

MOST_LANDMARKS = 1000

Links = tuple[tuple[str, str], ...]


def parse_names(text: str, existing: Sequence[str] = ()) -> list[str]:
    """The names in a typed or pasted list. A lone number asks for that many numbered landmarks.

    Once there are landmarks, a lone number is a name like any other.
    """
    names = [name.strip() for name in re.split(r"[,;\t\n]", text) if name.strip()]
    if not existing and len(names) == 1 and names[0].isdecimal():
        _check_count(int(names[0]))
        return [str(number + 1) for number in range(int(names[0]))]
    return names


def with_names(landmarks: Landmarks, names: Sequence[str], renamed: Mapping[str, str] | None = None) -> Landmarks:
    """Landmarks with other names. Links follow `renamed` (old to new), and are dropped with either landmark."""
    new_names = renamed or {}
    _check_count(len(names))
    check_known(landmarks, new_names)
    for position, name in enumerate(names):
        if not name.strip():
            raise LabelsError("A landmark needs a name. Type one.")
        if name in names[:position]:
            raise LabelsError(f"There is already a landmark named {name!r}. Choose another name.")
        if name not in landmarks.names and any(curve.name == name for curve in landmarks.curves):
            raise LabelsError(f"There is already a curve named {name!r}. Choose another name.")

    def kept(links: Links) -> Links:
        moved = ((new_names.get(first, first), new_names.get(second, second)) for first, second in links)
        return tuple(link for link in moved if set(link) <= set(names))

    def anchor(name: str | None) -> str | None:
        return new if name is not None and (new := new_names.get(name, name)) in names else None

    curves = tuple(replace(curve, start=anchor(curve.start), end=anchor(curve.end)) for curve in landmarks.curves)
    return Landmarks(tuple(names), kept(landmarks.skeleton), kept(landmarks.pairs), curves)


def with_curve(landmarks: Landmarks, curve: Curve) -> Landmarks:
    """With a curve added, or replacing the curve of the same name."""
    if not curve.name.strip():
        raise LabelsError("A curve needs a name. Type one.")
    if curve.name in landmarks.names:
        raise LabelsError(f"There is already a landmark named {curve.name!r}. Choose another name.")
    if not 2 + curve.closed <= curve.count <= MOST_LANDMARKS:
        raise LabelsError(f"The curve needs from {2 + curve.closed} to {MOST_LANDMARKS} points, not {curve.count}.")
    check_known(landmarks, filter(None, (curve.start, curve.end)))
    curves = {old.name: old for old in landmarks.curves} | {curve.name: curve}
    return replace(landmarks, curves=tuple(curves.values()))


def toggle_link(landmarks: Landmarks, first: str, second: str) -> Landmarks:
    """Draw a line of the skeleton between two landmarks, or take away the one that is there."""
    others = tuple(link for link in landmarks.skeleton if set(link) != {first, second})
    return replace(landmarks, skeleton=others if others != landmarks.skeleton else (*others, (first, second)))


def toggle_pair(landmarks: Landmarks, left: str, right: str) -> Landmarks:
    """Make two landmarks each other's only mirror partner, or unpair them if they are."""
    others = tuple(pair for pair in landmarks.pairs if not {left, right} & set(pair))
    paired = any(set(pair) == {left, right} for pair in landmarks.pairs)
    return replace(landmarks, pairs=others if paired else (*others, (left, right)))


def check_known(landmarks: Landmarks, names: Iterable[str]) -> None:
    for name in names:
        if name not in landmarks.names:
            raise LabelsError(f"There is no landmark named {name!r}.")


def _check_count(count: int) -> None:
    if count > MOST_LANDMARKS:
        raise LabelsError(f"An object can have at most {MOST_LANDMARKS} landmarks, not {count}.")
