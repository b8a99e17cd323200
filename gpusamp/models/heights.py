"""k-heights: a height from 0 to k on each face, with neighbours at most 1 apart."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from gpusamp.devices import check_memory
from gpusamp.errors import Infeasible, InputError, check_integer
from gpusamp.geometry.layouts import free_layout
from gpusamp.geometry.meshes import Mesh
from gpusamp.geometry.networks import Ints, check_positions, edge_array, frozen_copy, numbering, own_positions
from gpusamp.geometry.plane import PlaneGraph, plane_graph
from gpusamp.lattice.grid import Grid
from gpusamp.lattice.model import Model, set_fields, signed_type, widen
from gpusamp.lattice.picture import Diagram, HeightMap, Picture, Tiles
from gpusamp.lattice.system import MAX_RANGE, HeightSystem, whole_numbers

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True, eq=False)
class KHeights(Model):
    """The k-heights of a grid or torus, as (rows, cols) arrays; or of a graph, as arrays in node order.

    On a `PlaneGraph` the heights sit on the faces. `fixed` is {site: height}, where a site is a pair
    (row, column), a node or the number of a face. `boundary` fixes the other sites on the rim of a grid, or
    the outer face. `positions` say where to draw the nodes of a graph.

    >>> from gpusamp import grid
    >>> KHeights(grid(1, 3), k=2).join([[0, 1, 2]], [[1, 1, 0]])
    array([[1, 1, 2]])
    >>> KHeights(grid(1, 4), k=9, fixed={(0, 1): 0}).system.top
    array([[1, 0, 1, 2]])
    """

    graph: Grid | Mesh | PlaneGraph | nx.Graph
    k: int
    fixed: Mapping[Hashable, int] | None = None
    boundary: int | None = None
    positions: Any = None

    def __post_init__(self) -> None:
        set_fields(self, k=check_integer("k", self.k, 0, MAX_RANGE))
        if not isinstance(self.graph, Grid | Mesh | PlaneGraph):
            self._take_graph()
        elif self.positions is not None:
            raise InputError(f"positions are for a networkx graph, not for a {self.graph}")
        if self.boundary is not None:
            set_fields(self, boundary=check_integer("the boundary height", self.boundary, 0, self.k))
        if self.fixed is not None:
            if not isinstance(self.fixed, Mapping):
                raise InputError(f"fixed must be a dict {{site: height}}, not a {type(self.fixed).__name__}")
            fixed = {
                self._site(self._number(site)): check_integer(f"the height at {site!r}", height, 0, self.k)
                for site, height in self.fixed.items()
            }
            set_fields(self, fixed=fixed or None)
        if not self._free or isinstance(self.graph, PlaneGraph):
            _ = self.system  # so that fixed heights which conflict are refused at once

    def __str__(self) -> str:
        if isinstance(self.graph, Grid | Mesh):
            place = f"the {self.graph}"
        elif isinstance(self.graph, PlaneGraph):
            place = f"the {self.graph.face_count:,} faces of a plane graph"
        else:
            place = f"a graph of {len(self.graph):,} nodes"
        boundary = "" if self.boundary is None else f", boundary {self.boundary}"
        return f"{self.k}-heights of {place}{boundary}" + (
            f", {len(self.fixed):,} fixed" if self.fixed else ""
        )

    @classmethod
    def on_faces(cls, graph: nx.Graph | PlaneGraph, k: int, **options: Any) -> Self:
        """The k-heights on the faces of a planar graph, in the order of `model.graph.faces()`.

        >>> import networkx as nx
        >>> KHeights.on_faces(nx.wheel_graph(5), k=3, boundary=0).system.top
        array([0, 1, 1, 1, 1])
        """
        return cls(plane_graph(graph, options.pop("positions", None)), k, **options)

    @cached_property
    def system(self) -> HeightSystem:
        edges = self._edges()
        lower, upper = np.zeros(self.shape, np.int64), np.full(self.shape, self.k)
        if self.boundary is not None:
            rim = self._rim(edges)
            lower.flat[rim] = upper.flat[rim] = self.boundary
        if self.fixed:
            sites = list(map(self._number, self.fixed))
            lower.flat[sites] = upper.flat[sites] = list(self.fixed.values())
        arcs = np.concatenate([edges, edges[:, ::-1]])
        try:
            return HeightSystem(lower, upper, np.column_stack([arcs, np.ones(len(arcs), np.int64)]))
        except Infeasible as error:
            low, high = error.sites[0], error.sites[-1]
            raise Infeasible(
                f"no {self.k}-height has the fixed values {upper.flat[low]} at {self._site(low)!r} and "
                f"{lower.flat[high]} at {self._site(high)!r}, which are {len(error.sites) - 1} apart",
                error.sites,
            ) from None

    @property
    def shape(self) -> tuple[int, ...]:
        if isinstance(self.graph, Grid | Mesh):
            return self.graph.shape
        return (self.graph.face_count if isinstance(self.graph, PlaneGraph) else len(self.graph),)

    @property
    def dtype(self) -> np.dtype:
        return signed_type(0, self.k)

    @property
    def grid_heights(self) -> tuple[Grid, int] | None:
        return (self.graph, self.k) if isinstance(self.graph, Grid) and self._free else None

    def decode(self, heights: NDArray) -> NDArray:
        return widen(heights)

    def encode(self, item: Any) -> NDArray:
        if self.grid_heights is not None:
            return _check_on_grid(item, *self.grid_heights)
        return self.system.check(item, lambda number: f"site {self._site(number)!r}")

    def picture(self, heights: NDArray) -> Picture:
        graph, span = self.graph, (0, self.k)
        if isinstance(graph, Grid):
            return HeightMap(heights, *span)
        if isinstance(graph, Mesh):
            check_memory(f"a picture of the {graph}", 150 * heights.size, "draw a smaller one")
            outlines = graph.outlines()
            return Tiles(outlines.ravel(), np.full(len(outlines), outlines.shape[1]), heights.ravel(), span)
        if isinstance(graph, PlaneGraph) and graph.drawing is not None and graph.face_count > 1:
            corners = graph.drawing[graph.tails[np.concatenate(graph.boundaries[1:])]]
            return Tiles(corners, np.bincount(graph.left)[1:], heights[1:], span, outside=int(heights[0]))
        edges = self._edges()
        points = free_layout(len(heights), edges) if self.positions is None else self.positions @ [1, 1j]
        return Diagram(points, edges, values=heights, span=span)

    @property
    def _free(self) -> bool:
        return not self.fixed and self.boundary is None

    def _take_graph(self) -> None:
        import networkx as nx

        if not isinstance(self.graph, nx.Graph):
            raise InputError(
                f"k-heights need a grid, a torus or a networkx graph, not a {type(self.graph).__name__}"
            )
        given = self.positions
        positions = own_positions(self.graph) if given is None else check_positions(given, list(self.graph))
        set_fields(self, graph=frozen_copy(self.graph, directed=False), positions=positions)

    def _edges(self) -> Ints:
        if isinstance(self.graph, Grid | Mesh):
            return self.graph.edges()
        return self.graph.dual_edges() if isinstance(self.graph, PlaneGraph) else edge_array(self.graph)

    def _rim(self, edges: Ints) -> Ints:
        """The outer face, or the sites of a grid that lack a neighbour."""
        if isinstance(self.graph, PlaneGraph):
            return np.array([0])
        if not isinstance(self.graph, Grid | Mesh) or self.graph.periodic:
            raise InputError("only a grid or a plane graph has a boundary; name the sites in `fixed` instead")
        full = self.graph.degree if isinstance(self.graph, Mesh) else 4
        return np.flatnonzero(np.bincount(edges.ravel(), minlength=np.prod(self.shape)) < full)

    @cached_property
    def _nodes(self) -> list[Hashable]:
        graph = self.graph
        return list(range(graph.face_count) if isinstance(graph, PlaneGraph) else graph)  # type: ignore[arg-type]

    @cached_property
    def _numbers(self) -> dict[Hashable, int]:
        return numbering(self._nodes)

    def _site(self, number: int) -> Hashable:
        return divmod(number, self.graph.cols) if isinstance(self.graph, Grid | Mesh) else self._nodes[number]

    def _number(self, site: Hashable) -> int:
        if not isinstance(self.graph, Grid | Mesh):
            if site not in self._numbers:
                kind = "the number of a face" if isinstance(self.graph, PlaneGraph) else "a node of the graph"
                raise InputError(f"the fixed site {site!r} is not {kind}")
            return self._numbers[site]
        if not isinstance(site, tuple) or len(site) != 2:
            raise InputError(f"a site of the {self.graph} is a pair (row, column), not {site!r}")
        row = check_integer("the row of a fixed site", site[0], 0, self.graph.rows - 1)
        return row * self.graph.cols + check_integer(
            "the column of a fixed site", site[1], 0, self.graph.cols - 1
        )


def _check_on_grid(item: Any, grid: Grid, k: int) -> Ints:
    """Return `item` as int64 if it is a k-height of `grid`. This needs no table of constraints."""
    heights = whole_numbers("heights", item)
    if heights.shape != grid.shape:
        raise InputError(f"the heights have shape {heights.shape}, not {grid.shape}")
    if (outside := (heights < 0) | (heights > k)).any():
        site = divmod(int(outside.argmax()), grid.cols)
        raise InputError(f"site {site} has height {heights[site]}, outside 0..{k}")
    for axis, direction in enumerate(("below", "to its right")):
        steps = np.roll(heights, -1, axis) - heights if grid.periodic else np.diff(heights, axis=axis)
        if (steep := np.abs(steps) > 1).any():
            site = divmod(int(steep.argmax()), steep.shape[1])
            raise InputError(f"site {site} has height {heights[site]}: more than 1 from the site {direction}")
    return heights
