"""The sweeps along a chain, for NumPy and JAX. `kernels` runs them on one sequence, and `HMM` on a batch.

The sequences lie side by side along the last axis, so that a vector unit runs across them. Each sweep takes
the backend, the `steps` of a block and a `Batch`, and returns arrays with that last axis.

In parallel over time, each sequence is cut into blocks, which lie side by side too. A first pass multiplies
out the transfer matrix of each block. The running products of those matrices, in the same semiring, give the
message that enters each block, and a second pass carries it through.
"""

import math
import operator
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from gpusamp.tropical.backend import NUMPY, Array, Backend
from gpusamp.tropical.costs import NO_STATE
from gpusamp.tropical.minima import constant, finite_or_zero, first_least, least, shares
from gpusamp.tropical.rounding import on_grid
from gpusamp.tropical.semiring import LOG, MIN_PLUS, Semiring, widen

WIDE_STEP = 2**16
"""Operations in one step over a batch that keep an accelerator busy."""

_NUMPY_STEP = 2**13  # operations that take NumPy as long as the calls of one step
_BLOCK = 128  # steps: few enough for a short loop, and enough to outweigh the scan over blocks
_FEWEST_BLOCKS = 4  # two passes over a block must take fewer steps than one over the sequence
_MOST_STATES_IN_BLOCKS = 16

_Shifted: TypeAlias = tuple[Array, Array]
"""Costs and their shift. The next step subtracts it, or else XLA recomputes the shift for each state."""


class Batch(NamedTuple):
    """Costs `initial` (k,), `transition` (k, k), `emissions` (n, k, count) and `final` (k,), of one type.

    `lengths` (count,) are at most n. The emissions beyond them may be any costs.
    With a `table` (k, m), the `emissions` (n, count) are numbers of its columns, which each step looks up.
    """

    initial: Array
    transition: Array
    emissions: Array
    final: Array
    lengths: Array
    table: Array = None

    @property
    def positions(self) -> Array:
        """The positions as a column (n, 1)."""
        return self.emissions.__array_namespace__().arange(len(self.emissions))[:, None]

    @property
    def live(self) -> Array:
        """Whether each position (n, count) is part of its sequence."""
        return self.positions < self.lengths

    def levelled(self) -> tuple["Batch", Array]:
        """The batch less the whole part of each position's least cost, so the rest keeps its digits."""
        xp, by_state = self.emissions.__array_namespace__(), self.table
        by_state = self.emissions.swapaxes(0, 1) if by_state is None else by_state
        floor = xp.trunc(finite_or_zero(least(constant(by_state))))
        if self.table is None:
            batch = self._replace(emissions=self.emissions - floor[:, None])
        else:
            batch, floor = self._replace(table=self.table - floor), floor.take(self.emissions, mode="clip")
        return batch, xp.where(self.live, floor, 0).sum(axis=0)


class _Messages(NamedTuple):
    """The costs (n, k, count) of `arriving` in each state, and of having `reached` it with its emission.

    Each step subtracts its least cost, so that precision does not fade along the sequence.
    The true costs at a position are greater by all the `shifts` (n, count) before it.
    """

    arriving: Array
    reached: Array
    shifts: Array


def block_steps(backend: Backend, n: int, k: int, count: int, in_blocks: bool | None = None) -> int:
    """The steps of a block, or n for none. By default there are blocks where a step has too little work."""
    if in_blocks is None:
        if backend is NUMPY:
            narrow = count * k**3 <= _NUMPY_STEP
        else:
            narrow = not backend.on_host and count * k**2 < WIDE_STEP
        in_blocks = narrow and k <= _MOST_STATES_IN_BLOCKS and n >= _FEWEST_BLOCKS * _BLOCK
    return min(_BLOCK, math.isqrt(n)) if in_blocks else n


def forward(backend: Backend, steps: int, batch: Batch) -> Array:
    """-log of the likelihoods (count,)."""
    batch, shared = batch.levelled()
    return shared + _total(backend, LOG, batch, _messages(backend, LOG, steps, batch))


