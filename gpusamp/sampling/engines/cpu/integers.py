"""The compiled heat-bath and lattice walk on integer levels. The NumPy engine defines both."""

import numpy as np
from numba import float64, int32, int64, uint64
from numpy.typing import NDArray

from gpusamp.sampling.engines.cpu.philox import CHUNK, fill_by_block
from gpusamp.sampling.engines.cpu.simd import (
    Vec,
    any_set,
    concatenate,
    convert,
    inline,
    kernel,
    lane,
    load,
    prefetch,
    splat,
    store,
    swap_halves,
    where,
)
from gpusamp.sampling.philox import LOW, SWEEP, Purpose, time_of
from gpusamp.sampling.plans.tables import DIGITS

Words = NDArray[np.uint32]
Levels = NDArray[np.int32]
Places = NDArray[np.uint64]
Ints = NDArray[np.int64]

SECOND, SPARE = 4 * CHUNK, 8 * CHUNK
"""Where the scratch words hold a chunk's second digits, and room for one more fill."""
TO_DIRECTIONS = time_of(Purpose.WALK_DIRECTION - Purpose.WALK, 0)


@kernel
def _exactly_below(scaled: int, width: int, word: int, place: int, spare: Words, seed: int, time: int) -> int:
    """`floor(u * width)`, given `scaled`: the first digit of u in base 2^32, times `width`.

    The later digits, in this word of the later draws, add less than `width`. They are read only while it is
    open whether that makes up what the product lacks of a carry.
    """
    value, lacking = scaled >> 32, 2**32 - (scaled & LOW)
    while lacking < width:
        time += uint64(1)
        fill_by_block(spare, place, int64(1), seed, time)
        lacking = (lacking << 32) - int64(spare[word]) * width
        if lacking <= 0:
            return value + 1
    return value


@inline
def _geometric_below(u: Vec, width: Vec, geometric: NDArray[np.float64], site: int) -> Vec:
    whole = splat(0.0, 8)
    for bit in range(geometric.shape[1] - 1, -1, -1):
        power, mass = geometric[site, bit, 0], geometric[site, bit, 1]
        whole = where(width & 1 << bit != 0, whole * power + mass, whole)
    value, below, weight = splat(int32(0), 8), splat(0.0, 8), splat(1.0, 8)
    for bit in range(geometric.shape[1] - 1, -1, -1):
        further, step = below + weight * geometric[site, bit, 1], value + (1 << bit)
        go = (step < width) & (further <= u * whole)
        value, below = where(go, step, value), where(go, further, below)
        weight = where(go, weight * geometric[site, bit, 0], weight)
    return value


@inline
def _for_both_chains(random: Words, at: int) -> Vec:
    words = load(random, at, 4)
    return concatenate(words, words)


@kernel
def run_heat_bath(
    start: Ints,
    edges: Levels,
    geometric: NDArray[np.float64],
    rising: NDArray[np.bool_],
    state: Levels,
    bases: Places,
    random: Words,
    seed: int,
    time: int,
    sweeps: int,
    until_met: bool,
    apart: Ints,
) -> None:
    """One vector is a site: the lower chains of four samples, then their upper chains."""
    size = len(start) - 1
    for group in range(len(state)):
        levels = state[group]
        for sweep in range(sweeps):
            now = time - uint64(sweep * SWEEP)
            differ = splat(int32(0), 8)
            for first in range(0, size, CHUNK):
                count, place = min(CHUNK, size - first), bases[group] + uint64(first)
                fill_by_block(random, place, count, seed, now)
                if len(rising):
                    fill_by_block(random[SECOND:], place, count, seed, now + uint64(1))
                for i in range(count):
                    site = uint64(first + i)
                    low, high = splat(int32(0), 8), splat(int32(2**30), 8)
                    for edge in range(
                        uint64(3 * start[site]), uint64(3 * start[site + uint64(1)]), uint64(3)
                    ):
                        beside = load(levels, 8 * edges[edge], 8)
                        least, most = beside + edges[edge + uint64(1)], beside + edges[edge + uint64(2)]
                        low, high = where(least > low, least, low), where(most < high, most, high)
                    width, digit = high - low + 1, _for_both_chains(random, 4 * i)
                    if len(rising):
                        flip = -int64(rising[site])
                        rest = (_for_both_chains(random, SECOND + 4 * i) ^ flip) >> 64 - DIGITS
                        u = convert(digit ^ flip, float64) * 2.0**-32 + convert(rest, float64) * 2.0**-DIGITS
                        value = _geometric_below(u, width, geometric, site)
                        new = high - value if rising[site] else low + value
                    else:
                        scaled = convert(digit, uint64) * convert(width, uint64)
                        new = low + convert(scaled >> 32, int32)
                        if any_set((scaled & LOW) + convert(width, uint64) >> 32):
                            store(levels, 8 * site, width)
                            for at in range(8 * (first + i), 8 * (first + i + 1)):
                                word = at % 4
                                product = int64(random[4 * i + word]) * levels[at]
                                levels[at] = _exactly_below(
                                    product, levels[at], word, place + uint64(i), random[SPARE:], seed, now
                                )
                            new = low + load(levels, 8 * site, 8)
                    store(levels, 8 * site, new)
                    differ |= new ^ swap_halves(new, new)
            if any_set(differ):
                for sample in range(4):
                    apart[group, sample] += lane(differ, sample) != 0
            elif until_met:
                break


