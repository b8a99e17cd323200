"""A polytope of low dimension from a way to minimise over it, in rounds of many queries.

The hull of the points found so far lies inside the polytope. Each of its facets, and each of its equations in
both directions, is a query. The answer is either a point beyond it, or proof that it holds for the whole
polytope. When all are proved, the two are equal. This is the method of Huggins's iB4e (2006).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from gpusamp.devices import check_memory
from gpusamp.progress import Progress, stretch
from gpusamp.tropical.polytopes import limits
from gpusamp.tropical.polytopes.convexity import homogeneous, spokes
from gpusamp.tropical.polytopes.integers import distinct, holding, magnitude, narrow, primitive, product, span
from gpusamp.tropical.polytopes.skeleton import Skeleton, related, relation

_PAIR_BYTES = 40  # for two points on a common facet, in a few sparse matrices


class Hull(NamedTuple):
    """A facet's row of `normals` is in the coordinates `axes`. `on` is (points and any ray, facets)."""

    points: np.ndarray
    axes: list[int]
    orthogonal: np.ndarray
    normals: np.ndarray
    on: csr_array


def grow_hull(
    least_points: Callable[[np.ndarray, Progress], np.ndarray],
    width: int,
    lifted: bool,
    expected: int,
    effort: float,
    progress: Progress,
) -> tuple[np.ndarray, Skeleton]:
    """The vertices (V, width) in lexicographic order, and their skeleton. About `expected` queries are due.

    `least_points(functionals, progress)` gives a point of the polytope on which each integer row is least.
    If the polytope is `lifted`, no row is negative in the last place.

    >>> from gpusamp.progress import silent
    >>> points = np.array([[0, 0], [1, 1], [0, 3], [3, 0]])
    >>> least = lambda rows, progress: points[(rows @ points.T).argmin(axis=1)]
    >>> grow_hull(least, 2, False, 9, 1, silent)[0].tolist()
    [[0, 0], [0, 3], [3, 0]]
    """
    asked = np.ones((1, width), np.int64)
    points = least_points(asked, stretch(progress, 0, 0, expected))
    while True:
        points = narrow(points)
        limits.check_size(len(points), limits.GROWN * effort, "the polytope has grown to {} points")
        hull = _hull(points, lifted)
        normals = np.zeros((len(hull.normals), width), hull.normals.dtype)
        normals[:, hull.axes] = hull.normals
        # The answer to an earlier query is still in the hull, so a facet with that normal is proved.
        known, places = distinct(np.vstack([asked, normals, hull.orthogonal, -hull.orthogonal]))
        fresh = np.delete(known, places[: len(asked)], axis=0)
        if not len(fresh):
            progress(len(asked), len(asked))
            return _faces(hull, lifted, effort)
        total = max(expected, len(known) + len(fresh))
        found = least_points(fresh, stretch(progress, len(asked), len(fresh), total))
        asked, points = known, distinct(np.vstack([points, found]))[0]


def _hull(points: np.ndarray, lifted: bool) -> Hull:
    """The facets of the hull. Each vertex is `on` all of its own, and any other point on all or none."""
    from gpusamp.compiling import call
    from gpusamp.tropical.polytopes.beneath_beyond import CORNER, triangulate

    offsets = spokes(points, lifted)
    axes, orthogonal = span(offsets)
    if not axes:
        return Hull(points, axes, orthogonal, np.zeros((0, 0), np.int64), csr_array((1, 0), dtype=bool))
    generators = homogeneous(offsets[:, axes], lifted)
    order = np.random.default_rng(0).permutation(len(generators))  # it affects only the speed
    basis: list[int] = []
    for _ in generators.T:
        outside = product(generators[order], span(generators[basis])[1].T).any(axis=1)
        basis.append(order[outside.argmax()])
    order = np.append(basis, order[~np.isin(order, basis)])

    bound = math.factorial(len(basis)) * math.prod(map(magnitude, generators.T))  # of any minor
    rows = np.ascontiguousarray(holding(generators[order], bound))
    links, planes, gone = triangulate.py_func(rows) if rows.dtype == object else call(triangulate, rows)
    corners, (normals, facets) = links[~gone, CORNER], distinct(primitive(planes[~gone, 1:]))
    on = relation(order[corners].ravel(), facets.repeat(len(axes)), (len(generators), len(normals)))
    return Hull(points, axes, orthogonal, normals, on)


def _faces(hull: Hull, lifted: bool, effort: float) -> tuple[np.ndarray, Skeleton]:
    """A point is a vertex unless another is on all of its facets."""
    count, dim, ones = len(hull.points), len(hull.axes), hull.on.astype(np.int32)
    if dim == 0:
        return hull.points, Skeleton.of_points(hull.points[:, :0], lifted, effort)
    pairs = min(int((ones.sum(axis=0).astype(np.int64) ** 2).sum()), count**2)
    check_memory("finding the edges", _PAIR_BYTES * pairs, "tie or fix some parameters")
    shared = (ones @ ones.T).tocoo()
    covering = shared.data == shared.diagonal()[shared.row]
    kept = np.flatnonzero(np.bincount(shared.row[covering], minlength=count)[:count] == 1)
    vertices = hull.points[kept]
    if dim == 1:
        return vertices, Skeleton.of_points(spokes(vertices, lifted)[:, hull.axes], lifted, effort)

    ends = np.append(kept, np.arange(count, count + lifted))
    among, on = shared.tocsr()[kept][:, ends].tocoo(), hull.on[ends]
    is_near = (among.data >= dim - 1) & (among.row != among.col)
    neighbours = relation(among.row[is_near], among.col[is_near], (len(kept), len(kept) + 1))
    if dim > 4:  # up to there, a face that is more than an edge is a ridge or a facet, so on too few facets
        neighbours = _edges_among(neighbours, on)
    owners, facets = on[: len(kept)].nonzero()
    return vertices, Skeleton(neighbours, hull.normals[facets], owners)


def _edges_among(near: csr_array, on: csr_array) -> csr_array:
    """Of the pairs at a vertex, the edges are those whose common facets are not a part of another's."""
    facets, is_edge = [set(related(on, end).tolist()) for end in range(on.shape[0])], []
    for vertex in range(near.shape[0]):
        common = [facets[vertex] & facets[other] for other in related(near, vertex).tolist()]
        is_edge += [not any(map(each.__lt__, common)) for each in common]
    sources, targets = near.nonzero()
    return relation(sources[is_edge], targets[is_edge], near.shape)
