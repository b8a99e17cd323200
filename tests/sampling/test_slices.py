"""How long a launch is, on a device whose clock the test controls."""

from types import SimpleNamespace

import numpy as np
import pytest

import gpusamp as gs
from gpusamp.sampling import chains
from gpusamp.sampling.chains import SLICE_SECONDS, Chains, Runner
from gpusamp.sampling.engines import get_engine
from gpusamp.sampling.plans import make_plan
from tests.sampling.emulator import H100, Machine

PLAN = make_plan(gs.KHeights(gs.torus(3, 3), 1), "walk")
LONG = 10**6


@pytest.fixture
def timed(monkeypatch):
    """Make a runner whose sweep takes `seconds(moving groups)`. It lists the sweeps and time of each call."""

    def make(engine, seconds, meeting=lambda groups: np.zeros(len(groups), bool)):
        runner, calls = Runner(PLAN, engine), []

        def advance(state, seed, groups, horizon, sweeps, until_met):
            met = meeting(groups)
            calls.append((sweeps, sweeps * seconds(np.count_nonzero(~met))))
            return np.where(met, 0, sweeps * PLAN.ticks)

        runner.kernel.advance = advance
        clock = SimpleNamespace(perf_counter=lambda: sum(time for _, time in calls))
        monkeypatch.setattr(chains, "time", clock)
        return runner, calls

    return make


def test_on_a_gpu_slices_start_at_one_sweep_and_grow_to_their_time(timed):
    runner, calls = timed(Machine(H100).engine(), lambda groups: SLICE_SECONDS / 20.5)
    Chains(runner, 1, [0], LONG).advance(41)
    assert [sweeps for sweeps, _ in calls] == [1, 20, 20]


@pytest.mark.parametrize(
    "seconds", [lambda groups: 0.01, lambda groups: 1e-5 * groups], ids=["latency", "throughput"]
)
def test_a_batch_of_another_size_is_no_longer_than_a_slice(timed, seconds):
    runner, calls = timed(Machine(H100).engine(), seconds)
    for count in 1, 200, 10_000, 3:
        Chains(runner, 1, range(count), LONG).advance(500)
    assert max(time for _, time in calls) == pytest.approx(SLICE_SECONDS, rel=0.1)


def test_groups_that_have_met_do_not_make_the_next_batch_look_quick(timed):
    runner, calls = timed(Machine(H100).engine(), lambda n: 1e-4 * n, lambda i: (i > 0) & (i < 1000))
    for first in 0, 1000:
        Chains(runner, 1, range(first, first + 1000), LONG).meet(50)
    assert max(time for _, time in calls) <= 1.01 * SLICE_SECONDS


def test_a_small_call_on_the_cpu_is_one_slice(timed):
    runner, calls = timed(get_engine("cpu"), lambda groups: 1e-7)
    Chains(runner, 1, range(8), LONG).advance(1000)
    assert len(calls) == 1
