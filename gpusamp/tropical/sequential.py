"""Viterbi for sequences too few to fill the lanes of a tile: one compiled loop on the host.

It makes the sums of `sweeps` in the same order, and so finds the same paths.
"""

import math

import numpy as np

from gpusamp.compiling import compiled
from gpusamp.tropical import schedule


def decode(
    initial: np.ndarray,
    transition: np.ndarray,
    table: np.ndarray | None,
    data: np.ndarray,
    lengths: np.ndarray,
    out: schedule.Results,
) -> None:
    """Fill `out`, for at most 256 states. `data` is columns of `table`, or else costs (positions, k)."""
    rows, codes = (data, np.arange(len(data))) if table is None else (table.T, data)
    steps = max(min(lengths.max(initial=0), schedule.HISTORY_BYTES // len(initial)), 1)
    pointers = np.empty((steps, len(initial)), np.uint8)
    arrays = (np.require(array, requirements=("C", "W")) for array in (initial, transition.T, rows, codes))
    _decode(*arrays, lengths, pointers, out.cost, out.path)


@compiled
def _decode(
    initial: np.ndarray,
    into: np.ndarray,
    rows: np.ndarray,
    codes: np.ndarray,
    lengths: np.ndarray,
    pointers: np.ndarray,
    costs: np.ndarray,
    path: np.ndarray,
) -> None:
    """A sequence that outgrows `pointers` goes in stretches, which are swept again on the way back."""
    k, steps, stop = len(initial), len(pointers), 0
    message = np.empty(k)
    for sequence, length in enumerate(lengths):
        first, stop = stop, stop + length
        if not length:
            continue
        stretches = (length + steps - 1) // steps
        entries = np.empty((stretches, k))
        for j in range(k):
            message[j] = initial[j] + rows[codes[first], j]
        for stretch in range(stretches):
            start = first + 1 + stretch * steps
            for j in range(k):
                entries[stretch, j] = message[j]
            costs[sequence] += _forward(into, rows, codes, start, min(start + steps, stop), message, pointers)
        state = 0
        for j in range(k):
            state = j if message[j] < message[state] else state
        costs[sequence] += message[state]
        path[stop - 1] = state
        for stretch in range(stretches - 1, -1, -1):
            start = first + 1 + stretch * steps
            end = min(start + steps, stop)
            if stretch < stretches - 1:
                _forward(into, rows, codes, start, end, entries[stretch], pointers)
            for at in range(end - 1, start - 1, -1):
                path[at - 1] = state = pointers[at - start, state]


@compiled
def _forward(
    into: np.ndarray,
    rows: np.ndarray,
    codes: np.ndarray,
    start: int,
    stop: int,
    message: np.ndarray,
    pointers: np.ndarray,
) -> float:
    """Advance `message` in place, and return what was subtracted from it, by Kahan's summation."""
    k, total, lost, least = len(message), 0.0, 0.0, math.inf
    after = np.empty(k)
    for j in range(k):
        least = min(least, message[j])
    for at in range(start, stop):
        code, shift, least = codes[at], least if least < math.inf else 0.0, math.inf
        for j in range(k):
            best, pointer = message[0] + into[j, 0], 0
            for i in range(1, k):
                cost = message[i] + into[j, i]
                best, pointer = (cost, i) if cost < best else (best, pointer)
            pointers[at - start, j] = pointer
            after[j] = best = best + (rows[code, j] - shift)
            least = best if best < least else least
        for j in range(k):
            message[j] = after[j]
        before, term = total, shift + lost
        total += term
        lost = term - (total - before)
    return total
