"""The user's own columns in a table that also has ours."""

from collections.abc import Callable, Iterable

from ..tables import as_text, column_key, from_text

OWN = "own:"
"""Starts the heading of a column that would otherwise pass for one of the format's."""


def own_headings(names: Iterable[str], is_reserved: Callable[[str], bool]) -> dict[str, str]:
    """The heading for each of the user's own columns. `is_reserved` takes a heading."""
    headings = {}
    taken = set()
    for name in names:
        heading = as_text(name)
        while column_key(heading) in taken or own_name(heading, is_reserved) is None:
            heading = OWN + heading
        taken.add(column_key(heading))
        headings[name] = heading
    return headings


def own_name(heading: str, is_reserved: Callable[[str], bool]) -> str | None:
    """The name of the user's own column under this heading. None for a reserved one, and for row numbers."""
    if heading.startswith(OWN):
        return from_text(heading.rpartition(OWN)[2])
    key = column_key(heading)
    return None if not key or key.startswith("unnamed:") or is_reserved(heading) else from_text(heading)
