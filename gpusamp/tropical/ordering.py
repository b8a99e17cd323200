"""The order in which to eliminate variables, which decides how large the tables get."""

import heapq
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

_MOST_NEIGHBOURS = 64  # a table over more variables than this has no hope, so its fill is not counted


def elimination_steps(scopes: Iterable[Sequence[int]], sizes: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Yield each variable of `scopes` in greedy min-fill order, with the number of entries in its table.

    Variable v has `sizes[v]` states. The steps come one at a time, so a caller can give up early.

    >>> list(elimination_steps([(0, 1), (0, 2), (0, 3)], [2, 3, 3, 3]))
    [(1, 6), (2, 6), (0, 6), (3, 3)]
    """
    neighbours: dict[int, set[int]] = {}
    for scope in scopes:
        for variable in scope:
            neighbours.setdefault(variable, set()).update(other for other in scope if other != variable)

    def score(variable: int) -> tuple[float, float, int]:
        around = neighbours[variable]
        if len(around) > _MOST_NEIGHBOURS:
            return math.inf, len(around), variable
        fill = sum(b not in neighbours[a] for a, b in itertools.combinations(around, 2))
        return fill, sizes[variable] * math.prod(sizes[other] for other in around), variable

    current = {variable: score(variable) for variable in neighbours}
    heap = sorted(current.values())
    while heap:
        entry = heapq.heappop(heap)
        variable = entry[2]
        if current.get(variable) != entry:
            continue
        del current[variable]
        around = neighbours.pop(variable)
        yield variable, sizes[variable] * math.prod(sizes[other] for other in around)
        for other in around:
            neighbours[other] |= around
            neighbours[other] -= {variable, other}
        for other in around:
            current[other] = score(other)
            heapq.heappush(heap, current[other])
