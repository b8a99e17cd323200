"""The vertices of a Minkowski sum, by walking its edges a frontier at a time. No hull of the sum is taken.

A vertex of the sum is a choice of one vertex in each summand. Its normal cone is the intersection of
theirs, which is cut out by the directions of their edges. Each facet of that cone is an edge of the sum,
and along it exactly those summands move that have an edge in its direction.

The graph of a polytope is connected, and every facet of every cone is found exactly and crossed. So when
no crossing leads anywhere new, the list is complete.

A sum that turns out to be large is first surveyed along a sample of paths, which estimates its size.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from gpusamp.devices import check_memory
from gpusamp.errors import TooLarge
from gpusamp.progress import LONG_SECONDS, Progress, format_duration, log, silent
from gpusamp.tropical.polytopes import limits
from gpusamp.tropical.polytopes.convexity import describe_cones
from gpusamp.tropical.polytopes.integers import distinct, divisors, holding, magnitude, sorted_order, span
from gpusamp.tropical.polytopes.skeleton import Skeleton, relation

_BATCH = 2**18  # choices in one call of the kernel
_PATHS = 256  # followed side by side in a survey
_SURVEY_AT = 1 / 50  # the share of the default limits that a walk may use unsurveyed: a few seconds
_ERROR = 3  # a survey may be low by about this factor
_NEGLIGIBLE = 1e-3  # the share of a survey's estimate at which its last paths are dropped
_ENTRY_BYTES = 16  # rays and edges are int64, and are held twice while they are put together


@dataclass(frozen=True)
class _Graphs:
    """The edges of all summands, whose vertices are numbered one summand after another.

    `lengths[v, e]` is how many steps of `directions[e]` an edge leads from vertex v, and `ends` holds where
    it arrives, entry for entry. The upward ray is an edge with a negative length, from a vertex to itself.
    """

    firsts: np.ndarray
    directions: np.ndarray
    lengths: csr_array
    ends: np.ndarray

    @staticmethod
    def join(vertices: Sequence[np.ndarray], neighbours: Sequence[csr_array]) -> "_Graphs":
        firsts = np.cumsum([0, *map(len, vertices)])
        points = np.vstack(vertices)
        parts = []
        for first, graph in zip(firsts, neighbours, strict=False):
            sources, targets = graph.nonzero()
            parts.append(first + np.stack([sources, np.where(targets < graph.shape[0], targets, sources)]))
        sources, ends = np.hstack(parts)
        steps, upward = points[ends] - points[sources], sources == ends
        steps[upward, -1:] = 1
        lengths = divisors(steps)
        if magnitude(lengths) * len(vertices) >= 2**63:
            raise TooLarge(f"an edge has {magnitude(lengths):,} lattice steps, which is too many to add up")
        directions, numbers = distinct(steps // lengths[:, None])
        order = np.argsort(np.abs(directions).sum(axis=1), kind="stable")  # short ones leave less to cut
        starts = np.searchsorted(sources, np.arange(len(points) + 1))
        matrix = csr_array(
            (np.where(upward, -1, lengths).astype(np.int64), np.argsort(order)[numbers], starts),
            (len(points), len(order)),
        )
        return _Graphs(firsts[:-1], directions[order], matrix, ends)

    def edges_at(self, choices: np.ndarray) -> csr_array:
        """For each row of `choices`, the total length of its vertices' edges in each direction."""
        starts = np.arange(0, choices.size + 1, choices.shape[1], dtype=choices.dtype)
        chosen = (np.ones(choices.size, np.int64), choices.ravel(), starts)
        totals = csr_array(chosen, (len(choices), self.lengths.shape[0])) @ self.lengths
        return totals.tocsc().tocsr()  # the quickest way to sort each row

    def follow(self, choices: np.ndarray, headings: np.ndarray) -> np.ndarray:
        """Move each row of `choices`, in place, along the edge of the sum with that row's direction."""
        from gpusamp.tropical.polytopes.crossing import cross

        cross(choices, headings, self.lengths.indptr, self.lengths.indices, self.ends)
        return choices


class _Cones(NamedTuple):
    """The `rays` of some cones, and an edge for each facet. `owners` and `sources` number the cones."""

    rays: np.ndarray
    owners: np.ndarray
    sources: np.ndarray
    headings: np.ndarray
    lengths: np.ndarray


