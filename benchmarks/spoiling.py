"""Ways to spoil a real image while its landmarks stay known.

Each takes an 8-bit image, its (L, 2) points and a random generator.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from napari_gabor_parts.arrays import Flags, Floats, Pixels
from napari_gabor_parts.detection import Pose
from napari_gabor_parts.geometry import size_of


@dataclass(frozen=True)
class Spoilt:
    """An image, where its landmarks now are, what was done to its pose, and which landmarks are hidden."""

    image: Pixels
    points: Floats
    change: Pose = Pose()  # noqa: RUF009
    hidden: Flags | bool = False


def turned(image, points, rng):
    angle = rng.uniform(-np.pi, np.pi)
    canvas = ndimage.rotate(image.astype(np.float32), np.degrees(angle), axes=(1, 0), cval=np.median(image))
    before, after = (np.subtract(array.shape[:2], 1) / 2 for array in (image, canvas))
    turn = _rotation(angle)
    return Spoilt(_as_bytes(canvas), (points - before) @ turn + after, Pose(angle=angle))


def swayed(image, points, rng, *, phase):
    """One frame of a film in which the image circles by a tenth of the object's size, and rocks by 9 degrees."""
    angle = 0.15 * np.sin(0.4 * phase)
    centre = np.nanmean(points, axis=0)
    turn = _rotation(angle)
    moved = centre + 0.1 * size_of(points) * np.array([np.sin(phase), np.cos(phase) - 1])
    grey = np.atleast_3d(image).mean(axis=2)
    frame = ndimage.affine_transform(grey, turn, centre - turn @ moved, order=1, mode="nearest")
    return Spoilt(_as_bytes(frame + rng.normal(0, 2, frame.shape)), (points - centre) @ turn + moved, Pose(angle=angle))


def upside_down(image, points, rng):
    return Spoilt(image[::-1, ::-1], np.subtract(image.shape[:2], 1) - points, Pose(angle=np.pi))


def mirrored(image, points, rng=None):
    return Spoilt(image[:, ::-1].copy(), points * (1, -1) + (0, image.shape[1] - 1), Pose(mirrored=True))


def resized(image, points, rng=None, *, factor):
    shape = np.round(np.multiply(image.shape[:2], factor)).astype(int)
    canvas = np.asarray(Image.fromarray(image).resize(tuple(shape[::-1]), Image.Resampling.LANCZOS))
    return Spoilt(canvas, (points + 0.5) * shape / image.shape[:2] - 0.5, Pose(scale=factor))


def unevenly_lit(image, points, rng):
    """The light falls to 30% from one side of the image to the other."""
    ramp = np.tensordot(rng.normal(size=2), np.indices(image.shape[:2]), axes=1)
    light = 1 - 0.7 * (ramp - ramp.min()) / np.ptp(ramp)
    return Spoilt(_as_bytes((image.T * light.T).T), points)


def noisy(image, points, rng):
    return Spoilt(_as_bytes(image + rng.normal(0, 15, image.shape)), points)


def twelve_bit(image, points, rng):
    return Spoilt(image.astype(np.uint16) * 16 + 100, points)


def floating(image, points, rng):
    return Spoilt(image.astype(np.float32) / 255, points)


def covered(image, points, rng, *, share=0.2):
    """A flat disc, centred on one landmark, hides the nearest `share` of them."""
    centre = rng.choice(points[np.isfinite(points[:, 0])])
    distances = np.linalg.norm(points - centre, axis=1)
    radius = _past_lowest(distances, share)
    canvas = image.copy()
    canvas[np.linalg.norm(_grid(image) - centre, axis=-1) < radius] = np.median(image) / 2
    return Spoilt(canvas, points, hidden=distances < radius)


def cropped(image, points, rng, *, share=0.2):
    """One end of the object's longer axis, with that `share` of the landmarks, leaves the frame."""
    axis = np.nanstd(points, axis=0).argmax()
    sign = rng.choice([-1, 1])
    cut = round(sign * _past_lowest(sign * points[:, axis], share))
    kept = np.arange(cut, image.shape[axis]) if sign > 0 else np.arange(cut + 1)
    hidden = sign * (points[:, axis] - cut) < 0
    return Spoilt(image.take(kept, axis), points - kept[0] * np.eye(2)[axis], hidden=hidden)


def bent(image, points, rng):
    """The object's long axis becomes a parabola, a fifth of a size aside at one size from the centre."""
    known = points[np.isfinite(points[:, 0])]
    across, along = np.linalg.eigh(np.cov(known.T))[1].T
    bend = rng.choice([-0.2, 0.2]) / size_of(points) * across

    def shifts(places):
        return ((places - known.mean(axis=0)) @ along)[..., None] ** 2 * bend

    return Spoilt(_resampled(image, _grid(image) - shifts(_grid(image))), points + shifts(points))


def moved_vein(image, points, rng):
    """Slide a landmark and its nearest neighbour sideways by 8% of the size, stretching what lies around.

    Returns the image, the indices of the two landmarks, and their (row, col) shift.
    """
    size = size_of(points)
    first = rng.choice(np.flatnonzero(np.isfinite(points[:, 0])))
    pair = np.argsort(np.linalg.norm(points - points[first], axis=1))[:2]
    start = points[pair[0]]
    along = points[pair[1]] - points[pair[0]]
    shift = 0.08 * size * rng.choice([-1, 1]) * along[::-1] * (1, -1) / np.linalg.norm(along)

    offsets = _grid(image) - start - shift
    distances = np.linalg.norm(offsets - (offsets @ along / (along @ along)).clip(0, 1)[..., None] * along, axis=-1)
    weights = np.cos(np.pi / 2 * ((distances / size - 0.05) / 0.25).clip(0, 1)) ** 2
    return _resampled(image, _grid(image) - weights[..., None] * shift), pair, shift


def _rotation(angle):
    """Turns (row, col) points anticlockwise when they are multiplied by it from the right."""
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def _resampled(image, sources):
    """With each pixel taken from its (row, col) in `sources`."""
    sources = np.moveaxis(sources, -1, 0)
    planes = np.moveaxis(np.atleast_3d(image), -1, 0)
    canvas = np.dstack([ndimage.map_coordinates(plane, sources, float, mode="nearest") for plane in planes])
    return _as_bytes(canvas.reshape(image.shape))


def _past_lowest(values, share):
    """Midway between the lowest `share` of the values and the rest."""
    ranked = np.sort(values[np.isfinite(values)])
    count = int(np.ceil(len(ranked) * share - 1e-9))
    return ranked[count - 1 : count + 1].mean()


def _grid(image):
    return np.moveaxis(np.indices(image.shape[:2]), 0, -1)


def _as_bytes(image):
    return image.round().clip(0, 255).astype(np.uint8)
