"""Bit planes on any stencil: the law, monotonicity, the three engines, windows, tiles and stores."""

import hashlib
import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

import gpusamp as gs
from gpusamp.lattice.model import Model
from gpusamp.lattice.stencil import Stencil
from gpusamp.lattice.window import Window
from gpusamp.mixing.chains import chains
from gpusamp.runs import chunks
from gpusamp.sampling.engines.cpu import CpuEngine, sublattices
from gpusamp.sampling.plans import make_plan
from tests.sampling.cases import assert_same_as_numpy, every_fast_engine, make_engine, trace

SIDE = 10**6
WEIGHTS = np.random.default_rng(0).normal(size=(70, 70))


@dataclass(frozen=True)
class Bare(Model):
    """Any stencil as a model."""

    stencil: Stencil = None
    dtype = np.dtype(np.int8)
    shape = property(lambda self: self.stencil.shape)
    system = property(lambda self: self.stencil.system)
    decode = encode = picture = None


def plan_of(stencil, dynamics="heat-bath"):
    return make_plan(Bare(stencil), dynamics, "sublattices")


SMALL = {
    "odd torus": Stencil(gs.triangular_torus(3, 3), (0, 0), 0, 2, pins={(0, 0): 0, (1, 2): 1}),
    "side of 2": Stencil(gs.torus(2, 3), (0, 0.4), 0, 2, log_q=-0.2),
    "free boundary": Stencil(gs.triangular_grid(2, 3), (1, 1.5), -1, 2, log_q=WEIGHTS[:2, :3] / 3),
    "rim": Stencil(gs.honeycomb_grid(3, 4), (0, 0), 0, 3, rim=1, log_q=0.3),
    "spins": Stencil(gs.triangular_torus(3, 3), (0, 0.3), 0, 1, log_q=0.1),
    "hard core": gs.HardCore(gs.torus(2, 4), 1.7).weighted(0.8).stencil,
}


def law_of(stencil):
    """{state as bytes: its probability}, from the definition."""
    ranges = map(range, stencil.bounds()[0].ravel(), stencil.bounds()[1].ravel() + 1)
    states = np.array(list(itertools.product(*ranges)), np.int8)
    gaps = abs(np.diff(states[:, stencil.grid.edges()]))[..., 0]
    states, gaps = states[(allowed := (gaps <= 1).all(axis=1))], gaps[allowed]
    logs = states @ np.broadcast_to(stencil.log_q, stencil.shape).ravel() - np.take(stencil.energy, gaps).sum(
        1
    )
    logs += abs(states).sum(1) * (stencil.log_fugacity or 0)
    return dict(zip(map(bytes, states), np.exp(logs) / np.exp(logs).sum(), strict=True))


