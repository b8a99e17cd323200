"""Samples in tiles on a GPU: the cuts, the bits, and how much the host asks of the device."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpusamp as gs
from gpusamp.lattice.stencil import Stencil
from gpusamp.lattice.window import Window
from gpusamp.sampling import chains as slicing
from gpusamp.sampling import monitor
from gpusamp.sampling.chains import Chains, Runner, check_chains
from gpusamp.sampling.engines import get_engine
from gpusamp.sampling.engines.cuda.grid import GridKernel
from gpusamp.sampling.engines.cuda.tiles import Side, Tiling
from gpusamp.sampling.plans import PlanePlan, make_plan
from tests.sampling.cases import TABLES, assert_same_as_numpy, trace
from tests.sampling.emulator import H100, T4, Machine, kernels
from tests.sampling.engines.test_sublattices import SIDE, WEIGHTS, plan_of

both_cards = pytest.mark.parametrize("card", [H100, T4], ids=lambda card: card.name)
both_dynamics = pytest.mark.parametrize("dynamics", ["heat-bath", "layers"])


@given(st.lists(st.sampled_from([8] * 9 + [0, 1, 5]), max_size=60), st.booleans(), st.integers(1, 20))
def test_each_cell_has_one_owner_and_each_tile_a_deep_enough_halo(sizes, is_ring, depth):
    side = Side(np.array([8, *sizes]), depth, is_ring)
    total = len(side.sizes)
    for length in side.options(1)[0]:
        owned = []
        for first, count, begin, end, _ in side.cut(1, length).tolist():
            cells = (first + np.arange(count)) % total
            owned += cells[begin:end].tolist()
            assert count <= length
            assert is_ring or first + count <= total
            for halo, edge in (cells[:begin], cells[0] == 0), (cells[end:], cells[-1] == total - 1):
                assert side.sizes[halo].sum() >= depth or length == total or (edge and not is_ring)
        assert owned == list(range(total))


def corner(plan):
    return plan.around(Window((-40, 50), (-200, 230)), margin=1)


def table_plan(name):
    return lambda: make_plan(TABLES[name][2](), "heat-bath")


PLANS = {
    "torus": lambda: PlanePlan.of(gs.torus(64, 160), 2, False),
    "odd torus": lambda: PlanePlan.of(gs.torus(73, 193), 3, False),
    "layers": lambda: PlanePlan.of(gs.torus(66, 161), 2, True),
    "grid": lambda: PlanePlan.of(gs.grid(57, 161), 2, False),
    "window": lambda: corner(PlanePlan.of(gs.torus(SIDE + 1, SIDE + 3), 2, False)),
    "pins": lambda: plan_of(Stencil(gs.torus(80, 448), (0, 0), 0, 2, pins={(0, 0): 0, (79, 70): 2})),
    "rim": lambda: plan_of(Stencil(gs.grid(65, 385), (0, 0), -2, 3, rim=1, log_q=-0.1)),
    "seams": lambda: plan_of(Stencil(gs.triangular_torus(105, 449), (0, 0.2), 0, 2)),
    "window with seams": lambda: corner(
        plan_of(Stencil(gs.triangular_torus(SIDE + 3, SIDE + 1), (0, 0.1), 0, 2, pins={(0, 0): 1}))
    ),
    "honeycomb": lambda: plan_of(
        Stencil(gs.honeycomb_torus(70, 390), (0, 0), 0, 3, log_q=WEIGHTS[:, :1]), "layers"
    ),
    **{name: table_plan(name) for name in ("weighted stencil", "line", "mod4")},
    "hexagon": lambda: make_plan(gs.PlanePartitions(40, 30, 35), "heat-bath"),
    "six-vertex": lambda: make_plan(gs.SixVertex(90, 0.8, 1, 1.3), "heat-bath"),
}


def take_smallest_tiles(monkeypatch, sweeps):
    def smallest(kernel, groups):
        return Tiling(sweeps, *(int(s.options(sweeps)[0][0]) for s in (kernel.cells.rows, kernel.cells.cols)))

    monkeypatch.setattr(GridKernel, "tiling", smallest)


@pytest.mark.gpu
@pytest.mark.sanitized
@pytest.mark.parametrize("name", PLANS)
def test_tiles_give_the_bits_of_the_definition(monkeypatch, name):
    take_smallest_tiles(monkeypatch, 2)
    plan, engine = PLANS[name](), get_engine("cuda")
    kernel = engine.compile(plan)
    assert kernel.cells.repeated(kernel.tiling(1)) > 0
    assert_same_as_numpy(plan, engine, samples=[1, 2**30], sweeps=(1, 4))


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["torus", "layers", "pins"])
def test_a_halo_is_deep_enough_with_no_site_to_spare(monkeypatch, name):
    take_smallest_tiles(monkeypatch, 4)
    plan = PLANS[name]()
    for got, expected in zip(*(trace(plan, e, sweeps=[24]) for e in ("cuda", "cpu")), strict=True):
        np.testing.assert_array_equal(got, expected)


@pytest.mark.gpu
@pytest.mark.parametrize("shared_memory", [True, False], ids=["tiles", "phase by phase"])
def test_chains_that_have_met_stop_moving_and_stay_met(monkeypatch, shared_memory):
    take_smallest_tiles(monkeypatch, 3)
    plan, engine = PlanePlan.of(gs.torus(48, 12), 2, True), get_engine("cuda")
    if not shared_memory:
        monkeypatch.undo()
        engine.gpu = replace(engine.gpu, shared_bytes=0)
    kernel, groups = engine.compile(plan), np.arange(3, dtype=np.uint64)
    expected = trace(plan, "cpu", range(3), seed=1, sweeps=[200])[2]
    assert expected.max() < 180

    def heights_after(sweeps):
        state = kernel.start(len(groups), None)
        np.testing.assert_array_equal(kernel.advance(state, 1, groups, 2**40 + 3, sweeps, True), expected)
        lower, upper = (kernel.heights(state, chain, np.arange(3)).get() for chain in (0, 1))
        assert np.array_equal(lower, upper)
        return lower

    assert np.array_equal(heights_after(204), heights_after(216))


@pytest.fixture
def shortest_slices(monkeypatch):
    """Free the counts from the clock: the shortest slices of time, and no reports on a slow run."""
    monkeypatch.setattr(slicing, "SLICE_SECONDS", 0)
    monkeypatch.setattr(monitor, "SECONDS_BETWEEN_LOOKS", np.inf)


def launches(gpu):
    return len(gpu.launches) + gpu.operations


@both_cards
@both_dynamics
@pytest.mark.parametrize(
    "model", [gs.KHeights(gs.torus(4096, 4096), 2), gs.LozengeTilings.hexagon(200, 200, 200)], ids=str
)
@pytest.mark.usefixtures("shortest_slices")
def test_a_large_sample_takes_at_most_one_launch_in_eight_sweeps(monkeypatch, card, dynamics, model):
    """The kernels are counted and not run, which would take minutes. `benchmarks.launches` runs them."""
    blocks, machine, sweeps = [], Machine(card), 128

    def count(kernel, grid, block, args, shared_mem=0):
        machine.gpu.launches.append(kernel.name)
        blocks.append(grid[0])

    monkeypatch.setattr(kernels.RawKernel, "__call__", count)
    runner, gpu = Runner(make_plan(model, dynamics), machine.engine()), machine.gpu
    Chains(runner, 1, [0], 1).advance(1)  # uploads the tables
    gpu.reset_counts()
    Chains(runner, 1, [0], sweeps).advance(sweeps)
    assert launches(gpu) <= sweeps / 8
    assert gpu.synchronisations == len(gpu.downloads) == len(gpu.uploads) <= sweeps / 64
    assert max(gpu.uploads + gpu.downloads) == 8
    assert blocks[-1] >= 10


@both_dynamics
@pytest.mark.usefixtures("shortest_slices")
def test_a_whole_400x400_sample_on_a_t4(dynamics):
    model, machine = gs.KHeights(gs.torus(400, 400), 2), Machine(T4)
    draws = gs.sample(model, seed=1, dynamics=dynamics, engine=machine.engine())
    assert set(machine.gpu.launches) == {"extreme_planes", "tiled", "unpack_planes"}
    assert launches(machine.gpu) <= make_plan(model, dynamics).first_horizon(0) / 8
    assert np.array_equal(draws[0], gs.sample(model, seed=1, dynamics=dynamics, engine="cpu")[0])


def test_a_lone_sample_spreads_out_and_a_batch_that_fits_does_not():
    kernel = Machine(H100).engine().compile(PlanePlan.of(gs.torus(400, 400), 2, False))
    assert np.prod([len(spans) for spans in kernel.cells.spans(kernel.tiling(1))]) >= 10
    assert kernel.tiling(H100.multiprocessors) is None


@pytest.mark.parametrize("name", ["torus", "pins"])
def test_both_buffers_are_within_the_memory_that_is_checked(name):
    machine, plan = Machine(replace(T4, shared_bytes=8 * 1024)), PLANS[name]()
    runner = Runner(plan, machine.engine())
    Chains(runner, 1, [0], 1).advance(1)
    tables = machine.gpu.used_bytes
    machine.gpu.reset_counts()
    Chains(runner, 1, [0], 1).advance(1)
    assert "tiled" in machine.gpu.launches
    runner.engine.free_bytes = lambda: machine.gpu.peak_bytes - tables - 1
    with pytest.raises(gs.TooLarge):
        check_chains(plan, runner.engine)
