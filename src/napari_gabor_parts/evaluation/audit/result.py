"""The outcome of an audit: its estimates, and whether they are good enough to stop."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ...labels import Instance, Landmarks
from .. import trust
from ..summary import Table
from . import wording
from .intervals import Estimate
from .population import Population
from .sample import Accuracy, Pair, Sample, identity_of

Decision = Literal["stop", "go on", "audit more"]

_FEWEST_AUDITED = 10
_FEWEST_REPEATS = 3
# An error of half the difference between two specimens leaves an intraclass correlation of about 0.75.
_SHARE_OF_DIFFERENCE = 0.5
_TIMES_OWN_ERROR = 1.5
# The interval may reach this many tolerances, which leaves a correlation of 0.6.
_MOST_AT_WORST = 1.25
# Above the first share there is no stopping. Up to the second, one unlucky specimen may be the cause.
_FEW_BADLY_WRONG = 0.05
_MANY_BADLY_WRONG = 0.1
# The error falls with about the fourth root of the number of labels, and the share that is badly wrong in proportion.
_LEARNING_POWER = 4
# That rule is rough, so the advice is at most to double the labels or to add this many.
_LONGEST_STEP = 40
_USUAL_LABELS = 10


@dataclass(frozen=True, eq=False)
class AuditResult:
    """What the blind digitisations say of the results that nobody has checked.

    Attributes
    ----------
    landmarks : Landmarks
    population : Population or None
        The study at the time of the draw. None if only a person's own labels were repeated.
    pairs : sequence of Pair
        Each kept prediction that has been digitised, with that digitisation.
    repeats : sequence of Pair
        Each blind repeat, with the person's first digitisation.
    version : str
        Of this package, at the time of the draw.
    undone : int
        How many of the drawn results have not been digitised.
    """

    landmarks: Landmarks
    population: Population | None
    pairs: Sequence[Pair]
    repeats: Sequence[Pair] = ()
    version: str = ""
    undone: int = 0

    @cached_property
    def sample(self) -> Sample:
        """The pairs, each weighted by the number of unchecked results that it stands for."""
        audited = Counter(pair.group for pair in self.pairs)
        sizes = self.population.unchecked if self.population else {}
        weights = [sizes[pair.group] / audited[pair.group] for pair in self.pairs]
        return Sample(self.landmarks, self.pairs, np.array(weights, dtype=float))

    @cached_property
    def overall(self) -> Accuracy:
        """The estimates for all the unchecked results."""
        return self.sample.accuracy()

    @cached_property
    def groups(self) -> dict[str, Accuracy]:
        """The estimates for each group, if there are several."""
        names = list(self.population.unchecked) if self.population else []
        return {name: self.sample.accuracy(name) for name in names} if len(names) > 1 else {}

    @cached_property
    def own(self) -> Accuracy:
        """The same figures for a person's repeats, of all sessions."""
        return self._accuracy_of(self.repeats)

    @cached_property
    def sessions(self) -> dict[tuple[int, str], Accuracy]:
        """The same for each session of repeats, by its number and observer."""
        keys = dict.fromkeys((pair.session, pair.observer) for pair in self.repeats)
        return {key: self._accuracy_of([pair for pair in self.repeats if pair.session == key[0]]) for key in keys}

    @cached_property
    def repeatability(self) -> float:
        """The share of the repeated shapes' variance that lies between specimens; NaN without two of them."""
        specimens: dict[object, list[Instance]] = {}
        for pair in self.repeats:
            if pair.blind and pair.matched:
                specimens.setdefault(identity_of(pair.kept), [pair.kept]).append(pair.blind)
        return trust.repeatability_of(self.landmarks, list(specimens.values()))

    @property
    def own_error(self) -> float | None:
        """The person's error in shape, once enough specimens have been repeated."""
        error = self.own.shape_error.value
        return error if self.own.audited >= _FEWEST_REPEATS and not math.isnan(error) else None

    @property
    def between_specimens(self) -> float | None:
        """The mean difference in shape between two specimens of one group, less what the model's errors add to it."""
        difference = self.population.between_specimens if self.population else None
        return None if difference is None else difference / self.sample.inflation

    @property
    def tolerance(self) -> float:
        """The error in shape that is small beside the differences in the study, or is about the person's own."""
        between_groups = self.population.between_groups if self.population else None
        difference = max(self.between_specimens or 0.0, between_groups or 0.0)
        return max(_SHARE_OF_DIFFERENCE * difference, _TIMES_OWN_ERROR * (self.own_error or 0.0))

    @property
    def lacking(self) -> int:
        """How many more specimens must be digitised before there is a verdict."""
        if self.population is None:
            return _FEWEST_AUDITED
        unseen = self.population.unchecked.keys() - {pair.group for pair in self.pairs}
        return max(min(_FEWEST_AUDITED, self.population.size) - len(self.pairs), len(unseen))

    @property
    def is_precise(self) -> bool:
        """Whether the estimate of the error is within the `tolerance`."""
        return self._error.value <= self.tolerance

    @property
    def decision(self) -> Decision:
        """Stop if the error is within the `tolerance`, its interval nearly so, and few results are badly wrong."""
        if self.lacking:
            return "audit more"
        badly_wrong = self.overall.badly_wrong.value
        if not self.is_precise or badly_wrong > _MANY_BADLY_WRONG:
            return "go on"
        is_whole = self.population is not None and len(self.pairs) == self.population.size
        if badly_wrong > _FEW_BADLY_WRONG:
            return "go on" if is_whole else "audit more"
        return "stop" if is_whole or self._error.high <= _MOST_AT_WORST * self.tolerance else "audit more"

    @property
    def to_correct(self) -> int:
        """About how many more results to correct before the next audit; 0 unless the decision is to go on."""
        if self.population is None or self.decision != "go on":
            return 0
        checked = max(sum(self.population.placed.values()) - self.population.size, _USUAL_LABELS)
        excess = self._error.high / self.tolerance if self.tolerance else math.nan
        growth = np.maximum(excess**_LEARNING_POWER, self.overall.badly_wrong.value / _MANY_BADLY_WRONG)
        more = np.fmin(checked * (growth - 1), max(checked, _LONGEST_STEP))
        return min(10 * max(math.ceil(more / 10), 1), self.population.size)

    @property
    def verdict(self) -> str:
        """Whether to stop, and why, in plain words."""
        return wording.verdict(self)

    @property
    def warnings(self) -> list[str]:
        """What could mislead an analysis, whatever the verdict."""
        return list(wording.warnings(self))

    @property
    def methods(self) -> str:
        """A paragraph to adapt for a paper."""
        return wording.methods(self)

    def tables(self) -> list[Table]:
        """Headings and rows: the estimates overall and for each group, and those of each session of repeats."""
        return list(wording.tables(self))

    def group_table(self) -> Table:
        """The main estimates for each group, in few enough columns for a narrow window."""
        return wording.group_table(self)

    def headline(self) -> dict[str, str]:
        """The overall estimates in words, under their names."""
        return wording.headline(self)

    def summary(self) -> str:
        """The verdict, the warnings and the overall estimates, one a line."""
        figures = (f"{name}: {value}" for name, value in self.headline().items())
        return "\n".join([self.verdict, *self.warnings, *figures])

    @property
    def _error(self) -> Estimate:
        return self.overall.shape_error

    def _accuracy_of(self, pairs: Sequence[Pair]) -> Accuracy:
        return Sample(self.landmarks, pairs, np.ones(len(pairs))).accuracy()
