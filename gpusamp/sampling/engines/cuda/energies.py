"""Heat-bath and the lattice walk with an energy, on a GPU. `terms.cuh` describes the layout."""

import numpy as np
from numpy.typing import NDArray

from gpusamp.sampling.engines.cuda.modules import Module
from gpusamp.sampling.engines.cuda.tables import TABLE_THREADS, TableKernel
from gpusamp.sampling.philox import time_of
from gpusamp.sampling.plans.energies import TermPlan


class TermKernel(TableKernel):
    plan: TermPlan

    def prepare(self) -> None:
        tables = self.plan.terms._asdict().items()
        self.upload_table(**{f"term_{name}": self.upload(table) for name, table in tables})


class EnergyKernel(TermKernel):
    module = Module(("tables.cuh", "terms.cuh", "energies.cu"), "Energies", TABLE_THREADS)


class EnergyWalkKernel(TermKernel):
    module = Module(("tables.cuh", "terms.cuh", "energy_walk.cu"))

    def run(self, batch: NDArray, groups: int, horizon: int, sweeps: int, until_met: bool) -> None:
        time = np.uint64(time_of(self.plan.purpose, horizon))
        self.launch("walk", groups, batch, self.tables, time, np.int32(sweeps), np.int32(until_met))
