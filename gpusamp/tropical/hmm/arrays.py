"""Answering questions with the sweeps, in JAX or NumPy. The transitions are a dense matrix here.

JAX runs a batch in one launch. A JAX array is used where it lies. Sequences from the host are padded to
powers of two, in length and in number, so that many shapes share a compilation.
"""

import contextlib
import math
from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

import numpy as np

from gpusamp.devices import check_memory
from gpusamp.tropical import sweeps
from gpusamp.tropical.backend import (
    NUMPY,
    Array,
    Backend,
    choose_backend,
    fetched,
    is_jax,
    is_traced,
    power_of_two,
    returned,
)
from gpusamp.tropical.costs import LARGEST_COST, NO_STATE
from gpusamp.tropical.hmm.chain import FEW_STATES, Chain
from gpusamp.tropical.hmm.observations import FEWER, Sequences

Question: TypeAlias = Literal["viterbi", "forward", "posterior"]
"""The name of a function in `sweeps`, and of one in `loops`."""

Answer: TypeAlias = tuple[Array, Array]
"""The states or their probabilities at each position, and the cost of each sequence. Either may be None."""

LAUNCH_ENTRIES = 2**25
"""Positions times states in one launch, unless one sequence has more."""

_HOST_ENTRIES = 2**19  # the same on a CPU, where a launch should stay in the cache
_SHORTEST = 64  # shorter sequences are padded to this
_WORKING_BYTES = 64  # for each position and state, in the temporaries of a kernel
_LOOP_SPEEDUP = 64  # of the compiled loops over NumPy, roughly


def backend_for(name: str, chain: Chain, sequences: Sequences, like: Array) -> Backend | None:
    """The backend to use, or None for the compiled loops. "auto" leaves those only for an accelerator."""
    if name != "auto":
        return choose_backend(name)
    k, lengths = chain.edges.states, sequences.lengths
    operations = chain.operations(len(sequences.data)) / _LOOP_SPEEDUP if like is None else math.inf
    parallel = k <= FEW_STATES or len(lengths) * k * k >= sweeps.WIDE_STEP  # over time, or over the batch
    if not (chain.edges.complete and parallel and k * lengths.max(initial=0) <= LAUNCH_ENTRIES):
        return None
    backend = choose_backend(name, operations)
    return None if backend.on_host else backend


def on_sequences(backend: Backend, question: Question, chain: Chain, sequences: Sequences) -> Answer:
    """The answer for sequences on the host, as NumPy arrays over all positions and all sequences."""
    data, lengths, k = sequences.data, sequences.lengths, chain.edges.states
    if backend.on_host:
        check_memory("the messages", _WORKING_BYTES * k * int(lengths.max(initial=0)), FEWER)
    firsts, costs = np.cumsum(lengths) - lengths, np.zeros(len(lengths))
    values = np.empty((len(data), k)) if question == "posterior" else np.empty(len(data), np.int64)
    tables = backend.place(_tables(chain, with_symbols=data.ndim == 1))
    launch = backend.compile(_batch, "decode" if question == "viterbi" else question)

    def run(rows: np.ndarray) -> None:
        shape = len(rows), int(lengths[rows].max())
        if backend is not NUMPY:
            shape = power_of_two(shape[0]), max(power_of_two(shape[1]), _SHORTEST)
        counts, padded = np.zeros(shape[0], np.int64), np.zeros(shape + data.shape[1:], data.dtype)
        counts[: len(rows)] = lengths[rows]
        live, places = np.arange(shape[1]) < counts[:, None], _places(firsts[rows], lengths[rows])
        padded[live] = data[places]
        given = (padded, None, counts) if data.ndim == 1 else (None, padded, counts)
        found, totals = fetched(launch(tables, *backend.place(given)))
        if found is not None:
            values[places] = found[live]
        if totals is not None:
            costs[rows] = totals[: len(rows)]

    backend.for_each(run, list(_groups(lengths, k, _HOST_ENTRIES if backend.on_host else LAUNCH_ENTRIES)))
    return None if question == "forward" else values, costs


def on_device(
    name: str, question: Question, chain: Chain, symbols: int, obs: Any, costs: Any
) -> Answer | None:
    """The answer for JAX arrays, in one launch; or None if they must go to the host, to be run or refused.

    Traced arrays cannot be checked, so there an invalid entry makes every cost NaN.
    """
    if name == "numpy" or not _are_plain_arrays(chain, obs, costs):
        return None
    backend, traced = choose_backend(name), is_traced(obs) or is_traced(costs)
    if name == "auto" and not traced and (backend.on_host or not chain.edges.complete):
        return None
    tables, like = _tables(chain, with_symbols=obs is not None), costs if obs is None else obs
    with contextlib.nullcontext() if traced else backend.precise():
        tables = tables if traced else backend.place(tables, like)
        valid, answer = backend.compile(_checked, question, symbols)(tables, obs, costs)
    if traced:
        return answer
    return returned(answer, like) if returned(valid, None) else None


