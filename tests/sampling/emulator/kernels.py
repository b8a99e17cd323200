"""The stand-in's `RawKernel`: g++ compiles the real .cu sources with `cuda.h`, and a launch calls them."""

import ctypes
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from tests.sampling.emulator.arrays import ndarray

HEADER = Path(__file__).with_name("cuda.h")
BINARIES = Path(__file__).with_name("__pycache__")
"""Each source is compiled once, for all the processes that run tests."""
FLAGS = ["-std=c++17", "-O1", "-shared", "-fPIC", "-ffp-contract=off", "-fno-strict-aliasing"]
SANITIZED = sys.platform == "linux" and hasattr(ctypes.CDLL(None), "__asan_init")
"""Whether Python was started with ASan preloaded. Each array then has guard zones that the kernels check."""
FLAGS += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O0", "-g1"] * SANITIZED
FAULTS = [None, "wrong arguments", "a barrier that some threads miss", "a write past the shared memory"]
ENTRY = 'extern "C" int launch_{0}(emulator::Launch* job) {{ return emulator::launch({0}, *job, shared); }}\n'
DEFAULT_SHARED_BYTES = 48 * 1024
"""What a kernel may have without asking for more."""


def kernel_names(source):
    return re.findall(r"__global__ void\s+(?:__launch_bounds__\(.*\)\s+)?(\w+)\(", source)


@cache
def library(source):
    if not shutil.which("g++"):
        pytest.skip("the emulator needs g++")
    entries = "".join(map(ENTRY.format, kernel_names(source)))
    text = f"{HEADER.read_text()}\n{source}\nFour shared[emulator::SHARED / sizeof(Four)];\n{entries}"
    binary = BINARIES / f"{hashlib.sha256(repr((text, FLAGS)).encode()).hexdigest()[:32]}.so"
    if not binary.exists():
        BINARIES.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=BINARIES) as folder:
            fresh = Path(folder, binary.name)
            command = ["g++", *FLAGS, "-x", "c++", "-", "-o", fresh]
            subprocess.run(command, input=text, text=True, check=True, env=os.environ | {"LD_PRELOAD": ""})
            fresh.replace(binary)
    return ctypes.PyDLL(binary)  # which holds the GIL, as the emulator runs one launch at a time


class Launch(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint) for name in ("blocks", "threads", "shared", "backwards", "count")),
        ("args", ctypes.POINTER(ctypes.c_void_p)),
        ("sizes", ctypes.POINTER(ctypes.c_size_t)),
    )


class RawKernel:
    """One `__global__` function of a source. A call launches it on the current GPU."""

    shared_size_bytes = 0

    def __init__(self, machine, code, name, options=()):
        self._machine, self.code, self.name, self.options = machine, code, name, options
        self._shared_bytes = {}

    @property
    def max_dynamic_shared_size_bytes(self):
        """Each GPU has its own setting."""
        return self._shared_bytes.get(self._machine.gpu, DEFAULT_SHARED_BYTES)

    @max_dynamic_shared_size_bytes.setter
    def max_dynamic_shared_size_bytes(self, size):
        gpu = self._machine.gpu
        gpu.check_runs_kernels()
        assert 0 <= size <= gpu.card.shared_bytes
        self._shared_bytes[gpu] = size

    def __call__(self, grid, block, args, *, shared_mem=0):
        (blocks,), (threads,), gpu = grid, block, self._machine.gpu
        gpu.check_runs_kernels()
        assert 0 < blocks < 2**31
        assert 0 < threads <= int(re.search(r"#define MAX_THREADS (\d+)", self.code)[1])
        assert shared_mem <= self.max_dynamic_shared_size_bytes
        values = [_by_value(argument) for argument in args]
        pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
        sizes = (ctypes.c_size_t * len(values))(*(value.nbytes for value in values))
        job = Launch(blocks, threads, shared_mem, gpu.card.backwards, len(values), pointers, sizes)
        fault = FAULTS[getattr(library(self.code), f"launch_{self.name}")(ctypes.byref(job))]
        assert not fault, f"{self.name}: {fault}"
        gpu.launches.append(self.name)


def _by_value(argument):
    if isinstance(argument, ndarray):
        return np.array(argument.data.ptr, np.uint64)
    is_struct = isinstance(argument, np.ndarray) and argument.dtype.names and argument.size == 1
    assert is_struct or isinstance(argument, np.generic), "untyped or host data"
    return np.array(argument)
