"""Which tiles of a stack to move, as *strips*: rows (column of words, first slot, last slot + 1, offset).

The random words of a stack's strips are laid end to end. The offset is where those of one strip begin.
"""

import numpy as np
from numpy.typing import NDArray

from gpusamp.sampling.engines.cpu.batch import Ints
from gpusamp.sampling.engines.cpu.planes.layout import TILE_ROWS


def strips_of(tiles: NDArray[np.bool_]) -> tuple[Ints, Ints]:
    """The strips that cover the chosen (stack, column, row) tiles, and each stack's range of strips.

    >>> [part.tolist() for part in strips_of(np.array([[[1, 1, 0, 1]], [[0, 1, 0, 0]]], bool))]
    [[[0, 0, 64, 0], [0, 96, 128, 64], [0, 32, 64, 0]], [[0, 2], [2, 3]]]
    """
    stack, word, edge = np.nonzero(np.diff(tiles, prepend=False, append=False))
    stack, word, top, bottom = stack[::2], word[::2], TILE_ROWS * edge[::2], TILE_ROWS * edge[1::2]
    first = np.searchsorted(stack, np.arange(len(tiles) + 1))
    before = np.append(0, np.cumsum(bottom - top))
    strips = np.column_stack([word, top, bottom, before[:-1] - before[first[stack]]])
    return strips, np.column_stack([first[:-1], first[1:]])


def surround(tiles: NDArray[np.bool_], reach: int) -> NDArray[np.bool_]:
    """The tiles within `reach` of a chosen one, on a torus."""
    for axis in (1, 2):
        tiles = np.any([np.roll(tiles, step, axis) for step in range(-reach, reach + 1)], axis=0)
    return tiles
