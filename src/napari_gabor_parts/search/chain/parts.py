"""The appearance of a bending body: four small networks that read patches of the image."""

from dataclasses import dataclass

import numpy as np
import scipy

from ...appearance.patches import PatchNetwork, View
from ...arrays import Complexes, Floats
from ...shape.midline import LINE_POINTS, evenly, headings_of
from .calibration import Body
from .linking import STATIONS, STEP, Chains, Graph, Links, Nodes
from .profile import BodyProfile

AXES = 8
FINEST_STEP = 0.6
RINGS = 6
"""Pairs of stations, counted inwards from the two ends, that are compared to tell which end is the first."""

# The least probability at which a place and an axis become a node.
_LIKELY = 0.1
_NODE_SPACING = 1.5
# A station gains where its probability is above the first. The second bounds what a covered station loses.
_EVEN_CHANCE = 0.025
_LEAST_CHANCE = 0.004
# How far a rough point is expected to be from the body's.
_GUIDE_ERROR = 2.5
# For each point of a line, the stations that support it: those near it, and for an end only its own.
_NEAR_STATIONS = abs(np.linspace(0, STATIONS - 1, LINE_POINTS)[:, None] - np.arange(STATIONS)) <= np.pad(
    np.full((LINE_POINTS - 2, 1), 3), [(1, 1), (0, 0)]
)
_PLACING_ROUNDS = 3
_BENDS = np.diff(np.eye(LINE_POINTS), 3, axis=0)
_SMOOTHING = np.linalg.inv(np.eye(LINE_POINTS) + 0.5 * _BENDS.T @ _BENDS)


def find_nodes(ridges: PatchNetwork, view: View, rough: Complexes | None = None) -> Nodes:
    """Where a midline may pass, from one upright patch at each place of the view, and along any `rough` line.

    Until the nodes are scored, all stations gain alike.
    """
    outputs = ridges.read(view, view.places, np.ones_like(view.places))
    chances = scipy.special.softmax(outputs[:, : AXES + 1], axis=1)[:, :AXES]
    before, after = np.roll(chances, 1, axis=1), np.roll(chances, -1, axis=1)
    totals = before + chances + after
    at, axis = peaks = np.nonzero((totals > _LIKELY) & (chances >= before) & (chances > after))
    headings = np.exp(1j * np.pi / AXES * (axis + (after[peaks] - before[peaks]) / totals[peaks]))
    places = view.places[at] + 1j * np.exp(1j * np.pi / AXES * axis) * outputs[at, AXES + 1 + axis]
    places, headings, chances = _thinned(places, headings, totals[peaks])
    # A midline goes on where it is crossed, or fades towards a tip.
    sure = chances > 0.5
    onward = places[sure] + STEP * np.array([[-0.8], [-0.4], [0.4], [0.8]]) * headings[sure]
    headings = np.append(headings, np.tile(headings[sure], len(onward)))
    places, headings, chances = _thinned(np.append(places, onward), headings, np.append(chances, np.zeros(onward.size)))
    if rough is not None:
        dense = evenly(rough[None], 2 * LINE_POINTS)[0]
        places = np.append(places, dense)
        headings = np.append(headings, headings_of(dense))
        chances = np.pad(chances, (0, len(dense)))
    return Nodes(places, headings, np.tile(_as_gains(chances / STATIONS)[:, None], (2, STATIONS)))


def _thinned(places: Complexes, headings: Complexes, chances: Floats) -> tuple[Complexes, Complexes, Floats]:
    """The likeliest node in each small cell of place and axis."""
    order = (-chances).argsort(kind="stable")
    axes = np.round(np.angle(headings) / np.pi * AXES) % AXES
    cells = np.round(places / _NODE_SPACING) * AXES + axes
    kept = order[np.unique(cells[order], return_index=True)[1]]
    return places[kept], headings[kept], chances[kept]


def station_chances(stations: PatchNetwork, view: View, places: Complexes, headings: Complexes) -> Floats:
    """(..., STATIONS) the probability that each station lies at each place, facing along the heading."""
    return scipy.special.softmax(stations.read(view, places, headings), axis=-1)[..., :STATIONS]


def _as_gains(chances: Floats) -> Floats:
    return np.log((chances.astype(float) + _LEAST_CHANCE) / _EVEN_CHANCE)


def scored_nodes(stations: PatchNetwork, view: View, nodes: Nodes) -> Nodes:
    """With the gain of each station. A node is read in both directions, which should agree."""
    places, headings, _ = nodes
    ahead = station_chances(stations, view, places, headings)
    behind = station_chances(stations, view, places, -headings)
    gains = _as_gains((ahead + behind[:, ::-1]) / 2)
    return Nodes(places, headings, np.concatenate([gains, gains[:, ::-1]]))


