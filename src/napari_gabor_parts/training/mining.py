"""Hard negative mining: the wrong poses that the template proposes, in the training images and in synthetic clutter."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from PIL import Image, ImageDraw

from ..appearance.pyramid import Pyramid
from ..arrays import Flags, Floats, Integers
from ..geometry import NO_POSES, Poses
from ..progress import Progress
from ..search.grids import PoseGrid, Turn
from ..search.propose import Template
from ..search.suppress import is_wrong, overlapping, suppress
from ..search.verify import WindowDescriptor
from ..shape.extent import Extent
from .examples import Examples, evenly, is_in_boxes, jittered, reversed_poses, scattered
from .gallery import Gallery

_MINED_IMAGES = 80
_MINED = 40
_MINED_PER_FURTHER_OBJECT = 100
_MOST_NEGATIVES = 9000
# A wrong pose this similar to the objects is an unlabelled one or, if it lies on an object, a symmetry of it.
_UNLABELLED = 0.65
_SAME_TURNED = 0.8


CLUTTER_IMAGES = 2

# The first image is covered with small leaves. The second has a few larger ones on a plain ground.
_SIDES = 192, 400
_LEAVES = 600, 130
_SMALLEST_RADII = 4.0, 11.0


@dataclass(frozen=True, eq=False)
class Windows:
    """N right and wrong poses in the training images, with their descriptors."""

    images: Integers  # (N,) indices, counted from -1 downwards for the images of clutter
    groups: Integers  # (N,) that of the nearest example, or a negative one for each quarter of an image with none
    objects: Integers  # (N,) the labelled object in that pose, or -1
    poses: Poses
    vectors: Floats  # (N, D) float32

    @classmethod
    def join(cls, several: list["Windows"]) -> Self:
        images, groups, objects, vectors = (
            np.concatenate([getattr(each, name) for each in several])
            for name in ("images", "groups", "objects", "vectors")
        )
        return cls(images, groups, objects, Poses.join(each.poses for each in several), vectors)

    def __getitem__(self, which: Any) -> Self:
        numbers = self.images[which], self.groups[which], self.objects[which]
        return type(self)(*numbers, self.poses[which], self.vectors[which])

    @property
    def is_object(self) -> Flags:
        return self.objects >= 0

    def object_descriptors(self) -> dict[int, Floats]:
        """Each labelled object's descriptor, less the mean descriptor of the wrong poses."""
        rows = np.flatnonzero(self.is_object)
        numbers, first = np.unique(self.objects[rows], return_index=True)
        centred = self.vectors[rows[first]] - mean_of(self.vectors, ~self.is_object)
        return dict(zip(numbers.tolist(), centred, strict=True))


