"""Heat-bath where a site has at most two choices, so that a coin decides."""

import numpy as np
from numpy.typing import NDArray

from gpusamp.sampling.engines.numpy.tables import Digits, TableKernel
from gpusamp.sampling.plans.tables import DIGITS


def coins(bits: Digits, thresholds: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Whether `u * 2**53` reaches the threshold: read binary digits until the rest cannot change it."""
    least = np.zeros(1, np.uint64)
    for digit in range(DIGITS):
        unread = DIGITS - 1 - digit
        least = least + (bits(digit).astype(np.uint64) << unread)
        if ((least >= thresholds) | (least + (1 << unread) <= thresholds)).all():
            break
    return least >= thresholds


class ParityKernel(TableKernel):
    def sweep(self, state: NDArray, seed: int, groups: NDArray[np.uint64], sweep: int) -> NDArray:
        up = coins(self.digits(seed, groups, self.plan.purpose, sweep), self.plan.thresholds)
        return self.heat_bath(state, lambda width: up * (width - 1))

    def deal(self, blocks: NDArray) -> NDArray:
        """A block is a site, and its bits are the samples."""
        return super().deal(np.unpackbits(blocks.view(np.uint8), axis=-1, bitorder="little"))
