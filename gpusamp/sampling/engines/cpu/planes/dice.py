"""The bits that send a face to the middle of three choices. The NumPy engine's `_dice` defines them."""

from numba import uint64

from gpusamp.sampling.engines.cpu.batch import Words
from gpusamp.sampling.engines.cpu.philox import BUFFER, fill_by_word
from gpusamp.sampling.engines.cpu.simd import Vec, any_set, concatenate, inline, kernel, load, store

SURE_DRAWS = 6
"""Eight quads usually need this many draws after the coins, so these are made in bulk."""
SPARE = SURE_DRAWS + 1, 4 * BUFFER
"""The shape of the scratch words."""


@inline
def _rows(words: Words, at: int) -> tuple[Vec, Vec, Vec, Vec]:
    return load(words, at, 8), load(words, at + 16, 8), load(words, at + 8, 8), load(words, at + 24, 8)


@inline
def _serve(waiting: tuple[Vec, ...], middle: tuple[Vec, ...], one: Vec, two: Vec) -> tuple[Vec, Vec]:
    """Offer the digit `one + 2 * two`, unless it is 3, to the first of four rows that waits."""
    first = ~(one & two)
    second = first & ~waiting[0]
    third = second & ~waiting[1]
    fourth = third & ~waiting[2]
    left = waiting[0] & ~first, waiting[1] & ~second, waiting[2] & ~third, waiting[3] & ~fourth
    # While a face waits, its bit is 1; the digit that it takes may clear that.
    return left, (
        middle[0] & (two | ~(waiting[0] & first)),
        middle[1] & (two | ~(waiting[1] & second)),
        middle[2] & (two | ~(waiting[2] & third)),
        middle[3] & (two | ~(waiting[3] & fourth)),
    )


@kernel
def roll(
    middles: Words, places: Words, start: int, stop: int, near: bool, seed: int, time: int, spare: Words
) -> None:
    """For each face of quads `start .. stop-1`, whether its digit is 2."""
    for first in range(start, stop, BUFFER):
        last = min(first + BUFFER, stop)
        for draw in range(1, SURE_DRAWS + 1):
            fill_by_word(spare[draw], places, first, last, near, seed, time + uint64(draw))
        for quad in range(first, last, 8):
            at = 4 * (quad - first)
            one, middle = _rows(spare[1], at), _rows(spare[2], at)
            waiting = one[0] & middle[0], one[1] & middle[1], one[2] & middle[2], one[3] & middle[3]
            draw = 3
            while draw < SURE_DRAWS or any_set(waiting[0] | waiting[1] | waiting[2] | waiting[3]):
                if draw > SURE_DRAWS:
                    fill_by_word(spare[0], places, quad, quad + 8, near, seed, time + uint64(draw))
                bits = _rows(spare[0], 0) if draw > SURE_DRAWS else _rows(spare[draw], at)
                waiting, middle = _serve(waiting, middle, bits[0], bits[1])
                waiting, middle = _serve(waiting, middle, bits[2], bits[3])
                draw += 1
            even, odd = concatenate(middle[0], middle[2]), concatenate(middle[1], middle[3])
            store(middles, 4 * quad, concatenate(even, odd))
