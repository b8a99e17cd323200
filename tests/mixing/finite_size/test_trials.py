from dataclasses import replace
from fractions import Fraction
from math import comb

import numpy as np
import pytest

import gpusamp as gs
from gpusamp import mixing
from gpusamp.io.certificate import as_document
from gpusamp.mixing.finite_size import pilot, trials
from gpusamp.mixing.finite_size.design import MAX_SWEEPS, Design, Request
from gpusamp.mixing.finite_size.pilot import Decay, Pilot
from gpusamp.mixing.finite_size.rule import Rule
from gpusamp.progress import silent
from gpusamp.runs.dealing import Dealer
from gpusamp.runs.journal import Journal
from gpusamp.sampling.chains import Chains, Runner
from gpusamp.sampling.engines import get_engine
from gpusamp.sampling.engines.base import LOWER, UPPER
from tests.mixing.finite_size.rules import CASES, case

HUGE = gs.torus(10**6, 10**6)
HOT = gs.Ising(HUGE, beta=0.15)


@pytest.mark.parametrize(("kind", "lattice"), [each for each in CASES if each[1] == "honeycomb"])
def test_a_fast_model_passes_and_its_certificate_is_right(kind, lattice):
    model, dynamics = case(kind, lattice, 10**6, 10**6)
    test = mixing.finite_size_test(model, error=0.1, dynamics=dynamics)
    assert test.contracts
    assert (test.relaxation_per_site is None) == (dynamics == "heat-bath")
    assert len(mixing.check_finite_size(as_document(test))) == 3 + test.failures


def test_the_trials_are_the_fewest_whose_exact_tail_is_within_the_error():
    test = mixing.finite_size_test(gs.KHeights(gs.honeycomb_torus(4, 4), 2), error=1e-12, seed=1)
    chance, allowed = test.contraction / test.cone_blocks, test.design.allowed_failures

    def tail(n):
        return sum(comb(n, j) * chance**j * (1 - chance) ** (n - j) for j in range(allowed + 1))

    assert tail(test.trials) <= Fraction(1e-12) < tail(test.trials - 1)


def test_the_bound_holds_for_the_smallest_torus():
    test = mixing.finite_size_test(HOT, error=1e-6)
    side = test.smallest_side
    times = mixing.coalescence_times(gs.Ising(gs.torus(side, side + 2), 0.15), 50, seed=2)
    assert times.sweeps.max() <= test.coalescence_sweeps(side, side + 2, eps=0.01)
    squared = test.coalescence_sweeps(10**12, 10**12) / test.coalescence_sweeps(10**6, 10**6)
    assert 2 < squared < 4
    assert test.plot().axes[0].lines[0].get_xydata()[0].tolist() == [
        side**2,
        test.coalescence_sweeps(side, side),
    ]
    with pytest.raises(gs.InputError, match="even sides"):
        test.coalescence_sweeps(side, side + 1)
    with pytest.raises(gs.InputError, match="at least"):
        test.coalescence_sweeps(side - 2, side)


@pytest.mark.parametrize("sweeps", [1, 40, 100])
def test_a_horizon_that_is_too_short_fails_early(sweeps):
    test = mixing.finite_size_test(gs.KHeights(HUGE, 2), sweeps=sweeps)
    assert (test.contracts, test.sweeps, test.relaxation_per_site) == (False, sweeps, None)
    assert test.failures == test.design.allowed_failures + 1
    assert test.trials < test.design.planned_trials / 10
    assert "proves nothing" in repr(test)
    mixing.check_finite_size(as_document(test))
    with pytest.raises(gs.InputError, match="no bound"):
        test.coalescence_sweeps(10**6, 10**6)


@pytest.mark.parametrize("sweeps", [None, 1000])
def test_the_ising_model_below_its_critical_temperature_fails(sweeps):
    test = mixing.finite_size_test(gs.Ising(HUGE, beta=0.5), sweeps=sweeps)
    assert (test.contracts, test.trials, test.failures) == (False, 1, 1)


def marginal(model, sweeps, margin, quick):
    """A design in which some trials fail, and most need more than the `quick` sweeps."""
    hasty = Pilot(Decay(quick, 1e-30, 1), Decay(1, 1, 1), 0)
    request = Request.of(Rule.of(model), 0.5, 7, sweeps)
    return Design(request, sweeps, 320 - 2 * margin, margin, 12, hasty)


def failed_trials(design, engine):
    return trials.run_trials(design, Journal(None, Dealer(engine)), silent)


def test_a_trial_fails_if_any_site_of_its_block_differs():
    chains = Chains(Runner(Rule.of(HOT).plan(64), get_engine("cpu")), 1, np.arange(200), 2)
    chains.advance(2)
    block = (chains.heights(LOWER) != chains.heights(UPPER))[:, 31:33, 31:33]
    assert block[block.sum(axis=(1, 2)) == 1].any(axis=0).all()  # each site decides some trial alone
    assert np.array_equal(trials.block_differs(chains, margin=31), block.any(axis=(1, 2)))


