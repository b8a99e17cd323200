"""The random stream one block at a time, for compiled chains that do not run on an engine."""

import numpy as np

from gpusamp.compiling import compiled
from gpusamp.sampling.philox import DRAW_BITS, KEY_STEPS, LOW, MULTIPLIERS, ROUNDS, SWEEP_BITS


@compiled
def random_halves(seed: np.uint64, place: int, purpose: int, sweep: int, draw: int) -> tuple[int, int]:
    """`block(seed, place, time_of(purpose, sweep) + draw)`, read as two little-endian int64."""
    low, half = np.uint64(LOW), np.uint64(32)
    time, where = np.uint64((purpose << SWEEP_BITS | sweep) << DRAW_BITS | draw), np.uint64(place)
    a, b, c, d = time & low, where & low, time >> half, where >> half
    first, second = seed & low, seed >> half
    for _ in range(ROUNDS):
        left, right = a * np.uint64(MULTIPLIERS[0]), c * np.uint64(MULTIPLIERS[1])
        a, b, c, d = right >> half ^ b ^ first, right & low, left >> half ^ d ^ second, left & low
        first, second = first + np.uint64(KEY_STEPS[0]) & low, second + np.uint64(KEY_STEPS[1]) & low
    return np.int64(b << half | a), np.int64(d << half | c)  # type: ignore[return-value]
