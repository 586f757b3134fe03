"""Converts the records of a model file of version 2 to those of version 3."""

import math
from collections.abc import Callable
from typing import Any

Tree = dict[str, Any]

# Version 2 widened every ellipse by this factor of variance, apart from its stored gain.
_WIDENING = math.exp(0.3)
_TAIL_INDEX = 3.0


def upgrade(model: Tree, array: Callable[[str], Any]) -> Tree:
    """`array` reads an array by its name. Names that are left in the result are read later."""
    rulers = model["rulers"] | {"sizes": [], "scales": []}
    components = [_component(component, array) for component in model["components"]]
    return model | {"rulers": rulers, "curve_refiners": [], "components": components}


def _component(stored: Tree, array: Callable[[str], Any]) -> Tree:
    component: Tree = stored | {"kind": "whole", "grey": None}
    component["pose_prior"] = component.pop("poses") | {"has_twin": False}
    if (fitter := stored["fitter"])["kind"] == "landmarks":
        articulation = fitter["articulation"] and _articulation(fitter["articulation"], array)
        uncertainty = _uncertainty(fitter["uncertainty"])
        component["fitter"] = fitter | {"articulation": articulation, "uncertainty": uncertainty}
    return component


def _articulation(stored: Tree, array: Callable[[str], Any]) -> Tree:
    """The inverse temperature is multiplied into the weights that it scaled."""
    articulation = dict(stored)
    sharpness = articulation.pop("inverse_temperature")
    perceptron = stored["parts"]["perceptron"]
    parts = stored["parts"] | {"perceptron": perceptron | {"output": sharpness * array(perceptron["output"])}}
    return articulation | {"parts": parts, "usual_peaks": sharpness * array(stored["usual_peaks"])}


def _uncertainty(stored: Tree) -> Tree:
    """Version 3 derives confidences from the ellipses. A usual confidence of 0 leaves the score unchanged."""
    gain = _WIDENING * stored["gain"]
    return {"floors": stored["floors"], "gain": gain, "tail_index": _TAIL_INDEX, "usual_confidence": 0.0}
