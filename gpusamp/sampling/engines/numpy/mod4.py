"""Heat-bath where a site has at most three choices, so that a die decides."""

from itertools import count

import numpy as np
from numpy.typing import NDArray

from gpusamp.sampling.engines.numpy.planes import dice
from gpusamp.sampling.engines.numpy.tables import TableKernel
from gpusamp.sampling.plans.mod4 import Mod4Plan


class Mod4Kernel(TableKernel):
    plan: Mod4Plan

    def sweep(self, state: NDArray, seed: int, groups: NDArray[np.uint64], sweep: int) -> NDArray:
        rolled = dice(map(self.digits(seed, groups, self.plan.purpose, sweep), count()))
        strings = np.moveaxis(rolled, 0, 2).reshape(len(groups), -1)
        return self.heat_bath(state, lambda width: strings[:, self.plan.bit] * width // 6)

    def deal(self, blocks: NDArray) -> NDArray:
        """The bits as (word in block, sample, place, bit). The four words of a block share spare digits."""
        bits = np.unpackbits(blocks[..., None].view(np.uint8), axis=-1, bitorder="little")
        return np.moveaxis(bits, 2, 0).view(np.int8)