def assert_fits(heights, law):
    """A chi-square test, with the rare states pooled."""
    number = {state: i for i, state in enumerate(law)}
    seen = np.bincount([number[state.tobytes()] for state in heights], minlength=len(law))
    expected = len(heights) * np.array(list(law.values()))
    order = np.argsort(expected)
    pool = np.unique(np.cumsum(expected[order]) // 20, return_inverse=True)[1]
    pool = np.minimum(pool, pool.max() - 1)
    assert stats.chisquare(np.bincount(pool, seen[order]), np.bincount(pool, expected[order])).pvalue > 1e-4


@pytest.mark.parametrize("dynamics", ["heat-bath", "layers"])
@pytest.mark.parametrize("name", SMALL)
def test_the_law_is_that_of_the_definition(name, dynamics):
    draws = gs.sample(Bare(SMALL[name]), 3000, seed=1, dynamics=dynamics, kernel="sublattices", engine="cpu")
    assert_fits(draws.heights, law_of(SMALL[name]))


@pytest.mark.parametrize("dynamics", ["heat-bath", "layers"])
@pytest.mark.parametrize("name", SMALL)
def test_every_phase_keeps_the_order_of_all_states_for_every_uniform_number(name, dynamics):
    plan = plan_of(SMALL[name], dynamics)
    kernel = make_engine("numpy").compile(plan)
    states = np.array([np.frombuffer(state, np.int8) for state in law_of(SMALL[name])])
    number = {state.tobytes(): i for i, state in enumerate(states)}
    raised = states[:, None] + np.eye(states.shape[1], dtype=np.int8)
    covers = [
        (i, number[up.tobytes()]) for i, ups in enumerate(raised) for up in ups if up.tobytes() in number
    ]
    start = kernel.start(len(covers), None)
    start[:, :, :-1, :-1] = (states[np.transpose(covers)] - plan.least).reshape(2, -1, *plan.shape)
    phases = zip(plan.parities.flat, itertools.cycle(kernel.sites))
    for (parity, sites), tails in itertools.product(phases, range(plan.coins + 1)):
        assert (sites.thresholds[1:] <= sites.thresholds[:-1]).all()
        kernel.update(state := start.copy(), sites, parity, np.arange(plan.coins)[:, None, None] >= tails)
        assert (state[0] <= state[1]).all()
        moved = state[:, :, :-1, :-1].reshape(-1, states.shape[1]) + plan.least
        assert set(map(bytes, np.unique(moved, axis=0))) <= number.keys()


@pytest.mark.parametrize(
    ("grid", "fugacity"),
    [(gs.grid(3, 3), 1), (gs.honeycomb_grid(3, 3), [0.5, 1, 3]), (gs.honeycomb_torus(2, 4), 2.5)],
    ids=str,
)
def test_hard_core_has_the_law_of_independent_sets(grid, fugacity):
    sets = np.array(list(itertools.product((0, 1), repeat=grid.rows * grid.cols)), np.int8)
    sets = sets[~sets[:, grid.edges()].all(axis=2).any(axis=1)]
    weights = (np.broadcast_to(fugacity, grid.shape).ravel() ** sets).prod(axis=1)
    draws = gs.sample(gs.HardCore(grid, fugacity), 3000, seed=1, kernel="sublattices", engine="cpu")
    law = dict(zip(map(bytes, sets), weights / weights.sum(), strict=True))
    assert_fits(np.asarray(draws).astype(np.int8), law)


def test_extreme_thresholds_are_monotone_and_never_certain():
    log_q = np.array([-1e100, -700, -37, -1e-17, 0, 1e-17, 36.7, 700, 1e100])[:, None]
    for coupling in 0, 1e-17, 1e-9, 6, 1e100:
        plan = plan_of(Stencil(gs.triangular_grid(3, 3), (0, coupling), 0, 2))
        thresholds = plan.thresholds(log_q, np.arange(7)).astype(np.int64)
        assert (np.diff(thresholds, axis=0) <= 0).all()
        assert 0 < thresholds.min() < thresholds.max() < 2**53


@pytest.mark.parametrize("dynamics", ["heat-bath", "layers"])
@pytest.mark.parametrize(
    "model",
    [gs.KHeights(gs.triangular_torus(3, 3), 2, {(1, 2): 1}).weighted(1.3), gs.HardCore(gs.grid(3, 3), 0.6)],
    ids=str,
)
def test_the_explicit_chain_is_one_sweep_of_the_kernel(model, dynamics):
    plan = make_plan(model, dynamics, "sublattices")
    chain = chains.chain(model, dynamics, kernel="sublattices")
    row = chain.matrix.toarray()[-1]
    law = {state.astype(np.int8).tobytes(): p for state, p in zip(chain.states, row, strict=True) if p}
    assert_fits(trace(plan, "cpu", samples=range(5000), sweeps=[1], heights=chain.states[-1])[0], law)


def _corner(stencil, dynamics="heat-bath"):
    return plan_of(stencil, dynamics).around(Window((-5, 9), (-3, 70)), margin=7)


PLANS = {
    "square": lambda: plan_of(Stencil(gs.torus(64, 128), (0, 0), 0, 2, pins={(0, 0): 0, (63, 70): 2})),
    "square rim": lambda: plan_of(Stencil(gs.grid(41, 65), (0, 0), -2, 3, rim=1, log_q=-0.1)),
    "square corner": lambda: _corner(Stencil(gs.grid(SIDE, SIDE), (0, 0), 0, 3, rim=3, pins={(4, 9): 0})),
    "spins": lambda: plan_of(Stencil(gs.torus(33, 67), (0, 0.7), 0, 1, log_q=WEIGHTS[0, :67])),
    "free spins": lambda: plan_of(Stencil(gs.grid(9, 130), (0, 0.7), 0, 1)),
    "triangular": lambda: plan_of(Stencil(gs.triangular_torus(63, 65), (0, 0.2), 0, 3)),
    "triangular side of 2": lambda: plan_of(Stencil(gs.triangular_torus(2, 65), (0, 0.2), 0, 2)),
    "triangular corner": lambda: _corner(Stencil(gs.triangular_torus(SIDE + 3, SIDE + 1), (0, 0.1), 0, 2)),
    "honeycomb": lambda: plan_of(Stencil(gs.honeycomb_grid(70, 70), (0, 0), 0, 4, log_q=WEIGHTS), "layers"),
    "honeycomb corner": lambda: _corner(Stencil(gs.honeycomb_torus(SIDE, SIDE), (0, 0), 0, 3), "layers"),
    "hard core": lambda: plan_of(gs.HardCore(gs.honeycomb_grid(67, 70), np.exp(WEIGHTS[:67])).stencil),
    "uniform hard core": lambda: plan_of(gs.HardCore(gs.torus(10, 66), 1).stencil),
    "hard core corner": lambda: _corner(gs.HardCore(gs.torus(SIDE, SIDE), 2).weighted(1.1).stencil),
}
SANITIZED = dict.fromkeys(["square", "square rim", "triangular", "honeycomb corner"], pytest.mark.sanitized)


@every_fast_engine
@pytest.mark.parametrize("name", [pytest.param(name, marks=SANITIZED.get(name, ())) for name in PLANS])
def test_the_engines_agree(engine, name):
    plan = PLANS[name]()
    assert_same_as_numpy(plan, engine, samples=[2**32 // plan.places, 2**30], sweeps=(1, 1))


@every_fast_engine
def test_chains_start_from_a_state_and_count_the_sweeps_until_they_meet(engine):
    plan = plan_of(Stencil(gs.torus(3, 5), (0, 0), 0, 2, pins={(1, 1): 1}))
    assert_same_as_numpy(plan, engine, samples=range(9), sweeps=(3, 6))
    assert_same_as_numpy(plan, engine, sweeps=[1], heights=plan.stencil.extremes[1])


@pytest.mark.parametrize("name", ["triangular", "honeycomb", "square", "hard core"])
def test_threads_that_share_one_grid(monkeypatch, name):
    monkeypatch.setattr(sublattices, "SHARED_WORDS", 1)
    assert_same_as_numpy(PLANS[name](), CpuEngine(3), samples=range(4), sweeps=[2])


@pytest.mark.parametrize("dynamics", ["heat-bath", "layers"])
@pytest.mark.parametrize(
    "model",
    [
        gs.KHeights(gs.triangular_torus(201, 331), 2).weighted(0.8),
        gs.KHeights(gs.honeycomb_grid(200, 330), 3, {(190, 320): 3, (100, 100): 0}, boundary=0),
        gs.KHeights(gs.torus(12, 12), 2, {(0, 0): 0}),
        gs.HardCore(gs.torus(200, 330), 1.5),
        gs.HardCore(gs.honeycomb_grid(201, 331), np.linspace(0.5, 2, 331)),
    ],
    ids=str,
)
def test_a_window_is_that_part_of_the_whole_sample(model, dynamics):
    whole = gs.sample(model, seed=4, start=7, dynamics=dynamics)[0]
    end = 5 * model.stencil.grid.periodic
    rows, cols = ((side - 7, side + end) for side in model.shape)
    window = gs.sample_window(model, rows, cols, seed=4, index=7, dynamics=dynamics)
    assert np.array_equal(window, np.roll(whole, (7, 7), (0, 1))[: 7 + end, : 7 + end])


def test_a_window_of_a_trillion_sites_goes_to_a_store_in_tiles(monkeypatch, tmp_path):
    monkeypatch.setattr(chunks, "TILE", 30)
    model = gs.KHeights(gs.triangular_grid(SIDE, SIDE), 2, {(40, 9): 2}, boundary=0).weighted(0.9)
    report = gs.sample_to_store(model, tmp_path / "run.zarr", seed=1, window=((0, 50), (0, 50)))
    window = gs.sample_window(model, (0, 50), (0, 50), seed=1)
    assert (report.chunks, report.kernel, window[40, 9], window[0].max()) == (4, "sublattices", 2, 0)
    assert np.array_equal(gs.load(report.path)[0], window)


def test_tiles_of_hard_core_on_a_trillion_sites_join_to_an_independent_set(monkeypatch, tmp_path):
    monkeypatch.setattr(chunks, "TILE", 31)
    model, spans = gs.HardCore(gs.torus(SIDE, SIDE), 1), ((-3, 50), (0, 50))
    report = gs.sample_to_store(model, tmp_path / "run.zarr", seed=1, window=spans)
    occupied = gs.sample_window(model, *spans, seed=1)
    assert report.chunks == 4
    assert np.array_equal(gs.load(report.path)[0], occupied)
    assert (occupied[1:] + occupied[:-1]).max() == (occupied[:, 1:] + occupied[:, :-1]).max() == 1
    assert occupied.mean() == pytest.approx(0.22657, abs=0.02)  # Baxter's density of hard squares


def test_an_unfinished_store_resumes_on_its_own_kernel(tmp_path):
    model, path = gs.KHeights(gs.grid(32, 32), 2, boundary=0), tmp_path / "run.zarr"
    assert make_plan(model, "heat-bath").name == "sublattices"
    assert gs.sample_to_store(model, path, 8, seed=1, kernel="integers", shard=(0, 2)).missing
    assert gs.sample_to_store(model, path, 8, seed=1).kernel == "integers"
    assert np.array_equal(gs.load(path).heights, gs.sample(model, 8, seed=1, kernel="integers").heights)


def test_the_stream_never_changes():
    digest, model = hashlib.sha256(), gs.KHeights(gs.triangular_torus(9, 67), 2, {(0, 0): 0})
    models = model, model.weighted(0.75), gs.Ising(gs.honeycomb_grid(9, 67), 0.25)
    for model, dynamics in itertools.product(models, ("heat-bath", "layers")):
        digest.update(gs.sample(model, 2, seed=1, dynamics=dynamics, kernel="sublattices").to_numpy())
    assert digest.hexdigest()[:16] == "1384a33d981d6343"


def test_auto_takes_tables_only_for_small_or_slender_grids():
    def kernel(grid, dynamics="heat-bath"):
        return make_plan(gs.KHeights(grid, 2).weighted(0.9), dynamics).name

    assert kernel(gs.torus(16, 16)) == kernel(gs.grid(200, 4)) == "integers"
    assert kernel(gs.torus(32, 32)) == kernel(gs.grid(SIDE, 4)) == "sublattices"
    assert (kernel(gs.torus(32, 32), "layers"), kernel(gs.torus(64, 64), "layers")) == (
        "parity",
        "sublattices",
    )
    assert make_plan(gs.HardCore(gs.torus(32, 32), 2), "heat-bath").name == "parity"
    assert make_plan(gs.HardCore(gs.torus(64, 64), 2), "heat-bath").name == "sublattices"
    assert make_plan(gs.Ising(gs.torus(8, 8), 0.3), "heat-bath").name == "sublattices"
    assert make_plan(gs.Surface(gs.torus(3, 3), [0, 0.3], 0, 4), "layers").name == "sublattices"
