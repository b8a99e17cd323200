"""A strict stand-in for CuPy, on which the package's real device code runs without a GPU.

`machine.py` has the GPUs and the module that imports as `cupy`, `arrays.py` its arrays, and `kernels.py` its
`RawKernel`, which runs the real .cu sources under g++ with `cuda.h`. It shows that the code is right, and
counts what the code asks of a device. It says nothing about speed.
"""

from tests.sampling.emulator.kernels import kernel_names
from tests.sampling.emulator.machine import H100, T4, Card, Machine

__all__ = ["H100", "T4", "Card", "Machine", "kernel_names"]
