"""What each stage and each special-case rule is worth: the same figures with it, and with it patched out."""

from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple
from unittest import mock

import numpy as np
from scipy.special import softmax

import napari_gabor_parts as gp
from napari_gabor_parts.search import cascade, grids, widening
from napari_gabor_parts.search.chain import calibration
from napari_gabor_parts.search.fit import articulation
from napari_gabor_parts.search.fit.landmarks import LandmarkFitter
from napari_gabor_parts.search.verify import SceneContext
from napari_gabor_parts.shape.poses import angles_near
from napari_gabor_parts.shape.tree import ShapeTree
from napari_gabor_parts.training import aligning, augmentation, component, mining, views

from .figures import Outcome, class_precisions
from .robustness import CONDITIONS
from .timing import timed


def _landmarks(data, models):
    elapsed, outcome = timed(Outcome.of, data, [model.detect for model in models])
    each = 1e3 * elapsed / len(models) / len(data.examples)
    accuracy = f"error {outcome.error:.3g}, moved {outcome.moved:.3g}"
    return f"{accuracy}, lost {outcome.lost:.0f}%, extra {outcome.extra:.2f}, {each:.0f} ms"


def _spoilt(condition, data, models):
    """Of the landmarks that are still visible."""
    rng = np.random.default_rng(0)
    pictures = [CONDITIONS[condition](*example, rng) for example in data.examples]
    examples = [(one.image, np.where(np.reshape(one.hidden, (-1, 1)), np.nan, one.points)) for one in pictures]
    outcome = Outcome.of_single(examples, [model.detect for model in models])
    return f"error {outcome.error:.3g}, lost {outcome.lost:.0f}%"


def _backgrounds(data, models):
    pictures = [gp.read_image(path) for path in data.run.backgrounds()]
    reported = sum(len(model.detect(picture)) for model in models for picture in pictures)
    return f"{reported} objects in {len(models) * len(pictures)} searches"


def _ranking(data, models):
    return f"caught {Outcome.of(data, [model.detect for model in models]).caught:.0f}%"


def _classes(data, models):
    return f"mean AP {np.mean(list(class_precisions(data, models).values())):.1f}"


_HARD = "half covered", "half out of frame", "bent"
MEASURES = {"": _landmarks, "backgrounds": _backgrounds, "classes": _classes, "ranking": _ranking} | {
    condition: partial(_spoilt, condition) for condition in (*_HARD, "upside down")
}


class Ablation(NamedTuple):
    """A `stand_in` for one attribute of the engine, and the (set, measure) pairs on which that can matter."""

    owner: object
    attribute: str
    stand_in: object
    cases: tuple[tuple[str, str], ...]
    retrain: bool = False

    @contextmanager
    def applied(self):
        # Grids are cached for each model, and must not outlast or precede a patch.
        grids.pose_grids.cache_clear()
        try:
            with mock.patch.object(self.owner, self.attribute, self.stand_in):
                yield
        finally:
            grids.pose_grids.cache_clear()


def _on(*sets, measure=""):
    return tuple((name, measure) for name in sets)


def _without_opposites(prior, settings, plain, mirrored, turns=grids._turns):
    seen = {False: angles_near(plain, 0.5), True: angles_near(mirrored, 0.5)}
    every = turns(prior, settings, plain, mirrored)
    return tuple(turn for turn in every if np.isclose(np.cos(seen[turn.mirrored] - turn.angle), 1).any()) or every


ABLATIONS = {
    "align": Ablation(
        cascade.Cascade,
        "align",
        lambda _, proposals, *rest: proposals,
        (*(("fly_wings", condition) for condition in _HARD), *_on("faces", "mouse", "bees")),
    ),
    "the landmarks' evidence in the score": Ablation(
        cascade,
        "with_landmarks",
        lambda evidence, _: evidence,
        (*_on("faces", "bees"), *_on("faces", measure="backgrounds")),
    ),
    "the scene context": Ablation(
        SceneContext, "likeness", lambda _, pyramid, frames: np.zeros(len(frames)), _on("tongue", "mouse"), retrain=True
    ),
    "clutter negatives": Ablation(
        mining.Miner, "_in_clutter", lambda *_: [], _on("mouse", "faces", measure="backgrounds"), retrain=True
    ),
    "opposite angles": Ablation(
        grids, "_turns", _without_opposites, _on("running_mouse", "otoliths", measure="upside down")
    ),
    "the wide start for crowded images": Ablation(
        widening,
        "pose_grids",
        lambda prior, settings: grids.pose_grids(_as_if_alone(prior), settings),
        _on("bees", "flies"),
    ),
    "isotropy": Ablation(aligning, "is_isotropic", lambda *_: False, _on("blood", measure="classes"), retrain=True),
    "articulation": Ablation(
        component, "needs_articulation", lambda *_: False, _on("flies", "running_mouse", "tongue"), retrain=True
    ),
    "the tree": Ablation(
        ShapeTree,
        "marginals",
        lambda _, places, log_probabilities: softmax(log_probabilities, axis=1),
        _on("flies", "running_mouse"),
    ),
    "shrinking the score of a doubted fit": Ablation(
        LandmarkFitter, "relative_confidence", lambda *_: 1.0, _on("tongue", "otoliths", "running_mouse")
    ),
    "rival poses": Ablation(
        cascade.Cascade,
        "with_rivals",
        lambda _, found, considered: found,
        _on("trilobites", "tongue", measure="ranking"),
    ),
    "doubting a faint peak": Ablation(articulation, "_FAINT", 1e3, _on("running_mouse", "vine_leaves", "tongue")),
    "a chain's profile": Ablation(calibration, "_ALIKE", -np.inf, _on("worms", measure="backgrounds")),
    "one specimen for each landmark": Ablation(cascade, "_repeats", lambda _: (), _on("vine_leaves")),
    "mirror twins": Ablation(
        mining.Miner,
        "_is_on_twin",
        lambda _, windows, likeness, is_mirror_image: np.zeros(len(likeness), bool),
        _on("vine_leaves", "trilobites"),
        retrain=True,
    ),
    "cluttered copies": Ablation(
        augmentation.Augmenter, "_cluttered", lambda _, pixels: pixels, _on("flies", "otoliths"), retrain=True
    ),
    "verifying a sure proposal only once": Ablation(cascade, "_SURE_MARGIN", np.inf, _on("fly_wings")),
    "several components": Ablation(views, "_clusters", lambda _: None, _on("otoliths", "ducks"), retrain=True),
}


@cache
def _as_if_alone(prior):
    return replace(prior, crowded=False)


def ablations(run):
    """Figures with and without each stage and special-case rule, on sets where it can matter."""
    for name, ablation in run.chosen(ABLATIONS):
        for usual_set, measure in ablation.cases:
            for data in run.data_sets(usual_set):
                with_it = MEASURES[measure](data, data.models)
                with ablation.applied():
                    models = [gp.train(labels) for labels in data.trainings()] if ablation.retrain else data.models
                    without = MEASURES[measure](data, models)
                case = ", ".join(filter(None, (data.name, measure)))
                yield {"set": case, "switched off": name, "with it": with_it, "without it": without}


BENCHMARKS = (ablations,)
