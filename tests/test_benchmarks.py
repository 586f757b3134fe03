import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def benchmark(sample_path, tmp_path):
    """Run benchmarks on a data folder of synthetic wings, and return the cells of their rows."""
    folder = shutil.copytree(sample_path.parent, tmp_path / "wings")
    (folder / sample_path.name).rename(folder / "labels.csv")
    names = sorted(path.name for path in folder.glob("*.png"))
    (folder / "splits.json").write_text(json.dumps({"train": [names[:7]], "test": names[7:]}))

    def run(*names):
        command = [sys.executable, "-m", "benchmarks", tmp_path, *names, "--sets", "wings"]
        done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=True)
        return [line.strip("| ").split(" | ")[1:] for line in done.stdout.splitlines() if line.startswith("| wings")]

    return run


def test_training_images_keep_their_landmarks_when_thinned_or_mirrored(benchmark):
    errors = [float(row[-3]) for row in benchmark("gaps", "hands")]
    assert len(errors) == 7
    assert max(errors) < 1


def test_spoilt_images_keep_their_landmarks(benchmark):
    *spoilt, deformed = benchmark("robustness", "deformation")
    errors = {condition: float(error) for condition, error, *_ in spoilt}
    assert all(errors[name] < 0.6 for name in ("plain", "turned", "mirrored", "half size", "double size"))
    assert errors["a fifth out of frame"] < 2
    assert 90 < float(deformed[1]) < 110


def test_right_answers_keep_all_the_variation_and_mislead_nobody(benchmark):
    ((error, lost, extra, moved, kept, misled, trusted),) = benchmark("accuracy", "--no-dlib")
    assert max(float(error), float(moved)) < 1
    assert (lost, extra, misled, trusted) == ("0", "0", "0", "100")
    assert 0.9 < float(kept) < 1.1


def test_simulated_audits_of_good_results_say_stop(benchmark):
    ((unchecked, *_, stop, _, _),) = benchmark("audit", "--quick")
    assert (unchecked, stop) == ("5", "100")


def test_every_ablation_still_has_something_to_patch():
    script = "from benchmarks.ablations import ABLATIONS\nfor row in ABLATIONS.values():\n    with row.applied(): pass"
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[1], check=True)
