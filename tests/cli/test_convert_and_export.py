import os
import subprocess
import sys

import numpy as np
import pytest
from label_examples import assert_points, blank, points_of, wings
from results import records

from napari_gabor_parts import read_labels, write_labels
from napari_gabor_parts.io.images import read_image

SQUARES = """image,instance,landmark,x,y,source,units_per_pixel,unit
a.png,0,=a,10,10,hand,0.5,mm
a.png,0,"b,1",14,10,corrected,0.5,mm
a.png,0,c,14,13,predicted,0.5,mm
a.png,0,d,10,13,predicted,0.5,mm
b.png,0,=a,20,20,predicted,,
b.png,0,"b,1",28,20,predicted,,
b.png,0,c,28,26,predicted,,
"""


@pytest.fixture
def squares(tmp_path):
    blank(tmp_path / "a.png")
    blank(tmp_path / "b.png")
    (tmp_path / "squares.csv").write_text(SQUARES)
    return tmp_path / "squares.csv"


def test_convert_there_and_back_reports_counts_and_losses(cli, tmp_path):
    labels = wings(tmp_path / "images")
    write_labels(labels, tmp_path / "a.csv")
    there = cli("convert", tmp_path / "a.csv", "-o", tmp_path / "out" / "a.txt", "--to", "tps")
    assert "images: 2, objects: 3, landmarks: 13, points: 38, missing: 1" in there.out
    assert "no place for: landmark names" in there.err

    moved = (tmp_path / "images").rename(tmp_path / "moved")
    assert "height is needed" in cli("convert", tmp_path / "out" / "a.txt", "-o", tmp_path / "b.csv").err
    assert cli("convert", tmp_path / "out" / "a.txt", "-o", tmp_path / "b.csv", "--images", moved).code == 0
    assert_points(read_labels(tmp_path / "b.csv"), points_of(labels))


@pytest.mark.parametrize(("command", "inputs"), [("convert", 1), ("merge", 2), ("ruler", 2)])
def test_an_input_is_not_replaced_under_another_name(cli, squares, tmp_path, command, inputs):
    os.link(squares, tmp_path / "namesake.csv")
    run = cli(command, *[squares] * inputs, "-o", tmp_path / "namesake.csv", "--overwrite")
    assert (run.code, squares.read_text()) == (1, SQUARES)
    assert "is the input" in run.err


def test_convert_can_keep_only_what_was_checked(cli, squares, tmp_path):
    assert cli("convert", squares, "-o", tmp_path / "a.dlc.csv", "--checked-only").code == 0
    assert (tmp_path / "a.dlc.csv").read_text().splitlines()[3:] == ["a.png,10,10,14,10,,,,"]


def test_convert_writes_no_empty_training_file(cli, tmp_path):
    (tmp_path / "found.csv").write_text("image,landmark,x,y,source\na.png,eye,1,2,predicted\n")
    run = cli("convert", tmp_path / "found.csv", "-o", tmp_path / "a.dlc.csv", "--checked-only")
    assert run.code == 1
    assert "has been checked" in run.err
    assert not (tmp_path / "a.dlc.csv").exists()


def test_export(cli, squares, tmp_path):
    out = tmp_path / "out"
    run = cli("export", squares, "-o", out, "--distance", "=a,c", "--distance", "b,1,c", "--crops")
    assert run.code == 0
    assert "only in pixels (1)" in run.err

    whole, torn = records(out / "measurements.csv")
    keys = ["centroid_size_px", "centroid_size_real", "'=a_to_c_real", "b,1_to_c_px", "unit", "points_missing"]
    assert [whole[key] for key in keys] == ["5", "2.5", "2.5", "3", "mm", "0"]
    assert [torn[key] for key in keys] == ["", "", "", "6", "", "1"]
    assert [whole[f"points_{kind}"] for kind in ("hand", "corrected", "predicted")] == ["1", "1", "2"]

    point = records(out / "coordinates.csv")[1]
    assert [point[key] for key in ("image", "x_real", "y_real", "source")] == ["../a.png", "7", "5", "corrected"]
    aligned = [[float(row["c_x"]), float(row["c_y"])] for row in records(out / "procrustes.csv")]
    np.testing.assert_allclose(aligned, [[0.4, 0.3]] * 2, atol=1e-4)
    first, second = (read_image(out / row["crop"]) for row in records(out / "crops.csv"))
    assert first.shape == second.shape


def test_export_measures_a_tps_without_its_images_by_the_chosen_points(cli, tmp_path):
    (tmp_path / "a.tps").write_text("LM=3\n0 1\n6 9\n50 1\nCURVES=1\nPOINTS=3\n9 5\n9 9\n13 9\nIMAGE=a.png\nID=F7\n")
    options = ("--points", "L01, L02", "--semilandmarks", "curve1=5", "--heading", "L01,L02")
    assert cli("export", tmp_path / "a.tps", "-o", tmp_path / "out", *options).code == 0
    (row,) = records(tmp_path / "out/measurements.csv")
    assert [row["ID"], row["centroid_size_px"][:5], row["heading_deg"][:5]] == ["F7", "7.071", "53.13"]
    assert len(records(tmp_path / "out/coordinates.csv")) == 3 + 5


def test_export_replaces_an_edited_table_only_on_request(cli, squares, tmp_path):
    command = ("export", squares, "-o", tmp_path / "out", "--scale")
    measurements = tmp_path / "out" / "measurements.csv"
    assert cli(*command, 1).code == cli(*command, 3).code == 0
    measurements.write_text(measurements.read_text().replace(",15,", ",16,"))
    assert "--overwrite" in cli(*command, 2).err
    assert records(measurements)[0]["centroid_size_real"] == "16"
    assert cli(*command, 2, "--overwrite").code == 0
    assert records(measurements)[0]["centroid_size_real"] == "10"


def test_export_keeps_a_row_for_what_the_search_lacks(cli, squares, tmp_path):
    (tmp_path / "squares.objects.csv").write_text("image,status\na.png,found\nc.png,none\nd.png,failed\n")
    run = cli("export", squares, "-o", tmp_path / "out", "--angle", "=a,b,1,c", "--heading", "c,b,1")
    rows = records(tmp_path / "out" / "measurements.csv")
    assert [row["status"] for row in rows] == ["found", "found", "nothing found", "unreadable"]
    assert (rows[0]["angle_=a_b,1_c_deg"], rows[0]["heading_deg"]) == ("90", "90")
    assert "nothing found, and so with empty rows: c.png (1)" in run.err


@pytest.mark.parametrize(
    ("options", "message"), [(["--distance", "c,z"], "not two landmarks"), (["--scale", "0"], "above 0")]
)
def test_export_refuses_bad_options_before_writing(cli, squares, tmp_path, options, message):
    assert message in cli("export", squares, "-o", tmp_path / "out", *options).err
    assert not (tmp_path / "out").exists()


def test_a_name_that_the_console_cannot_spell_is_no_error(squares, tmp_path):
    command = [sys.executable, "-m", "napari_gabor_parts.cli", "convert", squares, "-o", tmp_path / "左.json"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True)
    assert rb"\u5de6.json" in done.stdout


def test_an_export_that_found_no_images_can_be_run_again(cli, squares, tmp_path):
    elsewhere = tmp_path / "elsewhere" / "labels.csv"
    elsewhere.parent.mkdir()
    elsewhere.write_text(SQUARES)
    command = ("export", elsewhere, "-o", tmp_path / "out", "--crops")
    assert cli(*command).code == 1
    assert cli(*command, "--images", squares.parent).code == 0
