"""The choice of part model: what each kind sees, and how it is fitted."""

from collections.abc import Sequence

from ..appearance.features import Descriptor, GaborFeatures
from ..appearance.gabor import GaborBank
from ..appearance.gaussian import fit_gaussian_parts
from ..appearance.mixture_parts import fit_mixture_parts
from ..appearance.part_model import PartModel
from ..appearance.random_gmm import fit_random_gmm_parts
from ..appearance.samples import PartSamples
from ..arrays import Integers
from ..settings import TrainSettings

# One frequency at nine points: neighbouring levels bring the other frequencies.
_STENCIL = ((0, 0), (-4, 0), (4, 0), (0, -4), (0, 4), (-2, -2), (-2, 2), (2, -2), (2, 2))
# The papers' parts see several frequencies at one point. The randomized mixture chooses from a larger bank.
_BANKS = {
    "gaussian": GaborBank(m=1, gamma=0.5, eta=0.5),
    "gmm": GaborBank(k=3**0.5, m=3, n=8, gamma=1.0, eta=1.0),
    "random-gmm": GaborBank(k=2**0.5, m=5, n=8, gamma=0.8, eta=0.8),
}
_MIXTURE_COPIES = 4


def descriptor_for(settings: TrainSettings) -> Descriptor:
    bank = _BANKS[settings.parts] if settings.bank is None else GaborBank.from_crossing(*settings.bank)
    features = GaborFeatures(bank, settings.features == "complex")
    return Descriptor(features, _STENCIL if settings.parts == "gaussian" else ((0, 0),))


def copies_for(settings: TrainSettings) -> int:
    """How many times each example is sampled: once as it is, and then under small random affine changes."""
    return 1 if settings.parts == "gaussian" else _MIXTURE_COPIES


def fit_parts(settings: TrainSettings, samples: PartSamples, folds: Sequence[Integers]) -> Sequence[PartModel]:
    """The model of all the samples, then one for each fold with that fold's samples left out."""
    if settings.parts == "gaussian":
        return fit_gaussian_parts(samples, folds)
    fit = fit_mixture_parts if settings.parts == "gmm" else fit_random_gmm_parts
    return fit(samples, folds, descriptor_for(settings), copies_for(settings))
