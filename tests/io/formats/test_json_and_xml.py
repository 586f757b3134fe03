"""COCO, LabelMe, dlib and Pascal VOC."""

import json

import numpy as np
import pytest
from label_examples import NAN, assert_points, blank, imported, instance, labels_of
from PIL import Image, ImageOps

from napari_gabor_parts.errors import LabelsError
from napari_gabor_parts.io.label_files import import_labels, write_labels
from napari_gabor_parts.labels import Source


def coco(**annotation):
    return json.dumps(
        {
            "images": [{"id": 5, "file_name": "a.png"}],
            "categories": [{"id": 1, "keypoints": ["b", "a"], "skeleton": [[2, 1]]}],
            "annotations": [{"image_id": 5, "category_id": 1} | annotation],
        }
    )


def labelme(image, *shapes):
    keys = "label", "shape_type", "points", "group_id"
    return json.dumps({"imagePath": image, "shapes": [dict(zip(keys, shape, strict=True)) for shape in shapes]})


@pytest.mark.parametrize("keypoints", [[1, 2, 1, 0, 0, 0], [1, 2, 0, 0], [[1, 2, 1], [0, 0, 0]], [[1, 2], [0, 0]]])
def test_coco(tmp_path, keypoints):
    labels = imported(tmp_path, "a.json", coco(keypoints=keypoints, bbox=[10, 20, 5, 3])).labels
    assert_points(labels, [[[2, 1], [NAN, NAN]]])
    assert labels.landmarks.skeleton == (("a", "b"),)
    assert labels.instances[0].box.tolist() == [[20, 10], [22, 14]]
    assert labels.instances[0].inferred is None


def test_coco_keeps_the_marks_of_a_prediction(tmp_path):
    marks = {"score": 0.5, "confidence": np.array([0.75, 0.25]), "inferred": np.array([False, True])}
    found = instance(blank(tmp_path / "a.png"), [[1, 2], [3, 4]], source=Source.PREDICTED, **marks)
    assert write_labels(labels_of("ab", found), tmp_path / "a.json") == []
    (read,) = import_labels(tmp_path / "a.json").labels.instances
    np.testing.assert_equal({key: getattr(read, key) for key in marks}, marks)


@pytest.mark.parametrize("name", ["a.json", "a.xml"])
def test_bare_boxes_round_trip(tmp_path, name):
    write_labels(labels_of((), instance(tmp_path / "a.png", [], box=np.array([[1.0, 2], [3, 5]]))), tmp_path / name)
    assert import_labels(tmp_path / name).labels.instances[0].box.tolist() == [[1, 2], [3, 5]]


def test_dlib_parts_named_by_number_come_in_numerical_order(tmp_path):
    parts = "".join(f"<part name='{n}' x='{n}' y='0'/>" for n in sorted(range(12), key=str))
    box = "<box top='1' left='2' width='3' height='4'"
    boxes = f"{box}>{parts}</box>{box} ignore='1'/>"
    text = f"<dataset><images><image file='a.png'>{boxes}</image></images></dataset>"
    labels = imported(tmp_path, "a.xml", text).labels
    assert_points(labels, [[[0, n] for n in range(12)]])
    assert labels.instances[0].box.tolist() == [[1, 2], [4, 4]]


def test_voc_counts_from_one(tmp_path):
    box = "<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>10</xmax><ymax>20</ymax></bndbox>"
    objects = f"<object><name>cat</name>{box}<part>{box}</part></object><object><name>dog</name>{box}</object>"
    read = imported(tmp_path, "a.xml", f"<annotation><filename>a.png</filename>{objects}</annotation>")
    assert [animal.box.tolist() for animal in read.labels.instances] == [[[1, 0], [19, 9]]] * 2
    assert read.labels.classes == ("cat", "dog")


