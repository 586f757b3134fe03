"""The papers' part models: one Gaussian mixture of a part's Gabor responses, or several of random filters each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ..arrays import Flags, Floats, Integers
from ..mixture import Mixture, Prior, Vectors, fit_gaussian, fit_mixture, refit_mixture
from .features import PLANES, Descriptor, PartSamples

# The share of all parts in the covariance of the surroundings of each.
_POOLED_SHARE = 0.3

# The paper's N, K, T, B and P1.
FOLDS = 4
FILTERS = 9
TRIALS = 50
BEST_SETS = 5
RETAINED = 0.4


class Densities(NamedTuple):
    """One part and its surroundings, as responses through the (R,) `planes` of a field."""

    planes: Integers
    part: Mixture
    around: Mixture


@dataclass(frozen=True, eq=False)
class MixtureParts:
    """The mixtures of P parts (Kamarainen et al., Section 2.1), laid out to be scored together in real arithmetic.

    A Gaussian's log density is `|whitening @ x - centres|^2` below its peak. The first one models the surroundings.
    """

    kind: ClassVar[str] = "gmm"
    planes: Integers  # (P, R) where in a field each part's magnitudes, or real and imaginary parts, lie
    whitening: Floats  # (P, 1 + C, R, R) float32
    centres: Floats  # (P, 1 + C, R) float32
    log_peaks: Floats  # (P, C), -inf past the last component; shifted so that the surroundings score 0 on average

    @classmethod
    def stack(cls, parts: Sequence[Densities], around: Floats) -> Self:
        """Lay out P parts, given their `surroundings_field`."""
        planes = np.array([part.planes for part in parts])
        shape = len(parts), 1 + max(len(densities.part.weights) for densities in parts), planes.shape[1]
        whitening = np.zeros((*shape, shape[2]), np.float32)
        centres = np.zeros(shape, np.float32)
        log_peaks = np.full((shape[0], shape[1] - 1), -np.inf, np.float32)
        for index, (_, part, surroundings) in enumerate(parts):
            matrices = math.sqrt(part.exponent) * np.concatenate([surroundings.whitening, part.whitening])
            means = np.concatenate([surroundings.means, part.means])
            whitening[index, : len(means)] = _as_real(matrices)
            centres[index, : len(means)] = np.einsum("cij,cj->ci", matrices, means).view(float)
            log_peaks[index, : len(part.weights)] = part.log_peaks
        raw = cls(planes, whitening, centres, log_peaks)
        return replace(raw, log_peaks=log_peaks - raw.score(None, around).mean(axis=(1, 2))[:, None])

    def score(self, descriptor: Descriptor | None, field: Floats) -> Floats:
        """(N, rows, cols) log ratios in a field of N windows, which take the P parts in turn."""
        count = len(self.planes)
        values = field.reshape(len(field), -1, count)
        out = np.empty(values.shape[1:], np.float32)
        step = max((1 << 18) // self.centres.size, 64)  # blocks that fit in the cache
        for start in range(0, len(out), step):
            responses = values[self.planes, start : start + step, np.arange(count)[:, None]]
            white = self.whitening @ responses[:, None]
            white -= self.centres[..., None]
            falls = np.einsum("pcrq,pcrq->cqp", white, white)
            out[start : start + step] = falls[0] + np.logaddexp.reduce(self.log_peaks.T[:, None] - falls[1:])
        return out.reshape(field.shape[1:]).transpose(2, 0, 1)

    def only(self, part: int) -> Self:
        """The model of one part."""
        return type(self)(self.planes[[part]], self.whitening[[part]], self.centres[[part]], self.log_peaks[[part]])


@dataclass(frozen=True, eq=False)
class PartResponses:
    """What one part learns from: flattened response matrices of D filters (Riabchenko and Kamarainen, Section 4.2)."""

    planes: Integers  # (D, 2) or (D, 1): where in a field each filter's complex response, or its magnitude, lies
    samples: Vectors  # (E, D)
    known: Flags  # (E,)
    copies: int  # the number of samples of each example
    around: Vectors  # (M, D) samples of the surroundings
    covariance: Vectors  # (D, D) of the surroundings
    _fitted: dict[bytes, Densities] = field(default_factory=dict)

    def prior(self, filters: Integers, samples: int) -> Prior:
        """The surroundings' covariance, widened because new examples vary more than blurred, aligned ones.

        It is worth 20 examples, and never less than the component's own `samples`.
        """
        return Prior(1.3 * self.covariance[filters[:, None], filters], max(20 * self.copies, samples))

    def surroundings(self, filters: Integers) -> Mixture:
        """The Gaussian of these filters around the part."""
        mean = self.around[:, filters].mean(axis=0)
        covariance = self.covariance[filters[:, None], filters]
        return Mixture(np.ones(1), mean[None], covariance[None])

    def without(self, fold: Integers) -> Vectors:
        """The known samples outside `fold`."""
        return self.samples[np.setdiff1d(np.flatnonzero(self.known), fold, assume_unique=True)]

    def fit(self, filters: Integers, fold: Integers) -> Densities:
        """The densities of some of the filters, without the samples of `fold`.

        The components are found once for each set of filters, and then estimated again from the samples left.
        """
        if filters.tobytes() not in self._fitted:
            self._fitted[filters.tobytes()] = self._find_components(filters)
        whole = self._fitted[filters.tobytes()]
        left = self.without(fold)[:, filters]
        if not len(left):
            return whole._replace(part=whole.around)
        prior = self.prior(filters, len(left) // len(whole.part.weights))
        return whole._replace(part=refit_mixture(whole.part, left, prior))

    def _find_components(self, filters: Integers) -> Densities:
        rng = np.random.default_rng(0)
        part = around = self.surroundings(filters)
        if self.known.any():
            samples = rng.permutation(self.samples[self.known])[:1200, filters]
            # A component needs 15 real examples, since distorted copies are no evidence of another mode.
            most = min(int(self.known.sum()) // (self.copies * 15), 3)
            part = fit_mixture(samples, self.prior(filters, 0), most, rng)
        return Densities(self.planes[filters].ravel(), part, around)


def part_responses(samples: PartSamples, descriptor: Descriptor, copies: int) -> list[PartResponses]:
    """Each part's complex responses, or their magnitudes if the descriptor has no phase."""
    layout = np.arange(samples.parts.shape[2]).reshape(-1, PLANES, descriptor.features.bank.n)
    planes = layout.mT.reshape(-1, PLANES)[:, [0, 1] if descriptor.features.phase else [2]]
    own, around = (
        vectors.take(planes.ravel(), axis=2).astype(float).view(complex if descriptor.features.phase else float)
        for vectors in (samples.parts, samples.around.vectors)
    )
    centred = around - around.mean(axis=1, keepdims=True)
    covariances = centred.mT @ centred.conj() / around.shape[1]
    covariances = (1 - _POOLED_SHARE) * covariances + _POOLED_SHARE * covariances.mean(axis=0)
    variances = np.einsum("pdd->p", covariances).real / len(planes)
    covariances += (0.1 * variances + 1e-6)[:, None, None] * np.eye(len(planes))  # a ridge
    subset = _subsample(around.shape[1])
    return [
        PartResponses(planes, own[part], samples.known[part], copies, around[part, subset], covariances[part])
        for part in range(len(own))
    ]


