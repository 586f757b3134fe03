import ast
from pathlib import Path
from typing import get_args

import napari_gabor_parts as gp
from napari_gabor_parts.storage import records, schema

RECORDS = set(schema.Record.__subclasses__())


def records_in(annotation):
    if isinstance(annotation, type) and annotation in RECORDS:
        return {annotation}
    return set().union(*map(records_in, get_args(annotation)))


def test_each_record_has_just_the_fields_of_a_class_that_may_stand_in_its_place():
    waiting = [(schema.Model, gp.Model)]
    checked = set()
    while waiting:
        checked.add(pair := waiting.pop())
        record, annotation = pair
        record.model_rebuild()
        _, annotations = records._classes_in(annotation)[frozenset(record.model_fields) - {"kind"}]
        for name, field in record.model_fields.items():
            waiting += {(inner, annotations[name]) for inner in records_in(field.annotation)} - checked
    assert {record for record, _ in checked} == RECORDS


def test_no_field_has_a_default():
    assert all(field.is_required() for record in RECORDS for field in record.model_fields.values())


def test_the_schema_imports_nothing_of_the_engine():
    nodes = ast.walk(ast.parse(Path(schema.__file__).read_text()))
    assert [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.level] == []
