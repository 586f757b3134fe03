"""Synthetic objects other than wings, and how the engine's tests judge a detection."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

import napari_gabor_parts as gp
from napari_gabor_parts.geometry import size_of
from napari_gabor_parts.labels import Source
from napari_gabor_parts.samples.synthetic import draw_specimen
from napari_gabor_parts.shape.alignment import align_shapes

NO_LANDMARKS = gp.Landmarks(())
FACE = np.array([-20 - 18j, 20 - 18j, 4j, -14 + 26j, 14 + 26j])


def train_on(draw, count=6, **options):
    return gp.train(*zip(*map(draw, range(count)), strict=True), **options)


def error(found, points):
    """The mean distance of the landmarks, in % of the object's size."""
    return 100 * np.linalg.norm(found.points - points, axis=1).mean() / size_of(points)


def errors(model, specimens, **options):
    """The error in each (image, points), which must hold exactly one object."""
    results = [(model.detect(image, **options), points) for image, points in specimens]
    assert [len(found) for found, _ in results] == [1] * len(results)
    return np.array([error(found[0], points) for found, points in results])


def assert_each_once(found, objects, within=1.0):
    table = np.array([[error(each, points) for each in found] for points in objects])
    assert len(found) == len(objects)
    assert table.min(axis=1).max() < within


def small_wing(seed, **pose):
    """At half the usual size, which is quicker to draw and to train on."""
    return draw_specimen(seed, **{"scale": 0.5, "shape": (192, 256)} | pose)


def draw_face(seed, angle=None):
    """Its own mirror image: two eyes, a nose and the corners of a mouth."""
    rng = np.random.default_rng(seed)
    place = _placing(rng, angle)
    points = place(FACE + rng.normal(0, 0.8, (5, 2)) @ [1, 1j])
    return _paint(
        place(_ellipse(42, 54, 90)), [points[[0, 0]], points[[1, 1]], points[[2, 2]], points[3:]], points, rng
    )


def draw_seed(seed):
    """A plain ellipse, the same end for end, with eight landmarks on its outline."""
    rng = np.random.default_rng(seed)
    place = _placing(rng, None)
    axes = rng.normal((60, 30), 1.5)
    return _paint(place(_ellipse(*axes, 90)), [], place(_ellipse(*axes, 8)), rng)


def draw_fish(seed):
    """Seen from the side, facing left. Only its eye and a fin tell its back from its belly."""
    rng = np.random.default_rng(seed)
    place = _placing(rng, None)
    axes = rng.normal((58, 18), 1)
    outline = place(np.concatenate([[75 + 18j], _ellipse(*axes, 90)[3:-2], [75 - 18j]]))
    eye_and_fin = place(np.array([[-42 - 4j] * 2, [-20j, 14 - 25j]]))
    return _paint(outline, eye_and_fin, np.append(outline[[0, -1]], place(_ellipse(*axes, 4)[1:])), rng)


def _ellipse(across, down, count):
    turns = np.exp(2j * np.pi * np.arange(count) / count)
    return across * turns.real + 1j * down * turns.imag


def _placing(rng, angle):
    turn = rng.uniform(0.9, 1.1) * np.exp(-1j * (rng.uniform(-0.15, 0.15) if angle is None else angle))
    centre = complex(*rng.uniform(85, 105, 2))
    return lambda points: centre + turn * points


def _paint(outline, strokes, points, rng):
    canvas = Image.new("F", (192, 192), 60)
    ImageDraw.Draw(canvas).polygon([(round(z.real), round(z.imag)) for z in outline], fill=170)
    image = np.array(canvas)
    pixels = np.arange(192) + 1j * np.arange(192)[:, None]
    for start, end in strokes:
        image[np.abs(pixels[..., None] - np.linspace(start, end, 15)).min(axis=-1) < 4] = 40
    image = ndimage.gaussian_filter(image, 1) + rng.normal(0, 4, image.shape)
    return image, np.column_stack([points.imag, points.real])


def labelled(name, points=(), landmarks=NO_LANDMARKS, **fields):
    """An object on the image `name`. `points` are a mapping from some of the names of `landmarks`."""
    places = dict(points)
    rows = np.reshape([places.get(each, (np.nan, np.nan)) for each in landmarks.names], (-1, 2))
    image = gp.ImageRef(Path(f"{name}.png"))
    return gp.Instance(image, fields.pop("number", "0"), rows, (Source.HAND,) * len(rows), **fields)


def train_labelled(images, landmarks, instances, **options):
    """`images` are the pixels by the name of each image."""
    pixels = {str(name): image for name, image in images.items()}
    return gp.train(gp.Labels(landmarks, tuple(instances)), load=lambda ref: pixels[ref.path.stem], **options)


def variation_kept(found, truth):
    """The slope of the (N, L, 2) found shapes on the true ones: 1 if all differences are kept, and 0 if none."""
    true, kept = np.split(align_shapes(np.concatenate([truth, found])), 2)
    true, kept = (each - each.mean(axis=0) for each in (true, kept))
    return (true * kept).sum() / (true**2).sum()


def overlap(box, other):
    """The intersection of two boxes over their union."""
    shared = np.maximum(np.minimum(box[1], other[1]) - np.maximum(box[0], other[0]), 0).prod()
    return shared / (np.diff(box, axis=0).prod() + np.diff(other, axis=0).prod() - shared)


def paint_cell(image, centre, radius):
    """Add a dark ring with a bright core, which looks alike at every angle. Returns its box."""
    distances = np.linalg.norm(np.moveaxis(np.indices(image.shape), 0, -1) - centre, axis=-1) / radius
    image += 50 * np.exp(-((distances / 0.4) ** 2)) - 90 * np.exp(-(((distances - 0.8) / 0.2) ** 2))
    return np.add(centre, [[-radius], [radius]])


def draw_leaf(seed, angle=None, lopsided=True):
    """An image, and a dense outline and midrib that both start at the leaf's base. The midrib ends at its tip."""
    rng = np.random.default_rng(seed)
    place = _placing(rng, angle)
    width, bend, wave = rng.normal((30, 0, 0), (2.5, 3, 1))
    along = np.linspace(0, 1, 120)
    midrib = 1j * (60 - 120 * along) + lopsided * bend * np.sin(np.pi * along)
    half = width * np.sin(np.pi * along**0.65) + wave * np.sin(3 * np.pi * along)
    notch = lopsided * 14 * np.exp(-(((along - 0.5) / 0.12) ** 2))
    outline = place(np.concatenate([midrib + half - notch, (midrib - half)[-2:0:-1]]))
    midrib = place(midrib)
    outline, midrib = (np.column_stack([each.imag, each.real]) for each in (outline, midrib))
    fine = Image.new("F", (768, 768), 60)
    pen = ImageDraw.Draw(fine)
    pen.polygon((4 * outline[:, ::-1] + 2).ravel().tolist(), fill=170)
    pen.line((4 * midrib[:, ::-1] + 2).ravel().tolist(), fill=90, width=9, joint="curve")
    return ndimage.gaussian_filter(np.array(fine.reduce(4)), 0.7) + rng.normal(0, 4, (192, 192)), outline, midrib
