import math
import tracemalloc
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

import gpusamp as gs
from gpusamp import mixing
from gpusamp.sampling.engines.cpu import CpuEngine
from tests.models.cases import CASES
from tests.sampling.cases import CUDA

ROW = gs.KHeights(gs.grid(1, 3), k=2)


def exact_walk(steps):
    """P(T > t) and the mean gap on `ROW`, from the law of the pair of chains."""

    def move(h, site, step):
        new = (*h[:site], h[site] + step, *h[site + 1 :])
        return new if 0 <= new[site] <= 2 and abs(new[0] - new[1]) <= 1 >= abs(new[1] - new[2]) else h

    law, apart, gaps = {((0, 0, 0), (2, 2, 2)): 1.0}, [], []
    for _ in range(steps):
        apart.append(sum(p for (low, high), p in law.items() if low != high))
        gaps.append(sum(p * (sum(high) - sum(low)) for (low, high), p in law.items()))
        law, before = defaultdict(float), law
        for pair, p in before.items():
            for site in range(3):
                for step in (-1, 1):
                    law[tuple(move(h, site, step) for h in pair)] += p / 6
    return np.array(apart), np.array(gaps)


def made_up(updates, cap=math.inf):
    times = mixing.coalescence_times(ROW, 1, dynamics="walk", seed=1, engine="numpy")
    return [replace(times, updates=np.minimum(row, cap).astype(int), censored=row > cap) for row in updates]


def test_the_walk_meets_with_the_exact_law_to_the_step():
    apart, _ = exact_walk(400)
    times = mixing.coalescence_times(ROW, 100_000, dynamics="walk", seed=1)
    measured = np.array([(times.updates > t).mean() for t in range(100)])
    assert abs(measured - apart[:100]).max() < 1.95 / math.sqrt(len(times))  # Kolmogorov, at 0.001
    assert times.updates.min() == 6
    assert times.mean(0.999).low < apart.sum() < times.mean(0.999).high
    assert times.mixing_time_bound(0.25).low <= (apart > 0.25).sum() <= times.mixing_time_bound(0.25).high


def test_the_gap_follows_the_exact_law():
    apart, gaps = exact_walk(34)
    curve = mixing.gap_curve(ROW, 20_000, 11, every=2, dynamics="walk", seed=1)
    assert curve.sweeps.tolist() == [0, 2, 4, 6, 8, 10, 11]
    assert (abs(curve.gap.value - gaps[3 * curve.sweeps]) <= 4 * curve.gap.error).all()
    assert curve.apart == pytest.approx(apart[3 * curve.sweeps], abs=0.015)


@pytest.mark.parametrize("dynamics", ["heat-bath", "layers", "walk"])
def test_every_model_meets_when_its_gap_closes_and_after_it_mixes(dynamics):
    for name, (build, _) in CASES.items():
        model = build()
        times = mixing.coalescence_times(model, 200, dynamics=dynamics, seed=2)
        curve = mixing.gap_curve(model, 200, 6, dynamics=dynamics, seed=2)
        assert curve.apart.tolist() == [(times.sweeps > sweep).mean() for sweep in range(7)], name
        exact = mixing.chain(model, dynamics).mixing_time(0.25) * times.setting.resolution
        assert exact <= times.mixing_time_bound(0.25).high, name


@pytest.mark.parametrize(
    ("model", "dynamics"),
    [
        (gs.KHeights(gs.torus(5, 6), 2), "heat-bath"),
        (gs.PlanePartitions(2, 2, 3).weighted(0.7), "heat-bath"),
        (gs.DominoTilings.aztec_diamond(2), "heat-bath"),
        (gs.LatticePaths(2, 3), "walk"),
    ],
)
@pytest.mark.parametrize("engine", ["numpy", CpuEngine(3), CUDA])
def test_a_run_depends_on_its_number_alone(model, dynamics, engine):
    whole = mixing.coalescence_times(model, 140, dynamics=dynamics, seed=3, engine="cpu")
    part = mixing.coalescence_times(model, 5, dynamics=dynamics, seed=3, start=126, engine=engine)
    assert part.updates.tolist() == whole.updates[126:131].tolist()


@pytest.mark.parametrize("dynamics", ["heat-bath", "walk"])
def test_censored_runs_stay_in_the_mean(dynamics):
    model = gs.KHeights(gs.torus(6, 6), 2)
    free = mixing.coalescence_times(model, 300, dynamics=dynamics, seed=1)
    cap = int(np.median(free.sweeps))
    capped = mixing.coalescence_times(model, 300, dynamics=dynamics, seed=1, max_sweeps=cap)
    assert capped.censored.tolist() == (free.updates > 36 * cap).tolist()
    assert 0 < capped.censored.sum() < 300
    assert capped.mean().value == np.minimum(free.updates, 36 * cap).mean()
    assert capped.mean().high == capped.quantile(0.9).value == capped.mixing_time_bound().high == math.inf
    assert capped.quantile(0.2) == free.quantile(0.2)
    assert "at least" in repr(capped)
    assert sum(row["censored"] for row in capped.rows()) == capped.censored.sum()


@pytest.mark.parametrize(("runs", "eps"), [(1, 0.25), (5, 0.25), (40, 0.25), (40, 0.001)])
def test_the_bound_holds_at_its_confidence_for_any_number_of_runs(runs, eps):
    samples = np.random.default_rng(1).geometric(0.001, (1000, runs))
    highs = np.array([times.mixing_time_bound(eps, confidence=0.8).high for times in made_up(samples)])
    assert np.isfinite(highs).all()
    assert (0.999**highs <= eps).mean() >= 0.87  # each side may miss 1 time in 10


def test_a_quantile_is_covered_but_not_wastefully():
    samples = np.random.default_rng(2).geometric(0.001, (2000, 100))
    true = math.log(0.5) / math.log(0.999)
    intervals = [times.quantile(0.5, confidence=0.9) for times in made_up(samples, cap=1500)]
    assert 0.89 < np.mean([each.low <= true <= each.high for each in intervals]) < 0.93


@pytest.mark.parametrize("model", [gs.KHeights(gs.torus(4, 4), 0), gs.LatticePaths(3, 0)])
def test_a_single_state_takes_no_time(model):
    times = mixing.coalescence_times(model, 2, seed=1, max_sweeps=1)
    assert (times.updates.tolist(), times.censored.any()) == ([0, 0], False)


def test_memory_does_not_grow_with_the_runs():
    engine, model = CpuEngine(1), gs.KHeights(gs.torus(64, 64), 2)
    engine.working_bytes = 2**18
    experiments = (
        lambda runs: mixing.coalescence_times(model, runs, seed=1, engine=engine),
        lambda runs: mixing.gap_curve(model, runs, 2, seed=1, engine=engine),
        lambda runs: mixing.run_forward(model, "top", 1, runs=runs, keep_final=False, engine=engine),
        lambda runs: mixing.statistics(model, runs, seed=1, engine=engine),
    )
    for experiment in experiments:
        experiment(2)
        peaks = []
        for runs in (300, 800):
            tracemalloc.start()
            experiment(runs)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        assert peaks[1] - peaks[0] < 500 * 800  # the chains of one run take over 2,000 bytes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runs": 0}, "runs must be at least 1"),
        ({"runs": 10**15}, "memory"),
        ({"dynamics": "glauber"}, "dynamics must be one of"),
        ({"max_sweeps": 0}, "max_sweeps"),
        ({"model": gs.torus(3, 3)}, "expected a model"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(gs.InputError, match=message):
        mixing.coalescence_times(**{"model": ROW, "runs": 3, **options})
