"""`gabor-parts demo`."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from ..io.provenance import Manifest
from .console import say, warn
from .detect import detect
from .options import OverwriteOption
from .train import train


def demo(
    folder: Annotated[Path, Option("--output", "-o", metavar="DIR", help="Where to put the files.")] = Path(
        "gabor-parts-demo"
    ),
    animal: Annotated[bool, Option("--animal", help="Use jointed lizards in place of wings.")] = False,
    worm: Annotated[bool, Option("--worm", help="Use curling worms in place of wings.")] = False,
    window: Annotated[bool, Option(help="Open napari at the end, where there is a display.")] = True,
    overwrite: OverwriteOption = False,
) -> None:
    """Train on synthetic wings, lizards or worms, find the landmarks of unseen ones, and show them in napari."""
    from ..evaluation import evaluate
    from ..evaluation.figures import case
    from ..io.images import read_image
    from ..io.label_files import read_labels
    from ..samples.animals import write_animals
    from ..samples.synthetic import write_sample
    from ..samples.worms import write_worms

    things = "worms" if worm else "lizards" if animal else "wings"
    write = {"worms": write_worms, "lizards": write_animals, "wings": write_sample}[things]
    labels = write(folder if things == "wings" else folder / things, 10)
    truth = write(labels.parent / "unseen", 5, first_seed=100)
    model = labels.parent / "synthetic.gparts"
    found = labels.parent / "found.csv"
    picture = labels.parent / "found.png"
    manifest = Manifest(picture.parent, "demo", overwrite=overwrite)
    manifest.check(picture, "is not just as the demo drew it")
    say(f"Training on ten synthetic {things}, drawn by code.")
    train(labels, model, overwrite=overwrite)
    say(f"\nFinding the landmarks of five {things} that the model has not seen.")
    detect(model, [truth.parent], found, overwrite=overwrite)

    result = evaluate(read_labels(found), read_labels(truth))
    first = result.truths[0]
    guess = result.found[0]
    case(read_image(first.image), first, [guess] if guess else []).savefig(picture, dpi=200)
    manifest.sign(picture)
    say(f"\nAgainst their true positions:\n{result.summary()}\nWrote {picture}")

    if window and _has_display():
        say("Opening napari.")
        # Qt aborts its whole process when it cannot start.
        command = [sys.executable, "-m", "napari_gabor_parts.plugin.demo", labels, model, first.image.path]
        viewer = subprocess.run(list(map(str, command)), stderr=subprocess.PIPE, text=True, errors="replace")
        if viewer.returncode:
            cause = "\n".join(viewer.stderr.strip().splitlines()[-5:])
            warn(f"{cause}\nnapari failed, so see {picture}. If Qt is missing, install the `all` extra.")


def _has_display() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
