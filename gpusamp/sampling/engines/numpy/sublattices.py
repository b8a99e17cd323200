"""Heat-bath and layers on any stencil, with pins, weights and a coupling."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

import numpy as np
from numpy.typing import NDArray

from gpusamp.sampling.engines.base import Engine
from gpusamp.sampling.engines.numpy.base import NumpyKernel, check_sweep_memory
from gpusamp.sampling.engines.numpy.planes import dice
from gpusamp.sampling.philox import block, time_of
from gpusamp.sampling.plans.sublattices import BAND, DRAWS_PER_PASS, FREE, STRIPE, Phase, SublatticePlan
from gpusamp.sampling.plans.tables import DIGITS

BYTES_PER_POSITION = 300
"""A bound on the memory of a sweep, for each bit of one draw."""
OUTSIDE = -1
"""The index of the extra row and column, which stand for all the sites that are not covered."""


class SublatticeKernel(NumpyKernel):
    """The state is the levels, (chain, sample, rows + 1, cols + 1)."""

    plan: SublatticePlan

    def __init__(self, plan: SublatticePlan, engine: Engine) -> None:
        super().__init__(plan, engine)
        check_sweep_memory(BYTES_PER_POSITION * plan.rows.outside * plan.cols.outside)
        self.sites = [_Sites(plan, phase) for phase in plan.phases]

    def start(self, groups: int, heights: NDArray | None) -> NDArray:
        rows, cols = self.plan.shape
        state = np.zeros((2, groups, rows + 1, cols + 1), np.int8)
        state[1] = self.plan.k
        state[:, :, :-1, :-1] = np.array(self.plan.start(heights))[:, None]
        return state

    def sweep(self, state: NDArray, seed: int, groups: NDArray[np.uint64], sweep: int) -> NDArray:
        for number, parities in enumerate(self.plan.parities.tolist()):
            time = time_of(self.plan.purpose, sweep) + number * DRAWS_PER_PASS
            for sites, parity in zip(self.sites, parities, strict=True):
                self.update(state, sites, parity, sites.coins(seed, groups, time))
        return (state[0, :, :-1, :-1] != state[1, :, :-1, :-1]).any(axis=(1, 2))

    def update(self, state: NDArray, sites: _Sites, parity: int, coins: NDArray[np.bool_]) -> None:
        """Move the sites of one phase by their (coin, sample, site) coins."""
        k, levels, around = self.plan.k, state[:, :, sites.rows, sites.cols], state[:, :, *sites.neighbours]
        highest = around.max(axis=2, where=sites.joined, initial=0)
        lowest = around.min(axis=2, where=sites.joined, initial=k)
        low, high = np.maximum(highest - 1, 0), np.minimum(lowest + 1, k)

        def heads(coins: NDArray[np.bool_], level: NDArray) -> NDArray[np.bool_]:
            """The coin for a choice between `level - 1` and `level`."""
            raised = ((around >= level[:, :, None]) & sites.joined).sum(axis=2)
            return np.choose(raised, list(coins), mode="clip")

        if self.plan.layers:
            level = levels + (levels + parity + 1) % 2  # the higher of the two that this pass chooses from
            rises = (level <= low) | heads(coins, level) & (level <= high)
            new = np.maximum(level - 1 + rises, 0)
        else:
            of_two = low + (heads(coins[1:-1], high) & (low < high))
            new = np.where(high - low == 2, low + coins[0] + coins[-1], of_two)
        state[:, :, sites.rows, sites.cols] = new

    def heights(self, state: NDArray, chain: int, picks: NDArray[np.int64]) -> NDArray:
        return state[chain, picks, :-1, :-1].astype(self.plan.dtype) + self.plan.least


class _Sites:
    """The free sites of one phase, with their (direction, site) neighbours and their random bits."""

    def __init__(self, plan: SublatticePlan, phase: Phase) -> None:
        self.plan = plan
        self.rows, self.cols = rows, cols = np.nonzero(
            phase.rows[:, None] & phase.cols & (plan.fixed == FREE)
        )
        steps = np.array(plan.offsets(phase.sublattice))
        beside = (np.column_stack([rows, cols]) + steps[:, None]) % plan.stencil.shape
        self.neighbours = np.moveaxis(np.where(beside < plan.shape, beside, OUTSIDE), -1, 0)
        lines = (plan.joined(phase.sublattice, direction) for direction in range(len(steps)))
        self.joined = np.array([in_rows[rows] & in_cols[cols] for in_rows, in_cols in lines])
        row, col = plan.rows.cells[rows], plan.cols.cells[cols]
        self.thresholds = plan.thresholds(plan.stencil.log_q_at(row, col), self.joined.sum(axis=0))[:, None]
        positions = plan.position(phase.sublattice, col // STRIPE, row // BAND).astype(np.uint64)
        self.positions, block_number = np.unique(positions, return_inverse=True)
        self.bit = row % BAND // 2, block_number, col % STRIPE // 2

    def coins(self, seed: int, samples: NDArray[np.uint64], time: int) -> NDArray[np.bool_]:
        """(coin, sample, site): whether each site's uniform number reaches each of its thresholds."""
        draws = self._draws(seed, samples, time)
        if self.plan.is_fair and self.plan.layers:
            return self._own(next(draws))[None] == 1
        if self.plan.is_fair:
            return self._own(dice(draws)) >= np.array([4, 3, 2])[:, None, None]
        leading = np.zeros((len(samples), self.thresholds.shape[2]), np.uint64)
        for unread in reversed(range(DIGITS)):
            leading = 2 * leading + self._own(next(draws)).astype(np.uint64)
            if (leading != self.thresholds >> unread).all():
                break
        return leading >= self.thresholds >> unread

    def _draws(self, seed: int, samples: NDArray[np.uint64], time: int) -> Iterator[NDArray[np.int8]]:
        """The bits of one draw after another, as (word, sample, block, bit)."""
        places = samples[:, None] * self.plan.places + self.positions
        for draw in count():
            words = block(seed, places, time + draw).astype("<u4")[..., None]
            bits = np.unpackbits(words.view(np.uint8), axis=-1, bitorder="little")
            yield np.moveaxis(bits, 2, 0).view(np.int8)

    def _own(self, values: NDArray) -> NDArray:
        """Each site's value as (sample, site), from values laid out like a draw."""
        return values.swapaxes(0, 1)[:, *self.bit]
