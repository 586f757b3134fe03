"""Linking oriented parts into chains, and choosing the chains that together explain an image best.

A node is a place and an axis. Either end of a chain may come first, so each node is used in both directions:
of N nodes, node n faces along its heading and node N + n against it.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import scipy

from ...arrays import Complexes, Flags, Floats, Integers
from ...compiled import kernel
from ...shape.midline import as_points, distances_between, lengths_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LENGTH = 64.0
"""Of a typical body, in the units of a view."""

STATIONS = 13
STEP = LENGTH / (STATIONS - 1)

# Two stretches of midline are one if they are this near, and the cosine of the angle between them this high.
_SAME_PLACE = 2.2
_SAME_AXIS = 0.75
# The deviations of a node's axis in radians, and of the logarithm of one link's length.
_AXIS_ERROR = 0.18
_STRETCH = 0.35
# Gains and costs are in nats. A station that lies on another chain, or on its own, loses its gain and this much more.
_SHARING_COST = 0.6
# The least value of a chosen chain. Without it, two halves of a body would each be extended over the background.
_ENTRY_COST = 8.0
# Chains whose stations are further apart than this on average are different hypotheses.
_DIFFERENT = 3.0
_MOST_CANDIDATES = 600
_IMPOSSIBLE = -1e9


class Nodes(NamedTuple):
    """(N,) `places` and unit `headings`, and the (2 N, STATIONS) `gains` of putting each station on each."""

    places: Complexes
    headings: Complexes
    gains: Floats


class Chains(NamedTuple):
    """K chains that were chosen together."""

    places: Complexes  # (K, STATIONS)
    values: Floats  # (K,) what each adds to the total: its gains, less its links' costs and its overlaps
    leads: Floats  # (K,) how far the total falls if that chain is replaced by a different one, or removed


@dataclass(frozen=True)
class Links:
    """The prior on a chain: the deviations of a link's `bend` in radians, and of the logarithm of the `length`."""

    bend: float
    length: float

    def costs(self, chords: Complexes, leaving: Complexes, arriving: Complexes) -> Floats:
        """The costs of links along some `chords` between nodes with two headings, under Student's t."""
        bends = np.angle(arriving / leaving)
        # On an arc, the chord makes the same angle with the heading at either end.
        skews = np.angle(chords / leaving) - bends / 2
        steps = abs(chords) / STEP
        turning = 2 * np.log1p((bends / self.bend) ** 2 / 3) + 2 * np.log1p((skews / _AXIS_ERROR) ** 2 / 3)
        # A longer link explains more of the body.
        return turning + (np.log(steps) / _STRETCH) ** 2 / 2 - (steps - 1)

    def length_costs(self, lines: Complexes) -> Floats:
        return 3 * np.log1p((np.log(lengths_of(lines) / LENGTH) / self.length) ** 2 / 5)


