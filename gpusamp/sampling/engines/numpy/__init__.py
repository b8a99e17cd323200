"""The NumPy engine: the definition of every dynamics, on plain heights, for reading and for testing."""

from typing import ClassVar

import numpy as np

from gpusamp.sampling.engines.base import Engine
from gpusamp.sampling.engines.numpy import (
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


class NumpyEngine(Engine):
    name = "numpy"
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
    shuffler = shuffling.NumpyShuffler
    xp = np
    width = 16
    working_bytes = 2**21  # its temporaries are some hundred times the packed state that this measures
    longest_slice = 1  # a sweep is too slow to forecast, and slow enough to pay for its own call

    def describe(self) -> str:
        return f"NumPy {np.__version__}"
