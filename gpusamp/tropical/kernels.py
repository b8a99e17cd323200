"""Inference on a chain as pure functions of costs, for `jax.jit`, `jax.vmap` and `jax.grad`.

Each takes the costs `initial` (k,), `transition` (k, k) and `emission_costs` (n, k), and these options:

- `final` (k,) is the cost of ending in each state.
- `length` ignores the positions from there on. It may be traced, so `vmap` handles a padded batch.
- `in_blocks` says whether to run in parallel over time, which takes k times the arithmetic. By default a
  long sequence with few states does so on an accelerator and in NumPy, where a single step is slow.

A cost is a real number or inf. Only shapes are checked, and a NaN in the costs gives a NaN. If any argument
is a JAX array the function runs in JAX, as one launch, and else in NumPy, in the precision of the arguments.

In parallel over time, the sequence is cut into blocks, which lie side by side along the last axis. A first
pass multiplies out the transfer matrix of each block. The running products of those matrices, in the same
semiring, give the message that enters each block, and a second pass carries it through.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpusamp.errors import InputError, check_integer
from gpusamp.tropical.backend import NUMPY, Array, Backend, backend_of, is_jax
from gpusamp.tropical.costs import NO_STATE, as_array, check_shape
from gpusamp.tropical.minima import constant, finite_or_zero, first_least, least, shares
from gpusamp.tropical.rounding import on_grid
from gpusamp.tropical.semiring import LOG, MIN_PLUS, Semiring

__all__ = ["forward", "messages", "posterior", "viterbi"]

_BLOCK = 128  # steps: few enough for a short loop, and enough to outweigh the scan over blocks
_FEWEST_BLOCKS = 4  # two passes over a block must take fewer steps than one over the sequence
_MOST_STATES_IN_BLOCKS = 16


def viterbi(
    initial: Array,
    transition: Array,
    emission_costs: Array,
    final: Array = None,
    *,
    length: Array = None,
    in_blocks: bool | None = None,
) -> tuple[Array, Array]:
    """The best path (n,) and its cost. The gradient of the cost counts the entries that the path uses.

    Of tied paths, the one with the lowest last state wins, then the lowest state before that, and so on.
    The path is -1 beyond `length`, and throughout if the cost is inf.

    >>> path, cost = viterbi([0, 0], [[6, 5], [8, 1]], [[0, 8], [8, 8], [8, 8]])
    >>> path.tolist(), float(cost)
    ([0, 1, 1], 22.0)
    """
    return _run(_viterbi, initial, transition, emission_costs, final, length, in_blocks)


def forward(
    initial: Array,
    transition: Array,
    emission_costs: Array,
    final: Array = None,
    *,
    length: Array = None,
    in_blocks: bool | None = None,
) -> Array:
    """-log of the likelihood. If that is inf, its gradients are 0.

    The gradient in `emission_costs` is the posterior, and that in `transition` the expected transitions.

    >>> import jax
    >>> stay = np.array([[0, np.inf], [np.inf, 0]])
    >>> jax.grad(forward, argnums=2)(np.zeros(2), stay, np.ones((2, 2))).tolist()
    [[0.5, 0.5], [0.5, 0.5]]
    """
    return _run(_forward, initial, transition, emission_costs, final, length, in_blocks)


def posterior(
    initial: Array,
    transition: Array,
    emission_costs: Array,
    final: Array = None,
    *,
    length: Array = None,
    in_blocks: bool | None = None,
) -> Array:
    """The probability (n, k) of each state at each position: 0 beyond `length`, or if no path is possible.

    >>> posterior([0, 0], [[0, np.inf], [0, 0]], [[0, 0], [0, np.inf]]).tolist()
    [[0.5, 0.5], [1.0, 0.0]]
    """
    return _run(_posterior, initial, transition, emission_costs, final, length, in_blocks)


def messages(
    initial: Array, transition: Array, emission_costs: Array, *, in_blocks: bool | None = None
) -> Array:
    """-log of the probability (n, k) of each state, given the emissions up to and including its own.

    >>> np.exp(-messages([0, 0], [[0, np.inf], [0, 0]], np.zeros((2, 2)))).round(3).tolist()
    [[0.5, 0.5], [0.667, 0.333]]
    """
    return _run(_filtered, initial, transition, emission_costs, None, None, in_blocks)


class _Chain(NamedTuple):
    """The arguments in one floating type, with the emission costs beyond `length` set to 0."""

    initial: Array
    transition: Array
    emissions: Array
    final: Array
    length: Array

    @property
    def positions(self) -> Array:
        return self.emissions.__array_namespace__().arange(len(self.emissions))

    def levelled(self) -> tuple["_Chain", Array]:
        """The chain less the whole part of each position's least cost, so the rest keeps its digits."""
        floor = finite_or_zero(least(constant(self.emissions).T))
        floor = floor.__array_namespace__().trunc(floor)
        return self._replace(emissions=self.emissions - floor[:, None]), floor.sum()


