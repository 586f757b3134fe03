"""The aligned training objects."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..arrays import Flags, Floats, Integers
from ..geometry import Poses
from ..shape.symmetry import Symmetry
from .poses import is_wrong

# With fewer images than this, the objects of one image are held out separately.
_ENOUGH_PICTURES = 3
_MOST_GROUPS = 10
_ENOUGH_EXAMPLES = 160
_MOST_TURNS = 7


@dataclass(frozen=True, eq=False)
class Examples:
    """E objects.

    Attributes
    ----------
    pictures : (E,) int array
        The image that each lies on.
    groups : (E,) int array
        Examples that could vouch for each other share a group, and are held out together.
    objects : (E,) int array
        Which labelled object each is. A mirror image shares its original's number.
    points : (E, L, 2) array
    poses : Poses
        From the object space to the image.
    isotropic : bool
        Whether the objects look alike at every angle, so that no angle is a wrong one.
    """

    pictures: Integers
    groups: Integers
    objects: Integers
    points: Floats
    poses: Poses
    isotropic: bool = False

    def __len__(self) -> int:
        return len(self.pictures)

    def __getitem__(self, which: Any) -> Self:
        numbers = self.pictures[which], self.groups[which], self.objects[which]
        return type(self)(*numbers, self.points[which], self.poses[which], self.isotropic)

    @property
    def shapes(self) -> Floats:
        """(E, L, 2) points in the object space."""
        return self.poses.locate(self.points)

    @property
    def count(self) -> int:
        """Of labelled objects."""
        return len(np.unique(self.objects))

    @property
    def originals(self) -> Integers:
        """The index of each labelled object itself."""
        return np.unique(self.objects, return_index=True)[1]

    def on(self, picture: int) -> Self:
        return self[self.pictures == picture]

    def some_pictures(self, most: int) -> Integers:
        """Up to `most` of the images."""
        return evenly(np.unique(self.pictures), most)

    def with_mirror_images(self, symmetry: Symmetry | None) -> Self:
        """Each example followed by its mirror image, which is as good an example of a symmetric object."""
        if symmetry is None:
            return self
        points = np.concatenate([self.points, self.points[:, symmetry.partners]])
        poses = Poses.join([self.poses, self.poses.then(symmetry.reflection)])
        return self._repeated(points, poses)

    def with_turned_copies(self) -> Self:
        """Each example of an isotropic object, followed by itself at other angles while examples are few."""
        count = min(_ENOUGH_EXAMPLES // len(self), _MOST_TURNS) if self.isotropic else 1
        if count < 2:
            return self
        poses = Poses.join(self.poses.then(Poses.turned(2 * np.pi * turn / count)) for turn in range(count))
        return self._repeated(poses.place(np.tile(self.shapes, (count, 1, 1))), poses)

    def is_wrong(self, poses: Poses, outline: Floats) -> Flags:
        """Which poses are far from all these objects, judged by where they put the (Q, 2) `outline`."""
        if not self.isotropic:
            return is_wrong(poses, self.poses, outline)
        upright, objects = (Poses.posed(each.centres, 0.0, each.sizes) for each in (poses, self.poses))
        return is_wrong(upright, objects, outline)

    def _repeated(self, points: Floats, poses: Poses) -> Self:
        every = replace(self[np.arange(len(poses)) % len(self)], points=points, poses=poses)
        return every[np.argsort(every.objects, kind="stable")]

    def well_marked(self) -> Self:
        """Those with at least the usual number of points: a pose fitted to fewer is rough."""
        counts = np.isfinite(self.points[..., 0]).sum(axis=1)
        return self[counts >= np.median(counts)]


def evenly(values: Integers, most: int) -> Integers:
    """Up to `most` of the values, taken evenly from the first to the last."""
    return values[np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(int)]


def group_objects(images: Integers, poses: Poses) -> Integers:
    """Groups from 0 up, for objects on these images: the images themselves, or else strips of neighbours."""
    _, first, groups = np.unique(images, return_index=True, return_inverse=True)
    if len(first) >= _ENOUGH_PICTURES:
        return np.argsort(np.argsort(first))[groups]
    # An object that was digitised again, on a copy of its image, is still one object.
    places = np.column_stack([groups, np.round(poses.centres[:, ::-1] / np.median(poses.sizes))])
    ranks = np.unique(places, axis=0, return_inverse=True)[1]
    if not ranks.any():
        ranks = np.arange(len(ranks))
    return ranks * min(ranks.max() + 1, _MOST_GROUPS) // (ranks.max() + 1)
