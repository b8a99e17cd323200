"""The NumPy engine: the definition of every dynamics, on plain heights, for reading and for testing."""

from typing import Any

import numpy as np

from gpusamp.sampling.engines.base import Engine, Kernel
from gpusamp.sampling.engines.numpy.planes import PlaneKernel
from gpusamp.sampling.engines.numpy.tables import TableKernel
from gpusamp.sampling.plans import PlanePlan


class NumpyEngine(Engine):
    name = "numpy"
    xp = np
    width = 16
    working_bytes = 2**21  # its temporaries are some hundred times the packed state that this measures
    longest_slice = 1  # a sweep is too slow to forecast, and slow enough to pay for its own call

    def describe(self) -> str:
        return f"NumPy {np.__version__}"

    def compile(self, plan: Any) -> Kernel:
        return PlaneKernel(plan) if isinstance(plan, PlanePlan) else TableKernel(plan)
