import inspect
import subprocess
import sys
from dataclasses import asdict, replace

import numpy as np
import pytest
from PIL import Image

import napari_gabor_parts as gp
from napari_gabor_parts.cli.train import train
from napari_gabor_parts.settings import TrainSettings


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "napari_gabor_parts.cli", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "scipy", "numba", "napari", "matplotlib"}
    assert all(name in done.stdout for name in ("train", "detect", "evaluate", "demo", "info"))


def test_train_offers_every_setting_with_its_default():
    defaults = {name: option.default for name, option in inspect.signature(train).parameters.items()}
    assert asdict(TrainSettings()).items() <= defaults.items()


def test_train_writes_the_model_and_says_how_good_it_is(cli, sample_path, model, tmp_path):
    done = cli("train", sample_path, "-o", tmp_path / "new/wings.gparts")
    assert done.code == 0
    assert gp.load_model(tmp_path / "new/wings.gparts").identity == model.identity
    assert "images: 10" in done.out
    assert f"L2_tip {model.report.errors_px[2]:.2f} {model.report.errors_percent[2]:.2f}" in " ".join(done.out.split())


def test_train_passes_its_options_on_and_names_swapped_labels(cli, sample_labels, tmp_path):
    first, *others = sample_labels.instances
    swapped = replace(first, points=first.points[[0, 1, 2, 4, 3, *range(5, 12)]])
    gp.write_labels(replace(sample_labels, instances=(swapped, *others)), tmp_path / "labels.csv")
    done = cli("train", tmp_path / "labels.csv", "-o", tmp_path / "m.gparts", "--transform", "affinity")
    assert gp.load_model(tmp_path / "m.gparts").settings == TrainSettings(transform="affinity")
    (warning,) = (line for line in done.out.splitlines() if line.startswith("Check"))
    assert all(word in warning for word in ("L3_tip", "L4_tip", "synthetic_000.png"))


def test_train_can_skip_a_bad_record_and_says_what_it_chose(cli, sample_labels, tmp_path):
    gp.write_labels(replace(sample_labels, instances=sample_labels.instances[:3]), path := tmp_path / "labels.csv")
    path.write_text(f"{path.read_text()}other.png,0,L2_tip,soon,7\n")
    command = ("train", path, "-o", tmp_path / "m.gparts", "--shape", "rigid")
    assert "--skip-bad" in cli(*command).err
    done = cli(*command, "--skip-bad")
    assert (done.code, "Learnt as a rigid object" in done.out) == (0, True)
    assert gp.load_model(tmp_path / "m.gparts").settings.shape == "rigid"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("train absent.csv -o m.gparts", "absent.csv"),
        ("train labels.csv -o labels.csv", "must end in .gparts"),
        ("train labels.csv -o m.gparts", "gone.png"),
        ("info cut.gparts", "cut.gparts"),
        ("evaluate cut.gparts labels.csv", "cut.gparts"),
        ("evaluate labels.csv labels.csv -o report.csv", "must end in .html"),
    ],
)
def test_bad_input_gets_one_message_and_changes_no_file(cli, model_path, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    rows = [
        f"{i}gone.png,0,{name},{x},{y}\n" for i in range(3) for name, x, y in (("a", 1, 2), ("b", 50, 9), ("c", 9, 70))
    ]
    (tmp_path / "labels.csv").write_text("image,instance,landmark,x,y\n" + "".join(rows))
    (tmp_path / "cut.gparts").write_bytes(model_path.read_bytes()[:500])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = cli(*arguments.split())
    (error,) = (line for line in done.err.splitlines() if line.startswith("Error"))
    assert (done.code, words in error) == (1, True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_terminal_gets_a_progress_bar(cli, model_path, unseen_path, tmp_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "5/5" in cli("detect", model_path, unseen_path.parent, "-o", tmp_path / "found.csv").err


def test_a_model_and_its_results_evaluate_alike(cli, model_path, unseen_path, tmp_path):
    cli("detect", model_path, unseen_path.parent, "-o", tmp_path / "found.csv")
    by_model, by_results = (
        cli("evaluate", source, unseen_path, "-o", tmp_path / "report.html", "--overwrite").out.partition("Landmark")[2]
        for source in (model_path, tmp_path / "found.csv")
    )
    assert "Found: 5 (0 lost, 0 extra)" in by_model
    assert by_model == by_results
    assert "Worst cases" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_info_describes_the_installation_or_a_model(cli, model, model_path):
    assert f"numpy: {np.__version__}" in cli("info").out
    assert f"identity: {model.identity}" in cli("info", model_path).out


def test_the_demo_without_a_window_writes_landmarks_and_a_figure_and_can_run_again(cli, tmp_path):
    assert cli("demo", "-o", tmp_path, "--no-window").code == 0
    result = gp.evaluate(
        gp.read_labels(tmp_path / "found.csv"), gp.read_labels(tmp_path / "unseen/synthetic.labels.csv")
    )
    assert result.errors_px.mean() < 1
    assert np.std(Image.open(tmp_path / "found.png")) > 10

    labels = tmp_path / "synthetic.labels.csv"
    edited = labels.read_text(encoding="utf-8").replace("L2_tip", "L2_tip ")
    labels.write_text(edited, encoding="utf-8")
    assert cli("demo", "-o", tmp_path, "--no-window").code == 0
    assert labels.read_text(encoding="utf-8") == edited


def test_the_demo_says_why_napari_did_not_open_and_still_succeeds(cli, tmp_path, monkeypatch):
    (tmp_path / "napari.py").write_text("raise ImportError('no Qt here')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr("napari_gabor_parts.cli.demo._has_display", lambda: True)
    done = cli("demo", "-o", tmp_path / "demo")
    assert done.code == 0
    assert all(words in done.err for words in ("no Qt here", "found.png"))


def test_a_model_in_the_place_of_labels_is_named(cli, model_path, unseen_path):
    outcome = cli("evaluate", unseen_path, model_path)
    assert outcome.code == 1
    assert "is a model, not labels" in outcome.err
