"""The training patches of each network of a bending body, and their targets."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from ...appearance.patches import Grids, View
from ...arrays import Complexes, Flags, Floats, Integers
from ...search.chain.linking import STATIONS, STEP
from ...search.chain.parts import AXES, FINEST_STEP, RINGS
from ...shape.midline import LINE_POINTS, as_points, headings_of, is_along

ASTRAY = 2.0
"""A place this far from every midline is on none."""


@dataclass(frozen=True, eq=False)
class TracedView:
    """A training image with n traced bodies."""

    view: View
    lines: Complexes  # (n, LINE_POINTS)
    folds: Integers  # (n,) the fold in which each line is held out
    other_classes: Floats  # (m, 2, 2) boxes around their objects
    wrong: tuple[Complexes, Complexes] | None = None  # places and headings of nodes that are on no untraced body

    def draw(self, shares: Floats, rng: np.random.Generator) -> tuple[Complexes, Complexes, Integers]:
        """The place, heading and fold of a random body at each share of its length, from a random end."""
        bodies = rng.integers(len(self.lines), size=len(shares))
        return self.at(bodies, shares, rng.random(len(shares)) < 0.5)

    def at(self, bodies: Integers, shares: Floats, backwards: Flags) -> tuple[Complexes, Complexes, Integers]:
        if not len(bodies):
            return np.empty(0, complex), np.empty(0, complex), bodies
        position = bodies * LINE_POINTS + np.where(backwards, 1 - shares, shares).clip(0, 1) * (LINE_POINTS - 1)
        indices = np.arange(self.lines.size)
        places, headings = (
            np.interp(position, indices, each.ravel()) for each in (self.lines, headings_of(self.lines))
        )
        return places, np.exp(1j * np.angle(headings)) * np.where(backwards, -1, 1), self.folds[bodies]

    def folds_at(self, places: Complexes) -> Integers:
        """The fold of the body that is nearest to each place, or the first if there is none."""
        if not len(self.lines):
            return np.zeros(len(places), np.intp)
        return self.folds[abs(places[:, None] - self.lines[:, LINE_POINTS // 2]).argmin(axis=1)]

    def background(self, count: int, rng: np.random.Generator) -> Complexes:
        """Random places, mostly where the image has contrast. A few may be on bodies that nobody traced."""
        if not len(self.view.places):
            return np.zeros(count, complex)
        weights = self.view.contrasts.astype(float)
        return rng.choice(self.view.places, count, p=weights / weights.sum()) + _scatter(1, count, rng)

    def is_of_other_class(self, lines: Complexes) -> Flags:
        points = as_points(lines)[:, :, None]
        inside = (points > self.other_classes[:, 0] - STEP) & (points < self.other_classes[:, 1] + STEP)
        return np.any(inside.all(axis=(1, 3)), axis=1)


class Patches(NamedTuple):
    """Where N patches are cut, the (N, C) `classes` and (N, R) `values` to learn of them, and their `folds`.

    Each patch has the axes `along` and `across`. A value is NaN where there is nothing to learn.
    """

    places: Complexes
    along: Complexes
    across: Complexes
    classes: Floats
    values: Floats
    folds: Integers


class Design(NamedTuple):
    """A network on some `grids` with so many hidden `units`, so many `examples`, and its `steps` of training.

    The share `overlaid` of its patches have another laid on them. `relighting` is the deviation of their log contrast.
    """

    choose: Callable[[TracedView, int, np.random.Generator], Patches]
    grids: Grids
    units: int
    examples: int
    steps: int
    overlaid: float = 0.4
    relighting: float = 0.5


def _scatter(deviation: float, count: int, rng: np.random.Generator) -> Complexes:
    return rng.normal(0, deviation, count) + 1j * rng.normal(0, deviation, count)


def _axes(headings: Complexes, turn: float, rng: np.random.Generator) -> tuple[Complexes, Complexes]:
    """The axes of patches with about these headings, a little longer or wider, and half of them mirrored."""
    count = len(headings)
    along = headings * np.exp(rng.normal(0, 0.1, count) + 1j * rng.normal(0, turn, count))
    return along, 1j * along * np.exp(rng.normal(0, 0.1, count)) * rng.choice([-1, 1], count)


def _located(offsets: Complexes, along: Complexes, across: Complexes) -> Complexes:
    """Offsets in the image, as ahead + i aside in each patch's own axes."""
    return (offsets / along).real + 1j * (offsets / across).real


def _spread_over(positions: Floats, count: int, width: float) -> Floats:
    """(N, count) soft labels around fractional class numbers."""
    return scipy.special.softmax(-(((positions[:, None] - np.arange(count)) / width) ** 2) / 2, axis=1)


