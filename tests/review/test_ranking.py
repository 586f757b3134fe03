from dataclasses import replace

import numpy as np

import napari_gabor_parts as gp
from napari_gabor_parts import review
from napari_gabor_parts.labels import Source

LINE = np.column_stack([np.zeros(7), np.arange(7) * 10.0])


def bodies(image):
    """Twenty nearly straight predictions, of which "3" is bent and "5" has a low confidence."""
    rng = np.random.default_rng(0)
    for number in range(20):
        points = LINE + rng.normal(0, 0.3, LINE.shape)
        points[3, 0] += 15 * (number == 3)
        confidence = np.full(7, {3: 0.95, 5: 0.2}.get(number, 0.9))
        yield gp.Instance(image, str(number), points, (Source.PREDICTED,) * 7, score=1.0, confidence=confidence)


def test_an_object_that_is_probably_wrong_comes_before_an_odd_shape(tmp_path):
    rows = review.rank_objects(gp.Labels(gp.Landmarks(tuple("abcdefg")), tuple(bodies(gp.ImageRef(tmp_path)))))
    assert [(row.instance.name, row.problem) for row in rows[:2]] == [("5", ""), ("3", "odd shape")]


def test_a_bent_midline_is_not_odd(tmp_path):
    worms = []
    for body in bodies(gp.ImageRef(tmp_path)):
        traces = {"midline": gp.Trace(body.points, Source.PREDICTED, body.confidence)}
        worms.append(replace(body, points=np.empty((0, 2)), sources=(), confidence=None, traces=traces, unusual=True))
    rows = review.rank_objects(gp.Labels(gp.Landmarks((), curves=(gp.Curve("midline", 7),)), tuple(worms)))
    assert (rows[0].instance.name, rows[-1].instance.name, {row.problem for row in rows}) == ("5", "3", {""})
    assert rows[-1].oddness > 2