def surroundings_field(samples: PartSamples) -> Floats:
    """(features, M, 1, P) a field of one window for each part, made of points around it."""
    vectors = samples.around.vectors
    return np.ascontiguousarray(vectors[:, _subsample(vectors.shape[1])].T[:, :, None])


def fit_mixture_parts(
    samples: PartSamples, folds: Sequence[Integers], descriptor: Descriptor, copies: int
) -> list[MixtureParts]:
    """The model of all the samples, then one for each fold without that fold."""
    parts = part_responses(samples, descriptor, copies)
    around = surroundings_field(samples)
    filters = np.arange(len(parts[0].planes))
    return [
        MixtureParts.stack([part.fit(filters, fold) for part in parts], around)
        for fold in (np.empty(0, np.intp), *folds)
    ]


def _subsample(count: int) -> Integers:
    """A random subset of the surroundings. Even steps could pick the same offset in every example."""
    return np.random.default_rng(0).permutation(count)[:600]


def _as_real(matrices: Vectors) -> Floats:
    """Complex matrices as they act on real and imaginary parts in turn."""
    if not np.iscomplexobj(matrices):
        return matrices.real
    rows = np.stack([matrices.conj(), 1j * matrices.conj()], axis=2)
    return rows.view(float).reshape(len(matrices), 2 * matrices.shape[1], -1)


@dataclass(frozen=True, eq=False)
class RandomGmmParts:
    """The randomized mixture (Riabchenko and Kamarainen, Section 4.3): B mixtures of a few filters for each part.

    The thresholds are fixed in training, so that a score does not depend on what else is in view.
    """

    kind: ClassVar[str] = "random-gmm"
    members: tuple[MixtureParts, ...]
    thresholds: Floats  # (B, P) the scores that the share `RETAINED` of the surroundings exceed
    offsets: Floats  # (P,) make the fused score of the surroundings 0 on average

    @classmethod
    def of(cls, members: Sequence[MixtureParts], around: Floats) -> Self:
        """Join the members, given the parts' `surroundings_field`."""
        maps = np.array([member.score(None, around) for member in members])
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
    and must tolerate a hidden part.
    """
    excess = maps - thresholds[..., None, None]
    return excess.sum(axis=0) * (excess >= 0).all(axis=0)


def fit_random_gmm_parts(
    samples: PartSamples, folds: Sequence[Integers], descriptor: Descriptor, copies: int
) -> list[RandomGmmParts]:
    """Riabchenko and Kamarainen, Alg. 2: the model of all the samples, then one for each fold without that fold.

    A fold's own samples do not influence which filters its model gets.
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
            MixtureParts.stack([part.fit(own, fold) for part, own in zip(parts, sets[chosen], strict=True)], around)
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
    A trial fits a single Gaussian, so that every set's is a marginal of that of the whole bank.
    """
    misses = np.zeros((len(sets), len(part.samples)))
    bank = np.arange(len(part.planes))
    around = part.surroundings(bank)
    for fold in folds:
        tested = fold[part.known[fold]]
        left = part.without(fold)
        if len(tested) and len(left):
            gaussian = fit_gaussian(left, part.prior(bank, len(left)))
            responses = np.concatenate([part.samples[tested], part.around]).T[sets]
            scores = _distances(around, sets, responses) - _distances(gaussian, sets, responses)
            own, negatives = np.split(scores, [len(tested)], axis=1)
            misses[:, tested] = np.log1p((negatives[:, None] >= own[..., None]).sum(axis=2))
    return misses


def _distances(gaussian: Mixture, sets: Integers, responses: Vectors) -> Floats:
    """(T, Q) squared Mahalanobis distances of (T, K, Q) responses, under the marginal of each set."""
    covariances = gaussian.covariances[0, sets[:, :, None], sets[:, None]]
    marginals = Mixture(np.ones(len(sets)) / len(sets), gaussian.means[0, sets], covariances)
    white = marginals.whitening @ (responses - marginals.means[..., None])
    return np.vecdot(white.mT, white.mT).real
