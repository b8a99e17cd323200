"""Variable elimination over sparse tables, for the free sites of a height system.

An order of the sites gives a forest: once a site has its level, what remains of its component falls into
pieces, and the first site of each piece is a child. Going down the forest lists the frontier states that
occur at each site. Coming back up sums over a site's levels, and multiplies over its children.
"""

from __future__ import annotations

import heapq
import itertools
import math
from collections import Counter
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from gpusamp.compiling import compiled
from gpusamp.lattice.frontier import UNTOUCHED, WORD, Frontier, choices, descend
from gpusamp.progress import Progress, silent

if TYPE_CHECKING:
    from gpusamp.lattice.system import HeightSystem

Ints = NDArray[np.int64]

MAX_TABLE_WORDS = 2**25
SITES_PER_ENTRY = 1024  # adding the counts of so many sites takes as long as making one entry
MIN_FILL_SITES, MIN_FILL_WIDTH, MIN_FILL_ENTRIES = 20_000, 12, 2**20


class Step(NamedTuple):
    """The choices at one site: a state's levels start at `lowest`, and there are `spans` of them.

    `links[child]` has an entry for each choice of each state: the child's state that it leads to.
    """

    lowest: NDArray
    spans: NDArray
    links: dict[int, NDArray[np.int32]]


@dataclass(frozen=True, eq=False)
class Diagram:
    """Every state of a system, as a `Step` for each of the free sites `order`, parents first.

    The `loose` sites have no neighbour, and come with their numbers of levels.
    """

    order: Ints
    steps: list[Step]
    loose: Ints
    loose_spans: Ints

    def count(self, progress: Progress = silent) -> int:
        """The number of states."""
        below: dict[int, NDArray] = {}
        for site in reversed(range(len(self.steps))):
            step = self.steps[site]
            below[site] = _completions(step, [below.pop(child) for child in step.links])
            progress(len(self.steps) - site, len(self.steps))
        factors = Counter([int(counts[0]) for counts in below.values()] + self.loose_spans.tolist())
        return math.prod(factor**times for factor, times in factors.items())

    def levels(self) -> Iterator[tuple[int, Ints]]:
        """Yield each free site with its level in every state, by splitting the state's number up."""
        below: dict[int, NDArray] = {}
        for site in reversed(range(len(self.steps))):
            below[site] = _completions(self.steps[site], [below[child] for child in self.steps[site].links])
        total = self.count()
        below = {site: np.minimum(counts, total).astype(np.int64) for site, counts in below.items()}
        rest = np.arange(total)
        for site, span in zip(self.loose.tolist(), self.loose_spans.tolist(), strict=True):
            rest, level = np.divmod(rest, span)
            yield site, level
        waiting: dict[int, tuple[NDArray, Ints]] = {}
        for site, step in enumerate(self.steps):
            if site not in waiting:
                rest, number = np.divmod(rest, below[site][0])
                waiting[site] = np.zeros(total, np.int32), number
            state, number = waiting.pop(site)
            starts = _starts(step)[state]
            ways = np.ones(step.spans.sum(), np.int64)
            for child, links in step.links.items():
                ways = np.minimum(ways * below[child][links], total)
            before = np.cumsum(ways) - ways
            number = number + before[starts]
            choice = np.searchsorted(before, number, side="right") - 1
            yield int(self.order[site]), step.lowest[state] + choice - starts
            number -= before[choice]
            for child, links in step.links.items():
                number, own = np.divmod(number, below[child][links[choice]])
                waiting[child] = links[choice], own


def _starts(step: Step) -> Ints:
    return np.cumsum(step.spans, dtype=np.int64) - step.spans


def _completions(step: Step, children: list[NDArray]) -> NDArray:
    """The number of ways on from each state, then a 0 for dead ends. Python ints where int64 could wrap."""
    counts = step.spans.astype(np.int64)
    if children and len(counts):
        small = all(child.dtype != object for child in children) and (
            sum(int(factor.max()).bit_length() for factor in (counts, *children)) < 64
        )
        first, *others = (
            child.astype(np.int64 if small else object, copy=False)[links]
            for child, links in zip(children, step.links.values(), strict=True)
        )
        counts = np.add.reduceat(math.prod(others, start=first), _starts(step))
    return np.append(counts, 0)


def build_diagram(system: HeightSystem, max_entries: int, progress: Progress = silent) -> Diagram | None:
    """Race a few orders of the sites. None if each is on course for more than `max_entries` entries.

    The order that promises least work goes on, until it promises twice as much as another.
    """
    reduction = system.reduction
    inner = reduction.neighbour < reduction.size
    edges = np.column_stack([reduction.owner, reduction.neighbour, reduction.least, reduction.most])[inner]
    linked = np.bincount(edges[:, 0], minlength=reduction.size) > 0
    loose = np.flatnonzero(~linked)

    def racer(order: Ints) -> Generator[tuple[int, float], None, Diagram]:
        order, steps = yield from _expand(order[linked[order]], edges, reduction.top)
        return Diagram(order, steps, loose, reduction.top[loose] + 1)

    def last_resort() -> Generator[tuple[int, float], None, Diagram]:
        yield 0, MIN_FILL_ENTRIES
        if (order := _min_fill_order(edges, reduction.size)) is None:
            while True:
                yield 0, math.inf
        return (yield from racer(order))

    racers = [*map(racer, _sweeps(system, edges)), last_resort()]
    queue = [(0, place) for place in range(len(racers))]
    while queue:
        magnitude, place = queue[0]
        try:
            done, projected = next(racers[place])
        except StopIteration as finish:
            return finish.value
        progress(done, reduction.size - len(loose))
        if projected > max_entries:
            heapq.heappop(queue)
            racers[place].close()
        else:
            heapq.heapreplace(queue, (max(magnitude, int(projected).bit_length()), place))
    return None


