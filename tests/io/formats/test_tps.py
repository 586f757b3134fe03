from dataclasses import replace

import numpy as np
import pytest
from label_examples import NAN, assert_points, blank, imported, instance, labels_of

from napari_gabor_parts import Curve, Landmarks, Trace, read_labels, write_labels
from napari_gabor_parts.errors import LabelsError
from napari_gabor_parts.labels import ImageRef, Scale, Source

CURVED = "LM=1\n1 2\nCURVES=1\nPOINTS=2\n3 4\n5 6\nIMAGE=a.png\n"


@pytest.fixture(autouse=True)
def image(tmp_path):
    return blank(tmp_path / "a.png")


def test_y_runs_up_and_each_record_keeps_its_scale(tmp_path, image):
    text = (
        "LM=2\r\n10. 30.\r\n-1 -1\r\nIMAGE=C:\\Users\\x\\A.PNG\r\nID=7 \r\nSCALE=0,5\r\n"
        "LM=0\r\nIMAGE=a.png\r\n"
        "lm=2\r\nNA NA\r\n-2.5\t4\r\nimage=a.png\r\nID=8\r\nScale=0.25\r\n"
    )
    read = imported(tmp_path, "a.tps", text)
    labels = read.labels
    assert_points(labels, [[[70, 10], [NAN, NAN]], [[NAN, NAN], [96, -2.5]]])
    assert [(animal.image.path, animal.name, labels.scale_of(animal)) for animal in labels.instances] == [
        (image, "7", Scale(0.5)),
        (image, "8", Scale(0.25)),
    ]
    assert read.notes == ("records with no points are left out, such as that of a.png (1)",)


def test_repeats_of_one_specimen_stay_apart(tmp_path):
    labels = imported(tmp_path, "a.tps", "LM=1\n1 2\nIMAGE=a.png\nID=7\n" * 3).labels
    assert [animal.name for animal in labels.instances] == ["7", "7_2", "7_3"]


def test_curves_are_landmarks_only_on_request(tmp_path):
    plain = imported(tmp_path, "a.tps", CURVED)
    assert_points(plain.labels, [[[98, 1]]])
    assert plain.labels.instances[0].traces["curve1"].points.tolist() == [[96, 3], [94, 5]]
    assert_points(imported(tmp_path, "a.tps", CURVED, format="tps-curves").labels, [[[98, 1], [96, 3], [94, 5]]])


def test_the_image_is_needed_only_for_its_height(tmp_path, image):
    image.unlink()
    with pytest.raises(LabelsError, match=r"'a\.png'.*height is needed"):
        imported(tmp_path, "a.tps", CURVED)
    assert_points(imported(tmp_path, "a.tps", CURVED, y_axis="down").labels, [[[2, 1]]])
    assert_points(imported(tmp_path, "a.tps", CURVED, need_images=False).labels, [[[-2, 1]]])


def test_an_empty_scale_is_named(tmp_path):
    assert imported(tmp_path, "a.tps", "LM=1\n1 2\nID=a\nSCALE=\n").notes == (
        "SCALE= has no value, first on line 4 (1)",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("LM3=1\n1 2 3\n", "line 1: .*3-D"),
        ("lm=1\tname\n1 2 3\n", "line 2: .*3-D"),
        ("LM=1\n1 2\nID=a\nLM=2\n1 2\nID=a\n", "line 4: .*promises 2 points and gives 1"),
        ("LM=1\n1 2\nID=a\nLM=2\n1 2\n3 4\nID=a\n", "line 4: .*2 landmarks where others have 1"),
        ("LM=1\n1 2\nID=a\nSCALE=big\n", "line 4: 'big' is not a number"),
        ("LM=1\n1 2\n" * 2, "neither IMAGE= nor ID="),
    ],
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(LabelsError, match=message):
        imported(tmp_path, "a.tps", text)


def test_it_is_written_in_the_form_that_geomorph_reads(tmp_path, image):
    found = instance(image, [[30, 10.5], [NAN, NAN]], source=Source.PREDICTED)
    write_labels(labels_of("ab", found, scales={ImageRef(image): Scale(0.5)}), tmp_path / "a.tps")
    expected = "LM=2\n10.5 70\nNA NA\nSCALE=0.5\nID=a\nIMAGE=a.png\nCOMMENT=placed by: predicted predicted\n"
    assert (tmp_path / "a.tps").read_text() == expected


def test_scales_go_on_all_records_or_none_and_ids_differ(tmp_path, image):
    labels = labels_of("a", instance(image, [1, 2]), instance(blank(tmp_path / "sub" / "a.png"), [1, 2]))
    notes = write_labels(replace(labels, scales={ImageRef(image): Scale(0.5)}), tmp_path / "a.tps")
    lines = (tmp_path / "a.tps").read_text().splitlines()
    assert [line for line in lines if line.startswith(("SCALE", "ID"))] == ["ID=a_1", "ID=a_2"]
    assert any("scales are left out" in note for note in notes)


