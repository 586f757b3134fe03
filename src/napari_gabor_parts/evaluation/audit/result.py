"""The outcome of an audit: its estimates, and whether they are good enough to stop."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ...labels import Instance, Landmarks
from ..comparison import Table
from ..shapes import repeatability_of
from .population import Population
from .sample import Accuracy, Estimate, Pair, Sample, identity_of

Decision = Literal["stop", "go on", "audit more"]

_FEWEST_AUDITED = 10
_FEWEST_REPEATS = 3
# An error of half the difference between two specimens leaves an intraclass correlation of about 0.75.
_SHARE_OF_DIFFERENCE = 0.5
_TIMES_OWN_ERROR = 1.5
# The interval's upper end may be this many times the tolerance, which leaves a correlation of 0.6.
_MOST_AT_WORST = 1.25
# "Stop" needs at most the first share. Up to the second, one unlucky specimen may be the cause, so more are audited.
_FEW_BADLY_WRONG = 0.05
_MANY_BADLY_WRONG = 0.1
# The error falls with about the fourth root of the number of labels, and the share that is badly wrong in proportion.
_LEARNING_POWER = 4
# That rule is rough, so the advice is at most to double the labels or to add this many.
_LONGEST_STEP = 40
_USUAL_LABELS = 10
# Shares of variation kept that differ by this much are worth a warning, between groups with this many audited.
_UNEQUAL_SHARES = 0.25
_FEWEST_TO_COMPARE = 5
_NEARLY_ALL = 0.9
_NOTABLE_SIZE_BIAS = 0.01
_NOTABLE_SHAPE_BIAS = 0.2
_NONE = "(none)"
# What a paper calls each of `_figures`.
_IN_METHODS = (
    "the mean error, relative to size (the root-mean-square distance of points from their centroid),",
    "the mean Procrustes distance from the manual shape",
    "the share of specimens with a point off by over a quarter of the size",
    "the slope of predicted on manual shape along the first three principal components",
    "the bias in size",
    "the bias in mean shape, relative to the spread between specimens,",
)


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
        """The pairs, each weighted by the number of unchecked results that it represents."""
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
        return repeatability_of(self.landmarks, list(specimens.values()))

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
        return self.overall.shape_error.value <= self.tolerance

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
        return "stop" if is_whole or self.overall.shape_error.high <= _MOST_AT_WORST * self.tolerance else "audit more"

    @property
    def to_correct(self) -> int:
        """About how many more results to correct before the next audit; 0 unless the decision is to go on."""
        if self.population is None or self.decision != "go on":
            return 0
        checked = max(sum(self.population.placed.values()) - self.population.size, _USUAL_LABELS)
        excess = self.overall.shape_error.high / self.tolerance if self.tolerance else math.nan
        growth = np.maximum(excess**_LEARNING_POWER, self.overall.badly_wrong.value / _MANY_BADLY_WRONG)
        more = np.fmin(checked * (growth - 1), max(checked, _LONGEST_STEP))
        return min(10 * max(math.ceil(more / 10), 1), self.population.size)

    @property
    def verdict(self) -> str:
        """Whether to stop, and why, in plain words."""
        population = self.population
        if population is None:
            own = self.own.shape_error
            return f"Your repeats differ in shape by {_percent(own)}. Audit the results to compare the model with that."
        if self.lacking:
            return f"No verdict yet: digitise {self.lacking} more."
        larger = min(2 * len(self.pairs), population.size)
        advice = {
            "stop": f"Stop: the {population.size:,} unchecked results are good enough.",
            "go on": f"Go on: correct about {self.to_correct:,} more, worst first, then train, search and audit again.",
            "audit more": f"Too close to call: raise the audit to {larger:,} specimens, or correct a few more.",
        }
        return f"{advice[self.decision]} {self._comparison(population)}"

    @property
    def warnings(self) -> list[str]:
        """What could mislead an analysis, whatever the verdict."""
        return [] if self.lacking else list(self._warnings())

    @property
    def methods(self) -> str:
        """A paragraph to adapt for a paper."""
        return " ".join(filter(None, self._method_sentences()))

    def tables(self) -> list[Table]:
        """Headings and rows: the estimates overall and for each group, and those of each session of repeats."""
        names = list(_figures(self.overall))
        tables = []
        if (population := self.population) and self.pairs:
            groups = [("all", population.size, self.overall)]
            groups += [(name or _NONE, population.unchecked[name], group) for name, group in self.groups.items()]
            rows = [[name, f"{group.audited} of {size:,}", *_figures(group).values()] for name, size, group in groups]
            tables.append(([population.group_by or "Results", "Audited", *names], rows))
        if self.repeats:
            rows = [
                [f"{session} {observer}".strip(), str(repeats.audited), *_figures(repeats).values()]
                for (session, observer), repeats in self.sessions.items()
            ]
            tables.append((["Session", "Repeated", *names], rows))
        return tables

    def group_table(self) -> Table:
        """The main estimates for each group, in few enough columns for a narrow window."""
        names = ["Error", "Badly wrong", "Variation kept"]
        rows = [
            [value or _NONE, str(group.audited), *(_figures(group)[name] for name in names)]
            for value, group in self.groups.items()
        ]
        return [self.population.group_by if self.population else "", "Done", *names], rows

    def headline(self) -> dict[str, str]:
        """The overall estimates in words, under their names."""
        figures = {}
        if self.population and self.pairs:
            figures["Audited"] = f"{len(self.pairs)} of {self.population.size:,} unchecked"
            figures |= _figures(self.overall)
        if self.repeats:
            figures["Repeated"] = str(len(self.repeats))
            figures["Own error in shape"] = _percent(self.own.shape_error)
            figures["Repeatability"] = _percent(Estimate(self.repeatability))
        return {name: value for name, value in figures.items() if value}

    def summary(self) -> str:
        """The verdict, the warnings and the overall estimates, one a line."""
        figures = (f"{name}: {value}" for name, value in self.headline().items())
        return "\n".join([self.verdict, *self.warnings, *figures])

    def _accuracy_of(self, pairs: Sequence[Pair]) -> Accuracy:
        return Sample(self.landmarks, pairs, np.ones(len(pairs))).accuracy()

    def _warnings(self) -> Iterator[str]:
        if self.undone:
            yield f"Drawn but not digitised: {self.undone}. Skipping the hard ones would flatter the model."
        overall = self.overall
        groups = {name: group for name, group in self.groups.items() if group.audited >= _FEWEST_TO_COMPARE}
        kept = {name: group.variation_kept.value for name, group in groups.items()}
        kept = {name: value for name, value in kept.items() if not math.isnan(value)}
        if kept and max(kept.values()) - min(kept.values()) > _UNEQUAL_SHARES:
            least, most = (choose(kept, key=kept.__getitem__) for choose in (min, max))
            yield (
                f"The groups seem to keep very different shares of their variation, from {kept[least]:.0%} in "
                f"{least or _NONE} to {kept[most]:.0%} in {most or _NONE}. That misleads a comparison of disparity."
            )
        elif len(kept) < len(self.groups) and overall.variation_kept.value < _NEARLY_ALL:
            yield (
                f"The results keep {overall.variation_kept.value:.0%} of the variation in shape, and some groups may "
                f"keep much less than others. To compare disparity, audit at least {_FEWEST_TO_COMPARE} of each."
            )
        if max(overall.size_bias.low, -overall.size_bias.high) > _NOTABLE_SIZE_BIAS:
            yield f"Predicted sizes are biased by {overall.size_bias.value:+.1%}. Do not pool them with sizes by hand."
        if overall.shape_bias.low > _NOTABLE_SHAPE_BIAS:
            yield "Predicted shapes are biased. Do not compare a group that was placed by hand with a predicted one."
        if self.decision == "go on" and not self.is_precise and self.own_error is None:
            yield "Some of this error is in your own clicks. Repeat a few specimens blind to see how much."

    def _comparison(self, population: Population) -> str:
        overall = self.overall
        wrong = overall.badly_wrong
        if wrong.value:
            mistakes = f"about {wrong.value:.0%} of the results are badly wrong"
        elif overall.audited == population.size:
            mistakes = "none is badly wrong"
        else:
            mistakes = f"none audited was badly wrong, though up to {wrong.high:.0%} could be"
        if math.isnan(overall.shape_error.value):
            return f"Too few results match a specimen to compare shapes; {mistakes}."
        references = {
            "between your own repeats": self.own_error,
            "between the groups": population.between_groups,
            "between specimens of one group" if self.groups else "between specimens": self.between_specimens,
        }
        others = [f"{value:.1%} {name}" for name, value in references.items() if value is not None]
        listed = " and ".join(filter(None, [", ".join(others[:-1]), *others[-1:]]))
        against = f", against {listed}" if others else ""
        return f"The model's shapes differ from yours by {overall.shape_error.value:.1%}{against}; {mistakes}."

    def _method_sentences(self) -> Iterator[str]:
        if (population := self.population) and self.pairs:
            parts = {"landmark": len(self.landmarks), "curve": len(self.landmarks.curves)}
            placed = Counter(population.placed)
            strata = f", stratified by {population.group_by}," if self.groups else ""
            yield (
                f"We placed {' and '.join(_counted(count, noun) for noun, count in parts.items() if count)} on "
                f"{placed.total():,} specimens with napari-gabor-parts {self.version}. "
                f"Of these, {placed['hand']:,} were digitised by hand, {placed['corrected']:,} were predicted "
                f"and then corrected, {placed['accepted']:,} were predicted and accepted on inspection, and "
                f"{population.size:,} were predicted and not checked. "
                f"A random sample of {len(self.pairs)} unchecked specimens{strata} was digitised by hand, blind to the "
                "predictions, and gave the following estimates for all of them (with 90% confidence intervals)."
            )
            figures = list(zip(_IN_METHODS, _figures(self.overall).values(), strict=True))
            yield _listing(*figures[:3])
            yield _listing(*figures[3:])
        if self.repeats:
            observers = len({pair.observer for pair in self.repeats})
            yield (
                f"{_counted(observers, 'observer')} made {_counted(len(self.repeats), 'blind repeat')} of earlier "
                f"digitisations, in {_counted(len(self.sessions), 'session')}."
            )
            repeatability = _percent(Estimate(self.repeatability))
            yield _listing(
                ("their mean Procrustes distance from the first", _percent(self.own.shape_error)),
                ("repeatability (the intraclass correlation of a Procrustes ANOVA)", repeatability),
            )


def _figures(accuracy: Accuracy) -> dict[str, str]:
    return {
        "Error": _percent(accuracy.error),
        "Error in shape": _percent(accuracy.shape_error),
        "Badly wrong": _percent(accuracy.badly_wrong),
        "Variation kept": _percent(accuracy.variation_kept),
        "Bias in size": _percent(accuracy.size_bias, signed=True),
        "Bias in shape": _percent(accuracy.shape_bias),
    }


def _percent(estimate: Estimate, *, signed: bool = False) -> str:
    """Such as "7.1% (5.8 to 8.7)", with no more digits than the interval warrants; "" if it is not known."""
    if math.isnan(estimate.value):
        return ""
    width = 100 * (estimate.high - estimate.low)
    style = f"{'+' if signed else ''}z.{0 if width >= 10 else 2 if width < 0.5 else 1}f"
    value, low, high = (format(100 * number, style) for number in estimate)
    return f"{value}%" if math.isnan(width) else f"{value}% ({low} to {high})"


def _listing(*figures: tuple[str, str]) -> str:
    """One sentence of the figures that are known."""
    text = "; ".join(f"{words} was {figure}" for words, figure in figures if figure)
    return text and f"{text[0].upper()}{text[1:]}."


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
