"""The CPU engine: bit-sliced, vectorised Numba kernels that release the GIL, under a pool of threads."""

from typing import Any

import llvmlite.binding
import numba
import numpy as np

from gpusamp.devices import thread_count
from gpusamp.sampling.engines.base import Engine, Kernel
from gpusamp.sampling.engines.cpu.planes import PlaneKernel
from gpusamp.sampling.engines.cpu.tables import TableKernel
from gpusamp.sampling.plans import PlanePlan


class CpuEngine(Engine):
    name = "cpu"
    xp = np
    working_bytes = 2**26

    def __init__(self, threads: int | None = None) -> None:
        self.width = thread_count(threads)

    def describe(self) -> str:
        processor = llvmlite.binding.get_host_cpu_name()
        return f"Numba {numba.__version__} on {processor}, {self.width} thread{'s' * (self.width > 1)}"

    def compile(self, plan: Any) -> Kernel:
        return PlaneKernel(plan, self.width) if isinstance(plan, PlanePlan) else TableKernel(plan, self.width)
