"""Pictures as plain data: models say what to draw, and `gpusamp.plot` draws it.

Points of the plane are complex numbers.
"""

from dataclasses import dataclass
from typing import TypeAlias

from numpy.typing import NDArray

SPIN = "spin"
"""The `scale` of values that are -1 or 1. Any other is just the label of the colour bar."""


@dataclass(frozen=True, eq=False)
class HeightMap:
    """A matrix of whole numbers from `least` to `most`, drawn as coloured squares."""

    values: NDArray
    least: int
    most: int
    scale: str = "height"


@dataclass(frozen=True, eq=False)
class SignMap:
    """A matrix of -1, 0 and 1, drawn as dots of two colours."""

    values: NDArray


@dataclass(frozen=True, eq=False)
class Tiles:
    """Polygons, of which the i-th has the next `sizes[i]` of the `corners`.

    `values` are heights within `span`, or else kinds of tile counted from 0. `outside` is the height of the
    plane around the polygons, if it has one.
    """

    corners: NDArray
    sizes: NDArray
    values: NDArray
    span: tuple[int, int] | None = None
    outside: int | None = None
    scale: str = "height"


@dataclass(frozen=True, eq=False)
class Mosaic:
    """A tiling too large for polygons: a matrix with the kind of tile over each cell, and -1 for none.

    Each cell is drawn as a pixel. `frame` has the top left and the bottom right corner of the whole matrix,
    which is then turned about the origin by `angle`, in radians.
    """

    kinds: NDArray
    frame: tuple[complex, complex]
    angle: float = 0.0


@dataclass(frozen=True, eq=False)
class Diagram:
    """Nodes at `points`, joined by `edges`: rows of two node numbers, which may be `directed`.

    Nodes may have `values` within `span`, and edges may have `kinds` counted from 0. `frame` is a cycle
    of nodes to outline. `matched` says which edges are dimers; then each edge runs from black to white.
    """

    points: NDArray
    edges: NDArray
    directed: bool = False
    kinds: NDArray | None = None
    frame: NDArray | None = None
    values: NDArray | None = None
    span: tuple[int, int] = (0, 1)
    scale: str = "height"
    matched: NDArray | None = None


@dataclass(frozen=True, eq=False)
class Staircase:
    """The points of a lattice `path`, and of the `lowest` and `highest` that it may be."""

    path: NDArray
    lowest: NDArray
    highest: NDArray


Picture: TypeAlias = HeightMap | SignMap | Tiles | Mosaic | Diagram | Staircase
