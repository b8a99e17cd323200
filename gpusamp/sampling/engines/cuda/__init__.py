"""The CUDA engine: hand-written kernels, compiled by NVRTC and launched through CuPy."""

from contextlib import AbstractContextManager
from typing import Any, ClassVar

from gpusamp.devices import Gpu
from gpusamp.sampling.engines.base import Engine
from gpusamp.sampling.engines.cuda import (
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

MAX_WORKING_BYTES = 2**30


class CudaEngine(Engine):
    name = "cuda"
    lanes = 256  # a block of threads runs a walk in each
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
    shuffler = shuffling.CudaShuffler

    def __init__(self, gpu: Gpu) -> None:
        self.gpu, self.xp = gpu, gpu.xp
        self.width = 2 * gpu.multiprocessors
        self.working_bytes = min(MAX_WORKING_BYTES, gpu.free_bytes() // 8)

    @property
    def device(self) -> str:
        return f"cuda:{self.gpu.number}"

    def describe(self) -> str:
        return f"{self.gpu.name}, {self.gpu.multiprocessors} multiprocessors"

    def current(self) -> AbstractContextManager[Any]:
        return self.gpu.current()

    def free_bytes(self) -> int:
        return max(self.gpu.free_bytes() - 2 * self.working_bytes, 0)
