"""Measuring time and memory."""

import subprocess
import sys
import time
import tracemalloc
from contextlib import suppress

import numpy as np
import psutil

COMMAND = (sys.executable, "-m", "napari_gabor_parts.cli")


def timed(job, *arguments, **options):
    """The seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = job(*arguments, **options)
    return time.perf_counter() - start, result


def seconds(job, *arguments, **options):
    return timed(job, *arguments, **options)[0]


def usual_seconds(job, *arguments, **options):
    """The median time of three calls."""
    return float(np.median([seconds(job, *arguments, **options) for _ in range(3)]))


def peak_megabytes(job, *arguments, **options):
    """The most memory that Python, NumPy and numba hold at once during a call, beyond what they held."""
    tracemalloc.start()
    try:
        job(*arguments, **options)
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def gabor_parts(*arguments):
    """Run a command. Returns its seconds, and the peak resident megabytes of all its processes together."""
    start = time.perf_counter()
    peak = 0
    process = psutil.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(member.memory_info().rss for member in (process, *process.children(recursive=True))))
        with suppress(psutil.TimeoutExpired):
            process.wait(0.1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return time.perf_counter() - start, peak / 1e6
