"""One long sequence under an HMM in which only one or two costs vary.

The cost of a path is then a plane over those costs, and the best cost is the lower envelope of the planes.
One exact run of Viterbi's algorithm finds the plane that is lowest at a point, so no polytope is needed.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from gpusamp.devices import check_memory
from gpusamp.errors import InputError
from gpusamp.tropical.hmm import HMM
from gpusamp.tropical.polytopes.families import HMMFamily
from gpusamp.tropical.polytopes.family import Group
from gpusamp.tropical.polytopes.integers import over_one_denominator
from gpusamp.tropical.rounding import exact_costs

Plane: TypeAlias = tuple[int, ...]
"""How often a path uses each varying cost, and then the rest of its cost times the `denominator`."""


@dataclass(frozen=True, eq=False)
class Slice:
    """`points` has the plane of each entry, in the order of `wide_viterbi`, unless it is not `possible`.

    `here` holds the model's own values of the varying costs.
    """

    names: tuple[str, ...]
    here: tuple[Fraction | float, ...]
    points: np.ndarray
    possible: np.ndarray
    denominator: int
    states: int
    codes: np.ndarray

    @staticmethod
    def through(hmm: HMM, obs: Any, groups: Sequence[Group]) -> "Slice":
        """The slice on which each of `groups` is one varying cost."""
        entries = HMMFamily.around(hmm, *groups).entries
        named = [[group] if isinstance(group, str) else list(group) for group in groups]
        codes, k, m = hmm.alphabet.encode(obs), len(hmm.states), len(hmm.symbols)
        if codes.ndim != 1 or not len(codes):
            raise InputError(f"obs must be one sequence of symbols, not of shape {codes.shape}")
        check_memory("the traceback", len(codes) * (2 * k + 32), "give a part of the sequence")

        initial, transition, emission = exact_costs(
            hmm.initial_costs, hmm.transition_costs, hmm.emission_table
        )
        costs = np.concatenate([transition.ravel(), initial, emission.T.ravel()])
        rows = np.r_[: k * k, k * (k + 1) + np.arange(m * k).reshape(m, k).T.ravel(), k * k : k * (k + 1)]
        varies = np.zeros((len(costs), len(named)), bool)
        for column, names in enumerate(named):
            varies[rows[[entries.index(name) for name in names]], column] = True
            if len(set(costs[varies[:, column]])) != 1:
                raise InputError(f"{' and '.join(names)} differ in this model, so they cannot move as one")
        fixed = ~varies.any(axis=1)
        _check_ambiguity(hmm, codes, varies[k * (k + 1) :][: m * k].reshape(m, -1))

        rest, denominator = over_one_denominator(
            map(Fraction, np.where(fixed & (costs < math.inf), costs, 0))
        )
        return Slice(
            names=tuple("=".join(names) for names in named),
            here=tuple(costs[column][0] for column in varies.T),
            points=np.column_stack([varies.astype(int).astype(object), np.array(rest, object)]),
            possible=~fixed | (costs < math.inf),
            denominator=denominator,
            states=k,
            codes=np.where(codes < 0, emission.shape[1] - 1, codes).astype(
                np.int16 if m < 2**14 else np.int32
            ),
        )

    def functional(self, costs: Sequence[Fraction]) -> list[int]:
        """Integers whose product with a plane is in proportion to its value at these costs."""
        return over_one_denominator([*costs, Fraction(1, self.denominator)])[0]

    def best(self, functional: Sequence[int], then: Sequence[int] | None = None) -> tuple[np.ndarray, Plane]:
        """The path, and its plane, that is least under `functional`; and among those, under `then`."""
        from gpusamp.tropical.polytopes.wide_viterbi import LIMB, decode

        terms = 2 * len(self.codes)  # on every path, so adding a number to all costs changes nothing
        costs = self.points @ np.array(functional, object)
        if then is not None:
            lesser = self.points @ np.array(then, object)
            costs = costs * (terms * (lesser.max() - lesser.min()) + 1) + lesser
        costs -= costs.min()
        costs[~self.possible] = terms * costs.max() + 1
        shifts = range(0, (terms * costs.max()).bit_length() + 1, LIMB)
        limbs = np.column_stack([(costs >> shift) % 2**LIMB for shift in shifts]).astype(np.int64)
        back, uses = np.empty((len(self.codes), self.states), np.int16), np.zeros(len(limbs), np.int64)
        path = decode(limbs, self.states, self.codes, back, uses)
        if uses[~self.possible].any():
            raise InputError("the sequence is impossible in this model, whatever the varying costs")
        return path, tuple(uses.astype(object) @ self.points)


def _check_ambiguity(hmm: HMM, codes: np.ndarray, varies: np.ndarray) -> None:
    """An IUPAC letter costs -log of a sum of weights, which is not linear. `varies` has a row per symbol."""
    involved = hmm.alphabet.extend(np.where(varies.any(axis=1), 0.0, math.inf)) < math.inf
    involved[: len(hmm.symbols)] = involved[-1] = False
    if (found := involved[codes]).any():
        raise InputError(
            f"the ambiguous symbol at position {found.argmax() + 1:,} has a cost that is not linear in the "
            "varying emission; choose one symbol there, or mark it as missing"
        )
