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
from gpusamp.sampling.engines.cpu.planes.disagreement import NOWHERE, mark_patches, tally
from gpusamp.sampling.engines.cpu.planes.layout import (
    EVEN_BITS,
    LANES,
    TILE_ROWS,
    TILE_WORDS,
    copy_halo,
    lay_out,
)
from gpusamp.sampling.engines.cpu.planes.strips import strips_of, surround, whole_columns
from gpusamp.sampling.engines.cpu.planes.sweeps import locate, move, run, unpack
from gpusamp.sampling.engines.cpu.simd import aligned
from gpusamp.sampling.philox import time_of
from gpusamp.sampling.plans.planes import QUAD, WORD, PlanePlan

SHARED_WORDS = 2**17
"""From this many words in a plane, one phase is long enough to be worth sharing between threads."""
MARGIN, RIM = 12, 32
"""At k = 2, the disagreement from a pinned edge seldom reaches `MARGIN` faces at one spot, or `RIM` anywhere
along the edge of a window. Each further level doubles both."""
PATCH_OVERHEAD = 3
"""The cost of a patch over that of its tiles in a plain run, as it starts earlier and has short strips."""
MAX_PATCHED_K = 4
"""Above this k, it is not known how far the disagreement from a pinned edge reaches."""
MIN_PATCHES = 11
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
        self.everywhere = whole_columns(plan.cols.count, self.layout.span)
        faces = (1 << np.append(plan.cols.sizes, WORD)[:, None]) - 1
        self.extremes = _both_chains(0, faces, np.arange(TILE_WORDS) // LANES % 2).astype(np.uint32)
        """For each column, any one of its tiles with the chains at 0 and at k."""
        self.margin, self.rim = (faces << max(plan.k - 2, 0) for faces in (MARGIN, RIM))
        side = TILE_ROWS + 2 * self.margin
        is_large = min(plan.shape) > side and math.prod(plan.shape) >= MIN_PATCHES * side**2
        if plan.k <= MAX_PATCHED_K and self.stacked == 1 and is_large:
            self.patch_faces = PATCH_OVERHEAD * side**2 * (self.threads if self.words >= SHARED_WORDS else 1)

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
            found = NOWHERE
            for sweep in range(sweeps):
                self._share_sweep(move_stack, seed, horizon - sweep)
                found = tally(self.layout, state[i], sweep, apart[i], found)
                if found == NOWHERE and until_met:
                    break
        return apart.ravel()[: len(groups)]

    def patch(self, state: Words, seed: int, groups: Places, horizon: int, widen: int) -> NDArray[np.bool_]:
        differ = np.ones(len(state), bool)
        moved = self._patches(state, differ, widen * self.margin)
        moved[moved.sum(axis=(1, 2)) > MAX_PATCHED_SHARE * math.prod(self.tiles)] = False
        if moved.any():
            self._rerun(state, moved, seed, groups, horizon)
            self._patches(state, differ, 0)
        return ~differ

    def _patches(self, state: Words, differ: NDArray[np.bool_], margin: int) -> NDArray[np.bool_]:
        """The (stack, column, row) tiles within `margin` of a disagreement. Updates `differ`."""
        rows, cols = self.plan.rows, self.plan.cols
        shape = self.layout.slots, cols.outside - WORD + int(cols.sizes[-1])
        rims = tuple(self.rim * (axis.count < axis.total) for axis in (rows, cols))
        tiles = np.zeros((len(state), *self.tiles), bool)
        mark = partial(mark_patches, self.layout, state, shape, rims, margin, tiles, differ)
        share(mark, len(state), self._threads_for(state.size))
        return tiles

    def _rerun(self, state: Words, moved: NDArray[np.bool_], seed: int, groups: Places, horizon: int) -> None:
        """Rerun some tiles in place, with those around them pinned, and keep the tighter bounds."""
        stack, word, tile = np.nonzero(surround(moved))
        tiles, read = state.reshape(*state.shape[:3], -1, TILE_WORDS), (stack, slice(None), word, tile + 1)
        before = tiles[read]
        tiles[read] = self.extremes[word, None]
        copy_halo(self.layout.halo, state)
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
            move_stack(self._spare(), *when, phase, False, self.everywhere[start:stop])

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
