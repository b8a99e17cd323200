"""Dealing to several GPUs, with a stand-in for CuPy that knows each thread's current device."""

import threading
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

import gpusamp as gs
from gpusamp import mixing
from gpusamp.runs.dealing import _Sizes
from gpusamp.runs.tasks import Executor, Tasks
from gpusamp.sampling.engines import cuda, get_engine
from gpusamp.sampling.engines.numpy import NumpyEngine
from gpusamp.sampling.engines.numpy.planes import PlaneKernel

MODEL = gs.KHeights(gs.torus(6, 6), k=2)
EXPECTED = gs.sample(MODEL, 12, seed=1, engine="numpy").heights
GPUS = 3


@pytest.fixture
def gpus(monkeypatch):
    """Each GPU runs the NumPy engine. It must be current when used, and all must be at work together."""
    thread, together = threading.local(), threading.Barrier(GPUS)
    state = SimpleNamespace(used=set(), broken=None)

    @contextmanager
    def select(number):
        before, thread.device = getattr(thread, "device", 0), number
        yield
        thread.device = before

    class Engine(NumpyEngine):
        name = "cuda"

        def __init__(self, device):
            self.xp, self.number, self.current = device.xp, device.number, device.current

        def compile(self, plan):
            assert thread.device == self.number
            return Kernel(plan, self)

    class Kernel(PlaneKernel):
        def __init__(self, plan, engine):
            super().__init__(plan, engine)
            self.number = engine.number

        def advance(self, *args):
            assert thread.device == self.number
            if self.number not in state.used:
                state.used.add(self.number)
                together.wait(60)
            if self.number == state.broken:
                raise MemoryError
            return super().advance(*args)

    runtime = SimpleNamespace(getDeviceCount=lambda: GPUS)
    cupy = SimpleNamespace(
        empty=np.empty, asarray=np.asarray, cuda=SimpleNamespace(Device=select, runtime=runtime)
    )

    def find_gpus(required, every=False):
        numbers = range(GPUS) if every else [getattr(thread, "device", 0)]
        return [SimpleNamespace(xp=cupy, number=n, current=lambda n=n: select(n)) for n in numbers]

    monkeypatch.setattr("gpusamp.sampling.engines.find_gpus", find_gpus)
    monkeypatch.setattr(cuda, "CudaEngine", Engine)
    return state


@pytest.mark.parametrize("out", ["run.zarr", "run.npz"])
def test_every_gpu_takes_part(cli, gpus, out):
    outcome = cli("sample", "heights", "--torus", 6, "--count", 12, "--seed", 1, "--out", out)
    assert (outcome.status, gpus.used) == (0, {0, 1, 2})
    draws = gs.load(out)
    assert draws.engine == "cuda"
    assert (draws.heights == EXPECTED).all()


def test_every_gpu_takes_part_in_an_experiment(gpus):
    times = mixing.coalescence_times(MODEL, 12, seed=1)
    assert gpus.used == {0, 1, 2}
    assert np.array_equal(times.updates, mixing.coalescence_times(MODEL, 12, seed=1, engine="numpy").updates)


def test_the_host_finishes_what_a_failing_gpu_left(gpus, tmp_path):
    gpus.broken = 1
    with pytest.raises(MemoryError):
        gs.sample_to_store(MODEL, tmp_path / "run.zarr", 12, seed=1)
    assert gs.sample_to_store(MODEL, tmp_path / "run.zarr", 12, seed=1, engine="numpy").drawn
    assert (gs.load(tmp_path / "run.zarr").heights == EXPECTED).all()


@pytest.mark.parametrize(
    ("per_second", "left", "devices", "size"),
    [
        (30, 10**4, 2, 30),
        (10**4, 10**4, 2, 100),
        (0.01, 10**4, 2, 4),
        (30, 80, 2, 10),
        (30, 80, 1, 30),
        (30, 4, 2, 3),
    ],
    ids=["a second", "memory", "a full device", "tapering", "alone", "the last"],
)
def test_what_limits_a_batch(per_second, left, devices, size):
    tasks = Tasks(left, None, groups_each=1, bytes_each=1)
    sizes = _Sizes(Executor(None, lambda: devices, width=4, working_bytes=200), left)
    sizes.learn(tasks, 50, 50 / per_second)
    assert sizes.size(tasks) == size


@pytest.mark.gpu
@pytest.mark.skipif(get_engine().name != "cuda", reason="needs a GPU")
def test_real_gpus_write_the_bits_of_the_host(tmp_path):
    gs.sample_to_store(MODEL, tmp_path / "run.zarr", 12, seed=1, engine="cuda")
    assert (gs.load(tmp_path / "run.zarr").heights == EXPECTED).all()
