"""Heat-bath and the lattice walk on any height system."""

from collections.abc import Callable
from functools import cache
from itertools import count
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpusamp.sampling.engines.base import Kernel
from gpusamp.sampling.philox import Purpose, block, time_of
from gpusamp.sampling.plans import IntegerPlan, ParityPlan, StencilPlan, WalkPlan
from gpusamp.sampling.plans.tables import DIGITS

Digits: TypeAlias = Callable[[int], NDArray]
"""Uniform numbers u in [0, 1), one per (sample, site), given by their first, second, ... digits."""


def uniform_below(words: Digits, width: NDArray) -> NDArray[np.int64]:
    """Exactly `floor(u * width)`: read digits in base 2^32 until the rest cannot change it."""
    scaled = words(0).astype(np.int64) * width
    for digits in count(1):
        if (scaled >> 32 * digits == (scaled + width - 1) >> 32 * digits).all():
            break
        width = width.astype(object)
        scaled = (scaled.astype(object) << 32) + words(digits).astype(object) * width
    return (scaled >> 32 * digits).astype(np.int64)


def leading_digits(words: Digits) -> NDArray[np.uint64]:
    """`floor(u * 2**53)`."""
    return (words(0).astype(np.uint64) << 32 | words(1)) >> 64 - DIGITS


def geometric_below(u: NDArray, width: NDArray, geometric: NDArray) -> NDArray[np.int64]:
    """The u-quantile of the weights 1, r, ..., r**(width-1), by bisection. See `IntegerPlan.geometric`."""
    steps = [(1 << bit, *geometric[:, bit].T) for bit in reversed(range(geometric.shape[1]))]
    whole = np.zeros(u.shape)
    for step, power, mass in steps:
        whole = np.where(width & step, mass + power * whole, whole)
    value, below, weight = np.zeros(u.shape, np.int64), np.zeros(u.shape), np.ones(u.shape)
    for step, power, mass in steps:
        further = below + weight * mass
        go = (value + step < width) & (further <= u * whole)
        value, below, weight = (
            value + go * step,
            np.where(go, further, below),
            np.where(go, weight * power, weight),
        )
    return value


def coins(bits: Digits, thresholds: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Whether `u * 2**53` reaches the threshold: read binary digits until the rest cannot change it."""
    least = np.zeros(1, np.uint64)
    for digit in range(DIGITS):
        unread = DIGITS - 1 - digit
        least = least + (bits(digit).astype(np.uint64) << unread)
        if ((least >= thresholds) | (least + (1 << unread) <= thresholds)).all():
            break
    return least >= thresholds


class TableKernel(Kernel):
    """The state is the levels, (chain, sample, free sites + 1)."""

    def __init__(self, plan: ParityPlan | IntegerPlan | WalkPlan) -> None:
        self.plan, self.free = plan, plan.sites.free

    def start(self, groups: int, heights: NDArray | None) -> NDArray:
        return np.repeat(self.plan.levels(heights).T[:, None], groups * self.plan.group, axis=1)

    def advance(
        self,
        state: NDArray,
        seed: int,
        groups: NDArray[np.uint64],
        horizon: int,
        sweeps: int,
        until_met: bool,
    ) -> NDArray[np.int64]:
        apart = np.zeros(state.shape[1], np.int64)
        places = np.add.outer(groups * self.plan.places, np.arange(self.plan.places, dtype=np.uint64))
        for sweep in range(horizon, horizon - sweeps, -1):
            digits = self._digits(seed, places, time_of(self.plan.purpose, sweep))
            if isinstance(self.plan, WalkPlan):
                site, up = np.divmod(uniform_below(digits, np.array([2 * self.plan.size])), 2)
                if self.plan.weighted:
                    digits = self._digits(seed, places, time_of(Purpose.WALK_DIRECTION, sweep))
                    up = leading_digits(digits) >= self.plan.thresholds[site]
                for step in range(self.plan.size):
                    self.step(state, site[:, step], up[:, step])
                    apart += (state[0] != state[1]).any(axis=1)
            else:
                self.sweep(state, self._choice(digits))
                apart += (state[0] != state[1]).any(axis=1)
            if until_met and (state[0] == state[1]).all():
                break
        return apart

    def choices(self, state: NDArray) -> tuple[NDArray, NDArray]:
        """The lowest and highest level that each free site could take, the others staying as they are."""
        free, around = self.free, state[..., self.free.neighbour]
        low = np.maximum.reduceat(around + free.least, free.start[:-1], axis=-1)
        return low, np.minimum.reduceat(around + free.most, free.start[:-1], axis=-1)

    def sweep(self, state: NDArray, choose: Callable[[NDArray], NDArray]) -> None:
        """Heat-bath: colour by colour, each site takes its `choose(width)`-th choice."""
        for colour in np.unique(self.plan.colour):
            low, high = self.choices(state)
            np.copyto(state[..., :-1], low + choose(high - low + 1), where=self.plan.colour == colour)

    def step(self, state: NDArray, site: NDArray, up: NDArray) -> None:
        """The walk: in each sample, move one site up or down if that is allowed."""
        at = slice(None), np.arange(len(site)), site
        low, high = self.choices(state)
        state[at] = np.clip(state[at] + 2 * up - 1, low[at], high[at])

    def heights(self, state: NDArray, chain: int, picks: NDArray[np.int64]) -> NDArray:
        return self.plan.sites.heights(np, state[chain, picks])

    def _choice(self, digits: Digits) -> Callable[[NDArray], NDArray]:
        plan = self.plan
        if not isinstance(plan, IntegerPlan):
            up = coins(digits, plan.thresholds)
            return lambda width: up * (width - 1)
        if not plan.weighted:
            return lambda width: uniform_below(digits, width)
        whole = leading_digits(digits)
        u = np.where(plan.rising, 2**DIGITS - 1 - whole, whole) * 2.0**-DIGITS

        def weighted(width: NDArray) -> NDArray:
            value = geometric_below(np.broadcast_to(u, width.shape), width, plan.geometric)
            return np.where(plan.rising, width - 1 - value, value)

        return weighted

    def _digits(self, seed: int, places: NDArray[np.uint64], time: int) -> Digits:
        """Deal the blocks of each draw out to the samples and sites."""
        plan = self.plan

        def draw(number: int) -> NDArray:
            words = block(seed, places, time + number).astype("<u4")
            if isinstance(plan, ParityPlan):
                words = np.unpackbits(words.view(np.uint8), axis=-1, bitorder="little")
            if isinstance(plan, StencilPlan):
                return words.reshape(len(places), -1)[:, plan.bit]
            if isinstance(plan, WalkPlan):
                return words.reshape(len(places), -1)[:, : plan.size]
            return words.transpose(0, 2, 1).reshape(len(places) * plan.group, plan.size)

        return cache(draw)
