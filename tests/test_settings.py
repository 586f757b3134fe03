import inspect
import math
from typing import get_type_hints

import numpy as np
import pytest

import napari_gabor_parts as gp
from napari_gabor_parts.errors import SettingsError
from napari_gabor_parts.options import options_of
from napari_gabor_parts.plugin import scripting
from napari_gabor_parts.settings import (
    DetectOptions,
    DetectSettings,
    FileOptions,
    FileSettings,
    TrainOptions,
    TrainSettings,
)

BAD = {
    TrainSettings: {
        "parts": ["svm", None],
        "transform": ["rigid"],
        "bank": [(0.25, 2), (0.9, 2, 3, 6, 0.5), (0.25, 2, 2.5, 6, 0.5)],
    },
    FileSettings: {
        "frames": [3, slice(5, 2), slice(-2, -5), slice(None, None, -1)],
        "stack": ["video"],
        "pixel_size": [0, math.inf],
        "search_every": [0, 301],
    },
    DetectSettings: {
        "min_score": [-0.1, 50, math.nan],
        "max_objects": [0, 1.5],
        "search": ["all"],
        "mirror": [True],
        "angles": [(1, 0), (0, math.inf), (0,), 0.5],
        "scales": [(0, 1), (2, 1)],
        "region": [(5, 5, 5, 9), (0, 0, 9)],
        "zoom": [0, math.nan],
        "iterations": [0, 2.5, 10**9],
    },
}


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [(kind, name, value) for kind, options in BAD.items() for name, values in options.items() for value in values],
)
def test_a_bad_value_is_named_with_its_option(kind, name, value):
    with pytest.raises(SettingsError, match=f"^{name} must be") as error:
        kind(**{name: value})
    assert repr(value) in str(error.value)


def test_ranges_may_be_any_sequence():
    given = DetectSettings(angles=[0, 1], scales=np.array([1, 2]), region=[0, 0, 9, 9])
    assert {given} == {DetectSettings(angles=(0, 1), scales=(1, 2), region=(0, 0, 9, 9))}
    assert TrainSettings(bank=[0.25, 2, 3.0, 6.0, 0.5]).bank == (0.25, 2, 3, 6, 0.5)


@pytest.mark.parametrize(
    ("keywords", "kinds"),
    [(TrainOptions, [TrainSettings]), (DetectOptions, [DetectSettings]), (FileOptions, [FileSettings, DetectSettings])],
)
def test_the_keywords_that_type_checkers_see_are_the_options(keywords, kinds):
    declared = {name: option.kind for kind in kinds for name, option in options_of(kind).items()}
    if "frames" in declared:  # pydantic knows no slices
        declared["frames"] = slice | None
    assert get_type_hints(keywords) == declared


@pytest.mark.parametrize(
    ("function", "kinds"),
    [
        *((each, [TrainSettings]) for each in (gp.train, scripting.train_in_viewer)),
        *((each, [FileSettings, DetectSettings]) for each in (gp.detect_files, gp.detect_to_file)),
        *((each, [DetectSettings]) for each in (gp.Model.detect, gp.Model.refine, gp.Model.follow, gp.evaluate)),
        *((each, [DetectSettings]) for each in (gp.track, gp.detect_levels, gp.detect_in_planes)),
        *((getattr(scripting, f"{verb}_in_viewer"), [DetectSettings]) for verb in ("detect", "track", "review")),
    ],
)
def test_a_function_shows_and_describes_each_option_that_it_takes(function, kinds):
    parameters = inspect.signature(function).parameters
    for kind in kinds:
        for name, option in options_of(kind).items():
            assert parameters[name].default == option.default
            assert f"\n{name} : " in function.__doc__
            assert option.about.meaning in function.__doc__
