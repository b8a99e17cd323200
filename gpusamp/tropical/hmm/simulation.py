"""Simulating a hidden Markov model. The walk is sequential, so it is one compiled loop on the host."""

import numpy as np
from scipy.sparse import csr_array, vstack

from gpusamp.compiling import compiled
from gpusamp.errors import InputError
from gpusamp.tropical.costs import NO_STATE, as_probabilities
from gpusamp.tropical.hmm.chain import Chain
from gpusamp.tropical.hmm.loops import sample_paths
from gpusamp.tropical.hmm.observations import Sequences
from gpusamp.tropical.hmm.tables import probabilities
from gpusamp.tropical.minima import shares

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The start of each row, the column of each entry, and running sums that end each row with exactly 1."""


def simulate(
    chain: Chain, count: int, length: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Hidden paths and observations, each (count, length). `chain` has a row of emissions for each symbol."""
    initial = as_probabilities("exp(-initial)", shares(chain.initial))
    transition, emission = probabilities(chain)
    path, obs = np.full((count, length), NO_STATE, np.int64), np.empty((count, length), np.int64)
    if chain.final.any():  # the paths are then those of a sequence of which nothing was observed
        unobserved = Sequences(np.zeros(length, np.int8), np.array([length]), "one")
        path = sample_paths(chain.emitting(np.zeros((1, len(initial)))), unobserved, count, rng)
        if (path == NO_STATE).any():
            raise InputError(f"no path of length {length:,} ends in a state that final allows")
    _walk(_rows(vstack([transition, csr_array(initial[None])])), _rows(emission), rng, path, obs)
    return path, obs


def _rows(probabilities: object) -> Rows:
    rows = csr_array(probabilities)
    rows.eliminate_zeros()
    sums = [np.cumsum(row) for row in np.split(rows.data, rows.indptr[1:-1])]
    return rows.indptr.astype(int), rows.indices.astype(int), np.concatenate([row / row[-1] for row in sums])


@compiled
def _walk(moves: Rows, emits: Rows, rng: np.random.Generator, path: np.ndarray, obs: np.ndarray) -> None:
    """Draw the states that `path` lacks, and `obs`. The last row of `moves` leads to the first state."""
    for row in range(path.shape[0]):
        state = len(moves[0]) - 2
        for at in range(path.shape[1]):
            if path[row, at] == NO_STATE:
                path[row, at] = _draw(moves, state, rng.random())
            state = path[row, at]
            obs[row, at] = _draw(emits, state, rng.random())


@compiled
def _draw(rows: Rows, row: int, uniform: float) -> int:
    """The column of the first sum in `row` that exceeds `uniform`."""
    starts, columns, sums = rows
    low, high = starts[row], starts[row + 1] - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if uniform < sums[middle] else (middle + 1, high)
    return columns[low]
