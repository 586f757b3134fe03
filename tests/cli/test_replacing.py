"""No command replaces its input, or anything that it did not write itself, unasked."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import tifffile

import napari_gabor_parts as gp
from napari_gabor_parts.errors import LabelsError
from napari_gabor_parts.rulers import write_scales

LABELS = "wings/synthetic.labels.csv"


@pytest.fixture(autouse=True)
def study(sample_path, model_path, tmp_path, monkeypatch):
    shutil.copytree(sample_path.parent, tmp_path / "wings")
    shutil.copy(model_path, tmp_path / "m.gparts")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def refused(cli, tmp_path):
    """Run a command that must fail and change no file. Gives its message."""

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def run(line):
        before = contents()
        done = cli(*line.split())
        assert (done.code, contents() == before) == (1, True)
        return done.err

    return run


@pytest.mark.parametrize(
    "line",
    [
        f"convert {LABELS} -o {LABELS}",
        f"merge {LABELS} {LABELS} -o {LABELS}",
        f"evaluate m.gparts {LABELS} -o {LABELS}",
        f"evaluate m.gparts {LABELS} -o m.gparts",
        f"ruler {LABELS} wings -o {LABELS}",
        f"detect m.gparts wings --labels {LABELS} -o {LABELS}",
        "detect m.gparts wings -o m.gparts --to csv",
        "detect m.gparts wings -o wings/synthetic_000.png --to csv",
    ],
)
def test_an_input_is_never_replaced(refused, line):
    assert "is the input" in refused(f"{line} --overwrite")


def test_a_table_of_scales_is_not_replaced_by_the_search_that_reads_it(refused, tmp_path):
    write_scales({gp.ImageRef(tmp_path / "wings/synthetic_000.png"): None}, "scales.csv")
    assert "is the input" in refused("detect m.gparts wings --scale-table scales.csv -o scales.csv")
    assert "--overwrite" in refused("detect m.gparts wings -o scales.csv")


def test_a_model_is_replaced_only_by_the_command_that_wrote_it(cli, refused):
    labels = gp.read_labels(LABELS)
    gp.write_labels(replace(labels, instances=labels.instances[:3]), "few.csv")
    assert "different model" in refused("train few.csv -o m.gparts")
    assert cli("train", "few.csv", "-o", "m.gparts", "--overwrite").code == 0
    first = gp.load_model("m.gparts").identity
    gp.write_labels(replace(labels, instances=labels.instances[1:4]), "few.csv", overwrite=True)
    assert cli("train", "few.csv", "-o", "m.gparts").code == 0
    assert gp.load_model("m.gparts").identity != first
    shutil.copy("m.gparts", "same.gparts")
    assert cli("train", "few.csv", "-o", "same.gparts").code == 0


def test_a_report_is_replaced_only_by_the_command_that_wrote_it(cli, refused):
    shutil.copy(LABELS, "wings/other.csv")
    for _ in range(2):
        assert cli("evaluate", LABELS, LABELS).code == 0
    assert "--overwrite" in refused(f"evaluate wings/other.csv {LABELS}")
    assert "--overwrite" in refused(f"evaluate {LABELS} {LABELS} -o wings/other.csv")


def test_proofread_tracks_are_replaced_only_by_saving_again(cli, refused, model, unseen):
    tifffile.imwrite("film.tif", np.stack([unseen[0][0]] * 3), photometric="minisblack", metadata={"axes": "TYX"})
    gp.detect_to_file(model, "film.tif", "tracks.csv")
    shutil.copy("tracks.csv", "raw.csv")
    for old, new in [("0", "mail"), ("mail", "male")]:
        tracks = gp.read_labels("tracks.csv")
        gp.write_labels(gp.rename_track(tracks, tracks.instances[0].image, old, new), "tracks.csv")
    assert "proofread" in refused("detect m.gparts film.tif -o tracks.csv")
    assert "proofread" in refused("convert raw.csv -o tracks.csv")
    with pytest.raises(LabelsError, match="`overwrite`"):
        gp.detect_to_file(model, "film.tif", "tracks.csv")
    gp.detect_to_file(model, "film.tif", "tracks.csv", overwrite=True)
    assert {found.name for found in gp.read_labels("tracks.csv").instances} == {"0"}
