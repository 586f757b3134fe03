"""Leaves with an outline and a midrib, traced as people trace: with any number of points, either way, from anywhere."""

from dataclasses import asdict, replace
from functools import cache

import numpy as np
import pytest
from specimens import draw_leaf, labelled, train_labelled

import napari_gabor_parts as gp
from napari_gabor_parts.curves import distances_to, length_of, resample, signed_area
from napari_gabor_parts.errors import LabelsError
from napari_gabor_parts.labels import Source
from napari_gabor_parts.shape.correspondence import correspond

OUTLINE = gp.Curve("outline", 24, closed=True)
MIDRIB = gp.Curve("midrib", 9)
ENDS = "base", "tip"
KINDS = {
    "anchored": gp.Landmarks(ENDS, curves=(replace(OUTLINE, start="base"), replace(MIDRIB, start="base", end="tip"))),
    "beside landmarks": gp.Landmarks(ENDS, curves=(OUTLINE, MIDRIB)),
    "only curves": gp.Landmarks((), curves=(OUTLINE, MIDRIB)),
    "only an outline": gp.Landmarks((), curves=(OUTLINE,)),
    "only an open curve": gp.Landmarks((), curves=(gp.Curve("edge", 12),)),
}


def lines_of(seed, **pose):
    image, outline, midrib = draw_leaf(seed, **pose)
    return image, {"outline": outline, "midrib": midrib, "edge": outline[:120]}


def traced(seed, lines, landmarks):
    rng = np.random.default_rng(seed)
    traces = {}
    for curve in landmarks.curves:
        line = lines[curve.name][:: (-1) ** seed]
        line = np.roll(line, rng.integers(len(line)) * curve.closed, axis=0)
        traces[curve.name] = gp.Trace(resample(line, rng.integers(30, 50), curve.closed))
    return labelled(seed, zip(ENDS, lines["midrib"][[0, -1]], strict=True), landmarks, traces=traces)


def train(landmarks, change=lambda leaf: leaf, **pose):
    drawn = {seed: lines_of(seed, **pose) for seed in range(7)}
    leaves = [change(traced(seed, lines, landmarks)) for seed, (_, lines) in drawn.items()]
    return train_labelled({seed: image for seed, (image, _) in drawn.items()}, landmarks, leaves)


@cache
def model_of(kind):
    return train(KINDS[kind])


def assert_on_the_lines(found, lines, landmarks):
    assert list(found.traces) == [curve.name for curve in landmarks.curves]
    for curve in landmarks.curves:
        points = found.traces[curve.name].points
        assert distances_to(points, lines[curve.name], curve.closed).mean() < 0.8
        # The points span the whole line, though they cut its corners.
        assert distances_to(lines[curve.name], points, curve.closed).max() < length_of(points) / curve.count


@pytest.mark.parametrize("kind", KINDS)
def test_curves_are_found_evenly_spaced_and_numbered_alike(kind):
    model = model_of(kind)
    starts = []
    for seed in range(100, 104):
        image, lines = lines_of(seed, angle=None if seed % 2 else seed)
        (found,) = model.detect(image)
        assert_on_the_lines(found, lines, model.landmarks)
        for curve in model.landmarks.curves:
            trace = found.traces[curve.name]
            assert (len(trace.points), len(trace.confidence), trace.source) == (
                curve.count,
                curve.count,
                Source.PREDICTED,
            )
            gaps = np.linalg.norm(trace.points - np.roll(trace.points, 1, axis=0), axis=1)[not curve.closed :]
            assert gaps.std() < 0.05 * gaps.mean()
        first = model.landmarks.curves[0].name
        starts.append(np.linalg.norm(lines[first][:, None] - found.traces[first].points[:2], axis=-1).argmin(axis=0))
    assert np.abs((starts - starts[0] + 119) % 238 - 119).max() < 10
    assert (model.report.curve_errors_px < 1).all()
    assert (model.report.suspects, model.report.warnings) == ((), ())


def test_anchored_curves_start_and_end_on_their_landmarks():
    image, lines = lines_of(100)
    (found,) = model_of("anchored").detect(image)
    np.testing.assert_allclose(found.points, lines["midrib"][[0, -1]], atol=1.5)
    np.testing.assert_allclose(found.traces["midrib"].points[[0, -1]], found.points)
    np.testing.assert_allclose(found.traces["outline"].points[0], found.points[0])


