"""What the walk leaves: one vertex from each orbit with its edges and rays, from which all others follow."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from gpusamp.tropical.polytopes.integers import (
    distinct,
    holding,
    magnitude,
    narrow,
    primitive,
    product,
)
from gpusamp.tropical.polytopes.skeleton import Skeleton, relation
from gpusamp.tropical.polytopes.symmetry import Symmetries

_BATCH = 2**20  # images of points that are held at once


@dataclass(frozen=True, eq=False)
class Space:
    """Where a sum lies: its `axes` and the vectors `orthogonal` to it, as from `span`, and its `symmetries`.

    No coordinate is beyond `bound`. The key of a point is a few integers that sort as the point does.
    """

    axes: list[int]
    orthogonal: np.ndarray
    symmetries: Symmetries
    bound: int

    def keys(self, points: np.ndarray) -> np.ndarray:
        """The keys (words, symmetries, points) of all images of `points`."""
        return self.symmetries.keys(points, self.bound, self.axes)

    def least_images(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each point, the least key in its orbit, a symmetry that leads there, and the orbit's size."""
        parts, order = [], len(self.symmetries)
        for part in np.array_split(points, len(points) * order // _BATCH + 1):
            least, is_least = [], np.ones((order, len(part)), bool)
            for words in self.keys(part):
                least.append(np.where(is_least, words, words.max(axis=0)).min(axis=0))
                is_least &= words == least[-1]
            parts.append((np.column_stack(least), is_least.argmax(axis=0), order // is_least.sum(axis=0)))
        keys, turns, sizes = map(np.concatenate, zip(*parts, strict=True))
        return keys, turns, sizes

    def turn(self, functionals: np.ndarray, symmetry: int) -> np.ndarray:
        """Functionals on `axes` that select the images of what these select."""
        return product(
            functionals, self._onto_axes[np.argsort(self.symmetries.permutations[symmetry])[self.axes]]
        )

    @functools.cached_property
    def _onto_axes(self) -> np.ndarray:
        """Each coordinate as a functional on `axes`, up to a constant and one positive factor."""
        width = self.orthogonal.shape[1]
        others = [column for column in range(width) if column not in self.axes]
        own = self.orthogonal[range(len(others)), others].astype(object)
        scale = math.lcm(*own)
        rows = np.zeros((width, len(self.axes)), object)
        rows[self.axes, range(len(self.axes))] = scale
        rows[others] = -self.orthogonal[:, self.axes] * (scale // own)[:, None]
        return narrow(rows)


@dataclass(frozen=True, eq=False)
class Orbits:
    """One of `points` for each orbit of vertices, with the `rays` of its cone, whose `owners` ascend.

    Edge i leads from `points[sources[i]]` to the image of `points[targets[i]]` under symmetry `turns[i]`.
    A target of -1 is the upward ray.
    """

    space: Space
    points: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    turns: np.ndarray
    rays: np.ndarray
    owners: np.ndarray

    @functools.cached_property
    def _numbers(self) -> np.ndarray:
        """The number (orbits, symmetries) of each image among all vertices, in lexicographic order."""
        keys = self.space.keys(self.points).T
        return distinct(keys.reshape(-1, keys.shape[2]))[1].reshape(keys.shape[:2])

    @functools.cached_property
    def _origins(self) -> np.ndarray:
        """For each vertex, one place at which the flattened `_numbers` has it."""
        places = np.empty(self._numbers.max() + 1, np.intp)
        places[self._numbers.ravel()] = np.arange(self._numbers.size)
        return places

    def _by_vertex(self, images: np.ndarray) -> np.ndarray:
        """From a row for each orbit and symmetry, a row for each vertex."""
        return images.reshape(self._numbers.size, images.shape[2]).take(self._origins, axis=0)

    def vertices(self) -> np.ndarray:
        """All vertices, in lexicographic order."""
        return self._by_vertex(self.points.take(self.space.symmetries.permutations, axis=1))

    def check_edges(self) -> None:
        """Raise an error unless every edge was found from both its ends."""
        sources, targets, turns = (
            each[self.targets >= 0] for each in (self.sources, self.targets, self.turns)
        )
        found = sources * self._numbers.size + self._numbers[targets, turns]
        back = targets * self._numbers.size + self._numbers[sources, self.space.symmetries.inverses[turns]]
        found.sort()
        back.sort()  # which makes the search quick
        if not np.array_equal(found.take(np.searchsorted(found, back), mode="clip"), back):
            raise RuntimeError(
                "the normal cones of the Minkowski sum do not fit together, which is a bug in gpusamp"
            )

    def interior(self) -> np.ndarray:
        """A functional on `axes` inside each vertex's normal cone: the sum of its rays, or a multiple."""
        rays = holding(self.rays, int(np.bincount(self.owners).max(initial=0)) * magnitude(self.rays))
        sums = np.zeros((len(self.points), rays.shape[1]), rays.dtype)
        np.add.at(sums, self.owners, rays)
        images = np.stack([self.space.turn(sums, turn) for turn in range(len(self.space.symmetries))], axis=1)
        return self._by_vertex(images)

    def skeleton(self) -> Skeleton:
        """The edges and rays at all vertices."""
        symmetries, parts = self.space.symmetries, []
        orbits, turns = np.divmod(self._origins, len(symmetries))
        count = len(orbits)
        for turn in range(len(symmetries)):
            is_turned = np.zeros(len(self.points), bool)
            is_turned[orbits[turns == turn]] = True
            edges, rays = is_turned[self.sources], is_turned[self.owners]
            ends = self._numbers[self.targets[edges], symmetries.products[turn, self.turns[edges]]]
            parts.append(
                (
                    self._numbers[self.sources[edges], turn],
                    np.where(self.targets[edges] < 0, count, ends),
                    primitive(self.space.turn(self.rays[rays], turn)),
                    self._numbers[self.owners[rays], turn],
                )
            )
        sources, targets, normals, owners = map(np.concatenate, zip(*parts, strict=True))
        return Skeleton(relation(sources, targets, (count, count + 1)), normals, owners)
