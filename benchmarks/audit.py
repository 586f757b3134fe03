"""Audits simulated on labelled sets, whose published labels stand in for the blind digitisations."""

from collections import Counter
from dataclasses import replace

import numpy as np

import napari_gabor_parts as gp
from napari_gabor_parts.evaluation import AuditResult
from napari_gabor_parts.evaluation.audit.population import Population, draw, specimens_of, unchecked_of
from napari_gabor_parts.evaluation.audit.sample import BADLY_WRONG, Pair
from napari_gabor_parts.evaluation.measures import worst_errors
from napari_gabor_parts.shape.alignment import align_shapes
from napari_gabor_parts.specimens import column_value, mean_confidence, with_specimens

from .data import percent

AUDITED = 15
SETS = ("fly_wings", "otoliths", "vine_leaves", "trilobites", "mouse", "flies", "tongue", "faces")
FIGURES = ("error", "shape_error", "badly_wrong", "variation_kept", "size_bias", "shape_bias")
_MOST_IMAGES = 250
_CORRECTED_AT_ONCE = 20


def audit(run):
    """How often an audit's 90% intervals hold the truth, and what its verdicts are."""
    for data in run.data_sets(*SETS):
        labels = _with_columns(data)
        study = _searched(labels, set(data.training().by_image()), run)
        yield from simulated(data.name, study, labels, run.count(200, 3))


def stopping(run):
    """An audit's verdicts, as ever more of the least sure results are corrected."""
    for data in run.data_sets("otoliths"):
        labels = _with_columns(data)
        checked = set(data.training().by_image())
        for corrected in range(0, run.count(61, 1), _CORRECTED_AT_ONCE):
            study = _searched(labels, checked, run)
            yield next(simulated(f"{data.name}, {corrected} corrected", study, labels, run.count(200, 3)))
            confidences = {result.image: mean_confidence(result) for result in unchecked_of(study)}
            others = (image for image in labels.by_image() if image not in checked)
            checked |= set(sorted(others, key=lambda image: confidences.get(image, 0))[:_CORRECTED_AT_ONCE])


def simulated(name, study, labels, draws):
    """A row for the whole of a study and, if it has groups, one that pools the intervals of all of them."""
    population = Population.of(study)
    truths = labels.by_image()
    pairs = {
        result: Pair.of(study.landmarks, result, truths[result.image])._replace(
            group=column_value(result, population.group_by)
        )
        for result in unchecked_of(study)
    }
    results = [
        AuditResult(study.landmarks, population, [pairs[result] for result in draw(study, population, AUDITED, seed)])
        for seed in range(draws)
    ]
    decisions = Counter(result.decision for result in results)
    more = [result.to_correct for result in results if result.decision == "go on"]
    truth = _true_figures(list(pairs), labels)
    yield {
        "set": name,
        "unchecked": population.size,
        **_coverage([(result.overall, truth) for result in results]),
        **{f"{decision} %": 100 * decisions[decision] / draws for decision in ("stop", "audit more", "go on")},
        "to correct": float(np.median(more)) if more else np.nan,
    }
    if results[0].groups:
        of_groups = {
            group: _true_figures([result for result, pair in pairs.items() if pair.group == group], labels)
            for group in population.unchecked
        }
        estimates = [(result.groups[group], truth) for result in results for group, truth in of_groups.items()]
        blank = dict.fromkeys(("stop %", "audit more %", "go on %", "to correct"), np.nan)
        yield {
            "set": f"{name}, by {population.group_by}",
            "unchecked": population.size,
            **_coverage(estimates),
            **blank,
        }


def _with_columns(data):
    table = data.run.data / data.name / "specimens.csv"
    return with_specimens(data.labels, table=table if table.exists() else None)[0]


def _searched(labels, checked, run):
    """The labels of the `checked` images, and what a model of those finds in the others."""
    own = replace(labels, instances=tuple(label for label in labels.instances if label.image in checked))
    model = gp.train(own)
    others = [objects[0] for image, objects in labels.by_image().items() if image not in checked]
    found = [
        replace(detection.as_instance(label.image, str(number)), columns=label.columns)
        for label in others[: run.count(_MOST_IMAGES, AUDITED)]
        for number, detection in enumerate(model.detect(gp.read_image(label.image)))
    ]
    return specimens_of(replace(labels, instances=(*own.instances, *found)))


def _true_figures(results, labels):
    """What `evaluate` finds when every one of the results has been digitised."""
    images = {result.image for result in results}
    truths = replace(labels, instances=tuple(label for label in labels.instances if label.image in images))
    whole = gp.evaluate(replace(labels, instances=tuple(results)), truths)
    if (agreement := whole.agreement) is None:
        return dict.fromkeys(FIGURES, np.nan)
    errors = whole.errors[~whole.lost]
    hand, model = align_shapes(np.concatenate(whole.shapes)).reshape(2, *whole.shapes[0].shape)
    return {
        "error": np.nanmean(errors, axis=1).mean(),
        "shape_error": np.sqrt(np.nanmean(((model - hand) ** 2).sum(axis=-1), axis=1)).mean(),
        "badly_wrong": (len(whole.extra) + (worst_errors(errors) > BADLY_WRONG).sum()) / len(results),
        "variation_kept": agreement.kept,
        "size_bias": agreement.size_bias,
        "shape_bias": agreement.bias,
    }


def _coverage(estimates):
    """For each figure, the % of the intervals that were given which hold the truth."""
    row = {}
    for figure in FIGURES:
        intervals = [(getattr(accuracy, figure), truth[figure]) for accuracy, truth in estimates]
        row[figure] = percent([low <= true <= high for (_, low, high), true in intervals if not np.isnan(low + true)])
    return row


BENCHMARKS = (audit, stopping)
