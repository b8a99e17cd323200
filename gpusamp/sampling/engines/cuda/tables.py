"""What the GPU kernels on a table of edges share. `tables.cuh` describes the layout."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.sampling.engines.cuda.base import DeviceKernel
from gpusamp.sampling.plans.tables import TablePlan, read_levels

TABLE_THREADS = 768
"""The largest block that leaves each thread enough registers."""


class TableKernel(DeviceKernel):
    plan: TablePlan

    def prepare(self) -> None:
        self.upload_table()

    def upload_table(self, **extra: Any) -> None:
        """Make `tables` a `struct Table`, followed by the `extra` fields."""
        plan, free = self.plan, self.plan.sites.free
        sizes = np.diff(free.colour_start)
        self.phases, self.items = len(sizes), int(sizes.max(initial=0))
        self.words = self._extremes.size
        self.tables = self.struct(
            colour_start=self.upload(free.colour_start),
            start=self.upload(free.start),
            edges=self.upload(plan.edges),
            thresholds=self.upload(plan.thresholds),
            size=plan.size,
            weighted=plan.weighted,
            **extra,
        )

    def pack(self, heights: NDArray | None) -> NDArray:
        return self.plan.pack(heights)

    def heights(self, state: Any, chain: int, picks: NDArray[np.int64]) -> Any:
        return self.plan.heights(
            self.xp, partial(self.levels, state, chain), picks, self.engine.working_bytes
        )

    def levels(self, state: Any, chain: int, picks: NDArray[np.int64]) -> Any:
        """The (picks, free sites + 1) levels of one chain."""
        return read_levels(self.xp, state, self.plan.group, chain, picks)
