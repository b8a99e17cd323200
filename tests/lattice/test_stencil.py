"""The implicit form of grid models, against their explicit tables and networkx."""

import networkx as nx
import numpy as np
import pytest

import gpusamp as gs
from gpusamp.errors import Infeasible
from gpusamp.geometry.meshes import Mesh
from gpusamp.geometry.places import Place
from gpusamp.lattice.grid import UNREACHABLE, Grid
from gpusamp.lattice.stencil import Stencil

SHAPES = [(1, 1), (1, 5), (6, 1), (2, 2), (2, 6), (6, 2), (3, 3), (5, 8), (8, 6), (10, 4)]
GRIDS = [
    Grid(*shape, periodic) if lattice == "square" else Mesh(lattice, *shape, periodic)
    for lattice in ("square", "triangular", "honeycomb")
    for periodic in (False, True)
    for shape in SHAPES
    if not (lattice == "honeycomb" and periodic and (shape[0] % 2 or shape[1] % 2))
]


def graph_of(grid):
    graph = nx.empty_graph(grid.rows * grid.cols)
    graph.add_edges_from(grid.edges().tolist())
    return graph


def test_distances_and_rims_are_those_of_the_graph():
    for grid in GRIDS:
        graph, sites = graph_of(grid), np.indices(grid.shape).reshape(2, -1).T
        expected = np.minimum(nx.floyd_warshall_numpy(graph), UNREACHABLE)
        assert np.array_equal(grid.distance(sites[:, None], sites), expected), grid
        if not grid.periodic:
            assert grid.on_rim(*sites.T).tolist() == [degree < grid.degree for _, degree in graph.degree]


def test_pins_conflict_and_give_extremes_as_in_the_tables():
    rng, outcomes = np.random.default_rng(1), set()
    for grid in GRIDS * 6:
        step, rim = int(rng.integers(1, 3)), None if grid.periodic or rng.random() < 0.3 else 2
        sites = rng.integers(0, grid.shape, (rng.choice([1, 2, 3, 60]), 2)).tolist()
        pins = {tuple(site): int(rng.integers(0, 6 if len(sites) < 9 else 3)) for site in sites}
        try:
            system = Place.of(grid).system((0, 5), step, rim, pins)
        except Infeasible:
            with pytest.raises(Infeasible, match="apart") as caught:
                Stencil(grid, (0,) * (step + 1), 0, 5, rim, pins)
            assert nx.is_path(graph_of(grid), caught.value.sites)
            outcomes.add("conflict")
            continue
        stencil = Stencil(grid, (0,) * (step + 1), 0, 5, rim, pins)
        assert np.array_equal(stencil.extremes, (system.bottom, system.top))
        assert np.array_equal(stencil.check(system.top), stencil.system.top)
        outcomes.add("states")
    assert outcomes == {"conflict", "states"}


def test_missing_bounds_are_replaced_by_ones_that_never_bind():
    for grid in (grid for grid in GRIDS if nx.is_connected(graph_of(grid))):
        rim, pins = (None, {(0, 0): 3}) if grid.periodic or grid.rows == 6 else (3, {})
        wide = Place.of(grid).system((-999, 999), 2, rim, pins)
        assert np.array_equal(Stencil(grid, (0, 0, 0), rim=rim, pins=pins).extremes, (wide.bottom, wide.top))
    with pytest.raises(gs.InputError, match="a site that is fixed"):
        Stencil(gs.torus(3, 3), (0, 0), lower=0)


def test_a_huge_model_needs_no_tables():
    side = 10**6
    model = gs.KHeights(gs.honeycomb_grid(side, side), 3, {(5, 5): 3, (side // 2, 9): 0}, 0).weighted(0.5)
    assert model.stencil.log_q == np.log(0.5)
    with pytest.raises(Infeasible, match=r"0 at \(999999, 0\) and 3 at \(0, 1\), which are 1 apart"):
        gs.KHeights(gs.triangular_torus(side, side), 3, {(side - 1, 0): 0, (0, 1): 3})
    with pytest.raises(Infeasible, match=r"0 at \(7, 999999\) and 3 at \(7, 999997\)"):
        gs.KHeights(gs.grid(side, side), 3, {(7, side - 3): 3}, boundary=0)
