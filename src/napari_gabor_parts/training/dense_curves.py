"""Learning a curve's cross-section from its traces, and checking that it helps to place the curve."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle

import numpy as np
import scipy

from ..appearance.pyramid import Pyramid
from ..arrays import Floats, Pixels
from ..curves import distances_to, length_of, resample, smoothed, traced_line
from ..labels import Curve, ImageRef, Labels, Source
from ..model import Model
from ..search.chain.component import Chain
from ..search.dense_curves import (
    MOST_POINTS,
    REACH,
    CurveRefiner,
    ProfileStage,
    profile_features,
    pyramid_around,
    stations,
)

_MOST_TRACES = 12
# How many places along each trace are learnt from, and compared.
_PLACES = 80
_SMOOTHNESSES = (0.5, 1.5, 4.5)
_RIDGE = 0.03
# A stage is kept if it leaves at most this share of the held-out error.
_GAIN = 0.9
_MOST_REPEATS = 3


@dataclass(frozen=True, eq=False)
class Traced:
    """A person's (n, 2) `line`, and a function that loads its image."""

    line: Floats
    load: Callable[[], Pixels]


@dataclass(frozen=True, eq=False)
class _Trial:
    """A trace, its length over the usual one, and the `estimate` of it so far by stages that did not see it."""

    pyramid: Pyramid
    truth: Floats
    zoom: float
    estimate: Floats


def with_curve_refiners(model: Model, labels: Labels, load: Callable[[ImageRef], Pixels]) -> Model:
    """The model with a refiner for each curve of each class, learnt from the labels that it was trained on."""
    errors = np.nan_to_num(model.report.curve_errors_px).tolist()
    refiners = []
    for class_name, component in {each.class_name: each for each in model.components}.items():
        # A chain has placed its own midline already.
        if isinstance(component, Chain):
            continue
        own = [each for each in labels.instances if each.class_name == class_name]
        for curve, error in zip(labels.landmarks.curves, errors, strict=True):
            traces = [
                Traced(line, partial(load, each.image))
                for each in own
                if (line := traced_line(each, curve, labels.landmarks)) is not None
                and (model.settings.use_predicted or each.traces[curve.name].source is not Source.PREDICTED)
                and length_of(line) > 0
            ]
            if traces:
                refiners.append(train_refiner(traces, class_name, curve, component.channel_mix, error))
    return replace(model, curve_refiners=tuple(refiners))


def train_refiner(traces: Sequence[Traced], class_name: str, curve: Curve, mix: Floats, error: float) -> CurveRefiner:
    """Add stages from coarse to fine, keeping those that bring held-out traces closer.

    The trials start from each trace's semilandmarks, moved at random by the search's held-out `error` in pixels.
    """
    traces = [traces[at] for at in np.linspace(0, len(traces) - 1, min(len(traces), _MOST_TRACES), dtype=int)]
    lengths = np.array([length_of(trace.line, curve.closed) for trace in traces])
    refiner = CurveRefiner(class_name, curve, float(np.median(lengths)), mix, ())
    if len(traces) < 2:
        return refiner
    rng = np.random.default_rng(0)
    starts = [_as_if_found(trace.line, curve, error, rng) for trace in traces]
    misses = [_misses(start, trace.line, curve.closed) for start, trace in zip(starts, traces, strict=True)]
    steps = _steps(float(np.quantile(misses, 0.99)), refiner.length)
    trials = []
    for trace, start, zoom in zip(traces, starts, (lengths / refiner.length).tolist(), strict=True):
        pyramid = pyramid_around(trace.load(), mix, start, [step * zoom for step in steps] * _MOST_REPEATS)
        trials.append(_Trial(pyramid, trace.line, zoom, start))
    stages = []
    best = _error(trials, curve)
    for step in steps:
        features = _features_on_traces(trials, curve, step)
        held_out = [_fit_filter(np.concatenate(features[1 - half :: 2])) for half in (0, 1)]
        weights = _fit_filter(np.concatenate(features))
        # A repeat starts from more accurate normals, and so reaches into notches.
        for _ in range(_MOST_REPEATS):
            outcomes = [_moved(trials, curve, step, held_out, smoothness) for smoothness in _SMOOTHNESSES]
            errors = [_error(outcome, curve) for outcome in outcomes]
            choice = int(np.argmin(errors))
            if errors[choice] > _GAIN * best:
                break
            stages.append(ProfileStage(step, weights, _SMOOTHNESSES[choice]))
            trials = outcomes[choice]
            best = errors[choice]
    return replace(refiner, stages=tuple(stages))


