"""A stand-in for a `Gpu` that runs the real .cu sources under g++, driven by the real launch code."""

import ctypes
import re
import shutil
import subprocess
import tempfile
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

FAULTS = [None, "wrong arguments", "a barrier that some threads miss", "a write past the shared memory"]
ENTRY = 'extern "C" int launch_{0}(emulator::Launch* job) {{ return emulator::launch({0}, *job, shared); }}\n'


def kernel_names(source):
    return re.findall(r"__global__ void\s+(?:__launch_bounds__\(.*\)\s+)?(\w+)\(", source)


@cache
def library(source):
    if not shutil.which("g++"):
        pytest.skip("the emulator needs g++")
    entries = "".join(map(ENTRY.format, kernel_names(source)))
    text = f"{source}\nFour shared[emulator::SHARED / sizeof(Four)];\n{entries}"
    header = Path(__file__).with_name("cuda.h")
    flags = ["-std=c++17", "-O1", "-shared", "-fPIC", "-ffp-contract=off", "-fno-strict-aliasing"]
    with tempfile.TemporaryDirectory() as folder:
        binary = f"{folder}/kernels.so"
        command = ["g++", *flags, "-include", header, "-x", "c++", "-", "-o", binary]
        subprocess.run(command, input=text, text=True, check=True)
        return ctypes.CDLL(binary)


class DeviceArray(np.ndarray):
    """Like a CuPy array, it has `get` and does not mix with arrays on the host."""

    @property
    def data(self):
        assert self.flags.c_contiguous
        return SimpleNamespace(ptr=self.ctypes.data)

    def get(self):
        return self.view(np.ndarray).copy()

    def __array_ufunc__(self, ufunc, method, *inputs, out=(), **options):
        assert not any(type(x) is np.ndarray and x.ndim for x in inputs), "a host array on the device"
        if out:
            options["out"] = tuple(x.view(np.ndarray) for x in out)
        result = getattr(ufunc, method)(
            *(np.asarray(x) if isinstance(x, np.ndarray) else x for x in inputs), **options
        )
        return np.asarray(result).view(DeviceArray)

    def __setitem__(self, index, value):
        assert type(value) is not np.ndarray, "a host array on the device"
        super().__setitem__(index, value)


def _on_device(function):
    return lambda *args, **options: np.array(function(*args, **options), order="C").view(DeviceArray)


class Launch(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint) for name in ("blocks", "threads", "shared", "backwards", "count")),
        ("args", ctypes.POINTER(ctypes.c_void_p)),
        ("sizes", ctypes.POINTER(ctypes.c_size_t)),
    )


class RawKernel:
    """Like CuPy's: one `__global__` function of a source, which a call launches."""

    shared_size_bytes = 0
    max_dynamic_shared_size_bytes = 48 * 1024

    def __init__(self, gpu, source, name, options):
        self.gpu, self.name = gpu, name
        self.entry = getattr(library(source), f"launch_{name}")
        self.max_threads = int(re.search(r"#define MAX_THREADS (\d+)", source)[1])

    def __call__(self, grid, block, args, shared_mem=0):
        (blocks,), (threads,) = grid, block
        assert 0 < blocks < 2**31
        assert 0 < threads <= self.max_threads
        assert shared_mem <= self.max_dynamic_shared_size_bytes
        assert all(isinstance(x, DeviceArray | np.generic) or x.dtype.names for x in args), (
            "untyped or host data"
        )
        values = [np.array(np.uint64(x.data.ptr) if isinstance(x, DeviceArray) else x) for x in args]
        pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
        sizes = (ctypes.c_size_t * len(values))(*(value.nbytes for value in values))
        job = Launch(blocks, threads, shared_mem, self.gpu.backwards, len(values), pointers, sizes)
        fault = FAULTS[self.entry(ctypes.byref(job))]
        assert not fault, f"{self.name}: {fault}"
        self.gpu.launches.append(self.name)


class EmulatedDevice:
    name = "emulator"
    number = 0
    multiprocessors = 2
    current = nullcontext

    def __init__(self, backwards=False, shared_bytes=227 * 1024):
        self.backwards, self.shared_bytes = backwards, shared_bytes
        self.launches = []
        self.xp = SimpleNamespace(
            ndarray=DeviceArray,
            RawKernel=partial(RawKernel, self),
            empty=_on_device(lambda shape, dtype: np.full(shape, 90, dtype)),
            **{name: _on_device(getattr(np, name)) for name in ("asarray", "zeros", "take", "cumsum")},
            **{name: _on_device(getattr(np, name)) for name in ("bincount", "roll", "stack")},
        )

    def free_bytes(self):
        return 2**30