class Graph:
    """The nodes of one image, the links that they can form, and which of them lie on one stretch of midline."""

    def __init__(self, nodes: Nodes, links: Links) -> None:
        count = len(nodes.places)
        self._links = links
        self._places = places = np.tile(nodes.places, 2)
        self._headings = headings = np.append(nodes.headings, -nodes.headings)
        self._gains = nodes.gains
        self._opposite = opposite = np.roll(np.arange(2 * count), count)

        first, second = scipy.spatial.KDTree(as_points(nodes.places)).query_pairs(1.7 * STEP, output_type="ndarray").T
        first = first + count * (((places[second] - places[first]) / headings[first]).real < 0)
        second = second + count * ((headings[second] / headings[first]).real < 0)
        offsets = (places[second] - places[first]) / headings[first]
        turns = headings[second] / headings[first]

        linked = (offsets.real > STEP / 2) & (abs(offsets.imag) < 0.8 * offsets.real)
        costs = links.costs(offsets[linked], np.ones(1, complex), turns[linked])
        starts, ends = first[linked], second[linked]
        self._edges = np.append(starts, opposite[ends]), np.append(ends, opposite[starts]), np.tile(costs, 2)

        alike = (offsets.real < 0.6 * STEP) & (abs(offsets.imag) < _SAME_PLACE) & (turns.real > _SAME_AXIS)
        pairs = np.array([first[alike], second[alike]])
        pairs = np.hstack([pairs, pairs[::-1], [np.arange(count)] * 2])
        self._alike = np.hstack([pairs, opposite[pairs]])

    def best_chain(self, costs: Floats) -> Chains:
        """The one best chain, if there is any, under (2 N, STATIONS) further costs that its value leaves out."""
        totals, previous = _viterbi(self._gains - costs, *self._edges)
        last = np.flatnonzero(totals[:, -1] >= totals[:, -1].max(initial=_IMPOSSIBLE / 2))[:1]
        paths = _trace(previous, self._opposite, last, np.full(len(last), STATIONS - 1))
        values = self._values(paths)
        return Chains(self._places[paths], values, np.maximum(values - _ENTRY_COST, 0))

    def explain(self) -> Chains:
        """The chains of highest total value or, if none exceeds the entry cost, the best one.

        The candidates are the best chains through each node and station that beat those through its neighbours.
        """
        totals, previous = _viterbi(self._gains, *self._edges)
        # The best way on from a node is the best way to it from the other end.
        through = (totals + totals[self._opposite, ::-1] - self._gains)[:, : STATIONS // 2 + 1]
        peaks = _peaks(through, *self._alike) & (through > _ENTRY_COST)
        paths = _trace(previous, self._opposite, *np.nonzero(peaks))
        backwards = paths[:, :1] > self._opposite[paths[:, -1:]]
        paths = np.unique(np.where(backwards, self._opposite[paths[:, ::-1]], paths), axis=0)
        chains = _choose(self._places[paths], self._values(paths), self._overlaps(paths))
        return chains if len(chains.values) else self.best_chain(np.zeros(1))

    def _values(self, paths: Integers) -> Floats:
        """(K,) the value of each chain alone."""
        places, headings = self._places[paths], self._headings[paths]
        gains = self._gains[paths, np.arange(STATIONS)]
        offsets = (places[:, None] - places[:, :, None]) / headings[:, :, None]
        parallel = abs((headings[:, None] / headings[:, :, None]).real) > _SAME_AXIS
        retraced = np.triu((abs(offsets.real) < STEP / 2) & (abs(offsets.imag) < _SAME_PLACE) & parallel, 3).any(axis=2)
        links = self._links.costs(np.diff(places), headings[:, :-1], headings[:, 1:]).sum(axis=1)
        return (gains - retraced * _stakes(gains)).sum(axis=1) - links - self._links.length_costs(places)

    def _on_nodes(self, paths: Integers, weights: Floats) -> "csr_array":
        rows = np.arange(len(paths)).repeat(STATIONS)
        return scipy.sparse.csr_array((weights.ravel(), (rows, paths.ravel())), (len(paths), len(self._places)))

    def _overlaps(self, paths: Integers) -> "csr_array":
        """(K, K) what two chains lose if both are chosen."""
        first, second = np.hstack([self._alike, [self._alike[0], self._opposite[self._alike[1]]]])
        alike = scipy.sparse.csr_array((np.ones(len(first)), (first, second)), (len(self._places),) * 2)
        covered = (self._on_nodes(paths, np.ones(paths.shape)) @ alike).sign()
        shared = self._on_nodes(paths, _stakes(self._gains[paths, np.arange(STATIONS)])) @ covered.T
        return (shared + shared.T) / 2


def _stakes(gains: Floats) -> Floats:
    return np.maximum(gains, 0) + _SHARING_COST


def _choose(places: Complexes, values: Floats, overlaps: "csr_array") -> Chains:
    """The best choice among candidates, cluster by cluster of those that overlap."""
    clusters, labels = scipy.sparse.csgraph.connected_components(overlaps, directed=False)
    leads = np.full(len(values), np.nan)
    added = values.copy()
    for cluster in range(clusters):
        members = np.flatnonzero(labels == cluster)
        members = members[(-values[members]).argsort()[:_MOST_CANDIDATES]]
        between = overlaps[members].toarray()[:, members]
        np.fill_diagonal(between, 0)
        choices, totals = _choices(values[members] - _ENTRY_COST, between)
        best = choices[totals.argmax()]
        added[members] -= between @ best
        for member in members[best]:
            same = distances_between(places[members], places[member]) < _DIFFERENT
            runner_up = totals[~choices[:, same].any(axis=1)].max(initial=0)
            leads[member] = max(min(totals.max() - runner_up, added[member] - _ENTRY_COST), 0)
    chosen = np.isfinite(leads)
    return Chains(places[chosen], added[chosen], leads[chosen])


@kernel
def _peaks(values: Floats, nodes: Integers, neighbours: Integers) -> Flags:
    peaks = np.ones(values.shape, np.bool_)
    for pair in range(len(nodes)):
        for station in range(values.shape[1]):
            peaks[nodes[pair], station] &= values[nodes[pair], station] >= values[neighbours[pair], station]
    return peaks


@kernel
def _viterbi(gains: Floats, starts: Integers, ends: Integers, costs: Floats) -> tuple[Floats, Integers]:
    """For each node and station: the value of the best chain up to there, and its node at the station before."""
    totals = np.full(gains.shape, _IMPOSSIBLE)
    for node in range(len(gains)):
        totals[node, 0] = gains[node, 0]
    previous = np.zeros(gains.shape, np.intp)
    for station in range(1, gains.shape[1]):
        for edge in range(len(costs)):
            total = totals[starts[edge], station - 1] - costs[edge] + gains[ends[edge], station]
            if total > totals[ends[edge], station]:
                totals[ends[edge], station] = total
                previous[ends[edge], station] = starts[edge]
    return totals, previous


def _trace(previous: Integers, opposite: Integers, nodes: Integers, stations: Integers) -> Integers:
    """(K, STATIONS) the nodes of the best chain that has each of the K `nodes` at its entry in `stations`."""
    paths = nodes.repeat(STATIONS).reshape(-1, STATIONS)
    for station in range(STATIONS - 1, 0, -1):
        before = stations >= station
        paths[before, station - 1] = previous[paths[before, station], station]
        after = stations <= STATIONS - 1 - station
        paths[after, -station] = opposite[previous[opposite[paths[after, -station - 1]], station]]
    return paths


@kernel
def _choices(values: Floats, costs: Floats) -> tuple[Flags, Floats]:
    """(K, K) choices among K chains, and their totals. Each is a local search with one chain forced in."""
    count = len(values)
    choices = np.zeros((count, count), np.bool_)
    totals = np.zeros(count)
    gains = np.empty(count)
    best = 0
    for attempt in range(2 * count):
        forced = attempt % count
        chosen = choices[forced]
        is_new = not choices[best, forced]
        total = 0.0
        for other in range(count):
            # Drop the chains that the forced one largely overlaps. The search may add them again.
            chosen[other] = choices[best, other] and not (is_new and 4 * costs[forced, other] > abs(values[other]))
            gains[other] = values[other]
        for member in range(count):
            if chosen[member]:
                total += gains[member]
                for other in range(count):
                    gains[other] -= costs[member, other]
        toggled = -1 if chosen[forced] else forced
        while toggled >= 0:
            changed = toggled
            sign = -1.0 if chosen[changed] else 1.0
            chosen[changed] = sign > 0
            total += sign * gains[changed]
            toggled = -1
            most = 1e-6
            for other in range(count):
                gains[other] -= sign * costs[changed, other]
                change = -gains[other] if chosen[other] else gains[other]
                if change > most and other != forced:
                    toggled = other
                    most = change
        totals[forced] = total
        if total > totals[best]:
            best = forced
    return choices, totals
