"""Heat-bath and the lattice walk with an energy, on the CPU. A thread runs whole samples.

A sample is (site, chain) levels. The definition of heat-bath reads all the choices of a site, of which there
may be thousands. `_nearby` reads only those near the present level that have any weight, with a bound on the
rest. If u is further than that bound from the nearest cut between two levels, then the definition gives the
same level. Otherwise, a few times in a thousand, `_by_definition` decides.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from gpusamp.lattice.system import MAX_RANGE
from gpusamp.sampling.engines.cpu.batch import Batch, Ints, Words
from gpusamp.sampling.engines.cpu.integers import exactly_below
from gpusamp.sampling.engines.cpu.philox import BUFFER, fill_by_block
from gpusamp.sampling.engines.cpu.simd import inline, kernel
from gpusamp.sampling.engines.cpu.tables import SPARE, TableKernel
from gpusamp.sampling.philox import LOW, SWEEP
from gpusamp.sampling.plans.energies import (
    FACTOR_BITS,
    FACTORS,
    GAIN_DIGITS,
    MAX_GAIN,
    TAIL,
    UNIFORM_DIGITS,
    TermPlan,
    Terms,
)

Levels = NDArray[np.int32]

UNDECIDED = -1


class EnergyKernel(TableKernel):
    plan: TermPlan

    def bind(self) -> Callable[[Batch], None]:
        return partial(_heat_bath, self.plan.sites.free.start, self.plan.edges, self.plan.terms)


class EnergyWalkKernel(TableKernel):
    plan: TermPlan

    def bind(self) -> Callable[[Batch], None]:
        return partial(_walk, self.plan.sites.free.start, self.plan.edges, self.plan.terms)


@inline
def _uniform(random: Words, block: int) -> float:
    digits = int64((uint64(random[4 * block]) << 32 | random[4 * block + 1]) >> 64 - UNIFORM_DIGITS)
    return (digits + 0.5) * 2.0**-UNIFORM_DIGITS


@inline
def _choices(start: Ints, edges: Levels, levels: Levels, site: int, chain: int) -> tuple[int, int, bool]:
    """The lowest and highest choice of a site, and whether the two chains agree on all its neighbours."""
    low, high, differ = 0, MAX_RANGE, 0
    for edge in range(3 * start[uint64(site)], 3 * start[uint64(site + 1)], 3):
        at = 2 * edges[uint64(edge)] + chain
        beside = levels[uint64(at)]
        low, high = max(low, beside + edges[uint64(edge + 1)]), min(high, beside + edges[uint64(edge + 2)])
        differ |= beside ^ levels[uint64(at ^ 1)]
    return low, high, differ == 0


@inline
def _ratio(terms: Terms, levels: Levels, site: int, chain: int, level: int) -> float:
    gain, rows = terms.log_weights[uint64(site)], terms.rows
    for row in range(uint64(terms.start[uint64(site)]), uint64(terms.start[uint64(site + 1)])):
        index = level - levels[uint64(2 * rows[row, 0] + chain)] + rows[row, 1]
        gain -= terms.slopes[uint64(min(max(index, rows[row, 2]), rows[row, 3]))]
    number = int64((min(max(gain, -MAX_GAIN), MAX_GAIN) + MAX_GAIN) * 2.0**GAIN_DIGITS + 0.5)
    product = 1.0
    for place in range(FACTORS):
        digit = number >> FACTOR_BITS * (FACTORS - 1 - place) & (1 << FACTOR_BITS) - 1
        product *= terms.exponentials[place, uint64(digit)]
    return product


@kernel
def _by_definition(terms: Terms, levels: Levels, site: int, chain: int, low: int, high: int, u: float) -> int:
    """The level of heat-bath, by bisection: `above` falls with the level and `below` rises, exactly."""
    least, most = low, high
    while least < most:
        middle, above, below = (least + most) // 2, 0.0, 1.0
        for level in range(high - 1, middle - 1, -1):
            above = _ratio(terms, levels, site, chain, level) * (1 + above)
        for level in range(low, middle):
            below = 1 + below / _ratio(terms, levels, site, chain, level)
        if u * above > (1 - u) * below:
            least = middle + 1
        else:
            most = middle
    return least


@inline
def _nearby(terms: Terms, levels: Levels, site: int, chain: int, low: int, high: int, u: float) -> int:
    """The level of heat-bath, or `UNDECIDED`. Weights are relative to the present level.

    Ratios only fall, so a geometric series bounds each tail. An overflow leaves the level undecided.
    """
    level = int64(levels[uint64(2 * site + chain)])
    above, below, peak = 0.0, 0.0, 1.0
    highest, weight = level, 1.0
    while highest < high:
        ratio = _ratio(terms, levels, site, chain, highest)
        highest, weight = highest + 1, weight * ratio
        above, peak = above + weight, max(peak, weight)
        if weight * ratio < TAIL * peak * (1 - ratio):
            break
    lowest, weight = level, 1.0
    while lowest > low:
        ratio = _ratio(terms, levels, site, chain, lowest - 1)
        lowest, weight = lowest - 1, weight / ratio
        below, peak = below + weight, max(peak, weight)
        if weight < TAIL * peak * (ratio - 1):
            break

    rest, weight = u * (below + 1 + above) - below, 1.0  # how far u reaches into the weight of `level`
    while rest > weight and level < highest:
        rest -= weight
        level, weight = level + 1, weight * _ratio(terms, levels, site, chain, level)
    while rest < 0 and level > lowest:
        level, weight = level - 1, weight / _ratio(terms, levels, site, chain, level - 1)
        rest += weight
    return level if 2 * TAIL * peak < rest < weight - 2 * TAIL * peak else UNDECIDED


@kernel
def _heat_bath(start: Ints, edges: Levels, terms: Terms, batch: Batch) -> None:
    state, bases, random, seed, time, sweeps, until_met, apart = batch
    size = len(start) - 1
    for sample in range(len(state)):
        levels = state[sample]
        for sweep in range(sweeps):
            now, differ = time - uint64(sweep * SWEEP), False
            for site in range(size):
                if site % BUFFER == 0:
                    fill_by_block(random, bases[sample] + uint64(site), min(BUFFER, size - site), seed, now)
                u = _uniform(random, site % BUFFER)
                for chain in range(2):
                    low, high, alike = _choices(start, edges, levels, site, chain)
                    if high - low == 1:
                        level = low + (u * _ratio(terms, levels, site, chain, low) > 1 - u)
                    else:
                        level = _nearby(terms, levels, site, chain, low, high, u)
                    if level == UNDECIDED:
                        level = _by_definition(terms, levels, site, chain, low, high, u)
                    levels[uint64(2 * site + chain)] = level
                    if alike:
                        levels[uint64(2 * site + 1)] = level
                        break
                differ |= levels[uint64(2 * site)] != levels[uint64(2 * site + 1)]
            apart[sample, 0] += differ
            if until_met and not differ:
                break


@kernel
def _walk(start: Ints, edges: Levels, terms: Terms, batch: Batch) -> None:
    state, bases, random, seed, time, sweeps, until_met, apart = batch
    size = len(start) - 1
    for sample in range(len(state)):
        levels, gap = state[sample], 0
        for site in range(size):
            gap += levels[2 * site + 1] - levels[2 * site]
        for sweep in range(sweeps):
            if until_met and gap == 0:
                break
            now = time - uint64(sweep * SWEEP)
            for step in range(size):
                place, block = bases[sample] + uint64(step), step % BUFFER
                if block == 0:
                    fill_by_block(random, place, min(BUFFER, size - step), seed, now)
                u, scaled = _uniform(random, block), int64(random[4 * block + 2]) * size
                site = scaled >> 32
                if (scaled & LOW) + size > 2**32:
                    site = exactly_below(scaled, size, 2, place, random[SPARE:], seed, now)
                for chain in range(2):
                    low, high, _ = _choices(start, edges, levels, site, chain)
                    level = levels[2 * site + chain]
                    up = level < high and u * _ratio(terms, levels, site, chain, level) > 1 - u
                    down = level > low and u * _ratio(terms, levels, site, chain, level - 1) <= 1 - u
                    levels[2 * site + chain] += up - down
                    gap += (2 * chain - 1) * (up - down)
                apart[sample, 0] += gap > 0
