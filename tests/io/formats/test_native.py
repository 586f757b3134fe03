import csv
from dataclasses import asdict, replace

import numpy as np
import pytest
from label_examples import NAN, assert_points, imported, instance, labels_of

from napari_gabor_parts.errors import LabelsError
from napari_gabor_parts.io.formats.native import ResultRows
from napari_gabor_parts.io.label_files import import_labels, write_labels
from napari_gabor_parts.io.tables import write_table
from napari_gabor_parts.labels import Curve, ImageRef, Labels, Landmarks, Scale, Source

HEADER = "image,instance,landmark,x,y\n"


def found(folder):
    return instance(
        folder / "clip.mp4",
        [[1 / 3, 2], [3, 4]],
        source=Source.PREDICTED,
        frame=7,
        score=0.75,
        unusual=True,
        box=np.array([[0.0, 1], [5, 6]]),
        confidence=np.array([0.5, 0.25]),
        inferred=np.array([False, True]),
        covariances=np.array([[[1, 0.5], [0.5, 2]], [[3, 0], [0, 4]]]),
    )


def test_it_holds_everything(tmp_path):
    image = tmp_path / "a.png"
    labels = Labels(
        Landmarks(("=tail", "head"), skeleton=(("head", "=tail"),), pairs=(("=tail", "head"),)),
        (
            instance(image, [[NAN, NAN], [1, 2]], "01", Source.CORRECTED),
            instance(image, [[5, 6], [7, 8]], "NA", scale=Scale(0.25, "mm", aspect=2)),
            instance(tmp_path / "empty.png", [[NAN, NAN]] * 2),
            found(tmp_path),
        ),
        {ImageRef(image): Scale(0.5, "mm"), ImageRef(tmp_path / "unlabelled.png"): Scale(2)},
    )
    assert write_labels(labels, tmp_path / "a.csv") == []
    read = import_labels(tmp_path / "a.csv").labels
    assert (read.landmarks, read.scales) == (labels.landmarks, labels.scales)
    np.testing.assert_equal(list(map(asdict, read.instances)), list(map(asdict, labels.instances)))


@pytest.mark.parametrize("names", [(), ("b", "a")])
def test_labels_with_no_objects_keep_their_names(tmp_path, names):
    write_labels(labels_of(names), tmp_path / "a.csv")
    assert import_labels(tmp_path / "a.csv").labels.landmarks.names == names


def test_plain_labels_get_the_plain_columns(tmp_path):
    write_labels(labels_of("ab", instance(tmp_path / "i.png", [[1, 2], [3, 4.5]])), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == HEADER + "i.png,0,a,2.0,1.0\ni.png,0,b,4.5,3.0\n"


def test_no_name_becomes_a_formula(tmp_path):
    labels = labels_of(["=1+1", "@a"], instance(tmp_path / "=b.png", [[1, 2], [3, 4]], "+c"))
    write_labels(labels, tmp_path / "a.csv")
    rows = list(csv.reader((tmp_path / "a.csv").read_text().splitlines()))
    assert [row[:3] for row in rows[1:]] == [["./=b.png", "'+c", "'=1+1"], ["./=b.png", "'+c", "'@a"]]


def test_streamed_rows_read_back(tmp_path):
    animal = replace(found(tmp_path), name="3")
    rows = ResultRows(Landmarks(("a", "b")), tmp_path)
    write_table(tmp_path / "a.csv", [*rows.head(), *rows.of(animal)])
    np.testing.assert_equal(asdict(import_labels(tmp_path / "a.csv").labels.instances[0]), asdict(animal))


def test_a_score_marks_points_as_predicted(tmp_path):
    text = "image,instance,landmark,x,y,score\ni.png,0,a,1,2,0.9\nj.png,0,a,1,2,\n"
    labels = imported(tmp_path, "a.csv", text).labels
    assert [animal.sources for animal in labels.instances] == [(Source.PREDICTED,), (Source.HAND,)]
    assert [animal.image.path.name for animal in labels.checked_only().instances] == ["j.png"]
    assert str(labels) == "images: 2, objects: 2, landmarks: 1, points: 2, predicted: 1"


def test_boxes_alone(tmp_path):
    text = "image,instance,x_min,y_min,x_max,y_max\ni.png,0,1,2,3,4\nnone.png,,,,,\n"
    (box,) = imported(tmp_path, "a.csv", text).labels.instances
    assert box.points.shape == (0, 2)
    assert box.box.tolist() == [[2, 1], [4, 3]]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffImage;Instance;Landmark;X;Y\r\ni.png;0;a;1,5;1234,25\r\n;;;;\r\ni.png;0;b;3;4\r\n",
        "Wings, 2020\n\nimage\tlandmark\tX (px)\tY (px)\ni.png\ta\t1.5\t1234.25\ni.png\tb\t3\t4\n",
        'sep=,\ny,x,landmark,image,notes\n"1,234.25",1.5,a,i.png,torn\n4,3,b,i.png\n',
        HEADER + "i.png, 0, a, 1.5, 1234.25,,\n" + HEADER + ".\\i.png,0,b,3,4",
        "image,landmark,x,y\ni.png,a,1.5,1234.25\ni.png,b,3,4\nTotal,,4.5,1238.25\n",
        'image,landmark,x,y\ri.png,a,"1,500","1234,25"\ri.png,b,3,4\r',
    ],
)
def test_as_spreadsheets_save_it(tmp_path, text):
    labels = imported(tmp_path, "a.csv", text).labels
    assert labels.landmarks.names == ("a", "b")
    assert_points(labels, [[[1234.25, 1.5], [4, 3]]])


