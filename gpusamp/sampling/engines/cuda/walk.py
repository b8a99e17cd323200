"""The lattice walk on a GPU: its steps are sequential, so a thread runs a whole sample."""

import numpy as np
from numpy.typing import NDArray

from gpusamp.sampling.engines.cuda.modules import Module
from gpusamp.sampling.engines.cuda.tables import TableKernel
from gpusamp.sampling.philox import Purpose, time_of


class WalkKernel(TableKernel):
    module = Module(("tables.cuh", "walk.cu"))

    def run(self, batch: NDArray, groups: int, horizon: int, sweeps: int, until_met: bool) -> None:
        times = (np.uint64(time_of(purpose, horizon)) for purpose in (Purpose.WALK, Purpose.WALK_DIRECTION))
        self.launch("walk", groups, batch, self.tables, *times, np.int32(sweeps), np.int32(until_met))
