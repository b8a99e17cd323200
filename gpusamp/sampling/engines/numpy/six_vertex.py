"""Heat-bath for the six-vertex model: a coin, whose bias depends on the diagonal neighbours."""

import numpy as np
from numpy.typing import NDArray

from gpusamp.sampling.engines.numpy.parity import coins
from gpusamp.sampling.engines.numpy.stencil import StencilKernel
from gpusamp.sampling.plans.six_vertex import ANTIDIAGONAL, DIAGONAL, SixVertexPlan


class SixVertexKernel(StencilKernel):
    plan: SixVertexPlan

    def sweep(self, state: NDArray, seed: int, groups: NDArray[np.uint64], sweep: int) -> NDArray:
        digits = self.digits(seed, groups, self.plan.purpose, sweep)
        return self.heat_bath(state, lambda width: coins(digits, self.thresholds(state)) * (width - 1))

    def thresholds(self, state: NDArray) -> NDArray[np.uint64]:
        """The threshold of each site's coin. It matters only where the site's four neighbours are level."""
        plan, free = self.plan, self.plan.sites.free
        ice = plan.model.ice(state[..., free.site_of.reshape(plan.shape)])
        row, col = np.divmod(free.representative, plan.shape[1])
        m, k = (
            sum(ice[..., row + down, col + right] > ice[..., row - 1, col] for down, right in line)
            for line in (DIAGONAL, ANTIDIAGONAL)
        )
        return plan.biases[m, k]
