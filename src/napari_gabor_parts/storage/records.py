"""Converting between the file's records and the engine's dataclasses.

A record becomes the dataclass that has the same fields, among those that the engine's annotations allow in its place.
So classes may be renamed or moved freely. To rename a field, give the record's field its stored key as an alias.
"""

from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, get_args, get_type_hints

from pydantic import ValidationError

from . import schema, upgrades
from .archive import CHECKSUM, open_archive, pack, write_archive

Model = TypeVar("Model")


def write_model(model: object, path: Path) -> None:
    """Write a model atomically."""
    write_archive(_members(model), path)


def fingerprint(model: object) -> str:
    """A short hash of everything that `write_model` would store."""
    return _members(model)[CHECKSUM].decode()[:16]


def read_model(path: Path, model_class: type[Model]) -> Model:
    """Read a file of any version."""
    with open_archive(path, schema.VERSION) as (version, tree, array):
        if version == 1:
            tree = upgrades.from_version_1(tree, array)
        if version <= 2:
            tree = upgrades.from_version_2(tree, array)
        try:
            record = schema.Model.model_validate(tree, from_attributes=False, context=array)
        except ValidationError as error:
            first = error.errors()[0]
            raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error
        return _build(record, model_class)


def _members(model: object) -> dict[str, bytes]:
    record = schema.Model.model_validate(model, by_alias=False, by_name=True)
    return pack(schema.VERSION, record.model_dump(by_alias=True))


def _build(value: Any, annotation: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(_build(item, annotation) for item in value)
    if not isinstance(value, schema.Record):
        return value
    values = {name: field for name, field in value if name != "kind"}
    engine_class, annotations = _classes_in(annotation)[frozenset(values)]
    return engine_class(**{name: _build(field, annotations[name]) for name, field in values.items()})


@cache
def _classes_in(annotation: Any) -> dict[frozenset[str], tuple[Any, dict[str, Any]]]:
    """The dataclasses in an annotation, each with its own annotations, by the names of their fields."""
    if is_dataclass(annotation):
        names = frozenset(field.name for field in fields(annotation) if field.init)
        return {names: (annotation, get_type_hints(annotation))}
    return {names: found for argument in get_args(annotation) for names, found in _classes_in(argument).items()}