@kernel
def _choose_moves(
    moves: Words, count: int, size: int, thresholds: Places, place: int, seed: int, time: int
) -> None:
    """The next `count` moves: twice a uniform site, plus one for up."""
    fill_by_block(moves, place, (count + 3) // 4, seed, time)
    for i in range(count):
        scaled = int64(moves[i]) * (2 * size)
        moves[i] = scaled >> 32
        if (scaled & LOW) + 2 * size > 2**32:
            moves[i] = _exactly_below(
                scaled, 2 * size, i % 4, place + uint64(i // 4), moves[SPARE:], seed, time
            )
    if len(thresholds):
        fill_by_block(moves[SECOND:], place, (count + 3) // 4, seed, time + uint64(TO_DIRECTIONS))
        fill_by_block(moves[SPARE:], place, (count + 3) // 4, seed, time + uint64(TO_DIRECTIONS + 1))
        for i in range(count):
            digits = (uint64(moves[SECOND + i]) << 32 | moves[SPARE + i]) >> 64 - DIGITS
            moves[i] = moves[i] & ~1 | (digits >= thresholds[moves[i] >> 1])


@kernel
def run_walk(
    start: Ints,
    edges: Levels,
    thresholds: Places,
    state: Levels,
    bases: Places,
    moves: Words,
    seed: int,
    time: int,
    sweeps: int,
    until_met: bool,
    apart: Ints,
) -> None:
    """The steps follow each other, but their sites are known ahead: so are the cache lines that they need."""
    size = len(start) - 1
    for sample in range(len(state)):
        levels, gap, steps_apart = state[sample], 0, 0
        for site in range(size):
            gap += levels[2 * site + 1] - levels[2 * site]
        for sweep in range(sweeps):
            if until_met and gap == 0:
                break
            now = time - uint64(sweep * SWEEP)
            for first in range(0, size, 4 * CHUNK):
                count = min(4 * CHUNK, size - first)
                _choose_moves(moves, count, size, thresholds, bases[sample] + uint64(first // 4), seed, now)
                for i in range(count):
                    prefetch(start, moves[min(i + 16, count - 1)] >> 1)
                    soon = 3 * start[uint64(moves[min(i + 8, count - 1)] >> 1)]
                    prefetch(edges, soon)
                    prefetch(edges, soon + 14)
                    site, step = uint64(moves[uint64(i)] >> 1), 2 * int64(moves[uint64(i)] & 1) - 1
                    own = load(levels, 2 * site, 2)
                    broken = splat(int32(0), 2)  # negative where some edge would leave its range
                    for edge in range(
                        uint64(3 * start[site]), uint64(3 * start[site + uint64(1)]), uint64(3)
                    ):
                        rise = own + step - load(levels, 2 * edges[edge], 2)
                        broken |= rise - edges[edge + uint64(1)] | ~(rise - edges[edge + uint64(2)] - 1)
                    moved = where(broken < 0, splat(int32(0), 2), splat(int32(step), 2))
                    store(levels, 2 * site, own + moved)
                    gap += lane(moved, 1) - lane(moved, 0)
                    steps_apart += gap > 0
        apart[sample, 0] = steps_apart