def _run(
    kernel: Callable[..., Any],
    initial: Any,
    transition: Any,
    emissions: Any,
    final: Any,
    length: Any,
    in_blocks: bool | None,
) -> Any:
    """Check the shapes, choose the size of a block, and call `kernel` in the library of the arguments."""
    initial, transition = as_array("initial", initial), as_array("transition", transition)
    emissions = as_array("emission_costs", emissions)
    check_shape("initial", initial, "k")
    k = len(initial)
    check_shape("transition", transition, k, k)
    check_shape("emission_costs", emissions, "n", k)
    n = len(emissions)
    if final is not None:
        check_shape("final", final := as_array("final", final), k)
    if is_jax(length):
        if length.ndim or length.dtype.kind not in "iu":
            raise InputError(f"length must be one integer, not {length.dtype} of shape {length.shape}")
    elif length is not None:
        length = check_integer("length", length, 0, n)
    backend = backend_of(initial, transition, emissions, final, length)
    if in_blocks is None:
        slow_steps = backend is NUMPY or not backend.on_host
        in_blocks = slow_steps and k <= _MOST_STATES_IN_BLOCKS and n >= _FEWEST_BLOCKS * _BLOCK
    steps = min(_BLOCK, math.isqrt(n)) if in_blocks else n
    return backend.compile(_on_chain, kernel, steps)(initial, transition, emissions, final, length)


def _on_chain(backend: Backend, kernel: Callable[..., Any], steps: int, *arguments: Array) -> Any:
    xp, (*costs, final, length) = backend.xp, arguments
    dtype = xp.promote_types(xp.result_type(*costs, 0.0 if final is None else final, 0.0), np.float32)
    initial, transition, emissions = (table.astype(dtype) for table in costs)
    final = xp.zeros_like(initial) if final is None else final.astype(dtype)
    length = len(emissions) if length is None else xp.minimum(xp.asarray(length, int), len(emissions))
    emissions = xp.where(xp.arange(len(emissions))[:, None] < length, emissions, 0)
    return kernel(backend, steps, _Chain(initial, transition, emissions, final, length))


def _forward(backend: Backend, steps: int, chain: _Chain) -> Array:
    xp, (chain, shared), last = backend.xp, chain.levelled(), chain.length - 1
    arriving, shifts = _arriving(backend, LOG, steps, chain)
    ending = LOG.total(arriving[last] + chain.emissions[last] + chain.final)
    return xp.where(last < 0, 0, shared + xp.where(chain.positions < last, shifts, 0).sum() + ending)[()]


def _filtered(backend: Backend, steps: int, chain: _Chain) -> Array:
    chain, _ = chain.levelled()
    costs = _arriving(backend, LOG, steps, chain)[0] + chain.emissions
    return costs - finite_or_zero(LOG.total(costs.T))[:, None]


def _posterior(backend: Backend, steps: int, chain: _Chain) -> Array:
    """The backward recurrence is the forward one, with time and the transitions reversed."""
    chain, _ = chain.levelled()
    mirror = backend.xp.maximum(chain.length - 1 - chain.positions, 0)
    mirrored = _Chain(chain.final, chain.transition.T, chain.emissions[mirror], chain.initial, chain.length)
    before, after = (_arriving(backend, LOG, steps, one)[0] for one in (chain, mirrored))
    return (shares((before + chain.emissions + after[mirror]).T) * (chain.positions < chain.length)).T


def _viterbi(backend: Backend, steps: int, chain: _Chain) -> tuple[Array, Array]:
    """The path is chosen on rounded costs, whose sums are exact, and then priced with the given ones."""
    xp, (*costs, length) = backend.xp, chain.levelled()[0]
    rounded = _Chain._make([*on_grid(*map(constant, costs)), length])
    reached = _arriving(backend, MIN_PLUS, steps, rounded)[0] + rounded.emissions
    path = _traceback(backend, steps, rounded, reached).astype(int)

    live = chain.positions < length
    moves = xp.concatenate([chain.initial[path[:1]], chain.transition[path[:-1], path[1:]]])
    cost = xp.where(live, moves + chain.emissions[chain.positions, path], 0).sum()
    cost += xp.where(length > 0, chain.final[path[length - 1]], 0)
    undefined = xp.stack([xp.isnan(table).any() for table in costs]).any()
    cost = xp.where(undefined, math.nan, xp.where(cost == math.inf, math.inf, cost))  # these have no gradient
    return xp.where(live & (cost < math.inf), path, NO_STATE), cost[()]


