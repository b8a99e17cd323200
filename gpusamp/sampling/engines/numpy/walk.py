"""The lattice walk: each step tries to move one random site up or down."""

import numpy as np
from numpy.typing import NDArray

from gpusamp.sampling.engines.numpy.integers import leading_digits, uniform_below
from gpusamp.sampling.engines.numpy.tables import TableKernel
from gpusamp.sampling.philox import Purpose


class WalkKernel(TableKernel):
    def sweep(self, state: NDArray, seed: int, groups: NDArray[np.uint64], sweep: int) -> NDArray:
        moves = uniform_below(self.digits(seed, groups, Purpose.WALK, sweep), np.array([2 * self.plan.size]))
        site, up = np.divmod(moves, 2)
        if self.plan.weighted:
            directions = self.digits(seed, groups, Purpose.WALK_DIRECTION, sweep)
            up = leading_digits(directions) >= self.plan.thresholds[site]
        apart = np.zeros(len(groups), np.int64)
        for step in range(self.plan.size):
            self.step(state, site[:, step], up[:, step])
            apart += (state[0] != state[1]).any(axis=1)
        return apart

    def step(self, state: NDArray, site: NDArray, up: NDArray) -> None:
        """In each sample, move one site up or down if that is allowed."""
        at = slice(None), np.arange(len(site)), site
        low, high = self.choices(state)
        state[at] = np.clip(state[at] + 2 * up - 1, low[at], high[at])

    def deal(self, blocks: NDArray) -> NDArray:
        """The words of a sample's blocks are its steps."""
        return blocks.reshape(len(blocks), -1)[:, : self.plan.size]