def filtered(backend: Backend, steps: int, batch: Batch) -> Array:
    """-log of the probabilities (n, k, count) of the states, given the emissions so far."""
    batch, _ = batch.levelled()
    costs = _messages(backend, LOG, steps, batch).reached
    return costs - finite_or_zero(LOG.total(costs.swapaxes(0, 1)))[:, None]


def posterior(backend: Backend, steps: int, batch: Batch) -> Array:
    """The probabilities (n, k, count). The backward sweep is the forward one on the reversed chain."""
    xp, (batch, _) = backend.xp, batch.levelled()
    mirror = xp.maximum(batch.lengths - 1 - batch.positions, 0)
    emissions = _at(backend, batch.emissions, mirror)
    turned = Batch(batch.final, batch.transition.T, emissions, batch.initial, batch.lengths, batch.table)
    before, after = (_messages(backend, LOG, steps, one) for one in (batch, turned))
    costs = before.reached + _at(backend, after.arriving, mirror)
    return xp.where(batch.live, shares(costs.swapaxes(0, 1)), 0).swapaxes(0, 1)


def decode(backend: Backend, steps: int, batch: Batch) -> tuple[Array, Array]:
    """The best paths (n, count) and their costs (count,), for costs that are `on_grid` already."""
    batch, shared = batch.levelled()
    messages = _messages(backend, MIN_PLUS, steps, batch)
    costs = shared + _total(backend, MIN_PLUS, batch, messages)
    paths = _traceback(backend, steps, batch, messages.reached)
    return backend.xp.where(batch.live & (costs < math.inf), paths, NO_STATE), costs


def viterbi(backend: Backend, steps: int, batch: Batch) -> tuple[Array, Array]:
    """As `decode`, for any costs but no `table`. A path is chosen on rounded costs, and priced with these."""
    xp, (*tables, lengths, _) = backend.xp, batch.levelled()[0]
    rounded = Batch._make([*on_grid(*map(constant, tables)), lengths, None])
    reached = _messages(backend, MIN_PLUS, steps, rounded).reached
    paths = _traceback(backend, steps, rounded, reached).astype(int)

    moves = xp.concatenate([batch.initial[paths[:1]], batch.transition[paths[:-1], paths[1:]]])
    emitted = xp.take_along_axis(batch.emissions, paths[:, None], axis=1)[:, 0]
    costs = xp.where(batch.live, moves + emitted, 0).sum(axis=0)
    costs += xp.where(lengths > 0, batch.final[_at_last(backend, paths, lengths)], 0)
    undefined = xp.stack([xp.isnan(table).any() for table in tables]).any()
    costs = xp.where(undefined, math.nan, xp.where(costs == math.inf, math.inf, costs))  # with no gradient
    return xp.where(batch.live & (costs < math.inf), paths, NO_STATE), costs


def _total(backend: Backend, semiring: Semiring, batch: Batch, messages: _Messages) -> Array:
    """The sum over all paths of each sequence."""
    ending = semiring.total(_at_last(backend, messages.reached, batch.lengths) + batch.final[:, None])
    shifted = backend.xp.where(batch.positions < batch.lengths - 1, messages.shifts, 0).sum(axis=0)
    return backend.xp.where(batch.lengths > 0, shifted + ending, 0)


def _at(backend: Backend, values: Array, positions: Array) -> Array:
    """The entries (m, ..., count) of `values` (n, ..., count) at each sequence's `positions` (m, count)."""
    positions = backend.xp.expand_dims(positions, tuple(range(1, values.ndim - 1)))
    return backend.xp.take_along_axis(values, positions, axis=0)


def _at_last(backend: Backend, values: Array, lengths: Array) -> Array:
    return _at(backend, values, backend.xp.maximum(lengths - 1, 0)[None])[0]


