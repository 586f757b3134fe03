"""The aligned training objects, and random right and wrong poses around them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..appearance.pyramid import Pyramid
from ..arrays import Flags, Floats, Integers
from ..geometry import Poses
from ..search.suppress import is_wrong
from ..shape.symmetry import Symmetry


@dataclass(frozen=True, eq=False)
class Examples:
    """E training objects."""

    images: Integers  # (E,) the index of the image that each lies on
    groups: Integers  # (E,) examples that are not independent share a group, and are held out together
    objects: Integers  # (E,) which labelled object each is; a mirror image has its original's number
    points: Floats  # (E, L, 2)
    poses: Poses  # from the object space to the image
    isotropic: bool = False  # the objects are the same at every angle, so no angle is wrong

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, which: Any) -> Self:
        numbers = self.images[which], self.groups[which], self.objects[which]
        return type(self)(*numbers, self.points[which], self.poses[which], self.isotropic)

    @property
    def shapes(self) -> Floats:
        """(E, L, 2) points in the object space."""
        return self.poses.locate(self.points)

    @property
    def count(self) -> int:
        """The number of labelled objects."""
        return len(np.unique(self.objects))

    @property
    def originals(self) -> Integers:
        """The index of each labelled object itself."""
        return np.unique(self.objects, return_index=True)[1]

    def on(self, image: int) -> Self:
        return self[self.images == image]

    def some_images(self, most: int) -> Integers:
        """Up to `most` of the images."""
        return evenly(np.unique(self.images), most)

    def with_mirror_images(self, symmetry: Symmetry | None) -> Self:
        """Each example followed by its mirror image, which is as good an example of a symmetric object."""
        if symmetry is None:
            return self
        points = np.concatenate([self.points, self.points[:, symmetry.partners]])
        poses = Poses.join([self.poses, self.poses.then(symmetry.reflection)])
        return self._repeated(points, poses)

    def with_turned_copies(self) -> Self:
        """Each example of an isotropic object, followed by turned copies: up to 7 of each, and 160 in all."""
        count = min(160 // len(self), 7) if self.isotropic else 1
        if count < 2:
            return self
        poses = Poses.join(self.poses.then(Poses.turned(2 * np.pi * turn / count)) for turn in range(count))
        return self._repeated(poses.place(np.tile(self.shapes, (count, 1, 1))), poses)

    def is_wrong(self, poses: Poses, outline: Floats) -> Flags:
        """Which poses are far from all these objects, judged by where they put the (Q, 2) `outline`."""
        if not self.isotropic:
            return is_wrong(poses, self.poses, outline)
        upright, objects = (Poses.posed(turned.centres, 0.0, turned.sizes) for turned in (poses, self.poses))
        return is_wrong(upright, objects, outline)

    def _repeated(self, points: Floats, poses: Poses) -> Self:
        every = replace(self[np.arange(len(poses)) % len(self)], points=points, poses=poses)
        return every[np.argsort(every.objects, kind="stable")]

    def well_marked(self) -> Self:
        """The examples with at least the median number of points. A pose fitted to fewer is imprecise."""
        counts = np.isfinite(self.points[..., 0]).sum(axis=1)
        return self[counts >= np.median(counts)]


def evenly(values: Integers, most: int) -> Integers:
    """Up to `most` of the values, taken evenly from the first to the last."""
    return values[np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(int)]


def group_objects(images: Integers, poses: Poses) -> Integers:
    """Groups from 0 up, for objects on these images: the images or, with under three, up to ten strips."""
    _, first, groups = np.unique(images, return_index=True, return_inverse=True)
    if len(first) >= 3:
        return np.argsort(np.argsort(first))[groups]
    # An object that was digitised again, on a copy of its image, is still one object.
    places = np.column_stack([groups, np.round(poses.centres[:, ::-1] / np.median(poses.sizes))])
    ranks = np.unique(places, axis=0, return_inverse=True)[1]
    if not ranks.any():
        ranks = np.arange(len(ranks))
    return ranks * min(ranks.max() + 1, 10) // (ranks.max() + 1)


def jittered(poses: Poses, copies: int, amount: float, rng: np.random.Generator) -> Poses:
    """Each pose, followed by `copies - 1` copies with small random errors like those of a search."""
    noise = rng.normal(0, amount, (len(poses), copies, 4)) * (1, 1, 1.5, 1.2)
    noise[:, 0] = 0
    noise = noise.reshape(-1, 4)
    nudges = Poses.posed(noise[:, :2], noise[:, 2], np.exp(noise[:, 3]))
    return poses[np.repeat(np.arange(len(poses)), copies)].then(nudges)


def scattered(pyramid: Pyramid, objects: Poses, count: int, rng: np.random.Generator) -> Poses:
    """Random poses: most turned, mirrored and shifted about the objects, the rest anywhere and of any size."""
    anywhere = rng.random(count) < 0.4
    sizes = np.exp(rng.normal(0, np.where(anywhere, 0.4, 0.2)))
    shifts = rng.normal(0, 0.6, (count, 2))
    moves = Poses.posed(shifts, rng.uniform(-np.pi, np.pi, count), sizes, rng.random(count) < 0.5)
    poses = objects[rng.integers(len(objects), size=count)].then(moves)
    poses.centres[anywhere] = rng.uniform(pyramid.bounds[0], pyramid.bounds[1], (anywhere.sum(), 2))
    return poses


def reversed_poses(pose: Poses) -> Poses:
    """An object end for end, and flipped about each of four axes: the poses most easily taken for the right one."""
    return pose.then(Poses.turned(np.pi * np.array([1, 0, 0.5, 1, 1.5]), 1.0, np.arange(5) > 0))


def is_in_boxes(poses: Poses, boxes: Floats) -> Flags:
    """Which poses are centred in any of the (m, 2, 2) boxes."""
    centres = poses.centres[:, None]
    return np.any(np.all((centres >= boxes[:, 0]) & (centres <= boxes[:, 1]), axis=2), axis=1)
