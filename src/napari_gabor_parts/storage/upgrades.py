"""Converting the records of an earlier version of the model file to those of the next."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

Tree = dict[str, Any]
Reader = Callable[[str], Any]
"""Reads an array by its name. Names that are left in a converted tree are read later."""

# Version 1 left out its feature recipes and the weights of its score. These are the values of release 0.1.0.
_FLOOR = {"floor": 0.5, "floor_reach": 12.0}
_BANK = {"f_max": 0.25, "k": 2.0, "n": 6, "gamma": 0.4 * math.sqrt(2), "eta": 0.4 * math.sqrt(2)}
_KINDS = {"GaussianParts": "gaussian", "MixtureParts": "gmm", "RandomGmmParts": "random-gmm"}
# The verifier gave log odds: this for a typical object, and about the second for a typical wrong pose.
_OBJECT = 4.0
_WRONG = -2.0
# Version 2 widened every ellipse by this factor of variance, apart from its stored gain.
_WIDENING = math.exp(0.3)
_TAIL_INDEX = 3.0


def from_version_1(model: Tree, array: Reader) -> Tree:
    """The records of version 2."""
    model = _without_types(model)
    finder = model["finder"]
    landmarks = model["landmarks"] | {"curves": []}
    component = {
        "class_name": "",
        "channel_mix": model["channel_mix"],
        "scene": finder["scene"],
        "poses": finder["poses"] | {"isotropic": False},
        "extent": {"box": (box := array(finder["body"]["box"])), "samples": finder["body"]["samples"]},
        "template": _template(finder["voters"]),
        "parts": finder["scout"] | {"level": _level(finder["scout"]["level"])},
        "verifier": _verifier(finder["verifier"], array),
        "scene_context": {"reach": 1.0, "mean": np.zeros((2, 2)), "chance": 0.6},
        "fitter": _fitter(model["locator"], landmarks, array) if landmarks["names"] else {"kind": "box", "box": box},
        "scorer": _scorer(model["locator"]["opinion"]),
        "pruning_margin": 3.0,
    }
    no_curves = {"curve_errors_px": np.empty(0), "curve_errors_percent": np.empty(0)}
    return {
        "landmarks": landmarks,
        "settings": model["settings"] | {"shape": "rigid"},
        "report": model["report"] | no_curves | {"summary": "", "warnings": []},
        "pixel_size": model["pixel_size"],
        "objects_per_image": model["objects_per_image"],
        "training_images": [],
        "rulers": {"graduations": [], "notes": []},
        "components": [component],
    }


def _without_types(value: Any) -> Any:
    """Without the name of each record's class, but with the kind of each part model."""
    if isinstance(value, list):
        return list(map(_without_types, value))
    if not isinstance(value, dict):
        return value
    kind = {"kind": _KINDS[value["type"]]} if value["type"] in _KINDS else {}
    return kind | {key: _without_types(item) for key, item in value.items() if key != "type"}


def _picked(record: Tree, *names: str) -> Tree:
    return {name: record[name] for name in names}


def _template(voters: Tree) -> Tree:
    features = {"bank": _BANK | {"m": 2}, "phase": voters["phase"]} | _FLOOR
    kept = _picked(voters, "level", "positions", "bands", "weights", "background")
    return kept | {"features": features, "threshold": voters["bar"]}


def _level(level: Tree) -> Tree:
    descriptor = level["descriptor"]
    return _picked(level, "size", "parts", "typical", "deviation") | {
        "descriptor": {"features": _picked(descriptor, "bank", "phase") | _FLOOR, "stencil": descriptor["stencil"]},
        "inverse_temperature": level["sharpness"],
    }


def _verifier(verifier: Tree, array: Reader) -> Tree:
    portrait = verifier["portrait"]
    weights = array(verifier["weights"])
    return {
        "descriptor": {
            "centre": portrait["centre"],
            "features": {"bank": _BANK | {"m": 1}, "phase": portrait["phase"]} | _FLOOR,
            "magnitude_weight": 2.0,
            "grids": portrait["views"],
            "colour": None,
        },
        "weights": weights / np.float32(_OBJECT - _WRONG),
        "offset": (verifier["offset"] - _WRONG) / (_OBJECT - _WRONG),
    }


def _scorer(opinion: Tree) -> Tree:
    """Version 1 capped the landmarks' term of the score. Here it is linear, and reaches the cap for a perfect match."""
    slope = min(opinion["slope"], opinion["strongest"] / max(1.5 - opinion["neutral"], 0.1) * 1.5)
    weights = np.array([_OBJECT - _WRONG, slope, -1.0, -10.0, -2.5, -0.7, 0])
    offset = _WRONG - slope * opinion["neutral"]
    return {"weights": weights, "offset": offset, "clutter_match": min(opinion["neutral"], 1), "clutter_hidden": 0}


def _fitter(locator: Tree, landmarks: Tree, array: Reader) -> Tree:
    constellation = locator["constellation"]
    variances, directions = np.linalg.eigh(array(constellation["covariance"]))
    count = len(landmarks["names"])
    noise = variances[0] / 2
    shapes = {
        "mean": constellation["mean"],
        "basis": (directions * np.sqrt(variances - noise)).reshape(count, 2, -1),
        "noise": np.tile(noise * np.eye(2), (count, 1, 1)),
    }
    return {
        "kind": "landmarks",
        "landmarks": landmarks,
        "constellation": _picked(constellation, "transform", "weights", "spread") | {"shapes": shapes},
        "levels": list(map(_level, locator["levels"])),
        "articulation": None,
        "uncertainty": locator["uncertainty"],
        "usual_distance": locator["usual"],
    }


def from_version_2(model: Tree, array: Reader) -> Tree:
    """The records of version 3."""
    rulers = model["rulers"] | {"sizes": [], "scales": []}
    components = [_component(component, array) for component in model["components"]]
    return model | {"rulers": rulers, "curve_refiners": [], "components": components}


def _component(stored: Tree, array: Reader) -> Tree:
    component: Tree = stored | {"kind": "whole", "grey": None}
    component["pose_prior"] = component.pop("poses") | {"has_twin": False}
    if (fitter := stored["fitter"])["kind"] == "landmarks":
        articulation = fitter["articulation"] and _articulation(fitter["articulation"], array)
        uncertainty = _uncertainty(fitter["uncertainty"])
        component["fitter"] = fitter | {"articulation": articulation, "uncertainty": uncertainty}
    return component


def _articulation(stored: Tree, array: Reader) -> Tree:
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
