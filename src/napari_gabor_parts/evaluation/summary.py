"""An evaluation in words and tables."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Floats, finite_mean
from ..specimens import mean_confidence
from . import measures

if TYPE_CHECKING:
    from .comparison import Evaluation

Table = tuple[list[str], list[list[str]]]
"""Headings and rows."""

PAPER_LIMITS = (0.05, 0.1, 0.25)
"""The errors at which the literature reads its cumulative curves."""


def headline(result: "Evaluation") -> dict[str, str]:
    """The main figures, in words, under their names."""
    return dict([*_counts(result), *_errors(result), *_trust(result), *_extras(result)])


def landmark_table(result: "Evaluation") -> Table:
    """A row for each landmark and curve: how often it was compared, its mean error and its bias."""
    errors = result.all_errors_px
    curves = result.landmarks.curves
    columns = (
        finite_mean(errors, axis=0),
        finite_mean(errors / result.lengths[:, None], axis=0) * 100,
        np.append(result.bias_px, [np.nan] * len(curves)),
    )
    names = [*result.landmarks.names, *(f"{curve.name} (curve)" for curve in curves)]
    rows = zip(names, np.isfinite(errors).sum(axis=0), *columns, strict=True)
    headings = ["Landmark", "Compared", "Error (px)", "Error (%)", "Bias (px)"]
    return headings, [[name, str(count), *map(_figure, figures)] for name, count, *figures in rows]


def group_table(result: "Evaluation", column: str) -> Table:
    """A row for each value in a column: what was found and lost, and how well."""
    headings = [column, "Found", "Lost", "Extra", "Error (px)", "Error (%)", "Confidence", "AP (%)"]
    rows = []
    for value, group in result.by_group(column).items():
        errors = group.all_errors_px
        confidences = np.array([np.nan if one is None else mean_confidence(one) for one in group.found])
        counts = ((~group.lost).sum(), group.lost.sum(), len(group.extra))
        figures = (finite_mean(errors), 100 * finite_mean(errors / group.lengths[:, None]), finite_mean(confidences))
        rows.append(
            [value or "(none)", *map(str, counts), *map(_figure, figures), f"{100 * group.average_precision:.1f}"]
        )
    return headings, rows


def _counts(result: "Evaluation") -> Iterator[tuple[str, str]]:
    count = len(result.truths)
    lost = result.lost.sum()
    yield "Objects", f"{count} labelled in {result.images} images"
    if result.trained_on:
        yield "Left out", f"{len(result.trained_on)} images that the model was trained on"
    if result.accepted:
        yield "Not counted", f"{result.accepted} predictions that were accepted as they were"
    yield "Found", f"{count - lost} ({lost} lost, {len(result.extra)} extra)"
    yield "Average precision", f"{result.average_precision:.1%}"
    if len(classes := result.by_group("class")) > 1:
        mean = np.mean([group.average_precision for group in classes.values()])
        yield f"Mean average precision of {len(classes)} classes", f"{mean:.1%}"


def _errors(result: "Evaluation") -> Iterator[tuple[str, str]]:
    if np.isfinite(result.errors).any():
        yield "Mean error of those found", _mean_error(result, result.errors_px)
        yield "Median error", f"{np.median(result.errors_px[np.isfinite(result.errors_px)]):.2f} px"
        for name, worst in {"d_all": result.d_all, "d_eye": result.d_eye}.items():
            if worst is not None:
                yield f"{name} within 5%, 10%, 25%", _shares(worst)
    if np.isfinite(result.curve_errors_px).any():
        yield "Mean distance to the curves", _mean_error(result, result.curve_errors_px)
    if not np.isnan(coverage := result.ellipse_coverage):
        yield "Inside the 90% ellipse", f"{coverage:.0%} of landmarks"


def _mean_error(result: "Evaluation", pixels: Floats) -> str:
    words = [f"{finite_mean(pixels):.2f} px", f"{finite_mean(pixels / result.lengths[:, None]):.2%} of {result.unit}"]
    compared = np.flatnonzero(np.isfinite(pixels).any(axis=1))
    scales = [scale for at in compared if (scale := result.truths[at].scale) and scale.aspect == 1]
    if len(scales) == len(compared) and len(units := {scale.unit for scale in scales}) == 1 and "" not in units:
        real = finite_mean(pixels[compared] * [[scale.per_pixel] for scale in scales])
        words.insert(1, f"{real:.3g} {units.pop()}")
    return ", ".join(words)


def _trust(result: "Evaluation") -> Iterator[tuple[str, str]]:
    if result.shapes is not None:
        hand, model = map(measures.shape_variance, result.shapes)
        yield "Procrustes variance", f"{hand:.3g} by hand, {model:.3g} by model"
    if agreement := result.agreement:
        yield "Variation kept", f"{agreement.kept:.0%} of the differences in shape between specimens"
        bias = f"{agreement.bias:.0%} of the spread between specimens ({agreement.chance_bias:.0%} by chance alone)"
        yield "Bias in shape", bias
        yield "Bias in size", f"{agreement.size_bias:+z.2%}"
    if result.replicates:
        words = [f"{len(result.replicates)} repeated digitisations"]
        distances = [np.linalg.norm(one.points - first.points, axis=1) for one, first in result.replicates.items()]
        if np.isfinite(distances).any():
            words.append(f"{finite_mean(np.array(distances)):.2f} px from the first")
        if not np.isnan(result.repeatability):
            words.append(f"repeatability of shape {result.repeatability:.1%}")
        yield "Replicates", ", ".join(words)


def _extras(result: "Evaluation") -> Iterator[tuple[str, str]]:
    for name, best in {"hypotheses": result.hypothesis_errors, "candidates": result.candidate_errors}.items():
        if best is not None:
            yield f"Best of {len(best)} {name} within 5%, 10%, 25%", _shares(best[-1])
    for images, smaller in result.learning_curve.items():
        accuracy = "" if np.isnan(smaller.mean_error) else f"error {smaller.mean_error:.2%}, "
        yield f"Trained on {images} images", f"{accuracy}{smaller.lost.sum()} lost"


def _shares(errors: Floats) -> str:
    return ", ".join(f"{share:.0%}" for share in measures.share_within(errors, PAPER_LIMITS))


def _figure(value: Any) -> str:
    return "" if np.isnan(value) else f"{value:.2f}"