def test_the_pilot_reads_no_sweep_that_a_trial_could(monkeypatch):
    made = []
    monkeypatch.setattr(pilot, "Chains", lambda *args: made.append(Chains(*args)) or made[-1])
    mixing.finite_size_design(HOT)
    assert min(chains.horizon for chains in made) > MAX_SWEEPS  # horizons count down as the chains move


def test_starting_later_and_patching_change_no_outcome():
    model = gs.KHeights(HUGE, 2)
    design = marginal(model, 140, 32, quick=110)
    test = failed_trials(design, "cpu")
    assert 0 < test.failures < test.trials / 2
    plain = failed_trials(replace(design, pilot=None), "cpu")
    assert (plain.trials, plain.failed) == (test.trials, test.failed)
    mixing.check_finite_size(as_document(test), reruns=test.trials)


@pytest.mark.parametrize("engine", ["numpy", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("model", [gs.KHeights(HUGE, 2), gs.KHeights(gs.honeycomb_torus(4, 4), 2)], ids=str)
def test_every_engine_gives_the_same_failures(engine, model):
    design = Design(Request.of(Rule.of(model), 0.5, 7, None), 14, 2, 31, 4)
    test = failed_trials(design, "cpu")
    assert test.failures < test.trials
    assert failed_trials(design, engine) == test


@pytest.mark.parametrize("engine", ["numpy", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_every_engine_gives_the_same_pilot(engine, monkeypatch):
    monkeypatch.setattr(pilot, "LEAST_AREA", 1)
    model = gs.HardCore(gs.honeycomb_torus(4, 4), 1)
    ours, theirs = (mixing.finite_size_design(model, engine=name) for name in (engine, "cpu"))
    assert (ours, ours.pilot.bulk, ours.pilot.edge) == (theirs, theirs.pilot.bulk, theirs.pilot.edge)


@pytest.fixture
def started(monkeypatch):
    """The size of each batch of trials that is run."""
    sizes, block_differs = [], trials.block_differs

    def counted(chains, margin):
        sizes.append(len(chains.met))
        return block_differs(chains, margin)

    monkeypatch.setattr(trials, "block_differs", counted)
    return sizes


@pytest.mark.parametrize("sweeps", [None, 9], ids=["passing", "failing"])
def test_shards_and_a_resumed_run_give_the_same_test(tmp_path, started, sweeps):
    whole = mixing.finite_size_test(HOT, 1e-6, 5, sweeps)
    assert whole.contracts == (sweeps is None)
    journal = tmp_path / "trials"
    parts = [mixing.finite_size_test(HOT, 1e-6, 5, sweeps, shard=(i, 3), journal=journal) for i in (2, 1, 0)]
    assert parts == [None, None, whole]
    started.clear()
    assert mixing.finite_size_test(HOT, 1e-6, None, sweeps, journal=journal) == whole
    assert not started
    with pytest.raises(gs.InputError, match="holds something else"):
        mixing.finite_size_test(HOT, 1e-6, 6, sweeps, journal=journal)


def test_the_design_depends_on_neither_the_torus_nor_the_spelling_of_the_model():
    spelt = gs.Ising(gs.torus(5, 7), 0.15, field=np.zeros((5, 7)))
    assert mixing.finite_size_design(spelt, threads=1) == mixing.finite_size_design(HOT, threads=2)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (gs.KHeights(gs.grid(8, 8), 2), {}, "a grid has a boundary"),
        (gs.KHeights(gs.torus(8, 8), 2, fixed={(0, 0): 1}), {}, "fixed sites"),
        (gs.Ising(gs.torus(2, 2), 0.1, field=[0, 1]), {}, "differ from site to site"),
        (gs.HardCore(gs.torus(2, 2), [1, 2]), {}, "differ from site to site"),
        (gs.LatticePaths(3, 3), {}, "needs heights, spins or independent sets"),
        (gs.Surface.lipschitz(HUGE, step=2, lower=0, upper=3), {}, "differ by at most 1"),
        (gs.KHeights(HUGE, 0), {}, "from 2 to 33 heights"),
        (HUGE, {}, "expected a model"),
        (HOT, {"dynamics": "walk"}, "must be one of layers, heat-bath"),
        (HOT, {"error": 0}, "between 0 and 1"),
        (HOT, {"error": float("nan")}, "between 0 and 1"),
        (HOT, {"error": 1e-200}, "at least 1e-100"),
        (HOT, {"sweeps": 0}, "at least 1"),
        (HOT, {"sweeps": 2**20}, "would take more than"),
        (HOT, {"shard": (0, 2)}, "shards need a file"),
    ],
)
def test_what_the_test_does_not_cover_is_refused(model, options, message):
    with pytest.raises(gs.InputError, match=message):
        mixing.finite_size_test(model, **options)
