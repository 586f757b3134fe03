"""Results files against labels, with errors planted so that every figure is known."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile

import napari_gabor_parts as gp
from napari_gabor_parts.labels import Source

NAMES = gp.Landmarks(("a", "b", "c", "d"))
KITE = np.array([(0, -60), (-20, 0), (10, 10), (10, 50)], float)
SIZE = np.sqrt(KITE.var(axis=0).sum())


def labelled(points, image="1.png"):
    return gp.Instance(gp.ImageRef(Path(image).absolute()), "0", points, (Source.HAND,) * len(points))


def predicted(points, image="1.png", score=0.9):
    return replace(labelled(points, image), sources=(Source.PREDICTED,) * len(points), score=score)


def evaluate(found, truths, names=NAMES, **options):
    return gp.evaluate(gp.Labels(names, tuple(found)), gp.Labels(names, tuple(truths)), **options)


def test_errors_are_relative_to_size_or_to_a_named_pair():
    moved = KITE + np.array([(3, 4), (0, 1), (0, 2), (0, 0)])
    by_size = evaluate([predicted(moved)], [labelled(KITE)])
    np.testing.assert_allclose(by_size.errors_px, [[5, 1, 2, 0]])
    assert (by_size.mean_error, by_size.d_all[0], by_size.d_eye) == pytest.approx((2 / SIZE, 5 / SIZE, None))
    by_pair = evaluate([predicted(moved)], [labelled(KITE)], normalise=("c", "d"))
    assert (by_pair.d_all[0], by_pair.d_eye[0]) == pytest.approx((5 / 40, 2 / 40))


def test_each_object_is_matched_once_and_by_the_highest_score():
    truths = [labelled(KITE), labelled(KITE + 200), labelled(KITE, "2.png")]
    found = [predicted(KITE, score=0.6), predicted(KITE + 201), predicted(KITE + 2, score=0.7)]
    result = evaluate([*found, predicted(KITE, "not labelled.png")], truths)
    assert [prediction and prediction.score for prediction in result.found] == [0.7, 0.9, None]
    assert [prediction.score for prediction in result.extra] == [0.6]
    assert result.average_precision == pytest.approx(7 / 11)
    assert "Found: 2 (1 lost, 1 extra)" in result.summary()
    assert "d_all within 5%, 10%, 25%: 33%, 67%, 67%" in result.summary()


def test_unchecked_predictions_are_no_truth_and_empty_images_count_false_finds():
    truths = [labelled(KITE), predicted(KITE, "unchecked.png"), labelled(KITE * np.nan, "checked.png")]
    found = [predicted(KITE, name) for name in ("1.png", "unchecked.png", "checked.png", "blank.png")]
    result = evaluate(found, truths, empty=["blank.png"])
    assert (len(result.truths), result.images) == (1, 3)
    assert [prediction.image.path.name for prediction in result.extra] == ["checked.png", "blank.png"]


def test_empty_images_can_be_given_as_a_folder(tmp_path):
    (tmp_path / "blank.png").touch()
    result = evaluate([predicted(KITE), predicted(KITE, tmp_path / "blank.png")], [labelled(KITE)], empty=str(tmp_path))
    assert (result.images, len(result.extra)) == (2, 1)


def test_an_object_with_one_labelled_point_takes_the_others_size():
    lone = np.where([[1], [0], [0], [0]], KITE, np.nan)
    result = evaluate([predicted(KITE), predicted(KITE + 1, "2.png")], [labelled(KITE), labelled(lone, "2.png")])
    np.testing.assert_allclose(result.errors[1], [2**0.5 / SIZE, np.nan, np.nan, np.nan])
    assert result.landmark_table()[1][0][:3] == ["a", "2", "0.71"]


def test_bias_does_not_cancel_between_objects_that_face_other_ways():
    biased = KITE + np.array([(3, 4), (0, 0), (0, 0), (0, 0)])
    poses = [np.eye(2), -np.eye(2), np.diag([1, -1]), np.array([[0, 1], [-1, 0]])]
    result = evaluate(
        [predicted(biased @ pose, f"{i}.png") for i, pose in enumerate(poses)],
        [labelled(KITE @ pose, f"{i}.png") for i, pose in enumerate(poses)],
    )
    np.testing.assert_allclose(result.bias_px, [5, 0, 0, 0], atol=1e-6)


@pytest.mark.parametrize(
    ("names", "order"),
    [("dcbax", [3, 2, 1, 0, 0]), ("DCBA", [3, 2, 1, 0]), ("aAbcd", [0, 1, 1, 2, 3]), ("1234", [0, 1, 2, 3])],
)
def test_landmarks_pair_by_name_or_else_by_position(names, order):
    results = gp.Labels(gp.Landmarks(tuple(names)), (predicted(KITE[order]),))
    assert gp.evaluate(results, gp.Labels(NAMES, (labelled(KITE),))).mean_error == 0


def test_boxes_match_at_half_overlap(tmp_path):
    def box(width, image, score=None):
        return replace(labelled(np.empty((0, 2)), image), box=np.array([(0, 0), (9, width - 1)]), score=score)

    truths = [box(10, "1.png"), box(10, "2.png")]
    found = [box(20, "1.png", 0.9), box(21, "2.png", 0.8)]
    result = evaluate(found, truths, gp.Landmarks(()), report=tmp_path / "boxes.html")
    assert result.lost.tolist() == [False, True]
    assert "the boxes overlap by 50%" in (tmp_path / "boxes.html").read_text(encoding="utf-8")


def test_landmarks_without_a_box_are_compared_with_labelled_boxes_by_their_extent():
    truth = replace(labelled(np.empty((0, 2))), box=np.array([(-22, -63), (12, 51)]))
    assert not gp.evaluate(gp.Labels(NAMES, (predicted(KITE),)), gp.Labels(gp.Landmarks(()), (truth,))).lost.any()


@pytest.mark.parametrize(
    ("truth", "options", "message"),
    [
        (predicted(KITE), {}, "no object that a person"),
        (labelled(KITE, "elsewhere.png"), {}, "share no image"),
        (labelled(KITE), {"normalise": ("a", "z")}, "two of a, b, c, d"),
        (labelled(KITE * [[np.nan], [1], [1], [1]]), {"normalise": ("a", "b")}, "two separate landmarks"),
        (labelled(KITE), {"min_score": 0}, "need a model"),
        (labelled(KITE), {"report": "labels.csv"}, "must end in .html"),
    ],
)
def test_bad_input_is_named(truth, options, message):
    with pytest.raises(gp.GaborPartsError, match=message):
        evaluate([predicted(KITE)], [truth], **options)


def test_a_landmark_that_is_not_predicted_is_named():
    results = gp.Labels(gp.Landmarks(("a", "b", "c", "e")), (predicted(KITE),))
    with pytest.raises(gp.GaborPartsError, match="landmarks d, which"):
        gp.evaluate(results, gp.Labels(NAMES, (labelled(KITE),)))


def test_the_report_is_self_contained_keeps_names_as_text_and_puts_the_worst_first(sample_labels, tmp_path):
    names = gp.Landmarks(("<script>", r"$\bad$", *sample_labels.landmarks.names[2:]))
    truths = sample_labels.instances[:3]
    found = [predicted(truth.points + shift, truth.image.path) for truth, shift in zip(truths, (1, 2), strict=False)]
    evaluate(found, truths, names, report=tmp_path / "report.html", normalise=names.names[:2])
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert re.findall(r'(?:src|href)="(.{11})', page) == ["data:image/"] * 7
    assert re.findall(r'alt=".*synthetic_(\d+)', page) == ["002", "001", "000"]


def test_finding_nothing_still_gives_a_report(tmp_path):
    result = evaluate([], [labelled(KITE)], report=tmp_path / "report.html")
    assert "Found: 0 (1 lost, 0 extra)" in result.summary()
    assert "nan" not in re.sub(r'src="[^"]*"', "", (tmp_path / "report.html").read_text(encoding="utf-8"))


@pytest.mark.parametrize(("axes", "frame", "lost"), [("ZYX", 2, 0), ("TYX", 0, 0), ("TYX", 2, 1)])
def test_labels_without_a_frame_are_of_the_first_or_of_any_focal_plane(tmp_path, axes, frame, lost):
    tifffile.imwrite(stack := tmp_path / "a.tif", np.zeros((5, 9, 9), np.uint8), ome=True, metadata={"axes": axes})
    found = [replace(predicted(KITE), image=gp.ImageRef(stack, frame)), predicted(KITE)]
    assert evaluate(found, [labelled(KITE, stack), labelled(KITE)]).lost.sum() == lost


def test_accepted_predictions_leave_every_figure_as_it_was():
    rng = np.random.default_rng(0)
    truths = [labelled(KITE + rng.normal(0, 3, KITE.shape), f"{at}.png") for at in range(4)]
    found = [predicted(truth.points + rng.normal(0, 2, KITE.shape), truth.image.path) for truth in truths]
    more = [predicted(KITE + 300, "0.png"), *(predicted(KITE, f"more{at}.png") for at in range(30))]
    accepted = [replace(guess, sources=(Source.ACCEPTED,) * 4) for guess in more]
    headline = evaluate(found + more, truths + accepted).headline()
    assert headline.pop("Not counted").startswith("31 predictions")
    assert headline == evaluate(found, truths).headline()
    with pytest.raises(gp.GaborPartsError, match="only accepted"):
        evaluate(more, accepted)


def test_of_a_corrected_object_only_the_moved_points_count_and_give_no_shape():
    sources = (Source.CORRECTED, *[Source.ACCEPTED] * 3)
    moved = KITE + np.array([(3, 4), (0, 0), (0, 0), (0, 0)])
    truths = [replace(labelled(KITE, f"{at}.png"), sources=sources) for at in range(3)]
    result = evaluate([predicted(moved, truth.image.path) for truth in truths], [*truths, replace(truths[0], name="2")])
    np.testing.assert_allclose(result.errors, [[5 / SIZE, np.nan, np.nan, np.nan]] * 3)
    np.testing.assert_allclose(result.bias_px, [5, np.nan, np.nan, np.nan])
    assert result.shapes is None
    assert not result.replicates
