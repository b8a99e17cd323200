"""Philox4x32-10 on 32 counters at once: enough to hide the latency of its chain of multiplications.

Random bits are at least half the cost of sampling, so the lanes are arranged for the fewest instructions. A
processor multiplies the even lanes and the odd lanes apart, and the cheapest way to gather the halves of the
products swaps the middle two of every four lanes. Rather than undo that, the words `c` and `d` are kept in
the swapped order: each round crosses `a` and `c` over, and so swaps one into the order of the other.
"""

import numpy as np
from numba import uint32, uint64

from gpusamp.sampling.engines.cpu.batch import Words
from gpusamp.sampling.engines.cpu.simd import Vec, convert, inline, kernel, load, shuffle, splat, store, view
from gpusamp.sampling.philox import KEY_STEPS, LOW, MULTIPLIERS

BLOCKS = 32
"""Blocks made at once. Every fill rounds its count up to a multiple of this."""
BUFFER = 256
"""Blocks made in advance: few enough to stay in the nearest cache."""

_FOURS = range(0, BLOCKS, 4)
_low_halves = shuffle([four + i for four in _FOURS for i in (0, 2, BLOCKS, BLOCKS + 2)])
_high_halves = shuffle([four + i for four in _FOURS for i in (1, 3, BLOCKS + 1, BLOCKS + 3)])
_swapped = shuffle([four + i for four in _FOURS for i in (0, 2, 1, 3)])


def _alternate(run: int, lanes: int) -> Vec:
    """The shuffle that takes `run` lanes from each of two vectors in turn."""
    return shuffle(
        [first + side + i for first in range(0, lanes, run) for side in (0, lanes) for i in range(run)]
    )


_by_eights, _by_sixteens = _alternate(8, BLOCKS), _alternate(16, 2 * BLOCKS)
_by_ones, _by_twos = _alternate(1, BLOCKS), _alternate(2, 2 * BLOCKS)
_STEPS = np.arange(BLOCKS, dtype=np.uint64)


@inline
def _multiply(words: Vec, multiplier: int) -> tuple[Vec, Vec]:
    pairs = view(words, uint64)
    even, odd = view((pairs & LOW) * multiplier, uint32), view((pairs >> 32) * multiplier, uint32)
    return _high_halves(even, odd), _low_halves(even, odd)


@inline
def _round(words: tuple[Vec, ...], seed: int, number: int) -> tuple[Vec, ...]:
    a, b, c, d = words
    left, right = _multiply(a, MULTIPLIERS[0]), _multiply(c, MULTIPLIERS[1])
    key = seed + uint64(number * KEY_STEPS[0]), (seed >> 32) + uint64(number * KEY_STEPS[1])
    return right[0] ^ (b ^ key[0]), right[1], left[0] ^ (d ^ key[1]), left[1]


@inline
def _blocks(seed: int, low: Vec, high: Vec, time: int) -> tuple[Vec, ...]:
    x = splat(uint32(time), BLOCKS), low, splat(uint32(time >> 32), BLOCKS), _swapped(high, high)
    x = _round(_round(_round(_round(_round(x, seed, 0), seed, 1), seed, 2), seed, 3), seed, 4)
    a, b, c, d = _round(_round(_round(_round(_round(x, seed, 5), seed, 6), seed, 7), seed, 8), seed, 9)
    return a, b, _swapped(c, c), _swapped(d, d)


@kernel
def fill_by_block(out: Words, place: int, count: int, seed: int, time: int) -> None:
    """The blocks of `count` consecutive places, one after the other."""
    for i in range(0, count, BLOCKS):
        places = load(_STEPS, 0, BLOCKS) + (place + uint64(i))
        a, b, c, d = _blocks(seed, convert(places, uint32), convert(places >> 32, uint32), time)
        store(out, 4 * i, _by_twos(_by_ones(a, b), _by_ones(c, d)))


@inline
def _store_by_word(out: Words, at: int, words: tuple[Vec, ...]) -> None:
    store(out, at, _by_sixteens(_by_eights(words[0], words[2]), _by_eights(words[1], words[3])))


@kernel
def fill_by_word(out: Words, places: Words, start: int, stop: int, near: bool, seed: int, time: int) -> None:
    """The blocks of `places[:, start:stop]`, eight at a time: their words 0, then 2, then 1, then 3.

    `places` has a row of low words and one of high words. `near` says that the high words are all equal, so
    that the compiler can move much of the first three rounds out of the loop.
    """
    if near:
        high = splat(places[1, start], BLOCKS)
        for i in range(start, stop, BLOCKS):
            _store_by_word(out, 4 * (i - start), _blocks(seed, load(places, i, BLOCKS), high, time))
    else:
        for i in range(start, stop, BLOCKS):
            high = load(places[1], i, BLOCKS)
            _store_by_word(out, 4 * (i - start), _blocks(seed, load(places, i, BLOCKS), high, time))
