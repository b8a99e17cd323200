"""Small instances of every model, each with a function that lists its objects by brute force."""

from itertools import accumulate, combinations, pairwise, product

import networkx as nx
import numpy as np
from scipy.spatial import Delaunay

import gpusamp as gs
from tests.models import brute_force as brute
from tests.models.harness import region

RING = region("### #.# ###")
UNBALANCED_HOLES = region("###### #.##.# ###### ######")
PINCH = region("###. #.## ##.# .###")
ISLAND = region("######## #......# #.###..# #.###..# #......# ########")
ISLAND_AT_A_CORNER = region("####### ###...# #..##.# #..##.# #.....# #######")
TWO_PARTS = region("##.## ##.## ...## ##...")
LOZENGE_RING = region("..#####. .##...## .##...## ..#####.")
LOZENGE_HOLES = region("..#######.. .####.####. ########### ########### .####.####. ..#######..")

BIPYRAMID = nx.Graph([(0, 1), (1, 2), (2, 0), *product((3, 4), range(3))])
BOWTIE = nx.Graph(["ab", "bc", "ca", "cd", "de", "ec", "ef"])
BUNDLES = nx.MultiGraph([(0, 1), (0, 1), (0, 1), (1, 2), (1, 2), (2, 0), (2, 2), (3, 4), (3, 4)])
BUNDLES.add_node(5)
DIAMOND = nx.DiGraph(["ab", "ac", "bd", "cd", "ad", "ef"])
TRIANGULATION = nx.Graph([*nx.cycle_graph(5).edges, *product((5, 6), range(5))])
PSEUDO_DOUBLE_WHEEL = nx.Graph([*nx.cycle_graph(8).edges, *((8 + node % 2, node) for node in range(8))])
LADDERS = nx.MultiGraph(["ab", "ab", "bc", "cd", "da", "ce", "ef", "fg", "gh", "he", "xy", "yx", "pq"])
LADDERS.add_edges_from(["di", "ij"])  # a pendant edge, beside a bridge, parallel edges and three components


def triangulation(rng, inner):
    points = np.vstack([[[-2, -1], [3, -1], [0.5, 4]], rng.random((inner, 2))])
    return nx.Graph(edge for face in Delaunay(points).simplices.tolist() for edge in combinations(face, 2))


def planar_multigraph(rng):
    graph = nx.empty_graph(rng.permutation(7).tolist(), nx.MultiGraph)
    for u, v in triangulation(rng, 3).edges:
        graph.add_edges_from([(u, v)] * rng.choice(3, p=[0.3, 0.55, 0.15]))
    graph.add_edges_from((v, v) for v in range(6) if rng.random() < 0.1)
    return graph


def on_lattice(place, k, steps, values=(), **options):
    graph = brute.lattice_graph(place.rows, place.cols, steps, place.periodic)
    return lambda: gs.KHeights(place, k, **options), lambda: brute.k_heights(graph, k, values)


def on_graph(graph, k, fixed=()):
    return lambda: gs.KHeights(graph, k, dict(fixed)), lambda: brute.k_heights(graph, k, fixed)


def on_faces(graph, k):
    """Two faces of a simple graph are neighbours if they have two nodes in a row in common."""
    sides = [set(map(frozenset, nx.utils.pairwise(f, cyclic=True))) for f in gs.plane_graph(graph).faces()]
    dual = nx.empty_graph(len(sides))
    dual.add_edges_from((i, j) for i in dual for j in range(i) if sides[i] & sides[j])
    return lambda: gs.KHeights.on_faces(graph, k), lambda: brute.k_heights(dual, k)


def dominoes(mask):
    return lambda: gs.DominoTilings(mask), lambda: brute.tilings(mask)


def lozenges(mask):
    return lambda: gs.LozengeTilings(mask), lambda: brute.tilings(mask, triangular=True)


def dimers(graph):
    return lambda: gs.Dimers(graph), lambda: brute.matchings(graph)


def without_tile(kind, mask, tile):
    """The tilings without one tile, which reaches down from its first cell."""
    down, triangular = np.ones(mask.shape), kind is gs.LozengeTilings
    down[tile[0]] = 0
    return (
        lambda: kind(mask).edge_weighted(1, down, *[1] * triangular),
        lambda: {tiling for tiling in brute.tilings(mask, triangular) if tile not in tiling},
    )


def oriented(graph, degrees):
    alpha = dict(zip(graph, degrees, strict=True))
    return lambda: gs.AlphaOrientations(graph, alpha), lambda: brute.orientations(graph, alpha)


def patch(mask, triangular=False, colour=0):
    graph = brute.patch_graph(mask, triangular, colour)
    return lambda: gs.EulerianPatch(mask, triangular), lambda: brute.eulerian_orientations(graph)


RIM = {site: 1 for site in product(range(4), range(4)) if {0, 3} & set(site)}

