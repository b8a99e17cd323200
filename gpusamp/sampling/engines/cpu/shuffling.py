"""Domino shuffling on bits, and urban renewal in vectors.

A word has one side of 32 blocks of a row, and a vector has the words of 16 rows. So the dominoes of the row
above are one word earlier in memory, and those of the column to the left are a shift away, with a carry from
the previous column of words. The last row of every side is empty until the last order, so nothing enters row
0 from above. Two states take turns, and each step writes all that the state before last had set.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import float64, int32, int64, uint16, uint32, uint64
from numpy.typing import NDArray

from gpusamp.lattice.renewal import NEGLIGIBLE, SLACK, Faces
from gpusamp.pool import share
from gpusamp.sampling.engines.base import Engine
from gpusamp.sampling.engines.cpu.batch import Words
from gpusamp.sampling.engines.cpu.philox import BLOCKS, BUFFER, fill_by_block
from gpusamp.sampling.engines.cpu.simd import (
    Vec,
    aligned,
    convert,
    funnel,
    inline,
    kernel,
    lane,
    load,
    mask_of,
    splat,
    store,
    truncate,
    view,
    where,
)
from gpusamp.sampling.engines.shuffler import ROWS, Shuffler, coin_shape, packed_shape, unpack
from gpusamp.sampling.philox import Purpose, time_of
from gpusamp.sampling.plans.embedding import EAST, NORTH, SOUTH, WEST
from gpusamp.sampling.plans.shuffling import DIGITS_PER_BLOCK, WORD, ShufflingPlan

MIN_SHARED_NANOSECONDS = 150_000
"""A shorter step is over before another thread has woken."""
RENEW_COST, TOSS_COST, BIT_COST, READ_COST = 1.0, 0.2, 0.02, 4.0
"""About how many nanoseconds each step takes for a block."""
_ROW_NUMBERS = np.arange(ROWS, dtype=np.int32)
_DIGIT_WORDS = WORD // 2
_FRACTION, _HALF = 2**52 - 1, 1022  # of a double: the bits below its exponent, and the exponent of 1/2


class CpuShuffler(Shuffler):
    def __init__(self, plan: ShufflingPlan, engine: Engine) -> None:
        super().__init__(plan, engine)
        self.threads = engine.width

    def renew(self, faces: Faces, chances: NDArray) -> None:
        args = faces.mantissas, faces.exponents, *faces.starts, faces.order, chances
        self._share(_renew, faces.order, RENEW_COST * faces.order**2, *args)

    def toss(self, order: int, chances: NDArray | None, samples: range, seed: int) -> Words:
        words, blocks = math.prod(coin_shape(len(samples), order)), len(samples) * order**2
        coins, key = np.empty(words + 4 * BLOCKS, np.uint32), np.uint64(seed)  # vectors run past the end
        if chances is None:
            place = np.uint64(samples.start * words // (4 * len(samples)))
            time = np.uint64(time_of(Purpose.SHUFFLING, order))
            self._share(_toss_fair, -(-words // (4 * BLOCKS)), BIT_COST * blocks, coins, place, key, time)
            return coins
        each = -(-order // DIGITS_PER_BLOCK)
        place = np.uint64(samples.start * order * each)
        time = np.uint64(time_of(Purpose.BIASED_SHUFFLING, order))

        def work(start: int, stop: int) -> None:
            random = np.empty(4 * (max(each, BUFFER) + 3 * BLOCKS), np.uint32)
            _toss(start, stop, coins, chances, order, random, place, key, time)

        self._share(work, len(samples) * order, TOSS_COST * blocks)
        return coins

    def start(self, count: int) -> Words:
        return aligned(packed_shape(count, self.plan.order), np.zeros)

    def grow(self, state: Words, order: int, coins: Words) -> Words:
        count, columns, _ = coin_shape(state.shape[1], order)
        args = state[1 - order % 2], state[order % 2], coins, order
        self._share(_grow, count * columns, BIT_COST * count * order**2, *args)
        return state

    def read(self, state: Words, out: NDArray) -> None:
        n = self.plan.order
        args = out, state[n % 2], n, *self.reading
        self._share(_read, len(out) * out.shape[1], READ_COST * out.size / 4, *args)

    def dominoes(self, state: Words) -> NDArray[np.bool_]:
        return unpack(state[self.plan.order % 2, 0], self.plan.order)

    def _share(self, step: Callable[..., None], size: int, nanoseconds: float, *args: Any) -> None:
        threads = min(self.threads, 1 + int(nanoseconds / MIN_SHARED_NANOSECONDS))
        share(lambda start, stop: step(start, stop, *args), size, threads, pieces_each=2)


@inline
def _one_plus(mantissas: NDArray, exponents: NDArray, at: int) -> tuple[Vec, ...]:
    """The mantissas of r; 1 and 1 + r, both over 2 ** high; and high and low, the exponent's two parts."""
    mantissa, exponent = load(mantissas, at, SLACK), load(exponents, at, SLACK)
    zero, is_large = exponent & 0, exponent > 0
    high, low = where(is_large, exponent, zero), where(is_large, zero, exponent)
    size = high - low
    small = view(where(size <= NEGLIGIBLE, (zero + (_HALF + 1) - size) << 52, zero), float64)
    one = where(is_large, small, splat(1.0, SLACK))
    return mantissa, one, one + where(is_large, mantissa, mantissa * small), high, low