def most_vertices(summands: int, effort: float) -> float:
    """How many vertices a sum may have."""
    return effort * min(limits.VERTICES, limits.CHOICES / summands)


def walk(
    vertices: Sequence[np.ndarray], skeletons: Sequence[Skeleton], effort: float, progress: Progress
) -> tuple[np.ndarray, Skeleton]:
    """The vertices of the sum of these polytopes, in lexicographic order, and its skeleton."""
    bound = sum(map(magnitude, vertices))
    vertices = [holding(points, bound) for points in vertices]
    least = np.sum([points[:1] for points in vertices], axis=0)
    if all(len(points) == 1 for points in vertices):
        return least, skeletons[0]
    walker = _Walker(_Graphs.join(vertices, [skeleton.neighbours for skeleton in skeletons]), least, effort)
    while len(walker.frontier):
        if walker.needs_survey():
            walker.survey()
        walker.advance(progress)
    progress(walker.done, walker.done)
    return walker.assemble()


class _Walker:
    """A breadth-first search. An edge from the `frontier` leads to the `previous` one, to it or to the next.

    `choices[i]` holds the summands' vertices that add up to `frontier[i]`, which is vertex `done + i`.
    """

    def __init__(self, graphs: _Graphs, least: np.ndarray, effort: float) -> None:
        self.graphs, self.effort, self.budget = graphs, effort, limits.WALK_STEPS * effort
        self.rows = graphs.directions[:, span(graphs.directions)[0]]
        self.previous, self.frontier, self.done = least[:0], least, 0
        self.choices = graphs.firsts[None].astype(np.int32)
        self.levels: list[tuple[np.ndarray, ...]] = []
        self.most, self.expected = most_vertices(len(graphs.firsts), effort), 0

    def describe(self, choices: np.ndarray, progress: Progress = silent) -> _Cones:
        """The normal cones of these vertices."""
        count, summands = choices.shape
        parts, step = [], max(min(_BATCH // summands, 2**10), 1)
        known = self.done + len(self.frontier)
        for first in range(0, count, step):
            edges = self.graphs.edges_at(choices[first : first + step])
            # A batch gets its share of the budget, so that a hopeless frontier stops at once.
            share = min(self.budget * edges.shape[0] / (count - first), limits.CONE_STEPS * self.effort)
            found = describe_cones(self.rows, edges.indptr, edges.indices, share)
            if found.left < 0:
                raise limits.too_large(self._size(f"at least {known:,}") + ", whose cones take too long")
            self.budget -= share - found.left
            facets = np.flatnonzero(found.is_facet)
            owners = first + np.repeat(np.arange(len(found.sizes)), found.sizes)
            sources = first + np.searchsorted(edges.indptr, facets, side="right") - 1
            parts.append((found.rays, owners, sources, edges.indices[facets], edges.data[facets]))
            progress(self.done + first + len(found.sizes), max(known, self.expected))
        return _Cones(*map(np.concatenate, zip(*parts, strict=True)))

    def needs_survey(self) -> bool:
        """Whether the frontier is still growing, and will take the work past `_SURVEY_AT`."""
        if self.expected or len(self.frontier) <= max(len(self.previous), _PATHS):
            return False
        known, spent = self.done + len(self.frontier), limits.WALK_STEPS * self.effort - self.budget
        steps, choices = spent * known / self.done, known * len(self.graphs.firsts)
        return max(steps / limits.WALK_STEPS, choices / limits.CHOICES) > _SURVEY_AT

    def survey(self) -> None:
        """Estimate the number of vertices, refuse a sum that cannot be finished, and say if it will be slow.

        Every vertex is reached from the least one along edges that rise in lexicographic order. If each
        vertex passes its weight along all its rising edges, and divides what it receives by its number of
        falling ones, then each gets a total of 1. Following only a sample of the edges, in proportion to
        their weights, keeps that true on average (Knuth's estimator, with resampling).
        """
        graphs, random, budget = self.graphs, np.random.default_rng(0), self.budget
        rising = np.array([next(filter(None, row)) > 0 for row in graphs.directions.tolist()])
        choices, weights = graphs.firsts[None].astype(np.int32), np.ones(1)
        count = steps = seconds = entries = 0.0
        while True:
            began, before = time.perf_counter(), self.budget
            cones = self.describe(choices)
            up = rising[cones.headings]
            weights /= np.maximum(np.bincount(cones.sources[~up], minlength=len(weights)), 1)
            count += weights.sum()
            steps += weights.mean() * (before - self.budget)
            seconds += weights.mean() * (time.perf_counter() - began)
            entries += weights[cones.owners].sum() * cones.rays.shape[1] + 2 * weights[cones.sources].sum()
            if count > self.most or steps > budget:
                raise limits.too_large(
                    self._size(f"an estimated {limits.format_estimate(count)} or more")
                    + f", which would take at least {format_duration(seconds)} and pass the limits"
                )

            edges = np.flatnonzero(up & (cones.lengths > 0))
            passed = weights[cones.sources[edges]]
            if passed.sum() < _NEGLIGIBLE * count:
                break
            edges, weights = _resample(edges, passed, random)
            choices = graphs.follow(choices[cones.sources[edges]], cones.headings[edges])

        self.expected, self.budget = int(count), budget
        size = self._size(f"an estimated {limits.format_estimate(count)}")
        check_memory(f"{size}, whose cones", int(_ENTRY_BYTES * entries), "tie or fix some parameters")
        say = log.warning if _ERROR * seconds > LONG_SECONDS else log.info
        say(f"{size}, which will take roughly {format_duration(seconds)}")

    def advance(self, progress: Progress) -> None:
        """Cross every facet of the frontier's cones, and make the vertices that are new the frontier."""
        cones = self.describe(self.choices, progress)
        graphs, bounded = self.graphs, cones.lengths > 0
        sources, headings = cones.sources[bounded], cones.headings[bounded]
        reached = self.frontier[sources] + cones.lengths[bounded, None] * graphs.directions[headings]
        places, arrivals = _number(np.vstack([self.previous, self.frontier]), reached)
        targets = np.full(len(bounded), -1)
        targets[bounded] = self.done - len(self.previous) + places
        self.levels.append(
            (self.frontier, self.done + cones.sources, targets, cones.rays, self.done + cones.owners)
        )
        self.done += len(self.frontier)

        summands = len(graphs.firsts)
        limits.check_size(self.done + len(arrivals), self.most, self._size("at least {}"))
        check_memory("the next frontier", 4 * len(arrivals) * summands, "tie or fix some parameters")
        self.previous, self.frontier = self.frontier, reached[arrivals]
        self.choices = graphs.follow(self.choices[sources[arrivals]], headings[arrivals])

    def assemble(self) -> tuple[np.ndarray, Skeleton]:
        """Sort the vertices, and check that every edge was found from both its ends."""
        points, sources, targets, rays, owners = map(np.concatenate, zip(*self.levels, strict=True))
        count, order = len(points), sorted_order(points)
        rank = np.append(np.argsort(order), count)  # the upward ray, at -1, comes last
        neighbours = relation(rank[sources], rank[targets], (count, count + 1))
        if (neighbours[:, :count] != neighbours[:, :count].T).nnz:
            raise RuntimeError(
                "the normal cones of the Minkowski sum do not fit together, which is a bug in gpusamp"
            )
        return points[order], Skeleton(neighbours, rays, rank[owners])

    def _size(self, count: str) -> str:
        summands, dim = len(self.graphs.firsts), self.rows.shape[1]
        return f"the sum of {summands:,} polytopes has dimension {dim} and {count} vertices"


def _resample(
    items: np.ndarray, weights: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """At most `_PATHS` of the items, with weights whose expectations are unchanged (systematic sampling)."""
    sums = np.cumsum(weights)
    marks = (random.random() + np.arange(_PATHS)) * sums[-1] / _PATHS
    picked, times = np.unique(np.searchsorted(sums[:-1], marks), return_counts=True)
    return items[picked], times * sums[-1] / _PATHS


def _number(known: np.ndarray, reached: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The place of each `reached` point among the `known` and then the new; and one arrival at each new."""
    points, places = distinct(np.vstack([known, reached]))
    numbers = np.full(len(points), -1)
    numbers[places[: len(known)]] = np.arange(len(known))
    new = np.flatnonzero(numbers < 0)
    numbers[new] = len(known) + np.arange(len(new))
    arrivals = np.empty(len(points), np.intp)
    arrivals[places[len(known) :]] = np.arange(len(reached))
    return numbers[places[len(known) :]], arrivals[new]