def _messages(backend: Backend, semiring: Semiring, steps: int, batch: Batch) -> _Messages:
    xp, n, k, count = backend.xp, len(batch.emissions), len(batch.initial), len(batch.lengths)
    emissions = _cut(backend, batch.emissions, steps)
    blocks = emissions.shape[-2]

    def through(message: Array, matrices: Array) -> _Shifted:
        """`message[j, s]` is the cost of state j from source s, in each block. So is a transfer matrix."""
        product = semiring.contract(message, matrices)
        return product, finite_or_zero(least(least(constant(product))))

    def step(before: _Shifted, emission: Array) -> tuple[_Shifted, tuple[Array, ...]]:
        if batch.table is not None:
            emission = batch.table.take(emission, axis=1, mode="clip")
        arriving = operator.sub(*before)
        reached = arriving + emission[:, None]
        product, shift = through(reached, batch.transition)
        return (product, shift), (arriving[:, 0], reached[:, 0], shift)

    def join(earlier: Array, later: Array) -> Array:
        return operator.sub(*through(earlier, later.swapaxes(0, 1)[:, :, None]))

    def unshifted(message: Array) -> _Shifted:
        return message, xp.zeros(message.shape[2:], message.dtype)

    entering = xp.broadcast_to(widen(batch.initial, 4), (k, 1, 1, count))
    if blocks > 1:
        identity = xp.where(xp.eye(k, dtype=bool), 0, math.inf).astype(entering.dtype)
        start = unshifted(xp.broadcast_to(widen(identity, 4), (k, k, blocks - 1, count)))
        ends, _ = backend.scan(lambda *state: (step(*state)[0], ()), start, emissions[..., :-1, :])
        transfers = operator.sub(*ends)
        entering = xp.concatenate([entering, join(entering, _running(backend, join, transfers))], axis=-2)
    _, history = backend.scan(step, unshifted(entering), emissions)
    return _Messages._make(_uncut(backend, part, n) for part in history)


def _traceback(backend: Backend, steps: int, batch: Batch, reached: Array) -> Array:
    """The best paths (n, count), given the least costs (n, k, count) up to each state and position.

    A block is traced back from each state that might follow it, which maps that state to its own first one.
    The running compositions of those maps, from the end, say which trace of each block is the true one.
    """
    xp, (n, k, count) = backend.xp, reached.shape
    reached, at_end = (_cut(backend, part, steps) for part in (reached, batch.positions >= batch.lengths - 1))
    blocks, backwards = reached.shape[-2], xp.arange(steps)[::-1]

    def step(later: Array, at: Array) -> tuple[Array, tuple[Array]]:
        moves = batch.transition.take(later, axis=1, mode="clip")
        onward = xp.where(at_end[at], widen(batch.final, 4), moves)
        state = first_least(reached[at][:, None] + onward)
        return state, (state,)

    def compose(later: Array, earlier: Array) -> Array:
        return xp.take_along_axis(earlier, later, axis=0)

    following = xp.zeros((1, 1, count), np.int32)  # the last block ignores it
    if blocks > 1:
        every_state = xp.broadcast_to(widen(xp.arange(k, dtype=np.int32), 3), (k, blocks, count))
        maps, _ = backend.scan(lambda *state: (step(*state)[0], ()), every_state, backwards)
        firsts = _running(backend, compose, maps[:, ::-1])[:1, ::-1]
        following = xp.roll(firsts, -1, axis=1)
    _, (states,) = backend.scan(step, following, backwards)
    return _uncut(backend, states[::-1, 0], n)


def _running(backend: Backend, join: Callable[[Array, Array], Array], items: Array) -> Array:
    """The running products of `items` (..., blocks, count), in log n rounds (Hillis and Steele's scan)."""
    xp, blocks = backend.xp, items.shape[-2]

    def double(power: Array, products: Array) -> Array:
        joined = join(xp.roll(products, 1 << power, axis=-2), products)
        return xp.where(xp.arange(blocks)[:, None] >= 1 << power, joined, products)

    return backend.loop((blocks - 1).bit_length(), double, items)


def _cut(backend: Backend, values: Array, steps: int) -> Array:
    """(n, ..., count) as (steps, ..., blocks, count), with zeros after the end."""
    if missing := -len(values) % steps:
        values = backend.xp.pad(values, [(0, missing)] + [(0, 0)] * (values.ndim - 1))
    return backend.xp.moveaxis(values.reshape(-1, steps, *values.shape[1:]), 0, -2)


def _uncut(backend: Backend, values: Array, n: int) -> Array:
    values = backend.xp.moveaxis(values, -2, 0)
    return values.reshape(-1, *values.shape[2:])[:n]
