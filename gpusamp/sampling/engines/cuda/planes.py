"""k-heights as bit planes on a GPU. `planes.cu` describes the layout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.devices import check_memory
from gpusamp.errors import TooLarge
from gpusamp.sampling.engines.cuda.grid import GridKernel
from gpusamp.sampling.engines.cuda.modules import Module
from gpusamp.sampling.engines.cuda.tiles import Cells, Side
from gpusamp.sampling.plans.planes import BAND, Axis, PlanePlan

WARP = 32
UNROLLED_THREADS = {"Layers": (1024, 1024, 1024, 1024, 896), "HeatBath": (768,) * 5}
"""For each k at which `planes.cu` unrolls its loops, the largest block that leaves enough registers."""
LOOPED_THREADS = 512
"""The same for any larger k."""
MAX_WORDS = 2**32
"""Offsets within one sample's state have 32 bits."""


class PlaneKernel(GridKernel):
    plan: PlanePlan
    one_item_each = True  # a thread keeps its cell's neighbours and dice in registers

    def prepare(self) -> None:
        plan = self.plan
        rule = "Layers" if plan.layers else "HeatBath"
        threads = dict(enumerate(UNROLLED_THREADS[rule])).get(plan.k, LOOPED_THREADS)
        self.module = Module(("dice.cuh", "planes.cu"), rule, threads, plan.k, has_tiles=True)
        self.phases, self.items = plan.phases, plan.rows.count * plan.cols.count
        self.words = self.tile_words(plan.rows.count, plan.cols.count)
        if self.words > MAX_WORDS:
            raise TooLarge("the chains of one sample may take at most 16 GiB on a GPU; take it in windows")
        rows, cols = (Side(axis.sizes, plan.phases, axis.is_ring) for axis in (plan.rows, plan.cols))
        self.cells = Cells(rows, cols, 2 * plan.k * BAND)
        self.row_at = self.upload(plan.rows.position(plan.rows.cells).astype(np.int32))
        self.tables = self.struct(
            bands=self.upload(_segments(plan.rows)),
            words=self.upload(_segments(plan.cols)),
            quads=np.uint64(plan.quads),
            band_count=plan.rows.count,
            word_count=plan.cols.count,
        )

    def tile_words(self, rows: Any, cols: Any) -> Any:
        return _with_outside(rows * cols) * 2 * self.plan.k * BAND

    def fill_extremes(self, state: Any) -> None:
        size = _with_outside(self.items) * BAND
        sizes = np.uint64(len(state)), np.uint64(size)
        self.launch("extreme_planes", len(state) * size, self.tables, state, *sizes)

    def pack(self, heights: NDArray | None) -> NDArray:
        check_memory("packing the chains on the host", 3 * self.plan.group_bytes, "take a smaller model")
        words, k, count = self.plan.pack(heights), self.plan.k, _with_outside(self.items)
        cells = np.empty((2, k, count, BAND), np.uint32)
        cells[:] = words[:, :, -1:, -1:]
        cells[:, :, : self.items] = words[:, :, :-1, :-1].reshape(2, k, self.items, BAND)
        return cells.reshape(2 * k, count // WARP, WARP, BAND).transpose(1, 0, 3, 2).ravel()

    def heights(self, state: Any, chain: int, picks: NDArray[np.int64]) -> Any:
        out = self.xp.empty((len(picks), *self.plan.shape), np.int8)
        self.write(state, chain, picks, out, self.xp.asarray(np.arange(len(picks))))
        return out

    def write(self, state: Any, chain: int, picks: NDArray[np.int64], out: Any, rows: Any) -> None:
        source = self.tables, state, np.uint64(state.shape[1]), np.int32(chain), self.xp.asarray(picks)
        lines = len(picks) * out.shape[1]
        target = self.row_at, *map(np.int32, self.plan.shape), out, rows, np.uint64(lines)
        self.launch("unpack_planes", WARP * lines, *source, *target)


def _with_outside(cells: Any) -> Any:
    """So many cells and the one that stands for the outside, rounded up to whole warps."""
    return (cells // WARP + 1) * WARP


def _segments(axis: Axis) -> NDArray[np.int32]:
    """The array of `struct Segment` for an axis."""
    fields = axis.segments, axis.sizes, axis.seam_bits, axis.before, axis.after
    return np.column_stack(fields).astype(np.int32)
