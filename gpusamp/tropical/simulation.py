"""Simulating a hidden Markov model. The walk is sequential, so it is one compiled loop on the host."""

import numpy as np

from gpusamp.compiling import compiled


def simulate(
    initial: np.ndarray,
    transition: np.ndarray,
    emission: np.ndarray,
    shape: tuple[int, int],
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Hidden paths and observations, each of `shape` (count, length)."""
    path, obs = np.empty(shape, np.int64), np.empty(shape, np.int64)
    _walk(_cumulative(np.vstack([transition, initial])), _cumulative(emission), rng, path, obs)
    return path, obs


def _cumulative(rows: np.ndarray) -> np.ndarray:
    """Running sums that end in exactly 1, so that no draw lands on an entry of probability 0."""
    sums = np.cumsum(np.ascontiguousarray(rows), axis=1)
    return sums / sums[:, -1:]


@compiled
def _walk(
    moves: np.ndarray, emits: np.ndarray, rng: np.random.Generator, path: np.ndarray, obs: np.ndarray
) -> None:
    """The last row of `moves` belongs to the state before the start."""
    for row in range(path.shape[0]):
        state = len(moves) - 1
        for at in range(path.shape[1]):
            state = _draw(moves, state, rng.random())
            path[row, at] = state
            obs[row, at] = _draw(emits, state, rng.random())


@compiled
def _draw(sums: np.ndarray, row: int, uniform: float) -> int:
    """The first column of `row` that exceeds `uniform`."""
    low, high = 0, sums.shape[1] - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if uniform < sums[row, middle] else (middle + 1, high)
    return low
