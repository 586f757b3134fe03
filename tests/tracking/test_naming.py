from dataclasses import replace

import numpy as np
import pytest
import tifffile
from animals import labelled, labels_of, predicted, rows_by_name

import napari_gabor_parts as gp
from napari_gabor_parts.tracking import name_tracks

FRAMES = range(60)


def lanes(frame):
    """The rows of two animals, which come closest in frame 30."""
    apart = 2 + abs(frame - 30) / 2
    return -apart, apart


def film(labels, swapped_from=99, keep_predictions=False):
    """`labels` gives the two animals' names in each labelled frame."""
    instances = []
    for frame in FRAMES:
        named = zip(labels.get(frame, ()), lanes(frame), strict=False)
        instances += [labelled(frame, name, frame, row) for name, row in named]
        if frame not in labels or keep_predictions:
            names = "01" if frame < swapped_from else "10"
            instances += [predicted(frame, name, frame, row) for name, row in zip(names, lanes(frame), strict=True)]
    return labels_of(instances)


def assert_tracks(labels, names):
    named = name_tracks(labels)
    assert rows_by_name(named) == {name: {frame: lanes(frame)[at] for frame in FRAMES} for at, name in enumerate(names)}
    assert name_tracks(named).instances == named.instances


@pytest.mark.parametrize("keep_predictions", [False, True])
def test_numbers_in_the_order_of_clicks_give_way_to_the_tracks(keep_predictions):
    assert_tracks(film({0: "10", 10: "01", 20: "10", 21: "01", 22: "10"}, keep_predictions=keep_predictions), "01")


@pytest.mark.parametrize("keep_predictions", [False, True])
def test_a_persons_names_pass_to_whole_tracks(keep_predictions):
    assert_tracks(film({40: ["male", "female"], 50: "10"}, keep_predictions=keep_predictions), ["male", "female"])


@pytest.mark.parametrize("swapped_from", [12, 30, 49])
def test_a_swap_between_two_labelled_frames_is_mended_where_it_happened(swapped_from):
    assert_tracks(film({10: ["male", "female"], 50: ["male", "female"]}, swapped_from), ["male", "female"])


def test_a_partly_labelled_frame_keeps_the_prediction_of_the_other_animal():
    assert_tracks(film({10: ["male"]}, keep_predictions=True), ["male", "1"])


def test_pieces_of_a_track_that_have_one_name_are_joined():
    pieces = [predicted(frame, str(frame // 20), frame) for frame in FRAMES if frame % 20 != 5]
    named = name_tracks(labels_of([*pieces, *(labelled(frame, "mouse", frame) for frame in (5, 25, 45))]))
    assert rows_by_name(named) == {"mouse": dict.fromkeys(FRAMES, 0)}


def test_an_animal_that_was_never_found_does_not_take_a_tracks_number():
    track = [predicted(frame, "0", frame) for frame in FRAMES if frame != 9]
    named = name_tracks(labels_of([*track, labelled(9, "0", 9, row=80), labelled(9, "1", 9)]))
    assert rows_by_name(named) == {"0": dict.fromkeys(FRAMES, 0), "1": {9: 80}}


def test_columns_pass_along_a_track_unless_its_labels_differ():
    labels = [labelled(frame, "0", frame, sex="f", notes=f"seen in {frame}") for frame in (0, 2)]
    first, _, between = name_tracks(labels_of([*labels, predicted(1, "0", 1)])).instances
    assert (first.columns, between.columns) == ({"sex": "f", "notes": "seen in 0"}, {"sex": "f"})


def test_a_name_does_not_pass_between_unrelated_pages(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", np.random.default_rng(0).random((8, 400, 400)))
    instances = [labelled(0, "specimen 7", 0), *(predicted(frame, "0", 0) for frame in range(1, 8))]
    labels = labels_of(replace(instance, image=gp.ImageRef(path, instance.image.frame)) for instance in instances)
    assert name_tracks(labels).instances == labels.instances


@pytest.mark.parametrize("labels", [{}, {10: "01"}])
def test_a_frame_that_is_marked_as_empty_loses_its_predictions(labels):
    mark = replace(labelled(20, "0", 0), points=np.full((2, 2), np.nan))
    named = name_tracks(labels_of([*film(labels).instances, mark]))
    assert [instance for instance in named.instances if instance.image.frame == 20] == [mark]
    assert len(named.instances) == 2 * len(FRAMES) - 1