def test_labelme_groups_make_objects(tmp_path):
    text = labelme(
        "a.png",
        ("eye", "point", [[1, 2]], 4),
        ("fish", "rectangle", [[9, 1], [0, 7]], 4),
        ("eye", "point", [[3, 4]], None),
        ("fin", "polygon", [[0, 0], [1, 1], [2, 0]], None),
        ("pupil", "circle", [[0, 0], [1, 1]], None),
    )
    read = imported(tmp_path, "a.json", text)
    assert_points(read.labels, [[[1.5, 0.5]], [[3.5, 2.5]]])
    boxed, traced = read.labels.instances
    assert boxed.box.tolist() == [[1, 0], [6, 8]]
    assert traced.traces["fin"].points.tolist() == [[-0.5, -0.5], [0.5, 0.5], [-0.5, 1.5]]
    assert (boxed.class_name, traced.class_name, read.labels.landmarks.curves[0].closed) == ("fish", "fish", True)
    assert "shapes of the kind 'circle' cannot be read, and are left out (1)" in read.notes


@pytest.mark.parametrize("orientation", range(1, 9))
def test_labelme_points_return_from_the_rotated_image_to_the_stored_one(tmp_path, orientation):
    image = Image.new("L", (16, 10))
    exif = Image.Exif()
    image.putpixel((5, 2), 255)
    exif[0x0112] = orientation
    image.save(tmp_path / "a.png", exif=exif)
    with Image.open(tmp_path / "a.png") as stored:
        ((y, x),) = np.argwhere(np.asarray(ImageOps.exif_transpose(stored))).tolist()
    text = labelme("a.png", ("p", "point", [[x + 0.5, y + 0.5]], None))
    assert_points(imported(tmp_path, "a.json", text).labels, [[[2, 5]]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (coco(keypoints=[1, "one", 2]), r"annotations\.0\.keypoints\.1: .*not 'one'"),
        (coco(keypoints=[1, 2, 2]), r"annotations\.0: 3 numbers do not make 2 keypoints"),
        (coco(image_id=6), "no image has the id 6"),
        (coco()[:-9], "Invalid JSON.* line 1"),
        ('{"images": [], "annotations": ' + "[" * 10_000, "recursion limit"),
        ('[{"image_id": 1}]', "does not name its images"),
        ("<dataset>" + "<a>" * 10_000, "depth"),
        ("<dataset><images><image file='a'>\n<box top='high'/></image></images></dataset>", "line 2: 'high'"),
    ],
    ids=range(8),
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(LabelsError, match=message):
        imported(tmp_path, "a.dat", text)


def test_an_xml_entity_brings_in_no_other_file(tmp_path):
    (tmp_path / "private.txt").write_text("private")
    text = (
        f'<!DOCTYPE annotation [<!ENTITY e SYSTEM "{(tmp_path / "private.txt").as_uri()}">]><annotation>'
        "<filename>&e;</filename><object><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax>"
        "</bndbox></object></annotation>"
    )
    assert imported(tmp_path, "a.xml", text).labels.instances[0].image.path.name == "a"


def test_two_coco_images_with_one_id_are_refused(tmp_path):
    images = [{"id": 1, "file_name": name} for name in ("a.png", "b.png")]
    with pytest.raises(LabelsError, match="both have the id 1"):
        imported(tmp_path, "a.json", json.dumps({"images": images, "annotations": [{"image_id": 1}]}))


@pytest.mark.parametrize(
    ("names", "skeleton", "expected"),
    [(None, None, ()), ([7, 8], [["1", "2"]], (("7", "8"),)), (["a", "b"], [[], ["b", "a"]], (("b", "a"),))],
)
def test_coco_categories_as_other_tools_spell_them(tmp_path, names, skeleton, expected):
    dataset = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "annotations": [{"image_id": 1, "category_id": 1, "keypoints": [1, 2, 2, 3, 4, 2]}],
        "categories": [{"id": 1, "keypoints": names, "skeleton": skeleton}],
    }
    labels = imported(tmp_path, "a.json", json.dumps(dataset)).labels
    assert_points(labels, [[[2, 1], [4, 3]]])
    assert labels.landmarks.skeleton == expected


def test_a_straight_labelme_line_is_a_curve(tmp_path):
    shapes = [{"label": "length", "shape_type": "line", "points": [[1.5, 2.5], [30.5, 40.5]]}]
    (animal,) = imported(tmp_path, "a.json", json.dumps({"imagePath": "a.png", "shapes": shapes})).labels.instances
    assert animal.traces["length"].points.tolist() == [[2, 1], [40, 30]]
