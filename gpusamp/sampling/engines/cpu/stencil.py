"""Parity bits on a stencil on the CPU. `StencilPlan` describes the strings of bits."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numba import uint32, uint64
from numpy.typing import NDArray

from gpusamp.sampling.engines.cpu.batch import Batch, Words
from gpusamp.sampling.engines.cpu.parity import ParityKernel, toss
from gpusamp.sampling.engines.cpu.philox import BUFFER, fill_by_block
from gpusamp.sampling.engines.cpu.simd import Vec, any_set, inline, kernel, load, splat, store
from gpusamp.sampling.engines.cpu.tables import padded
from gpusamp.sampling.philox import SWEEP
from gpusamp.sampling.plans.stencil import VECTOR, StencilPlan


class StencilKernel(ParityKernel):
    plan: StencilPlan

    def bind(self) -> Callable[[Batch], None]:
        plan, self.buffer = self.plan, max(BUFFER, self.plan.places)  # the coins of a whole sweep
        return partial(_run, plan.shifts, plan.masks, padded(plan.digits), plan.margin)


@inline
def shifted(bits: Words, at: int, shift: int) -> Vec:
    """The vector that begins `shift` bits into the word `at`."""
    following = load(bits, at + 1, VECTOR)
    return load(bits, at, VECTOR) >> shift | following + following << 31 - shift


@kernel
def _run(shifts: NDArray[np.int32], masks: Words, digits: Words, margin: int, batch: Batch) -> None:
    """Sites across the bits. A bit that is no site has no edges: it flips at every sweep, in both chains."""
    state, bases, coins, seed, time, sweeps, until_met, apart = batch
    colours, directions, _ = shifts.shape
    words, upper = masks.shape[2], state.shape[1] // 2
    length = words // colours
    for sample in range(len(state)):
        bits = state[sample]
        for sweep in range(sweeps):
            now = time - uint64(sweep * SWEEP)
            if len(digits):
                toss(coins, words // 4, bases[:0], digits, bases[sample], seed, now)
            else:
                fill_by_block(coins, bases[sample], words // 4, seed, now)
            differ = splat(uint32(0), VECTOR)
            for colour in range(colours):
                for word in range(colour * length, (colour + 1) * length, VECTOR):
                    at = word + (colour + 1) * margin
                    low, high = load(bits, at, VECTOR), load(bits, upper + at, VECTOR)
                    down = ~load(coins, word, VECTOR)
                    low_stopped = high_stopped = splat(uint32(0), VECTOR)
                    for direction in range(directions):
                        beside, shift = at + shifts[colour, direction, 0], shifts[colour, direction, 1]
                        exists = load(masks, 2 * direction * words + word, VECTOR)
                        wish = load(masks, (2 * direction + 1) * words + word, VECTOR) ^ down
                        low_stopped |= exists & (shifted(bits, beside, shift) ^ wish ^ low)
                        high_stopped |= exists & (shifted(bits, upper + beside, shift) ^ wish ^ high)
                    store(bits, at, low ^ ~low_stopped)
                    store(bits, upper + at, high ^ ~high_stopped)
                    differ |= low ^ low_stopped ^ high ^ high_stopped
            if any_set(differ):
                apart[sample, 0] += 1
            elif until_met:
                break
