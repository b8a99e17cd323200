"""Any model with an energy, by a table of its terms: heat-bath on integer levels, and the lattice walk.

Both read a site's law from its *ratios*: `ratio(j)` is the weight of level j + 1 over that of level j, given
the other sites. By convexity it falls as j rises, and rises with each neighbour. Each operation that
computes it is monotone in floating point too, and so is each that uses it. So the moves are exactly monotone.

With a uniform number u, heat-bath puts a site above level j if `u * above(j) > (1 - u) * below(j)`. These
are the weights of the levels above j and of the others, relative to j itself:

    above(j) = ratio(j) * (1 + above(j + 1)),      and 0 at the highest choice
    below(j) = 1 + below(j - 1) / ratio(j - 1),    and 1 at the lowest choice

The walk asks the same of just two levels: it crosses from j to j + 1 if `u * ratio(j) > 1 - u`, and from
j + 1 to j if not.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gpusamp.errors import InputError, TooLarge
from gpusamp.lattice.energy import Energy
from gpusamp.lattice.model import Model
from gpusamp.lattice.system import MAX_RANGE
from gpusamp.sampling.philox import Purpose
from gpusamp.sampling.plans.sites import Sites, two_valued
from gpusamp.sampling.plans.tables import TablePlan

UNIFORM_DIGITS = 52
"""u is the middle of one of 2^52 intervals, so that u and 1 - u are exact and positive."""
MAX_GAIN, GAIN_DIGITS = 64, 40
"""The logarithm of a ratio is clipped to 64 in size, and rounded to a multiple of 2^-40."""
FACTORS, FACTOR_BITS = 4, 12
"""Its exponential is the product of four table entries, one for each 12 of its bits."""
MAX_SLOPE = 2.0**32
"""Where steeper slopes cancel in a sum, what they leave has an error of more than about 10^-6."""
MAX_CHOICES = 2**18
"""The compiled engines bound their rounding errors for up to so many choices at one site."""
LANES = 8
"""Each table of slopes repeats its ends this often, so that a vector of them needs only its start clipped."""


@cache
def exponentials() -> NDArray[np.float64]:
    """(FACTORS, 2^FACTOR_BITS): the factors of `exp(n / 2^40 - 64)` for each digit of n, highest first.

    A step in n changes the product by 2^-40 of itself, which rounding errors of 2^-50 cannot reverse.
    """
    units = 2.0 ** (FACTOR_BITS * np.arange(FACTORS)[::-1] - GAIN_DIGITS)
    logs = np.outer(units, np.arange(2**FACTOR_BITS))
    logs[0] -= MAX_GAIN
    return np.exp(logs)


class Terms(NamedTuple):
    """What it costs to raise a free site from level j, as a sum of the `rows` from `start[site]` on.

    A row (neighbour, shift, first, last) costs `slopes[clip(j - g[neighbour] + shift, first, last)]`. The
    logarithm of `ratio(j)` is `log_weights[site]`, less each of these in turn.
    """

    start: NDArray[np.int64]
    rows: NDArray[np.int32]
    slopes: NDArray[np.float64]
    log_weights: NDArray[np.float64]
    exponentials: NDArray[np.float64]

    @staticmethod
    def of(energy: Energy, sites: Sites) -> Terms:
        # A pair is a term of its second site, and of its first with the potential mirrored.
        potentials = [*energy.potentials, *(potential.mirrored() for potential in energy.potentials)]
        kind = np.append(energy.kinds, energy.kinds + len(energy.potentials))
        u, v = np.concatenate([energy.pairs, energy.pairs[:, ::-1]]).T
        free, bottom = sites.free, sites.bottom.ravel().astype(np.int64)
        owner, neighbour = free.site_of[v], free.site_of[u]

        slopes = [np.pad(potential.slopes, LANES, "edge") for potential in potentials]
        ends = np.cumsum([0, *map(len, slopes)])
        first, last = ends[kind] + LANES, ends[kind + 1] - LANES - 1
        shift = first + bottom[v] - bottom[u] - np.array([potential.first for potential in potentials])[kind]
        rows = np.column_stack([neighbour, np.clip(shift, first - MAX_RANGE, last + MAX_RANGE), first, last])
        kept = np.flatnonzero((owner < free.size) & (owner != neighbour))
        kept = kept[np.argsort(owner[kept], kind="stable")]
        return Terms(
            np.searchsorted(owner[kept], np.arange(free.size + 1)),
            rows[kept].astype(np.int32),
            np.concatenate(slopes),
            np.zeros(free.size) if sites.log_weights is None else sites.log_weights,
            exponentials(),
        )


@dataclass(frozen=True, eq=False)
class TermPlan(TablePlan):
    """What the plans on a table of terms share. Words 0 and 1 of a block make the uniform number u."""

    terms: Terms

    @classmethod
    def make(cls, model: Model, dynamics: str) -> Self:
        energy = model.energy
        assert energy is not None
        if (steepest := max(abs(potential.slopes).min() for potential in energy.potentials)) > MAX_SLOPE:
            raise InputError(
                f"each step changes the energy by {steepest:.3g} or more, and above {MAX_SLOPE:.3g} rounding "
                "would decide between opposed neighbours. For zero temperature, a beta of 1000 is enough"
            )
        sites = Sites.of(model, energy.pairs)
        return cls(sites, Terms.of(energy, sites))

    def pack(self, heights: NDArray | None) -> NDArray:
        """The (free sites + 1, chain) levels, flat, and padded to whole blocks of four words."""
        words = super().pack(heights)
        return np.pad(words, (0, -len(words) % 4))


class EnergyPlan(TermPlan):
    """Heat-bath: each site takes the u-quantile of its law given the others."""

    name = "energies"
    purpose = Purpose.ENERGIES

    @classmethod
    def obstacle(cls, model: Model, dynamics: str) -> str | None:
        if not model.interacts:
            return "it is for models with an energy"
        if dynamics == "walk":
            return "it moves many sites at once"
        if dynamics == "layers" and not two_valued(model):
            return "an energy ties the layers of neighbours together, so it redraws whole heights"
        return None

    @classmethod
    def make(cls, model: Model, dynamics: str) -> Self:
        plan = super().make(model, dynamics)
        if (widest := plan.sites.free.most_choices) > MAX_CHOICES:
            raise TooLarge(
                f"a site can have {widest:,} choices, and heat-bath with an energy takes {MAX_CHOICES:,}; "
                "narrow the bounds, or limit the differences"
            )
        return plan


class EnergyWalkPlan(TermPlan):
    """The lattice walk: each step offers one free site a move by 1. Word 2 of a block picks the site."""

    name = "energy-walk"
    purpose = Purpose.ENERGY_WALK

    @classmethod
    def obstacle(cls, model: Model, dynamics: str) -> str | None:
        if not model.interacts:
            return "it is for models with an energy"
        return None if dynamics == "walk" else "it moves one random site at a time"

    @property
    def ticks(self) -> int:
        return max(self.size, 1)
