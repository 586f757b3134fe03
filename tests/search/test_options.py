"""Every option of detection changes the result. What it should change is tested with each stage."""

from dataclasses import asdict, fields

import numpy as np
import pytest

from napari_gabor_parts.samples.synthetic import draw_slide
from napari_gabor_parts.settings import DetectSettings

IMAGE = draw_slide(0, (1, 2))[0]
UNGUIDED = {"guided": False, "angles": (0, 0), "scales": (1, 1), "mirror": "never"}
# A value for each option, and the other options under which it has an effect.
CHANGES = {
    "min_score": (1.0, {}),
    "max_objects": (1, {}),
    "search": ("pairs", UNGUIDED),
    "refine": ("none", {}),
    "angles": ((1, 2), {}),
    "scales": ((0.3, 0.4), {}),
    "mirror": ("always", {}),
    "region": ((0, 0, 384, 384), {}),
    "zoom": (0.3, {}),
    "guided": (False, {}),
    "dense_scoring": (False, {"guided": False, "hypotheses": 1}),
    "iterations": (2, UNGUIDED),
    "candidates": (1, UNGUIDED),
    "hypotheses": (1, UNGUIDED),
    "min_confidence": (0.99, UNGUIDED),
}


def outcome(model, image, **options):
    found = model.detect(image, **options)
    return [each.points.tobytes() for each in (*found, *found.hypotheses)]


@pytest.mark.parametrize("name", [field.name for field in fields(DetectSettings)])
def test_an_option_is_not_ignored(name, model):
    value, others = CHANGES[name]
    image = IMAGE[:, ::-1] if name == "mirror" else IMAGE
    assert outcome(model, image, **others, **{name: value}) != outcome(model, image, **others)


@pytest.mark.parametrize("name", ["search", "dense_scoring", "iterations", "candidates", "min_confidence"])
def test_ransacs_options_reach_the_guided_search_of_a_half_hidden_object(name, model):
    image = np.where(np.arange(384) < 200, IMAGE[:, :384], 200)
    assert outcome(model, image, **{name: CHANGES[name][0]}) != outcome(model, image)


def test_refining_and_following_take_the_options_too(model):
    first = model.detect(IMAGE)[0]
    for again in (
        lambda **options: model.refine(IMAGE, first.points, **options),
        lambda **options: model.follow(IMAGE, first, **options),
    ):
        assert again(refine="mcmc").samples is not None
        assert again().samples is None
        assert asdict(again(zoom=1.1).pose) == pytest.approx(
            asdict(first.pose) | {"scale": first.pose.scale / 1.1}, abs=0.01
        )
