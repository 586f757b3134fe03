"""Searching the training images for hard negatives: the wrong poses that the template falls for."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..appearance.pyramid import Pyramid
from ..arrays import Flags, Floats, Integers
from ..geometry import Frames
from ..progress import Progress
from ..search.propose.grids import PoseGrid, PoseGrids
from ..search.propose.template import Template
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
_MINED_IN_CLUTTER = 64
_MINED_A_FURTHER_OBJECT = 100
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
    frames : Frames
    vectors : (N, D) float32 array
    """

    pictures: Integers
    groups: Integers
    objects: Integers
    frames: Frames
    vectors: Floats

    @classmethod
    def join(cls, several: list["Windows"]) -> Self:
        pictures, groups, objects, vectors = (
            np.concatenate([getattr(each, name) for each in several])
            for name in ("pictures", "groups", "objects", "vectors")
        )
        return cls(pictures, groups, objects, Frames.join(each.frames for each in several), vectors)

    def __getitem__(self, which: Any) -> Self:
        numbers = self.pictures[which], self.groups[which], self.objects[which]
        return type(self)(*numbers, self.frames[which], self.vectors[which])

    @property
    def is_object(self) -> Flags:
        return self.objects >= 0


@dataclass(frozen=True, eq=False)
class Miner:
    """What searches the training images."""

    template: Template
    descriptor: WindowDescriptor
    extent: Extent
    gallery: Gallery
    examples: Examples

    def pyramid(self, picture: int) -> Pyramid:
        return self.gallery[picture] if picture >= 0 else clutter(-1 - picture, self.gallery.mix)

    def mine(self, poses: PoseGrid, grids: PoseGrids, progress: Progress) -> Windows:
        """The objects, slightly moved, and the wrong ones among the `poses` on their pictures and in clutter."""
        rng = np.random.default_rng(0)
        examples = self.examples
        pictures = examples.some_pictures(_PICTURES)
        without = evenly(np.setdiff1d(np.arange(len(self.gallery.pictures)), examples.pictures), _MINED_PICTURES // 4)
        mined = {*evenly(pictures, _MINED_PICTURES), *without}
        copies = int(np.clip(_POSITIVES // np.isin(examples.pictures, pictures).sum(), 1, _MOST_COPIES))
        found = []
        for done, picture in enumerate([*pictures, *without]):
            progress("Searching the training images", done, len(pictures) + len(without))
            pyramid = self.gallery[picture]
            here = examples.on(picture)
            others = reversed_poses(here.frames[:1])[: 5 if picture in mined else 1] if here else here.frames
            if picture in mined:
                count = min(_MINED + _MINED_A_FURTHER_OBJECT * max(here.count - 1, 0), _MOST_NEGATIVES // len(mined))
                others = Frames.join([self._search(pyramid, here, poses._replace(fewest=count), rng), others])
            wrong = here.is_wrong(others, self.extent.samples)
            wrong &= ~is_in_boxes(others, self.gallery.pictures[picture].other_views)
            some = here[:_MOST_OBJECTS]
            right = jittered(some.frames, copies, _JITTER, rng)
            found.append(self._windows(picture, pyramid, right, np.repeat(some.objects, copies), others[wrong]))
        return Windows.join([self._without_unlabelled(Windows.join(found)), *self._in_clutter(grids.possible)])

    def _search(self, pyramid: Pyramid, here: Examples, poses: PoseGrid, rng: np.random.Generator) -> Frames:
        centre = here.frames.centres[0] if here else pyramid.bounds.mean(axis=0)
        # As much of a huge image as is worth mining.
        area = np.clip(centre + 40 * np.median(poses.sizes) * np.array([[-1], [1]]), *pyramid.bounds)
        proposals = self.template.propose(pyramid, area, poses)[: poses.fewest]
        return Frames.join([proposals, scattered(pyramid, here.frames, _SCATTERED, rng)]) if here else proposals

    def _in_clutter(self, poses: PoseGrid) -> list[Windows]:
        poses = poses._replace(sizes=(OBJECT_SIZE,), fewest=_MINED_IN_CLUTTER)
        found = []
        for picture in range(-CLUTTER_PICTURES, 0):
            pyramid = self.pyramid(picture)
            wrong = self.template.propose(pyramid, pyramid.bounds, poses)[:_MINED_IN_CLUTTER]
            found.append(self._windows(picture, pyramid, wrong[:0], np.empty(0, np.intp), wrong))
        return found

    def _windows(self, picture: int, pyramid: Pyramid, right: Frames, objects: Integers, wrong: Frames) -> Windows:
        frames = Frames.join([right, wrong])
        if here := self.examples.on(picture):
            groups = here.groups[np.linalg.norm(frames.centres[:, None] - here.frames.centres, axis=-1).argmin(axis=1)]
        else:
            quarters = (frames.centres > pyramid.bounds.mean(axis=0)) @ (2, 1)
            groups = -1 - quarters - 4 * (picture + CLUTTER_PICTURES)
        objects = np.append(objects, np.full(len(wrong), -1))
        return Windows(
            np.full(len(frames), picture), groups, objects, frames, self.descriptor.describe(pyramid, frames)
        )

    def _without_unlabelled(self, windows: Windows) -> Windows:
        """Without the wrong poses on objects that nobody labelled, and those in which an object looks the same."""
        likeness = _likeness(
            replace(windows, vectors=windows.vectors - windows.vectors[~windows.is_object].mean(axis=0))
        )
        labelled_otherwise = np.zeros(len(likeness), bool)
        apart = np.zeros(len(likeness), bool)
        pictures = [
            np.flatnonzero((windows.pictures == each) & ~windows.is_object) for each in np.unique(windows.pictures)
        ]
        for rows in filter(len, pictures):
            frames = windows.frames[rows]
            picture = windows.pictures[rows[0]]
            objects = self.examples.on(picture).frames
            labelled_otherwise[rows] = is_in_boxes(frames, self.gallery.pictures[picture].other_classes)
            apart[rows] = (np.linalg.norm(frames.centres[:, None] - objects.centres, axis=-1) > objects.sizes).all(
                axis=1
            )
        # What is only as alike as the objects of another class can be is more probably one of those.
        bar = np.quantile(np.append(likeness[labelled_otherwise], 0), 0.98)
        alike = ~labelled_otherwise & (likeness > np.maximum(np.where(apart, _UNLABELLED, _SAME_TURNED), bar))
        kept = np.ones(len(likeness), bool)
        for rows in pictures:
            if alike[rows].any():
                kept[rows] = is_wrong(windows.frames[rows], windows.frames[rows[alike[rows]]], self.extent.samples)
        return windows[kept]


def _likeness(centred: Windows) -> Floats:
    """(N,) how well each window matches the objects of the other groups: 1 is as well as a labelled one."""
    vectors = centred.vectors
    total = vectors[centred.is_object].sum(axis=0)
    cosines = np.empty(len(vectors))
    for group in np.unique(centred.groups):
        own = centred.groups == group
        mean = total - vectors[own & centred.is_object].sum(axis=0)
        cosines[own] = vectors[own] @ mean / (np.linalg.norm(mean) + 1e-12)
    cosines /= np.sqrt(np.vecdot(vectors, vectors)) + 1e-12
    return cosines / max(np.median(cosines[centred.is_object]), 1e-9)