def _sweeps(system: HeightSystem, edges: Ints) -> Iterator[Ints]:
    """The free sites along the longest axis of the heights, and breadth first."""
    reduction = system.reduction
    coordinates = np.unravel_index(reduction.representative, system.shape)
    yield np.lexsort((reduction.representative, coordinates[np.argmax(system.shape)]))
    if len(edges):
        graph = csr_array((np.ones(len(edges), bool), edges[:, :2].T), shape=(reduction.size,) * 2)
        yield reverse_cuthill_mckee(graph, symmetric_mode=True)[::-1].astype(np.int64)


def _min_fill_order(edges: Ints, size: int) -> Ints | None:
    """An order for graphs that are nearly trees, if this is one."""
    from gpusamp.tropical.ordering import elimination_steps

    if size > MIN_FILL_SITES:
        return None
    steps = elimination_steps(edges[:, :2].tolist(), [2] * size)
    order = [site for site, _ in itertools.takewhile(lambda step: step[1] <= 2**MIN_FILL_WIDTH, steps)]
    return np.array(order[::-1], np.int64) if len(order) == len(np.unique(edges[:, 0])) else None


def _expand(
    order: Ints, edges: Ints, top: Ints
) -> Generator[tuple[int, float], None, tuple[Ints, list[Step]]]:
    """Go down the forest of `order`. Before each step, yield the sites done and the work projected.

    The projection takes every remaining frontier that is at least as wide to need as many entries.
    """
    preorder, sizes, widths = _forest(*_renumber(order, edges, len(top)))
    order, sizes, widths = order[preorder], sizes[preorder], widths[preorder]
    start, edges = _renumber(order, edges, len(top))
    top = top[order]
    bits = int(top.max(initial=1)).bit_length()
    prices = 1 + sizes // SITES_PER_ENTRY
    remaining = np.bincount(widths, prices)
    steps: list[Step] = []
    waiting: dict[int, Frontier] = {}
    spent = 0
    for site in range(len(order)):
        frontier = waiting.pop(site, UNTOUCHED)
        lowest, starts = choices(*frontier, site, top[site], bits)
        spans = starts[1:] - starts[:-1]
        level_type = np.int8 if bits < 7 else np.int32
        steps.append(Step(lowest.astype(level_type), spans.astype(level_type), {}))
        entries, child = int(starts[-1]), site + 1
        while child < site + sizes[site]:
            width, stop = int(widths[child]), child + int(sizes[child])
            fits = entries * math.ceil(width / (WORD // (2 * bits))) <= MAX_TABLE_WORDS
            yield site, spent + entries * remaining[width:].sum() if fits else math.inf
            around = edges[start[site] : start[site + 1]]
            waiting[child], steps[-1].links[child] = descend(
                frontier, lowest, starts, around, range(child, stop), top, bits
            )
            spent += entries * int(prices[child])
            remaining[width] -= prices[child]
            child = stop
    return order, steps


def _renumber(order: Ints, edges: Ints, size: int) -> tuple[Ints, Ints]:
    """With sites numbered by `order`: where each one's edges start, and rows (neighbour, least, most)."""
    number = np.empty(size, np.int64)
    number[order] = np.arange(len(order))
    owner, neighbour = number[edges[:, 0]], number[edges[:, 1]]
    rows = np.argsort(owner * size + neighbour)
    start = np.searchsorted(owner[rows], np.arange(len(order) + 1))
    return start, np.column_stack([neighbour, edges[:, 2:]])[rows]


@compiled
def _forest(start: Ints, edges: Ints) -> tuple[Ints, Ints, Ints]:
    """The sites in preorder, the size of each one's subtree, and the width of its frontier."""
    count = len(start) - 1
    parent = np.full(count, count)
    leader = np.arange(count)
    sizes, widths = np.ones(count + 1, np.int64), np.ones(count + 1, np.int64)
    for site in range(count - 1, -1, -1):
        widths[min(site, edges[start[site], 0])] -= 1
        for edge in range(start[site], start[site + 1]):
            root = edges[edge, 0]
            while root > site and leader[root] != root:
                leader[root] = leader[leader[root]]
                root = leader[root]
            if root > site:
                parent[root] = leader[root] = site
                sizes[site] += sizes[root]
                widths[site] += widths[root]
    preorder = np.empty(count, np.int64)
    free = np.zeros(count + 1, np.int64)  # the next place within each subtree
    for site in range(count):
        preorder[free[parent[site]]] = site
        free[site] = free[parent[site]] + 1
        free[parent[site]] += sizes[site]
    return preorder, sizes, widths
