"""A window of the k-heights of a grid, as a model of its own for files and pictures."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.errors import InputError
from gpusamp.geometry.networks import set_fields
from gpusamp.lattice.grid import Grid
from gpusamp.lattice.model import Model
from gpusamp.lattice.picture import Picture
from gpusamp.lattice.system import HeightSystem
from gpusamp.models.heights import KHeights
from gpusamp.sampling.windows import check_span, window_plan


@dataclass(frozen=True, eq=False)
class Window(Model):
    """Rows `r0 .. r1-1` and columns `c0 .. c1-1` of the samples of `base`, as in `sample_window`.

    Its law depends on the rest of the grid, so it has no height system.

    >>> from gpusamp import torus
    >>> print(Window(KHeights(torus(1000, 1000), k=2), rows=(-5, 5), cols=(0, 20)))
    2-heights of the 1000x1000 torus, window -5:5,0:20
    """

    base: Model
    rows: tuple[int, int]
    cols: tuple[int, int]

    def __post_init__(self) -> None:
        whole = window_plan(self.base, "heat-bath")
        set_fields(self, rows=check_span("rows", self.rows, whole.rows))
        set_fields(self, cols=check_span("cols", self.cols, whole.cols))
        if 0 in self.shape:
            raise InputError(f"there is no face in the {self}")

    def __str__(self) -> str:
        return "{}, window {}:{},{}:{}".format(self.base, *self.rows, *self.cols)

    @property
    def k(self) -> int:
        assert self.base.grid_heights
        return self.base.grid_heights[1]

    @property
    def system(self) -> HeightSystem:
        raise InputError("a window has no height system of its own; draw it with sample_window")

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows[1] - self.rows[0], self.cols[1] - self.cols[0]

    @property
    def dtype(self) -> np.dtype:
        return self.base.dtype

    def decode(self, heights: NDArray) -> NDArray:
        return self.base.decode(heights)

    def encode(self, item: Any) -> NDArray:
        return KHeights(Grid(*self.shape, periodic=False), self.k).encode(item)

    def picture(self, heights: NDArray) -> Picture:
        return self.base.picture(heights)


def as_window(model: Model) -> Window:
    """`model` itself if it is a window, or else the window that shows all of it."""
    return model if isinstance(model, Window) else Window(model, *((0, side) for side in model.shape))