@kernel
def _renew(
    start: int, stop: int, mantissas: NDArray, exponents: NDArray, here: int, there: int, order: int,
    chances: NDArray,
) -> None:  # fmt: skip
    """`renewal.renew`, for some rows of blocks. What it writes past the end of a row is never used."""
    pitch = mantissas.shape[2]
    for i in range(start, stop):
        for j in range(0, order, SLACK):
            at, face = here + i * pitch + j, there + i * pitch + j
            _, one, a, a_high, _ = _one_plus(mantissas, exponents, at)
            store(chances, i * chances.shape[1] + j, one / a)
            if i == order - 1:
                continue
            b_mantissa, _, b, _, b_low = _one_plus(mantissas, exponents, at + 1)
            c_mantissa, _, c, _, c_low = _one_plus(mantissas, exponents, at + pitch)
            _, _, d, d_high, _ = _one_plus(mantissas, exponents, at + pitch + 1)
            bits = view((a * d) * (b_mantissa * c_mantissa) / ((b * c) * load(mantissas, face, SLACK)), int64)
            exponent = a_high + d_high + b_low + c_low - load(exponents, face, SLACK)
            store(mantissas, face, view(bits & _FRACTION | _HALF << 52, float64))
            store(exponents, face, exponent + (bits >> 52) - _HALF)


@kernel
def _toss_fair(start: int, stop: int, coins: Words, place: int, seed: int, time: int) -> None:
    first = BLOCKS * start
    fill_by_block(coins[4 * first :], place + uint64(first), BLOCKS * (stop - start), seed, time)


@inline
def _settle(ties: int, digits: Vec, chances: NDArray, spare: Words, place: int, seed: int, time: int) -> int:
    """Which of the coins of a word whose first `digits` tie are heads, by the rest of their digits."""
    heads = 0
    for j in range(WORD):
        if int64(ties) >> j & 1:
            position, draw = uint64(j // DIGITS_PER_BLOCK), uint64(1 + j % DIGITS_PER_BLOCK)
            fill_by_block(spare, place + position, 1, seed, time + draw)
            number = int64(lane(digits, j)) << 37 | int64(spare[1]) << 5 | int64(spare[0]) >> 27
            heads |= int64(number < chances[j] * 2.0**53) << j
    return heads


@kernel
def _toss(
    start: int, stop: int, coins: Words, chances: NDArray, order: int, random: Words, place: int, seed: int,
    time: int,
) -> None:  # fmt: skip
    """The coins of some rows, counted through all samples. Their first digits lie in a row in the stream."""
    each, columns, rows = -(-order // DIGITS_PER_BLOCK), -(-order // WORD), -(-order // 4) * 4
    (period, pitch), at_once = chances.shape, max(BUFFER // each, 1)
    sample, i = divmod(start, order)
    chance_row, step, spare = i % period, WORD % period, random[-4 * BLOCKS :]
    for first in range(start, stop, at_once):
        count = min(at_once, stop - first)
        fill_by_block(random, place + uint64(first * each), count * each, seed, time)
        for row in range(count):
            chance_col = 0
            for column in range(columns):
                at, position = chance_row * pitch + chance_col, row * each + 4 * column
                digits = view(load(random, 4 * position, _DIGIT_WORDS), uint16)
                scaled = truncate(load(chances, at, WORD) * 2.0**16, int32)
                limits = convert(scaled - (scaled >> 16), uint16)  # a chance of 1 ties with the last digit
                heads, unless_tails = mask_of(digits < limits), mask_of(digits <= limits)
                word = uint64((sample * columns + column) * rows + i)
                coins[word] = heads
                if heads != unless_tails:
                    own, rest = place + uint64(first * each + position), chances[chance_row, chance_col:]
                    coins[word] |= _settle(heads ^ unless_tails, digits, rest, spare, own, seed, time)
                chance_col += step if chance_col + step < period else step - period
            i, chance_row = i + 1, chance_row + 1 if chance_row + 1 < period else 0
            if i == order:
                sample, i, chance_row = sample + 1, 0, 0


@inline
def _from_left(state: Words, at: int, column: int) -> Vec:
    """These words, with each bit moved on to the next block of its row."""
    words = load(state, at, ROWS)
    return funnel(load(state, at - 4 * state.shape[3], ROWS) if column else words & 0, words, WORD - 1)


@kernel
def _grow(start: int, stop: int, old: Words, new: Words, coins: Words, order: int) -> None:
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
def _read(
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