def ridge_patches(traced: TracedView, count: int, rng: np.random.Generator, near: Floats | None = None) -> Patches:
    """Patches at any angle: on a midline, beside one, and elsewhere. Perhaps only `near` some shares of its length."""
    on = count // 2 if len(traced.lines) else 0
    shares = rng.uniform(-0.03, 1.03, on) if near is None else rng.choice(near, on) + rng.normal(0, 0.02, on)
    middles, headings, folds = traced.at(rng.integers(len(traced.lines), size=on), shares, np.zeros(on, bool))
    beside = middles[: on // 2] + _scatter(STEP, on // 2, rng)
    off = np.append(beside, traced.background(on // 2, rng))
    off = off[~is_along(traced.lines, off, None, ASTRAY)]
    places = np.append(middles + 1j * headings * rng.uniform(-1.4, 1.4, on), off)
    along, across = _axes(np.ones(len(places), complex), 10, rng)
    axes = np.angle(_located(headings, along[:on], across[:on])) / np.pi * AXES
    nearness = np.maximum(1 - abs((axes[:, None] - np.arange(AXES) + AXES / 2) % AXES - AXES / 2), 0)
    classes = scipy.linalg.block_diag(nearness, np.ones((len(off), 1)))
    offsets = _located(middles - places[:on], along[:on], across[:on])
    values = np.full((len(places), AXES), np.nan)
    values[:on] = np.where(nearness > 0, (offsets[:, None] * np.exp(-1j * np.pi / AXES * np.arange(AXES))).imag, np.nan)
    return Patches(places, along, across, classes, values, np.append(folds, traced.folds_at(off)))


def station_patches(traced: TracedView, count: int, rng: np.random.Generator) -> Patches:
    """Patches along a midline, and as negatives near misses, random places, and the `wrong` nodes of each view."""
    on = count // 2 if len(traced.lines) else 0
    shares = rng.uniform(-0.5, STATIONS - 0.5, on) / (STATIONS - 1)
    middles, headings, folds = traced.draw(shares, rng)
    overshoot = (shares - shares.clip(0, 1)) * STEP * (STATIONS - 1)
    middles += headings * (overshoot + 1j * rng.normal(0, 0.5, on))
    few = on // 5
    tips, inwards, _ = traced.draw(np.zeros(few), rng)
    turns = np.exp(2j * np.pi * rng.random(2 * few))
    off = [tips - inwards * rng.uniform(0.6, 2, few) * STEP, middles[:few] + _scatter(2, few, rng)]
    off.append(traced.background(few, rng))
    facing = [inwards * rng.choice([-1, 1], few), turns]
    if traced.wrong and len(traced.wrong[0]):
        places, directions = traced.wrong
        picked = rng.integers(len(places), size=count // 5)
        off.append(places[picked])
        facing.append(directions[picked] * rng.choice([-1, 1], len(picked)))
    places, directions = np.concatenate(off), np.concatenate(facing)
    astray = ~is_along(traced.lines, places, directions, ASTRAY)
    classes = scipy.linalg.block_diag(_spread_over(shares * (STATIONS - 1), STATIONS, 0.4), np.ones((astray.sum(), 1)))
    along, across = _axes(np.append(headings, directions[astray]), 0.12, rng)
    folds = np.append(folds, traced.folds_at(places[astray]))
    return Patches(np.append(middles, places[astray]), along, across, classes, classes[:, :0], folds)


def offset_patches(traced: TracedView, count: int, rng: np.random.Generator) -> Patches:
    """Patches a little off a midline. Half are near an end, and face out of it."""
    count *= len(traced.lines) > 0
    tip = rng.random(count) < 0.5
    targets, headings, folds = traced.draw(np.where(tip, 1, rng.uniform(0.45, 1, count)), rng)
    spread = rng.choice([0.5, 1.2], count)
    places = targets + headings * spread * (tip * rng.normal(0, 2.5, count) + 1j * rng.normal(0, 1, count))
    along, across = _axes(headings, 0.15, rng)
    offsets = _located(targets - places, along, across)
    values = np.where(
        np.column_stack([~tip, tip, tip]), np.column_stack([offsets.imag, offsets.real, offsets.imag]), np.nan
    )
    return Patches(places, along, across, values[:, :0], values, folds)


def end_patches(traced: TracedView, count: int, rng: np.random.Generator) -> Patches:
    """Patches that face the nearer end, from both halves of the bodies."""
    count *= len(traced.lines) > 0
    rings = rng.integers(RINGS, size=count)
    last_half = rng.random(count) < 0.5
    shares = (rings + rng.uniform(-0.3, 0.7, count)) / (STATIONS - 1)
    places, inwards, folds = traced.at(rng.integers(len(traced.lines), size=count), shares, last_half)
    along, across = _axes(-inwards, 0.12, rng)
    classes = np.eye(2 * RINGS)[rings + RINGS * last_half]
    return Patches(places + _scatter(0.5, count, rng), along, across, classes, classes[:, :0], folds)


_COARSE = (11, 1.0), (11, 2.5)
RIDGES = Design(ridge_patches, ((9, 1.0), (9, 2.5)), 48, 30_000, 1200)
FIRST_STATIONS = Design(station_patches, _COARSE, 48, 12_000, 500)
LAST_STATIONS = Design(station_patches, _COARSE, 80, 60_000, 2400, overlaid=0.55)
OFFSETS = Design(offset_patches, ((13, FINEST_STEP), (9, 1.6)), 48, 30_000, 1400)
# The ends may differ only in brightness, so relight little. Overlays keep the background from being learnt.
ENDS = Design(end_patches, ((11, FINEST_STEP), (7, 1.3)), 32, 50_000, 2500, overlaid=0.7, relighting=0.15)
