import numpy as np
import pytest
from label_examples import NAN, assert_points, blank, imported, instance, labels_of, wings
from PIL import Image

from napari_gabor_parts import read_labels, write_labels
from napari_gabor_parts.errors import GaborPartsError, LabelsError
from napari_gabor_parts.io import input_file
from napari_gabor_parts.io.formats import WRITABLE, draft
from napari_gabor_parts.io.label_files import import_labels
from napari_gabor_parts.labels import Source


def predictions(folder):
    marks = {"score": 0.9, "confidence": np.array([0.9, 0.8, 0.1]), "inferred": np.array([False, False, True])}
    found = instance(blank(folder / "a.png"), [[1, 2], [3, 4], [5, 6]], source=Source.PREDICTED, **marks)
    return labels_of("abc", found)


@pytest.mark.parametrize("format", WRITABLE)
def test_an_inferred_point_keeps_its_mark_or_goes_missing(tmp_path, format):
    notes = write_labels(predictions(tmp_path), tmp_path / "out", format=format)
    (read,) = read_labels(tmp_path / "out", y_axis="up").instances
    np.testing.assert_array_equal(read.seen_points, [[1, 2], [3, 4], [NAN, NAN]])
    assert ("inferred points are written as missing (1)" in notes) == (read.inferred is None)


def test_what_a_format_cannot_hold_is_reported(tmp_path):
    notes = write_labels(predictions(tmp_path), tmp_path / "a.tps")
    assert notes[0] == "the format has no place for: landmark names, scores, confidences"


@pytest.mark.parametrize("format", WRITABLE)
def test_hand_placed_labels_are_replaced_only_on_request(tmp_path, format):
    path = tmp_path / "out"
    write_labels(wings(tmp_path), path, format=format)
    before = path.read_bytes()
    with pytest.raises(LabelsError, match="placed by hand"):
        write_labels(predictions(tmp_path), path, format=format)
    assert path.read_bytes() == before
    write_labels(predictions(tmp_path), path, format=format, overwrite=True)
    assert len(read_labels(path, y_axis="up").instances) == 1


@pytest.mark.parametrize("format", sorted(WRITABLE.keys() - {"wide", "morphoj"}))
def test_predictions_may_be_replaced(tmp_path, format):
    write_labels(predictions(tmp_path), tmp_path / "out", format=format)
    write_labels(wings(tmp_path), tmp_path / "out", format=format)
    assert len(read_labels(tmp_path / "out").instances) == 3


def test_other_files_are_left_alone(tmp_path):
    (tmp_path / "curves.tps").write_text("LM=0\nCURVES=1\nPOINTS=1\n1 2\nIMAGE=a.png\n")
    with pytest.raises(LabelsError, match="placed by hand"):
        write_labels(wings(tmp_path), tmp_path / "curves.tps")
    (tmp_path / "weights.csv").write_text("fly,mg\n1,0.8\n")
    with pytest.raises(LabelsError, match="cannot be made again"):
        write_labels(wings(tmp_path), tmp_path / "weights.csv")
    with pytest.raises(LabelsError, match="one of the labelled images"):
        write_labels(wings(tmp_path), tmp_path / "a.png", format="csv", overwrite=True)


def test_a_failed_write_keeps_the_old_file_and_leaves_no_other(tmp_path):
    (tmp_path / "a.tps").write_text("old")
    with pytest.raises(LabelsError, match=r"height is needed.*gone\.png"):
        write_labels(labels_of("a", instance(tmp_path / "gone.png", [1, 2])), tmp_path / "a.tps", overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_boxes_cannot_go_to_a_format_of_landmarks(tmp_path):
    boxes = labels_of((), instance(tmp_path / "a.png", [], box=np.eye(2)))
    with pytest.raises(LabelsError, match="these labels have none"):
        write_labels(boxes, tmp_path / "a.tps")


def test_a_script_is_warned_of_missing_images(tmp_path):
    (tmp_path / "a.csv").write_text("image,landmark,x,y\ngone.png,a,1,2\n")
    with pytest.warns(UserWarning, match="1 of 1 images not found"):
        assert_points(read_labels(tmp_path / "a.csv"), [[[2, 1]]])


def test_another_tools_labels_on_a_rotated_photo_are_flagged(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    blank(tmp_path / "a.jpg", exif=exif)
    read = imported(tmp_path, "a.tps", "LM=1\n1 2\nIMAGE=a.jpg\n")
    assert_points(read.labels, [[[98, 1]]])
    assert "EXIF" in read.notes[0]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (None, {}, "No such file|cannot find|File not found"),
        (b"", {}, "it is empty"),
        (b"fly,mg\n1,0.8\n", {}, "none of the formats"),
        ("image,landmark,x,y\né.png,a,1,2".encode("cp1252"), {}, "not UTF-8"),
        ("image,landmark,x,y".encode("utf-16"), {}, "not UTF-8"),
        (b"image,instance,landmark,x\n", {}, "line 1: the column 'y' is missing"),
        (b"image;landmark;x;y\na.png;a;1.234;56\n", {}, "'1.234' may be a decimal or thousands"),
        (b"LM=0\n", {}, "no landmarks, curves or boxes"),
        (b"LM=0\n", {"format": "nts"}, "'nts' is not a format"),
        (b"LM=0\n", {"y_axis": "left"}, "'up' or 'down', not 'left'"),
        (b"LM=0\n", {"images": "nowhere"}, "no such folder"),
    ],
)
def test_refusals(tmp_path, content, options, message):
    if content is not None:
        (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(GaborPartsError, match=message):
        import_labels(tmp_path / "a.csv", **options)


@pytest.mark.parametrize(
    ("module", "limit"), [(input_file, "MAX_BYTES"), (draft, "MAX_LANDMARKS"), (draft, "MAX_POINTS")]
)
def test_limits(tmp_path, monkeypatch, module, limit):
    write_labels(wings(tmp_path), tmp_path / "a.csv")
    monkeypatch.setattr(module, limit, 12)
    with pytest.raises(LabelsError, match="the limit of"):
        read_labels(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("row", "noted"),
    [("162,-2,hand", False), ("50,150,hand", True), ("-20,50,hand", True), ("50,150,predicted", False)],
)
def test_hand_labels_far_off_their_image_are_noted(tmp_path, row, noted):
    blank(tmp_path / "a.png")
    notes = imported(tmp_path, "a.csv", f"image,landmark,x,y,source\na.png,eye,{row}\n").notes
    assert ["outside their image, such as a.png" in note for note in notes] == [True] * noted


def test_a_rare_object_cut_by_the_edge_is_not_noted(tmp_path):
    blank(tmp_path / "a.png")
    rows = "".join(f"a.png,{number},eye,{50 if number else -20},50\n" for number in range(10))
    assert imported(tmp_path, "a.csv", "image,instance,landmark,x,y\n" + rows).notes == ()
