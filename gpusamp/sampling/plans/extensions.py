"""The plan of the bounding chain, which draws linear extensions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.models.extensions import LinearExtensions
from gpusamp.sampling.philox import Purpose
from gpusamp.sampling.plans.base import Plan


@dataclass(frozen=True, eq=False)
class BoundingPlan(Plan):
    """The elements, numbered along one linear extension, and the `arcs` (a, b) of the order, with a < b."""

    model: LinearExtensions
    nodes: NDArray[np.int64]
    """For each element, its place among the nodes of the order."""
    arcs: NDArray[np.int64]

    name = "bounding"
    purpose = Purpose.EXTENSIONS
    places = 1

    @classmethod
    def obstacle(cls, model: Any, dynamics: str) -> str | None:
        """A fair coin redraws the order of two neighbours, so the one dynamics is heat-bath."""
        return None if dynamics == "heat-bath" else "linear extensions have only the dynamics heat-bath"

    @classmethod
    def make(cls, model: Any, dynamics: str) -> BoundingPlan:
        return cls(model, *model.numbered_upwards())

    @property
    def dtype(self) -> np.dtype:
        return self.model.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self.nodes.shape

    @property
    def group_bytes(self) -> int:
        return 4 * len(self.nodes)

    def first_horizon(self, patch_faces: int = 0) -> int:
        """About 0.4 n^2 (ln n + 2) sweeps: the gaps diffuse out at the rate (pi / 2n)^2, in any order.

        Samples depend on this number, so it is part of the random stream.
        """
        size = len(self.nodes)
        return 4 + 2 * size * size * (size.bit_length() * 7 + 16) // 49
