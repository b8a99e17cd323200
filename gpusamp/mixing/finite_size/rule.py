"""A translation-invariant model and its dynamics, apart from the size of any one torus."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gpusamp.errors import InputError, check_choice
from gpusamp.geometry.meshes import Mesh
from gpusamp.lattice.grid import OFFSETS, Offsets, torus
from gpusamp.lattice.model import Model, check_model
from gpusamp.lattice.stencil import Stencil
from gpusamp.lattice.window import Window
from gpusamp.sampling.plans import Plan, PlanePlan, SublatticePlan
from gpusamp.sampling.plans.sublattices import PHASES, STRIPE

DYNAMICS = ("layers", "heat-bath")
TORUS_SIDE = 2**16
"""Windows take their random bits from a torus of this side. Stored certificates depend on it."""
WINDOW_STEP = STRIPE
"""A window whose side is a multiple of this is covered exactly by either kernel."""
SUBLATTICES = PHASES[:4]
"""The parities (row, column), in the order in which they move on a torus with even sides."""


@dataclass(frozen=True)
class Rule:
    """Levels 0..k on a `lattice`, with neighbours at most 1 apart, moved by `dynamics`.

    `coupling` is the energy of an unequal edge, and a site that rises gains `log_q`. With a `log_fugacity`
    the levels are those of the hard-core model, as in a `Stencil`.
    """

    lattice: str
    k: int
    coupling: float
    log_q: float
    log_fugacity: float | None
    dynamics: str

    @classmethod
    def of(cls, model: Model, dynamics: str = "layers") -> Rule:
        """The rule of a model on a torus. Any model that the test does not cover is refused.

        >>> import gpusamp as gs
        >>> print(Rule.of(gs.Ising(gs.honeycomb_torus(8, 8), beta=0.3)))
        Ising spins on the honeycomb lattice, beta 0.3
        """
        check_model(model)
        check_choice("the dynamics of the finite-size test", dynamics, DYNAMICS)
        if obstacle := _obstacle(model, dynamics):
            raise InputError(f"the finite-size test does not cover {model}: {obstacle}")
        stencil = model.stencil
        assert stencil
        k, coupling = stencil.span[1] - stencil.span[0], float(stencil.energy[1] - stencil.energy[0])
        fugacity = None if stencil.log_fugacity is None else float(np.max(stencil.log_fugacity))
        dynamics = "layers" if k == 1 or stencil.is_staggered else dynamics  # there the two are the same
        return cls(stencil.grid.lattice, k, coupling, float(np.max(stencil.log_q)), fugacity, dynamics)

    def __str__(self) -> str:
        where = f"the {self.lattice} lattice"
        if self.k == 1 and self.coupling:
            field = f", field {self.log_q / 2:g}" * bool(self.log_q)
            return f"Ising spins on {where}, beta {self.coupling / 2:g}{field}"
        weight = f", q={np.exp(self.log_q):g}" * bool(self.log_q)
        if self.log_fugacity is not None:
            return f"independent sets of {where}, fugacity {np.exp(self.log_fugacity):g}{weight}"
        energy = f", energy {self.coupling:g} for each unequal edge" * bool(self.coupling)
        return f"{self.k}-heights of {where}{energy}{weight}"

    @property
    def passes(self) -> int:
        """How often a sweep visits each site."""
        return min(self.k, 2) if self.dynamics == "layers" and self.log_fugacity is None else 1

    @property
    def commutes(self) -> bool:
        """Whether no move of a pass reads what another one writes, so that their order does not matter."""
        return self.dynamics == "layers" and not self.coupling and self.log_fugacity is None

    @property
    def needs_even_sides(self) -> bool:
        """Whether an odd torus does not exist, or has a seam along which the sweep has another law."""
        return not self.commutes or self.lattice == "honeycomb"

    @property
    def stages(self) -> list[Offsets]:
        """A sweep, as the sublattices that move together in each stage. The moves of a stage commute.

        >>> Rule("square", 1, 0.5, 0.0, None, "layers").stages
        [((0, 0), (1, 1)), ((0, 1), (1, 0))]
        """
        if self.commutes:
            return [SUBLATTICES] * self.passes
        stages: list[Offsets] = [()]
        for row, col in SUBLATTICES:
            beside = {((row + down) % 2, (col + right) % 2) for down, right in self.offsets(row, col)}
            if beside.intersection(stages[-1]):
                stages.append(())
            stages[-1] += ((row, col),)
        return stages * self.passes

    def offsets(self, row: int, col: int) -> Offsets:
        """The steps from a site to its neighbours."""
        return OFFSETS[self.lattice][(row + col) % 2]

    @property
    def rounding(self) -> float:
        """A bound on the chance that a rounded coin changes a move. Uniform models have exact coins.

        A threshold comes from a few operations in double precision on the log odds, whose size is at most
        `odds`, and is then rounded to 53 bits. A move of heat-bath may read two.
        """
        odds = abs(self.log_q) + abs(self.log_fugacity or 0) + len(self.offsets(0, 0)) * self.coupling
        return (1 + odds) * 2.0**-49 if odds else 0.0

    def plan(self, window: int) -> Plan:
        """The plan for a square `window`, outside which the two chains are pinned at the extremes."""
        sides = TORUS_SIDE, TORUS_SIDE
        grid = torus(*sides) if self.lattice == "square" else Mesh(self.lattice, *sides, periodic=True)
        span = (0, self.k) if self.log_fugacity is None else (-1, 1)
        stencil = Stencil(grid, (0, self.coupling), *span, log_q=self.log_q, log_fugacity=self.log_fugacity)
        layers = self.dynamics == "layers"
        whole: Plan
        if stencil.is_plain:
            whole = PlanePlan.of(grid, self.k, layers)
        else:
            whole = SublatticePlan.of(stencil, np.dtype(np.int8), layers)
        plan = whole.around(Window.whole((window, window)), 0)
        assert plan.shape == (window, window)
        return plan


def _obstacle(model: Model, dynamics: str) -> str | None:
    if not (stencil := model.stencil):
        return "it needs heights, spins or independent sets on a square, triangular or honeycomb torus"
    if not stencil.grid.periodic:
        return "a grid has a boundary, so it is not translation-invariant; take a torus"
    if stencil.is_pinned:
        return "it has fixed sites, so it is not translation-invariant"
    if any(np.ptp(logs) for logs in (stencil.log_q, stencil.log_fugacity) if logs is not None):
        return "its weights differ from site to site, so it is not translation-invariant"
    return SublatticePlan.obstacle(model, dynamics)