CASES = {
    "grid": on_lattice(gs.grid(2, 2), 2, brute.square_steps),
    "odd torus": on_lattice(gs.torus(3, 1), 3, brute.square_steps),
    "grid with a boundary": on_lattice(gs.grid(4, 4), 2, brute.square_steps, RIM, boundary=1),
    "torus with a fixed face": on_lattice(
        gs.torus(2, 3), 3, brute.square_steps, {(1, 2): 0}, fixed={(1, 2): 0}
    ),
    "triangular grid": on_lattice(gs.triangular_grid(2, 2), 2, brute.triangular_steps),
    "triangular torus": on_lattice(gs.triangular_torus(2, 3), 2, brute.triangular_steps),
    "honeycomb grid": on_lattice(gs.honeycomb_grid(2, 2), 2, brute.honeycomb_steps),
    "honeycomb torus": on_lattice(gs.honeycomb_torus(2, 2), 3, brute.honeycomb_steps),
    "graph": on_graph(nx.MultiGraph(["ab", "ab", "bc", "cc", "ca", "cd"]), 2),
    "graph with fixed nodes": on_graph(BOWTIE, 4, {"a": 0, "f": 2}),
    "faces": on_faces(nx.wheel_graph(5), 2),
    "free spins": (lambda: gs.Ising(gs.grid(1, 3), 0), lambda: set(product((-1, 1), repeat=3))),
    "independent sets": (
        lambda: gs.HardCore(nx.path_graph(4), 1),
        lambda: {s for s in product((0, 1), repeat=4) if (1, 1) not in pairwise(s)},
    ),
    "lipschitz functions": (
        lambda: gs.Surface.lipschitz(nx.path_graph(3), 2, fixed={0: 7}),
        lambda: {(7, 7 + a, 7 + a + b) for a, b in product(range(-2, 3), repeat=2)},
    ),
    "homomorphisms": (
        lambda: gs.Surface.homomorphisms(nx.cycle_graph(6), fixed={0: -3}),
        lambda: {tuple(accumulate(s, initial=-3)) for s in product((-1, 1), repeat=5) if abs(sum(s)) == 1},
    ),
    "downsets": (lambda: gs.Downsets(DIAMOND), lambda: brute.downsets(DIAMOND)),
    "paths": (lambda: gs.LatticePaths(3, 4), lambda: brute.paths("EEENNNN", "NNNNEEE")),
    "paths between": (
        lambda: gs.LatticePaths.between("EENNEENN", "NNEENENE"),
        lambda: brute.paths("EENNEENN", "NNEENENE"),
    ),
    "plane partitions": (lambda: gs.PlanePartitions(2, 2, 2), lambda: brute.plane_partitions(2, 2, 2)),
    "flat plane partitions": (lambda: gs.PlanePartitions(2, 3, 1), lambda: brute.plane_partitions(2, 3, 1)),
    "asm": (lambda: gs.AlternatingSignMatrices(4), lambda: brute.alternating_sign_matrices(4)),
    "ice": (lambda: gs.SixVertex(4, 2, 2, 2), lambda: brute.alternating_sign_matrices(4)),
    "4x4 dominoes": dominoes(region("#### " * 4)),
    "aztec diamond": dominoes(gs.DominoTilings.aztec_diamond(3).mask),
    "ring": dominoes(RING),
    "unbalanced holes": dominoes(UNBALANCED_HOLES),
    "pinch": dominoes(PINCH),
    "island": dominoes(ISLAND),
    "island at a corner": dominoes(ISLAND_AT_A_CORNER),
    "two parts": dominoes(TWO_PARTS),
    "one domino": dominoes(region("##")),
    "hexagon": lozenges(gs.LozengeTilings.hexagon(2, 3, 2).mask),
    "lozenge ring": lozenges(LOZENGE_RING),
    "lozenge holes": lozenges(LOZENGE_HOLES),
    "a forbidden domino": without_tile(gs.DominoTilings, region("#### " * 4), ((1, 1), (2, 1))),
    "a forbidden lozenge": without_tile(gs.LozengeTilings, LOZENGE_HOLES, ((2, 2), (3, 2))),
    "dimers": dimers(nx.cubical_graph()),
    "dimers with bridges": dimers(LADDERS),
    "rigid edges": oriented(BIPYRAMID, [1, 1, 1, 3, 3]),
    "cut vertices": oriented(BOWTIE, [1, 1, 2, 1, 1, 1]),
    "parallel edges and a loop": oriented(BUNDLES, [2, 3, 2, 1, 1, 0]),
    "eulerian": (
        lambda: gs.EulerianOrientations(nx.octahedral_graph()),
        lambda: brute.eulerian_orientations(nx.octahedral_graph()),
    ),
    "square patch": patch(region("### ### ###")),
    "square patch with a hole": patch(region("#### #..# #..# ####")),
    "white square patch": patch(region(".#. ### .#."), colour=1),
    "triangular patch": patch(gs.EulerianPatch.triangle(3).mask, triangular=True),
    "white triangular patch": patch(region(".### ..#."), triangular=True, colour=1),
    "2-orientations": (
        lambda: gs.TwoOrientations(PSEUDO_DOUBLE_WHEEL, poles=(0, 2)),
        lambda: brute.orientations(PSEUDO_DOUBLE_WHEEL, {v: 2 * (v not in (0, 2)) for v in range(10)}),
    ),
    "schnyder woods": (
        lambda: gs.SchnyderWoods(TRIANGULATION, roots=(0, 6, 1)),
        lambda: brute.schnyder_woods(TRIANGULATION, (0, 6, 1)),
    ),
    "height system": (
        lambda: gs.HeightSystem([0, 0, -1], [3, 3, 2], [(0, 1, 0), (1, 0, 0), (1, 2, 0), (2, 1, 2)]),
        lambda: {(h, h, g) for h in range(4) for g in range(-1, 3) if 0 <= h - g <= 2},
    ),
}
