"""Tables of scales, and the command that writes one."""

import csv

import pytest
from label_examples import blank

from napari_gabor_parts.errors import LabelsError
from napari_gabor_parts.labels import ImageRef, Scale
from napari_gabor_parts.rulers import read_scales, scale_for, write_scales
from napari_gabor_parts.samples.photographs import draw_photograph, write_study


@pytest.mark.parametrize(
    "text",
    [
        "image,units_per_pixel,unit\na.png,0.25,mm\nb.png,,\n",
        "Scales\n\nImage;Units per pixel;Unit\nA.PNG;0,25;mm\nb.png;not read;\n",
        "image,Scale (mm/px),frame\na.png,0.25,NA\n",
        "image,pixels/mm\na.png,4\n",
        "image,units_per_pixel,unit\na.png,0.25,mm/px\n",
        "image,pixels per unit,unit\na.png,4,mm\n",
        "image,species,mm_per_pixel\na,x,0.25\nb,y,NA\n",
        "image,instance,landmark,x,y,units_per_pixel,unit\na.png,0,eye,1,2,0.25,mm\nb.png,0,eye,1,2,,\n",
    ],
)
def test_tables_as_people_type_them_and_labels_give_the_same_scales(tmp_path, text):
    paths = [blank(tmp_path / "a.png"), blank(tmp_path / "b.png")]
    (tmp_path / "known.csv").write_text(text)
    for among in (None, paths):
        assert read_scales(tmp_path / "known.csv", among=among) == {ImageRef(paths[0]): Scale(0.25, "mm")}


@pytest.mark.parametrize(
    ("rows", "message"),
    [("day1/a.png,0", "line 2: a scale must be above 0"), ("day1/a,1\nday1/a.png,2", "two different"), ("a,1", "or ")],
)
def test_doubtful_rows_are_named(tmp_path, rows, message):
    (tmp_path / "known.csv").write_text(f"image,units_per_pixel\n{rows}\n")
    with pytest.raises(LabelsError, match=message):
        read_scales(tmp_path / "known.csv", among=[tmp_path / "day1/a.png", tmp_path / "day2/a.png"])


@pytest.mark.parametrize("header", ["image,scale", "file,mm_per_pixel", "image,pixel size"])
def test_other_headings_are_told_the_right_ones(tmp_path, header):
    (tmp_path / "known.csv").write_text(f"{header}\na.png,1\n")
    with pytest.raises(LabelsError, match="image, units_per_pixel and unit"):
        read_scales(tmp_path / "known.csv")


@pytest.mark.parametrize(("heading", "unit"), [("units_per_pixel", "px/mm"), ("mm_per_pixel", "um")])
def test_a_unit_that_contradicts_the_heading_is_refused(tmp_path, heading, unit):
    (tmp_path / "known.csv").write_text(f"image,{heading},unit\na.png,4,{unit}\n")
    with pytest.raises(LabelsError, match=f"line 2: the unit '{unit}' contradicts"):
        read_scales(tmp_path / "known.csv")


def test_a_scale_never_goes_to_a_namesake_in_another_folder(tmp_path):
    (tmp_path / "known.csv").write_text("image,units_per_pixel\nday1/a.png,1\nD:\\old\\day2\\b.png,2\n")
    scales = read_scales(tmp_path / "known.csv", among=[tmp_path / "day2/a.png", tmp_path / "day2/b.png"])
    assert scales == {ImageRef(tmp_path / "day2/b.png"): Scale(2)}


def test_a_row_with_no_frame_holds_for_the_whole_file(tmp_path):
    path = blank(tmp_path / "a.tif")
    write_scales({ImageRef(path): Scale(1, "mm"), ImageRef(path, 3): Scale(2, "mm")}, tmp_path / "scales.csv")
    scales = read_scales(tmp_path / "scales.csv")
    assert [scale_for(scales, ImageRef(path, frame)).per_pixel for frame in (0, 3)] == [1, 2]


def test_the_command_reads_what_it_can_and_keeps_what_was_typed_in(cli, tmp_path):
    labels = write_study(tmp_path / "study", 4, labelled=2)
    blank(tmp_path / "study" / "bare.png")
    output = tmp_path / "scales.csv"
    run = cli("ruler", labels, labels.parent, "-o", output)
    assert (run.code, "given: 2, read: 2, not read: 1" in run.out, "bare.png" in run.err) == (0, True, True)
    bare, *rows = csv.DictReader(output.read_text().splitlines())
    assert bare == {"image": "study/bare.png", "units_per_pixel": "", "unit": ""}
    expected = [draw_photograph(seed)[2].per_pixel for seed in range(4)]
    assert [float(row["units_per_pixel"]) for row in rows] == pytest.approx(expected, rel=0.005)

    output.write_text(output.read_text().replace("bare.png,,", "bare.png,0.1,mm"))
    assert "--overwrite" in cli("ruler", labels, labels.parent, "-o", output).err
    assert "bare.png,0.1" in output.read_text()


def test_the_command_says_when_the_known_images_show_no_ruler(cli, tmp_path):
    blank(tmp_path / "a.png")
    (tmp_path / "known.csv").write_text("image,units_per_pixel,unit\na.png,1,mm\n")
    run = cli("ruler", tmp_path / "known.csv", tmp_path, "-o", tmp_path / "scales.csv")
    assert (run.code, "No ruler" in run.err) == (1, True)


def test_a_metric_unit_is_read_in_any_letter_case(tmp_path):
    (tmp_path / "scales.csv").write_text("image,units_per_pixel,unit\na.png,2,MM.\nb.png,2,mm\n")
    assert list(read_scales(tmp_path / "scales.csv").values()) == [Scale(2, "mm")] * 2
