"""Parity bits on a stencil on a GPU: a thread moves 128 sites of one sample."""

from gpusamp.sampling.engines.cuda.modules import Module
from gpusamp.sampling.engines.cuda.parity import ParityKernel
from gpusamp.sampling.plans import StencilPlan


class StencilKernel(ParityKernel):
    plan: StencilPlan
    module = Module(("tables.cuh", "parity.cu", "stencil.cu"), "Stencil")

    def prepare(self) -> None:
        plan = self.plan
        self.phases, self.items = plan.colours, plan.length // 4
        self.tables = self.struct(
            shifts=self.upload(plan.shifts),
            masks=self.upload(plan.masks),
            digits=self.upload(plan.digits),
            places=plan.places,
            length=plan.length // 4,
            margin=plan.margin,
            upper=plan.words // 2,
            directions=len(plan.steps),
            weighted=plan.weighted,
        )
