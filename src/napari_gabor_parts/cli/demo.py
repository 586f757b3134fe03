"""`gabor-parts demo`."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import napari_gabor_parts as gp

from ..io.provenance import Manifest
from .console import warn
from .detect import detect
from .flags import LabelFlags, Overwrite
from .train import train


def demo(
    folder: Annotated[Path, Option("--output", "-o", metavar="DIR", help="Where to put the files.")] = Path(
        "gabor-parts-demo"
    ),
    animal: Annotated[bool, Option("--animal", help="Use jointed lizards, in the sub-folder lizards.")] = False,
    worm: Annotated[bool, Option("--worm", help="Use curling worms, in the sub-folder worms.")] = False,
    window: Annotated[bool, Option(help="Open napari at the end, where there is a display.")] = True,
    overwrite: Overwrite = False,
) -> None:
    """Train on synthetic wings, lizards or worms, find the landmarks of unseen ones, and show them in napari."""
    from ..evaluation.report import case_figure
    from ..samples import animals, synthetic, worms

    kind = "worms" if worm else "lizards" if animal else "wings"
    write = {"worms": worms.write_worms, "lizards": animals.write_animals, "wings": synthetic.write_sample}[kind]
    labels = write(folder if kind == "wings" else folder / kind, 10)
    truth = write(labels.parent / "unseen", 5, first_seed=100)
    model = labels.with_name("synthetic.gparts")
    found = labels.with_name("found.csv")
    figure = labels.with_name("found.png")
    manifest = Manifest(figure.parent, "demo", overwrite=overwrite)
    manifest.check(figure, "is not just as the demo drew it")
    print(f"Training on ten synthetic {kind}, drawn by code.")
    train(labels, model, LabelFlags(), overwrite=overwrite)
    print(f"\nFinding the landmarks of five {kind} that the model has not seen.")
    detect(model, [truth.parent], found, LabelFlags(), overwrite=overwrite)

    result = gp.evaluate(gp.read_labels(found), gp.read_labels(truth))
    first = result.truths[0]
    match = result.found[0]
    case_figure(gp.read_image(first.image), first, [match] if match else []).savefig(figure, dpi=200)
    manifest.sign(figure)
    print(f"\nAgainst their true positions:\n{result.summary()}\nWrote {figure}")

    if window and _has_display():
        print("Opening napari.")
        # In another process, because Qt aborts when it cannot start.
        command = [sys.executable, "-m", "napari_gabor_parts.plugin.demo", labels, model, first.image.path]
        viewer = subprocess.run(list(map(str, command)), stderr=subprocess.PIPE, text=True, errors="replace")
        if viewer.returncode:
            cause = "\n".join(viewer.stderr.strip().splitlines()[-5:])
            warn(f"{cause}\nnapari failed, so see {figure}. If Qt is missing, install the `all` extra.")


def _has_display() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
