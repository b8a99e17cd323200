"""A machine with emulated GPUs, and the module through which the package sees them."""

import sys
import threading
import weakref
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import SimpleNamespace

import numpy as np
import pytest

from gpusamp.sampling.engines import get_engine
from tests.sampling.emulator.arrays import FUNCTIONS, UFUNCS, compute, ndarray
from tests.sampling.emulator.kernels import RawKernel

JUNK = 90
"""What `empty` leaves in an array."""


@dataclass(frozen=True)
class Card:
    """A kind of GPU. `dataclasses.replace` makes variants."""

    name: str
    capability: int
    multiprocessors: int
    shared_bytes: int
    memory_bytes: int
    backwards: bool = False
    """Whether threads and blocks run in falling order. A missing barrier shows in one of the two orders."""
    busy: bool = False
    """Whether another process holds the card."""
    broken: bool = False
    """Whether every launch fails."""


H100 = Card("H100", 90, 132, 227 * 1024, 80 * 2**30)
T4 = Card("T4", 75, 40, 64 * 1024, 15 * 2**30, backwards=True)


class CUDARuntimeError(RuntimeError):
    pass


class CUDADriverError(RuntimeError):
    pass


class CompileException(Exception):
    pass


class OutOfMemoryError(MemoryError):
    pass


class Gpu:
    """One emulated device, and a count of all that it has been asked to do."""

    def __init__(self, machine, number, card):
        self.machine, self.number, self.card = machine, number, card
        self._allocations, self._lock = {}, threading.RLock()
        self.used_bytes = 0
        self.reset_counts()

    def reset_counts(self):
        self.launches = []
        """The name of each `RawKernel` that was launched."""
        self.operations = 0
        """Array operations, each of which is a launch of one of CuPy's own kernels."""
        self.uploads, self.downloads = [], []
        """The bytes of each transfer."""
        self.synchronisations = 0
        """How often the host waited for the device. Every download does."""
        self.peak_bytes = self.used_bytes

    def check_current(self):
        if self.machine.gpu is not self:
            raise ValueError(f"the array resides on device {self.number}, not on {self.machine.gpu.number}")

    def check_available(self):
        if self.card.busy:
            raise CUDARuntimeError("cudaErrorDevicesUnavailable: CUDA-capable device(s) is/are busy")

    def check_runs_kernels(self):
        self.check_available()
        if not self.machine.nvrtc:
            raise RuntimeError('Failure finding "libnvrtc.so.12": No such file: libnvrtc.so.12')
        if self.card.capability < {12: 50, 13: 75}[self.machine.cuda]:
            raise CompileException("nvrtc: error: invalid value for --gpu-architecture (-arch)")
        if self.card.broken:
            raise CUDADriverError("CUDA_ERROR_ECC_UNCORRECTABLE: uncorrectable ECC error encountered")

    def operate(self):
        self.check_runs_kernels()
        self.operations += 1

    def synchronise(self):
        self.synchronisations += 1

    def download(self, size):
        self.downloads.append(size)
        self.synchronise()

    def allocate(self, owner):
        """Count the memory of a NumPy array as this GPU's, for as long as that array lives."""
        self.check_available()
        with self._lock:
            if id(owner) in self._allocations:
                return
            if self.used_bytes + owner.nbytes > self.card.memory_bytes:
                raise OutOfMemoryError(f"Out of memory allocating {owner.nbytes:,} bytes")
            self._allocations[id(owner)] = owner.nbytes
            self.used_bytes += owner.nbytes
            self.peak_bytes = max(self.peak_bytes, self.used_bytes)
        weakref.finalize(owner, self._free, id(owner))

    def _free(self, key):
        with self._lock:
            self.used_bytes -= self._allocations.pop(key)


