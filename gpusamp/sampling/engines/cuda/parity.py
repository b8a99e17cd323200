"""Parity bits on a GPU: a thread moves one site of 128 samples."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.sampling.engines.cuda.modules import Module
from gpusamp.sampling.engines.cuda.tables import TABLE_THREADS, TableKernel
from gpusamp.sampling.plans import ParityPlan


class ParityKernel(TableKernel):
    plan: ParityPlan
    module = Module(("tables.cuh", "parity.cu"), "Parity", TABLE_THREADS)

    @cached_property
    def _tree_and_address(self) -> tuple[Any, Any]:
        return self.upload(self.plan.tree), self.upload(self.plan.address)

    def levels(self, state: Any, chain: int, picks: NDArray[np.int64]) -> Any:
        plan, (tree, address) = self.plan, self._tree_and_address
        levels = self.xp.zeros((len(picks), plan.size + 1), np.int32)
        layout = tree, address[chain], np.int64(plan.plane_bits)
        source = state, np.uint64(state.shape[1]), np.int32(plan.group)
        target = self.xp.asarray(picks), levels, np.int32(len(picks)), np.int32(plan.size)
        self.launch("unpack_parity", len(picks), *layout, *source, *target)
        return levels
