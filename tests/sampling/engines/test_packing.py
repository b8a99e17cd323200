"""The first state of the chains and their last: making the extremes on a GPU, and unpacking the heights."""

import tracemalloc

import pytest

import gpusamp as gs
from gpusamp.lattice.stencil import Stencil
from gpusamp.sampling.chains import Chains, Runner
from gpusamp.sampling.engines import get_engine
from gpusamp.sampling.plans import PlanePlan, make_plan
from tests.sampling.cases import assert_same_as_numpy
from tests.sampling.emulator import H100, Machine
from tests.sampling.engines.test_sublattices import PLANS, plan_of

GRIDS = {
    **PLANS,
    "planes": lambda: PlanePlan.of(gs.torus(70, 130), 3, False),
    "cones across the seams": lambda: plan_of(
        Stencil(gs.triangular_torus(15, 65), (0, 0.2), 0, 7, pins={(0, 0): 0, (14, 58): 7, (7, 64): 3})
    ),
    "cones on a honeycomb": lambda: plan_of(
        Stencil(gs.honeycomb_grid(21, 70), (0, 0), 0, 9, rim=4, pins={(10, 63): 6}), "layers"
    ),
}


@pytest.mark.gpu
@pytest.mark.parametrize("name", GRIDS)
def test_the_extreme_states_are_those_of_the_definition(name):
    assert_same_as_numpy(GRIDS[name](), "cuda", sweeps=())


@pytest.mark.parametrize("name", ["planes", "square rim", "uniform hard core", "triangular corner"])
def test_the_extreme_states_of_a_grid_are_made_on_the_device(name):
    machine = Machine(H100)
    kernel = machine.engine().compile(GRIDS[name]())
    machine.gpu.reset_counts()
    state = kernel.start(2, None)
    assert (machine.gpu.uploads, machine.gpu.used_bytes) == ([], machine.gpu.peak_bytes)
    assert state.get().any()


@pytest.mark.gpu
@pytest.mark.sanitized
def test_parity_bits_unpack_along_a_tree_as_deep_as_it_is_large():
    assert_same_as_numpy(make_plan(gs.LatticePaths(3000, 2500), "heat-bath"), "cuda", samples=[0], sweeps=[3])


@pytest.mark.parametrize("name", ["numpy", "cpu", "cuda"])
@pytest.mark.parametrize(
    ("dynamics", "kernel"), [("layers", "parity"), ("heat-bath", "hexagon-parity"), ("heat-bath", "integers")]
)
def test_unpacking_stays_within_the_working_memory(name, dynamics, kernel):
    machine, plan = Machine(H100), make_plan(gs.PlanePartitions(10, 10, 40), dynamics, kernel)
    engine = machine.engine() if name == "cuda" else get_engine(name)
    chains = Chains(Runner(plan, engine), 1, range(640), 1)
    whole = chains.heights(1)
    engine.working_bytes = 2**19
    machine.gpu.reset_counts()
    tracemalloc.start()
    before = machine.gpu.used_bytes
    try:
        in_pieces = chains.heights(1)
        peak = machine.gpu.peak_bytes - before if name == "cuda" else tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert whole.nbytes <= peak <= whole.nbytes + engine.working_bytes
    assert (in_pieces == whole).all()