def test_a_name_with_scale_in_it_is_not_the_first_such_line(tmp_path):
    write_labels(labels_of("a", instance(blank(tmp_path / "FISH_SCALE.png"), [1, 2])), tmp_path / "a.tps")
    assert (tmp_path / "a.tps").read_text().splitlines()[2] == "SCALE=1"


WHOLE = "LM=2\n1 2\n5 6\nCURVES=1\nPOINTS=3\n1 2\n3 9\n5 6\n"
WHOLE += "OUTLINES=1\nPOINTS=4\n5 5\n50 5\n50 40\n5 40\nID=F-07\nIMAGE=a.png\n"


def test_curves_and_outlines_come_in_and_go_out_whole(tmp_path):
    labels = imported(tmp_path, "a.tps", WHOLE).labels
    assert labels.landmarks.curves == (Curve("curve1", 3, False, "L01", "L02"), Curve("outline1", 4, True))
    write_labels(labels, tmp_path / "b.csv")
    for_geomorph = WHOLE.replace("OUTLINES=1\n", "").replace("S=1\nPOINTS=3\n1 2\n3 9\n5 6", "S=2\nPOINTS=1\n3 9")
    for format, expected in ("tpsdig", WHOLE), ("tps", for_geomorph):
        write_labels(read_labels(tmp_path / "b.csv"), tmp_path / format, format=format)
        assert (tmp_path / format).read_text().partition("COMMENT")[0] == expected
        again = read_labels(tmp_path / format)
        assert again.landmarks == labels.landmarks
        assert again.instances[0].traces["curve1"].points.tolist() == [[98, 1], [91, 3], [94, 5]]


def test_every_record_gets_the_same_number_of_curve_points(tmp_path, image):
    traced = instance(image, [], traces={"rim": Trace(np.array([[10.0, 0], [10, 8]]))})
    other = instance(image, [], "1", traces={"spot": Trace(np.array([[0.0, 1], [2, 3]]))})
    curves = Curve("rim", 3), Curve("spot", 2)
    notes = write_labels(
        replace(labels_of((), traced, other), landmarks=Landmarks((), curves=curves)), tmp_path / "a.tps"
    )
    assert notes[0].startswith("traces are resampled")
    assert (tmp_path / "a.tps").read_text().startswith("LM=0\nCURVES=2\nPOINTS=3\n0 90\n4 90\n8 90\nPOINTS=2\nNA NA\n")
    assert [list(animal.traces) for animal in read_labels(tmp_path / "a.tps").instances] == [["rim"], ["spot"]]


def test_comments_and_variables_are_own_columns_in_any_code_page(tmp_path):
    (tmp_path / "a.tps").write_bytes(b"LM=1\n1 2\nIMAGE=a.png\nID=07\nCOMMENT=5 \xb5m\nVARIABLES=sex=f, mass=1,5\n")
    with pytest.warns(UserWarning, match="not UTF-8"):
        (animal,) = read_labels(tmp_path / "a.tps").instances
    assert animal.columns == {"ID": "07", "COMMENT": "5 \ufffdm", "sex": "f", "mass": "1,5"}


def test_the_users_ids_are_kept_beside_those_that_are_made(tmp_path, image):
    labels = labels_of("a", instance(image, [1, 2], columns={"ID": "1"}), instance(image, [3, 4], "1"))
    write_labels(labels, tmp_path / "a.tps")
    assert [animal.columns["ID"] for animal in read_labels(tmp_path / "a.tps").instances] == ["1", "a_1"]


def test_stereomorphs_export_is_known_not_to_lie_on_the_images(tmp_path):
    text = "LM=2\n10 13\n28 0\nID=a\n"
    with pytest.raises(LabelsError, match="StereoMorph"):
        imported(tmp_path, "in.tps", text)
    assert_points(imported(tmp_path, "in.tps", text, y_axis="down").labels, [[[13, 10], [0, 28]]])


def test_a_comment_that_names_who_placed_the_points_costs_nothing_else(tmp_path, image):
    animal = instance(image, [[1, 2], [30, 40]], class_name="fly", columns={"COMMENT": "placed by: ann"})
    write_labels(labels_of("ab", animal), tmp_path / "a.tps")
    (read,) = read_labels(tmp_path / "a.tps").instances
    assert (read.class_name, read.columns["COMMENT"]) == ("fly", "placed by: ann")


def test_a_keyword_of_the_users_own_is_a_column(tmp_path):
    (animal,) = imported(tmp_path, "a.tps", f"{CURVED}SEX=f\nSCALE=2\n").labels.instances
    assert animal.columns == {"SEX": "f"}
