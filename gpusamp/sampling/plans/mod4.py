"""Heat-bath on heights mod 4: two bits for a site, however wide its range."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gpusamp.lattice.model import Model
from gpusamp.sampling.philox import Purpose
from gpusamp.sampling.plans.planes import MAX_TILED_K
from gpusamp.sampling.plans.stencil import StencilPlan, layout_obstacle
from gpusamp.sampling.plans.tables import NO_ENERGY

MIN_SITES = 160
"""With fewer free sites, most bits of the strings are idle, and the integer kernel is faster."""
MAX_SITES = 2**18
"""A larger grid stays on bit planes if it fits them, since those need no tables."""


class Mod4Plan(StencilPlan):
    """Uniform heat-bath where every edge allows two or three differences, as for Lipschitz functions.

    A chain has two sets of the strings of `StencilPlan`: the low and the high bits of `g % 4`. An edge's
    *excess*, `g[v] - g[neighbour] - least`, is 0, 1 or 2, so the residues give it. A site can fall by the
    least excess of its edges, and rise likewise. Every site has a path of edges to the ground, so two states
    with the same residues are equal.

    A site has at most three choices, and takes `low + die * (high - low + 1) // 6`. The dice are those of the
    bit planes: a *coin* picks the highest or the lowest choice, unless there are three and the bit *middle*
    is set, which it is with probability 1/3.
    """

    name = "mod4"
    purpose = Purpose.MOD4
    planes = 2
    relative_sweeps = 0.6

    @classmethod
    def obstacle(cls, model: Model, dynamics: str) -> str | None:
        if dynamics != "heat-bath":
            return "it runs only heat-bath"
        if model.interacts:
            return NO_ENERGY
        if model.log_weights is not None:
            return "it has no weighted dice"
        free = model.system.reduction
        if (free.most - free.least > 2).any():
            return "it needs steps of at most 1, and no floor or ceiling that binds over a wider range"
        return layout_obstacle(model)

    @classmethod
    def beats_integers(cls, model: Model, dynamics: str) -> bool:
        """Whether this kernel applies, and is faster than the one on integers."""
        return not cls.obstacle(model, dynamics) and model.system.reduction.size >= MIN_SITES

    @classmethod
    def beats_planes(cls, model: Model, dynamics: str) -> bool:
        """Whether it is also faster than bit planes. The cheap tests come first, and need no tables."""
        if not (stencil := model.stencil) or stencil.rim is None or math.prod(stencil.shape) > MAX_SITES:
            return False
        planes = stencil.span[1] - stencil.span[0]
        may_not_bind = min(stencil.shape) <= planes + 2
        return planes > MAX_TILED_K and may_not_bind and cls.beats_integers(model, dynamics)

    @cached_property
    def masks(self) -> NDArray[np.uint32]:
        """(direction, 4, words of all strings) for the edges in each direction.

        The rows say where one exists, where it allows only two differences, and the two bits of `least % 4`.
        """
        free = self.sites.free
        return self.edge_masks(True, free.most - free.least == 1, free.least & 1, free.least & 2)