@dataclass(frozen=True, eq=False)
class Miner:
    """Searches the training images with the template."""

    template: Template
    descriptor: WindowDescriptor
    extent: Extent
    gallery: Gallery
    examples: Examples

    def pyramid(self, image: int) -> Pyramid:
        return self.gallery[image] if image >= 0 else self._clutter[-1 - image]

    @cached_property
    def _clutter(self) -> list[Pyramid]:
        return [clutter(image, self.gallery.mix) for image in range(CLUTTER_IMAGES)]

    def mine(self, grid: PoseGrid, widest: PoseGrid, progress: Progress) -> tuple[Windows, bool]:
        """The objects, slightly moved, and the wrong poses of the `grid` on their images and in clutter.

        The second result says whether most images show a mirror image of the object that was left unlabelled.
        """
        rng = np.random.default_rng(0)
        examples = self.examples
        images = examples.some_images(most=500)
        without = evenly(np.setdiff1d(np.arange(len(self.gallery.images)), examples.images), _MINED_IMAGES // 4)
        mined = {*evenly(images, _MINED_IMAGES), *without}
        copies = int(np.clip(240 // np.isin(examples.images, images).sum(), 1, 8))  # about 240 positives
        found = []
        mirror_images = []
        for done, image in enumerate([*images, *without]):
            progress("Searching the training images", done, len(images) + len(without))
            pyramid = self.gallery[image]
            here = examples.on(image)
            others = reversed_poses(here.poses[:1])[: 5 if image in mined else 1] if here else here.poses
            if image in mined:
                count = min(_MINED + _MINED_PER_FURTHER_OBJECT * max(here.count - 1, 0), _MOST_NEGATIVES // len(mined))
                others = Poses.join([self._search(pyramid, here, grid._replace(fewest=count), rng), others])
            wrong = here.is_wrong(others, self.extent.samples)
            wrong &= ~is_in_boxes(others, self.gallery.images[image].other_views)
            some = here[:40]  # enough of a crowded image
            right = jittered(some.poses, copies, amount=0.04, rng=rng)
            found.append(self._windows(image, pyramid, others[wrong], right, np.repeat(some.objects, copies)))
            if here and image in mined and not examples.poses.mirrored.any():
                mirror_images.append(self._mirror_images(image, pyramid, here, grid))
        found += self._in_clutter(widest)
        count = sum(len(each.poses) for each in found)
        windows = Windows.join(found + mirror_images)
        similarity = _similarity(windows)
        on_twin = self._is_on_twin(windows, similarity, np.arange(len(similarity)) >= count)
        has_twin = 2 * len(np.unique(windows.images[on_twin])) > len(mirror_images)
        # A twin is easily mistaken for the object in some unmirrored pose, so those poses stay as negatives.
        similarity[has_twin & on_twin & ~windows.poses.mirrored] = 0
        windows = windows[:count]
        unlabelled = self._is_unlabelled(windows, similarity[:count])
        return windows[~unlabelled] if unlabelled.any() else windows, has_twin

    def _mirror_images(self, image: int, pyramid: Pyramid, here: Examples, grid: PoseGrid) -> Windows:
        """The best few proposals for a mirror image, flipped about the object's own axis or about the image's."""
        angles = sorted({sign * turn.angle for turn in grid.turns for sign in (1, -1)})
        mirrored = grid._replace(turns=tuple(Turn(angle, True) for angle in angles), fewest=4)
        return self._windows(image, pyramid, self._propose(pyramid, here, mirrored))

    def _propose(self, pyramid: Pyramid, here: Examples, grid: PoseGrid) -> Poses:
        centre = here.poses.centres[0] if here else pyramid.bounds.mean(axis=0)
        # In a huge image, only the area around the first object is mined.
        area = np.clip(centre + 40 * np.median(grid.sizes) * np.array([[-1], [1]]), *pyramid.bounds)
        return self.template.propose(pyramid, area, grid)[: grid.fewest]

    def _search(self, pyramid: Pyramid, here: Examples, grid: PoseGrid, rng: np.random.Generator) -> Poses:
        proposals = self._propose(pyramid, here, grid)
        return Poses.join([proposals, scattered(pyramid, here.poses, count=30, rng=rng)]) if here else proposals

    def _in_clutter(self, grid: PoseGrid) -> list[Windows]:
        grid = grid._replace(sizes=(20.0,), fewest=_MINED)  # a size in pixels that suits the leaves
        found = []
        for image in range(-CLUTTER_IMAGES, 0):
            pyramid = self.pyramid(image)
            wrong = self.template.propose(pyramid, pyramid.bounds, grid)[:_MINED]
            found.append(self._windows(image, pyramid, wrong))
        return found

    def _windows(
        self, image: int, pyramid: Pyramid, wrong: Poses, right: Poses = NO_POSES, objects: Any = ()
    ) -> Windows:
        poses = Poses.join([right, wrong])
        if here := self.examples.on(image):
            groups = here.groups[np.linalg.norm(poses.centres[:, None] - here.poses.centres, axis=-1).argmin(axis=1)]
        else:
            quarters = (poses.centres > pyramid.bounds.mean(axis=0)) @ (2, 1)
            groups = -1 - quarters - 4 * (image + CLUTTER_IMAGES)
        objects = np.array([*objects, *[-1] * len(wrong)], np.intp)
        vectors = np.ascontiguousarray(self.descriptor.describe(pyramid, poses))
        return Windows(np.full(len(poses), image), groups, objects, poses, vectors)

    def _is_on_twin(self, windows: Windows, similarity: Floats, is_mirror_image: Flags) -> Flags:
        """Which wrong poses lie on a twin: something beside the objects that matches best when mirrored."""
        on_twin = np.zeros(len(similarity), bool)
        mirrored = windows.poses.mirrored & (similarity > _UNLABELLED)
        for image in np.unique(windows.images[mirrored & is_mirror_image]):
            rows = np.flatnonzero(windows.images == image)
            rows = rows[np.lexsort((-similarity[rows], ~windows.is_object[rows]))]
            ellipses = windows.poses[rows].then(self.extent.ellipse)
            leading = suppress(ellipses, -np.arange(len(rows), dtype=float))
            twins = leading[mirrored[rows[leading]]]
            better, worse = overlapping(ellipses).T
            on_twin[rows[np.append(twins, worse[np.isin(better, twins)])]] = True
        return on_twin

    def _is_unlabelled(self, windows: Windows, similarity: Floats) -> Flags:
        """Which wrong poses lie on unlabelled objects, or are poses in which an object has the same appearance."""
        other_class = np.zeros(len(similarity), bool)
        apart = np.zeros(len(similarity), bool)
        wrong = ~windows.is_object & (windows.images >= 0)
        images = {at: np.flatnonzero(wrong & (windows.images == at)) for at in np.unique(windows.images[wrong])}
        for image, rows in images.items():
            poses = windows.poses[rows]
            objects = self.examples.on(image).poses
            distances = np.linalg.norm(poses.centres[:, None] - objects.centres, axis=-1)
            apart[rows] = (distances > objects.sizes).all(axis=1)
            other_class[rows] = is_in_boxes(poses, self.gallery.images[image].other_classes)
        # A pose no more similar than the objects of other classes is probably one of those.
        least = np.quantile(np.append(similarity[other_class], 0), 0.98)
        similar = ~other_class & (similarity > np.maximum(np.where(apart, _UNLABELLED, _SAME_TURNED), least))
        unlabelled = np.zeros(len(similarity), bool)
        for rows in images.values():
            if similar[rows].any():
                poses = windows.poses[rows]
                unlabelled[rows] = ~is_wrong(poses, poses[similar[rows]], self.extent.samples)
        return unlabelled


def mean_of(vectors: Floats, chosen: Flags) -> Floats:
    """The mean of the chosen rows, without copying them."""
    return chosen.astype(np.float32) @ vectors / np.float32(max(chosen.sum(), 1))


def _similarity(windows: Windows) -> Floats:
    """(N,) the cosine of each window with the mean object of the other groups, relative to the median object."""
    background = mean_of(windows.vectors, ~windows.is_object & (windows.images >= 0))
    objects = windows.vectors[windows.is_object] - background
    total = objects.sum(axis=0)
    cosines = np.empty(len(windows.groups))
    for group in np.unique(windows.groups):
        own = windows.groups == group
        centred = windows.vectors[own] - background
        mean = total - objects[own[windows.is_object]].sum(axis=0)
        cosines[own] = centred @ mean / (np.sqrt(np.vecdot(centred, centred) * (mean @ mean)) + 1e-12)
    return cosines / max(np.median(cosines[windows.is_object]), 1e-9)


def clutter(image: int, mix: Floats) -> Pyramid:
    """A grey image without objects, under the (K, C) `mix`: for objects seen only on a clean background.

    It follows the dead-leaves model: overlapping opaque shapes of all sizes give about as many edges, corners and blobs
    as natural scenes have.
    """
    rng = np.random.default_rng(image)
    shades = 0.15 + rng.random(_LEAVES[image])
    shades[0] = shades.mean()
    return Pyramid.build(np.outer(mix.sum(axis=1), shades).astype(np.float32).take(_leaves(image), axis=1))


@cache
def _leaves(image: int) -> Integers:
    """Which leaf lies on top at each pixel."""
    rng = np.random.default_rng(image)
    count = _LEAVES[image]
    # This power law makes the image scale-invariant.
    radii = rng.uniform(80.0**-2, _SMALLEST_RADII[image] ** -2, (count, 1)) ** -0.5
    around = np.sort(rng.uniform(0, 2 * np.pi, (count, 12)))
    outlines = np.cos(around) + 1j * np.sin(around) * rng.uniform(0.2, 1, (count, 1))
    outlines *= 1.5 * radii * np.exp(2j * np.pi * rng.random((count, 1)))
    outlines += _SIDES[image] * rng.random((count, 2)).view(complex)
    canvas = Image.new("I", (_SIDES[image], _SIDES[image]))
    pen = ImageDraw.Draw(canvas)
    for leaf, outline in enumerate(outlines.view(float).tolist()):
        pen.polygon(outline, fill=leaf)
    return np.asarray(canvas, np.intp)