def _as_if_found(line: Floats, curve: Curve, error: float, rng: np.random.Generator) -> Floats:
    """A smooth line through its semilandmarks, which err partly together and partly alone."""
    noise = rng.normal(0, error, 2) + rng.normal(0, error, (curve.count, 2))
    return smoothed(resample(line, curve.count, curve.closed) + noise, curve.closed)


def _steps(miss: float, length: float) -> list[float]:
    """Halving from one that reaches as far as `miss`, down to a pixel or to what `MOST_POINTS` can show."""
    finest = max(length / (2 * MOST_POINTS), 1)
    halvings = int(np.ceil(np.log2(max(miss / REACH / finest, 1))))
    return [finest * 2**power for power in range(halvings, -1, -1)]


def _moved(trials: list[_Trial], curve: Curve, step: float, filters: list[Floats], smoothness: float) -> list[_Trial]:
    """After one more stage, with the two `filters` taking turns."""
    stages = cycle(ProfileStage(step, weights, smoothness) for weights in filters)
    return [
        replace(trial, estimate=stage.apply(trial.pyramid, trial.estimate, curve, trial.zoom))
        for trial, stage in zip(trials, stages, strict=False)
    ]


def _features_on_traces(trials: list[_Trial], curve: Curve, step: float) -> list[Floats]:
    """(places, shifts, F) for each trace. Open ones are turned so that their matching sides face the same way."""
    sides = []
    for trial in trials:
        points, normals = stations(trial.truth, curve.closed, step * trial.zoom)
        some = slice(None, None, -(-len(points) // _PLACES))
        sides.append([profile_features(trial.pyramid, points[some], side * normals[some]) for side in (1, -1)])
    if curve.closed:
        return [outward for outward, _ in sides]
    asymmetries = np.array([(ahead - behind)[:, REACH].mean(axis=0) for ahead, behind in sides])
    is_turned = np.linalg.svd(asymmetries, full_matrices=False).U[:, 0] < 0
    return [both[turned] for both, turned in zip(sides, is_turned.tolist(), strict=True)]


def _fit_filter(features: Floats) -> Floats:
    """Conditional logistic regression: at each place, the middle shift is the right one."""
    rows = (features - features[:, REACH, None]).reshape(-1, features.shape[2]).astype(float)

    def loss(weights: Floats) -> tuple[float, Floats]:
        log_chances = scipy.special.log_softmax((rows @ weights).reshape(len(features), -1), axis=1)
        slope = np.exp(log_chances).ravel() @ rows / len(features) + _RIDGE * weights
        return _RIDGE / 2 * weights @ weights - log_chances[:, REACH].mean(), slope

    return scipy.optimize.minimize(loss, np.zeros(rows.shape[1]), jac=True, method="L-BFGS-B", tol=1e-4).x


def _error(trials: list[_Trial], curve: Curve) -> float:
    """How far the estimates lie from their traces, and 3% more for each 1% by which their lengths differ.

    It takes the root of each miss, so that a few places out of reach do not hide a gain at all the others.
    """
    misses = [_misses(trial.estimate, trial.truth, curve.closed) for trial in trials]
    ratios = [length_of(trial.estimate, curve.closed) / length_of(trial.truth, curve.closed) for trial in trials]
    return float(np.sqrt(misses).mean() ** 2 * np.exp(3 * abs(np.log(ratios)).mean()))


def _misses(line: Floats, other: Floats, closed: bool) -> Floats:
    """The distances from evenly spaced places on each line to the other."""
    ways = ((line, other), (other, line))
    return np.concatenate([distances_to(resample(start, _PLACES // 2, closed), end, closed) for start, end in ways])
