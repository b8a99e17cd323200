"""Heat-bath and layers on the k-heights of a grid."""

from collections.abc import Iterator
from itertools import count

import numpy as np
from numpy.typing import NDArray

from gpusamp.sampling.engines.base import Engine
from gpusamp.sampling.engines.numpy.base import NumpyKernel, check_sweep_memory
from gpusamp.sampling.philox import block, time_of
from gpusamp.sampling.plans.planes import QUAD, WORD, Axis, PlanePlan

BYTES_PER_POSITION = 50
"""A bound on the memory of a sweep, for each bit of one draw."""


def heat_bath(low: NDArray, high: NDArray, die: NDArray) -> NDArray:
    """Each face takes one of the at most three heights open to it. A higher die never gives a lower one."""
    return low + die * (high - low + 1) // 6


def layers(heights: NDArray, low: NDArray, high: NDArray, coin: NDArray, parity: int) -> NDArray:
    """Each face adds or removes a layer of this parity, as its coin says, if its neighbours allow it."""
    adds = coin & ((heights + 1) % 2 == parity) & (heights < high)
    removes = ~coin & (heights % 2 == parity) & (heights > low)
    return heights + adds - removes


class PlaneKernel(NumpyKernel):
    """The state is the heights, (chain, sample, rows + 1, cols + 1): the extra row and column are outside."""

    plan: PlanePlan

    def __init__(self, plan: PlanePlan, engine: Engine) -> None:
        super().__init__(plan, engine)
        check_sweep_memory(BYTES_PER_POSITION * plan.rows.outside * plan.cols.outside)
        self.rows, self.cols = plan.rows.cells[:, None], plan.cols.cells
        self.north, self.south = _neighbours(plan.rows)
        self.west, self.east = _neighbours(plan.cols)
        self.colour = plan.colour

    def start(self, groups: int, heights: NDArray | None) -> NDArray:
        rows, cols = self.plan.shape
        state = np.zeros((2, groups, rows + 1, cols + 1), np.int8)
        state[1] = self.plan.k
        if heights is not None:
            state[..., :-1, :-1] = heights
        return state

    def sweep(self, state: NDArray, seed: int, groups: NDArray[np.uint64], sweep: int) -> NDArray:
        draws = self._draws(seed, groups, time_of(self.plan.purpose, sweep))
        if self.plan.layers:
            randomness = [self._on_faces(next(draws)) == 1 for _ in range(self.plan.phases)]
        else:
            randomness = [self._on_faces(dice(draws))] * self.plan.phases
        for phase, values in enumerate(randomness):
            self.update(state, phase, values)
        return (state[0, :, :-1, :-1] != state[1, :, :-1, :-1]).any(axis=(1, 2))

    def update(self, state: NDArray, phase: int, values: NDArray) -> None:
        """One phase of a sweep, with a coin or a die for each face."""
        heights = state[..., :-1, :-1]
        around = [state[..., rows, :-1] for rows in (self.north, self.south)]
        around += [state[..., :-1, cols] for cols in (self.west, self.east)]
        low = np.maximum(np.max(around, axis=0) - 1, 0)
        high = np.minimum(np.min(around, axis=0) + 1, self.plan.k)
        if self.plan.layers:
            heights[...] = layers(heights, low, high, values, parity=1 - phase)
        else:
            np.copyto(heights, heat_bath(low, high, values), where=self.colour == phase)

    def heights(self, state: NDArray, chain: int, picks: NDArray[np.int64]) -> NDArray:
        return state[chain, picks, :-1, :-1]

    def _draws(self, seed: int, samples: NDArray[np.uint64], time: int) -> Iterator[NDArray[np.int8]]:
        """The bits of one draw after another, as (row in quad, sample, quad, word, column in word)."""
        plan = self.plan
        quads = (2 * plan.rows.segments[:, None] + [0, 1]).reshape(-1, 1)
        positions = (plan.cols.segments * plan.quads + quads).astype(np.uint64)
        places = samples[:, None, None] * plan.places + positions
        for draw in count():
            words = block(seed, places, time + draw).astype("<u4")[..., None]
            bits = np.unpackbits(words.view(np.uint8), axis=-1, bitorder="little")
            yield np.moveaxis(bits, 3, 0).view(np.int8)

    def _on_faces(self, values: NDArray) -> NDArray:
        """Rearrange values, laid out like a draw, to (sample, row, column)."""
        row, col = self.plan.rows.position(self.rows), self.plan.cols.position(self.cols)
        return np.moveaxis(values, 1, 0)[:, row % QUAD, row // QUAD, col // WORD, col % WORD]


def dice(draws: Iterator[NDArray[np.int8]]) -> NDArray[np.int8]:
    """Exactly uniform dice in 0..5, each from a coin and a digit in 0..2.

    A face has two bits of its own for the digit. If they make 3 it waits for a spare digit: the four faces
    above each other in a quad share a supply of those, and the top one that waits is served first.
    """
    coin, digit = next(draws), next(draws) + 2 * next(draws)
    while (digit == 3).any():
        bits = next(draws)
        for spare in (bits[0] + 2 * bits[1], bits[2] + 2 * bits[3]):
            waiting = digit == 3
            digit = np.where(waiting & (waiting.cumsum(axis=0) == 1), spare, digit)
    return np.where(coin, 5 - digit, digit)


def _neighbours(axis: Axis) -> list[NDArray[np.int64]]:
    """The index of the cell before and of the cell after each cell, or -1 outside the window."""
    index = {cell: i for i, cell in enumerate(axis.cells.tolist())}

    def beside(cell: int, step: int) -> int:
        if not axis.periodic and not 0 <= cell + step < axis.side:
            step = -step  # no neighbour: counting the other one twice changes nothing
        return index.get((cell + step) % axis.side, -1)

    return [np.array([beside(cell, step) for cell in index]) for step in (-1, 1)]
