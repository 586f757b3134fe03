"""Whether an object is its own mirror image, as a face is, or is the same at every angle, as a cell is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Flags, Floats, Integers
from ..curves import curve_slices, nearest_points, smoothed
from ..geometry import Poses, fit_transform
from ..labels import Landmarks
from ..search.verify import WindowDescriptor
from ..shape.alignment import Alignment
from ..shape.symmetry import Symmetry, pairings_by_shape, pairs_by_name, partners_under, symmetry_of
from .examples import Examples, evenly, scattered
from .gallery import Gallery

# How similar to the examples their mirror images must be. Paired landmarks are already some evidence.
_SIMILARITY_WITH_PAIRS = 0.75
_SIMILARITY_ALONE = 0.88
# The mean of a few animals may be this far from symmetric, since they can all bend the same way.
_MOST_MISFIT = 0.22
# For isotropy: the least similarity at a random angle, as a share of that at the best angle.
_SIMILARITY_TURNED = 0.33
# The best of several angles gains about this much similarity by chance.
_GAIN_BY_CHANCE = 0.12
_TURNS = Poses.turned(np.linspace(0, 2 * np.pi, 16, endpoint=False))


class Whitener:
    """Describes poses, whitened by the covariance of wrong poses, so that a dot product compares two objects."""

    def __init__(self, descriptor: WindowDescriptor, gallery: Gallery, examples: Examples) -> None:
        self._descriptor = descriptor
        self._gallery = gallery
        rng = np.random.default_rng(0)
        images = examples.some_images(most=40)
        count = max(10, 50 // len(images))
        wrong_poses = {index: scattered(gallery[index], examples.on(index).poses, count, rng) for index in images}
        wrong = np.concatenate([descriptor.describe(gallery[index], poses) for index, poses in wrong_poses.items()])
        self._mean = wrong.mean(axis=0)
        centred = wrong - self._mean
        variances, mixes = np.linalg.eigh(centred @ centred.T)
        variances = np.maximum(variances, 1e-3 * variances.mean() + 1e-12)
        self._directions = mixes.T @ centred / np.sqrt(variances)[:, None]
        self._damping = 1 - 1 / np.sqrt(1 + variances / variances.mean())
        self.wrong = self._whiten(wrong[::4])  # (M, D) a sample of the wrong poses

    def describe(self, image: int, poses: Poses) -> Floats:
        """(N, D) unit vectors."""
        return self._whiten(self._descriptor.describe(self._gallery[image], poses))

    def _whiten(self, vectors: Floats) -> Floats:
        centred = vectors - self._mean
        white = centred - (centred @ self._directions.T * self._damping) @ self._directions
        return white / (np.linalg.norm(white, axis=1, keepdims=True) + 1e-12)


def find_symmetry(
    landmarks: Landmarks, alignment: Alignment, descriptor: WindowDescriptor, gallery: Gallery, examples: Examples
) -> Symmetry | None:
    """The left-right pairs that are declared or named, or else a symmetry of the shape that the appearance shares."""
    mean = alignment.mean
    if pairs := landmarks.pairs or pairs_by_name(landmarks.names):
        partners = _partners(pairs, landmarks, alignment)
        # Pairs on an object seen from the side, such as a walking mouse's paws, are no symmetry of the image.
        if partners is not None and _lies_apart(mean, partners):
            symmetry = _sliding_symmetry(alignment, landmarks, partners)
            if symmetry.misfit < _MOST_MISFIT:
                return symmetry
    mirrored = examples.poses.mirrored
    # If a quarter were labelled as mirror images, the object has a handedness.
    if mirrored.sum() >= 2 and mirrored.mean() >= 0.25:
        return None
    possible = [_sliding_symmetry(alignment, landmarks, partners) for partners in pairings_by_shape(mean, landmarks)]
    for symmetry in sorted((each for each in possible if each.misfit < _MOST_MISFIT), key=lambda each: each.misfit)[:4]:
        # The points of any arch form pairs, so only landmarks count.
        paired = (symmetry.partners != np.arange(len(mean)))[: len(landmarks)].any() and len(mean) > 2
        needed = _SIMILARITY_WITH_PAIRS if paired else _SIMILARITY_ALONE
        if _appears_symmetric(symmetry, needed, descriptor, gallery, examples):
            return symmetry
    return None


def box_symmetry(
    corners: Floats, descriptor: WindowDescriptor, gallery: Gallery, examples: Examples
) -> Symmetry | None:
    """The left-right symmetry of a box, if the objects in it share it."""
    symmetry = box_reflection(corners)
    return symmetry if _appears_symmetric(symmetry, _SIMILARITY_ALONE, descriptor, gallery, examples) else None


def box_reflection(corners: Floats) -> Symmetry:
    return symmetry_of(corners, np.ones(4), np.array([1, 0, 3, 2]))


def is_isotropic(corners: Floats, descriptor: WindowDescriptor, gallery: Gallery, examples: Examples) -> bool:
    """Whether the objects in some upright boxes are the same at every angle, as cells are."""
    sides = np.ptp(corners, axis=0)
    if sides.max() > 1.3 * sides.min():
        return False
    descriptors, others = _describe(_TURNS, descriptor, gallery, examples)
    # The best angle between two examples matters little only if neither has a direction.
    similarity = (descriptors[0] @ descriptors.mT)[:, others]
    usual = similarity.mean()
    best = similarity.max(axis=0).mean()
    return bool(usual > _SIMILARITY_TURNED * best and best - usual < _GAIN_BY_CHANCE)


def _partners(pairs: Sequence[tuple[str, str]], landmarks: Landmarks, alignment: Alignment) -> Integers | None:
    """The partner of each landmark by name, and of each semilandmark by position. None unless all are mutual."""
    named = len(landmarks)
    partners = np.arange(len(alignment.mean))
    for pair in pairs:
        left, right = map(landmarks.names.index, pair)
        partners[[left, right]] = right, left
    if landmarks.curves:
        reflection = symmetry_of(alignment.mean[:named], alignment.weights[:named], partners[:named]).reflection
        partners[named:] = partners_under(reflection, alignment.mean, landmarks)[0, named:]
    return partners if (partners[partners] == np.arange(len(partners))).all() else None


def _sliding_symmetry(alignment: Alignment, landmarks: Landmarks, partners: Integers) -> Symmetry:
    """The symmetry with these partners. Points may slide along an outline, since it need not start on the axis."""
    mean = alignment.mean
    symmetry = symmetry_of(mean, alignment.weights, partners)
    outlines = [own for curve, own in curve_slices(landmarks).items() if curve.closed]
    targets = mean[partners]
    for _ in range(10 if outlines else 0):
        for own in outlines:
            line = smoothed(mean[partners[own]], closed=True)
            targets[own] = nearest_points(symmetry.reflection.place(mean[own])[0], line, closed=True)
        reflection = fit_transform("isometry", mean, targets, alignment.weights, mirrored=True)
        symmetry = replace(symmetry, reflection=Poses.of(reflection[None]))
    return symmetry


def _lies_apart(mean: Floats, partners: Integers) -> bool:
    """Whether left and right lie to either side of the body, and not one behind the other."""
    gaps = np.linalg.norm(mean - mean[partners], axis=1)
    return bool(gaps.max() > 2 * _MOST_MISFIT)


def _appears_symmetric(
    symmetry: Symmetry, needed: float, descriptor: WindowDescriptor, gallery: Gallery, examples: Examples
) -> bool:
    """Whether examples resemble each other's mirror images, by the share `needed` of how they resemble each other."""
    (plain, flipped), others = _describe(Poses.join([_TURNS[0], symmetry.reflection]), descriptor, gallery, examples)
    # A fish's back resembles its belly, but every fish differs from its mirror image in the same direction.
    sides = (plain - flipped) / (np.linalg.norm(plain - flipped, axis=1, keepdims=True) + 1e-12)
    one_sided = (sides @ sides.T)[others].mean() > 0.25
    return not one_sided and bool((plain @ flipped.T)[others].mean() > needed * (plain @ plain.T)[others].mean())


def _describe(moves: Poses, descriptor: WindowDescriptor, gallery: Gallery, examples: Examples) -> tuple[Floats, Flags]:
    """(M, N, D) whitened descriptors of some examples after each move, and which (N, N) pairs are independent."""
    whitener = Whitener(descriptor, gallery, examples)
    chosen = evenly(np.arange(len(examples)), 40)
    descriptors = [whitener.describe(examples.images[at], examples.poses[at].then(moves)) for at in chosen]
    return np.stack(descriptors, axis=1), examples.groups[chosen, None] != examples.groups[chosen]
