"""Gotoh's recurrence for global alignment, over any semiring, an anti-diagonal at a time.

An alignment is a path from cell (0, 0) to cell (n, m), with a move for each column. Move 0 pairs two letters,
move 1 puts a letter of the first sequence over a space, and move 2 a space over a letter of the second.
Move 1 or 2 opens a gap unless the move before it was the same. Every alignment is one path and no more, so
the recurrence counts correctly, and holds for negative costs too.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from gpusamp.tropical.backend import Array, Backend
from gpusamp.tropical.minima import least
from gpusamp.tropical.semiring import Semiring, widen

PAIR, DOWN, ACROSS = range(3)
"""The moves."""

_OPENS = np.array([[0, 1, 1], [0, 0, 1], [0, 1, 0]], bool)  # [last move, next move]


def sweep(
    semiring: Semiring,
    backend: Backend,
    free_end_gaps: bool,
    first: Array,
    second: Array,
    substitution: Array,
    space: Array,
    gap: Array,
    record: Callable[[Array, Array, Array], Array] | None = None,
) -> tuple[Array, tuple[Array, ...]]:
    """The sum (...) over all alignments of the codes `first` (n,) and `second` (m,), and what was recorded.

    `substitution` is (letters, letters, ...), and `space` and `gap` are (...). A diagonal has n + 1 cells, so
    the shorter sequence should come first. For each diagonal, `record(arrived, opening, ready)` gets the sums
    (last move, cell, ...), the weights (last move, next move, cell, ...) and the sums (next move, cell, ...).
    """
    xp, n, m, ndim = backend.xp, len(first), len(second), 1 + space.ndim
    zero, one = (xp.full((1, *space.shape), unit, space.dtype) for unit in (semiring.zero, semiring.one))
    i, nothing = xp.arange(n + 1), xp.repeat(zero, n + 1, axis=0)
    first, second = (xp.concatenate([codes, xp.zeros(1, codes.dtype)]) for codes in (first, second))

    def shifted(cells: Array) -> Array:
        return xp.concatenate([zero, cells[:-1]])

    def step(state: tuple[Array, Array, Array], diagonal: Array) -> tuple[Any, tuple[Array, ...]]:
        arrived, paired, _ = state
        j = diagonal - i
        arrived = xp.where(widen((j >= 0) & (j <= m), ndim), arrived, zero)
        at_end = xp.stack([i < 0, (j == 0) | (j == m), (i == 0) | (i == n)])
        charged = widen(~(at_end & free_end_gaps), 1 + ndim)
        opening = xp.where(widen(_OPENS, 2 + ndim) & charged, gap, one)
        ready = semiring.contract(arrived, opening)
        down, across = semiring.times(ready[DOWN:], xp.where(charged[DOWN:], space, one))
        pairing = semiring.times(ready[PAIR], substitution[first, second[xp.clip(j, 0, m)]])
        state = xp.stack([paired, shifted(down), across]), shifted(pairing), ready[PAIR, n:]
        return state, (record(arrived, opening, ready),) if record else ()

    start = xp.stack([xp.concatenate([one, nothing[1:]]), nothing, nothing]), nothing, zero
    (_, _, total), records = backend.scan(step, start, xp.arange(n + m + 1))
    return total[0, ...], records


def min_plus(infinity: Any) -> Semiring:
    """The (min,+) semiring on integers, in which `infinity` stands for no alignment."""
    return Semiring(infinity, 0, operator.add, total=least, dot=least)


def least_cost(
    backend: Backend,
    free_end_gaps: bool,
    first: Array,
    second: Array,
    substitution: Array,
    space: Array,
    gap: Array,
) -> Array:
    """The cost of the best alignment. In machine integers, no total may pass a quarter of the greatest."""
    if len(first) > len(second):
        first, second, substitution = second, first, substitution.swapaxes(0, 1)
    infinity = np.iinfo(space.dtype).max // 2 if space.dtype.kind == "i" else math.inf
    return sweep(min_plus(infinity), backend, free_end_gaps, first, second, substitution, space, gap)[0]


def tie_bits(arrived: np.ndarray, opening: np.ndarray, ready: np.ndarray) -> np.ndarray:
    """A `record` over (min,+). Bit `3 * next + last` says that these two moves are on a best path."""
    tied = (arrived[:, None] + opening == ready).astype(np.uint16)
    bits = (tied[last, move] << 3 * move + last for last, move in np.ndindex(3, 3))
    return functools.reduce(operator.or_, bits)
