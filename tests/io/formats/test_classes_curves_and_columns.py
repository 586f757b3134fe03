"""What our own CSV holds beyond landmarks."""

import shutil
from dataclasses import asdict
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from label_examples import NAN, assert_points, imported, instance, labels_of

from napari_gabor_parts.errors import LabelsError
from napari_gabor_parts.io.formats.native import ResultRows, Rewriter
from napari_gabor_parts.io.label_files import import_labels, write_labels
from napari_gabor_parts.io.tables import write_table
from napari_gabor_parts.labels import Curve

FIXTURE = Path(__file__).parents[2] / "fixtures" / "format-2.labels.csv"


def test_labels_of_version_2_keep_everything():
    """Never regenerate the fixture."""
    labels = import_labels(FIXTURE).labels
    wing, scale, spot, dust = labels.instances
    assert labels.landmarks.names == ("hinge", "tip", "pore")
    assert labels.landmarks.curves == (Curve("edge", 12, False, "hinge", "tip"), Curve("spot", 8, True))
    assert labels.classes == ("wing", "scale", "dust")
    assert wing.columns == {"ID": "007", "sex": "f", "source": "museum"}
    assert wing.traces["edge"].points.tolist() == [[77.5, 74.25], [60, 130], [90, 200]]
    assert (wing.traces["edge"].source, scale.placed, spot.placed) == ("corrected", [2], [])
    assert spot.traces["spot"].confidence.tolist() == [0.5, 0.25, 1]
    assert dust.box.tolist() == [[6, 5], [12, 9]]


def test_every_writer_of_our_csv_gives_them_back(tmp_path):
    labels = import_labels(shutil.copy(FIXTURE, tmp_path)).labels
    assert write_labels(labels, tmp_path / "whole.csv") == []
    assert (tmp_path / "whole.csv").read_text() == FIXTURE.read_text()
    assert Rewriter().content(labels, tmp_path) == (tmp_path / "whole.csv").read_bytes()

    rows = ResultRows(labels.landmarks, tmp_path, classes=True, own_columns=labels.column_names)
    write_table(
        tmp_path / "found.csv", [*rows.head(), *(row for animal in labels.instances for row in rows.of(animal))]
    )
    read = import_labels(tmp_path / "found.csv").labels
    assert read.landmarks.curves == labels.landmarks.curves
    np.testing.assert_equal(list(map(asdict, read.instances)), list(map(asdict, labels.instances)))


@pytest.mark.parametrize(("lengths", "count"), [((11, 11), 11), ((7, 300), 20), ((2, 2), 20)])
def test_an_undeclared_curve_is_open_and_gets_a_count(tmp_path, lengths, count):
    rows = "".join(f"{n}.png,rim,{x},1\n" for n, length in enumerate(lengths) for x in range(length))
    labels = imported(tmp_path, "a.csv", "image,curve,x,y\n" + rows).labels
    assert labels.landmarks.curves == (Curve("rim", count),)
    assert [len(animal.traces["rim"].points) for animal in labels.instances] == list(lengths)


def test_classes_of_boxes_and_of_objects_with_no_instance(tmp_path):
    boxes = imported(tmp_path, "a.csv", "image,Class,x_min,y_min,x_max,y_max\ni.png,red,1,2,3,4\ni.png,white,1,2,3,4\n")
    assert boxes.labels.classes == ("red", "white")
    pair = imported(tmp_path, "a.csv", "image,class,landmark,x,y\ni.png,fly,eye,1,2\ni.png,bee,eye,3,4\n")
    assert [animal.class_name for animal in pair.labels.instances] == ["fly", "bee"]
    with pytest.raises(LabelsError, match=r"line 3: .*two classes"):
        imported(tmp_path, "a.csv", "image,instance,class,landmark,x,y\ni.png,0,fly,eye,1,2\ni.png,0,bee,leg,3,4\n")


def test_own_columns_may_be_filled_once_or_differ_by_point(tmp_path):
    text = ",image,landmark,x,y,Sex,notes\n1,i.png,eye,1,2,f,faint\n2,i.png,fin,3,4,,torn\n"
    (animal,) = imported(tmp_path, "a.csv", text).labels.instances
    assert animal.columns == {"Sex": "f", "notes": "eye: faint; fin: torn"}


def test_own_columns_of_any_name_and_value_come_back(tmp_path):
    columns = {"x": "1", "ID": "01", "id": "=2", "Class": "Insecta", "=a": "two\nlines", "z": "NA"}
    write_labels(labels_of("a", instance(tmp_path / "i.png", [3, 4], columns=columns)), tmp_path / "a.csv")
    (read,) = import_labels(tmp_path / "a.csv").labels.instances
    assert (read.columns, read.class_name, read.points.tolist()) == (columns, "", [[3, 4]])


@pytest.mark.parametrize("objects", list(permutations([("tip", "eye"), ("tip", "fin"), ("fin", "eye")])))
def test_the_order_of_landmarks_agrees_with_every_object(tmp_path, objects):
    rows = "".join(f"{n}.png,{name},1,2\n" for n, names in enumerate(objects) for name in names)
    assert imported(tmp_path, "a.csv", "image,landmark,x,y\n" + rows).labels.landmarks.names == ("tip", "fin", "eye")


def test_numbered_landmarks_that_never_meet_go_by_number(tmp_path):
    labels = imported(tmp_path, "a.csv", "image,landmark,x,y\na.png,L03,1,2\nb.png,L02,3,4\n").labels
    assert labels.landmarks.names == ("L02", "L03")
    assert_points(labels, [[[NAN, NAN], [2, 1]], [[4, 3], [NAN, NAN]]])
