"""Classes, curves, groups and replicates, with errors planted so that every figure is known."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from label_examples import NAN, instance, labels_of

import napari_gabor_parts as gp
from napari_gabor_parts.evaluation.shapes import repeatability
from napari_gabor_parts.labels import Scale, Source

KITE = np.array([(0, -60), (-20, 0), (10, 10), (10, 50)], float) + 100
STRETCH = np.array([(0, 0), (-1, 0), (1, 0), (0, 0)])
IMAGES = [Path(f"{number}.png").absolute() for number in range(40)]


def guessed(specimen, **changes):
    return replace(specimen, sources=(Source.PREDICTED,) * len(specimen.points), score=0.9, **changes)


def test_a_match_needs_the_same_class_which_may_be_boxes_or_a_few_landmarks(tmp_path):
    kite = instance(IMAGES[0], KITE, class_name="kite")
    rod = instance(IMAGES[0], [[300, 0], [300, 80], [NAN, NAN], [NAN, NAN]], "1", class_name="rod")
    cell = instance(IMAGES[0], KITE * NAN, "2", class_name="cell", box=np.array([[0.0, 0], [9, 9]]))
    found = guessed(kite, class_name="rod"), guessed(rod, points=rod.points + 1), guessed(cell, box=cell.box + 1)
    result = gp.evaluate(labels_of("abcd", *found), labels_of("abcd", kite, rod, cell), report=tmp_path / "report.html")
    assert result.group_table("class")[1] == [
        ["cell", "1", "0", "0", "", "", "0.90", "100.0"],
        ["kite", "0", "1", "0", "", "", "", "0.0"],
        ["rod", "1", "0", "1", "1.41", "3.54", "0.90", "50.0"],
    ]
    assert "Mean average precision of 3 classes: 50.0%" in result.summary()
    assert "By class" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_model_without_classes_is_compared_with_labels_that_name_one():
    truth = instance(IMAGES[0], KITE, class_name="kite")
    assert not gp.evaluate(labels_of("abcd", guessed(truth, class_name="")), labels_of("abcd", truth)).lost.any()


def test_a_curve_is_judged_by_its_distance_however_its_points_are_spaced(tmp_path):
    landmarks = gp.Landmarks((), curves=(gp.Curve("edge", 5),))
    line = np.array([[50.0, 0], [50, 7], [50, 100]])
    truths = [instance(image, [], traces={"edge": gp.Trace(line)}, scale=Scale(0.5, "mm")) for image in IMAGES[:2]]
    found = [
        guessed(truth, traces={"Edge": gp.Trace(np.linspace((50 + off, 100), (50 + off, 0), 5), Source.PREDICTED)})
        for truth, off in zip(truths, (2, 30), strict=True)
    ]
    both = (gp.Labels(landmarks, tuple(objects)) for objects in (found, truths))
    result = gp.evaluate(*both, report=tmp_path / "report.html")
    np.testing.assert_allclose(result.curve_errors_px, [[2], [np.inf]])
    assert "Mean distance to the curves: 2.00 px, 1 mm, 5.66% of size" in result.summary()


def test_a_lost_species_shows_in_its_own_row(cli, tmp_path):
    truths = [instance(tmp_path / species / f"{at}.png", KITE) for species in ("[b]x", "y") for at in range(2)]
    gp.write_labels(labels_of("abcd", *truths), tmp_path / "labels.csv")
    gp.write_labels(labels_of("abcd", *map(guessed, truths[:2])), tmp_path / "found.csv")
    command = ("evaluate", tmp_path / "found.csv", tmp_path / "labels.csv", "-o", tmp_path / "report.html")
    rows = [line.split()[:3] for line in cli(*command, "--pattern", "{species}/*").out.splitlines()]
    assert rows[rows.index(["species", "Found", "Lost"]) + 1 :][:2] == [["[b]x", "2", "0"], ["y", "0", "2"]]
    assert "no column 'sex'" in cli(*command, "--group-by", "sex").err


def test_a_group_with_no_size_of_its_own_takes_that_of_the_others():
    torn = np.where([[1], [0], [0], [0]], KITE, NAN)
    truths = [
        instance(IMAGES[0], KITE, columns={"state": "whole"}),
        instance(IMAGES[1], torn, columns={"state": "torn"}),
    ]
    found = [guessed(truth, points=KITE + 1) for truth in truths]
    result = gp.evaluate(labels_of("abcd", *found), labels_of("abcd", *truths))
    assert [row[5] for row in result.group_table("state")[1]] == ["3.43", "3.43"]


@pytest.mark.parametrize(("kept", "shift"), [(1, 0), (0.5, 0), (0, 0), (1, 1)])
def test_the_variation_that_is_kept_and_the_bias_are_those_planted(kept, shift):
    amounts = np.linspace(-2, 2, 20)
    truths = [instance(image, KITE + amount * STRETCH) for image, amount in zip(IMAGES, amounts, strict=False)]
    found = [
        guessed(truth, points=100 + 1.02 * (KITE + (kept * amount + shift) * STRETCH - 100))
        for truth, amount in zip(truths, amounts, strict=True)
    ]
    agreement = gp.evaluate(labels_of("abcd", *found), labels_of("abcd", *truths)).agreement
    assert (agreement.kept, agreement.bias) == pytest.approx((kept, shift / amounts.std(ddof=1)), abs=0.02)
    assert agreement.size_bias == pytest.approx(0.02, abs=0.005)


def test_repeatability_is_the_share_of_variance_between_specimens():
    rng = np.random.default_rng(0)
    specimens = np.repeat(np.arange(300), rng.integers(1, 4, 300))
    shapes = KITE + rng.normal(0, 2, (300, 4, 2))[specimens] + rng.normal(0, 1, (len(specimens), 4, 2))
    assert repeatability(shapes, specimens) == pytest.approx(4 / 5, abs=0.02)


def test_a_second_digitisation_is_no_lost_object():
    firsts = [instance(image, KITE + 5 * at * STRETCH) for at, image in enumerate(IMAGES[:3])]
    seconds = [replace(first, name="again", points=first.points + STRETCH) for first in firsts]
    result = gp.evaluate(labels_of("abcd", *map(guessed, firsts)), labels_of("abcd", *firsts, *seconds))
    assert "Found: 3 (0 lost, 0 extra)" in result.summary()
    assert "3 repeated digitisations, 0.50 px from the first" in result.summary()
    assert result.repeatability == pytest.approx(1 - 0.5 / 25, abs=0.01)


def test_objects_in_a_focal_stack_match_on_whichever_planes_they_are(tmp_path):
    tifffile.imwrite(stack := tmp_path / "a.tif", np.zeros((5, 9, 9), np.uint8), ome=True, metadata={"axes": "ZYX"})
    truths = [instance(stack, KITE + 200 * at, frame=at) for at in range(2)]
    found = [guessed(truth, image=gp.ImageRef(stack, 1 + 3 * at)) for at, truth in enumerate(truths)]
    result = gp.evaluate(labels_of("abcd", *found), labels_of("abcd", *truths))
    assert (result.lost.sum(), len(result.extra), result.images) == (0, 0, 1)
