"""The exhaustive search over pairs of part candidates (Riabchenko and Kamarainen, Alg. 4)."""

import numpy as np

from ...arrays import Floats
from ...geometry import IDENTITY, fit_transform
from ...settings import DetectSettings
from .parts import CoarseMaps, CoarseParts
from .trials import Trials, allowed, in_object_space

_VALUES_AT_A_TIME = 1_000_000


def search_pairs(coarse: CoarseParts, seen: CoarseMaps, settings: DetectSettings) -> Trials:
    """Try the similarity of every two candidates of different parts."""
    present = np.isfinite(seen.strengths)
    parts, ranks = np.nonzero(present.any(axis=0))
    pairs = np.argwhere(parts[:, None] < parts)
    # The pose as it stands comes first, for where no pair is allowed.
    transforms = np.tile(IDENTITY, (len(present), len(pairs) + 1, 1, 1))
    scores = np.full(transforms.shape[:2], -np.inf)
    for pose, (candidates, strengths) in enumerate(zip(seen.candidates, seen.strengths, strict=True)):
        fits = fit_transform("similarity", coarse.positions.means[parts[pairs]], candidates[parts[pairs], ranks[pairs]])
        kept = np.flatnonzero(allowed(fits) & present[pose, parts[pairs], ranks[pairs]].all(axis=1))
        for some in np.array_split(kept, len(kept) * strengths.size // _VALUES_AT_A_TIME + 1) if len(kept) else ():
            transforms[pose, some + 1] = fits[some]
            scores[pose, some + 1] = _log_probability(
                coarse, fits[some], candidates, strengths, settings.min_confidence
            )
    return Trials(transforms, scores)


def log_sum_over_subsets(log_terms: Floats) -> Floats:
    """The log of Eq. 12, the sum over non-empty subsets of the product of their terms, which is prod(1 + p) - 1."""
    total = np.logaddexp(0, log_terms).sum(axis=-1)
    with np.errstate(divide="ignore"):
        return total + np.log(-np.expm1(-total))


def _log_probability(
    coarse: CoarseParts, transforms: Floats, candidates: Floats, strengths: Floats, omit_below: float
) -> Floats:
    """Position times appearance (Eq. 11) of each part's best candidate, over all subsets of the parts."""
    points = in_object_space(transforms, candidates)
    # A hidden part could be anywhere in an area of about one squared size: its density is 1.
    terms = np.where(
        coarse.positions.confidence(points) < omit_below,
        -np.inf,
        coarse.positions.log_density(points) + strengths,
    )
    return log_sum_over_subsets(terms.max(axis=-1))
