"""The combinatorics of a polytope: its edges, the facets at each vertex, and the faces that these imply."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from gpusamp.tropical.polytopes import limits
from gpusamp.tropical.polytopes.convexity import describe_hull, homogeneous
from gpusamp.tropical.polytopes.integers import distinct, primitive, product

_BATCH = 2**20  # vertices whose edges are found together, times all vertices, times facets


def relation(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
    """The sparse matrix that is true at these places."""
    return csr_array((np.ones(len(rows), bool), (rows, columns)), shape=shape)


def related(matrix: csr_array, row: int) -> np.ndarray:
    """The columns that are true in `row`."""
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]


@dataclass(frozen=True, eq=False)
class Skeleton:
    """V vertices in lexicographic order, in coordinates in which the polytope has full dimension.

    `neighbours` is (V, V + 1); its last column marks the vertices at which the upward ray is an edge.
    Each row of `rays` is the inner normal of a facet at the vertex in that row of `owners`.
    """

    neighbours: csr_array
    rays: np.ndarray
    owners: np.ndarray

    @staticmethod
    def of_points(offsets: np.ndarray, lifted: bool, effort: float) -> "Skeleton":
        """From the `spokes` of the vertices, by finding all facets."""
        count, dim = len(offsets) - lifted, offsets.shape[1]
        if dim == 0:
            return Skeleton(csr_array((1, 2), dtype=bool), np.zeros((0, 0), np.int64), np.zeros(0, np.intp))
        generators = homogeneous(offsets, lifted)
        # In lexicographic order, the hulls on the way have far fewer facets than in others.
        facets = describe_hull(generators, limits.CONE_STEPS * effort).rays
        on = product(generators, facets.T) == 0
        sources, targets = _edges(on, count, dim)
        owners, numbers = np.nonzero(on[:count])
        return Skeleton(
            relation(sources, targets, (count, count + 1)), primitive(facets[:, 1:])[numbers], owners
        )

    @functools.cached_property
    def _facets(self) -> tuple[np.ndarray, csr_array]:
        normals, numbers = distinct(self.rays)
        return normals, relation(self.owners, numbers, (self.neighbours.shape[0], len(normals)))

    @property
    def normals(self) -> np.ndarray:
        """The primitive inner normal of each facet, in lexicographic order."""
        return self._facets[0]

    @property
    def incidence(self) -> csr_array:
        """Which vertex lies on which facet."""
        return self._facets[1]

    def arcs(self) -> np.ndarray:
        """Each edge in both directions, as a column of two vertices. The upward ray ends where it starts."""
        count = self.neighbours.shape[0]
        sources, targets = (
            np.repeat(np.arange(count), np.diff(self.neighbours.indptr)),
            self.neighbours.indices,
        )
        return np.stack([sources, np.where(targets < count, targets, sources)])

    def f_vector(self, effort: float) -> tuple[int, ...]:
        """The number of faces of each dimension. A face is counted at its least vertex."""
        count, dim = self.neighbours.shape[0], self.rays.shape[1]
        if dim == 0:
            return ()
        sources, targets = self.neighbours.nonzero()
        simple = np.diff(self.neighbours.indptr) == dim  # there, any k edges span a k-face
        rising = np.bincount(np.bincount(sources[targets > sources], minlength=count)[simple]).tolist()
        faces = [sum(times * math.comb(up, k) for up, times in enumerate(rising)) for k in range(dim)]
        counter = _FaceCounter([0] * dim, limits.FACES * effort)
        facets_at = functools.cache(lambda vertex: related(self.incidence, vertex).tolist())
        for vertex in np.flatnonzero(~simple).tolist():
            bits = {facet: 1 << place for place, facet in enumerate(facets_at(vertex))}
            later: list[int] = []
            earlier: list[int] = []
            for other in related(self.neighbours, vertex).tolist():
                shared = facets_at(other) if other < count else (f for f in bits if not self.normals[f, -1])
                (later if other > vertex else earlier).append(sum(bits.get(facet, 0) for facet in shared))
            counter.visit(0, later, earlier)
        return tuple(a + b for a, b in zip(faces, counter.faces, strict=True))


def _edges(on: np.ndarray, count: int, dim: int) -> np.ndarray:
    """The edges (2, edges) from the first `count` generators, given which generator is `on` which facet.

    Two span an edge if no third is on all the facets that they share.
    """
    ones: np.ndarray = on.astype(np.float32 if on.shape[1] < 2**24 else np.float64)  # counts stay exact
    step, parts = max(_BATCH // on.size, 1), []
    for first in range(0, count, step):
        last = min(first + step, count)
        local = ones[:, on[first:last].any(axis=0)]
        shared = local[first:last] @ local.T
        is_near = shared >= dim - 1
        sources, targets = np.nonzero(is_near)
        common = local[first + sources] * local[targets]
        holders = common @ local[is_near.any(axis=0)].T == shared[sources, targets, None]
        is_edge = (holders.sum(axis=1) == 2) & (first + sources != targets)
        parts.append(np.stack([first + sources, targets])[:, is_edge])
    return np.hstack(parts)


@dataclass
class _FaceCounter:
    """Kliem and Stump's depth-first walk over faces, each held as the bits of the facets it lies in."""

    faces: list[int]
    limit: float
    visited: int = 0

    def visit(self, dim: int, covers: list[int], done: list[int]) -> None:
        """Count a face, and those that contain one of its `covers` but none of the faces that are `done`."""
        self.faces[dim] += 1
        self.visited += 1
        if self.visited > self.limit:
            raise limits.too_large(
                f"this polytope of dimension {len(self.faces)} has over {int(self.limit):,} faces to count"
            )
        if dim + 1 == len(self.faces):
            return
        for place, cover in enumerate(covers):
            joins = {cover & other for other in covers[place + 1 :]}
            least: list[int] = []
            for join in sorted(joins, key=int.bit_count, reverse=True):
                if all(join & other != join for other in least) and all(join & old != join for old in done):
                    least.append(join)
            self.visit(dim + 1, least, done)
            done = [*done, cover]
