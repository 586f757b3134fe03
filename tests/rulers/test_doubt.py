"""A ruler of another pitch gives no size through any command, and the image is named."""

import csv

import pytest
from PIL import Image

import napari_gabor_parts as gp
from napari_gabor_parts.samples.photographs import draw_ruler, write_study
from napari_gabor_parts.samples.synthetic import draw_specimen


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Labels and a folder of two wings at 0.008 mm a pixel: by the known checkerboard, and by one twice as coarse."""
    labels = write_study(tmp_path_factory.mktemp("study"), 4, labelled=4)
    (new := labels.parent / "new").mkdir()
    wing = draw_specimen(50, scale=1, shape=(512, 640), centre=(165, 320))[0]
    for name, millimetres in (("same", 0.4), ("other", 0.8)):
        Image.fromarray(draw_ruler(wing, "checkerboard", millimetres / 0.008, (400, 320))).save(new / f"{name}.png")
    return labels, new


def assert_only_the_known_ruler_is_read(run, scales):
    assert scales == {"same.png": pytest.approx(0.008, rel=0.005)}
    assert "doubtful scale, which is not used, in other.png (1)" in run.err


def scales_in(table):
    rows = csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines())
    return {row["image"].split("/")[-1]: float(row["units_per_pixel"]) for row in rows if row["units_per_pixel"]}


def test_ruler(cli, study, tmp_path):
    run = cli("ruler", *study, "-o", tmp_path / "scales.csv")
    assert_only_the_known_ruler_is_read(run, scales_in(tmp_path / "scales.csv"))


def test_detect_and_then_export(cli, study, tmp_path):
    known = gp.read_labels(study[0])
    gp.train(known).save(tmp_path / "m.gparts")
    run = cli("detect", tmp_path / "m.gparts", study[1], "-o", tmp_path / "found.csv")
    assert_only_the_known_ruler_is_read(run, scales_in(tmp_path / "found.csv"))

    found = gp.read_labels(tmp_path / "found.csv")
    gp.write_labels(gp.Labels(known.landmarks, known.instances + found.instances, known.scales), tmp_path / "all.csv")
    run = cli("export", tmp_path / "all.csv", "-o", tmp_path / "out")
    rows = list(csv.DictReader((tmp_path / "out/measurements.csv").read_text(encoding="utf-8-sig").splitlines()))
    sized = (row for row in rows[4:] if row["centroid_size_real"])
    scales = {
        row["image"].split("/")[-1]: float(row["centroid_size_real"]) / float(row["centroid_size_px"]) for row in sized
    }
    assert_only_the_known_ruler_is_read(run, scales)
