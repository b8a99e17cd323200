"""Viterbi's algorithm as a compiled loop.

The costs lie on a grid and each step subtracts the least, so every sum is exact. Sources are tried in rising
order and only a lower cost replaces the best, so the paths are those of `kernels.viterbi`.
"""

import math

import numpy as np

from gpusamp.tropical.hmm.chain import Tables
from gpusamp.tropical.hmm.steps import in_registers, inline, loop, row_at, state_count


@loop()
def decode(
    tables: Tables,
    codes: np.ndarray,
    bounds: np.ndarray,
    costs: np.ndarray,
    path: np.ndarray,
    pointers: np.ndarray,
    entries: np.ndarray,
    work: np.ndarray,
    stop: np.ndarray,
) -> None:
    """Fill in `costs` and `path`.

    A sequence that outgrows `pointers` (steps, k) goes in stretches. The message that enters each is kept in
    `entries`, from which the stretch is swept again on the way back.
    """
    k, steps, work = state_count(tables), len(pointers), in_registers(tables.few, work)
    message = work[0]
    for sequence in range(len(costs)):
        first, end = bounds[sequence], bounds[sequence + 1]
        if first == end:
            continue
        for j in range(k):
            entries[0, j] = tables.initial[j] + tables.emission[row_at(codes, first), j]
        stretches, state = (end - first + steps - 1) // steps, 0
        for turn in range(2 * stretches - 1):
            stretch = min(turn, 2 * stretches - 2 - turn)
            start = first + 1 + stretch * steps
            until = min(start + steps, end)
            for j in range(k):
                message[j] = entries[stretch, j]
            shifts = _advance(tables, codes, start, until, pointers, work, stop)
            if stop[0]:
                return
            if turn < stretches:
                costs[sequence] += shifts
                for j in range(k):
                    entries[stretch + 1, j] = message[j]
            if turn == stretches - 1:
                least = math.inf
                for j in range(k):
                    cost = message[j] + tables.final[j]
                    least, state = (cost, j) if cost < least else (least, state)
                costs[sequence] += least
                path[end - 1] = state
            if turn >= stretches - 1:
                for at in range(until - 1, start - 1, -1):
                    path[at - 1] = state = int(pointers[at - start, state])


@inline()
def _advance(
    tables: Tables,
    codes: np.ndarray,
    start: int,
    until: int,
    pointers: np.ndarray,
    work: np.ndarray,
    stop: np.ndarray,
) -> float:
    """Advance the message `work[0]`, and return what was subtracted from it, by Kahan's summation."""
    k, message, best = state_count(tables), work[0], work[1]
    total, lost, least = 0.0, 0.0, math.inf
    for j in range(k):
        least = min(least, message[j])
    for at in range(start, until):
        if len(tables.few):
            _step_unrolled(tables, message, best, pointers[at - start])
        elif stop[0]:
            break
        elif len(tables.matrix):
            _step_by_rows(tables.matrix, message, best, work[2], pointers[at - start])
        else:
            _step_by_edges(tables, message, best, pointers[at - start])
        row, shift, least = row_at(codes, at), least if least < math.inf else 0.0, math.inf
        for j in range(k):
            message[j] = cost = best[j] + (tables.emission[row, j] - shift)
            least = cost if cost < least else least
        before, term = total, shift + lost
        total += term
        lost = term - (total - before)
    return total


@inline()
def _step_unrolled(tables: Tables, message: np.ndarray, best: np.ndarray, pointers: np.ndarray) -> None:
    k = len(tables.few)
    for j in range(k):
        least, pointer = message[0] + tables.moves[k * j], 0.0
        for i in range(1, k):
            cost = message[i] + tables.moves[k * j + i]
            least, pointer = (cost, float(i)) if cost < least else (least, pointer)
        best[j], pointers[j] = least, pointer


@inline()
def _step_by_rows(
    matrix: np.ndarray, message: np.ndarray, best: np.ndarray, sources: np.ndarray, pointers: np.ndarray
) -> None:
    """The vector unit runs along two rows at once. `sources` are floats, to match the costs lane for lane."""
    k = len(matrix)
    for j in range(k):
        best[j], sources[j] = math.inf, 0
    for upper in range(0, k, 2):
        lower = min(upper + 1, k - 1)
        from_upper, from_lower = message[upper], message[lower]
        for j in range(k):
            least, source = best[j], sources[j]
            cost = from_upper + matrix[upper, j]
            least, source = (cost, float(upper)) if cost < least else (least, source)
            cost = from_lower + matrix[lower, j]
            best[j], sources[j] = (cost, float(lower)) if cost < least else (least, source)
    for j in range(k):
        pointers[j] = sources[j]


@inline()
def _step_by_edges(tables: Tables, message: np.ndarray, best: np.ndarray, pointers: np.ndarray) -> None:
    for j in range(len(best)):
        least, pointer = math.inf, np.uint32(0)
        for edge in range(tables.starts[j], tables.starts[j + 1]):
            source = tables.sources[edge]
            cost = message[source] + tables.moves[edge]
            least, pointer = (cost, source) if cost < least else (least, pointer)
        best[j], pointers[j] = least, pointer
