"""Domino and lozenge tilings of any region, with or without holes.

Join neighbouring cells by an arrow: from black to white if one tile covers both, else from white to black.
Tilings are then the orientations with one arrow out of each black cell and one into each white cell. That
graph has a face for each inner corner and each hole, and its potentials are Thurston's height function.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpusamp.devices import to_host
from gpusamp.errors import Infeasible, InputError
from gpusamp.geometry import regions
from gpusamp.geometry.networks import Ints, listing
from gpusamp.geometry.potentials import Overfull, Potentials, find_potentials
from gpusamp.lattice.model import Model, set_fields
from gpusamp.lattice.picture import Tiles
from gpusamp.lattice.system import HeightSystem, whole_numbers

Cell: TypeAlias = tuple[int, int]
Tiling: TypeAlias = tuple[tuple[Cell, Cell], ...]


class Tilings(Model):
    """The ways to cover the cells of `mask` by pairs of neighbours, as sorted tuples of ((r, c), (r, c)).

    There is a height at each corner of the cells: how often the tiles around it must be turned to get there
    from the least tiling. So `weighted(q)` is q to the volume. All corners of a hole share one height, and
    each counts. A part of the region that lies inside a hole is measured from its own boundary.
    """

    mask: regions.Mask
    _triangular: ClassVar[bool]
    _tile: ClassVar[str]
    _cells: regions.Cells
    _pairs: Ints
    _potentials: Potentials

    def __post_init__(self) -> None:
        mask = regions.check_mask(self.mask)
        cells = regions.Cells(len(mask), mask.shape[1], self._triangular)
        pairs, corners = cells.sides()
        inner = mask.ravel()[pairs].all(axis=1)
        rim = cells.rim()
        ties = np.concatenate([corners[~inner], np.column_stack([rim, np.zeros_like(rim)])])
        set_fields(self, mask=mask, _cells=cells, _pairs=pairs[inner])
        degree = np.bincount(self._pairs.ravel(), minlength=mask.size)
        alpha = np.where(self._is_white(np.arange(mask.size)), degree - 1, 1) * mask.ravel()
        try:
            potentials = find_potentials(self._pairs, alpha, corners[inner], ties, cells.corner_shape)
        except Overfull as cut:
            raise Infeasible(f"the region has no {self._tile} tiling: {self._obstacle(cut)}") from None
        set_fields(self, _potentials=potentials)

    def __str__(self) -> str:
        return f"{self._tile} tilings of {self.mask.sum():,} {'triangles' if self._triangular else 'squares'}"

    @property
    def system(self) -> HeightSystem:
        return self._potentials.system

    def tiles(self, heights: NDArray) -> Ints:
        """The tiling as a (tiles, 2, 2) array of rows and columns, which is quicker than `decode`."""
        pairs = np.sort(self._pairs[self._potentials.forward(to_host(heights))], axis=1)
        return np.stack(np.divmod(pairs[np.argsort(pairs[:, 0])], self._cells.cols), axis=-1)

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
        shape = [1.5, 0.5j * 3**0.5] if self._triangular else [1 + 0.5j, -1 + 0.5j]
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

    def _obstacle(self, cut: Overfull) -> str:
        """Name cells of one colour that have too few neighbours, as in Hall's theorem."""
        colours = ("up", "down") if self._triangular else ("black", "white")
        sides = sorted([(cut.starved, False), (cut.crowded, True)], key=lambda side: len(side[0]))
        if not len(sides[0][0]):
            part = sides[1][0]
            white = self._is_white(part).sum()
            where = (
                "it" if len(part) == self.mask.sum() else f"the part with the cell {self._names(part[:1])}"
            )
            return f"{where} has {len(part) - white:,} {colours[0]} and {white:,} {colours[1]} cells"
        part, white = sides[0]
        own, other = self._pairs[:, :: -1 if white else 1].T
        enclosed = np.setdiff1d(part[self._is_white(part) == white], own[~np.isin(other, part)])
        partners = np.unique(other[np.isin(own, enclosed)])
        return (
            f"{len(enclosed):,} {colours[white]} cells, {self._names(enclosed)}, "
            f"have only {len(partners):,} to pair with: {self._names(partners)}"
        )

    def _is_white(self, cells: Ints) -> regions.Mask:
        return np.add(*np.divmod(cells, self._cells.cols)) % 2 == 1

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
    _triangular = False
    _tile = "domino"

    @classmethod
    def rectangle(cls, rows: int, cols: int) -> Self:
        """The tilings of `rows` x `cols` squares."""
        return cls(regions.rectangle(rows, cols))

    @classmethod
    def aztec_diamond(cls, order: int) -> Self:
        """The tilings of the Aztec diamond, whose longest rows have 2 * `order` squares."""
        return cls(regions.aztec_diamond(order))


@dataclass(frozen=True, eq=False)
class LozengeTilings(Tilings):
    """The lozenge tilings of the True triangles of a matrix, where (r, c) points up if r + c is even.

    The tip of the up triangle at (r, c) has its height at (r, (c + 1) // 2).

    >>> model = LozengeTilings.hexagon(1, 1, 1)
    >>> model.decode(model.system.bottom)
    (((0, 0), (0, 1)), ((0, 2), (1, 2)), ((1, 0), (1, 1)))
    """

    mask: regions.Mask
    _triangular = True
    _tile = "lozenge"

    @classmethod
    def hexagon(cls, a: int, b: int, c: int) -> Self:
        """The tilings of the hexagon with sides a, b, c, a, b, c, clockwise from the top."""
        return cls(regions.hexagon(a, b, c))
