"""Compiling the .cu files with NVRTC, through CuPy."""

from functools import cache
from importlib import resources
from typing import Any, NamedTuple

from gpusamp.devices import Gpu

OPTIONS = ("--std=c++17",)


class Module(NamedTuple):
    """What is compiled together: a file, with the sweeps of one of its workers."""

    file: str
    worker: str
    max_threads: int = 1024
    """The largest block of the resident kernel. Fewer threads may each have more registers."""
    k: int = 0

    def source(self) -> str:
        defines = (
            f"#define WORKER {self.worker}\n#define MAX_THREADS {self.max_threads}\n#define K {self.k}\n"
        )
        files = (resources.files(__package__) / name for name in ("common.cuh", self.file, "sweeps.cuh"))
        return defines + "".join(file.read_text(encoding="utf-8") for file in files)


@cache
def load(gpu: Gpu, module: Module, name: str) -> Any:
    """One `__global__` function of `module`, ready to launch on `gpu`. CuPy keeps the binary on disk."""
    function = gpu.xp.RawKernel(module.source(), name, OPTIONS)
    function.max_dynamic_shared_size_bytes = gpu.shared_bytes - function.shared_size_bytes
    return function