def test_a_landmark_typed_in_another_case_is_the_same_landmark(tmp_path):
    assert_points(imported(tmp_path, "a.csv", HEADER + "i.png,0,eye,1,2\nj.png,0,Eye,3,4").labels, [[[2, 1]], [[4, 3]]])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("i.png,0,b,1o,2", "'1o' is not a number"),
        ("i.png,0,b,inf,2", "'inf' is too large"),
        ("i.png,0,b,1", "'b' needs an x and a y"),
        ("i.png,0,a,1,2", "'a' comes twice"),
        ("i.png,0,b,1,5,2,5", "the row has 7 cells"),
        ('i.png,0,b,"1,234",2', "'1,234' may be a decimal or thousands"),
        (",0,b,1,2", "does not name its image"),
        ("i.png,0,,1,2", "a landmark has no name"),
    ],
)
def test_a_broken_row_is_named(tmp_path, row, message):
    with pytest.raises(LabelsError, match=rf"a\.csv, line 4: .*{message}"):
        imported(tmp_path, "a.csv", f"{HEADER}i.png,0,a,1,2\n\n{row}\n")


def test_an_instance_typed_only_once_is_pointed_out(tmp_path):
    read = imported(tmp_path, "a.csv", HEADER + "a.png,1,eye,1,2\na.png,,fin,3,4\nb.png,,eye,5,6\n")
    assert "rows with no instance make an object apart from the others in their image; fill it in (1)" in read.notes


def test_a_file_that_went_through_r_reads_as_before(tmp_path):
    (tmp_path / "r.csv").write_text(
        '"","image","instance","landmark","x","y","curve","inferred","x_min","y_min","x_max","y_max","frame",'
        '"units_per_pixel","unit","pixel_aspect","curve_points","curve_closed","curve_start","curve_end"\n'
        '"1","",NA,"",NA,NA,"rim",NA,NA,NA,NA,NA,NA,NA,NA,NA,5,1,NA,NA\n'
        '"2","a.png",0,"eye",1,2,"",0,NA,NA,NA,NA,NA,0.5,NA,NA,NA,NA,NA,NA\n'
        '"3","a.png",0,"",3,4,"rim",NA,NA,NA,NA,NA,NA,0.5,NA,NA,NA,NA,NA,NA\n'
    )
    labels = import_labels(tmp_path / "r.csv").labels
    assert_points(labels, [[[2, 1]]])
    assert labels.landmarks.curves == (Curve("rim", 5, closed=True),)
    assert labels.scales == {ImageRef(tmp_path / "a.png"): Scale(0.5)}
    assert labels.instances[0].traces["rim"].points.tolist() == [[4, 3]]


@pytest.mark.parametrize("row", ["b.png,0,eye,1,oops,", "b.png,0,,1,,rim"])
def test_a_skipped_row_leaves_no_record_that_its_image_is_empty(tmp_path, row):
    read = imported(tmp_path, "a.csv", f"image,instance,landmark,x,y,curve\na.png,0,eye,1,2,\n{row}\n", skip_bad=True)
    assert [animal.image.path.name for animal in read.labels.instances] == ["a.png"]
    assert read.notes[0].startswith("left out")


@pytest.mark.parametrize("name", ["a.csv", "a.wide.csv"])
def test_a_negative_number_in_an_own_column_stays_a_number(tmp_path, name):
    columns = {"longitude": "-3.5", "sum": "-3+5"}
    labels = labels_of("ab", instance(tmp_path / "a.png", [[1, 2], [3, 4]], columns=columns))
    write_labels(labels, tmp_path / name, y_axis="down")
    assert (tmp_path / name).read_text().endswith(",-3.5,'-3+5\n")
    assert import_labels(tmp_path / name, y_axis="down").labels.instances[0].columns == columns


def test_a_total_is_passed_over_and_a_landmark_named_like_one_is_not(tmp_path):
    text = "landmark,image,x,y\nmean,a.png,1,2\ntip,a.png,3,4\nMean,#DIV/0!,2,3\n"
    assert_points(imported(tmp_path, "a.csv", text).labels, [[[2, 1], [4, 3]]])
