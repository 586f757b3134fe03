"""Real processes, really killed."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from unittest.mock import Mock

import numpy as np
import psutil
import pytest
from ome_zarr_files import write_plate

import napari_gabor_parts as gp
from napari_gabor_parts.batch import workers as batch_workers
from napari_gabor_parts.samples.synthetic import draw_slide

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")
COUNT = 250
# A shell starts background jobs with SIGINT ignored, which children inherit. Rows are written at once, to be seen.
AS_IN_A_TERMINAL = """
import signal
from napari_gabor_parts.cli import main
from napari_gabor_parts.io import provenance
signal.signal(signal.SIGINT, signal.default_int_handler)
provenance._SECONDS_BETWEEN_WRITES = 0.05
main()
"""
DECIMAL = re.compile(rb"(-?\d+\.\d+(?:e-\d+)?)")


@pytest.fixture(scope="module")
def folder(unseen_path, tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    for number in range(COUNT):
        os.link(unseen_path.with_name(f"synthetic_{100 + number % 5}.png"), folder / f"{number}.png")
    return folder


@pytest.fixture(scope="module")
def unbroken(model, folder):
    gp.detect_to_file(model, folder, folder / "unbroken.csv")
    return (folder / "unbroken.csv").read_bytes()


@pytest.fixture
def start():
    """Start Python with these arguments, until the end of the test."""
    with ExitStack() as running:

        def start(*arguments, **options):
            command = [sys.executable, *map(str, arguments)]
            process = running.enter_context(subprocess.Popen(command, text=True, **options))
            running.callback(process.kill)
            return process

        yield start


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def assert_same_rows(path, expected):
    """Freshly compiled kernels and cached ones can differ in a float's last digit, so numbers get that slack."""
    ours, theirs = (DECIMAL.split(content) for content in (path.read_bytes(), expected))
    assert len(ours) == len(theirs)
    assert all(map(bytes.__eq__, ours[::2], theirs[::2]))
    np.testing.assert_allclose(list(map(float, ours[1::2])), list(map(float, theirs[1::2])), rtol=1e-8, atol=1e-9)


def run_again(start, command):
    return start("-m", "napari_gabor_parts.cli", *command).wait(timeout=300)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("how", ["kill", "interrupt", "kill-worker"])
def test_the_same_command_resumes(model_path, folder, unbroken, start, how):
    output = folder / f"{how}.csv"
    command = ("detect", model_path, folder, "-o", output, "--workers", 2)
    process = start("-c", AS_IN_A_TERMINAL, *command, stderr=subprocess.PIPE, start_new_session=True)
    wait_until(lambda: output.exists() and output.stat().st_size > 5000)
    workers = psutil.Process(process.pid).children()
    if how == "kill":
        process.kill()
    elif how == "kill-worker":
        workers[-1].kill()
        assert (process.stderr.read()[:26], process.wait()) == ("Error: A worker was killed", 1)
    else:
        os.killpg(process.pid, signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == ("Stopped. The same command resumes.\n", 130)
    assert len(workers) >= 2
    wait_until(lambda: all(map(has_ended, workers)))
    process.wait()
    with pytest.raises(gp.GaborPartsError, match=output.name):
        gp.read_labels(output)
    assert run_again(start, command) == 0
    assert_same_rows(output, unbroken)


def test_a_full_disk_is_one_message_and_the_run_resumes(model_path, folder, unbroken, start):
    limited = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000));"
        "from napari_gabor_parts.cli import main; main()"
    )
    command = ("detect", model_path, folder, "-o", folder / "full.csv")
    process = start("-c", limited, *command, stderr=subprocess.PIPE)
    (message,) = process.stderr.read().splitlines()
    assert (message[:6], process.wait()) == ("Error:", 1)
    assert run_again(start, command) == 0
    assert_same_rows(folder / "full.csv", unbroken)


def test_a_cluster_that_loses_a_worker_gives_the_local_results(model, folder, unbroken, start, tmp_path):
    distributed = pytest.importorskip("distributed")
    contact = tmp_path / "scheduler.json"
    common = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    start("-m", "dask", "scheduler", *common, "--port", 0, "--scheduler-file", contact)
    wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
    address = json.loads(contact.read_text())["address"]
    worker = ("-m", "dask", "worker", address, *common, "--nthreads", 1, "--no-nanny")
    doomed, _ = (start(*worker, "--local-directory", tmp_path) for _ in range(2))
    with distributed.Client(address) as client:
        client.wait_for_workers(2, timeout=120)

    def kill_midway(stage, done, total):
        if done == 20:
            doomed.kill()

    gp.detect_to_file(model, folder, folder / "cluster.csv", client=address, progress=kill_midway)
    assert doomed.wait() == -signal.SIGKILL
    assert_same_rows(folder / "cluster.csv", unbroken)

    write_plate(tmp_path / "plate.zarr", {"A/1/0": draw_slide(0, (1, 13))[0][None]})
    here, there = (next(gp.detect_files(model, tmp_path / "plate.zarr", client=cluster)) for cluster in (None, address))
    assert len(there.objects) == 13
    np.testing.assert_allclose(*([detection.points for detection in each.objects.values()] for each in (here, there)))


def test_a_scheduler_without_the_package_is_named(model, unseen_path, start, tmp_path):
    pytest.importorskip("distributed")
    contact = tmp_path / "scheduler.json"
    bare = (
        "import sys; sys.modules['napari_gabor_parts'] = None; from distributed.cli.dask_scheduler import main; main()"
    )
    local = ("--host", "127.0.0.1", "--port", 0, "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    start("-c", bare, *local, "--scheduler-file", contact)
    wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
    with pytest.raises(gp.GaborPartsError, match="scheduler lacks napari-gabor-parts"):
        next(gp.detect_files(model, unseen_path.parent, client=json.loads(contact.read_text())["address"]))


def test_windows_is_given_no_more_processes_than_it_can_wait_on(monkeypatch):
    monkeypatch.setattr(batch_workers, "sys", Mock(platform="win32"))
    monkeypatch.setattr(batch_workers, "ProcessPoolExecutor", pool := Mock())
    with batch_workers.in_processes(None, 128):
        assert pool.call_args.args[0] == 61


def test_a_library_call_leaves_the_allocator_alone(model, unseen_path, monkeypatch):
    monkeypatch.setattr(batch_workers, "keep_freed_memory", retune := Mock())
    assert len(list(gp.detect_files(model, unseen_path.parent, workers=2))) == 5
    retune.assert_not_called()
