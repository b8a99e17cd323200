"""Which sites the driver's chains cover: all of them, or a window and a margin around it.

Beyond the margin, the lower chain is pinned at 0 and the upper one at k. They then enclose the chains of the
whole grid, so wherever they meet they have the value of the whole sample, bit for bit. The disagreement that
enters from the pinned edge dies out with depth. If some is left in the window, the margin is widened.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.devices import check_memory, to_host
from gpusamp.lattice.window import Window
from gpusamp.sampling.chains import Chains, Runner
from gpusamp.sampling.engines.base import LOWER, UPPER, Engine
from gpusamp.sampling.method import Limits, slices
from gpusamp.sampling.plans import Plan, PlanePlan
from gpusamp.sampling.plans.planes import Axis
from gpusamp.sampling.run import Run

FIRST_MARGINS = {0: 32, 1: 32, 2: 32, 3: 64, 4: 128}
"""For each k, a margin that is nearly always enough. Any larger k starts with twice the last of them."""
SWEEPS_PER_MARGIN = 64
"""The horizon of a window stops growing at this many times the widest margin."""


class Scope:
    """All the sites of a model."""

    is_widest = True
    remedy = "; raise max_sweeps"

    def __init__(self, plan: Plan, engine: Engine, max_sweeps: int) -> None:
        self.runner, self.max_sweeps = Runner(plan, engine), max_sweeps

    def collect(self, chains: Chains, out: Any, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Write the samples that are settled to their `rows` of `out`, and say which they are."""
        met = np.flatnonzero(chains.met)
        for piece in slices(len(met), 16 * math.prod(out.shape[1:]), self.runner.engine):
            chains.write(met[piece], out, rows[met[piece]])
        return chains.met

    def widened(self) -> Scope:
        """The scope for the next attempt."""
        return self


class WindowScope(Scope):
    """A window of the k-heights of a grid, and `margin` faces around it."""

    def __init__(self, whole: PlanePlan, window: Window, margin: int, engine: Engine, limits: Limits) -> None:
        margin = min(margin, limits.max_margin)
        rows, cols = _around(whole.rows, window.rows, margin), _around(whole.cols, window.cols, margin)
        self.plan = plan = replace(whole, rows=rows, cols=cols)
        self.whole, self.window, self.margin, self.limits = whole, window, margin, limits
        check_memory("this window", 6 * rows.length * cols.length, "take it in tiles", engine.free_bytes())
        longest = limits.max_sweeps if plan == whole else SWEEPS_PER_MARGIN * limits.max_margin
        super().__init__(plan, engine, min(longest, limits.max_sweeps))
        self.is_widest = plan == whole or margin == limits.max_margin
        self.remedy = f" with a margin of {margin} faces; raise max_margin or max_sweeps"

    def collect(self, chains: Chains, out: Any, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        lower, upper = (self._crop(chains.heights(chain)) for chain in (LOWER, UPPER))
        out[self.runner.engine.xp.asarray(rows)] = lower  # a later attempt overwrites the unsettled ones
        return to_host((lower == upper).all(axis=(1, 2)))

    def widened(self) -> Scope:
        if self.is_widest:
            return self
        return WindowScope(self.whole, self.window, 3 * self.margin // 2 + 1, self.runner.engine, self.limits)

    def _crop(self, heights: Any) -> Any:
        def part(axis: Axis, start: int, stop: int) -> Any:
            first = (start - axis.first * axis.unit) % axis.side
            last = first + stop - start
            if last <= axis.length:
                return slice(first, last)
            return self.runner.engine.xp.asarray(np.arange(first, last) % axis.side)

        return heights[:, part(self.plan.rows, *self.window.rows)][
            :, :, part(self.plan.cols, *self.window.cols)
        ]


def first_scope(run: Run, engine: Engine, limits: Limits) -> Scope:
    """The scope of the first attempt at each sample of `run`."""
    if run.window is None:
        return Scope(run.plan, engine, limits.max_sweeps)
    assert isinstance(run.plan, PlanePlan)
    margin = FIRST_MARGINS.get(run.plan.k, 2 * max(FIRST_MARGINS.values()))
    return WindowScope(run.plan, run.window, margin, engine, limits)


def _around(axis: Axis, span: tuple[int, int], margin: int) -> Axis:
    return Axis.covering(axis.side, axis.periodic, axis.unit, span[0] - margin, span[1] + margin)
