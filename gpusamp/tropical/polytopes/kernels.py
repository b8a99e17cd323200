"""One step of the walk for a batch of vertices, in int32 arrays of fixed shape, on JAX or NumPy.

A vertex of the sum is a row of `choices`, which holds a vertex of each summand. Its normal cone is where
`rows[e] @ x >= 0` for each direction e in which one of those has an edge. `normal_cones` finds the rays and
facets of the cones by double description, as double_description.py does, but all in step.

A cone has a fixed number of slots for rays, and the batch is the last axis. Bit c of `tight[r]` says that
the ray in slot r lies on cut c. The bit `_FILLED` marks a slot that holds a ray; an empty one is all zeros.

The order of the cuts decides how many rays there are on the way. Each cone comes with a `hint`, a point in
or near it, and the next cut is the first wall met on the way from there to a ray. Such a wall is nearly
always a facet. Floats only choose that order: a cone is `finished` when, in integers, no ray violates any
of its rows. One that needs more slots, more cuts or larger numbers is left unfinished.
"""

import functools
import math
import operator
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpusamp.tropical.backend import Array, Backend
from gpusamp.tropical.minima import lesser

MOST_SLOTS = 32
MOST_DIRECTIONS = 2**14
_FILLED = np.int32(1 << 30)
_ROW_BITS = np.int32(MOST_DIRECTIONS - 1)
_LEAST_SLACK = np.float32(1e-5)  # added to the hint's distance from each wall, which may be 0


class Edges(NamedTuple):
    """The edges at each vertex of each summand, as arrays (vertices, most edges).

    An edge leads `lengths` steps along the direction in `headings`, to the vertex in `ends`. The upward ray
    has length -1, and a place with no edge has length 0; both end where they start.
    """

    headings: Array
    lengths: Array
    ends: Array


class Described(NamedTuple):
    """`rays` (batch, slots, dim), a mask of the slots that hold one, and the edges of the sum (batch, cuts).

    `lengths` is 0 where a cut is no facet. Only the cones that are `finished` (batch,) are right.
    """

    rays: Array
    is_ray: Array
    headings: Array
    lengths: Array
    finished: Array


class _Cones(NamedTuple):
    """`rays` (dim, slots, batch), `tight` (slots, batch), and the row of each cut (cuts, batch), or -1."""

    rays: Array
    tight: Array
    cuts: Array
    fitted: Array


