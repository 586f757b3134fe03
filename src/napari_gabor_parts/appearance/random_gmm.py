"""The randomized mixture (Riabchenko and Kamarainen, Section 4.3): several a part, each of a few filters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from ..arrays import Floats, Integers
from ..mixture import Mixture, Vectors, fit_gaussian
from .features import Descriptor
from .mixture_parts import MixtureParts, PartResponses, part_responses, surroundings_field
from .samples import PartSamples

# The paper's N, K, T, B and P1.
FOLDS = 4
FILTERS = 9
TRIALS = 50
BEST_SETS = 5
RETAINED = 0.4


@dataclass(frozen=True, eq=False)
class RandomGmmParts:
    """B mixtures for each of P parts.

    Attributes
    ----------
    members : tuple of MixtureParts
    thresholds : (B, P) float32 array
        Each member's score that `RETAINED` of the part's surroundings exceed. Fixed in training, so that a
        score does not depend on what else is in view.
    offsets : (P,) float32 array
        Make the fused score average zero in the surroundings.
    """

    kind: ClassVar[str] = "random-gmm"
    members: tuple[MixtureParts, ...]
    thresholds: Floats
    offsets: Floats

    @classmethod
    def of(cls, members: Sequence[MixtureParts], around: Floats) -> Self:
        """Join the members, given the parts' `surroundings_field`."""
        maps = np.array([member.log_ratios(around) for member in members])
        thresholds = np.quantile(maps, 1 - RETAINED, axis=(2, 3)).astype(np.float32)
        return cls(tuple(members), thresholds, -fuse(maps, thresholds).mean(axis=(1, 2)))

    def score(self, descriptor: Descriptor, field: Floats) -> Floats:
        """(N, rows, cols) fused log ratios in a field of N windows, which take the P parts in turn."""
        turns = field.shape[3] // len(self.offsets)
        maps = np.array([member.score(descriptor, field) for member in self.members])
        return fuse(maps, np.tile(self.thresholds, turns)) + np.tile(self.offsets, turns)[:, None, None]

    def only(self, part: int) -> Self:
        """The model of one part."""
        members = tuple(member.only(part) for member in self.members)
        return type(self)(members, self.thresholds[:, [part]], self.offsets[[part]])


def fuse(maps: Floats, thresholds: Floats) -> Floats:
    """Threshold (B, N, rows, cols) log likelihood maps at (B, N) values, and multiply them (Alg. 3, steps 2-3).

    Returns the (N, rows, cols) log of the product over that of the thresholds. Where any map falls short the
    paper's product is zero; here it is the least that any other point can have, since the search adds logarithms
    and must outlive a hidden part.
    """
    excess = maps - thresholds[..., None, None]
    return excess.sum(axis=0) * (excess >= 0).all(axis=0)


def fit_random_gmm_parts(
    samples: PartSamples, folds: Sequence[Integers], descriptor: Descriptor, copies: int
) -> list[RandomGmmParts]:
    """Alg. 2: the model of all the samples, then one for each fold with that fold's samples left out.

    A fold's own samples have no say in which filters its model gets.
    """
    parts = part_responses(samples, descriptor, copies)
    around = surroundings_field(samples)
    sets = draw_filter_sets(len(parts[0].planes), np.random.default_rng(0))
    merged = [np.concatenate(folds[first::FOLDS]) for first in range(min(FOLDS, len(folds)))]
    misses = np.array([validate_filter_sets(part, sets, merged) for part in parts])
    models = []
    for fold in (np.empty(0, np.intp), *folds):
        ranked = np.delete(misses, fold, axis=2).sum(axis=2).argsort(axis=1, kind="stable")
        members = [
            MixtureParts.stack([part.fit(each, fold) for part, each in zip(parts, sets[chosen], strict=True)], around)
            for chosen in ranked.T[:BEST_SETS]
        ]
        models.append(RandomGmmParts.of(members, around))
    return models


def draw_filter_sets(count: int, rng: np.random.Generator) -> Integers:
    """(T, K) different random sets of a bank's `count` filters; fewer, or smaller, if the bank is small."""
    shuffled = rng.permuted(np.tile(np.arange(count), (TRIALS, 1)), axis=1)
    return np.unique(np.sort(shuffled[:, :FILTERS]), axis=0)


def validate_filter_sets(part: PartResponses, sets: Integers, folds: Sequence[Integers]) -> Floats:
    """(T, E) how badly each set of filters finds each sample, when trained without the sample's fold.

    That is the log of the sample's rank among the part's surroundings; zero for a sample that was not tested.
    A trial fits one Gaussian, since that of the whole bank then holds every set's, ready to be cut out.
    """
    misses = np.zeros((len(sets), len(part.samples)))
    bank = np.arange(len(part.planes))
    around = part.surroundings(bank)
    for fold in folds:
        tested = fold[part.known[fold]]
        left = part.without(fold)
        if len(tested) and len(left):
            gaussian = fit_gaussian(left, **part.shrinkage(bank, len(left)))
            seen = np.concatenate([part.samples[tested], part.around]).T[sets]
            scores = _distances(around, sets, seen) - _distances(gaussian, sets, seen)
            own, rivals = np.split(scores, [len(tested)], axis=1)
            misses[:, tested] = np.log1p((rivals[:, None] >= own[..., None]).sum(axis=2))
    return misses


def _distances(gaussian: Mixture, sets: Integers, seen: Vectors) -> Floats:
    """(T, Q) squared Mahalanobis distances of (T, K, Q) responses, under the marginal of each set."""
    covariances = gaussian.covariances[0, sets[:, :, None], sets[:, None]]
    marginals = Mixture(np.ones(len(sets)) / len(sets), gaussian.means[0, sets], covariances)
    white = marginals.whitening @ (seen - marginals.means[..., None])
    return np.vecdot(white.mT, white.mT).real
