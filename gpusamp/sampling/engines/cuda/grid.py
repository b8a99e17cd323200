"""What the GPU kernels on an array of sites share: launching their sweeps in tiles."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.sampling.engines.cuda.base import DIFFER_WORDS, DeviceKernel
from gpusamp.sampling.engines.cuda.modules import load
from gpusamp.sampling.engines.cuda.tiles import Cells, Tiling
from gpusamp.sampling.philox import time_of
from gpusamp.sampling.plans import Plan

if TYPE_CHECKING:
    from gpusamp.sampling.engines.cuda import CudaEngine

SLICE_LAUNCHES = 4
"""A slice of time is at least this many launches of tiles, among which it shares its wait for the device."""


class GridKernel(DeviceKernel):
    """A group is one sample. Each subclass describes its `cells`, and how a tile is laid out."""

    cells: Cells

    def __init__(self, plan: Plan, engine: CudaEngine) -> None:
        super().__init__(plan, engine)
        self.whole = self.cells.rows.whole + self.cells.cols.whole
        self._tilings: dict[int, Tiling | None] = {}
        self._tiles: dict[Tiling, tuple[Any, Any, NDArray]] = {}

    @abstractmethod
    def tile_words(self, rows: Any, cols: Any) -> Any:
        """The words of a tile with so many rows and columns of cells, which may be arrays."""

    def tile_tables(self, tiling: Tiling) -> NDArray:
        """`tables`, with the strides of a tile in place of those of the sample."""
        return self.tables

    def tiling(self, groups: int) -> Tiling | None:
        """The tiles for this many samples, or None if they are faster uncut."""
        if groups not in self._tilings:
            multiprocessors = self.gpu.multiprocessors
            uncut = self.cells.cost_uncut(groups, multiprocessors, 0 if self.is_resident else self.phases)
            self._tilings[groups] = self.cells.best_tiling(groups, multiprocessors, self.fits, uncut)
        return self._tilings[groups]

    def fits(self, rows: Any, cols: Any) -> Any:
        """Whether one block can run a tile with so many rows and columns of cells, which may be arrays."""
        return self.block_holds(self.tile_words(rows, cols), rows * cols)

    def start(self, groups: int, heights: NDArray | None) -> Any:
        tiling = self.tiling(groups)
        self.shortest_slice = SLICE_LAUNCHES * tiling.sweeps if tiling else 1
        return super().start(groups, heights)

    def run(self, batch: NDArray, groups: int, horizon: int, sweeps: int, until_met: bool) -> None:
        """The launches go to and fro between the state and a second buffer, so there is an even number."""
        if not (tiling := self.tiling(groups)):
            return super().run(batch, groups, horizon, sweeps, until_met)
        if tiling not in self._tiles:
            rows, cols = map(self.upload, self.cells.spans(tiling))
            self._tiles[tiling] = rows, cols, self.tile_tables(tiling)
        rows, cols, tables = self._tiles[tiling]
        words, cells = self.tile_words(tiling.rows, tiling.cols), tiling.rows * tiling.cols
        rounds = -(-cells // self.module.max_threads)
        shape = (groups * len(rows) * len(cols),), (-(-cells // rounds),)
        spare = self.xp.empty((groups, self.words), np.uint32)
        launch = self.struct(
            source=batch["state"][0],
            target=spare,
            rows=rows,
            cols=cols,
            time=np.uint64(0),
            row_count=len(rows),
            col_count=len(cols),
            words=words,
            number=0,
            sweeps=0,
            watched=np.uint32(0),
        )
        count = 2 * -(-sweeps // (2 * tiling.sweeps))
        lengths = [(sweeps + i) // count for i in reversed(range(count))]
        tiled, buffers = load(self.gpu, self.module, "tiled"), launch[["source", "target"]].item()
        for number, length in enumerate(lengths):
            launch["source"], launch["target"] = buffers[number % 2], buffers[1 - number % 2]
            launch["time"], launch["number"] = time_of(self.plan.purpose, horizon), number
            launch["sweeps"] = length
            launch["watched"] = 1 << lengths[number - 2] - 1 if until_met and number >= 2 else 0
            tiled(*shape, (batch, tables, self.tables, launch), shared_mem=4 * (words + DIFFER_WORDS))
            horizon -= length
        return None
