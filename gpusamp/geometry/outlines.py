"""The regions whose least tiling has a closed form: Aztec diamonds, rectangles and hexagons.

Their models need no tables, so they are cheap at any size. Each outline knows Thurston's height function of
its least tiling, at every corner of the cells; the values at corners outside the region mean nothing.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpusamp.geometry import regions


@dataclass(frozen=True)
class AztecDiamond:
    """The region `regions.aztec_diamond(order)`."""

    order: int

    @property
    def depth(self) -> int:
        """The most turns at one corner between the least tiling and the greatest."""
        return (self.order + 1) // 2

    def least(self, dtype: np.dtype) -> NDArray:
        """A valley: all dominoes lie along the rows if the order is odd, else along the columns."""
        valley = 2 * np.abs(np.arange(-self.order, self.order + 1, dtype=dtype))
        shape = len(valley), len(valley)
        if self.order % 2:
            return _round_up(np.broadcast_to(valley[:, None] + 2, shape)) - 3
        return _round_up(np.broadcast_to(valley - 1, shape))


@dataclass(frozen=True)
class Rectangle:
    """The region `regions.rectangle(rows, cols)`, with an even number of cells."""

    rows: int
    cols: int

    @property
    def depth(self) -> int:
        """The most turns at one corner between the least tiling and the greatest."""
        return min(self.rows, self.cols) // 2

    def least(self, dtype: np.dtype) -> NDArray:
        """A pit, which falls by 2 a step on average from each of the four sides."""
        row, col = (np.arange(side + 1, dtype=dtype) for side in (self.rows, self.cols))
        from_top = np.maximum(-2 * row - 1, 2 * (row - self.rows - self.rows % 2) - 1)
        from_left = np.maximum(-2 * col - 2, 2 * (col - self.cols + self.cols % 2) - 2)
        return _round_up(np.maximum(from_top[:, None], from_left)) + (1 + self.rows % 2)


@dataclass(frozen=True)
class Hexagon:
    """The region `regions.hexagon(a, b, c)`, with no side of length 0."""

    a: int
    b: int
    c: int

    @property
    def depth(self) -> int:
        """The most turns at one corner between the least tiling and the greatest."""
        return min(self.a, self.b, self.c)

    def least(self, dtype: np.dtype) -> NDArray:
        """The empty box: the highest of three planes. `x` counts half sides from the top left corner."""
        a, b, c = self.a, self.b, self.c
        rows, cols = regions.Cells(b + c, c // 2 * 2 + 2 * a + b, triangular=True).corner_shape
        row = np.arange(rows, dtype=np.int32)[:, None]
        x = 2 * (np.arange(cols, dtype=np.int32) - c // 2) - row % 2
        walls = np.maximum(np.maximum(-3 * row, 3 * row - 6 * c) - x, 2 * x - 6 * a) // 2
        return (walls + max(a, c, a + c - b)).astype(dtype)


Outline: TypeAlias = AztecDiamond | Rectangle | Hexagon


def recognise(mask: regions.Mask, triangular: bool) -> Outline | None:
    """The outline whose mask is exactly this one, if any.

    >>> recognise(regions.hexagon(4, 2, 3), triangular=True)
    Hexagon(a=4, b=2, c=3)
    """
    rows, cols = mask.shape
    if triangular:
        a, corner = int(mask[0].sum()) // 2, int(mask[0].argmax())
        b = cols - corner - 2 * a
        fits = min(a, b, rows - b) > 0 and np.array_equal(mask, regions.hexagon(a, b, rows - b))
        return Hexagon(a, b, rows - b) if fits else None
    if rows == cols and rows % 2 == 0 and np.array_equal(mask, regions.aztec_diamond(rows // 2)):
        return AztecDiamond(rows // 2)
    return Rectangle(rows, cols) if mask.size % 2 == 0 and mask.all() else None


def _round_up(floor: NDArray) -> NDArray:
    """The least heights from `floor` on with the right remainders: 0, 1, 2, 3 clockwise round black cells."""
    heights = np.empty(floor.shape, floor.dtype)
    for remainder, (row, col) in enumerate([(0, 0), (0, 1), (1, 1), (1, 0)]):
        part = floor[row::2, col::2]
        heights[row::2, col::2] = part + ((remainder - part) & 3)
    return heights
