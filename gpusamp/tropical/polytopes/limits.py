"""How much work is taken on. Each limit stands for minutes at most, and `effort` multiplies them all."""

import math
import numbers

from gpusamp.errors import InputError, TooLarge

HULL_STEPS = 5 * 10**11
"""Points squared times dimension squared, over all the hulls of a propagation."""

CONE_STEPS = 10**10
"""Comparisons of rays, in the search for one polytope's facets."""

WALK_STEPS = 2 * 10**11
"""Comparisons of rays, over all the normal cones of a Minkowski sum."""

POINTS = 10**6
"""Candidates for one hull."""

FACES = 5 * 10**6
"""Faces that an f-vector visits one by one."""

TERMS = 10**4
"""Terms of a polynomial that is written out."""

VARIABLES = 10**4
"""Hidden variables under one polytope."""

OBSERVATIONS = 2**16
"""Rows in the table of an inference function."""

VERTICES = 2 * 10**6
"""Vertices of a Minkowski sum, which are the inference functions."""

CHOICES = 2 * 10**9
"""Vertices of a Minkowski sum times its summands."""

REGIONS = 2 * 10**4
"""Regions in a map of two parameters."""

DECODING = 10**10
"""Regions in a map, times the length of the sequence, times the states squared."""

ALIGNMENT_CELLS = 10**12
"""Cells in the table of an alignment, times the cost vectors at which it is filled."""

GROWN = 2 * 10**5
"""Points of a hull that is grown from queries."""

WIDE_CELL = 2000
"""How many of those cells one on Python's integers counts for."""

WIDE = 200
"""How many steps on int64 one step on Python's integers counts for."""


def too_large(size: str) -> TooLarge:
    """The error for work past a limit. `size` says how large the work is."""
    return TooLarge(f"{size}; ask for less, or raise the limits with --effort (effort= in Python)")


def check_effort(effort: object) -> float:
    """`effort` as a positive float."""
    if not isinstance(effort, numbers.Real) or not 0 < float(effort) <= 1e6:
        raise InputError(f"effort must be a number above 0 and at most 1000000, not {effort!r}")
    return float(effort)


def check_size(size: int, limit: float, what: str) -> None:
    """Refuse a `size` past `limit`. `what` has a {} for it."""
    if size > limit:
        raise too_large(f"{what.replace('{}', format_count(size))}, and the limit is {int(limit):,}")


def check_variables(count: int, effort: float) -> None:
    """Refuse too many hidden variables. An `effort` below 1 does not lower this limit."""
    check_size(
        count, VARIABLES * max(effort, 1), "there are {} hidden variables (robustness takes any number)"
    )


def format_count(count: int) -> str:
    """A count for people, however large.

    >>> format_count(2**20), format_count(2**100)
    ('1,048,576', 'about 10^30')
    """
    return f"{count:,}" if count < 10**15 else f"about 10^{math.log10(count):.0f}"


def format_estimate(count: float) -> str:
    """A count that is only roughly known, to two digits.

    >>> format_estimate(148_226)
    '150,000'
    """
    return format_count(int(float(f"{count:.2g}"))).removeprefix("about ")
