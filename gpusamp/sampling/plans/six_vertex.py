"""The six-vertex model on parity bits, where the diagonal neighbours of a site bias its coin."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gpusamp.lattice.model import Model
from gpusamp.models.six_vertex import SixVertex
from gpusamp.sampling.philox import Purpose
from gpusamp.sampling.plans.sites import Sites
from gpusamp.sampling.plans.stencil import StencilPlan, cells
from gpusamp.sampling.plans.tables import DIGITS, thresholds_of

SIDES = (-1, 0), (1, 0), (0, -1), (0, 1)
DIAGONAL, ANTIDIAGONAL = ((-1, -1), (1, 1)), ((-1, 1), (1, -1))
AROUND = np.array([*SIDES, *DIAGONAL, *ANTIDIAGONAL])
COLOURS = 4
"""Diagonal neighbours interact, so each 2x2 square needs four colours."""
MIN_ORDER = 6
"""For a smaller matrix, most bits of the strings are idle, and the table of energies is faster."""


@dataclass(frozen=True, eq=False)
class SixVertexPlan(StencilPlan):
    """Heat-bath for `SixVertex`, on the strings of `StencilPlan`.

    In terms of `SixVertex.ice`, a site has two choices if its four neighbours are level: 1 below them or 1
    above. Each diagonal neighbour is then at one of those two heights, and is *raised* if at the upper one.
    If m are raised on the diagonal and k on the antidiagonal, the odds of the upper choice are
    `(c / b) ** (2 * m - 2) * (c / a) ** (2 * k - 2)`. They grow with m and k, so the move is monotone.

    A gap follows each row of sites. It stays 0, like the margins and like the heights of the rim, so every
    site finds all eight neighbours in the strings.
    """

    model: SixVertex
    pitch: int

    name = "six-vertex"
    purpose = Purpose.SIX_VERTEX
    relative_sweeps = 0.7

    @classmethod
    def obstacle(cls, model: Model, dynamics: str) -> str | None:
        if dynamics == "walk":
            return "it moves many sites at once"
        if not isinstance(model, SixVertex) or model.n < 2:
            return "it is for the six-vertex model of order 2 or more, with no further weights"
        return None

    @classmethod
    def is_fastest(cls, model: Model, dynamics: str) -> bool:
        """Whether this kernel applies, and is faster than the one on a table of energies."""
        return isinstance(model, SixVertex) and model.n >= MIN_ORDER and not cls.obstacle(model, dynamics)

    @classmethod
    def make(cls, model: Model, dynamics: str) -> SixVertexPlan:
        assert isinstance(model, SixVertex)
        row, col = cells(model)
        pitch = model.n + (2 - model.n) % COLOURS  # then the site below is two colours on
        return cls(Sites.of(model), row * pitch + col, COLOURS, model, pitch)

    @cached_property
    def steps(self) -> NDArray[np.int64]:
        return AROUND @ [self.pitch, 1]

    @cached_property
    def masks(self) -> NDArray[np.uint32]:
        """(9, words of all strings): a row for each direction of `AROUND`, and one that marks the sites.

        The exclusive or of a site's bit, a neighbour's bit and the mask says whether a neighbour at the side
        is above the site in the ice, and whether a diagonal one differs from it.
        """
        ice, site = self.model.ice(0).ravel(), self.sites.free.representative
        rises = [ice[site + step] - ice[site] for step in AROUND @ [self.shape[1], 1]]
        sides, corners = rises[: len(SIDES)], rises[len(SIDES) :]
        return self.site_masks(*(rise > 0 for rise in sides), *(rise != 0 for rise in corners), True)

    @cached_property
    def biases(self) -> NDArray[np.uint64]:
        """(m, k): a site takes the upper choice if a random 53-bit number is at least this.

        Rounding never makes an entry greater than the one above it or to its left.
        """
        a, b, c = map(math.log, (self.model.a, self.model.b, self.model.c))
        powers = np.array([-2, 0, 2])
        thresholds = thresholds_of(np.add.outer(powers * (c - b), powers * (c - a)))
        return np.minimum.accumulate(np.minimum.accumulate(thresholds, axis=0), axis=1)

    @cached_property
    def digits(self) -> NDArray[np.uint32]:
        """(53, m, k): words of zeros or of ones, from which a few operations select a digit of `biases`.

        Digit d of `biases[m, k]` is the exclusive or of `digits[d, :m + 1, :k + 1]`.
        """
        changes = np.pad(self.biases, (1, 0))
        changes = changes[1:, 1:] ^ changes[:-1, 1:] ^ changes[1:, :-1] ^ changes[:-1, :-1]
        places = np.arange(DIGITS, dtype=np.uint64)[::-1, None, None]
        return -(changes >> places & 1).astype(np.uint32)
