"""Folders, slides, videos and clusters, at a usual size and at ten times it."""

import json
import os
import shutil
import time
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import tifffile
from threadpoolctl import threadpool_limits

import napari_gabor_parts as gp
from napari_gabor_parts.samples.synthetic import draw_slide, draw_specimen, write_sample

from .data import best, errors_of
from .spoiling import swayed
from .timing import gabor_parts, seconds, usual_seconds


def _copies(data, count, folder):
    """Fill a folder with copies of the test images."""
    folder.mkdir()
    sources = islice(cycle(image.path for image in data.test.by_image()), count)
    return [shutil.copy(path, folder / f"{index}{path.suffix}") for index, path in enumerate(sources)]


def _loop_rate(model, paths):
    """Files a second in a one-thread loop that has already started, and writes nothing."""
    model.detect(gp.read_image(paths[0]))
    with threadpool_limits(1):
        return len(paths) / seconds(lambda: [len(model.detect(gp.read_image(path))) for path in paths])


def _trained(run, labels=None):
    """A model of synthetic wings by default, saved for `_detect_command`."""
    model = gp.train(labels or gp.read_labels(write_sample(run.scratch / "wings", 10)))
    model.save(run.scratch / "model.gparts")
    return model


def _detect_command(run, source, *options):
    """Seconds, peak megabytes and objects found, for `detect` with nothing to resume."""
    with TemporaryDirectory(dir=run.scratch) as results:
        output = Path(results, "found.csv")
        elapsed, memory = gabor_parts("detect", run.scratch / "model.gparts", source, "-o", output, *options)
        found = json.loads(output.with_suffix(".run.json").read_text(encoding="utf-8"))["objects"]
    return {"objects found": found, "s": elapsed, "peak MB": memory}


def _folders(run):
    """The name of each data set with its model, and the paths in a usual folder and in a tenfold one."""
    for data in run.data_sets("fly_wings"):
        model = _trained(run, data.training())
        for _, count in run.chosen({"usual": run.count(2000, 10), "tenfold": run.count(20_000, 20)}):
            yield data.name, model, _copies(data, count, run.scratch / f"{data.name}-{count}")


def folder(run):
    """`gabor-parts detect` on 2,000 and 20,000 files, start-up included, against a one-thread loop."""
    for name, model, paths in _folders(run):
        # A machine's speed drifts, so the loop runs both before and after.
        before = _loop_rate(model, paths[:500])
        figures = _detect_command(run, paths[0].parent)
        loop_rate = (before + _loop_rate(model, paths[-500:])) / 2
        rate = len(paths) / figures["s"]
        start_up = _detect_command(run, paths[0])["s"]
        rates = {"s for one file": start_up, "files a second": rate, "times the loop": rate / loop_rate}
        yield {"set": name, "files": len(paths)} | figures | rates


def slide(run):
    """`gabor-parts detect` on a 150-megapixel TIFF of 400 synthetic wings, and on ten times that."""
    _trained(run)
    wings, _ = draw_slide(0, (4, 4))
    tiles = [np.pad(cell, 112, "edge") for row in np.split(wings, 4) for cell in np.split(row, 4, axis=1)]
    grids = {"usual": run.count((20, 20), (2, 2)), "tenfold": run.count((80, 50), (2, 3))}
    for name, (rows, cols) in run.chosen(grids):
        path = run.scratch / f"{name}.tif"
        side = len(tiles[0])
        pixels = islice(cycle(tiles), rows * cols)
        tifffile.imwrite(path, pixels, shape=(rows * side, cols * side), dtype="uint8", tile=(side, side))
        yield {"megapixels": rows * cols * side**2 / 1e6, "wings": rows * cols} | _detect_command(run, path)


def _following_and_afresh(model, films):
    """The time and error of both ways, over films of (frames, true points)."""
    figures = {}
    for name, job in {
        "afresh": lambda frames: [model.detect(frame) for frame in frames],
        "following": lambda frames: [list(objects.values()) for objects in gp.track(model, frames)],
    }.items():
        found = [zip(truths, job(frames), strict=True) for frames, truths in films]
        errors = [errors_of(truth, best(objects)) for film in found for truth, objects in film]
        elapsed = sum(usual_seconds(job, frames) for frames, _ in films)
        figures |= {f"{name}, ms a frame": 1e3 * elapsed / len(errors), f"{name}, error %": np.nanmean(errors)}
    return figures | {"ratio": figures["following, ms a frame"] / figures["afresh, ms a frame"]}


def following(run):
    """Following an object in films made by moving real images, against searching each frame afresh."""
    rng = np.random.default_rng(0)
    phases = 0.2 * np.arange(run.count(151, 4))
    for data in run.data_sets("fly_wings", "bee_wings", "mouse", "faces"):
        films = [[swayed(*example, rng, phase=phase) for phase in phases] for example in data.examples[:4]]
        pairs = [([frame.image for frame in film], [frame.points for frame in film]) for film in films]
        yield {"set": data.name} | _following_and_afresh(data.models[0], pairs)


def video(run):
    """Following a synthetic wing in 640 x 480 frames, against searching each afresh, and in an MP4."""
    import av

    model = _trained(run)
    phases = np.linspace(0, 2 * np.pi, 300, endpoint=False)[: run.count(None, 20)]
    poses = [{"angle": 0.15 * np.sin(t), "centre": (240 + 60 * np.cos(t), 320 + 100 * np.sin(t))} for t in phases]
    frames, truths = zip(*(draw_specimen(100, shape=(480, 640), **pose) for pose in poses), strict=True)
    yield _following_and_afresh(model, [(frames, truths)])

    for name, loops in run.chosen({"usual": run.count(6, 1), "tenfold": run.count(60, 2)}):
        with av.open(path := run.scratch / f"{name}.mp4", "w") as file:
            stream = file.add_stream("libx264", rate=30, width=640, height=480, options={"preset": "veryfast"})
            for frame in frames * loops:
                file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
            file.mux(stream.encode())
        figures = _detect_command(run, path)
        count = len(frames) * loops
        yield {"frames": count} | figures | {"times playing speed": count / 30 / figures["s"]}


def cluster(run):
    """`gabor-parts detect --scheduler` on two workers, and from its costs an estimate of the rate on 100."""
    from distributed import Client, get_task_stream

    for name, model, paths in _folders(run):
        with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
            list(gp.detect_files(model, paths[:100], client=client))  # each worker loads the engine
            start = _serial_seconds(client)
            with get_task_stream(client) as stream:
                figures = _detect_command(run, paths[0].parent, "--scheduler", client.scheduler.address)
                scheduler, command = _serial_seconds(client) - start
            workers = client.run(lambda: psutil.Process().memory_info().rss / 1e6)
        files = len(paths)
        tasks = len(stream.data)
        costs = {
            "MB a worker": max(workers.values()),
            "files a task": files / tasks,
            "scheduler ms a task": 1e3 * scheduler / tasks,
            "command ms a task": 1e3 * command / tasks,
            "files a second, 100 workers (estimate)": min(
                100 * _loop_rate(model, paths[:500]), files / max(scheduler, command)
            ),
        }
        yield {"set": name, "files": files} | figures | costs


def _serial_seconds(client):
    """CPU time so far of the two parts that workers cannot share: the scheduler, and the commands that have ended."""
    times = os.times()
    return np.array([client.run_on_scheduler(time.thread_time), times.children_user + times.children_system])


BENCHMARKS = (folder, slide, following, video, cluster)
