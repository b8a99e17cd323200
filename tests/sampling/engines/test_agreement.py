"""Every fast engine gives the bits of the NumPy engine."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpusamp as gs
from gpusamp.lattice.grid import Grid
from gpusamp.sampling.chains import Chains, Runner
from gpusamp.sampling.engines.cpu import CpuEngine, planes
from gpusamp.sampling.engines.selfcheck import wrong_kernels
from gpusamp.sampling.plans import PlanePlan, make_plan
from gpusamp.sampling.plans.planes import BAND, WORD, Axis
from tests.sampling.cases import CUDA, TABLES, assert_same_as_numpy, every_fast_engine, make_engine, trace

sides = st.sampled_from([2, 3, 7, 8, 9, 30, 31, 32, 33, 34, 64, 65, 97, 200])
grids = st.builds(Grid, sides, sides, st.booleans())
plane_plans = st.builds(PlanePlan.of, grids, st.sampled_from([0, 1, 2, 3, 5]), st.booleans())


@every_fast_engine
@given(plane_plans, st.integers(0, 2**64 - 1), st.sets(st.integers(0, 2**50), min_size=1, max_size=3))
def test_grids(engine, plan, seed, samples):
    assert_same_as_numpy(plan, engine, seed=seed, samples=sorted(samples))


@every_fast_engine
@pytest.mark.parametrize("layers", [False, True])
def test_many_small_grids_until_they_meet(engine, layers):
    assert_same_as_numpy(PlanePlan.of(gs.torus(3, 4), 2, layers), engine, samples=range(270), sweeps=(5, 20))


@pytest.mark.sanitized
@every_fast_engine
@pytest.mark.parametrize("layers", [False, True])
@pytest.mark.parametrize("grid", [gs.torus(2, 2), gs.torus(33, 65), gs.grid(9, 97)], ids=str)
def test_grids_with_seams_and_edges(engine, layers, grid):
    assert_same_as_numpy(PlanePlan.of(grid, 2, layers), engine)


@every_fast_engine
@pytest.mark.parametrize("layers", [False, True])
def test_a_sample_whose_places_pass_two_to_the_32(engine, layers):
    plan = PlanePlan.of(gs.torus(200, 70), 2, layers)
    assert_same_as_numpy(plan, engine, samples=[2**32 // plan.places])


@every_fast_engine
@given(st.booleans(), st.booleans(), st.integers(-99, 99), st.integers(-99, 99), st.integers(1, 99))
def test_windows_at_the_corner_of_a_huge_grid(engine, periodic, layers, row, col, size):
    rows, cols = 10**6 + 3, 10**6 + 33
    plan = replace(
        PlanePlan.of(Grid(rows, cols, periodic), 2, layers),
        rows=Axis.covering(rows, periodic, BAND, rows - 100 + row, rows + row + size),
        cols=Axis.covering(cols, periodic, WORD, col - size, max(col, 0) + size),
    )
    assert_same_as_numpy(plan, engine, samples=[5])


@pytest.mark.sanitized
@every_fast_engine
@pytest.mark.parametrize("case", TABLES)
def test_tables(engine, case):
    kind, dynamics, build = TABLES[case]
    plan = make_plan(build(), dynamics)
    assert type(plan).__name__ == kind
    assert_same_as_numpy(plan, engine, sweeps=(2, 10))


@every_fast_engine
@pytest.mark.parametrize("case", ["grid", "parity", "stencil", "layers", "integers", "weighted walk"])
def test_chains_that_start_from_a_state(engine, case):
    _, dynamics, build = TABLES.get(case, (None, "heat-bath", lambda: gs.KHeights(gs.torus(11, 37), 3)))
    model = build()
    state, plan = gs.sample(model, seed=1, engine="cpu").heights[0], make_plan(model, dynamics)
    for chain in trace(plan, engine, heights=state, sweeps=())[:2]:
        assert (chain == state).all()
    assert_same_as_numpy(plan, engine, heights=state)


@every_fast_engine
@pytest.mark.parametrize("dynamics", ["heat-bath", "layers", "walk"])
def test_whole_samples(engine, dynamics):
    model = gs.KHeights(gs.torus(4, 5), 2)
    got, expected = (
        gs.sample(model, 9, seed=1, engine=make_engine(e), dynamics=dynamics) for e in (engine, "numpy")
    )
    np.testing.assert_array_equal(got.to_numpy(), expected.to_numpy(), strict=True)


@pytest.mark.parametrize("layers", [False, True])
def test_wide_grids_in_short_stacks(monkeypatch, layers):
    monkeypatch.setattr(planes.layout, "STACK_WORDS", 1)
    monkeypatch.setattr(planes.layout, "KEPT_BYTES", 0)
    assert_same_as_numpy(PlanePlan.of(gs.torus(3, 101), 2, layers), "cpu", samples=range(5), sweeps=[2])


@pytest.mark.parametrize("layers", [False, True])
@pytest.mark.parametrize("k", [2, 3])
def test_threads_that_share_one_grid(monkeypatch, layers, k):
    monkeypatch.setattr(planes.slabs, "SLAB_WORDS", 1)
    assert_same_as_numpy(PlanePlan.of(gs.torus(201, 301), k, layers), CpuEngine(3), samples=range(4))


@pytest.mark.parametrize("layers", [False, True])
@pytest.mark.parametrize("grid", [gs.torus(40, 256), gs.torus(9, 257), gs.grid(70, 290)])
def test_slabs_renew_their_halos_and_count_the_sweeps_to_meet(monkeypatch, layers, grid):
    monkeypatch.setattr(planes.slabs, "SLAB_WORDS", 1)
    plan, engine = PlanePlan.of(grid, 2, layers), CpuEngine(3)
    assert len(engine.compile(plan).slabs) == 3
    assert_same_as_numpy(plan, engine, samples=[0, 5], sweeps=[35])
    meetings = [Chains(Runner(plan, e), 1, [0, 5], 999) for e in (engine, CpuEngine(1))]
    for chains in meetings:
        chains.meet(999)
    assert meetings[0].met.all()
    np.testing.assert_array_equal(meetings[0].apart, meetings[1].apart)


@pytest.mark.parametrize("periodic", [False, True])
def test_slabs_of_a_window(monkeypatch, periodic):
    monkeypatch.setattr(planes.slabs, "SLAB_WORDS", 1)
    side = 10**6 + 3
    plan = replace(
        PlanePlan.of(Grid(side, side, periodic), 2, False),
        rows=Axis.covering(side, periodic, BAND, 100, 130),
        cols=Axis.covering(side, periodic, WORD, side - 200, side + 100),
    )
    assert len(CpuEngine(2).compile(plan).slabs) == 2
    assert_same_as_numpy(plan, CpuEngine(2), samples=[5], sweeps=[20])


@pytest.mark.parametrize("engine", ["cpu", CUDA])
def test_the_self_check_passes(engine):
    assert wrong_kernels(make_engine(engine)) == []


def test_the_self_check_notices_a_wrong_engine(monkeypatch):
    monkeypatch.setattr(planes, "time_of", lambda purpose, sweep: sweep << 12)
    assert len(wrong_kernels(CpuEngine())) == 4
