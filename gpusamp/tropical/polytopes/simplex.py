"""Whether a vector lies in a cone, by the first phase of the simplex method, in integers.

The tableau is scaled by the determinant of the basis, so its entries are minors of the input and every
division is exact (Edmonds). With d coordinates it is (d + 1, d + 2):

    rows 0 .. d-1    solution | inverse of the basis | entering column
    row d            residual | prices               | gain of that column

The lexicographic ratio test rules out cycling. At the end the residual is 0, and the target is in the
cone; or else the prices are positive on the target and on no generator, which proves that it is not.

Compiled, the kernels give up when an entry passes `bound`. Their Python source runs on arrays of
Python's integers too, with a `bound` of 0 for none.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload, register_jitable

from gpusamp.compiling import compiled

INSIDE, OUTSIDE, OVERFLOW = 0, 1, 2


def _best_column(tableau: np.ndarray, columns: np.ndarray, gains: np.ndarray) -> int:
    """The first of `len(gains)` columns with the greatest gain, or -1 if no gain is positive."""
    gains[:] = tableau[-1, 1:-1] @ columns[:, : len(gains)]
    return int(gains.argmax()) if gains.max(initial=0) > 0 else -1


@overload(_best_column, strict=False)
def _compile_best_column(tableau: Any, columns: Any, gains: Any) -> Callable[..., int]:
    def in_loops(tableau: np.ndarray, columns: np.ndarray, gains: np.ndarray) -> int:
        gains[:] = 0
        for i in range(len(columns)):
            price, coordinate = tableau[-1, i + 1], columns[i]
            if price != 0:
                for j in range(len(gains)):
                    gains[j] += price * coordinate[j]
        best, column = 0, 0
        for j in range(len(gains)):
            best = max(best, gains[j])
        while best and gains[column] != best:
            column += 1
        return column if best else -1

    return in_loops


@register_jitable
def _locate(columns: np.ndarray, count: int, target: np.ndarray, tableau: np.ndarray, bound: int) -> int:
    """Where `target` lies with respect to the cone of the first `count` columns."""
    dim = len(target)
    last = dim + 1
    gains = np.zeros(count, columns.dtype)
    tableau[:] = 0
    for i in range(dim):
        tableau[i, 0] = abs(target[i])
        tableau[dim, 0] += abs(target[i])
        tableau[i, i + 1] = tableau[dim, i + 1] = -1 if target[i] < 0 else 1
    determinant = 1
    while tableau[dim, 0] != 0:
        entering = _best_column(tableau, columns, gains)
        if entering < 0:
            return OUTSIDE
        leaving = -1
        for row in range(dim + 1):
            entry = 0
            for i in range(dim):
                entry += tableau[row, i + 1] * columns[i, entering]
            if bound and abs(entry) > bound:
                return OVERFLOW
            tableau[row, last] = entry
            if row < dim and entry > 0 and (leaving < 0 or _precedes(tableau, row, leaving)):
                leaving = row

        pivot, largest = tableau[leaving, last], 0
        for row in range(dim + 1):
            factor = tableau[row, last]
            if row != leaving and (factor != 0 or pivot != determinant):
                for i in range(last):
                    entry = (pivot * tableau[row, i] - factor * tableau[leaving, i]) // determinant
                    tableau[row, i], largest = entry, max(largest, abs(entry))
        if bound and largest > bound:
            return OVERFLOW
        determinant = pivot
    return INSIDE


@register_jitable
def _precedes(tableau: np.ndarray, row: int, other: int) -> bool:
    """Whether `row` is lexicographically less than `other`, each divided by its entering entry."""
    for i in range(len(tableau)):
        difference = tableau[row, i] * tableau[other, -1] - tableau[other, i] * tableau[row, -1]
        if difference != 0:
            return difference < 0
    return False


@compiled
def separate(vectors: np.ndarray, bound: int) -> tuple[bool, bool, np.ndarray]:
    """Whether the numbers fitted; whether a functional is negative on the last vector alone; and that one."""
    count, dim = len(vectors) - 1, vectors.shape[1]
    tableau = np.zeros((dim + 1, dim + 2), vectors.dtype)
    place = _locate(vectors.T.copy(), count, vectors[count], tableau, bound)
    return place != OVERFLOW, place == OUTSIDE, -tableau[dim, 1 : dim + 1]


@compiled
def sift(generators: np.ndarray, bound: int) -> tuple[bool, np.ndarray]:
    """Whether the numbers fitted, and the indices of one generator on each extreme ray of a pointed cone.

    A first pass keeps whatever is outside the cone of those kept before, so likely ones should come first.
    A second pass drops whatever the others generate.
    """
    total, dim = generators.shape
    tableau = np.zeros((dim + 1, dim + 2), generators.dtype)
    columns, kept, count = np.zeros((dim, total), generators.dtype), np.zeros(total, np.int64), 0
    for index in range(total):
        place = _locate(columns, count, generators[index], tableau, bound)
        if place == OVERFLOW:
            return False, kept
        if place == OUTSIDE:
            _set_column(columns, count, generators[index])
            kept[count] = index
            count += 1
    for slot in range(count - 1, -1, -1):
        index = kept[slot]
        count -= 1
        kept[slot], kept[count] = kept[count], index
        _set_column(columns, slot, generators[kept[slot]])
        place = _locate(columns, count, generators[index], tableau, bound)
        if place == OVERFLOW:
            return False, kept
        if place == OUTSIDE:
            _set_column(columns, count, generators[index])
            count += 1
    return True, kept[:count]


@register_jitable
def _set_column(columns: np.ndarray, slot: int, vector: np.ndarray) -> None:
    for i in range(len(vector)):
        columns[i, slot] = vector[i]
