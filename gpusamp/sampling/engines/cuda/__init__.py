"""The CUDA engine: hand-written kernels, compiled by NVRTC and launched through CuPy."""

from contextlib import AbstractContextManager
from typing import Any

from gpusamp.devices import Gpu
from gpusamp.sampling.engines.base import Engine, Kernel
from gpusamp.sampling.engines.cuda.kernels import PlaneKernel, TableKernel, WalkKernel
from gpusamp.sampling.plans import PlanePlan, WalkPlan


class CudaEngine(Engine):
    name = "cuda"

    def __init__(self, gpu: Gpu) -> None:
        self.gpu, self.xp = gpu, gpu.xp
        self.width = 2 * gpu.multiprocessors
        self.working_bytes = min(2**30, gpu.free_bytes() // 8)

    def describe(self) -> str:
        return f"{self.gpu.name}, {self.gpu.multiprocessors} multiprocessors"

    def compile(self, plan: Any) -> Kernel:
        if isinstance(plan, PlanePlan):
            return PlaneKernel(plan, self.gpu)
        return (WalkKernel if isinstance(plan, WalkPlan) else TableKernel)(plan, self.gpu)

    def current(self) -> AbstractContextManager[Any]:
        return self.gpu.current()

    def free_bytes(self) -> int:
        return max(self.gpu.free_bytes() - 2 * self.working_bytes, 0)
