"""One order of the landmarks that agrees with the order in which each object lists its own."""

import heapq
import re
from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import chain, pairwise


def agreed_order(names: Sequence[str], declared: Sequence[int], listed: Iterable[tuple[int, ...]]) -> list[int]:
    """Indices of `names`, which are in order of first appearance.

    Where the objects leave a choice, numbered names go by their numbers and others by first appearance. Where they
    disagree, the `declared` order counts first, and then that of the fullest object.
    """
    orders = [declared, *sorted(dict.fromkeys(listed), key=len, reverse=True)]
    sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(range(len(names)), ()))
    for before, after in {pair for order in orders for pair in pairwise(order)}:
        sorter.add(after, before)
    try:
        sorter.prepare()
    except CycleError:
        return list(dict.fromkeys(chain(*orders, range(len(names)))))
    ranks = _numbers(names) or range(len(names))
    ready: list[tuple[int, int]] = []
    agreed = []
    while sorter.is_active():
        for index in sorter.get_ready():
            heapq.heappush(ready, (ranks[index], index))
        agreed.append(heapq.heappop(ready)[1])
        sorter.done(agreed[-1])
    return agreed


def _numbers(names: Sequence[str]) -> list[int] | None:
    """The number in each name, if all are one word and a number, as in L01 and L02."""
    found = [match for name in names if (match := re.fullmatch(r"(\D*)(\d{1,9})", name))]
    if len(found) == len(names) and len({match[1] for match in found}) == 1:
        return [int(match[2]) for match in found]
    return None
