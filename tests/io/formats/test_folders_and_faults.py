"""Folders of label files, faulty records, and files that are cut short."""

import json

import pytest
from label_examples import blank, imported, wings

from napari_gabor_parts.errors import LabelsError
from napari_gabor_parts.io.label_files import import_labels, write_labels

NAMING = {
    ".json": lambda image: json.dumps(
        {"imagePath": image, "shapes": [{"label": "a", "shape_type": "point", "points": [[9, 9]]}]}
    ),
    ".xml": "<annotation><filename>{}</filename><object><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax>"
    "<ymax>9</ymax></bndbox></object></annotation>".format,
    ".tps": "LM=1\n9 9\nIMAGE={}\n".format,
    ".txt": "<shapes type=list>\n<image.name >{}</image.name>\n<landmarks.pixel >\na\t9\t9\n</landmarks.pixel>\n"
    "</shapes>".format,
}


def images_of(read):
    return [animal.image.path for animal in read.labels.instances]


@pytest.mark.parametrize(
    ("suffix", "folders"),
    [
        *((suffix, ("set", "set")) for suffix in NAMING),
        (".txt", ("Shapes", "Images")),
        (".xml", ("Annotations", "JPEGImages")),
    ],
)
def test_files_and_images_that_were_renamed_together_stay_paired(tmp_path, suffix, folders):
    images = [blank(tmp_path / folders[1] / f"{number}.png") for number in (1, 2)]
    (tmp_path / folders[0]).mkdir(exist_ok=True)
    for image, stale in zip(images, ("2.png", "1.png"), strict=True):
        (tmp_path / folders[0] / (image.stem + suffix)).write_text(NAMING[suffix](stale))
    assert images_of(import_labels(tmp_path / folders[0])) == images


def test_files_in_sub_folders_keep_to_their_own_images(tmp_path):
    images = [blank(tmp_path / day / "a.png") for day in ("day1", "day2")]
    (tmp_path / "day3").mkdir()
    for day in ("day1", "day2", "day3"):
        (tmp_path / day / "a_landmarks.txt").write_text("10 20\n30 40\n")
    read = import_labels(tmp_path)
    assert images_of(read)[:2] == images
    assert "1 of 3 images not found" in read.notes[0]


def test_the_only_image_is_not_taken_for_the_next_in_its_series(tmp_path):
    blank(tmp_path / "wing1.png")
    assert "not found" in imported(tmp_path, "wing2.txt", "10 20\n30 40\n").notes[0]


@pytest.mark.parametrize("bad", ["LM=3\n1 2\n3 4\n5 6\n", "LM=2\n1 2\n", "LM=2\n1 2\n3 four\n", "\0\0"])
def test_one_bad_file_in_a_folder_is_reported_and_can_be_skipped(tmp_path, bad):
    images = [blank(tmp_path / f"{name}.png") for name in "abc"]
    for image in images:
        image.with_suffix(".tps").write_text(bad if image.stem == "a" else "LM=2\n1 2\n3 4\nID=0\n")
    with pytest.raises(LabelsError, match=r"a\.tps.*`skip_bad`"):
        import_labels(tmp_path)
    read = import_labels(tmp_path, skip_bad=True)
    assert (images_of(read), read.labels.landmarks.names) == (images[1:], ("L01", "L02"))
    assert read.notes[0].startswith(f"left out: {tmp_path / 'a.tps'}")


def test_one_bad_record_in_a_file_can_be_skipped(cli, tmp_path):
    blank(tmp_path / "a.png")
    (tmp_path / "a.tps").write_text("LM=1\n1 2\nID=a\nLM=1\n1 two\nID=a\nLM=1\n1 2\nID=gone\n")
    assert "--skip-bad" in cli("convert", tmp_path / "a.tps", "-o", tmp_path / "a.csv").err
    run = cli("convert", tmp_path / "a.tps", "-o", tmp_path / "a.csv", "--skip-bad")
    assert "objects: 1" in run.out
    assert "line 5: 'two' is not a number" in run.err
    assert "'gone'" in run.err


@pytest.mark.parametrize("format", ["csv", "wide", "dlc"])
def test_a_table_cut_in_mid_row_is_refused(tmp_path, format):
    write_labels(wings(tmp_path), tmp_path / "whole", format=format)
    text = (tmp_path / "whole").read_text().rstrip()
    assert len(imported(tmp_path, "a.csv", text, y_axis="up").labels.instances) == 3
    last_row = text.rindex("\n") + 1
    for end in range(last_row + 1, text.rindex(","), 7):
        with pytest.raises(LabelsError, match="cut short"):
            imported(tmp_path, "a.csv", text[:end], y_axis="up")
    assert "cut short" in imported(tmp_path, "a.csv", text[: last_row + 3], y_axis="up", skip_bad=True).notes[0]


def test_our_csv_cut_within_a_number_is_refused(tmp_path):
    write_labels(wings(tmp_path), tmp_path / "whole.csv")
    text = (tmp_path / "whole.csv").read_text()
    with pytest.raises(LabelsError, match="cut short"):
        imported(tmp_path, "a.csv", text[: text.rindex(".") - 1])


def test_a_last_object_that_stops_early_in_mid_line_is_refused(tmp_path):
    text = "image,landmark,x,y\n" + "".join(f"{image}.png,{name},1,20\n" for image in "abc" for name in "pq")
    with pytest.raises(LabelsError, match="cut short"):
        imported(tmp_path, "a.csv", text + "d.png,p,1,2")
    assert len(imported(tmp_path, "a.csv", text + "d.png,p,1,2\n").labels.instances) == 4