class Machine:
    """Some `gpus`, with CuPy for a major version of `cuda`. Without `nvrtc`, nothing can be compiled."""

    def __init__(self, *cards, cuda=12, nvrtc=True):
        self.gpus = [Gpu(self, number, card) for number, card in enumerate(cards)]
        self.cuda, self.nvrtc, self._thread = cuda, nvrtc, threading.local()
        self.cupy = module_from_spec(ModuleSpec("cupy", None))
        vars(self.cupy).update(self._array_functions(), **self._device_functions())

    @property
    def gpu(self):
        """The calling thread's current GPU."""
        if not self.gpus:
            raise CUDARuntimeError("cudaErrorNoDevice: no CUDA-capable device is detected")
        return self.gpus[getattr(self._thread, "number", 0)]

    @contextmanager
    def installed(self):
        """A context in which `import cupy` finds this machine."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(sys.modules, "cupy", self.cupy)
            yield self

    def engine(self):
        """The `cuda` engine of the current GPU. The counts start once it is made."""
        with self.installed():
            engine = get_engine("cuda")
        self.gpu.reset_counts()
        return engine

    def _array_functions(self):
        def asarray(values, dtype=None):
            if isinstance(values, ndarray) and values._gpu is self.gpu:
                return values.astype(dtype or values.dtype, copy=False)
            values = np.array(values.get() if isinstance(values, ndarray) else values, dtype)
            self.gpu.uploads.append(values.nbytes)
            return ndarray(values, self.gpu)

        def filled(function, *args, **options):
            self.gpu.operate()
            return ndarray(function(*args, **options), self.gpu)

        return {
            **{name: partial(compute, getattr(np, name)) for name in (*FUNCTIONS.split(), *UFUNCS.split())},
            **{name: partial(filled, getattr(np, name)) for name in ("arange", "full", "ones", "zeros")},
            "ndarray": ndarray,
            "asarray": asarray,
            "asnumpy": lambda values: values.get() if isinstance(values, ndarray) else np.asarray(values),
            "empty": lambda shape, dtype=float: ndarray(np.full(shape, JUNK, dtype), self.gpu),
            "from_dlpack": lambda source: source.__dlpack__().array,
        }

    def _device_functions(machine):
        def select(number):
            machine.gpus[number].check_available()  # since CUDA 12, this opens the device
            machine._thread.number = number

        class Device:
            def __init__(self, device=None):
                self.id = machine.gpu.number if device is None else device

            def __enter__(self):
                self._before = machine.gpu.number
                select(self.id)
                return self

            def __exit__(self, *error):
                select(self._before)

            def synchronize(self):
                machine.gpus[self.id].synchronise()

        def properties(number):
            card = machine.gpus[number].card
            return {
                "name": f"emulated {card.name}".encode(),
                "major": card.capability // 10,
                "minor": card.capability % 10,
                "multiProcessorCount": card.multiprocessors,
                "sharedMemPerBlockOptin": card.shared_bytes,
                "totalGlobalMem": card.memory_bytes,
            }

        def memory():
            gpu = machine.gpu
            gpu.check_available()
            return gpu.card.memory_bytes - gpu.used_bytes, gpu.card.memory_bytes

        runtime = SimpleNamespace(
            CUDARuntimeError=CUDARuntimeError,
            deviceSynchronize=lambda: machine.gpu.synchronise(),
            driverGetVersion=lambda: 1000 * machine.cuda,
            getDevice=lambda: machine.gpu.number,
            getDeviceCount=lambda: len(machine.gpu.machine.gpus),  # with no GPU, an error
            getDeviceProperties=properties,
            memGetInfo=memory,
            runtimeGetVersion=lambda: 1000 * machine.cuda,
            setDevice=select,
        )
        pool = SimpleNamespace(free_bytes=lambda: 0, used_bytes=lambda: machine.gpu.used_bytes)
        return {
            "__version__": "14.0.0",
            "RawKernel": partial(RawKernel, machine),
            "cuda": SimpleNamespace(
                Device=Device, runtime=runtime, memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError)
            ),
            "get_default_memory_pool": lambda: pool,
        }
