"""How far one cost can move before the Viterbi path changes."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from gpusamp.errors import InputError
from gpusamp.tropical.hmm import HMM
from gpusamp.tropical.polytopes.family import Group
from gpusamp.tropical.polytopes.polygons import height
from gpusamp.tropical.polytopes.slices import Plane, Slice

if TYPE_CHECKING:
    from gpusamp.io.output import PathLike


@dataclass(frozen=True, eq=False)
class Robustness:
    """`path` (n,) is a best one exactly while `low <= cost of the parameter <= high`; the model has `cost`.

    The ends are fractions, or infinite. `below` and `above` are the paths that take over just past them,
    and None at an infinite end. `states` has the names of the states, which the paths give by number.
    """

    parameter: str
    cost: Fraction | float
    low: Fraction | float
    high: Fraction | float
    path: np.ndarray
    below: np.ndarray | None
    above: np.ndarray | None
    states: tuple[str, ...]

    @property
    def weights(self) -> tuple[float, float]:
        """The same interval for the weight exp(-cost), which is a probability if the model has those."""
        with np.errstate(over="ignore"):
            return float(np.exp(-float(self.high))), float(np.exp(-float(self.low)))

    def save(self, path: "PathLike", *, overwrite: bool = False) -> None:
        """Write the interval and its paths as JSON. Unless `overwrite`, an existing file is refused."""
        from gpusamp.io.parametric import robustness_document, write_json

        write_json(robustness_document(self.states, [self]), path, overwrite=overwrite)


def robustness(hmm: HMM, obs: Any, parameter: Group, *, backend: str = "auto") -> Robustness:
    """The exact interval of one cost over which the Viterbi path of `obs` stays the best.

    `parameter` is named as in `HMMFamily`; several in a tuple move as one. All other costs stay as they are,
    so no row is rescaled to sum to 1. `backend` decodes the model itself.

    >>> hmm = HMM.from_costs([[0, 3], [3, 0]], [[0, 2], [2, 0]])
    >>> result = robustness(hmm, "000011110", ("s01", "s10"))
    >>> result.path.tolist(), float(result.low), float(result.high)
    ([0, 0, 0, 0, 1, 1, 1, 1, 1], 2.0, 6.0)
    >>> result.below.tolist(), result.above.tolist()
    ([0, 0, 0, 0, 1, 1, 1, 1, 0], [0, 0, 0, 0, 0, 0, 0, 0, 0])
    """
    line = Slice.through(hmm, obs, [parameter])
    if hmm.viterbi(obs, backend=backend).cost == math.inf:
        raise InputError("the sequence is impossible in this model, so it has no Viterbi path")
    (cost,) = line.here
    path, plane = (
        line.best(line.functional([cost])) if isinstance(cost, Fraction) else line.best([1, 0], [0, 1])
    )
    (low, below), (high, above) = _end(line, plane, -1), _end(line, plane, 1)
    return Robustness(line.names[0], cost, low, high, path, below, above, hmm.states)


def _end(line: Slice, own: Plane, side: int) -> tuple[Fraction | float, np.ndarray | None]:
    """Where `own` leaves the lower envelope on this side, and the path that follows it.

    This is Newton's method on the envelope: go to where the best rival so far crosses, and decode there.
    """
    outwards = [side, 0]
    rival = line.best(outwards)[1]
    if rival[0] == own[0]:
        return side * math.inf, None
    while True:
        crossing = Fraction(rival[1] - own[1], (own[0] - rival[0]) * line.denominator)
        functional = line.functional([crossing])
        path, rival = line.best(functional, then=outwards)
        if height(rival, functional) == height(own, functional):
            return crossing, path
