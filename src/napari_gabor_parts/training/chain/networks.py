"""Training the networks of a bending body, on patches that are bent, relit and overlaid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...appearance.patches import Grids, PatchNetwork, View, describe
from ...appearance.perceptron import Adam, Perceptron
from ...arrays import Complexes, Floats, Integers
from ...search.chain.linking import STEP
from .targets import Design, Patches, TracedView

_BATCH = 128
_RATE = 0.01
# The deviation of the curvature that is added to half the patches.
_BEND = 0.08


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The (N, D) descriptors that are the `inputs` of a network, and the rest of their `Patches`."""

    design: Design
    inputs: Floats
    classes: Floats
    values: Floats
    folds: Integers

    @classmethod
    def of(cls, design: Design, views: Sequence[TracedView]) -> Self:
        rng = np.random.default_rng(0)
        bodies = sum(len(traced.lines) for traced in views)
        # An image without a body counts as a tenth of all bodies.
        weights = [10 * len(traced.lines) or bodies for traced in views]
        donor = next(traced for traced in views if len(traced.lines))
        chosen = []
        inputs = []
        for traced, weight in zip(views, weights, strict=True):
            chosen.append(design.choose(traced, design.examples * weight // sum(weights), rng))
            inputs.append(_varied(design, traced, chosen[-1], traced if len(traced.lines) else donor, rng))
        *_, classes, values, folds = map(np.concatenate, zip(*chosen, strict=True))
        return cls(design, np.concatenate(inputs), classes.astype(np.float32), values.astype(np.float32), folds)

    def learn(self, without: int = -1) -> PatchNetwork:
        """A network that has seen all but one fold: by cross-entropy on the classes, and Huber's loss on the values."""
        steps = self.design.steps
        rng = np.random.default_rng(without + 1)
        count = self.classes.shape[1]
        outputs = count + self.values.shape[1]
        adam = Adam(Perceptron.untrained(self.inputs.shape[1], self.design.units, outputs, rng))
        perceptron = adam.perceptron
        for step, batch in enumerate(rng.choice(np.flatnonzero(self.folds != without), (steps, _BATCH))):
            inputs = self.inputs[batch]
            activations = perceptron.activations(inputs)
            slopes = activations @ perceptron.output
            if count:
                chances = np.exp(slopes[:, :count] - slopes[:, :count].max(axis=1, keepdims=True)) + 1e-9
                slopes[:, :count] = chances / chances.sum(axis=1, keepdims=True) - self.classes[batch]
            misses = slopes[:, count:] - self.values[batch]
            slopes[:, count:] = np.where(np.isnan(misses), 0, misses.clip(-0.5, 0.5))
            adam.step(perceptron.gradient(inputs, activations, slopes), _RATE * min(step / 20 + 0.05, 1 - step / steps))
        return PatchNetwork(self.design.grids, perceptron)


def averaged(networks: Sequence[PatchNetwork]) -> PatchNetwork:
    """One network whose outputs are the mean of theirs."""
    perceptrons = [network.perceptron for network in networks]
    hidden = np.hstack([each.hidden for each in perceptrons])
    bias = np.hstack([each.bias for each in perceptrons])
    output = np.vstack([each.output for each in perceptrons]) / len(networks)
    return PatchNetwork(networks[0].grids, Perceptron(hidden, bias, output))


def _varied(
    design: Design, traced: TracedView, patches: Patches, donor: TracedView, rng: np.random.Generator
) -> Floats:
    count = len(patches.places)
    bends = rng.normal(0, _BEND, count) * (rng.random(count) < 0.5)
    cut = traced.view.cut(design.grids, patches.places, patches.along, patches.across, bends)
    overlaid = np.flatnonzero(rng.random(count) < design.overlaid)
    gains = np.exp(rng.normal(0, design.relighting, (count, 1))).astype(np.float32)
    noises = rng.random((count, 1), np.float32) ** 2
    for grid, overlay in zip(cut, _overlays(design.grids, donor, len(overlaid), rng), strict=True):
        grid[overlaid] += overlay
        grid *= gains
        grid += noises * (rng.random(grid.shape, np.float32) - 0.5)
    return describe(cut)


def _along_edges(view: View, places: Complexes) -> Complexes:
    """The heading at each place in which the image changes least."""
    upright = np.ones_like(places)
    (grid,) = view.cut(((2, STEP),), places, upright, 1j * upright, np.zeros(len(places)))
    return 1j * np.exp(1j * np.angle(grid @ np.array([-1 - 1j, -1 + 1j, 1 - 1j, 1 + 1j])))


def _overlays(grids: Grids, traced: TracedView, count: int, rng: np.random.Generator) -> list[Floats]:
    """Patches that have a body beside or across their middle, or else a textured piece of background."""
    places, headings, _ = traced.draw(rng.random(count), rng)
    ground = rng.random(count) < 0.5
    places[ground] = traced.background(int(ground.sum()), rng)
    headings[ground] = _along_edges(traced.view, places[ground]) * rng.choice([-1, 1], ground.sum())
    aside = rng.uniform(0.4, 1.3, count) * rng.choice([-STEP, STEP], count)
    places += 1j * headings * aside * np.where(rng.random(count) < 0.3, rng.random(count), 1)
    headings *= np.exp(1j * rng.normal(0, rng.choice([0.15, 2], count)))
    strengths = rng.uniform(0.5, 1.1, (count, 1)).astype(np.float32)
    return [strengths * grid for grid in traced.view.cut(grids, places, headings, 1j * headings, np.zeros(count))]
