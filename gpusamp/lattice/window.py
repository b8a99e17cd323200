"""A rectangle of the faces of a grid or torus."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from gpusamp.errors import check_integer, check_pair
from gpusamp.lattice.grid import SiteArray


@dataclass(frozen=True)
class Window:
    """Rows `r0 .. r1-1` and columns `c0 .. c1-1`. On a torus they may run past the edge, and wrap around.

    >>> print(Window((-5, 5), (0, 20)).part(slice(0, 2), slice(10, 20)))
    window -5:-3,10:20
    """

    rows: tuple[int, int]
    cols: tuple[int, int]

    @classmethod
    def of(cls, grid: SiteArray, spans: Any) -> Window:
        """The window `spans = (rows, cols)`, if `grid` has it."""
        rows, cols = check_pair("window", "(rows, cols)", spans)
        return cls(
            _span("rows", rows, grid.rows, grid.periodic), _span("cols", cols, grid.cols, grid.periodic)
        )

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> Window:
        """The window that has all the faces of an array of this shape."""
        return cls((0, shape[0]), (0, shape[1]))

    def __str__(self) -> str:
        return "window {}:{},{}:{}".format(*self.rows, *self.cols)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows[1] - self.rows[0], self.cols[1] - self.cols[0]

    def part(self, rows: slice, cols: slice) -> Window:
        """The window that these slices of this one's heights show."""
        down, across = range(*self.rows)[rows], range(*self.cols)[cols]
        return Window((down.start, down.stop), (across.start, across.stop))


def _span(name: str, span: Any, side: int, periodic: bool) -> tuple[int, int]:
    start, stop = check_pair(name, "(start, stop)", span)
    start = check_integer(f"the start of {name}", start, -side * periodic, side)
    return start, check_integer(f"the end of {name}", stop, start, side + start * periodic)
