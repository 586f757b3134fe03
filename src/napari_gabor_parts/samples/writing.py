"""Writing drawn specimens as image files with their labels."""

from collections.abc import Callable, Iterable
from pathlib import Path

from PIL import Image

from ..arrays import Floats, Pixels
from ..io.image_names import PathLike, absolute
from ..io.label_files import write_labels
from ..labels import ImageRef, Instance, Labels, Landmarks, Source


def write_drawn(
    folder: PathLike,
    stem: str,
    landmarks: Landmarks,
    draw: Callable[[int], tuple[Pixels, Floats]],
    seeds: Iterable[int],
) -> Path:
    """Write a PNG file for each seed, and return the path of their labels. Labels that are already there are kept."""
    folder = absolute(folder)
    folder.mkdir(parents=True, exist_ok=True)
    instances = []
    for seed in seeds:
        image, points = draw(seed)
        path = folder / f"{stem}_{seed:03}.png"
        Image.fromarray(image).save(path, compress_level=1)
        instances.append(Instance(ImageRef(path), "0", points, (Source.HAND,) * len(points)))
    path = folder / f"{stem}.labels.csv"
    if not path.exists():
        write_labels(Labels(landmarks, tuple(instances)), path)
    return path
