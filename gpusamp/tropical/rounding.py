"""Rounding costs so that explanations of equal probability have exactly equal costs.

Floating-point sums depend on their order, so explanations are compared on multiples of `RESOLUTION`, whose
sums are exact. Rounding each logarithm by itself would still break ties such as 0.04 * 0.92 = 0.08 * 0.46.
So a simple probability is factored into primes, and only the logarithms of the primes are rounded.
"""

import functools
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from gpusamp.tropical.backend import Array

RESOLUTION = 2.0**-44
"""The step to which costs are rounded. Sums of its multiples are exact in float64 below `_EXACT_BELOW`."""

_EXACT_BELOW = 512
_SINGLE_RESOLUTION = 2.0**-18  # in float32, where sums of its multiples are exact below 64
_DIGITS = 8  # significant digits of a short decimal
_LARGEST_TERM = 10**4  # numerator or denominator of a simple fraction
_MOST_FACTORED = 1000  # different costs in one model; each takes up to a millisecond
_MOST_PARTS = 2**15  # rounding 1/n to `RESOLUTION` changes it by less than one part in 10^9 up to this n


def on_grid(*tables: Array) -> list[Array]:
    """The costs, rounded to multiples of `RESOLUTION`; or of a finer step, if all of them are below 1."""
    xp, dtype = tables[0].__array_namespace__(), tables[0].dtype
    resolution = _SINGLE_RESOLUTION if dtype == np.float32 else RESOLUTION
    largest = xp.stack([abs(table).max(initial=0.0, where=table < math.inf) for table in tables]).max()
    largest = xp.clip(largest, np.finfo(dtype).smallest_normal / resolution, 0.5)
    step = resolution * (largest / xp.frexp(largest)[0])  # the quotient is the next power of two
    if dtype == np.float32:  # in which a large cost would overflow; it is a multiple of the step already
        return [xp.where(abs(table) < _EXACT_BELOW, xp.rint(table / step) * step, table) for table in tables]
    return [xp.rint(table / step) * step for table in tables]


@functools.lru_cache(maxsize=4 * _MOST_FACTORED)
def factored_cost(cost: float) -> float | None:
    """If `cost` is -log of a short decimal or a simple fraction, that cost from rounded logarithms of primes.

    A cost that is itself a short decimal stands for no logarithm.

    >>> a, b, c, d = (factored_cost(-math.log(p)) for p in (0.04, 0.92, 0.08, 0.46))
    >>> a + b == c + d, factored_cost(0.1), factored_cost(math.pi)
    (True, None, None)
    """
    if not abs(cost) < _EXACT_BELOW or _is_short(cost):
        return None
    weight = math.exp(-cost)
    candidates = [Fraction(f"{weight:.{_DIGITS}g}")]
    if 0 < (fraction := Fraction(weight).limit_denominator(_LARGEST_TERM)).numerator <= _LARGEST_TERM:
        candidates.append(fraction)
    for simple in candidates:
        if simple != 1 and abs(cost + math.log(simple)) <= RESOLUTION / 4 + 2 * math.ulp(cost):
            return (_log_in_steps(simple.denominator) - _log_in_steps(simple.numerator)) * RESOLUTION
    return None


def factored(*tables: np.ndarray) -> list[np.ndarray]:
    """The tables of a model, with each `factored_cost` put in; or as they are, if they hold too many."""
    values = np.unique(np.concatenate([table.ravel() for table in tables]))
    if len(values) > _MOST_FACTORED:
        return list(tables)
    rounded = np.array([factored_cost(cost) or cost for cost in values.tolist()])
    return [rounded[np.searchsorted(values, table)] for table in tables]


def exact_costs(*tables: np.ndarray) -> list[np.ndarray]:
    """The tables of a model as arrays of fractions and inf. Short decimals are exact, and the rest rounded.

    >>> exact_costs(np.array([0.1, 3, math.inf]))[0].tolist()
    [Fraction(1, 10), Fraction(3, 1), inf]
    """

    def exact(cost: float, rounded: float) -> Fraction | float:
        return cost if cost == math.inf else Fraction(str(cost) if _is_short(cost) else rounded)

    pairs = zip(tables, on_grid(*factored(*tables)), strict=True)
    return [np.frompyfunc(exact, 2, 1)(table, rounded) for table, rounded in pairs]


def floats_with_equal_sums(costs: Sequence[Fraction | float]) -> list[float]:
    """The costs as floats. Fractions with a small common denominator n become multiples of one rounded 1/n.

    >>> a, b, c = floats_with_equal_sums([Fraction(1, 10), Fraction(2, 10), Fraction(3, 10)])
    >>> a + b == c
    True
    """

    def is_simple(cost: Fraction | float) -> bool:
        return isinstance(cost, Fraction) and cost.denominator <= _MOST_PARTS

    parts = math.lcm(*(Fraction(cost).denominator for cost in filter(is_simple, costs)))
    if parts > _MOST_PARTS:
        return [float(cost) for cost in costs]
    part = round(1 / parts / RESOLUTION) * RESOLUTION
    return [float(cost * parts) * part if is_simple(cost) else float(cost) for cost in costs]


def _is_short(value: float) -> bool:
    return float(f"{value:.{_DIGITS}g}") == value


def _log_in_steps(number: int) -> int:
    """log(number) / `RESOLUTION`, as the sum of the rounded values of its prime factors."""
    steps, factor = 0, 2
    while number > 1:
        if factor * factor > number:
            factor = number
        while number % factor == 0:
            steps += round(math.log(factor) / RESOLUTION)
            number //= factor
        factor += 1
    return steps
