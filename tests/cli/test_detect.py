import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from results import error_px, records

import napari_gabor_parts as gp
from napari_gabor_parts.labels import Source
from napari_gabor_parts.samples.synthetic import draw_specimen
from napari_gabor_parts.settings import DetectSettings


def test_results_read_back_as_predicted_labels(cli, model_path, unseen_path, unseen, tmp_path):
    assert cli("detect", model_path, unseen_path.parent, "-o", tmp_path / "found.csv").code == 0
    assert ",".join(records(tmp_path / "found.csv")[0]).startswith("image,instance,landmark,x,y,confidence,score")
    found = gp.read_labels(tmp_path / "found.csv")
    truth = gp.read_labels(unseen_path)
    assert found.landmarks.names == truth.landmarks.names
    for instance, expected in zip(found.instances, truth.instances, strict=True):
        assert (instance.image, set(instance.sources)) == (expected.image, {Source.PREDICTED})
        assert error_px(instance, expected.points) < 2


def test_every_image_has_a_status(cli, model_path, tmp_path):
    image, points = draw_specimen(100, angle=0.3, scale=1.1)
    Image.fromarray(image).save(tmp_path / "=1.png")
    Image.new("L", (300, 200), 128).save(tmp_path / "blank.png")
    (tmp_path / "broken.jpg").write_text("not an image")
    Image.new("RGB", (1, 1)).save(tmp_path / "tiny.bmp")
    outcome = cli("detect", model_path, tmp_path, "-o", tmp_path / "found.csv")
    assert outcome.code == 3
    assert "broken.jpg" in outcome.err
    wing, *others = records(tmp_path / "found.objects.csv")
    assert ",".join(wing).startswith("image,instance,status,score,x_min,y_min,x_max,y_max,angle,scale,mirrored")
    assert [row["status"] for row in (wing, *others)] == ["found", "none", "failed", "none"]
    assert (wing["image"], wing["mirrored"]) == ("./=1.png", "0")
    assert float(wing["angle"]) == pytest.approx(17, abs=6)
    assert float(wing["scale"]) == pytest.approx(1.1, abs=0.08)
    centre = [(float(wing[f"{axis}_min"]) + float(wing[f"{axis}_max"])) / 2 for axis in "yx"]
    np.testing.assert_allclose(centre, (points.min(axis=0) + points.max(axis=0)) / 2, atol=15)


def test_every_setting_is_a_flag_and_is_recorded(cli, model_path, unseen_path, tmp_path):
    flags = (
        "--min-score 0.4 --max-objects 2 --search pairs --refine none --angles -30 30 --scales 0.8 1.25 "
        "--mirror never --region 10 20 500 380 --zoom 1.1 --no-guided --no-dense-scoring --iterations 50 "
        "--candidates 5 --hypotheses 4 --min-confidence 0.1 --channel 0 --plane MAX --frames 2:8:3"
    )
    image = unseen_path.with_name("synthetic_100.png")
    assert cli("detect", model_path, image, "-o", tmp_path / "a.csv", *flags.split()).code == 0
    recorded = json.loads((tmp_path / "a.run.json").read_text())["settings"]
    assert all(recorded[name] != default for name, default in vars(DetectSettings()).items())
    assert recorded["angles"] == pytest.approx([-30, 30])
    assert [recorded[name] for name in ("region", "plane", "frames")] == [[20, 10, 380, 500], "max", [2, 8, 3]]


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--min-score 2", "--min-score must be a number from 0 to 1, not 2.0"),
        ("--angles 30 -30", "30 -30"),
        ("--angles 0 inf", "--angles takes"),
        ("--region 9 9 1 1", "left, top"),
        ("--frames soon", "soon"),
        ("--frames 5:2", "--frames must be a slice whose stop comes after"),
        ("--plane top", "top"),
        ("--to word", "word"),
        ("--scheduler smoke://signals", "smoke"),
        ("gone.png", "gone.png"),
    ],
)
def test_bad_input_is_named(cli, model_path, unseen_path, tmp_path, flags, named):
    outcome = cli("detect", model_path, unseen_path.parent, "-o", tmp_path / "a.csv", *flags.split())
    assert outcome.code in (1, 2)
    assert named in outcome.err


def test_a_small_job_loads_no_heavy_library_and_needs_no_home(model_path, unseen_path, tmp_path):
    script = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules));"
        "from napari_gabor_parts.cli import main; main()"
    )
    arguments = ["detect", model_path, unseen_path.parent, "-o", tmp_path / "a.csv"]
    # Nothing can be made below a file, whoever asks.
    homeless = os.environ | dict.fromkeys(("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"), str(model_path))
    run = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, env=homeless)
    assert (run.returncode, run.stderr) == (0, "")
    assert {"dask", "distributed", "zarr", "av", "napari", "qtpy", "matplotlib", "rich"}.isdisjoint(run.stdout.split())
    assert "napari_gabor_parts.training" not in run.stdout.split()


@pytest.mark.parametrize(("blanks", "hinted"), [(1, False), (2, True)])
def test_mostly_empty_results_come_with_a_hint(cli, model_path, unseen_path, tmp_path, blanks, hinted):
    for number in range(blanks):
        Image.new("L", (300, 200), 128).save(tmp_path / f"{number}.png")
    outcome = cli("detect", model_path, unseen_path.with_name("synthetic_100.png"), tmp_path, "-o", tmp_path / "a.csv")
    assert outcome.code == 0
    assert ("--zoom" in outcome.err, "--min-score" in outcome.err) == (hinted, hinted)
