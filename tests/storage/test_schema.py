import ast
from dataclasses import fields
from pathlib import Path

import pytest

import napari_gabor_parts as gp
from napari_gabor_parts.storage import records, schema

RECORDS = schema.Record.__subclasses__()


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.__name__)
def test_each_record_has_just_the_fields_of_what_it_stores_and_no_default(record):
    built = gp.Model if record is schema.Model else records._BUILDERS[record]
    assert set(record.model_fields) - {"kind"} == {field.name for field in fields(built) if field.init}
    assert all(field.is_required() for field in record.model_fields.values())


def test_the_schema_imports_nothing_of_the_engine():
    nodes = ast.walk(ast.parse(Path(schema.__file__).read_text()))
    assert [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.level] == []
