"""Checking JSON and YAML against the dataclasses that describe a format."""

import reprlib
from functools import cache
from typing import Any, TypeVar

from ...errors import LabelsError

T = TypeVar("T")


def parse_json(text: str, layout: type[T]) -> T:
    """Parse JSON into a dataclass. Pydantic checks the types, and limits nesting to 200 levels."""
    return _validated(layout, "validate_json", text)


def parse_yaml(text: str, layout: type[T]) -> T:
    """Parse YAML into a dataclass."""
    import yaml

    try:
        return _validated(layout, "validate_python", yaml.safe_load(text))
    except (yaml.YAMLError, RecursionError) as error:
        raise LabelsError(f"it is not sound YAML: {' '.join(str(error).split())}") from error


@cache  # Making one takes longer than reading a small file.
def _adapter(layout: type) -> Any:
    from pydantic import TypeAdapter  # slow to load, and few files need it

    return TypeAdapter(layout)


def _validated(layout: type, method: str, data: object) -> Any:
    from pydantic import ValidationError

    try:
        return getattr(_adapter(layout), method)(data)
    except ValidationError as error:
        first = error.errors(include_url=False)[0]
        place = ".".join(str(part) for part in first["loc"] if "[" not in str(part))  # not the names of a union's types
        value = "" if first["type"] in ("json_invalid", "missing") else f", not {reprlib.repr(first['input'])}"
        raise LabelsError(f"{place}{': ' if place else ''}{first['msg']}{value}.") from error