@pytest.mark.parametrize("kind", KINDS)
def test_curves_are_followed(kind):
    model = model_of(kind)
    (found,) = model.detect(lines_of(100, angle=0)[0])
    for angle in (0.02, 0.3):
        image, lines = lines_of(100, angle=angle)
        found = model.follow(image, found)
        assert_on_the_lines(found, lines, model.landmarks)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", [100, 101])
def test_a_rough_trace_of_one_curve_places_everything(seed, kind):
    model = model_of(kind)
    image, lines = lines_of(seed, angle=seed)
    name, trace = next(iter(traced(seed, lines, model.landmarks).traces.items()))
    rough = {name: gp.Trace(trace.points + np.random.default_rng(0).normal(1.5, 0.7, trace.points.shape))}
    found = model.refine(image, np.full((len(model.landmarks), 2), np.nan), traces=rough)
    assert_on_the_lines(found, lines, model.landmarks)
    assert found.score > 0.5


def test_two_pinned_landmarks_place_the_curves():
    image, lines = lines_of(101)
    ends = lines["midrib"][[0, -1]]
    found = model_of("anchored").refine(image, ends, pinned=[True, True])
    assert_on_the_lines(found, lines, KINDS["anchored"])
    np.testing.assert_allclose(found.traces["midrib"].points[[0, -1]], ends)


@pytest.mark.parametrize(("traces", "message"), [({}, "trace of a curve"), ({"stalk": None}, "no curve 'stalk'")])
def test_a_start_without_a_known_curve_is_refused(traces, message):
    with pytest.raises(LabelsError, match=message):
        model_of("only curves").refine(lines_of(100)[0], np.empty((0, 2)), traces=traces)


@pytest.mark.parametrize("kind", ["anchored", "only an outline"])
def test_a_symmetric_outline_always_runs_the_same_way_round(kind):
    model = train(KINDS[kind], lopsided=False)
    assert model.components[0].pose_prior.symmetric
    senses = set()
    for seed in range(100, 106):
        image, lines = lines_of(seed, angle=seed, lopsided=False)
        (found,) = model.detect(image)
        assert_on_the_lines(found, lines, model.landmarks)
        senses.add(signed_area(found.traces["outline"].points) > 0)
    assert len(senses) == 1


def test_examples_may_lack_a_curve_and_a_curve_that_is_only_predicted_is_not_learnt():
    def change(leaf):
        traces = {"midrib": replace(leaf.traces["midrib"], source=Source.PREDICTED)}
        return replace(leaf, traces=traces if int(leaf.image.path.stem) < 2 else leaf.traces | traces)

    image, lines = lines_of(100)
    (found,) = train(KINDS["beside landmarks"], change).detect(image)
    assert_on_the_lines(found, lines, KINDS["only an outline"])


def test_a_model_of_only_curves_has_maps_and_survives_saving(tmp_path):
    model = model_of("only curves")
    image, _ = lines_of(100)
    model.save(tmp_path / "leaf.gparts")
    loaded = gp.load_model(tmp_path / "leaf.gparts")
    assert loaded.landmarks == model.landmarks
    np.testing.assert_equal(asdict(loaded.detect(image)[0]), asdict(model.detect(image)[0]))
    assert len(loaded.likelihood_maps(image).parts) == OUTLINE.count + MIDRIB.count


def test_renumbering_an_outline_does_not_shrink_it():
    turns = np.linspace(0, 2 * np.pi, 12, endpoint=False) + np.random.default_rng(0).uniform(0, 6, (6, 1))
    landmarks = gp.Landmarks(("a", "b"), curves=(gp.Curve("rim", 12, closed=True),))
    circles = np.stack([np.sin(turns), np.cos(turns)], axis=-1)
    numbered = correspond(np.hstack([np.tile([[0, 0.0], [0.5, 0]], (6, 1, 1)), circles]), landmarks)[:, 2:]
    np.testing.assert_allclose(np.linalg.norm(numbered, axis=-1), 1, atol=0.005)
    assert numbered.std(axis=0).max() < 0.03
