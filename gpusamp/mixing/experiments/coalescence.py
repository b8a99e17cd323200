"""How long the least and the greatest state take to meet, going forwards, and what that says about mixing.

The coupling is monotone, so once these two have met, all states have. The distance from the stationary law
after t updates is therefore at most P(T > t), whatever the start (Doeblin).
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, stdtrit

from gpusamp.devices import check_memory
from gpusamp.errors import check_integer
from gpusamp.lattice.model import Model
from gpusamp.mixing.experiments.results import Interval, Measured, Row, Setting, Tidy, check_fraction, prepare
from gpusamp.progress import Progress, silent, stretch
from gpusamp.sampling.chains import Chains, Runner, sample_numbers
from gpusamp.sampling.driver import check_max_sweeps
from gpusamp.sampling.engines.base import Engine
from gpusamp.sampling.philox import FORWARD

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PART_SECONDS = 4.0
"""Runs go in parts of about this long, which is what a killed experiment loses."""


@dataclass(frozen=True, eq=False, repr=False)
class CoalescenceTimes(Tidy):
    """For runs `start`, `start + 1`, ...: the single-site `updates` until the extreme chains met.

    A `censored` run reached `max_sweeps` first. Its entry is that cap, and its true time is longer.
    """

    setting: Setting
    start: int
    max_sweeps: int | None
    updates: NDArray[np.int64]
    censored: NDArray[np.bool_]

    @classmethod
    def from_ticks(
        cls, setting: Setting, start: int, max_sweeps: int | None, ticks: NDArray[np.int64]
    ) -> CoalescenceTimes:
        """The result for the `meeting_ticks` of these runs."""
        cap = min(check_max_sweeps(max_sweeps) * setting.ticks, 2**62)
        return cls(setting, start, max_sweeps, np.minimum(ticks, cap) * setting.resolution, ticks > cap)

    def __repr__(self) -> str:
        runs = f"{len(self):,} runs, {self.censored.sum():,} censored"
        return f"<{self.setting}; {runs}; mean updates {self.mean()}>"

    def __len__(self) -> int:
        return len(self.updates)

    @property
    def seed(self) -> int:
        return self.setting.seed

    @property
    def sweeps(self) -> NDArray[np.float64]:
        """`updates` per site."""
        return self.updates / max(self.setting.sites, 1)

    def capped_mean(self) -> Measured:
        """The mean of `updates` over all runs, with its standard error. Too low if any is censored."""
        error = self.updates.std(ddof=1) / math.sqrt(len(self)) if len(self) > 1 else math.inf
        return Measured(float(self.updates.mean()), float(error))

    def mean(self, confidence: float = 0.95) -> Interval:
        """The mean time in updates, with Student's interval, which is approximate for a few runs.

        Censored runs count at the cap. With any of them, `value` is too low and `high` is infinite.
        """
        mean = self.capped_mean()
        level = (1 + check_fraction("confidence", confidence)) / 2
        reach = float(stdtrit(max(len(self) - 1, 1), level)) * mean.error
        high = math.inf if self.censored.any() else mean.value + reach
        return Interval(mean.value, max(mean.value - reach, 0), high)

    def quantile(self, share: float, confidence: float = 0.95) -> Interval:
        """The updates by which this share of all runs meets. The interval holds for any law and any runs."""
        share, miss = check_fraction("share", share), (1 - check_fraction("confidence", confidence)) / 2
        below = bdtr(np.arange(len(self) + 1), len(self), share)
        ranks = math.ceil(share * len(self)), (below <= miss).sum(), (below < 1 - miss).sum() + 1
        order = np.concatenate([[0], np.sort(self.updates), [math.inf]])
        met = len(self) - self.censored.sum()
        value, high = (float(order[rank]) if rank <= met else math.inf for rank in ranks[::2])
        return Interval(value, float(order[ranks[1]]), high)

    def mixing_time_bound(self, eps: float = 0.25, confidence: float = 0.95) -> Interval:
        """The coupling's bound on the updates that bring any start within `eps` of the stationary law.

        The mixing time is at most `high`, at this confidence; it may be below `low`. The bound is the time
        by which all but `eps` of the runs meet. Where runs are too few to see that, it is j times the one for
        the j-th root of `eps`, since P(T > jt) <= P(T > t)^j.
        """
        eps, miss = check_fraction("eps", eps), (1 - check_fraction("confidence", confidence)) / 2
        rarest = 1 - miss ** (1 / len(self))  # the longest run is beyond this tail, but for `miss`
        repeats = math.floor(math.log(eps) / math.log(min(rarest, 1 - 2**-53))) + 1
        once = self.quantile(min(1 - eps ** (1 / repeats), 1 - 2**-53), confidence)
        return Interval(repeats * once.value, repeats * once.low, repeats * once.high)

    def rows(self) -> Iterator[Row]:
        """A row for each run."""
        common = {**self.setting.columns(), "max_sweeps": self.max_sweeps}
        times = zip(map(int, self.updates), map(float, self.sweeps), map(int, self.censored), strict=True)
        for run, (updates, sweeps, censored) in enumerate(times, self.start):
            yield {**common, "run": run, "updates": updates, "sweeps": sweeps, "censored": censored}

    def plot(self) -> Figure:
        """The share of the runs that are still apart, against time."""
        from gpusamp.plot.mixing import plot_survival

        return plot_survival(self)


def coalescence_times(
    model: Model,
    runs: int,
    *,
    dynamics: str = "heat-bath",
    seed: int | None = None,
    start: int = 0,
    max_sweeps: int | None = None,
    engine: str | Engine = "auto",
    threads: int | None = None,
    progress: Progress = silent,
) -> CoalescenceTimes:
    """Run the least and the greatest state forwards with the same random bits, until they meet.

    `.updates` and `.censored` are (runs,). The `walk` is timed to the step, and the others to the sweep.
    Run `i` depends on the model, `dynamics`, `seed` and `i` alone.

    >>> import gpusamp as gs
    >>> times = coalescence_times(gs.LatticePaths(8, 8), 3, dynamics="walk", seed=1, max_sweeps=150)
    >>> times.updates, times.censored
    (array([2250, 2250, 2045]), array([ True,  True, False]))
    """
    setting, runner = prepare(model, dynamics, seed, engine, threads)
    numbers = check_runs(runner, start, runs)
    ticks = np.concatenate([*meeting_ticks(setting, runner, numbers, max_sweeps, progress)])
    return CoalescenceTimes.from_ticks(setting, numbers.start, max_sweeps, ticks)


def check_runs(runner: Runner, start: int, runs: int) -> range:
    """The numbers of the runs, if there is one and their results fit in memory."""
    check_memory(f"the times of {check_integer('runs', runs, 1):,} runs", 40 * runs, "take fewer")
    return sample_numbers(runner.plan, start, runs)


def meeting_ticks(
    setting: Setting, runner: Runner, runs: range, max_sweeps: int | None, progress: Progress = silent
) -> Iterator[NDArray[np.int64]]:
    """Yield the tick at which each run met, in order and in parts. A censored one is just past the cap."""
    cap, group, width = check_max_sweeps(max_sweeps), runner.plan.group, runner.engine.width
    first, waves = runs.start, 1
    while first < runs.stop:
        stop = min((first // group + min(waves * width, runner.capacity)) * group, runs.stop)
        began = time.perf_counter()
        chains = Chains(runner, setting.seed, np.arange(first, stop), FORWARD)
        chains.meet(cap, stretch(progress, first - runs.start, stop - first, len(runs)))
        ticks, speedup = chains.apart + 1, PART_SECONDS / max(time.perf_counter() - began, 1e-6)
        del chains
        yield ticks
        first, waves = stop, min(max(1, int(waves * min(speedup, 16))), runner.capacity)
