"""Parity bits on a stencil on a GPU: a thread moves 128 sites of one sample."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.sampling.engines.cuda.grid import GridKernel
from gpusamp.sampling.engines.cuda.modules import Module
from gpusamp.sampling.engines.cuda.parity import ParityKernel
from gpusamp.sampling.engines.cuda.tiles import Cells, Side, Tiling
from gpusamp.sampling.philox import BLOCK_BITS
from gpusamp.sampling.plans import StencilPlan

FILES = "tables.cuh", "parity.cu", "strings.cuh"


class StencilKernel(GridKernel, ParityKernel):
    """A tile is a stretch of every string, and so a strip of whole rows of sites."""

    plan: StencilPlan
    module = Module((*FILES, "stencil.cu"), "OnStrings<Stencil>", has_tiles=True)

    def prepare(self) -> None:
        plan = self.plan
        self.phases, self.items, self.words = plan.colours, plan.length // 4, plan.words
        reach = plan.colours * max(int(abs(plan.steps).max()), 1)
        rows = Side(np.full(self.items, BLOCK_BITS * plan.colours), reach)
        self.cells = Cells(rows, Side(np.ones(1, np.int64)), 2 * plan.planes * plan.colours * 4)
        self.masks, self.digits = self.upload(plan.masks), self.upload(plan.digits)
        self.tables = self._strings(self.items)

    def tile_words(self, rows: Any, cols: Any) -> Any:
        return self.plan.words_with(self.plan.margin + 4 * rows)

    def tile_tables(self, tiling: Tiling) -> NDArray:
        return self._strings(tiling.rows)

    def _strings(self, cells: int) -> NDArray:
        """The `struct Strings` for strings of so many cells."""
        plan, stride = self.plan, self.plan.margin + 4 * cells
        return self.struct(
            shifts=self.upload(plan.shifts_with(stride)),
            masks=self.masks,
            digits=self.digits,
            places=plan.places,
            colours=plan.colours,
            planes=plan.planes,
            directions=len(plan.steps),
            weighted=plan.weighted,
            margin=plan.margin,
            stride=stride,
            upper=plan.words_with(stride) // 2,
        )
