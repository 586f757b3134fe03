"""Small labels, and blank images for them to lie on."""

import numpy as np
from PIL import Image

from napari_gabor_parts.io.label_files import import_labels
from napari_gabor_parts.labels import ImageRef, Instance, Labels, Landmarks, Source

HEIGHT = 100
WIDTH = 160
NAN = np.nan


def blank(path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", (WIDTH, HEIGHT)).save(path, **options)
    return path


def instance(image, points, name="0", source=Source.HAND, frame=None, **fields):
    points = np.array(points, float).reshape(-1, 2)
    return Instance(ImageRef(image, frame), name, points, (source,) * len(points), **fields)


def labels_of(names, *instances, **fields):
    return Labels(Landmarks(tuple(names)), instances, **fields)


def wings(folder):
    """Thirteen landmarks whose names do not sort in order: two objects in one image, and one in another."""
    points = np.random.default_rng(0).uniform(0, HEIGHT, (3, 13, 2)).round(2)
    points[0, 1] = NAN
    first = blank(folder / "a.png")
    other = blank(folder / "sub" / "b.png")
    return labels_of(
        [f"vein{number}" for number in range(1, 14)],
        instance(first, points[0]),
        instance(first, points[1], "1"),
        instance(other, points[2]),
    )


def imported(folder, name, text, **options):
    """Save `text` under `name`, and import it."""
    (folder / name).write_bytes(text.encode())
    return import_labels(folder / name, **options)


def points_of(labels):
    return np.array([instance.points for instance in labels.instances])


def assert_points(labels, expected, tolerance=1e-9):
    assert points_of(labels).shape == np.shape(expected)
    np.testing.assert_allclose(points_of(labels), expected, rtol=0, atol=tolerance)
