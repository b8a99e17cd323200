"""What the NumPy kernels share: the loop over sweeps."""

from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray

from gpusamp.devices import check_memory
from gpusamp.sampling.engines.base import Kernel


class NumpyKernel(Kernel):
    """The state is a plain array (chain, sample, ...)."""

    @abstractmethod
    def sweep(self, state: NDArray, seed: int, groups: NDArray[np.uint64], sweep: int) -> NDArray:
        """Apply one sweep in place. Returns, for each sample, after how many ticks its chains differed."""

    def advance(
        self,
        state: NDArray,
        seed: int,
        groups: NDArray[np.uint64],
        horizon: int,
        sweeps: int,
        until_met: bool,
    ) -> NDArray[np.int64]:
        apart = np.zeros(state.shape[1], np.int64)
        for sweep in range(horizon, horizon - sweeps, -1):
            apart += self.sweep(state, seed, groups, sweep)
        return apart


def check_sweep_memory(needed: int) -> None:
    """Refuse a model if the temporary arrays of one sweep do not fit."""
    check_memory("a sweep of the numpy engine", needed, "use the cpu engine")
