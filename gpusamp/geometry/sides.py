"""The two sides of a bipartite graph."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpusamp.errors import InputError
from gpusamp.geometry.networks import Ints, components
from gpusamp.geometry.places import Place

STAND_IN = 4
"""Cutting a side of a grid or torus to this, or to one more if it is odd, changes no answer of `check`."""


@dataclass(frozen=True, eq=False)
class Sides:
    """The even and the odd sites of `place`. The first site of each component is even."""

    place: Place

    def check(self, why: str) -> None:
        """Refuse a place that is not bipartite, saying `why` it must be. This costs nothing on a grid."""
        small = self
        if grid := self.place.grid:
            graph: Any = grid
            rows, cols = (min(side, STAND_IN + side % 2) for side in grid.shape)
            small = Sides(Place.of(replace(graph, rows=rows, cols=cols)))
        if np.equal(*small._cover).any():
            raise InputError(f"{why}, and {self.place} has a cycle of odd length")

    @cached_property
    def odd(self) -> Ints:
        """1 at each odd site and 0 at each even one, in the shape of the place."""
        return np.greater(*self._cover).astype(np.int64).reshape(self.place.shape)

    def edges(self) -> Ints:
        """The pairs of neighbours, as rows (even site, odd site)."""
        edges = self.place.edges()
        return np.where(self.odd.ravel()[edges[:, :1]], edges[:, ::-1], edges)

    @property
    def _cover(self) -> Ints:
        """(2, sites): the components of the graph with two copies of each site, in which edges cross over."""
        (u, v), size = self.place.edges().T, int(np.prod(self.place.shape))
        return components(2 * size, np.append(u, v), np.append(v, u) + size).reshape(2, size)
