"""Viterbi's algorithm on integers of any size, each held as limbs of `LIMB` bits, the lowest first."""

import numba
import numpy as np

from gpusamp.compiling import compiled

LIMB = 62
_MASK = 2**LIMB - 1


@numba.njit(inline="always")
def _add(out: np.ndarray, i: int, a: np.ndarray, j: int, b: np.ndarray, k: int) -> None:
    carry = 0
    for limb in range(out.shape[1]):
        total = a[j, limb] + b[k, limb] + carry
        out[i, limb], carry = total & _MASK, total >> LIMB


@numba.njit(inline="always")
def _less(a: np.ndarray, i: int, j: int) -> bool:
    borrow = 0
    for limb in range(a.shape[1]):
        borrow = (a[i, limb] - a[j, limb] + borrow) >> LIMB
    return borrow < 0


@compiled
def decode(costs: np.ndarray, k: int, codes: np.ndarray, back: np.ndarray, uses: np.ndarray) -> np.ndarray:
    """The best path. Its uses of each row of `costs` are added to `uses`. Ties go as in `HMM.viterbi`.

    The rows of `costs` are the transitions (k, k), the starts (k,) and the emissions (codes, k), and are
    not negative. `back` is room for (len(codes), k) states.
    """
    starts, emissions = k * k, k * k + k
    message, following, sums = np.zeros((3, k, costs.shape[1]), np.int64)
    for j in range(k):
        _add(message, j, costs, starts + j, costs, emissions + k * codes[0] + j)
    for position in range(1, len(codes)):
        for j in range(k):
            best = 0
            for i in range(k):
                _add(sums, i, message, i, costs, k * i + j)
                if _less(sums, i, best):
                    best = i
            back[position, j] = best
            _add(following, j, sums, best, costs, emissions + k * codes[position] + j)
        for j in range(k):
            for limb in range(costs.shape[1]):
                message[j, limb] = following[j, limb]

    state = 0
    for i in range(k):
        if _less(message, i, state):
            state = i
    path = np.empty(len(codes), np.int64)
    for position in range(len(codes) - 1, -1, -1):
        path[position] = state
        uses[emissions + k * codes[position] + state] += 1
        if position:
            uses[k * back[position, state] + state] += 1
            state = back[position, state]
    uses[starts + state] += 1
    return path
