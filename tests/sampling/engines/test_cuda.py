"""What is particular to CUDA: compiling, launching, and saying what to install."""

import ctypes
import re
import sys
from dataclasses import replace

import numpy as np
import pytest

import gpusamp as gs
from gpusamp.sampling.chains import Chains, Runner
from gpusamp.sampling.engines import every_engine, get_engine
from gpusamp.sampling.engines.cuda.modules import OPTIONS
from gpusamp.sampling.plans import PlanePlan, make_plan
from tests.sampling.cases import TABLES, assert_same_as_numpy
from tests.sampling.emulator import H100, T4, Machine, kernel_names
from tests.sampling.engines.test_sublattices import PLANS as SUBLATTICE_PLANS

PLANS = {
    **{
        f"k={k}, layers={layers}": lambda k=k, layers=layers: PlanePlan.of(gs.torus(8, 8), k, layers)
        for k in (1, 2, 3, 4, 32)
        for layers in (False, True)
    },
    **{
        name: lambda name=name: make_plan(TABLES[name][2](), TABLES[name][1])
        for name in ("parity", "stencil", "mod4", "six-vertex", "integers", "walk", "energies", "energy walk")
    },
    **{f"sublattices, {name}": SUBLATTICE_PLANS[name] for name in ("square", "triangular", "honeycomb")},
    "shuffling": None,
}


def source_of(name):
    engine = Machine(H100).engine()
    return (engine.compile(PLANS[name]()) if PLANS[name] else engine.shuffler).module.source()


def nvrtc_log(source, capability=90):
    """Compile for a compute capability, which needs no driver, and return what the assembler says."""
    finder = pytest.importorskip("cuda.pathfinder", reason="NVRTC does not exist for this platform")
    nvrtc = ctypes.CDLL(finder.load_nvidia_dynamic_lib("nvrtc").abs_path)
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    options = [option.encode() for option in (*OPTIONS, f"-arch=sm_{capability}", "--ptxas-options=-v")]
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernels.cu", 0, None, None) == 0
    status = nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    assert status == 0, log.value.decode()
    return log.value.decode()


@pytest.mark.parametrize("name", PLANS)
def test_every_kernel_compiles_without_spills(name):
    source = source_of(name)
    report = r"properties for (\w+)\s.*?(\d+) bytes stack frame, (\d+) bytes spill stores"
    found = {kernel: sizes for kernel, *sizes in re.findall(report, nvrtc_log(source), re.DOTALL)}
    assert found == {kernel: ["0", "0"] for kernel in kernel_names(source)}


@pytest.mark.parametrize("capability", [75, 89, 120], ids=["T4", "L4 and RTX 40", "RTX 50"])
@pytest.mark.parametrize("name", [name for name in PLANS if not re.match(r"k=[^2]|sublattices, [^t]", name)])
def test_every_source_compiles_for_other_cards(name, capability):
    source = source_of(name)
    built = re.findall(rf"entry function '(\w+)' for 'sm_{capability}'", nvrtc_log(source, capability))
    assert sorted(built) == sorted(kernel_names(source))


@pytest.mark.parametrize("layers", [False, True])
def test_all_sweeps_of_a_400x400_torus_are_one_launch(layers):
    machine = Machine(replace(H100, shared_bytes=99 * 1024, multiprocessors=2))
    plan = PlanePlan.of(gs.torus(400, 400), 2, layers)
    runner = Runner(plan, machine.engine())
    runner.seconds_per_sweep = 1e-6
    Chains(runner, 1, [0, 1], 9).advance(9)
    assert machine.gpu.launches == ["extreme_planes", "resident"]
    assert_same_as_numpy(plan, machine.engine(), samples=[3], sweeps=[2])


def test_without_cupy_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    model = gs.KHeights(gs.torus(2, 2), 1)
    with pytest.raises(gs.InputError, match=r"cuda12.*cuda13"):
        gs.sample(model, engine="cuda")
    assert gs.sample(model).engine == "cpu"


@pytest.mark.parametrize("name", ["auto", "cuda"])
def test_each_gpu_has_an_engine_that_makes_it_current(name):
    seen = []
    with Machine(H100, T4, H100).installed() as machine:
        for engine in every_engine(name):
            with engine.current():
                seen.append((engine.name, machine.gpu.number, get_engine(name).gpu.number))
    assert seen == [("cuda", number, number) for number in range(3)]
    (host,) = every_engine("cpu", threads=5)
    assert (host.name, host.width, every_engine(host)) == ("cpu", 5, [host])


@pytest.mark.gpu
def test_stragglers_are_written_to_their_own_rows():
    model, engine = gs.KHeights(gs.torus(5, 37), 2), get_engine("cuda")
    chains = Chains(Runner(make_plan(model, "layers"), engine), 1, [0, 1, 2], 3)
    chains.advance(3)
    out = engine.xp.zeros((5, *model.shape), model.dtype)
    chains.write([0, 2], out, np.array([4, 1]))
    assert np.array_equal(out.get()[[4, 1]], chains.heights().get()[[0, 2]])
    assert not out.get()[[0, 2, 3]].any()


@pytest.mark.gpu
def test_heights_stay_on_the_device():
    import cupy

    draws = gs.sample(gs.KHeights(gs.torus(40, 40), 2), 3, seed=1)
    assert draws.engine == "cuda"
    assert isinstance(draws.heights, cupy.ndarray)
    assert cupy.from_dlpack(draws).data.ptr == draws.heights.data.ptr


@pytest.mark.gpu
@pytest.mark.hardware
@pytest.mark.parametrize(("side", "count"), [(400, 27_000), (4096, 2)])
@pytest.mark.parametrize("dynamics", ["heat-bath", "layers"])
def test_batches_past_two_to_the_32_faces_and_grids_past_shared_memory(side, count, dynamics):
    model = gs.KHeights(gs.torus(side, side), 2)
    draws = gs.sample(model, count, seed=1, engine="cuda", dynamics=dynamics)
    for i in (0, count // 2, count - 1):
        assert np.array_equal(draws[i], gs.sample(model, seed=1, start=i, engine="cpu", dynamics=dynamics)[0])
