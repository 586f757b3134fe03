"""Training the networks of a bending body, from images in which some bodies are traced."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from ...appearance.patches import PatchNetwork, View
from ...arrays import Complexes, Floats, Integers
from ...progress import Progress
from ...search.chain.calibration import Body
from ...search.chain.linking import LENGTH, STATIONS, Graph, Links, Nodes
from ...search.chain.parts import BodyParts, find_nodes, guided_chain, scored_nodes, smoothed
from ...search.chain.profile import BodyProfile
from ...shape.midline import Layout, distances_between, evenly, is_along, lengths_of
from ..gallery import Gallery
from ..mining import CLUTTER_IMAGES, clutter
from . import targets
from .networks import TrainingSet, averaged
from .targets import TracedView

FOLDS = 3
_FAINTEST = 1e-4
_CLUTTER_UNIT = 1.5
# In sizes of mean distance: a chain this near to a label is that body.
_MATCH = 0.25
# A chain with this share of a traced body's value may be a body that nobody traced.
_MAY_BE_UNTRACED = 0.6
# It is not, if this share of the traces have one at the same distance, to within this ratio and short of this far.
_MOST = 0.7
_EQUALLY_FAR = 0.15
_FAR = 2 * LENGTH
# What the few labels do not show is added to the deviations of a link's bend, and of the log length.
_UNSEEN_BEND = 0.3
_UNSEEN_LENGTH = 0.08


@dataclass(frozen=True, eq=False)
class Tracing:
    """The `views` of the training images at `unit` pixels to the unit, where bodies have this `contrast`."""

    views: list[TracedView]
    unit: float
    contrast: float

    @classmethod
    def of(cls, gallery: Gallery, images: Integers, owners: Integers, lines: Complexes) -> Self:
        """The tracing of some `images`, from (N, LINE_POINTS) `lines` in pixels that lie on the images `owners`."""
        unit = float(np.median(lengths_of(lines))) / LENGTH
        lines = lines / unit
        traced, groups = np.unique(owners, return_inverse=True)
        # With few images, the objects of one image are held out separately.
        folds = (groups if len(traced) >= FOLDS else np.arange(len(lines))) % FOLDS
        contrasts = [_contrast_along(lines[owners == image], View.of(gallery[image], unit, 0)) for image in traced]
        contrast = max(float(np.median(contrasts)), _FAINTEST)
        views = []
        for image in images:
            own = owners == image
            others = gallery.images[image].other_classes / unit
            views.append(TracedView(View.of(gallery[image], unit, contrast), lines[own], folds[own], others))
        # Clean images have few negatives, so synthetic clutter is added.
        for number in range(CLUTTER_IMAGES):
            view = View.of(clutter(number, gallery.mix), _CLUTTER_UNIT, contrast)
            views.append(TracedView(view, lines[:0], folds[:0], np.array([view.pyramid.bounds / _CLUTTER_UNIT])))
        return cls(views, unit, contrast)

    @property
    def lines(self) -> Complexes:
        return np.concatenate([traced.lines for traced in self.views])

    @property
    def links(self) -> Links:
        chords = np.diff(evenly(self.lines, STATIONS))
        bend = np.sqrt(np.mean(np.angle(chords[:, 1:] / chords[:, :-1]) ** 2))
        length = np.log(lengths_of(self.lines)).std()
        return Links(float(np.hypot(bend, _UNSEEN_BEND)), float(np.hypot(length, _UNSEEN_LENGTH)))

    def retraced(self, layout: Layout, places: Complexes) -> Complexes:
        """Lines in pixels that follow the bodies between their (N, P) labelled `places`, by their appearance there."""
        design = targets.RIDGES._replace(choose=partial(targets.ridge_patches, near=layout.shares))
        ridges = TrainingSet.of(design, self.views).learn()
        links = self.links
        rough = ((traced.view, line) for traced in self.views for line in traced.lines)
        lines = []
        for (view, line), guides in zip(rough, places / self.unit, strict=True):
            nodes = find_nodes(ridges, view.near(line, LENGTH / 4), line)
            chain = guided_chain(nodes, links, line, layout.shares, guides)
            lines.append(layout.bent_to(smoothed(chain.places)[0], guides))
        return evenly(np.array(lines)) * self.unit

    def learn(self, progress: Progress) -> tuple[BodyParts, list[Body | None], list[Body], int]:
        """The mean of all folds' networks, and what each found in the fold that it had not seen.

        That is the body for each label, in the label's direction, and the bodies that were found wrongly. Last comes
        the number of bodies that nobody seems to have traced.
        """
        by_fold, untraced = _learn_folds(self.views, self.links, progress)
        progress("Cross-validating", 0, 1)
        parts = replace(
            by_fold[0],
            stations=averaged([each.stations for each in by_fold]),
            offsets=averaged([each.offsets for each in by_fold]),
            ends=averaged([each.ends for each in by_fold]),
        )
        return parts, *_hold_out(self.views, by_fold, self.links, untraced), sum(map(len, untraced))


def _contrast_along(lines: Complexes, view: View) -> float:
    contrasts = view.contrasts[is_along(lines, view.places, None, targets.ASTRAY)]
    return float(np.median(contrasts)) if len(contrasts) else 0


def _learn_folds(
    views: Sequence[TracedView], links: Links, progress: Progress
) -> tuple[list[BodyParts], list[Complexes]]:
    """The networks that were trained without each fold, and the lines in each view that may be untraced bodies."""
    folds = 1 + max(int(traced.folds.max(initial=0)) for traced in views)
    progress("Learning the parts", 0, folds + 1)
    ridges = TrainingSet.of(targets.RIDGES, views).learn()
    nodes = [find_nodes(ridges, traced.view) for traced in views]
    first = TrainingSet.of(targets.FIRST_STATIONS, views).learn()
    untraced = _untraced(views, nodes, first, links)
    mined = []
    for traced, (places, headings, _), ignored in zip(views, nodes, untraced, strict=True):
        wrong = ~is_along(ignored, places, headings, 2 * targets.ASTRAY)
        mined.append(replace(traced, wrong=(places[wrong], headings[wrong])))
    training_sets = [TrainingSet.of(design, mined) for design in (targets.LAST_STATIONS, targets.OFFSETS, targets.ENDS)]
    profile = BodyProfile.fit([(traced.view, traced.lines) for traced in views])
    by_fold = []
    for fold in range(folds):
        progress("Learning the parts", fold + 1, folds + 1)
        stations, offsets, ends = (each.learn(without=fold) for each in training_sets)
        by_fold.append(BodyParts(ridges, stations, offsets, ends, profile))
    return by_fold, untraced


def _untraced(
    views: Sequence[TracedView], nodes: Sequence[Nodes], stations: PatchNetwork, links: Links
) -> list[Complexes]:
    """The chains that score nearly as well as the traced bodies, under a network trained on few wrong nodes."""
    chains = [
        Graph(scored_nodes(stations, traced.view, own), links).explain()
        for traced, own in zip(views, nodes, strict=True)
    ]
    is_traced = [_shares_along(traced.lines, found.places) > 0.5 for traced, found in zip(views, chains, strict=True)]
    values = np.concatenate([found.values[own] for found, own in zip(chains, is_traced, strict=True)])
    least = _MAY_BE_UNTRACED * np.median(values) if len(values) else np.inf
    untraced = [
        found.places[(found.values > least) & ~own & ~traced.is_of_other_class(found.places)]
        for traced, found, own in zip(views, chains, is_traced, strict=True)
    ]
    return _without_companions(views, untraced)


def _without_companions(views: Sequence[TracedView], untraced: list[Complexes]) -> list[Complexes]:
    """Drop the lines that lie equally far from most traces: they belong to the specimen, as its other edge does."""
    distances = [
        distances_between(evenly(traced.lines, STATIONS)[:, None], chains)
        for traced, chains in zip(views, untraced, strict=True)
    ]
    nearest = np.concatenate([each.min(axis=1, initial=_FAR) for each in distances])
    usual = np.median(nearest)
    if len(nearest) < FOLDS or usual == _FAR or np.mean(abs(nearest / usual - 1) < _EQUALLY_FAR) < _MOST:
        return untraced
    return [
        chains[each.min(axis=0, initial=_FAR) > 1.5 * usual] for chains, each in zip(untraced, distances, strict=True)
    ]


def _shares_along(lines: Complexes, chains: Complexes) -> Floats:
    """(K,) the share of each chain's points that lie on any of the lines."""
    return is_along(lines, chains.ravel(), None, 1.5 * targets.ASTRAY).reshape(chains.shape).mean(axis=1)


def _hold_out(
    views: Sequence[TracedView], by_fold: Sequence[BodyParts], links: Links, untraced: Sequence[Complexes]
) -> tuple[list[Body | None], list[Body]]:
    """The body that was found for each label, in the label's direction, and those that were found wrongly."""
    matches: list[Body | None] = []
    wrong = []
    for traced, ignored in zip(views, untraced, strict=True):
        own: list[Body | None] = [None] * len(traced.lines)
        for fold in np.unique(traced.folds).tolist():
            for body in by_fold[fold].find(traced.view, links):
                distances = distances_between(traced.lines, body.line) / traced.lines.std(axis=1)
                if traced.folds[nearest := distances.argmin()] != fold:
                    continue
                if distances[nearest] < _MATCH:
                    label = traced.lines[nearest]
                    own[nearest] = min(body, body.reversed(), key=lambda each: abs(each.line - label).mean())
                elif _shares_along(ignored, body.line[None])[0] < 0.5:
                    wrong.append(body)
        matches += own
    return matches, wrong
