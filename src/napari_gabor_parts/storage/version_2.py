"""Converts the records of a model file of version 2 to those of version 3."""

from typing import Any

Tree = dict[str, Any]


def upgrade(model: Tree) -> Tree:
    """Arrays may still be the names of the archive's members."""
    rulers = model["rulers"] | {"sizes": [], "scales": []}
    return model | {"rulers": rulers, "components": [_component(component) for component in model["components"]]}


def _component(stored: Tree) -> Tree:
    component = stored | {"kind": "whole"}
    component["pose_prior"] = component.pop("poses")
    return component
