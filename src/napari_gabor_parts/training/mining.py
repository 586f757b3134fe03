"""Searching the training images for hard negatives: the wrong poses that the template falls for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..appearance.pyramid import Pyramid
from ..arrays import Flags, Floats, Integers
from ..geometry import Poses
from ..progress import Progress
from ..search.propose.grids import PoseGrid, Turn
from ..search.propose.template import Template
from ..search.suppress import overlapping, suppress
from ..search.verify.descriptor import WindowDescriptor
from ..shape.extent import Extent
from .clutter import OBJECT_SIZE, clutter
from .clutter import PICTURES as CLUTTER_PICTURES
from .examples import Examples, evenly
from .gallery import Gallery
from .poses import is_in_boxes, is_wrong, jittered, reversed_poses, scattered

_PICTURES = 500
_MINED_PICTURES = 80
_MOST_OBJECTS = 40
_POSITIVES = 240
_MOST_COPIES = 8
_JITTER = 0.04
_SCATTERED = 30
_MINED = 40
_MINED_A_FURTHER_OBJECT = 100
_MIRROR_IMAGES = 4
_MOST_NEGATIVES = 9000
# A pose this like the objects is one that was not labelled or, on one that was, looks the same when turned.
_UNLABELLED = 0.65
_SAME_TURNED = 0.8


@dataclass(frozen=True, eq=False)
class Windows:
    """N poses and their descriptions.

    Attributes
    ----------
    pictures : (N,) int array
        Counted from -1 downwards for the pictures of clutter.
    groups : (N,) int array
        That of the nearest example, or a negative one for each quarter of a picture with none.
    objects : (N,) int array
        The labelled object in that pose, or -1.
    poses : Poses
    vectors : (N, D) float32 array
    """

    pictures: Integers
    groups: Integers
    objects: Integers
    poses: Poses
    vectors: Floats

    @classmethod
    def join(cls, several: list["Windows"]) -> Self:
        pictures, groups, objects, vectors = (
            np.concatenate([getattr(each, name) for each in several])
            for name in ("pictures", "groups", "objects", "vectors")
        )
        return cls(pictures, groups, objects, Poses.join(each.poses for each in several), vectors)

    def __getitem__(self, which: Any) -> Self:
        numbers = self.pictures[which], self.groups[which], self.objects[which]
        return type(self)(*numbers, self.poses[which], self.vectors[which])

    @property
    def is_object(self) -> Flags:
        return self.objects >= 0

    def looks_of_objects(self) -> dict[int, Floats]:
        """How each labelled object's own description differs from that of the mean wrong pose."""
        rows = np.flatnonzero(self.is_object)
        numbers, first = np.unique(self.objects[rows], return_index=True)
        return dict(
            zip(numbers.tolist(), self.vectors[rows[first]] - mean_of(self.vectors, ~self.is_object), strict=True)
        )


