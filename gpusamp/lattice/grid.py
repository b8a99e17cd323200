"""Square grids and tori, described by their sides alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpusamp.devices import check_memory
from gpusamp.errors import check_integer
from gpusamp.lattice.model import set_fields

MAX_SIDE = 2**31 - 1


@dataclass(frozen=True)
class Grid:
    """`rows` x `cols` faces, each next to those that share a side. A `periodic` grid is a torus."""

    rows: int
    cols: int
    periodic: bool

    def __post_init__(self) -> None:
        set_fields(self, rows=check_integer("the number of rows", self.rows, 1, MAX_SIDE))
        set_fields(self, cols=check_integer("the number of columns", self.cols, 1, MAX_SIDE))

    def __str__(self) -> str:
        return f"{self.rows}x{self.cols} {'torus' if self.periodic else 'grid'}"

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.cols

    def edges(self) -> NDArray[np.int64]:
        """The pairs of neighbours, each once, as (edges, 2) row-major face numbers."""
        check_memory(f"tables for the {self}", 1000 * self.rows * self.cols, "take a smaller one")
        faces = np.arange(self.rows * self.cols).reshape(self.shape)
        pairs = []
        for lines in (faces, faces.T):
            if self.periodic and len(lines) > 2:
                lines = np.vstack([lines, lines[:1]])
            pairs.append(np.column_stack([lines[:-1].ravel(), lines[1:].ravel()]))
        return np.concatenate(pairs)


def grid(rows: int, cols: int) -> Grid:
    """The square grid with a free boundary.

    >>> len(grid(2, 3).edges())
    7
    """
    return Grid(rows, cols, periodic=False)


def torus(rows: int, cols: int) -> Grid:
    """The square grid with opposite sides glued. No face is its own neighbour, even on a side of 1.

    >>> print(torus(400, 400))
    400x400 torus
    """
    return Grid(rows, cols, periodic=True)
