"""What the NumPy kernels on a table of edges share: a site's choices, and its random digits."""

from collections.abc import Callable
from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpusamp.sampling.engines.base import Engine
from gpusamp.sampling.engines.numpy.base import NumpyKernel, check_sweep_memory
from gpusamp.sampling.philox import Purpose, block, time_of
from gpusamp.sampling.plans.tables import TablePlan

Digits: TypeAlias = Callable[[int], NDArray]
"""Uniform numbers u in [0, 1), one per (sample, site), given by their first, second, ... digits."""

BYTES_PER_SITE, BYTES_PER_EDGE = 250, 30
"""Bounds on the memory of a sweep, for each sample of a group."""


class TableKernel(NumpyKernel):
    """The state is the levels, (chain, sample, free sites + 1)."""

    plan: TablePlan

    def __init__(self, plan: TablePlan, engine: Engine) -> None:
        super().__init__(plan, engine)
        edges = len(plan.sites.free.neighbour)
        check_sweep_memory(plan.group * (BYTES_PER_SITE * plan.size + BYTES_PER_EDGE * edges))

    def start(self, groups: int, heights: NDArray | None) -> NDArray:
        return np.repeat(self.plan.levels(heights).T[:, None], groups * self.plan.group, axis=1)

    def heights(self, state: NDArray, chain: int, picks: NDArray[np.int64]) -> NDArray:
        return self.plan.heights(np, lambda piece: state[chain, piece], picks, self.engine.working_bytes)

    def choices(self, state: NDArray) -> tuple[NDArray, NDArray]:
        """The lowest and highest level that each free site could take, the others staying as they are."""
        free, around = self.plan.sites.free, state[..., self.plan.sites.free.neighbour]
        low = np.maximum.reduceat(around + free.least, free.start[:-1], axis=-1)
        return low, np.minimum.reduceat(around + free.most, free.start[:-1], axis=-1)

    def heat_bath(self, state: NDArray, choose: Callable[[NDArray], NDArray]) -> NDArray[np.bool_]:
        """Colour by colour, each site takes its `choose(width)`-th choice. Returns which samples differ."""
        for colour in np.unique(self.plan.colour):
            low, high = self.choices(state)
            np.copyto(state[..., :-1], low + choose(high - low + 1), where=self.plan.colour == colour)
        return (state[0] != state[1]).any(axis=1)

    def digits(self, seed: int, groups: NDArray[np.uint64], purpose: Purpose, sweep: int) -> Digits:
        """The uniform numbers of one sweep. Draw `d` holds their `d`-th digits."""
        places = np.add.outer(groups * self.plan.places, np.arange(self.plan.places, dtype=np.uint64))
        return cache(
            lambda draw: self.deal(block(seed, places, time_of(purpose, sweep) + draw).astype("<u4"))
        )

    def deal(self, blocks: NDArray) -> NDArray:
        """Turn (group, place, 4) words into (sample, site) digits. Here a block is a site of one group."""
        return blocks.transpose(0, 2, 1).reshape(len(blocks) * self.plan.group, self.plan.size)
