"""Linear extensions of a partial order. They form no lattice, so they have a sampler of their own."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from gpusamp.devices import check_memory
from gpusamp.errors import InputError, check_integer
from gpusamp.geometry.networks import Ints, edge_array, numbering
from gpusamp.lattice.counting import few_states
from gpusamp.models.downsets import Downsets
from gpusamp.progress import Progress, silent
from gpusamp.sampling.philox import choose_seed

if TYPE_CHECKING:
    import networkx as nx

MAX_ELEMENTS = 10_000
MAX_DOWNSETS = 10**6


def linear_extensions(
    poset: nx.DiGraph,
    count: int = 1,
    *,
    seed: int | None = None,
    start: int = 0,
    max_sweeps: int | None = None,
    threads: int | None = None,
    progress: Progress = silent,
) -> list[tuple[Hashable, ...]]:
    """`count` exactly uniform linear extensions, each a tuple of the nodes. In `poset`, u -> v means u < v.

    They are samples `start` and on, and each depends only on the order with its sequence of nodes, the seed
    and its own number. One that needs more than `max_sweeps` sweeps raises `NotCoalesced`.

    >>> import networkx as nx
    >>> diamond = nx.DiGraph(["ab", "ac", "bd", "cd"])
    >>> sorted({"".join(order) for order in linear_extensions(diamond, 50, seed=1)})
    ['abcd', 'acbd']
    """
    from gpusamp.sampling.bounding import draw_orders

    elements, arcs = numbered_upwards(poset)
    check_integer("the number of elements", len(elements), 0, MAX_ELEMENTS)
    count = check_integer("count", count, 0, 2**62)
    start = check_integer("start", start, 0, 2**62)
    if max_sweeps is not None:
        max_sweeps = check_integer("max_sweeps", max_sweeps, 1)
    needed = count * (10 * len(elements) + 64)
    check_memory(f"{count:,} linear extensions", needed, "draw them in parts, with start")
    samples = range(start, start + count)
    orders = draw_orders(len(elements), arcs, samples, choose_seed(seed), max_sweeps, threads, progress)
    return [tuple(map(elements.__getitem__, order.tolist())) for order in orders]


def count_linear_extensions(poset: nx.DiGraph) -> int:
    """The exact number of linear extensions of an order that has at most 10^6 downsets.

    They are the ways to grow the empty downset into the whole order, one element at a time.

    >>> import networkx as nx
    >>> count_linear_extensions(nx.DiGraph(["ab", "bc", "xy"]))
    10
    """
    elements, arcs = numbered_upwards(poset)
    check_integer("the number of elements", len(elements), 0, MAX_ELEMENTS)
    if few_states(Downsets(poset), MAX_DOWNSETS) is None:
        raise InputError(f"too large to count exactly: the order has more than {MAX_DOWNSETS:,} downsets")
    below = [0] * len(elements)  # sets of elements are the bits of an int
    above: list[list[int]] = [[] for _ in elements]
    for lower, upper in arcs.tolist():
        below[upper] |= 1 << lower
        above[lower].append(upper)
    ways, addable = {0: 1}, {0: [x for x, needs in enumerate(below) if not needs]}
    for _ in elements:
        smaller, ways = ways, {}
        for downset, number in smaller.items():
            choices = addable.pop(downset)
            for x in choices:
                larger = downset | 1 << x
                if larger not in ways:
                    freed = [y for y in above[x] if not below[y] & ~larger]
                    ways[larger], addable[larger] = 0, [y for y in choices if y != x] + freed
                ways[larger] += number
    return sum(ways.values())


def numbered_upwards(poset: nx.DiGraph) -> tuple[list[Hashable], Ints]:
    """The elements along one linear extension, and the arcs between their places in it. Refuses a cycle."""
    import networkx as nx

    poset = Downsets(poset).poset
    number = numbering(poset)
    elements = list(nx.lexicographical_topological_sort(poset, key=number.__getitem__))
    return elements, np.argsort([number[element] for element in elements])[edge_array(poset)]
