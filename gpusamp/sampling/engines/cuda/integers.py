"""Heat-bath on integer levels on a GPU: a thread moves one site of four samples."""

from gpusamp.sampling.engines.cuda.modules import Module
from gpusamp.sampling.engines.cuda.tables import TABLE_THREADS, TableKernel
from gpusamp.sampling.plans import IntegerPlan


class IntegerKernel(TableKernel):
    plan: IntegerPlan
    module = Module(("tables.cuh", "integers.cu"), "Integer", TABLE_THREADS)

    def prepare(self) -> None:
        geometric, rising = self.upload(self.plan.geometric), self.upload(self.plan.rising)
        self.upload_table(geometric=geometric, rising=rising, bits=geometric.shape[1])
