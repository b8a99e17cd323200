"""k-heights as bit planes on the CPU: sharing the work between threads, and patching disagreements."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.pool import share
from gpusamp.sampling.engines.base import Engine, Kernel
from gpusamp.sampling.engines.cpu.batch import MIN_SHARED_WORK, Batch, Ints, Places, Words
from gpusamp.sampling.engines.cpu.philox import BLOCKS
from gpusamp.sampling.engines.cpu.planes.dice import SPARE
from gpusamp.sampling.engines.cpu.planes.layout import EVEN_BITS, LANES, TILE_ROWS, TILE_WORDS, lay_out
from gpusamp.sampling.engines.cpu.planes.strips import strips_of, surround
from gpusamp.sampling.engines.cpu.planes.sweeps import find_disagreement, locate, move, run, tally, unpack
from gpusamp.sampling.engines.cpu.simd import aligned
from gpusamp.sampling.philox import time_of
from gpusamp.sampling.plans.planes import QUAD, WORD, PlanePlan

QUARTER = TILE_ROWS // 2
"""The side of a quarter of a tile: the resolution at which disagreement is located."""
SHARED_WORDS = 2**17
"""From this many words in a plane, one phase is long enough to be worth sharing between threads."""
MAX_PATCHED_K = 4
"""Above this k, it is not known how far the disagreement from a pinned edge reaches."""
MIN_PATCHES = 8
"""A grid is patched only if it has the area of this many patches."""
MAX_PATCHED_SHARE = 0.5
"""Patching more than this share of the tiles is no cheaper than a whole rerun."""


class PlaneKernel(Kernel):
    """The state is (stack, plane, columns of words + 1, words in a column)."""

    plan: PlanePlan

    def __init__(self, plan: PlanePlan, engine: Engine) -> None:
        super().__init__(plan, engine)
        self.threads = engine.width
        self.layout, self.sources = lay_out(plan)
        self.stacked = len(self.layout.rows)
        self.words = plan.cols.count * self.layout.span
        self.tiles = plan.cols.count, self.layout.span // TILE_ROWS
        self.everywhere = strips_of(np.ones((1, *self.tiles), bool))[0]
        faces = (1 << np.append(plan.cols.sizes, WORD)[:, None]) - 1
        self.extremes = _both_chains(0, faces, np.arange(TILE_WORDS) // LANES % 2).astype(np.uint32)
        """For each column, any one of its tiles with the chains at 0 and at k."""
        self.reach = 2 ** max(plan.k - 2, 0)
        """The disagreement from a pinned edge seldom reaches further than this many quarters."""
        side = 2 * (self.reach + 1) * QUARTER
        is_large = min(plan.shape) > side and math.prod(plan.shape) >= MIN_PATCHES * side**2
        if plan.k <= MAX_PATCHED_K and self.stacked == 1 and is_large:
            self.patch_faces = 2 * side**2 * (self.threads if self.words >= SHARED_WORDS else 1)

    def start(self, groups: int, heights: NDArray | None) -> Words:
        state = aligned((-(-groups // self.stacked), self.plan.k, len(self.extremes), len(self.sources)))
        if heights is None:
            target = state.reshape(*state.shape[:3], len(self.sources) // TILE_WORDS, TILE_WORDS)
            words = self.extremes[:, None]
        else:
            lower, upper = self.plan.pack(heights)
            words = np.concatenate([_both_chains(lower, upper, parity) for parity in (0, 1)], axis=-1)
            target, words = state, words.take(self.sources, axis=-1)
        threads = self._threads_for(state.size)
        share(lambda start, stop: np.copyto(target[start:stop], words), len(state), threads)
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
        quarters = self._disagreement(state)
        rows, cols = (-(-length // QUARTER) for length in self.plan.shape)
        marked = quarters[:, :cols, :rows]  # a last quarter may hold no faces
        for lines, axis in (marked, self.plan.cols), (marked.swapaxes(1, 2), self.plan.rows):
            if axis.count < axis.total:  # the chains always disagree at the rim of a window
                lines[:, : 2 * self.reach] = lines[:, -2 * self.reach :] = False
        marked[:] = surround(marked, widen * self.reach)
        columns = quarters[:, ::2] | quarters[:, 1::2]
        moved = columns[:, :, ::2] | columns[:, :, 1::2]
        moved[moved.mean(axis=(1, 2)) > MAX_PATCHED_SHARE] = False
        self._rerun(state, moved, seed, groups, horizon)
        return np.count_nonzero(self._disagreement(state), axis=(1, 2)) == 0

    def _disagreement(self, state: Words) -> NDArray[np.bool_]:
        """(stack, column, row): the quarters of tiles in which the chains differ."""
        quarters = np.zeros((len(state), 2 * self.tiles[0], 2 * self.tiles[1]), bool)
        find = partial(find_disagreement, self.layout, state, quarters)
        share(find, len(state), self._threads_for(state.size))
        return quarters

    def _rerun(self, state: Words, moved: NDArray[np.bool_], seed: int, groups: Places, horizon: int) -> None:
        """Rerun some tiles in place, with those around them pinned, and keep the tighter bounds."""
        (stack, word, tile), halo = np.nonzero(surround(moved, 1)), self.layout.halo
        tiles, read = state.reshape(*state.shape[:3], -1, TILE_WORDS), (stack, slice(None), word, tile + 1)
        before = tiles[read]
        tiles[read] = self.extremes[word, None]
        state[..., halo[:, 0]] = state[..., halo[:, 1]]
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
        """Move each stack that has a range in `strips`, on one thread."""
        (table, own), when = strips, (np.uint64(seed), np.uint64(time_of(self.plan.purpose, horizon)))

        def stacks(start: int, stop: int) -> None:
            some, (places, random) = slice(start, stop), self._scratch(table)
            batch = Batch(state[some], bases[some], random, *when, sweeps, until_met, apart[some])
            run(self.layout, batch, table, own[some], places, self._spare())

        share(stacks, len(own), self.threads)

    def _share_sweep(self, move_stack: partial[None], seed: int, sweep: int) -> None:
        when = np.uint64(seed), np.uint64(time_of(self.plan.purpose, sweep))

        def columns(phase: int, start: int, stop: int) -> None:
            move_stack(self._spare(), *when, phase, self.everywhere[start:stop])

        for phase in range(self.plan.phases):
            share(partial(columns, phase), self.plan.cols.count, self.threads, pieces_each=2)

    def _threads_for(self, words: int) -> int:
        return self.threads if words > MIN_SHARED_WORK else 1

    def _scratch(self, strips: Ints) -> tuple[Words, Words]:
        """Room for the places of the quads of one stack's strips, and for their random words."""
        quads = int((strips[:, 3] + strips[:, 2] - strips[:, 1]).max(initial=0)) // QUAD + BLOCKS
        return aligned((2, quads)), aligned((2, QUAD * quads))

    def _spare(self) -> Words | None:
        return None if self.plan.layers else aligned(SPARE)


def _both_chains(lower: Any, upper: Any, parity: Any) -> NDArray:
    """The faces of one parity in two words of 32, side by side in one word."""
    return lower >> parity & EVEN_BITS | (upper >> parity & EVEN_BITS) << 1
