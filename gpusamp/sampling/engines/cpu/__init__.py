"""The CPU engine: bit-sliced, vectorised Numba kernels that release the GIL, under a pool of threads."""

from typing import ClassVar

import llvmlite.binding
import numba
import numpy as np

from gpusamp.devices import thread_count
from gpusamp.sampling.engines.base import Engine
from gpusamp.sampling.engines.cpu import (
    energies,
    integers,
    mod4,
    parity,
    planes,
    shuffling,
    six_vertex,
    stencil,
    sublattices,
    walk,
)


class CpuEngine(Engine):
    name = "cpu"
    kernels: ClassVar = {
        "planes": planes.PlaneKernel,
        "sublattices": sublattices.SublatticeKernel,
        "stencil": stencil.StencilKernel,
        "parity": parity.ParityKernel,
        "hexagon-stencil": stencil.StencilKernel,
        "hexagon-parity": parity.ParityKernel,
        "mod4": mod4.Mod4Kernel,
        "six-vertex": six_vertex.SixVertexKernel,
        "integers": integers.IntegerKernel,
        "walk": walk.WalkKernel,
        "energies": energies.EnergyKernel,
        "energy-walk": energies.EnergyWalkKernel,
    }
    shuffler = shuffling.CpuShuffler
    xp = np
    working_bytes = 2**26
    first_seconds_per_byte = 2e-9  # slower than most kernels, and yet a small call is a single slice

    def __init__(self, threads: int | None = None) -> None:
        self.width = thread_count(threads)

    def describe(self) -> str:
        processor = llvmlite.binding.get_host_cpu_name()
        return f"Numba {numba.__version__} on {processor}, {self.width} thread{'s' * (self.width > 1)}"
