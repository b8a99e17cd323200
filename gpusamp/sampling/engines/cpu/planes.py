"""k-heights as bit planes on the CPU: sharing the work between threads, and patching the last doubts."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.pool import share
from gpusamp.sampling.engines.base import Kernel
from gpusamp.sampling.engines.cpu.dice import SPARE
from gpusamp.sampling.engines.cpu.philox import BLOCKS
from gpusamp.sampling.engines.cpu.plane_layout import (
    EVEN_BITS,
    LANES,
    ROWS,
    TILE,
    Ints,
    Places,
    Words,
    lay_out,
)
from gpusamp.sampling.engines.cpu.plane_sweeps import find_doubt, locate, move, run, tally, unpack
from gpusamp.sampling.engines.cpu.simd import aligned
from gpusamp.sampling.engines.cpu.strips import strips_of, surround
from gpusamp.sampling.philox import time_of
from gpusamp.sampling.plans.planes import QUAD, WORD, PlanePlan

SQUARE = ROWS // 2
"""The side of a quarter of a tile: how finely doubt is located."""
SHARED_WORDS = 2**17
"""From this many words in a plane, one phase is long enough to be worth sharing between threads."""


class PlaneKernel(Kernel):
    """The state is (stack, plane, columns of words + 1, words in a column)."""

    def __init__(self, plan: PlanePlan, threads: int) -> None:
        self.plan, self.threads = plan, threads
        self.layout, self.sources = lay_out(plan)
        self.stacked = len(self.layout.rows)
        self.words = plan.cols.count * self.layout.span
        self.tiles = plan.cols.count, self.layout.span // ROWS
        self.everywhere = strips_of(np.ones((1, *self.tiles), bool))[0]
        faces = (1 << np.append(plan.cols.sizes, WORD)[:, None]) - 1
        self.extremes = _both_chains(0, faces, np.arange(TILE) // LANES % 2).astype(np.uint32)
        """For each column, any one of its tiles with the chains at 0 and at k."""
        self.reach = 2 ** max(plan.k - 2, 0)
        """Doubt from a pinned edge seldom passes so many squares, for k <= 4."""
        side = 2 * (self.reach + 1) * SQUARE
        if (
            plan.k <= 4
            and self.stacked == 1
            and min(plan.shape) > side
            and math.prod(plan.shape) >= 8 * side**2
        ):
            self.patch_faces = 2 * side**2 * (threads if self.words >= SHARED_WORDS else 1)

    def start(self, groups: int, heights: NDArray | None) -> Words:
        state = aligned((-(-groups // self.stacked), self.plan.k, len(self.extremes), len(self.sources)))
        if heights is None:
            target, words = (
                state.reshape(*state.shape[:3], len(self.sources) // TILE, TILE),
                self.extremes[:, None],
            )
        else:
            lower, upper = self.plan.pack(heights)
            words = np.concatenate([_both_chains(lower, upper, parity) for parity in (0, 1)], axis=-1)
            target, words = state, words.take(self.sources, axis=-1)
        share(
            lambda start, stop: np.copyto(target[start:stop], words),
            len(state),
            self._threads_for(state.size),
        )
        return state

    def advance(
        self, state: Words, seed: int, groups: Places, horizon: int, sweeps: int, until_met: bool
    ) -> Ints:
        bases = np.resize(groups, (len(state), self.stacked)) * self.plan.places
        apart = np.zeros(bases.shape, np.int64)
        # Large stacks that do not go evenly into the threads are shared by columns instead.
        even = len(state) - (len(state) % self.threads if self.words >= SHARED_WORDS else 0)
        all_strips = self.everywhere, np.tile([0, len(self.everywhere)], (even, 1))
        self._run(state, bases, all_strips, seed, horizon, sweeps, until_met, apart)
        for i in range(even, len(state)):
            places, random = self._scratch(self.everywhere)
            near = locate(self.layout, bases[i], self.everywhere, places)
            move_stack = partial(move, self.layout, state[i], places, near, random)
            for sweep in range(sweeps):
                self._share_sweep(move_stack, seed, horizon - sweep)
                if not tally(self.layout, state[i], sweep, apart[i]) and until_met:
                    break
        return apart.ravel()[: len(groups)]

    def patch(self, state: Words, seed: int, groups: Places, horizon: int, widen: int) -> NDArray[np.bool_]:
        squares = self._doubt(state)
        rows, cols = (-(-length // SQUARE) for length in self.plan.shape)
        doubt = squares[:, :cols, :rows]  # a last square may hold no faces
        for lines, axis in (doubt, self.plan.cols), (doubt.swapaxes(1, 2), self.plan.rows):
            if axis.count < axis.total:  # the rim of a window is always in doubt
                lines[:, : 2 * self.reach] = lines[:, -2 * self.reach :] = False
        doubt[:] = surround(doubt, widen * self.reach)
        moved = squares[:, ::2, ::2] | squares[:, 1::2, ::2] | squares[:, ::2, 1::2] | squares[:, 1::2, 1::2]
        moved[moved.mean(axis=(1, 2)) > 0.5] = False  # no cheaper than a whole rerun
        self._rerun(state, moved, seed, groups, horizon)
        return np.count_nonzero(self._doubt(state), axis=(1, 2)) == 0

    def _doubt(self, state: Words) -> NDArray[np.bool_]:
        """(stack, column, row): the squares in which the chains differ."""
        squares = np.zeros((len(state), 2 * self.tiles[0], 2 * self.tiles[1]), bool)
        share(partial(find_doubt, self.layout, state, squares), len(state), self._threads_for(state.size))
        return squares

    def _rerun(self, state: Words, moved: NDArray[np.bool_], seed: int, groups: Places, horizon: int) -> None:
        """Rerun some tiles in place, with those around them pinned, and keep the tighter bounds."""
        (stack, word, tile), ghosts = np.nonzero(surround(moved, 1)), self.layout.ghosts
        tiles, read = state.reshape(*state.shape[:3], -1, TILE), (stack, slice(None), word, tile + 1)
        before = tiles[read]
        tiles[read] = self.extremes[word, None]
        state[..., ghosts[:, 0]] = state[..., ghosts[:, 1]]
        bases, uncounted = groups[:, None] * self.plan.places, np.full((len(state), 1), -1)
        self._run(state, bases, strips_of(moved), seed, horizon, horizon, False, uncounted)
        after = tiles[read]
        before |= after & EVEN_BITS  # the higher of the two lower chains,
        after |= EVEN_BITS
        after &= before  # and the lower of the two upper ones
        tiles[read] = after

    def heights(self, state: Words, chain: int, picks: Ints) -> NDArray:
        out = np.empty((len(picks), *self.plan.shape), np.int8)
        self.write(state, chain, picks, out, np.arange(len(picks)))
        return out

    def write(self, state: Words, chain: int, picks: Ints, out: NDArray, rows: Ints) -> None:
        lines = partial(unpack, self.layout, state, chain, picks, out, rows)
        share(lines, len(picks) * out.shape[1], self._threads_for(8 * len(picks) * self.words))

    def _run(
        self,
        state: Words,
        bases: Places,
        strips: tuple[Ints, Ints],
        seed: int,
        horizon: int,
        sweeps: int,
        until_met: bool,
        apart: Ints,
    ) -> None:
        """Move the first stacks, as many as have strips, with each stack on one thread."""
        (table, own), when = strips, (np.uint64(seed), np.uint64(time_of(self.plan.purpose, horizon)))

        def stacks(start: int, stop: int) -> None:
            some, scratch = slice(start, stop), (*self._scratch(table), self._spare())
            run(
                self.layout,
                state[some],
                bases[some],
                table,
                own[some],
                *scratch,
                *when,
                sweeps,
                until_met,
                apart[some],
            )

        share(stacks, len(own), self.threads)

    def _share_sweep(self, move_stack: partial[None], seed: int, sweep: int) -> None:
        when = np.uint64(seed), np.uint64(time_of(self.plan.purpose, sweep))

        def columns(phase: int, start: int, stop: int) -> None:
            move_stack(self._spare(), *when, phase, self.everywhere[start:stop])

        for phase in range(self.plan.phases):
            share(partial(columns, phase), self.plan.cols.count, self.threads, pieces_each=2)

    def _threads_for(self, words: int) -> int:
        """One pass over a little memory is quicker than waking a thread."""
        return self.threads if words > 2**18 else 1

    def _scratch(self, strips: Ints) -> tuple[Words, Words]:
        """Room for the places of the quads of one stack's strips, and for their random words."""
        quads = int((strips[:, 3] + strips[:, 2] - strips[:, 1]).max(initial=0)) // QUAD + BLOCKS
        return aligned((2, quads)), aligned((2, QUAD * quads))

    def _spare(self) -> Words | None:
        return None if self.plan.layers else aligned(SPARE)


def _both_chains(lower: Any, upper: Any, parity: Any) -> NDArray:
    """The faces of one parity in two words of 32, side by side in one word."""
    return lower >> parity & EVEN_BITS | (upper >> parity & EVEN_BITS) << 1
