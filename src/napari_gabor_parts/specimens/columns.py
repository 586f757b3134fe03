"""Giving objects and images the user's own data, from a table or from their names."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

from ..errors import LabelsError, SettingsError
from ..io.image_names import PathLike, absolute
from ..io.images import place_in_plate, short_name
from ..io.tables import column_key
from ..labels import Instance, Labels
from .table import join

_MOST_NAMED = 5
_PART = re.compile(r"\{(\w[\w ]*)\}|(\*)|([^{}*]+)")
_WELL = r"[a-z]{1,2}\d{1,2}|r\d+c\d+"
_SUFFIX = r"(?:\.ome)?(?:\.[a-z]\w*)?"
_MOST_FIELDS = 12


def with_specimens(
    labels: Labels, *, table: PathLike | None = None, key: str | None = None, pattern: str | None = None
) -> tuple[Labels, list[str]]:
    """Add columns to every object, from the names of its folders and file and then from a table.

    A field of an OME-Zarr plate always gets the columns plate, well and field.

    Parameters
    ----------
    labels : Labels
    table : path, optional
        A CSV file or Excel workbook with a row for each image, ID or well. Its values replace those that an object
        has, except for its ID: other IDs go into a column such as ``ID_table``.
    key : str, optional
        The table's column of image names or IDs. It is needed only where the table leaves a doubt.
    pattern : str, optional
        For the end of each image's path, in any letter case, such as ``{species}/{ID}_*``. ``{name}`` is a field and
        ``*`` is ignored; each matches as little as it can, within one folder. ``{well}`` matches only a well, as in
        B07 or r02c07. The suffix may be left out. A regular expression with named groups may be given instead.

    Returns
    -------
    labels : Labels
    notes : list of str
        On the images and rows that were not matched, and the values that were replaced.
    """
    instances = list(labels.instances)
    paths = [instance.image.path for instance in instances]
    places = {path: place._asdict() for path in set(paths) if (place := place_in_plate(path))}
    wells = {at: places[path] for at, path in enumerate(paths) if path in places}
    _add(instances, {at: own for at, own in wells.items() if not column_value(instances[at], "well")}, "the plate")
    notes = []
    if pattern and instances:
        fields = _fields_in_names(pattern, paths)
        if not any(fields.values()):
            raise LabelsError(f"The pattern {pattern} matches no image, such as {paths[0]}.")
        if others := [short_name(path) for path, found in fields.items() if not found]:
            notes.append(f"images that the pattern does not match: {some_of(others)}")
        notes += _add(instances, {at: fields[path] for at, path in enumerate(paths)}, "their names")
    if table is not None and instances:
        path = absolute(table)
        rows, key, unused = join(instances, path, key)
        if others := [short_name(image) for at, image in enumerate(paths) if at not in rows]:
            notes.append(f"specimens with no row in {path.name}: {some_of(others)}")
        if unused:
            notes.append(f"rows of {path.name} whose '{key}' matches no specimen: {some_of(unused)}")
        notes += _add(instances, _keeping_ids(instances, rows), path.name)
    return replace(labels, instances=tuple(instances)), notes


def column_value(instance: Instance, heading: str) -> str:
    """An object's value under a heading in any letter case, or "". The heading "class" gives its class."""
    if heading in instance.columns:
        return instance.columns[heading]
    key = column_key(heading)
    own = (value for name, value in instance.columns.items() if column_key(name) == key)
    return next(own, instance.class_name if key == "class" else "")


def check_columns(labels: Labels, headings: Iterable[str]) -> None:
    """Raise unless some object has each of these columns."""
    known = (*(["class"] if labels.classes else []), *labels.column_names)
    for heading in headings:
        if column_key(heading) not in map(column_key, known):
            raise LabelsError(f"There is no column '{heading}' to group by. There are: {', '.join(known) or 'none'}.")


def some_of(names: Sequence[str]) -> str:
    """The first few names, and how many there are."""
    return f"{', '.join(names[:_MOST_NAMED])}{', ...' if len(names) > _MOST_NAMED else ''} ({len(names):,})"


def _keeping_ids(instances: Sequence[Instance], rows: dict[int, dict[str, str]]) -> dict[int, dict[str, str]]:
    """An object's ID links its rows to its TPS record, so a table's other IDs get a column of their own."""
    clashing = {
        heading
        for at, row in rows.items()
        for heading, cell in row.items()
        if column_key(heading) == "id" and column_value(instances[at], "id") not in ("", cell)
    }
    return {
        at: {f"{heading}_table" if heading in clashing else heading: cell for heading, cell in row.items()}
        for at, row in rows.items()
    }


def _add(instances: list[Instance], columns: Mapping[int, Mapping[str, str]], origin: str) -> list[str]:
    """A heading that the objects have already, in any letter case, keeps its spelling.

    Accents, which macOS decomposes in file names, and no-break spaces are normalised, so that a group does not split.
    """
    spelling = {column_key(name): name for instance in instances for name in instance.columns}
    changed = []
    for at, added in columns.items():
        own = instances[at].columns
        added = {
            spelling.get(column_key(name), name): normalize("NFC", value).replace("\N{NO-BREAK SPACE}", " ")
            for name, value in added.items()
        }
        changed += [name for name, value in added.items() if own.get(name, value) not in ("", value)]
        instances[at] = replace(instances[at], columns={**own, **added})
    names = ", ".join(dict.fromkeys(changed))
    return [f"values of {names} are replaced by those from {origin} ({len(changed):,})"] if changed else []


def _fields_in_names(pattern: str, paths: Iterable[Path]) -> dict[Path, dict[str, str]]:
    """The fields in each path, or none if it does not match."""
    regex, headings = (pattern, {}) if "(?P<" in pattern else _as_regex(pattern)
    try:
        matches = {path: re.search(regex, path.as_posix(), re.IGNORECASE) for path in paths}
    except re.error as error:
        raise SettingsError(f"The pattern {pattern} is not a valid regular expression: {error}.") from error
    return {
        path: {headings.get(group, group): value for group, value in match.groupdict().items() if value}
        if match
        else {}
        for path, match in matches.items()
    }


def _as_regex(pattern: str) -> tuple[str, dict[str, str]]:
    """Also the heading for each of its groups, since a group's name cannot have spaces."""
    parts = _PART.findall(pattern.replace("\\", "/"))
    wild = [field for field, _, literal in parts if not literal]
    if _PART.sub("", pattern) or not any(wild) or len(wild) > _MOST_FIELDS:
        example = "{species}/{ID}_*"
        raise SettingsError(f"A pattern has 1 to {_MOST_FIELDS} fields in braces, as in {example}, unlike {pattern}.")
    regex = "(?:^|/)"
    for at, (field, star, literal) in enumerate(parts):
        if field:
            regex += f"(?P<field{at}>{_WELL if field.casefold() == 'well' else '[^/]+?'})"
        else:
            regex += "[^/]*?" if star else re.escape(literal)
    return f"{regex}{_SUFFIX}$", {f"field{at}": part[0] for at, part in enumerate(parts)}