def largest_entry(dim: int, largest_row: int) -> int:
    """The bound on the rays under which no step overflows: a new ray adds two (row @ ray) * ray."""
    return math.isqrt((2**31 - 1) // (2 * dim * largest_row))


def pick(backend: Backend, choices: Array, places: Array, others: Array | None) -> Array:
    """The rows `choices[places]`, with those of `others` where a place is -1."""
    picked = choices.take(places, axis=0, mode="clip")
    return picked if others is None else backend.xp.where(places[:, None] < 0, others, picked)


def cross(backend: Backend, edges: Edges, choices: Array, headings: Array) -> Array:
    """The choices (batch, summands) at the other end of the sum's edge along each of `headings` (batch,)."""
    is_taken = _at(edges.headings, choices) == headings[:, None, None]
    moves = is_taken * (_at(edges.ends, choices) - choices[:, :, None])
    return choices + moves.sum(axis=2, dtype=np.int32)


def normal_cones(
    backend: Backend,
    slots: int,
    cuts: int,
    bound: int,
    edges: Edges,
    rows: Array,
    choices: Array,
    hints: Array,
) -> Described:
    """The cones of `choices` (batch, summands), given `rows` (dim, directions) and `hints` (dim, batch).

    There may be 30 `cuts` at most, and `bound` is the `largest_entry`. No entry of a hint is beyond 1.
    """
    xp = backend.xp
    lengths = _total_lengths(backend, edges, choices, rows.shape[1])
    slack = abs(_products(hints, rows.astype(np.float32))) + _LEAST_SLACK
    nearness = xp.where(lengths != 0, 1 / slack, 0)

    def step(state: tuple[Array, _Cones, Array]) -> tuple[Array, _Cones, Array]:
        number, cones, _ = state
        lowest = functools.reduce(lesser, (_products(cones.rays[:, r], rows) for r in range(slots)))
        heading = xp.where(cones.fitted, _best(backend, -lowest, nearness), -1)
        return number + 1, _cut(backend, cones, number, heading, rows[:, heading], bound), heading >= 0

    simplex = _simplex(backend, rows, nearness, slots, cuts, bound)
    start = np.int32(len(rows)), simplex, simplex.fitted
    _, cones, pending = backend.loop_while(lambda state: (state[0] < cuts) & state[2].any(), step, start)
    headings = xp.maximum(cones.cuts.T, 0)
    facet_lengths = xp.take_along_axis(lengths, headings, axis=1) * _is_facet(backend, cones).T
    return Described(cones.rays.T, cones.tight.T != 0, headings, facet_lengths, cones.fitted & ~pending)


def _total_lengths(backend: Backend, edges: Edges, choices: Array, directions: int) -> Array:
    """The total length (batch, directions) of the chosen vertices' edges in each direction."""
    batch = len(choices)
    places = _at(edges.headings, choices) + directions * np.arange(batch, dtype=np.int32)[:, None, None]
    totals = backend.add_at(
        backend.xp.zeros(batch * directions, np.int32), places.ravel(), _at(edges.lengths, choices).ravel()
    )
    return totals.reshape(batch, directions)


def _simplex(backend: Backend, rows: Array, nearness: Array, slots: int, cuts: int, bound: int) -> _Cones:
    """Cut the whole space by `dim` rows. Cut c turns line c into a ray, and slides all else onto the cut."""
    xp, dim, batch = backend.xp, len(rows), len(nearness)
    numbers = np.arange(dim, dtype=np.int32)[:, None]

    def halve(line: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        basis, made, fitted = state
        heading = _best(backend, abs(_products(basis[:, line], rows)), nearness)
        values = _values(basis, rows[:, heading])
        ray = (xp.sign(values[line]) * basis[:, line])[:, None]
        basis = _primitive(backend, xp.where(numbers == line, ray, abs(values[line]) * basis - values * ray))
        fitted = fitted & (abs(basis).max(axis=(0, 1)) <= bound)
        return basis * fitted, backend.put(made, line, heading), fitted

    lines = xp.broadcast_to(np.eye(dim, dtype=np.int32)[:, :, None], (dim, dim, batch))
    start = lines, xp.full((cuts, batch), -1, np.int32), xp.ones(batch, bool)
    rays, made, fitted = backend.loop(dim, halve, start)
    tight = np.zeros((slots, batch), np.int32)
    tight[:dim] = _FILLED | (2**dim - 1 - 2**numbers)
    return _Cones(xp.pad(rays, ((0, 0), (0, slots - dim), (0, 0))), xp.asarray(tight), made, fitted)


def _cut(backend: Backend, cones: _Cones, number: Array, heading: Array, row: Array, bound: int) -> _Cones:
    """Make cut `number` along `row` (dim, batch), in the cones whose `heading` is not -1."""
    xp, (rays, tight, cuts, fitted) = backend.xp, cones
    bit = (heading >= 0).astype(np.int32) << number
    values = _values(rays, row) * (heading >= 0)

    # Two rays are adjacent if no third lies on all the cuts that they share.
    shared = tight[:, None] & tight
    holders = ((shared & ~tight[:, None, None]) == 0).sum(axis=0, dtype=np.int32)
    crossing = (values[:, None] > 0) & (values < 0) & (holders == 2)

    # The k-th free slot takes the new ray between the k-th pair.
    free = (values < 0) | (tight == 0)
    rank = xp.cumsum(free, axis=0, dtype=np.int32)
    kept, lost, pairs = _find(backend, crossing, rank)

    def at(array: Array, slot: Array) -> Array:
        return xp.take_along_axis(array, slot.reshape((1,) * (array.ndim - 2) + slot.shape), axis=-2)

    between = at(values, kept) * at(rays, lost) - at(values, lost) * at(rays, kept)
    is_new = free & (rank <= pairs)
    rays = xp.where(free, _primitive(backend, between * is_new), rays)
    tight = xp.where(free, (at(tight, kept) & at(tight, lost) | bit) * is_new, tight | bit * (values == 0))
    fitted = fitted & (pairs <= rank[-1]) & (abs(rays).max(axis=(0, 1)) <= bound)
    return _Cones(rays, tight, backend.put(cuts, number, heading), fitted)


def _find(backend: Backend, mask: Array, rank: Array) -> tuple[Array, Array, Array]:
    """The row and column of true entry `rank`, from 1, in `mask` (slots, slots, batch); and the count."""
    xp = backend.xp
    counts = xp.cumsum(mask, axis=1, dtype=np.int32)
    ends = xp.cumsum(counts[:, -1], axis=0)
    row = (ends[:-1, None] < rank).sum(axis=0, dtype=np.int32)
    within = rank - xp.take_along_axis(ends - counts[:, -1], row, axis=0)
    running = xp.take_along_axis(counts[:, :-1], row[:, None], axis=0)
    column = (running < within[:, None]).sum(axis=1, dtype=np.int32)
    return row, column, ends[-1]


def _is_facet(backend: Backend, cones: _Cones) -> Array:
    """Which cuts (cuts, batch) have rays that do not all lie on another cut."""
    numbers = np.arange(len(cones.cuts), dtype=np.int32)[:, None]
    slots = np.arange(len(cones.tight), dtype=np.int32)[:, None, None]
    members = ((cones.tight[:, None] >> numbers & 1) << slots).sum(axis=0, dtype=np.int32)
    return ((members[:, None] & ~members) == 0).sum(axis=1, dtype=np.int32) == 1


def _best(backend: Backend, gains: Array, nearness: Array) -> Array:
    """For each cone, a row of its own with a positive gain, or -1. Near rows with large gains come first.

    Positive floats sort as their bits do. So with its number in the last bits, one maximum finds the row.
    """
    scores = backend.xp.maximum(gains, 0).astype(np.float32) * nearness
    best = (scores.view(np.int32) & ~_ROW_BITS | np.arange(scores.shape[1], dtype=np.int32)).max(axis=1)
    return backend.xp.where(best > _ROW_BITS, best & _ROW_BITS, -1)


def _at(table: Array, choices: Array) -> Array:
    return table.take(choices, axis=0, mode="clip")


def _products(vectors: Array, rows: Array) -> Array:
    """(dim, batch) and (dim, directions) give (batch, directions)."""
    return _add(vectors[axis, :, None] * rows[axis] for axis in range(len(rows)))


def _values(rays: Array, row: Array) -> Array:
    """(dim, slots, batch) and (dim, batch) give (slots, batch)."""
    return _add(rays[axis] * row[axis] for axis in range(len(row)))


def _primitive(backend: Backend, rays: Array) -> Array:
    """Each ray, divided by the greatest common divisor along axis 0."""
    xp = backend.xp
    divisor = backend.loop(len(rays), lambda axis, so_far: xp.gcd(so_far, rays[axis]), xp.zeros_like(rays[0]))
    return rays // xp.maximum(divisor, 1)


def _add(terms: Iterable[Array]) -> Array:
    return functools.reduce(operator.add, terms)
