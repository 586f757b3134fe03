from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from plugin.fakes import TRIANGLE, detection, label, open_path, predict
from scipy.special import erf

import napari_gabor_parts as gp
from napari_gabor_parts.curves import length_of
from napari_gabor_parts.labels import Source
from napari_gabor_parts.plugin.state.editor import Editor, prompt
from napari_gabor_parts.plugin.state.opening import DEFAULT_NAME
from napari_gabor_parts.plugin.state.results import State
from napari_gabor_parts.plugin.state.targets import Spot
from napari_gabor_parts.tracing import snapped_path

CENTRE = 100
RADIUS = 60
PROFILES = {
    "edge": lambda across: erf(across / 1.5),
    "dark line": lambda across: -np.exp(-(across**2) / 4),
    "bright line": lambda across: np.exp(-(across**2) / 4),
}


def ring(kind, zoom=1):
    across = np.hypot(*(np.indices((200 * zoom,) * 2) / zoom - CENTRE)) - RADIUS
    return 128 + 60 * PROFILES[kind](across) + np.random.default_rng(0).normal(0, 4, across.shape)


def on_ring(degrees, off=0):
    return CENTRE + (RADIUS + off) * np.array([np.sin(np.radians(degrees)), np.cos(np.radians(degrees))])


def misses(line):
    return abs(np.hypot(*(line - CENTRE).T) - RADIUS)


@pytest.mark.parametrize(("kind", "zoom"), [("edge", 1), ("dark line", 1), ("bright line", 1), ("edge", 5)])
def test_the_line_between_two_rough_clicks_follows_the_feature(kind, zoom):
    path = snapped_path(ring(kind, zoom), zoom * on_ring(10, 1.5), zoom * on_ring(130, -1.5), loose=(True, True))
    assert misses(path / zoom).max() < 0.7


def test_a_stronger_edge_nearby_does_not_take_the_line():
    image = ring("dark line")
    image[np.hypot(*(np.indices(image.shape) - CENTRE)) < RADIUS - 12] = 0
    assert misses(snapped_path(image, on_ring(0), on_ring(80))).max() < 1


def test_clicks_on_the_middle_of_a_narrow_body_keep_the_line_off_its_edge():
    across = np.indices((80, 120))[0] - 40
    image = 150 - 50 * erf(across + 4) + 90 * erf(across - 4)
    path = snapped_path(image, np.array([40.0, 20]), np.array([40.0, 100]), loose=(True, True))
    assert abs(path[:, 0] - 40).max() < 1


def test_a_trace_reaches_the_clicked_tips_of_a_tapering_body():
    rows, cols = np.indices((80, 120))
    width = np.maximum(4 * (1 - ((cols - 60) / 41) ** 2), 0)
    image = 200 - 60 * (erf(rows - 40 + width) - erf(rows - 40 - width))
    path = snapped_path(image, np.array([40.0, 20]), np.array([40.0, 100]), loose=(True, True))
    np.testing.assert_allclose(path[[0, -1]], [(40, 20), (40, 100)], atol=0.7)


def test_a_blank_image_gives_a_straight_line():
    assert snapped_path(np.zeros((50, 50)), np.array([5, 5]), np.array([40, 30])).tolist() == [[5, 5], [40, 30]]


@pytest.fixture
def tracer(tmp_path):
    for name in ("a.png", "b.png"):
        Image.fromarray(ring("edge").astype(np.uint8)).save(tmp_path / name)

    def editor_with(curve, *names):
        project = open_path(tmp_path).project
        project.edit(project.document.with_added(names).with_curve(curve))
        return Editor(project)

    return editor_with


def line(editor):
    return editor.objects[0].traces["rim"].points


def test_an_object_of_one_outline_is_traced_closed_undone_and_saved(tracer, tmp_path):
    editor = tracer(gp.Curve("rim", 12, closed=True))
    for degrees in (0, 120, 240):
        editor.click(on_ring(degrees, 1))
    editor.click(on_ring(1), reach=4)
    assert (editor.target, editor.project.state(editor.image)) == (None, State.CHECKED)
    (saved,) = gp.read_labels(tmp_path / DEFAULT_NAME).instances
    assert misses(saved.traces["rim"].points).max() < 0.7
    assert length_of(line(editor), closed=True) == pytest.approx(2 * np.pi * RADIUS, rel=0.01)
    editor.undo()
    assert (editor.tracing, editor.target) == (True, Spot("0", curve="rim"))


