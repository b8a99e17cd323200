"""The random stream: Philox4x32-10 of Salmon, Moraes, Dror and Shaw, and the layout of its counter.

A block of four words is a function of the seed and of a *place* and a *time*, each of 64 bits. The place
says which sample and which sites the block serves. The time says for what purpose, in which sweep before
time zero, and which draw of that sweep. docs/stream.md has the format: every seed's samples depend on it.
"""

from enum import IntEnum, unique

import numpy as np
from numpy.typing import ArrayLike, NDArray

STREAM_VERSION = 1
BLOCK_BITS = 128
DRAW_BITS = 12
SWEEP_BITS = 44
SWEEP = 1 << DRAW_BITS
"""What one sweep further into the past adds to a time."""
MAX_HORIZON = 2 ** (SWEEP_BITS - 1)
"""Samples use the sweeps up to here. Forward runs use those above, counting down from `FORWARD`."""
FORWARD = 2**SWEEP_BITS - 1

ROUNDS = 10
MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
KEY_STEPS = 0x9E3779B9, 0xBB67AE85
LOW = 0xFFFFFFFF


@unique
class Purpose(IntEnum):
    """The top byte of a time. Each consumer of random bits has its own, so that no two share any."""

    DERIVED_SEEDS = 0
    PLANE_HEAT_BATH = 1
    PLANE_LAYERS = 2
    PARITY = 3
    STENCIL = 4
    INTEGERS = 5
    WALK = 6
    WALK_DIRECTION = 7
    SUBLATTICE_HEAT_BATH = 16
    SUBLATTICE_LAYERS = 17
    MOD4 = 24
    SIX_VERTEX = 25
    ENERGIES = 32
    ENERGY_WALK = 33
    SHUFFLING = 40
    BIASED_SHUFFLING = 41
    EXTENSIONS = 128
    COMPOSED_MAPS = 129
    BLOCK_DYNAMICS = 130


def time_of(purpose: int, sweep: int) -> int:
    """The time of a sweep's first draw. Draw `d` is at that time plus `d`."""
    return (purpose << SWEEP_BITS | sweep) << DRAW_BITS


def round_keys(seed: int) -> list[tuple[int, int]]:
    """The two key words of each round."""
    return [(seed + i * KEY_STEPS[0] & LOW, (seed >> 32) + i * KEY_STEPS[1] & LOW) for i in range(ROUNDS)]


def block(seed: int, place: ArrayLike, time: int) -> NDArray[np.uint32]:
    """The four random words of each place, along a new last axis.

    >>> [f"{word:08x}" for word in block(0, 0, 0)]
    ['6627e8d5', 'e169c58d', 'bc57ac4c', '9b00dbd8']
    """
    place = np.asarray(place, np.uint64)
    a, b, c, d = np.uint64(time & LOW), place & LOW, np.uint64(time >> 32), place >> 32
    for key in round_keys(seed):
        left, right = a * MULTIPLIERS[0], c * MULTIPLIERS[1]
        a, b, c, d = right >> 32 ^ b ^ key[0], right & LOW, left >> 32 ^ d ^ key[1], left & LOW
    return np.stack([a, b, c, d], axis=-1).astype(np.uint32)
