"""How sequences are laid on tiles: many side by side, or a long one in blocks that run side by side.

Either way a job fills `Results`, and either way the best path is the same.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpusamp.tropical.backend import NUMPY, power_of_two
from gpusamp.tropical.minima import finite_or_zero, first_least
from gpusamp.tropical.semiring import MIN_PLUS, Semiring
from gpusamp.tropical.sweeps import MOST_STEPS, Chain, Keep, Tile

TILE_ENTRIES = 512_000  # messages in the history of one tile, which should stay in the cache
HISTORY_BYTES = 2**27  # a job that would keep more recomputes each tile on its way back
BLOCK = 500  # steps in one block of a long sequence; a power of two would collide in the cache
LONG = 8192  # shorter sequences are not cut into blocks
FEW = 32  # more sequences than this fill the lanes without being cut


@dataclass(frozen=True)
class Results:
    """The `cost` of each sequence; and if wanted, `path` (positions,) or `messages` (k, positions)."""

    cost: np.ndarray
    path: np.ndarray | None = None
    messages: np.ndarray | None = None

    def keep(self, chain: Chain) -> Keep:
        """What the sweeps must record."""
        return "messages" if self.messages is not None else None if self.path is None else chain.trail

    def close(self, semiring: Semiring, rows: np.ndarray, lasts: np.ndarray, message: np.ndarray) -> None:
        """Account for the `message` (k, rows) at the positions `lasts`, where the sequences `rows` end."""
        self.cost[rows] += semiring.total(message)
        if self.path is not None:
            self.path[lasts] = first_least(message)
        if self.messages is not None:
            self.messages[:, lasts] = message


def sweep(chain: Chain, lengths: np.ndarray, results: Results) -> None:
    """Run `chain` over sequences of these `lengths`, which lie end to end in its data."""
    starts = np.cumsum(lengths) - lengths
    batches = []
    for rows in _groups(lengths, _most_lanes(chain)):
        if _blocks_pay(chain) and len(rows) <= FEW and lengths[rows[0]] >= LONG:
            for row in rows:
                _in_blocks(chain, row, starts[row], lengths[row], results)
        else:
            batches.append(rows)
    chain.backend.for_each(lambda rows: _in_lanes(chain, rows, starts[rows], lengths[rows], results), batches)


def _blocks_pay(chain: Chain) -> bool:
    """Blocks take k times the arithmetic. That pays where a single step is slow: in NumPy, and on a GPU."""
    if chain.backend is NUMPY or not chain.backend.on_host:
        return len(chain.initial) <= 16
    return len(chain.initial) <= (5 if chain.semiring is MIN_PLUS else 2)


def _most_lanes(chain: Chain) -> int:
    """On a CPU, enough lanes to fill the vector unit, and few enough to keep one step in the cache."""
    entries = len(chain.initial) ** 2
    lanes = power_of_two(min(max(2**17 // entries, 16), 512, 2**22 // entries))
    return lanes if chain.backend.on_host else 16 * lanes


def _groups(lengths: np.ndarray, most: int) -> Iterator[np.ndarray]:
    """The sequences that are not empty, longest first, in groups that waste little by running together."""
    order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    while len(order):
        rows = order[:most]
        rows = rows[4 * lengths[rows] + 1024 >= lengths[rows[0]]]
        yield rows
        order = order[len(rows) :]


def _padded(values: np.ndarray, size: int) -> np.ndarray:
    """`values` with zeros appended along the last axis. A lane with a count of 0 does nothing."""
    padded = np.zeros((*values.shape[:-1], size), values.dtype)
    padded[..., : values.shape[-1]] = values
    return padded


def _in_lanes(chain: Chain, rows: np.ndarray, starts: np.ndarray, lengths: np.ndarray, out: Results) -> None:
    """One sequence to a lane, and one tile after another."""
    k, lanes, longest = len(chain.initial), power_of_two(len(rows)), int(lengths.max()) - 1
    steps = 32 if longest <= 32 else min(max(TILE_ENTRIES // (k * lanes), 32), MOST_STEPS)
    firsts, counts = _padded(starts, lanes), _padded(lengths - 1, lanes)
    tiles = [
        Tile(firsts + np.minimum(counts, done), np.clip(counts - done, 0, steps), steps)
        for done in range(0, longest, steps)
    ]
    recompute = out.path is not None and 8 * k * lanes * longest > HISTORY_BYTES

    message, trail = chain.begin(firsts), []
    for tile in tiles:
        swept = chain.forward(tile, message, None if recompute else out.keep(chain))
        out.cost[rows] += np.asarray(swept.cost)[: len(rows)]
        if out.messages is not None:
            tile.scatter(_by_lane(swept.history), out.messages)
        if out.path is not None:
            trail.append((tile, message, swept.history))
        message = swept.message
    last = np.asarray(message)[:, 0]
    out.close(chain.semiring, rows, starts + lengths - 1, last[:, : len(rows)])

    exits = first_least(last)[None]
    while trail and out.path is not None:
        tile, message, history = trail.pop()
        if recompute:
            history = chain.forward(tile, message, chain.trail).history
        paths = chain.traceback(tile, history, exits)
        tile.scatter(paths[0], out.path)
        exits = np.where(tile.counts > 0, paths[..., 0], exits)


def _by_lane(history: np.ndarray) -> np.ndarray:
    return np.asarray(history)[:, :, 0].transpose(1, 2, 0)


def _in_blocks(chain: Chain, row: int, start: int, length: int, out: Results) -> None:
    """One sequence, parallel in time.

    1. Multiply out the transfer matrix of each block.
    2. A scan of those matrices gives the message that enters each block.
    3. Sweep each block from its message, and trace it back from each of its k possible last states.
    4. The last state of the sequence picks one trace of the last block, that one of the block before, ...
    """
    k, last = len(chain.initial), start + length - 1
    firsts = np.arange(start, last, BLOCK)
    lanes = min(_most_lanes(chain), max(power_of_two(len(firsts)), 64))
    tiles = [
        Tile(_padded(some, lanes), _padded(np.minimum(last - some, BLOCK), lanes), BLOCK)
        for some in np.split(firsts, range(lanes, len(firsts), lanes))
    ]
    identity = np.repeat(np.where(np.eye(k), 0.0, math.inf)[..., None], lanes, axis=2)
    every_state = np.repeat(np.arange(k, dtype=np.int32)[:, None], lanes, axis=1)

    def transfer(tile: Tile) -> np.ndarray:
        return np.asarray(chain.forward(tile, identity).message).swapaxes(0, 1)

    message = chain.begin(np.array([start]))
    out.cost[row] += message.min()
    entries = []
    for matrices in chain.backend.map(transfer, tiles):
        entries.append(_scan(chain.semiring, _normalised(message), matrices))
        message = _product(chain.semiring, entries[-1][..., -1:], matrices[..., -1:])
    out.close(chain.semiring, np.array([row]), np.array([last]), message[:, 0])

    def refine(index: int) -> tuple[Tile, float, np.ndarray | None]:
        tile = tiles[index]
        swept = chain.forward(tile, entries[index], out.keep(chain))
        if out.messages is not None:
            tile.scatter(_by_lane(swept.history), out.messages)
        traces = None if out.path is None else chain.traceback(tile, swept.history, every_state)
        return tile, np.sum(np.asarray(swept.cost) + np.asarray(swept.message).min(axis=(0, 1))), traces

    for tile, cost, traces in chain.backend.map(refine, range(len(tiles))[::-1]):
        out.cost[row] += cost
        if traces is not None and out.path is not None:
            _join(tile, traces, out.path)


def _join(tile: Tile, traces: np.ndarray, path: np.ndarray) -> None:
    """Extend `path` backwards through the blocks of `tile`, whose `traces` are (k, lanes, steps)."""
    blocks = np.count_nonzero(tile.counts)
    start, stop = tile.starts[0], tile.starts[0] + tile.counts.sum()
    exits = [path[stop]]
    for entry_by_exit in traces[:, blocks - 1 : 0 : -1, 0].T.tolist():
        exits.append(entry_by_exit[exits[-1]])
    path[start:stop] = traces[exits[::-1], np.arange(blocks)].ravel()[: stop - start]


def _normalised(matrices: np.ndarray) -> np.ndarray:
    return matrices - finite_or_zero(matrices.min(axis=(0, 1)))


def _product(semiring: Semiring, messages: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Messages (k, sources, n) through matrices (k, k, n), each less its least cost."""
    return _normalised(semiring.contract(messages, matrices[:, :, None]))


def _scan(semiring: Semiring, message: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """`message` (k, 1, 1) as it enters each of `matrices` (k, k, n), in log n rounds; n is a power of two."""
    if matrices.shape[-1] == 1:
        return message
    even, odd = matrices[..., 0::2], matrices[..., 1::2]
    pairs = _product(semiring, even.swapaxes(0, 1), odd).swapaxes(0, 1)
    into_even = _scan(semiring, message, pairs)
    into_odd = _product(semiring, into_even, even)
    return np.stack([into_even, into_odd], axis=-1).reshape(len(message), 1, -1)