@dataclass(frozen=True, eq=False)
class Miner:
    """What searches the training images."""

    template: Template
    descriptor: WindowDescriptor
    extent: Extent
    gallery: Gallery
    examples: Examples

    def pyramid(self, picture: int) -> Pyramid:
        return self.gallery[picture] if picture >= 0 else self._clutter[-1 - picture]

    @cached_property
    def _clutter(self) -> list[Pyramid]:
        return [clutter(picture, self.gallery.mix) for picture in range(CLUTTER_PICTURES)]

    def mine(self, grid: PoseGrid, widest: PoseGrid, progress: Progress) -> tuple[Windows, bool]:
        """The objects, slightly moved, and the wrong poses of the `grid` on their images and in clutter.

        The second result says whether most images show a mirror image of the object that was left unlabelled.
        """
        rng = np.random.default_rng(0)
        examples = self.examples
        pictures = examples.some_pictures(_PICTURES)
        without = evenly(np.setdiff1d(np.arange(len(self.gallery.pictures)), examples.pictures), _MINED_PICTURES // 4)
        mined = {*evenly(pictures, _MINED_PICTURES), *without}
        copies = int(np.clip(_POSITIVES // np.isin(examples.pictures, pictures).sum(), 1, _MOST_COPIES))
        found = []
        mirror_images = []
        for done, picture in enumerate([*pictures, *without]):
            progress("Searching the training images", done, len(pictures) + len(without))
            pyramid = self.gallery[picture]
            here = examples.on(picture)
            others = reversed_poses(here.poses[:1])[: 5 if picture in mined else 1] if here else here.poses
            if picture in mined:
                count = min(_MINED + _MINED_A_FURTHER_OBJECT * max(here.count - 1, 0), _MOST_NEGATIVES // len(mined))
                others = Poses.join([self._search(pyramid, here, grid._replace(fewest=count), rng), others])
            wrong = here.is_wrong(others, self.extent.samples)
            wrong &= ~is_in_boxes(others, self.gallery.pictures[picture].other_views)
            some = here[:_MOST_OBJECTS]
            right = jittered(some.poses, copies, _JITTER, rng)
            found.append(self._windows(picture, pyramid, right, np.repeat(some.objects, copies), others[wrong]))
            if here and picture in mined and not examples.poses.mirrored.any():
                mirror_images.append(self._mirror_images(picture, pyramid, here, grid))
        found += self._in_clutter(widest)
        count = sum(len(each.poses) for each in found)
        windows = Windows.join(found + mirror_images)
        likeness = _likeness(windows)
        on_twin = self._is_on_twin(windows, likeness, np.arange(len(likeness)) >= count)
        has_twin = 2 * len(np.unique(windows.pictures[on_twin])) > len(mirror_images)
        # A twin is easily taken for the object in some odd pose, so those poses are the best of negatives.
        likeness[has_twin & on_twin & ~windows.poses.mirrored] = 0
        windows = windows[:count]
        unlabelled = self._is_unlabelled(windows, likeness[:count])
        return windows[~unlabelled] if unlabelled.any() else windows, has_twin

    def _mirror_images(self, picture: int, pyramid: Pyramid, here: Examples, grid: PoseGrid) -> Windows:
        """The best few proposals for a mirror image, flipped about the object's own axis or about the image's."""
        angles = sorted({sign * turn.angle for turn in grid.turns for sign in (1, -1)})
        mirrored = grid._replace(turns=tuple(Turn(angle, True) for angle in angles), fewest=_MIRROR_IMAGES)
        proposals = self._propose(pyramid, here, mirrored)
        return self._windows(picture, pyramid, proposals[:0], np.empty(0, np.intp), proposals)

    def _propose(self, pyramid: Pyramid, here: Examples, grid: PoseGrid) -> Poses:
        centre = here.poses.centres[0] if here else pyramid.bounds.mean(axis=0)
        # As much of a huge image as is worth mining.
        area = np.clip(centre + 40 * np.median(grid.sizes) * np.array([[-1], [1]]), *pyramid.bounds)
        return self.template.propose(pyramid, area, grid)[: grid.fewest]

    def _search(self, pyramid: Pyramid, here: Examples, grid: PoseGrid, rng: np.random.Generator) -> Poses:
        proposals = self._propose(pyramid, here, grid)
        return Poses.join([proposals, scattered(pyramid, here.poses, _SCATTERED, rng)]) if here else proposals

    def _in_clutter(self, grid: PoseGrid) -> list[Windows]:
        grid = grid._replace(sizes=(OBJECT_SIZE,), fewest=_MINED)
        found = []
        for picture in range(-CLUTTER_PICTURES, 0):
            pyramid = self.pyramid(picture)
            wrong = self.template.propose(pyramid, pyramid.bounds, grid)[:_MINED]
            found.append(self._windows(picture, pyramid, wrong[:0], np.empty(0, np.intp), wrong))
        return found

    def _windows(self, picture: int, pyramid: Pyramid, right: Poses, objects: Integers, wrong: Poses) -> Windows:
        poses = Poses.join([right, wrong])
        if here := self.examples.on(picture):
            groups = here.groups[np.linalg.norm(poses.centres[:, None] - here.poses.centres, axis=-1).argmin(axis=1)]
        else:
            quarters = (poses.centres > pyramid.bounds.mean(axis=0)) @ (2, 1)
            groups = -1 - quarters - 4 * (picture + CLUTTER_PICTURES)
        objects = np.append(objects, np.full(len(wrong), -1))
        vectors = np.ascontiguousarray(self.descriptor.describe(pyramid, poses))
        return Windows(np.full(len(poses), picture), groups, objects, poses, vectors)

    def _is_on_twin(self, windows: Windows, likeness: Floats, is_mirror_image: Flags) -> Flags:
        """Which wrong poses lie on something beside the objects that looks most like one when it is mirrored."""
        on_twin = np.zeros(len(likeness), bool)
        mirrored = windows.poses.mirrored & (likeness > _UNLABELLED)
        for picture in np.unique(windows.pictures[mirrored & is_mirror_image]):
            rows = np.flatnonzero(windows.pictures == picture)
            rows = rows[np.lexsort((-likeness[rows], ~windows.is_object[rows]))]
            ellipses = windows.poses[rows].then(self.extent.ellipse)
            leading = suppress(ellipses, -np.arange(len(rows), dtype=float))
            twins = leading[mirrored[rows[leading]]]
            better, worse = overlapping(ellipses).T
            on_twin[rows[np.append(twins, worse[np.isin(better, twins)])]] = True
        return on_twin

    def _is_unlabelled(self, windows: Windows, likeness: Floats) -> Flags:
        """Which wrong poses are on objects that nobody labelled, or are ones in which an object looks the same."""
        other_class = np.zeros(len(likeness), bool)
        apart = np.zeros(len(likeness), bool)
        wrong = ~windows.is_object & (windows.pictures >= 0)
        pictures = {
            each: np.flatnonzero(wrong & (windows.pictures == each)) for each in np.unique(windows.pictures[wrong])
        }
        for picture, rows in pictures.items():
            poses = windows.poses[rows]
            objects = self.examples.on(picture).poses
            distances = np.linalg.norm(poses.centres[:, None] - objects.centres, axis=-1)
            apart[rows] = (distances > objects.sizes).all(axis=1)
            other_class[rows] = is_in_boxes(poses, self.gallery.pictures[picture].other_classes)
        # What is only as alike as the objects of another class can be is more probably one of those.
        least = np.quantile(np.append(likeness[other_class], 0), 0.98)
        alike = ~other_class & (likeness > np.maximum(np.where(apart, _UNLABELLED, _SAME_TURNED), least))
        unlabelled = np.zeros(len(likeness), bool)
        for rows in pictures.values():
            if alike[rows].any():
                poses = windows.poses[rows]
                unlabelled[rows] = ~is_wrong(poses, poses[alike[rows]], self.extent.samples)
        return unlabelled


def mean_of(vectors: Floats, chosen: Flags) -> Floats:
    """Of some rows, without copying them."""
    return chosen.astype(np.float32) @ vectors / np.float32(max(chosen.sum(), 1))


def _likeness(windows: Windows) -> Floats:
    """(N,) the cosine of each window with the objects of the other groups: 1 is as high as a labelled one's."""
    background = mean_of(windows.vectors, ~windows.is_object & (windows.pictures >= 0))
    objects = windows.vectors[windows.is_object] - background
    total = objects.sum(axis=0)
    cosines = np.empty(len(windows.groups))
    for group in np.unique(windows.groups):
        own = windows.groups == group
        centred = windows.vectors[own] - background
        mean = total - objects[own[windows.is_object]].sum(axis=0)
        cosines[own] = centred @ mean / (np.sqrt(np.vecdot(centred, centred) * (mean @ mean)) + 1e-12)
    return cosines / max(np.median(cosines[windows.is_object]), 1e-9)
