"""Domino shuffling on the CPU: sharing the steps of `coins` and `dominoes` among threads."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.lattice.renewal import Faces
from gpusamp.pool import share, thread_map
from gpusamp.sampling.engines.base import Engine
from gpusamp.sampling.engines.cpu.batch import Words
from gpusamp.sampling.engines.cpu.philox import BLOCKS
from gpusamp.sampling.engines.cpu.shuffling import coins, dominoes
from gpusamp.sampling.engines.cpu.simd import aligned
from gpusamp.sampling.engines.shuffler import ROWS, Shuffler, coin_shape, packed_shape, unpack
from gpusamp.sampling.philox import Purpose, time_of
from gpusamp.sampling.plans.shuffling import DIGITS_PER_BLOCK, WORD, ShufflingPlan

MIN_SHARED_NANOSECONDS = 150_000
"""A shorter step is over before another thread has woken."""
RENEW_COST, TOSS_COST, BIT_COST, READ_COST = 1.0, 0.2, 0.02, 4.0
"""About how many nanoseconds each step takes for a block."""
LONG_ROW = 192
"""From this order on, a row has enough coins to be tossed by itself, as soon as it has been renewed."""
MAX_STEPS = 16
"""So many orders share one pass over the weights. The rows that they have under way stay in a cache."""
MAX_PASS_BLOCKS = 2**28
"""A pass over more blocks would keep progress and Ctrl-C waiting for over a fifth of a second."""


class CpuShuffler(Shuffler):
    def __init__(self, plan: ShufflingPlan, engine: Engine) -> None:
        super().__init__(plan, engine)
        self.threads = engine.width

    def renew(self, faces: Faces, chances: NDArray) -> None:
        args = faces.mantissas, faces.exponents, *faces.starts, faces.order, chances
        self._share(coins.renew, faces.order, RENEW_COST * faces.order**2, *args)

    def toss(self, order: int, chances: NDArray | None, samples: range, seed: int) -> Words:
        words, blocks = math.prod(coin_shape(len(samples), order)), len(samples) * order**2
        tossed, key = np.empty(words + 4 * BLOCKS, np.uint32), np.uint64(seed)  # vectors run past the end
        if chances is None:
            place = np.uint64(samples.start * words // (4 * len(samples)))
            time = np.uint64(time_of(Purpose.SHUFFLING, order))
            self._share(
                coins.toss_fair, -(-words // (4 * BLOCKS)), BIT_COST * blocks, tossed, place, key, time
            )
            return tossed
        each = -(-order // DIGITS_PER_BLOCK)
        place = np.uint64(samples.start * order * each)
        time = np.uint64(time_of(Purpose.BIASED_SHUFFLING, order))

        def work(start: int, stop: int) -> None:
            coins.toss(
                start, stop, tossed, chances, len(chances), order, coins.scratch(order), place, key, time
            )

        self._share(work, len(samples) * order, TOSS_COST * blocks)
        return tossed

    def descend(self, faces: Faces, most: int, samples: range, seed: int) -> list[Words]:
        top, count = faces.order, len(samples)
        if top < LONG_ROW:
            return super().descend(faces, most, samples, seed)
        steps = min(most, MAX_STEPS, max(1, MAX_PASS_BLOCKS // (max(count, 1) * top**2)))
        orders, words = np.empty((steps, 4), np.int64), 0
        for row in orders:
            row[:] = faces.order, *faces.starts, words
            words += math.prod(coin_shape(count, faces.order))
            faces.shrink()
        tossed, tables = np.empty(words + ROWS, np.uint32), (faces.mantissas, faces.exponents)

        def part(rows: tuple[int, ...]) -> None:
            spare = np.zeros((1, top + WORD)), coins.scratch(top)
            coins.descend(*rows, *tables, orders, tossed, *spare, samples.start, count, np.uint64(seed))

        # A band of rows leaves a triangle undone at its end, which needs the first row of the next band.
        bands = min(self.threads, top // (2 * steps))
        ends = [top * band // bands for band in range(bands + 1)]
        list(thread_map(part, [(start, stop, start, top) for start, stop in pairwise(ends)], bands))
        list(thread_map(part, [(end, end + steps, 0, end) for end in ends[1:-1]], max(bands - 1, 1)))
        return [tossed[first:] for first in orders[:, 3]]

    def start(self, count: int) -> Words:
        return aligned(packed_shape(count, self.plan.order), np.zeros)

    def grow(self, state: Words, order: int, tossed: Words) -> Words:
        count, columns, _ = coin_shape(state.shape[1], order)
        args = state[1 - order % 2], state[order % 2], tossed, order
        self._share(dominoes.grow, count * columns, BIT_COST * count * order**2, *args)
        return state

    def read(self, state: Words, out: NDArray) -> None:
        n = self.plan.order
        args = out, state[n % 2], n, *self.reading
        self._share(dominoes.read, len(out) * out.shape[1], READ_COST * out.size / 4, *args)

    def dominoes(self, state: Words) -> NDArray[np.bool_]:
        return unpack(state[self.plan.order % 2, 0], self.plan.order)

    def _share(self, step: Callable[..., None], size: int, nanoseconds: float, *args: Any) -> None:
        threads = min(self.threads, 1 + int(nanoseconds / MIN_SHARED_NANOSECONDS))
        share(lambda start, stop: step(start, stop, *args), size, threads, pieces_each=2)
