"""The edges of all the summands of a Minkowski sum, sorted by direction."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from gpusamp.errors import TooLarge
from gpusamp.tropical.polytopes.integers import distinct, divisors, magnitude
from gpusamp.tropical.polytopes.kernels import Edges


@dataclass(frozen=True)
class Graphs:
    """The vertices are numbered one summand after another, and each summand's begin at one of `firsts`.

    `lengths[v, e]` is how many steps of `directions[e]` an edge leads from vertex v, and `ends` holds where
    it arrives, entry for entry. The upward ray is an edge with a negative length, from a vertex to itself.
    """

    firsts: np.ndarray
    directions: np.ndarray
    lengths: csr_array
    ends: np.ndarray

    @staticmethod
    def join(vertices: Sequence[np.ndarray], arcs: Sequence[np.ndarray]) -> "Graphs":
        """From each summand's vertices, and its `Skeleton.arcs`."""
        firsts = np.cumsum([0, *map(len, vertices)])
        points = np.vstack(vertices)
        pairs = np.hstack([first + own for first, own in zip(firsts, arcs, strict=False)])
        sources, ends = pairs[:, np.argsort(pairs[0], kind="stable")]
        steps, upward = points[ends] - points[sources], sources == ends
        steps[upward, -1:] = 1
        steps, kinds = distinct(steps)
        lengths = divisors(steps)
        if magnitude(lengths) * len(vertices) >= 2**63:
            raise TooLarge(f"an edge has {magnitude(lengths):,} lattice steps, which is too many to add up")
        directions, numbers = distinct(steps // lengths[:, None])
        order = np.argsort(np.abs(directions).sum(axis=1), kind="stable")  # short ones leave less to cut
        starts = np.searchsorted(sources, np.arange(len(points) + 1))
        matrix = csr_array(
            (
                np.where(upward, -1, lengths.astype(np.int64)[kinds]),
                np.argsort(order)[numbers[kinds]],
                starts,
            ),
            (len(points), len(order)),
        )
        return Graphs(firsts[:-1], directions[order], matrix, ends)

    def edges_at(self, choices: np.ndarray) -> csr_array:
        """For each row of `choices`, the total length of its vertices' edges in each direction."""
        starts = np.arange(0, choices.size + 1, choices.shape[1], dtype=choices.dtype)
        chosen = (np.ones(choices.size, np.int64), choices.ravel(), starts)
        totals = csr_array(chosen, (len(choices), self.lengths.shape[0])) @ self.lengths
        return totals.tocsc().tocsr()  # the quickest way to sort each row

    def padded(self) -> Edges:
        """The same edges for the kernels. The lengths are right only if they fit in int32."""
        degrees = np.diff(self.lengths.indptr)
        vertices, places = np.indices((len(degrees), degrees.max()), np.int32)
        is_edge = places < degrees[:, None]
        edges = Edges(places, np.zeros_like(places), vertices)
        for table, values in zip(edges, (self.lengths.indices, self.lengths.data, self.ends), strict=True):
            table[is_edge] = values
        return edges