def _are_plain_arrays(chain: Chain, obs: Any, costs: Any) -> bool:
    """Whether `obs` and `costs`, as far as they are given, are JAX arrays of the right shapes and types."""
    shapes = set()
    if obs is not None:
        if not (is_jax(obs) and obs.dtype.kind in "iu" and len(chain.emission)):
            return False
        if obs.ndim == 2 and obs.shape[0] > obs.shape[1] == 1:
            return False  # a column is ambiguous
        shapes.add(obs.shape)
    if costs is not None:
        if not (is_jax(costs) and costs.dtype.kind in "iuf" and costs.shape[-1:] == chain.initial.shape):
            return False
        shapes.add(costs.shape[:-1])
    return len(shapes) == 1 and len(shape := shapes.pop()) in (1, 2) and all(shape)


def _tables(chain: Chain, with_symbols: bool) -> tuple[Array, ...]:
    return chain.initial, chain.transition, chain.emission if with_symbols else None, chain.final


def _groups(lengths: np.ndarray, k: int, entries: int) -> Iterator[np.ndarray]:
    """The sequences that are not empty, in groups of similar length that have about so many `entries`."""
    padded = np.maximum(1 << np.frexp(lengths - 1)[1].astype(np.int64), _SHORTEST)
    for steps in np.unique(padded[lengths > 0]).tolist():
        rows = np.flatnonzero((padded == steps) & (lengths > 0))
        most = max(entries // power_of_two(k * max(steps, k)), 1)
        yield from (rows[at : at + most] for at in range(0, len(rows), most))


def _places(firsts: np.ndarray, lengths: np.ndarray) -> np.ndarray | slice:
    """The positions of some sequences, in order. They are a slice if the sequences are neighbours."""
    ends = np.cumsum(lengths)
    if firsts[-1] + lengths[-1] == firsts[0] + ends[-1]:
        return slice(firsts[0], firsts[0] + ends[-1])
    return np.arange(ends[-1]) + np.repeat(firsts - (ends - lengths), lengths)


def _batch(
    backend: Backend, sweep: str, tables: tuple[Array, ...], codes: Array, costs: Array, lengths: Array
) -> Answer:
    """The answer of a function in `sweeps` for `codes` (count, n), `costs` (count, n, k) or both."""
    xp, (initial, transition, emission, final) = backend.xp, tables
    if codes is not None:
        codes = xp.where(codes < 0, len(emission) - 1, codes.astype(np.int32))
    if costs is None and sweep != "viterbi":
        batch = sweeps.Batch(initial, transition, codes.T, final, lengths, emission.T)
    else:
        if codes is not None:
            costs = emission[codes] if costs is None else emission[codes] + costs
        batch = sweeps.Batch(initial, transition, xp.moveaxis(costs, 0, -1), final, lengths)
    steps = sweeps.block_steps(backend, len(batch.emissions), len(initial), len(lengths))
    found = getattr(sweeps, sweep)(backend, steps, batch)
    values, totals = {"forward": (None, found), "posterior": (found, None)}.get(sweep, found)
    return None if values is None else xp.moveaxis(values, -1, 0), totals


def _checked(
    backend: Backend, question: Question, symbols: int, tables: tuple[Array, ...], codes: Array, costs: Array
) -> tuple[Array, Answer]:
    """Whether every entry is valid, and the answer for one sequence or a batch."""
    xp, valid = backend.xp, True
    if codes is not None:
        lowest, codes = -1 if codes.dtype.kind == "i" else 0, codes.astype(int)
        valid = ((codes >= lowest) & (codes < symbols)).all()
    if costs is not None:
        costs = costs.astype(tables[0].dtype)
        valid &= (
            (abs(costs) <= min(LARGEST_COST, float(np.finfo(costs.dtype).max))) | (costs == math.inf)
        ).all()
    *batch, n = costs.shape[:-1] if codes is None else codes.shape
    codes, costs = (part if batch or part is None else part[None] for part in (codes, costs))
    values, totals = _batch(backend, question, tables, codes, costs, xp.full(batch or 1, n))
    if values is not None:
        values = xp.where(
            valid, values if batch else values[0], NO_STATE if question == "viterbi" else math.nan
        )
    if totals is not None:
        totals = xp.where(valid, totals if batch else totals[0], math.nan)
    return valid, (values, totals)