def _arriving(backend: Backend, semiring: Semiring, steps: int, chain: _Chain) -> tuple[Array, Array]:
    """The costs (n, k) of arriving in each state, before its emission, and the shifts (n,).

    Each step subtracts a shift, its least cost, so that precision does not fade along the sequence.
    The true costs at a position are greater by all the shifts before it.
    """
    xp, (n, k) = backend.xp, chain.emissions.shape
    emissions = _cut(backend, chain.emissions, steps)[:, :, None]
    blocks = emissions.shape[-1]

    def through(message: Array, matrices: Array) -> tuple[Array, Array]:
        """`message[j, s, b]` is the cost of state j, from source s, in block b. So is a transfer matrix."""
        product = semiring.contract(message, matrices)
        shift = finite_or_zero(least(least(constant(product))))
        return product - shift, shift

    def step(message: Array, emission: Array) -> tuple[Array, tuple[Array, Array]]:
        after, shift = through(message + emission, chain.transition)
        return after, (message[:, 0], shift)

    def join(earlier: Array, later: Array) -> Array:
        return through(earlier, later.swapaxes(0, 1)[:, :, None])[0]

    entering = chain.initial[:, None, None]
    if blocks > 1:
        identity = xp.where(xp.eye(k, dtype=bool), 0, math.inf).astype(entering.dtype)
        start = xp.broadcast_to(identity[..., None], (k, k, blocks - 1))
        transfers, _ = backend.scan(lambda *state: (step(*state)[0], ()), start, emissions[..., :-1])
        entering = xp.concatenate([entering, join(entering, _running(backend, join, transfers))], axis=-1)
    _, (arriving, shifts) = backend.scan(step, entering, emissions)
    return _uncut(backend, arriving, n), _uncut(backend, shifts, n)


def _traceback(backend: Backend, steps: int, chain: _Chain, reached: Array) -> Array:
    """The best path, given the least costs (n, k) up to each state and position.

    A block is traced back from each state that might follow it, which maps that state to its own first one.
    The running compositions of those maps, from the end, say which trace of each block is the true one.
    """
    xp, (n, k) = backend.xp, reached.shape
    at_end = chain.positions >= chain.length - 1
    inputs = _cut(backend, reached, steps)[::-1, :, None], _cut(backend, at_end, steps)[::-1]
    blocks = inputs[0].shape[-1]

    def step(later: Array, here: tuple[Array, Array]) -> tuple[Array, tuple[Array]]:
        costs, ends = here
        onward = xp.where(ends, chain.final[:, None, None], chain.transition.take(later, axis=1, mode="clip"))
        state = first_least(costs + onward)
        return state, (state,)

    def compose(later: Array, earlier: Array) -> Array:
        return xp.take_along_axis(earlier, later, axis=0)

    following = xp.zeros((1, 1), np.int32)  # the last block ignores it
    if blocks > 1:
        every_state = xp.broadcast_to(xp.arange(k, dtype=np.int32)[:, None], (k, blocks))
        maps, _ = backend.scan(lambda *state: (step(*state)[0], ()), every_state, inputs)
        firsts = _running(backend, compose, maps[:, ::-1])[:1, ::-1]
        following = xp.roll(firsts, -1, axis=1)
    _, (states,) = backend.scan(step, following, inputs)
    return _uncut(backend, states[::-1, 0], n)


def _running(backend: Backend, join: Callable[[Array, Array], Array], items: Array) -> Array:
    """The running products of `items` along the last axis, in log n rounds (Hillis and Steele's scan)."""
    xp, count = backend.xp, items.shape[-1]

    def double(power: Array, products: Array) -> Array:
        joined = join(xp.roll(products, 1 << power, axis=-1), products)
        return xp.where(xp.arange(count) >= 1 << power, joined, products)

    return backend.loop((count - 1).bit_length(), double, items)


def _cut(backend: Backend, values: Array, steps: int) -> Array:
    """(n, ...) as (steps, ..., blocks), with zeros after the end."""
    padded = backend.xp.pad(values, [(0, -len(values) % steps)] + [(0, 0)] * (values.ndim - 1))
    return backend.xp.moveaxis(padded.reshape(-1, steps, *values.shape[1:]), 0, -1)


def _uncut(backend: Backend, values: Array, n: int) -> Array:
    return backend.xp.moveaxis(values, -1, 0).reshape(-1, *values.shape[1:-1])[:n]
