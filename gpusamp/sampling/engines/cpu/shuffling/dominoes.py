"""Domino shuffling on bits, and the heights of the result.

A word has one side of 32 blocks of a row, and a vector has the words of 16 rows. So the dominoes of the row
above are one word earlier in memory, and those of the column to the left are a shift away, with a carry from
the previous column of words. The last row of every side is empty until the last order, so nothing enters row
0 from above. Two states take turns, and each step writes all that the state before last had set.
"""

import numpy as np
from numba import int64, uint32, uint64
from numpy.typing import NDArray

from gpusamp.sampling.engines.cpu.batch import Words
from gpusamp.sampling.engines.cpu.simd import (
    Vec,
    funnel,
    inline,
    kernel,
    load,
    splat,
    store,
    where,
)
from gpusamp.sampling.engines.shuffler import ROWS
from gpusamp.sampling.plans.embedding import EAST, NORTH, SOUTH, WEST
from gpusamp.sampling.plans.shuffling import WORD

_ROW_NUMBERS = np.arange(ROWS, dtype=np.int32)


@inline
def _from_left(state: Words, at: int, column: int) -> Vec:
    """These words, with each bit moved on to the next block of its row."""
    words = load(state, at, ROWS)
    return funnel(load(state, at - 4 * state.shape[3], ROWS) if column else words & 0, words, WORD - 1)


@kernel
def grow(start: int, stop: int, old: Words, new: Words, coins: Words, order: int) -> None:
    """One step of shuffling, for some columns of words, counted through all samples."""
    columns, coin_rows, rows = -(-order // WORD), -(-order // 4) * 4, old.shape[3]
    zero = splat(uint32(0), ROWS)
    sample, column = divmod(start, columns)
    for unit in range(start, stop):
        inside = zero | (1 << min(order - WORD * column, WORD)) - 1
        for i in range(0, order, ROWS):
            at = (sample * old.shape[1] + column) * 4 * rows + i
            south, east = load(old, at + NORTH * rows, ROWS), load(old, at + WEST * rows - 1, ROWS)
            north = _from_left(old, at + SOUTH * rows - 1, column)
            west = _from_left(old, at + EAST * rows, column)
            blocks = where(load(_ROW_NUMBERS, 0, ROWS) < order - i, inside, zero)
            empty = blocks & ~(north | east | west | south)
            heads = empty & load(coins, unit * coin_rows + i, ROWS)
            store(new, at + NORTH * rows, south & ~north | heads)
            store(new, at + EAST * rows, west & ~east | empty ^ heads)
            store(new, at + WEST * rows, east & ~west | empty ^ heads)
            store(new, at + SOUTH * rows, north & ~south | heads)
        sample, column = (sample, column + 1) if column + 1 < columns else (sample + 1, 0)


@kernel
def read(
    start: int, stop: int, out: NDArray, state: Words, n: int, spans: NDArray, least: NDArray, stride: int,
    top: int, left: int,
) -> None:  # fmt: skip
    """The heights of some rows of corners, counted through all samples."""
    sample, row = divmod(start, out.shape[1])
    for _ in range(start, stop):
        heights, words, lowest, height = out[sample, row], state[sample], least[row], 0
        for t in range(len(heights)):
            heights[t] = 0
        for t in range(spans[row, 0], spans[row, 1]):
            col = stride * t + (stride - 1) * (~row & 1)
            diagonal = top + row + left + col - n
            i, j = uint64(top + row - 1 - left - col + n >> 1), uint64(diagonal >> 1)
            held = int64(words[j >> uint64(5), uint64(WEST - (diagonal & 1)), i]) >> int64(j) % WORD & 1
            change = held - (abs(lowest[uint64(t + 1)] - lowest[uint64(t)]) > 1)
            height += change if row + col & 1 else -change
            heights[uint64(t + 1)] = height
        sample, row = (sample, row + 1) if row + 1 < out.shape[1] else (sample + 1, 0)
