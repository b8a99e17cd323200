"""Which device, how many threads and how much memory. Every part of the package asks here."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from gpusamp.errors import InputError, TooLarge, check_integer, format_bytes

MAX_THREADS = 4096
CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")

JAX_BREAK_EVEN = 2**23
"""The operations in NumPy that justify one compilation in JAX, which later calls of that shape reuse."""

NUMPY_CALL = 1000
"""The overhead of one call into NumPy, in operations."""


def thread_count(threads: int | None = None) -> int:
    """`threads`, checked. The default is `NUMBA_NUM_THREADS`, or else every core that this process may use.

    >>> thread_count(3)
    3
    """
    if threads is None:
        setting = os.environ.get("NUMBA_NUM_THREADS", "").strip()
        threads = int(setting) if setting.isdecimal() else _cores()
    return check_integer("threads", threads, 1, MAX_THREADS)


def free_memory() -> int:
    """The bytes that this process can still take on the host, within the limits of its container or job."""
    free = [psutil.virtual_memory().available]
    for limit, usage in _memory_limits():
        with suppress(OSError):  # the process has been moved to another group
            free.append(limit - int(usage.read_text()) + _file_cache(usage.parent))
    if psutil.LINUX:
        import resource

        for kind, field in (resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data"):
            if (most := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                free.append(most - getattr(psutil.Process().memory_info(), field))
    return max(min(free), 0)


def check_memory(what: str, needed: int, remedy: str, available: int | None = None) -> None:
    """Refuse work that needs more bytes than are `available`: by default, the host's free memory."""
    if available is None:
        if needed < 2**20:  # asking would take longer than the work
            return
        available = free_memory()
    if needed > available:
        raise TooLarge(
            f"{what} would take {format_bytes(needed)} of memory, "
            f"and {format_bytes(available)} is free; {remedy}"
        )


def worth_compiling(operations: float, *, calls: int = 0, kernels: float = 1) -> bool:
    """Whether a job should run in JAX rather than NumPy.

    NumPy would do these `operations` on array entries, in so many `calls`. JAX would compile `kernels`.

    >>> worth_compiling(64**3), worth_compiling(1024**3)
    (False, True)
    """
    return operations + NUMPY_CALL * calls >= JAX_BREAK_EVEN * kernels


@dataclass(frozen=True)
class Gpu:
    """A CUDA device, as CuPy numbers it. `xp` is CuPy, whose calls go to this GPU inside `current()`."""

    xp: ModuleType
    number: int
    name: str
    multiprocessors: int
    shared_bytes: int
    """The most shared memory that one block of threads can have."""

    def current(self) -> AbstractContextManager[Any]:
        """A context in which this is the calling thread's GPU."""
        return self.xp.cuda.Device(self.number)

    def free_bytes(self) -> int:
        """Free memory, with what CuPy holds for reuse."""
        with self.current():
            return self.xp.cuda.runtime.memGetInfo()[0] + self.xp.get_default_memory_pool().free_bytes()


def find_gpus(*, required: bool, every: bool = False) -> list[Gpu]:
    """CuPy's current GPU, or `every` visible one. With none the list is empty, unless one is `required`."""
    if not required and "cupy" not in sys.modules and not _has_cupy():
        return []
    _keep_kernels_in_memory_if_read_only()
    try:
        import cupy
    except ImportError as error:
        if not required:
            return []
        raise InputError(
            "running on a GPU needs an NVIDIA card and CuPy: install gpusamp with the extra for your "
            "driver, as in pip install '.[cuda12]' or '.[cuda13]'"
        ) from error
    runtime = cupy.cuda.runtime
    try:
        numbers = range(runtime.getDeviceCount()) if every else [runtime.getDevice()]
        gpus = [_describe_gpu(cupy, number) for number in numbers]
        for gpu in gpus:
            gpu.free_bytes()  # the first call that fails if another process holds the GPU
    except runtime.CUDARuntimeError as error:
        if not required:
            return []
        raise InputError(
            f"found no usable GPU ({error}); install an NVIDIA driver, and gpusamp's extra cuda12 or cuda13 "
            "to match it"
        ) from error
    return gpus


def to_host(array: Any) -> NDArray:
    """An array of any device, as NumPy."""
    return array.get() if hasattr(array, "get") else np.asarray(array)


@cache
def _has_cupy() -> bool:
    """Whether CuPy is installed. A search of the import path takes as long as a small sample."""
    return find_spec("cupy") is not None


def _keep_kernels_in_memory_if_read_only() -> None:
    """CuPy makes a folder for its compiled kernels on import, and fails if it cannot write there."""
    if "CUPY_CACHE_DIR" in os.environ or "cupy" in sys.modules or not _has_cupy():
        return
    default = Path(os.path.expanduser("~"), ".cupy", "kernel_cache")  # noqa: PTH111, as there may be no home
    nearest = next(folder for folder in (default, *default.parents) if os.access(folder, os.F_OK))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        # With the first setting CuPy never opens the folder, but it must still exist.
        os.environ.update(CUPY_CACHE_IN_MEMORY="1", CUPY_CACHE_DIR=str(Path(__file__).parent))


@cache
def _describe_gpu(cupy: ModuleType, number: int) -> Gpu:
    found = cupy.cuda.runtime.getDeviceProperties(number)
    return Gpu(
        cupy, number, found["name"].decode(), found["multiProcessorCount"], found["sharedMemPerBlockOptin"]
    )


def _cores() -> int:
    """The cores that the scheduler allows, or fewer if a container's share of their time is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _cpu_quota())


@cache
def _cpu_quota() -> int:
    quotas = [MAX_THREADS]
    for folder in _cgroups("cpu"):
        for files in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:
            with suppress(OSError, ValueError):  # no such version of cgroups, or a quota of "max"
                quota, period = map(int, " ".join((folder / name).read_text() for name in files).split())
                quotas += [math.ceil(quota / period)] * (quota > 0)
    return min(quotas)


@cache
def _memory_limits() -> list[tuple[int, Path]]:
    """Each control group's limit that is below the machine's memory, with the file that has its usage."""
    limits = []
    for folder in _cgroups("memory"):
        for limit, usage in (
            ("memory.max", "memory.current"),
            ("memory.limit_in_bytes", "memory.usage_in_bytes"),
        ):
            with suppress(OSError, ValueError):  # no such version of cgroups, or a limit of "max"
                limits.append((int((folder / limit).read_text()), folder / usage))
    return [(limit, usage) for limit, usage in limits if limit < psutil.virtual_memory().total]


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's control group and of those above it, each of which may set a limit."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # version 2 names no controllers
            group = Path(name.lstrip("/"))
            yield from (CGROUPS / controllers / folder for folder in (group, *group.parents))


def _file_cache(folder: Path) -> int:
    """The part of a control group's usage that is cached files, which the kernel gives back on demand."""
    counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
    return sum(
        int(counts.get(f"total_{name}", counts.get(name, 0))) for name in ("active_file", "inactive_file")
    )
