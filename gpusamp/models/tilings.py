"""Domino and lozenge tilings of any region, with or without holes and weights.

A tiling is a perfect matching of the cells: see `matchings`. Their graph has a face for each inner corner and
each hole, and its potentials are Thurston's height function, less that of the least tiling.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpusamp.devices import to_host
from gpusamp.errors import InputError
from gpusamp.geometry import regions
from gpusamp.geometry.networks import Ints, listing
from gpusamp.geometry.outlines import Outline, recognise
from gpusamp.geometry.potentials import Bools, Potentials
from gpusamp.lattice.model import set_fields, signed_type
from gpusamp.lattice.picture import Tiles
from gpusamp.lattice.system import whole_numbers
from gpusamp.models.matchings import Floats, Matchings, as_weights, bad_weight

Cell: TypeAlias = tuple[int, int]
Tiling: TypeAlias = tuple[tuple[Cell, Cell], ...]
DIRECTIONS = ("right", "down", "left")
"""Where a domino reaches from its first cell, or a lozenge from its triangle that points up."""
_MOST_CELLS_CHECKED = 10_000  # so many cells have their tables built within a few hundredths of a second


class Tilings(Matchings):
    """The ways to cover the cells of `mask` by pairs of neighbours, as sorted tuples of ((r, c), (r, c)).

    There is a height at each corner of the cells: how often the tiles around it must be turned to get there
    from the least tiling. So `weighted(q)` is q to the volume. All corners of a hole share one height, and
    each counts. A part of the region that lies inside a hole is measured from its own boundary.
    """

    mask: regions.Mask
    triangular: bool
    outline: Outline | None
    """The Aztec diamond, rectangle or hexagon that `mask` is. Then tables are built only when needed."""
    _node = "cell"

    def __post_init__(self) -> None:
        mask = regions.check_mask(self.mask)
        set_fields(self, mask=mask, outline=recognise(mask, self.triangular))
        if self.outline is None:
            _ = self.system  # raises if there is no tiling

    def __str__(self) -> str:
        cells = np.count_nonzero(self.mask)
        return f"{self._tile} tilings of {cells:,} {'triangles' if self.triangular else 'squares'}"

    @property
    def shape(self) -> tuple[int, ...]:
        return self._cells.corner_shape

    @property
    def dtype(self) -> np.dtype:
        return signed_type(0, self.outline.depth if self.outline else int(self._potentials.system.top.max()))

    @property
    def floor(self) -> int:
        return 0

    @property
    def weights(self) -> tuple[Floats, ...]:
        """A matrix of weights for each of the two or three `DIRECTIONS`. It repeats to cover the mask."""
        return (np.ones((1, 1)),) * (2 + self.triangular)

    @cached_property
    def least_height_function(self) -> NDArray:
        """Thurston's height function of the least tiling, of `shape`. That of any other is 4h or 3h more.

        Walk from a black cell into a white one. The corner on the left is 1 lower than that on the right,
        unless one tile covers both cells: then it is 3 higher for dominoes, and 2 higher for lozenges.
        """
        if self.outline is None:
            raise InputError("only an Aztec diamond, a rectangle or a hexagon has a closed form")
        heights = self.outline.least(np.promote_types(signed_type(0, 2 * sum(self.shape)), np.int16))
        heights.flags.writeable = False
        return heights

    def edge_weighted(
        self, right: ArrayLike, down: ArrayLike, left: ArrayLike | None = None
    ) -> EdgeWeightedTilings:
        """The same tilings, with probability proportional to the product of the weights of their tiles.

        `right[r, c]` weighs the tile over the cells (r, c) and (r, c + 1), and `down[r, c]` that over (r, c)
        and (r + 1, c). Lozenges also take `left`, for (r, c) and (r, c - 1). Each lozenge has one triangle
        that points up, where r + c is even, and all three arrays are read there alone.

        Each argument is a number, a matrix of the mask's shape, or a smaller one that repeats at least twice
        along each axis that it does not fill. A weight of zero forbids the tile.

        >>> model = DominoTilings.rectangle(2, 2).edge_weighted(right=3, down=[[1, 2], [1, 1]])
        >>> float(np.exp(model.log_constant).round(9))  # the weight of the least tiling
        9.0
        """
        return EdgeWeightedTilings(self, right, down, left)

    def tiles(self, heights: NDArray) -> Ints:
        """The tiling as a (tiles, 2, 2) array of rows and columns, which is quicker than `decode`."""
        pairs = np.sort(self._pairs[self._potentials.forward(to_host(heights))], axis=1)
        return np.stack(np.divmod(pairs[np.argsort(pairs[:, 0])], self._cells.cols), axis=-1)

    def anchors(self) -> tuple[Ints, Ints]:
        """For each of the `places`, its index in `DIRECTIONS`, and the flat index of the cell it is from."""
        black, white = self._pairs.T
        level = black // self._cells.cols == white // self._cells.cols
        if self.triangular:
            return np.select([~level, white < black], [1, 2], 0), black.copy()
        return np.where(level, 0, 1), np.minimum(black, white)

    def places(self) -> tuple[Ints, Ints, regions.Mask]:
        """The places where a tile may lie, as three arrays.

        The first two are (places, 2) flat indices of its cells, and of the ends of their common side.
        The third says which places hold a tile in the least tiling. In any other tiling, that is
        reversed exactly where the heights at the two ends differ.
        """
        return self._pairs.copy(), self._potentials.sides.copy(), self._potentials.least.copy()

    def decode(self, heights: NDArray) -> Tiling:
        return tuple(((a, b), (c, d)) for a, b, c, d in self.tiles(heights).reshape(-1, 4).tolist())

    def encode(self, item: Iterable[Iterable[Cell]]) -> NDArray:
        tiles = self._check_cover(item)
        partner = np.empty(self.mask.size, np.int64)
        partner[tiles] = tiles[:, ::-1]
        forward = partner[self._pairs[:, 0]] == self._pairs[:, 1]
        if len(apart := np.setdiff1d(tiles, self._pairs[forward])):
            raise InputError(f"the cells {self._names([apart[0], partner[apart[0]]])} are not neighbours")
        return self._potentials.heights(forward)

    def picture(self, heights: NDArray) -> Tiles:
        black, white = self._pairs[self._potentials.forward(heights)].T
        corners, kinds = self._outlines(black, white)
        return Tiles(corners.ravel(), np.full(len(kinds), 4), kinds)

    def _outlines(self, black: Ints, white: Ints) -> tuple[NDArray, Ints]:
        """The four corners and the kind of each tile, a parallelogram around the side its cells share."""
        first, second = (self._cells.outlines(cells).mean(axis=1, keepdims=True) for cells in (black, white))
        shape = [1.5, 0.5j * 3**0.5] if self.triangular else [1 + 0.5j, -1 + 0.5j]
        corners = (first + second) / 2 + (second - first) * np.array([*shape, -shape[0], -shape[1]])
        rows, cols = np.subtract(np.divmod(white, self._cells.cols), np.divmod(black, self._cells.cols))
        return corners, np.select([cols == 1, cols == -1, rows == 1], [0, 1, 2], 3)

    def _check_cover(self, item: Iterable[Iterable[Cell]]) -> Ints:
        """The tiles as pairs of cell numbers, if they cover each cell once."""
        try:
            tiles = whole_numbers("a tiling", item if isinstance(item, np.ndarray) else [*map(tuple, item)])
        except TypeError as error:
            raise InputError("a tiling is a collection of pairs of cells ((r, c), (r, c))") from error
        if tiles.shape[1:] != (2, 2):
            raise InputError("a tiling is a collection of pairs of cells ((r, c), (r, c))")
        if (stray := ((tiles < 0) | (tiles >= self.mask.shape)).any(axis=2)).any():
            raise InputError(f"the cell {tuple(tiles[stray][0].tolist())} is outside the region")
        tiles = tiles[..., 0] * self._cells.cols + tiles[..., 1]
        cover = np.bincount(tiles.ravel(), minlength=self.mask.size)
        if (wrong := np.flatnonzero(cover != self.mask.ravel())).size:
            cell = wrong[0]
            fault = f"is covered {cover[cell]} times" if self.mask.flat[cell] else "is outside the region"
            raise InputError(f"the cell {self._names([cell])} {fault}")
        return tiles

    @property
    def _cells(self) -> regions.Cells:
        return regions.Cells(len(self.mask), self.mask.shape[1], self.triangular)

    @property
    def _tile(self) -> str:
        return "lozenge" if self.triangular else "domino"

    @property
    def _colours(self) -> tuple[str, str]:
        return ("up", "down") if self.triangular else super()._colours

    @property
    def _failure(self) -> str:
        return f"the region has no {self._tile} tiling"

    def _plane(self) -> tuple[Ints, Ints, Ints]:
        pairs, corners = self._cells.sides()
        inner, rim = self.mask.ravel()[pairs].all(axis=1), self._cells.rim()
        ties = np.concatenate([corners[~inner], np.column_stack([rim, np.zeros_like(rim)])])
        return pairs[inner], corners[inner], ties

    def _nodes(self) -> tuple[Bools, Bools]:
        row, col = np.ogrid[: self._cells.rows, : self._cells.cols]
        return self.mask.ravel(), (row % 2 != col % 2).ravel()

    def _edge_weights(self) -> Floats | None:
        return None

    def _names(self, cells: ArrayLike) -> str:
        return listing([divmod(cell, self._cells.cols) for cell in np.asarray(cells).tolist()])


@dataclass(frozen=True, eq=False)
class DominoTilings(Tilings):
    """The domino tilings of the True cells of a matrix. Heights have one more row and column than `mask`.

    >>> model = DominoTilings.rectangle(2, 2)
    >>> model.decode(model.system.bottom), model.decode(model.system.top)
    ((((0, 0), (0, 1)), ((1, 0), (1, 1))), (((0, 0), (1, 0)), ((0, 1), (1, 1))))
    >>> DominoTilings([[0, 1, 1], [1, 1, 1], [1, 1, 1], [1, 0, 1]])
    Traceback (most recent call last):
    gpusamp.errors.Infeasible: the region has no domino tiling: it has 4 black and 6 white cells
    """

    mask: regions.Mask
    triangular = False

    @classmethod
    def rectangle(cls, rows: int, cols: int) -> Self:
        """The tilings of `rows` x `cols` squares."""
        return cls(regions.rectangle(rows, cols))

    @classmethod
    def aztec_diamond(cls, order: int) -> Self:
        """The tilings of the Aztec diamond, whose longest rows have 2 * `order` squares."""
        return cls(regions.aztec_diamond(order))

    @classmethod
    def two_periodic(cls, n: int, a: float) -> EdgeWeightedTilings:
        """The two-periodic Aztec diamond of order `n` (Chhita and Young; Chhita and Johansson).

        The diamond is n x n overlapping blocks of 2 x 2 squares, and each domino lies in one of them. The
        blocks weigh 1 and `a` like a chessboard, with 1 at the top. Unless `a` is 1, the middle is gaseous.
        """
        diamond, weight = cls.aztec_diamond(n), as_weights("a", a)
        if weight.ndim or not 0 < weight < np.inf:
            raise InputError(f"a must be one positive and finite number, not {a!r}")
        stripes = np.array([[1, weight], [1, weight]])
        return diamond.edge_weighted(stripes if n % 2 else stripes[:, ::-1], stripes.T)


@dataclass(frozen=True, eq=False)
class LozengeTilings(Tilings):
    """The lozenge tilings of the True triangles of a matrix, where (r, c) points up if r + c is even.

    The tip of the up triangle at (r, c) has its height at (r, (c + 1) // 2).

    >>> model = LozengeTilings.hexagon(1, 1, 1)
    >>> model.decode(model.system.bottom)
    (((0, 0), (0, 1)), ((0, 2), (1, 2)), ((1, 0), (1, 1)))
    """

    mask: regions.Mask
    triangular = True

    @classmethod
    def hexagon(cls, a: int, b: int, c: int) -> Self:
        """The tilings of the hexagon with sides a, b, c, a, b, c, clockwise from the top."""
        return cls(regions.hexagon(a, b, c))


@dataclass(frozen=True, eq=False)
class EdgeWeightedTilings(Tilings):
    """The tilings of `base`, with its heights and a weight for each tile: see `Tilings.edge_weighted`."""

    base: Tilings
    right: ArrayLike
    down: ArrayLike
    left: ArrayLike | None = None

    def __post_init__(self) -> None:
        base = self.base
        if not isinstance(base, DominoTilings | LozengeTilings):
            raise InputError(f"edge weights are for tilings that have none yet, not for {base}")
        if (self.left is None) == base.triangular:
            wanted = (
                "three weights: right, down and left" if base.triangular else "two weights: right and down"
            )
            raise InputError(f"{base._tile} tilings take {wanted}")
        set_fields(self, mask=base.mask, triangular=base.triangular, outline=base.outline)
        set_fields(self, **{name: self._checked(name) for name in DIRECTIONS[: 2 + self.triangular]})
        at_once = self.outline is None or self.mask.size <= _MOST_CELLS_CHECKED
        if at_once and not all(weights.all() for weights in self.weights):
            _ = self.system  # raises if the zeros leave no tiling

    def __str__(self) -> str:
        return f"{self.base}, weighted by tile"

    @property
    def weights(self) -> tuple[Floats, ...]:
        return tuple(np.atleast_2d(getattr(self, name)) for name in DIRECTIONS[: 2 + self.triangular])

    @cached_property
    def _matched(self) -> tuple[Ints, Potentials]:
        return self.base._matched

    def _edge_weights(self) -> Floats:
        directions, cells = self.anchors()
        row, col = np.divmod(cells, self._cells.cols)
        return np.choose(directions, [w[row % w.shape[0], col % w.shape[1]] for w in self.weights])

    def _checked(self, name: str) -> Floats:
        weights = as_weights(name, getattr(self, name))
        sides = zip(weights.shape, self.mask.shape, strict=False)
        if weights.ndim not in (0, 2) or any(n != side and not 0 < 2 * n <= side for n, side in sides):
            raise InputError(
                f"{name} has shape {weights.shape}, but the mask has shape {self.mask.shape}: give one "
                "number, a matrix of that shape, or a period that fits into it at least twice"
            )
        if (bad := bad_weight(weights)) is not None:
            where = f"{name}{list(divmod(bad, weights.shape[1]))}" if weights.ndim else name
            raise InputError(f"weights must be finite and not negative, but {where} is {weights.flat[bad]}")
        return weights
