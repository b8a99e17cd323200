"""Heat-bath on heights mod 4."""

import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpusamp as gs
from gpusamp.sampling.plans import make_plan
from gpusamp.sampling.plans.mod4 import Mod4Plan
from tests.models.harness import SIGNIFICANCE, law_p_value, plain
from tests.sampling.cases import assert_same_as_numpy, every_fast_engine, trace

WIDE = {
    "square": lambda: gs.KHeights(gs.grid(65, 65), k=64, boundary=32),
    "no floor or ceiling": lambda: gs.Surface.lipschitz(gs.grid(40, 35)),
    "few enough levels for planes": lambda: gs.KHeights(gs.grid(17, 40), k=16, boundary=8),
    "triangular": lambda: gs.KHeights(gs.triangular_grid(19, 30), k=400, boundary=200),
    "honeycomb": lambda: gs.KHeights(gs.honeycomb_grid(20, 31), k=80, boundary=40),
    "one pin": lambda: gs.KHeights(gs.grid(20, 21), k=90, fixed={(3, 4): 45}),
    "a tilted path": lambda: gs.KHeights(gs.grid(1, 600), k=2000, fixed={(0, 0): 900, (0, 599): 1100}),
}


@every_fast_engine
@pytest.mark.parametrize("case", WIDE)
def test_wide_ranges_give_the_same_bits_everywhere(engine, case):
    plan = make_plan(WIDE[case](), "heat-bath")
    assert plan.name == "mod4"
    assert_same_as_numpy(plan, engine, samples=[0, 2**32 // plan.places], sweeps=(2, 10))


@every_fast_engine
@given(st.integers(1, 5), st.integers(2, 5), st.integers(0, 999))
def test_random_edges_of_two_and_three_differences(engine, rows, cols, seed):
    """Cell 0 is pinned, and every other is tied to the one before it or above it, and to some more."""
    rng = np.random.default_rng(seed)
    row, col = np.divmod(np.arange(rows * cols), cols)
    near = (
        (abs(row - row[:, None]) <= 1) & (abs(col - col[:, None]) <= 1) & (rng.random((len(row),) * 2) < 0.4)
    )
    cells = np.arange(1, rows * cols)
    near[np.where(col[1:] > 0, cells - 1, cells - cols), cells] = True
    u, v = np.nonzero(np.triu(near, 1))
    arcs = np.hstack([[u, v, np.ones_like(u)], [v, u, rng.integers(0, 2, len(u))]]).T
    reach = 99 * np.sign(row + col).reshape(rows, cols)
    plan = make_plan(gs.HeightSystem(-reach, reach, arcs), "heat-bath", "mod4")
    assert_same_as_numpy(plan, engine, sweeps=[6])


@every_fast_engine
def test_chains_that_start_from_a_state(engine):
    model = WIDE["one pin"]()
    state, plan = gs.sample(model, seed=1, engine="cpu")[0], make_plan(model, "heat-bath")
    for chain in trace(plan, engine, heights=state, sweeps=())[:2]:
        assert (chain == state).all()
    assert_same_as_numpy(plan, engine, heights=state)


def test_the_stream_never_changes():
    heights = gs.sample(gs.KHeights(gs.grid(20, 20), 20, boundary=10), 2, seed=1, kernel="mod4").to_numpy()
    assert hashlib.sha256(heights).hexdigest()[:16] == "32e6698c97b686fe"


def test_the_whole_law_where_the_range_wraps_around():
    model = gs.KHeights(gs.grid(2, 3), k=20, fixed={(0, 0): 10})
    assert np.ptp(gs.states(model)[:, 1, 2]) == 6
    heights = gs.sample(model, 10_000, seed=1, kernel="mod4").to_numpy()
    assert law_p_value(model, heights, dict.fromkeys(map(plain, gs.states(model)), 1)) > SIGNIFICANCE


def test_a_long_path_with_a_free_end_is_a_random_walk():
    steps, count = 40, 400
    model = gs.KHeights(gs.grid(1, steps + 1), k=2 * steps, fixed={(0, 0): steps})
    ends = gs.sample(model, count, seed=1, kernel="mod4").to_numpy()[:, 0].astype(int)
    shares = np.bincount(np.diff(ends).ravel() + 1) / (len(ends) * steps)
    assert shares == pytest.approx([1 / 3] * 3, abs=0.015)
    assert ends[:, -1].var() == pytest.approx(2 / 3 * steps, rel=0.25)


@pytest.mark.parametrize(
    ("model", "dynamics", "reason"),
    [
        (gs.KHeights(gs.grid(9, 9), k=6, boundary=3), "heat-bath", "no floor or ceiling that binds"),
        (gs.KHeights(gs.grid(9, 9), k=8, boundary=4), "layers", "only heat-bath"),
        (gs.KHeights(gs.grid(9, 9), k=8, boundary=4).weighted(2), "heat-bath", "weighted"),
        (gs.KHeights(gs.torus(9, 9), k=20, fixed={(0, 0): 10}), "heat-bath", "3x3"),
    ],
)
def test_what_it_cannot_run(model, dynamics, reason):
    assert reason in Mod4Plan.obstacle(model, dynamics)
