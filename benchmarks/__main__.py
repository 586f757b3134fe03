"""Run benchmarks by name, and print each as a Markdown table. README.md describes the data folder."""

import argparse
import compileall
import math
import os
import platform
import tempfile
import time
from pathlib import Path

import napari_gabor_parts as gp
from napari_gabor_parts.training import warm_up

from . import (
    ablations,
    accuracy,
    audit,
    bodies,
    corrections,
    features,
    files,
    labelling,
    large_jobs,
    responsiveness,
    robustness,
    speed,
    study,
)
from .data import Run

BENCHMARKS = {
    benchmark.__name__: benchmark
    for module in (
        accuracy,
        ablations,
        audit,
        bodies,
        corrections,
        labelling,
        robustness,
        speed,
        large_jobs,
        features,
        study,
        files,
        responsiveness,
    )
    for benchmark in module.BENCHMARKS
}


def main():
    listing = "\n".join(f"  {name:16}{job.__doc__.splitlines()[0]}" for name, job in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog=f"benchmarks:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("names", nargs="+", choices=[*BENCHMARKS, "all"], metavar="benchmark")
    parser.add_argument("--sets", nargs="+", default=(), help="data sets, in place of a benchmark's usual ones")
    parser.add_argument("--images", type=int, help="training images (usually 10)")
    parser.add_argument("--orders", type=int, default=3, help="training orders to pool (default 3)")
    parser.add_argument("--only", default="", help="only the conditions or features with this in their name")
    parser.add_argument("--no-dlib", dest="dlib", action="store_false", help="leave dlib out of `accuracy`")
    parser.add_argument("--no-window", dest="window", action="store_false", help="leave the widgets out")
    parser.add_argument("--quick", action="store_true", help="tiny inputs, just to see that a benchmark runs")
    options = vars(parser.parse_args())
    names = options.pop("names")
    options["sets"] = tuple(options["sets"])
    if not options["data"].is_dir():
        parser.error(f"there is no folder {options['data']}")

    print(f"Python {platform.python_version()} on {platform.platform()}, {os.cpu_count()} cores")
    # Installing leaves bytecode. A checkout may have none, and each timed command would then compile the source.
    compileall.compile_dir(Path(gp.__file__).parent, quiet=2)
    warm_up()
    for name in BENCHMARKS if "all" in names else names:
        print(f"\n## {name}")
        start = time.perf_counter()
        with tempfile.TemporaryDirectory() as scratch:
            print_table(BENCHMARKS[name](Run(scratch=Path(scratch), **options)))
        print(f"\nTook {time.perf_counter() - start:.0f} s.")


def print_table(rows):
    """Print each row as it comes. A row with other columns starts another table."""
    columns = None
    for row in rows:
        if list(row) != columns:
            columns = list(row)
            print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
        print(f"| {' | '.join(map(as_cell, row.values()))} |", flush=True)


def as_cell(value):
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return ""
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


if __name__ == "__main__":
    main()
