"""The sweep of the parity kernel, with the random bits of a block spread over sites."""

import numpy as np
from numpy.typing import NDArray

from gpusamp.sampling.engines.numpy.parity import ParityKernel
from gpusamp.sampling.plans import StencilPlan


class StencilKernel(ParityKernel):
    plan: StencilPlan

    def deal(self, blocks: NDArray) -> NDArray:
        """The blocks of a sample are its strings of bits, laid end to end."""
        bits = np.unpackbits(blocks.view(np.uint8), axis=-1, bitorder="little")
        return bits.reshape(len(blocks), -1)[:, self.plan.bit]
