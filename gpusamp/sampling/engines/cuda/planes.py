"""k-heights as bit planes on a GPU. `planes.cu` describes the layout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.devices import check_memory
from gpusamp.errors import TooLarge
from gpusamp.sampling.engines.cuda.base import DeviceKernel
from gpusamp.sampling.engines.cuda.modules import Module
from gpusamp.sampling.plans.planes import BAND, Axis, PlanePlan

WARP = 32
UNROLLED_PLANES = 4
"""Up to this k, `planes.cu` unrolls its loops over the planes."""
LAYERS_THREADS, HEAT_BATH_THREADS, LOOPED_THREADS = 1024, 768, 512
"""The largest blocks that leave each thread enough registers: for the two unrolled rules, and the rest."""
MAX_WORDS = 2**32
"""Offsets within one sample's state have 32 bits."""


class PlaneKernel(DeviceKernel):
    plan: PlanePlan
    one_item_each = True  # a thread keeps its tile's neighbours and dice in registers

    def prepare(self) -> None:
        plan = self.plan
        rule, threads = ("Layers", LAYERS_THREADS) if plan.layers else ("HeatBath", HEAT_BATH_THREADS)
        threads = threads if plan.k <= UNROLLED_PLANES else LOOPED_THREADS
        self.module = Module(("dice.cuh", "planes.cu"), rule, threads, plan.k)
        self.phases, self.items = plan.phases, plan.rows.count * plan.cols.count
        self.tiles = (self.items // WARP + 1) * WARP  # with the one that stands for the outside
        if self.tiles * 2 * plan.k * BAND > MAX_WORDS:
            raise TooLarge("the chains of one sample may take at most 16 GiB on a GPU; take it in windows")
        check_memory("packing the chains on the host", 3 * plan.group_bytes, "take the sample in windows")
        self.row_at = self.upload(plan.rows.position(plan.rows.cells).astype(np.int32))
        self.tables = self.struct(
            bands=self.upload(_segments(plan.rows)),
            words=self.upload(_segments(plan.cols)),
            quads=np.uint64(plan.quads),
            band_count=plan.rows.count,
            word_count=plan.cols.count,
        )

    def pack(self, heights: NDArray | None) -> NDArray:
        words = self.plan.pack(heights)
        tiles = np.empty((2, self.plan.k, self.tiles, BAND), np.uint32)
        tiles[:] = words[:, :, -1:, -1:]
        tiles[:, :, : self.items] = words[:, :, :-1, :-1].reshape(2, self.plan.k, self.items, BAND)
        return tiles.reshape(2 * self.plan.k, self.tiles // WARP, WARP, BAND).transpose(1, 0, 3, 2).ravel()

    def heights(self, state: Any, chain: int, picks: NDArray[np.int64]) -> Any:
        out = self.xp.empty((len(picks), *self.plan.shape), np.int8)
        self.write(state, chain, picks, out, self.xp.asarray(np.arange(len(picks))))
        return out

    def write(self, state: Any, chain: int, picks: NDArray[np.int64], out: Any, rows: Any) -> None:
        source = self.tables, state, np.uint64(state.shape[1]), np.int32(chain), self.xp.asarray(picks)
        lines = len(picks) * out.shape[1]
        target = self.row_at, *map(np.int32, self.plan.shape), out, rows, np.uint64(lines)
        self.launch("unpack_planes", WARP * lines, *source, *target)


def _segments(axis: Axis) -> NDArray[np.int32]:
    """The array of `struct Segment` for an axis."""
    fields = axis.segments, axis.sizes, axis.seam_bits, axis.before, axis.after
    return np.column_stack(fields).astype(np.int32)
