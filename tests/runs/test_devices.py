"""Dealing to several GPUs."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest

import gpusamp as gs
from gpusamp import mixing
from gpusamp.runs.dealing import _Sizes
from gpusamp.runs.tasks import Executor, Tasks
from gpusamp.sampling.engines.cuda.planes import PlaneKernel
from tests.sampling.emulator import H100, T4, Machine

MODEL = gs.KHeights(gs.torus(6, 6), k=2)
EXPECTED = gs.sample(MODEL, 12, seed=1, engine="numpy").heights


@pytest.fixture
def gpus(monkeypatch):
    """Three GPUs, which must all be at work together. The one that is `broken` then runs out of memory."""
    machine, together, advance = Machine(H100, T4, H100), threading.Barrier(3), PlaneKernel.advance
    state = SimpleNamespace(used=set(), broken=None)

    def advance_together(*args):
        if machine.gpu.number not in state.used:
            state.used.add(machine.gpu.number)
            together.wait(60)
        if machine.gpu.number == state.broken:
            raise machine.cupy.cuda.memory.OutOfMemoryError
        return advance(*args)

    monkeypatch.setattr(PlaneKernel, "advance", advance_together)
    with machine.installed():
        yield state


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
def test_gpus_write_the_bits_of_the_host(tmp_path):
    gs.sample_to_store(MODEL, tmp_path / "run.zarr", 12, seed=1, engine="cuda")
    assert (gs.load(tmp_path / "run.zarr").heights == EXPECTED).all()