def test_a_curve_runs_between_its_landmarks_even_if_it_is_left_unfinished(tracer):
    editor = tracer(gp.Curve("rim", 12, start="a", end="b"), "a", "b")
    label(editor, [on_ring(0), on_ring(200), on_ring(100)])
    image = editor.image
    editor.step(1)
    editor.go(image)
    np.testing.assert_allclose(line(editor)[[0, -1]], [on_ring(0), on_ring(200)], atol=1e-6)
    assert misses(line(editor)).max() < 0.7
    editor.drag(Spot("0", 1), on_ring(190))
    np.testing.assert_allclose(line(editor)[-1], on_ring(190), atol=1e-6)


@pytest.mark.parametrize("snap", [True, False])
def test_a_drag_corrects_a_proposed_curve_and_can_be_undone(tracer, snap):
    editor = tracer(gp.Curve("rim", 12), "a", "b", "c")
    dented = np.array([on_ring(degrees, -8 * np.exp(-(((degrees - 90) / 10) ** 2))) for degrees in range(0, 181, 3)])
    predict(editor.project, editor.image, replace(detection(), traces={"rim": gp.Trace(dented, Source.PREDICTED)}))
    editor.drag_trace(Spot("0", curve="rim"), on_ring(90, -8), on_ring(90), snap=snap)
    assert misses(line(editor)).max() < (0.7 if snap else 2.5)
    assert editor.objects[0].traces["rim"].source is Source.CORRECTED
    editor.undo()
    assert line(editor) is dented


def test_without_snapping_the_trace_is_the_clicks(tracer):
    editor = tracer(gp.Curve("rim", 12))
    for point in TRIANGLE:
        editor.click(point, snap=False)
    editor.finish_trace()
    np.testing.assert_array_equal(line(editor), TRIANGLE)


def test_the_model_fills_a_curve_that_is_open_and_not_one_that_was_skipped(tracer):
    editor = tracer(gp.Curve("rim", 12), "a", "b", "c")
    label(editor)
    fit = replace(detection(), traces={"rim": gp.Trace(TRIANGLE, Source.PREDICTED)})
    editor.refit(editor.objects[0], fit)
    assert editor.project.state(editor.image) is State.PREDICTED
    editor.skip()
    editor.refit(editor.objects[0], fit)
    assert (editor.objects[0].traces, editor.target) == ({}, None)


def test_each_class_asks_for_its_own_landmarks_or_for_a_box(edit, blanks):
    editor = edit(blanks)
    editor.set_class("adult")
    label(editor)
    editor.new_object()
    editor.set_class("larva")
    editor.skip()
    label(editor, TRIANGLE[1:] + np.array([0, 30]))
    editor.new_box()
    editor.set_class("egg")
    label(editor, [(1, 1), (5, 7)])
    editor.step(1)
    editor.click((20, 20))
    editor.new_object()
    editor.set_class("larva")
    assert prompt(editor) == "Click landmark b of object 1."
    saved = gp.read_labels(blanks / DEFAULT_NAME).instances
    assert [(instance.class_name, instance.placed) for instance in saved] == [
        ("adult", [0, 1, 2]),
        ("larva", [1, 2]),
        *[("egg", [])] * 2,
    ]
    assert saved[3].box.tolist() == [[18, 17], [22, 23]]


def test_a_predicted_class_is_corrected_and_stays_through_a_refit(edit, blanks):
    editor = edit(blanks)
    found = [replace(detection(TRIANGLE + shift), class_name="adult") for shift in (0, 100)]
    predict(editor.project, editor.image, *found)
    editor.selected = "1"
    editor.set_class("larva")
    editor.refit(editor.objects[1], found[1])
    assert [instance.class_name for instance in editor.objects] == ["adult", "larva"]
