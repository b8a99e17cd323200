"""The plans on tables and stencils on the CPU: each thread runs whole groups."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gpusamp.pool import share
from gpusamp.sampling.engines.base import Kernel
from gpusamp.sampling.engines.cpu import integers, parity
from gpusamp.sampling.engines.cpu.philox import BLOCKS, CHUNK
from gpusamp.sampling.engines.cpu.simd import aligned
from gpusamp.sampling.philox import time_of
from gpusamp.sampling.plans import IntegerPlan, ParityPlan, StencilPlan, WalkPlan


class TableKernel(Kernel):
    """The state is (group, words), each group as its plan packs it."""

    def __init__(self, plan: ParityPlan | IntegerPlan | WalkPlan, threads: int) -> None:
        self.plan, self.threads = plan, threads
        self.run = _bind(plan)
        self.random_words = 3 * 4 * (max(CHUNK, plan.places * isinstance(plan, StencilPlan)) + BLOCKS)

    def start(self, groups: int, heights: NDArray | None) -> NDArray:
        words = self.plan.pack(heights)
        state = aligned((groups, len(words))).view(words.dtype)
        state[:] = words
        return state

    def advance(
        self,
        state: NDArray,
        seed: int,
        groups: NDArray[np.uint64],
        horizon: int,
        sweeps: int,
        until_met: bool,
    ) -> NDArray[np.int64]:
        bases = groups * self.plan.places
        apart = np.zeros((len(groups), self.plan.group), np.int64)
        when = np.uint64(seed), np.uint64(time_of(self.plan.purpose, horizon))

        def run(start: int, stop: int) -> None:
            part, random = slice(start, stop), aligned((self.random_words,))
            self.run(state[part], bases[part], random, *when, sweeps, until_met, apart[part])

        share(run, len(groups), self.threads)
        return apart.ravel()

    def heights(self, state: NDArray, chain: int, picks: NDArray[np.int64]) -> NDArray:
        plan = self.plan
        if isinstance(plan, ParityPlan):
            levels = np.zeros((len(picks), plan.size + 1), np.int32)
            unpack = partial(parity.unpack, plan.tree, plan.address[chain], state, plan.group, picks, levels)
            share(unpack, len(picks), self.threads if levels.size > 2**18 else 1)
        else:
            levels = plan.read(np, state, chain, picks)
        return plan.sites.heights(np, levels)


def _bind(plan: ParityPlan | IntegerPlan | WalkPlan) -> Callable[..., None]:
    """The compiled function that runs `plan`, with its tables filled in."""
    if isinstance(plan, StencilPlan):
        return partial(parity.run_stencil, plan.shifts, plan.masks, _padded(plan.digits), plan.margin)
    table = plan.sites.free.start, plan.edges
    if isinstance(plan, IntegerPlan):
        return partial(integers.run_heat_bath, *table, plan.geometric, plan.rising)
    thresholds = _padded(plan.thresholds[: plan.size * plan.weighted])
    return partial(integers.run_walk if isinstance(plan, WalkPlan) else parity.run_table, *table, thresholds)


def _padded(table: NDArray) -> NDArray:
    """Lengthen the rows of a table to a whole number of vectors."""
    return np.pad(table, [(0, 0)] * (table.ndim - 1) + [(0, -table.shape[-1] % BLOCKS)])
