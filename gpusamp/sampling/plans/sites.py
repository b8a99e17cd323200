"""The sites that a plan moves, and the conversion between their levels and a model's heights."""

from __future__ import annotations

from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.devices import check_memory
from gpusamp.lattice.model import Model
from gpusamp.lattice.system import HeightSystem

if TYPE_CHECKING:
    from gpusamp.lattice.reduction import Reduction

BYTES_PER_LAYER = 600
"""A bound on the memory of planning, for each layer and each constraint between two layers."""


@dataclass(frozen=True, eq=False)
class Sites:
    """The free sites of a model, each with the logarithm of its weight."""

    bottom: NDArray
    free: Reduction
    log_weights: NDArray[np.float64] | None

    @staticmethod
    def of(model: Model, pairs: NDArray[np.int64] | None = None) -> Sites:
        """The sites of `model`. Those of each of the `pairs` differ in colour."""
        free = model.system.reduction if pairs is None else model.system.reduce(pairs)
        logs = None if model.log_weights is None or not free.size else free.total(model.log_weights)
        return Sites(model.system.bottom.astype(model.dtype), free, logs)

    def levels(self, heights: NDArray) -> NDArray:
        """The level of each free site in one state of the model."""
        return (heights.astype(np.int64) - self.bottom).ravel()[self.free.representative]

    def heights(self, xp: ModuleType, levels: Any) -> Any:
        """The model's (samples, *shape) heights, from (samples, free sites + 1) levels on a device."""
        # The heights fit their type, so it does no harm if the levels wrap around in it.
        above = xp.take(levels.astype(self.bottom.dtype), xp.asarray(self.free.site_of), axis=1)
        return above.reshape(len(levels), *self.bottom.shape) + xp.asarray(self.bottom)


@dataclass(frozen=True, eq=False)
class Layers(Sites):
    """The bits [g[v] >= j] of the sites `whole`: Birkhoff's poset, of which a state is a downset.

    Those of free site `v` are `first[v] .. first[v+1]-1`, before `free` renumbers them.
    """

    whole: Sites
    first: NDArray[np.int64]

    @staticmethod
    def split(whole: Sites) -> Layers:
        free = whole.free
        # Along an edge, layer j of its owner needs layer j - most of its neighbour.
        needs = free.top[free.owner] - free.most
        needed = BYTES_PER_LAYER * int(needs.sum() + free.top.sum())
        check_memory("the layers", needed, "use the heat-bath dynamics")
        first = np.append(0, np.cumsum(free.top))
        edge, layer = _ranges(needs)
        stacked = np.flatnonzero(_ranges(free.top)[1])
        below = np.concatenate([first[free.neighbour[edge]] + layer, stacked - 1])
        above = np.concatenate([first[free.owner[edge]] + free.most[edge] + layer, stacked])
        order = np.column_stack([below, above, np.zeros_like(below)])
        bits = HeightSystem(0, np.ones(first[-1], int), order).reduction
        logs = None if whole.log_weights is None else bits.total(np.repeat(whole.log_weights, free.top))
        return Layers(whole.bottom, bits, logs, whole, first)

    def levels(self, heights: NDArray) -> NDArray:
        site, layer = _ranges(self.whole.free.top)
        return (self.whole.levels(heights)[site] > layer)[self.free.representative]

    def heights(self, xp: ModuleType, levels: Any) -> Any:
        ground = self.free.size
        bits = xp.take(levels, xp.asarray(np.append(ground, self.free.site_of)), axis=1)
        ends = xp.asarray(np.append(self.first, self.first[-1]))
        sums = xp.take(xp.cumsum(bits, axis=1, dtype=np.int32), ends, axis=1)
        return self.whole.heights(xp, sums[:, 1:] - sums[:, :-1])


def two_valued(model: Model) -> bool:
    """Whether every edge allows just two differences. Then a site has one layer that can move at a time."""
    if (stencil := model.stencil) and stencil.is_plain:  # the answer needs no tables, which may not fit
        return stencil.span[1] <= 1
    return model.system.reduction.two_valued


def _ranges(lengths: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """All pairs (i, j) with `j < lengths[i]`, in order."""
    index = np.repeat(np.arange(len(lengths)), lengths)
    return index, np.arange(len(index)) - (np.cumsum(lengths) - lengths)[index]
