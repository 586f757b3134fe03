"""An audit in words and tables."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..summary import Table
from .intervals import Estimate
from .population import Population
from .sample import Accuracy

if TYPE_CHECKING:
    from .result import AuditResult

# Shares of variation kept that differ by this much are worth a warning, between groups with this many audited.
_UNEQUAL_SHARES = 0.25
_FEWEST_TO_COMPARE = 5
_NEARLY_ALL = 0.9
_NOTABLE_SIZE_BIAS = 0.01
_NOTABLE_SHAPE_BIAS = 0.2


def verdict(result: "AuditResult") -> str:
    """What to do next, and the comparison that it rests on."""
    population = result.population
    if population is None:
        own = result.own.shape_error
        return f"Your repeats differ in shape by {_percent(own)}. Audit the results to compare the model with that."
    if result.lacking:
        return f"No verdict yet: digitise {result.lacking} more."
    larger = min(2 * len(result.pairs), population.size)
    advice = {
        "stop": f"Stop: the {population.size:,} unchecked results are good enough.",
        "go on": f"Go on: correct about {result.to_correct:,} more, worst first, then train, search and audit again.",
        "audit more": f"Too close to call: raise the audit to {larger:,} specimens, or correct a few more.",
    }
    return f"{advice[result.decision]} {_comparison(result, population)}"


def warnings(result: "AuditResult") -> Iterator[str]:
    """What could mislead an analysis, and what would settle it."""
    if result.lacking:
        return
    if result.undone:
        yield f"Drawn but not digitised: {result.undone}. To pass over the hard ones would flatter the model."
    overall = result.overall
    groups = {name: group for name, group in result.groups.items() if group.audited >= _FEWEST_TO_COMPARE}
    kept = {name: group.variation_kept.value for name, group in groups.items()}
    kept = {name: value for name, value in kept.items() if not math.isnan(value)}
    if kept and max(kept.values()) - min(kept.values()) > _UNEQUAL_SHARES:
        least, most = (choose(kept, key=kept.__getitem__) for choose in (min, max))
        yield (
            f"The groups seem to keep very different shares of their variation, from {kept[least]:.0%} in "
            f"{_named(least)} to {kept[most]:.0%} in {_named(most)}. That would mislead a comparison of disparity."
        )
    elif len(kept) < len(result.groups) and overall.variation_kept.value < _NEARLY_ALL:
        yield (
            f"The results keep {overall.variation_kept.value:.0%} of the variation in shape, and some groups may keep "
            f"much less than others. Before you compare disparity, audit at least {_FEWEST_TO_COMPARE} of each."
        )
    if max(overall.size_bias.low, -overall.size_bias.high) > _NOTABLE_SIZE_BIAS:
        yield f"Predicted sizes are biased by {overall.size_bias.value:+.1%}. Do not pool them with sizes by hand."
    if overall.shape_bias.low > _NOTABLE_SHAPE_BIAS:
        yield "Predicted shapes are biased. Do not compare a group that was placed by hand with one that was predicted."
    if result.decision == "go on" and not result.is_precise and result.own_error is None:
        yield "Some of this error is in your own clicks. Repeat a few specimens blind to see how much."


def headline(result: "AuditResult") -> dict[str, str]:
    """The overall estimates in words, under their names."""
    figures = {}
    if result.population and result.pairs:
        figures["Audited"] = f"{len(result.pairs)} of {result.population.size:,} unchecked"
        figures |= _figures(result.overall)
    if result.repeats:
        figures["Repeated"] = str(len(result.repeats))
        figures["Own error in shape"] = _percent(result.own.shape_error)
        figures["Repeatability"] = _percent(Estimate(result.repeatability))
    return {name: value for name, value in figures.items() if value}


def tables(result: "AuditResult") -> Iterator[Table]:
    """The estimates overall and for each group, and those of each session of repeats."""
    names = list(_figures(result.overall))
    if (population := result.population) and result.pairs:
        groups = [("all", population.size, result.overall)]
        groups += [(_named(name), population.unchecked[name], group) for name, group in result.groups.items()]
        rows = [[name, f"{group.audited} of {size:,}", *_figures(group).values()] for name, size, group in groups]
        yield [population.group_by or "Results", "Audited", *names], rows
    if result.repeats:
        rows = [
            [f"{session} {observer}".strip(), str(repeats.audited), *_figures(repeats).values()]
            for (session, observer), repeats in result.sessions.items()
        ]
        yield ["Session", "Repeated", *names], rows


def group_table(result: "AuditResult") -> Table:
    """The main estimates for each group."""
    names = ["Error", "Badly wrong", "Variation kept"]
    rows = [
        [_named(value), str(group.audited), *(_figures(group)[name] for name in names)]
        for value, group in result.groups.items()
    ]
    return [result.population.group_by if result.population else "", "Done", *names], rows


def methods(result: "AuditResult") -> str:
    """How the landmarks were placed and how good they are, in the style of a paper."""
    sentences = list(_audit_methods(result, result.population)) if result.population and result.pairs else []
    if result.repeats:
        observers = len({pair.observer for pair in result.repeats})
        sentences.append(
            f"{_counted(observers, 'observer')} made {_counted(len(result.repeats), 'blind repeat')} of earlier "
            f"digitisations, in {_counted(len(result.sessions), 'session')}."
        )
        own = {
            "their mean Procrustes distance from the first was": _percent(result.own.shape_error),
            "repeatability (the intraclass correlation of a Procrustes ANOVA) was": _percent(
                Estimate(result.repeatability)
            ),
        }
        sentences.append(_listing(own))
    return " ".join(filter(None, sentences))


def _audit_methods(result: "AuditResult", population: Population) -> Iterator[str]:
    landmarks = result.landmarks
    parts = {"landmark": len(landmarks), "curve": len(landmarks.curves)}
    placed = population.placed
    yield (
        f"We placed {' and '.join(_counted(count, noun) for noun, count in parts.items() if count)} on "
        f"{sum(placed.values()):,} specimens with napari-gabor-parts {result.version}. "
        f"Of these, {placed.get('hand', 0):,} were digitised by hand, {placed.get('corrected', 0):,} were predicted "
        f"and then corrected, {placed.get('accepted', 0):,} were predicted and accepted on inspection, and "
        f"{population.size:,} were predicted and not checked."
    )
    strata = f", stratified by {population.group_by}," if result.groups else ""
    yield (
        f"A random sample of {len(result.pairs)} unchecked specimens{strata} was digitised by hand, blind to the "
        "predictions, and gave the following estimates for all of them (with 90% confidence intervals)."
    )
    overall = result.overall
    error = _percent(overall.error)
    errors = {
        "the mean error, relative to size (the root-mean-square distance of points from their centroid), was": error,
        "the mean Procrustes distance from the manual shape was": _percent(overall.shape_error),
        "the share of specimens with a point off by over a quarter of the size was": _percent(overall.badly_wrong),
    }
    yield _listing(errors)
    agreement = {
        "the slope of predicted on manual shape along the first three principal components was": _percent(
            overall.variation_kept
        ),
        "the bias in size was": _percent(overall.size_bias, signed=True),
        "the bias in mean shape, relative to the spread between specimens, was": _percent(overall.shape_bias),
    }
    yield _listing(agreement)


def _comparison(result: "AuditResult", population: Population) -> str:
    overall = result.overall
    wrong = overall.badly_wrong
    if wrong.value:
        mistakes = f"about {wrong.value:.0%} of the results are badly wrong"
    elif overall.audited == population.size:
        mistakes = "none is badly wrong"
    else:
        mistakes = f"none audited was badly wrong, though up to {wrong.high:.0%} could be"
    if math.isnan(overall.shape_error.value):
        return f"Too few results match a specimen to compare shapes; {mistakes}."
    yardsticks = {
        "between your own repeats": result.own_error,
        "between the groups": population.between_groups,
        "between specimens of one group" if result.groups else "between specimens": result.between_specimens,
    }
    others = [f"{value:.1%} {name}" for name, value in yardsticks.items() if value is not None]
    against = f", against {_joined(others)}" if others else ""
    return f"The model's shapes differ from yours by {overall.shape_error.value:.1%}{against}; {mistakes}."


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
    """Such as "7.1% (5.8 to 8.7)", with no more digits than the interval bears out; "" if it is not known."""
    if math.isnan(estimate.value):
        return ""
    width = 100 * (estimate.high - estimate.low)
    style = f"{'+' if signed else ''}z.{0 if width >= 10 else 2 if width < 0.5 else 1}f"
    value, low, high = (format(100 * number, style) for number in estimate)
    return f"{value}%" if math.isnan(width) else f"{value}% ({low} to {high})"


def _listing(figures: dict[str, str]) -> str:
    """One sentence of the figures that are known."""
    text = "; ".join(f"{words} {figure}" for words, figure in figures.items() if figure)
    return text and f"{text[0].upper()}{text[1:]}."


def _joined(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _named(group: str) -> str:
    return group or "(none)"