def guided_chain(nodes: Nodes, links: Links, rough: Complexes, shares: Floats, guides: Complexes) -> Chains:
    """The best chain that passes near the `guides` at their `shares` of its length, or else the `rough` line.

    A guide is NaN where it is unknown.
    """
    known = np.isfinite(guides)
    guided, first = np.unique(np.rint(shares[known] * (STATIONS - 1)).astype(int), return_index=True)
    costs = np.zeros_like(nodes.gains)
    costs[:, guided] = (abs(np.tile(nodes.places, 2)[:, None] - guides[known][first]) / _GUIDE_ERROR) ** 2 / 2
    chains = Graph(nodes, links).best_chain(costs)
    return chains if len(chains.values) else Chains(rough[None], np.zeros(1), np.zeros(1))


def smoothed(lines: Complexes) -> Complexes:
    """(K, LINE_POINTS) evenly spaced points on smooth lines near K polylines."""
    return evenly(evenly(lines) @ _SMOOTHING)


@dataclass(frozen=True, eq=False)
class BodyParts:
    """The networks in the order of their use, and the profile that checks their result."""

    ridges: PatchNetwork  # for an upright patch: along which of the `AXES` a midline passes, if any, and its offset
    stations: PatchNetwork  # for a turned patch: which of the `STATIONS` it shows, if any, counted from either end
    offsets: PatchNetwork  # the sideways offset of the midline, then the offset of the tip for a patch facing an end
    ends: PatchNetwork  # for a patch facing the nearer end: which of the `RINGS` it is in, for each half
    profile: BodyProfile

    def find(self, view: View, links: Links) -> list[Body]:
        """The bodies that together explain a view best."""
        nodes = scored_nodes(self.stations, view, find_nodes(self.ridges, view))
        return self._bodies(view, Graph(nodes, links).explain())

    def fit(self, view: View, links: Links, rough: Complexes, shares: Floats, guides: Complexes) -> Body:
        """The body of the `guided_chain`."""
        nodes = scored_nodes(self.stations, view, find_nodes(self.ridges, view, rough))
        return self._bodies(view, guided_chain(nodes, links, rough, shares, guides))[0]

    def _bodies(self, view: View, chains: Chains) -> list[Body]:
        lines = self.placed(view, chains.places)
        chances = station_chances(self.stations, view, lines, headings_of(lines))
        support = (chances * _NEAR_STATIONS).sum(axis=-1).astype(float)
        likeness = self.profile.likeness(view, lines)
        return list(map(Body, lines, chains.values, chains.leads, likeness, support, self.direction(view, lines)))

    def placed(self, view: View, lines: Complexes) -> Complexes:
        """(K, LINE_POINTS) rough lines, moved onto the middle of their bodies and out to their tips."""
        for _ in range(_PLACING_ROUNDS):
            lines = smoothed(lines)
            headings = _outwards(lines)
            offsets = _read_both_ways(self.offsets, view, lines, headings, signs=(-1, 1, -1))
            aside, tip_ahead, tip_aside = np.moveaxis(offsets, -1, 0)
            moves = 1j * aside
            moves[:, [0, -1]] = (tip_ahead + 1j * tip_aside)[:, [0, -1]]
            lines = lines + moves * headings
            # An end that retreats must not leave its neighbour ahead of it.
            lines = np.delete(lines, [1, -2], axis=1)
        return smoothed(lines)

    def direction(self, view: View, lines: Complexes) -> Floats:
        """(K,) the evidence that each line starts at the body's first end."""
        rings = np.rint(np.linspace(0, STATIONS - 1, LINE_POINTS)[: 2 * RINGS - 1] - 0.01).astype(int)
        headings = _outwards(lines)
        halves = []
        for side in (1, -1):
            points = np.arange(LINE_POINTS)[::side][: len(rings)]
            outputs = _read_both_ways(self.ends, view, lines[:, points], headings[:, points])
            odds = (outputs[..., :RINGS] - outputs[..., RINGS:])[:, np.arange(len(rings)), rings]
            # The halves of a body differ most at the tips.
            halves.append(np.average(odds, axis=1, weights=np.arange(len(rings), 0, -1)))
        return (halves[0] - halves[1]).astype(float)


def _read_both_ways(
    network: PatchNetwork, view: View, places: Complexes, headings: Complexes, signs: tuple[int, ...] = (1,)
) -> Floats:
    """The mean output for each patch and its mirror image, in which the outputs take these `signs`."""
    return (network.read(view, places, headings) + network.read(view, places, headings, mirrored=True) * signs) / 2


def _outwards(lines: Complexes) -> Complexes:
    """The heading at each point, towards the nearer end."""
    return headings_of(lines) * np.where(np.arange(LINE_POINTS) < LINE_POINTS / 2, -1, 1)
