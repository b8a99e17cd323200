"""The stand-in refuses what CuPy refuses and counts what it is asked, and the kernels pass the sanitizers."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.sampling.emulator import H100, T4, Machine

ROOT = Path(__file__).parents[3]
MISTAKES = {
    "conversion": lambda cupy, x: np.asarray(x),
    "host operand": lambda cupy, x: x + np.arange(4),
    "host operand first": lambda cupy, x: np.arange(4) * x,
    "host value": lambda cupy, x: x.__setitem__(slice(None), np.arange(4)),
    "host index": lambda cupy, x: x[np.arange(2)],
    "host argument": lambda cupy, x: cupy.cumsum(np.arange(4)),
    "NumPy's option": lambda cupy, x: x.max(initial=0),
}
FAULTY_KERNEL = """
import numpy as np
from tests.sampling.emulator import H100, Machine
cupy = Machine(H100).cupy
source = '''#define MAX_THREADS 32
struct Four {{ int w[4]; }};
extern "C" __global__ void faulty(int* x, int n) {{ extern __shared__ Four shared[]; {}; }}'''
cupy.RawKernel(source, "faulty")((1,), (1,), (cupy.zeros(32, np.int32), np.int32(32)), shared_mem=512)
"""


@pytest.mark.gpu
@pytest.mark.parametrize("mistake", ["conversion", "host operand", "host operand first"])
def test_cupy_refuses_these_mistakes(mistake):
    import cupy

    with pytest.raises(TypeError):
        MISTAKES[mistake](cupy, cupy.arange(4))


@pytest.mark.parametrize("mistake", MISTAKES)
def test_the_stand_in_keeps_host_and_device_apart(mistake):
    cupy = Machine(H100).cupy
    with pytest.raises(TypeError):
        MISTAKES[mistake](cupy, cupy.arange(4))


@pytest.mark.gpu
@pytest.mark.hardware
def test_cupy_has_all_that_the_stand_in_offers():
    import cupy

    stand_in = Machine(H100).cupy
    for ours, theirs in (
        (stand_in, cupy),
        (stand_in.ndarray, cupy.ndarray),
        (stand_in.cuda, cupy.cuda),
        (stand_in.cuda.runtime, cupy.cuda.runtime),
    ):
        assert {name for name in dir(ours) if not name.startswith("_")} <= set(dir(theirs))


def test_an_array_belongs_to_its_gpu():
    cupy = Machine(H100, T4).cupy
    x = cupy.arange(4)
    with cupy.cuda.Device(1):
        with pytest.raises(ValueError, match="resides on device 0"):
            x + 1
        assert x[1:].get().tolist() == [1, 2, 3]
        assert (cupy.asarray(x) + 1).device.id == 1


def test_transfers_waits_and_memory_are_counted():
    machine = Machine(replace(H100, memory_bytes=2000))
    cupy, gpu = machine.cupy, machine.gpu
    view = cupy.asarray(np.ones(100))[50:]
    assert float((view + view).sum()) == 100
    assert (gpu.uploads, gpu.operations, gpu.downloads, gpu.synchronisations) == ([800], 2, [8], 1)
    assert (gpu.used_bytes, gpu.peak_bytes) == (800, 1208)
    with pytest.raises(MemoryError):
        cupy.empty(200)
    del view
    assert gpu.used_bytes == 0


def sanitized_python(*args):
    """Run Python with ASan preloaded, which makes the emulator compile with both sanitizers."""
    if sys.platform != "linux" or not shutil.which("g++"):
        pytest.skip("the sanitizers need g++ on Linux")
    libraries = (
        subprocess.check_output(["g++", f"-print-file-name={name}.so"], text=True).strip()
        for name in ("libasan", "libstdc++")
    )
    environment = os.environ | {"LD_PRELOAD": " ".join(libraries), "ASAN_OPTIONS": "detect_leaks=0"}
    environment["CUDA_VISIBLE_DEVICES"] = ""  # so that gpu tests take the stand-in
    return subprocess.run([sys.executable, *args], cwd=ROOT, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("statement", "finding"),
    [
        ("x[0] = x[n]", "heap-buffer-overflow"),
        ("x[0] = shared[n].w[0]", "use-after-poison"),
        ("x[0] = 1 << n", "shift exponent"),
    ],
)
def test_the_sanitizers_find_a_fault(statement, finding):
    outcome = sanitized_python("-c", FAULTY_KERNEL.format(statement))
    assert outcome.returncode
    assert finding in outcome.stderr


def test_the_kernels_pass_the_sanitizers():
    cases = "not (cpu or cuda or H100)"  # which leaves one card for each test
    options = "-m", "sanitized", "-k", cases, "--capture=sys", "-p", "no:cacheprovider"
    outcome = sanitized_python("-m", "pytest", "-qx", "tests/sampling/engines", *options)
    assert outcome.returncode == 0, outcome.stdout[-2000:] + outcome.stderr[-6000:]
