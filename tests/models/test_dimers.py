"""Weights on the edges of graphs and on tiles, against brute force."""

import math
from itertools import product

import networkx as nx
import numpy as np
import pytest

import gpusamp as gs
from gpusamp import mixing
from tests.models import brute_force as brute
from tests.models.cases import ISLAND, LADDERS, LOZENGE_HOLES, UNBALANCED_HOLES
from tests.models.harness import check_lattice, check_law


def weighted(graph, weights):
    graph = graph.copy()
    nx.set_edge_attributes(graph, dict(zip(graph.edges, weights, strict=False)), "weight")
    return graph


def law_of_graph(graph):
    law = {m: math.prod(graph.edges[edge].get("weight", 1) for edge in m) for m in brute.matchings(graph)}
    return {matching: weight for matching, weight in law.items() if weight}


def tile_weight(tile, right, down, left=None):
    (r, c), (below, _) = tile
    if below > r:
        return down[r, c]
    return right[r, c] if left is None or (r + c) % 2 == 0 else left[r, c + 1]


def law_of_tiles(mask, *arrays):
    tilings = brute.tilings(mask, triangular=len(arrays) == 3)
    law = {tiling: math.prod(tile_weight(tile, *arrays) for tile in tiling) for tiling in tilings}
    return {tiling: weight for tiling, weight in law.items() if weight}


def check_weights(model, law):
    """Each object has exactly its weight, by the heights and by the graph of the dimers."""
    states = gs.states(model)
    logs = model.log_constant + np.sum(
        states * (0 if model.log_weights is None else model.log_weights), axis=(*range(1, states.ndim),)
    )
    assert dict(zip(map(model.decode, states), np.exp(logs), strict=True)) == pytest.approx(law)

    q = np.random.default_rng(1).uniform(0.5, 2, model.shape)
    graph = model.weighted(q).dimer_graph()
    matrix = np.zeros((graph.size, graph.size))
    np.add.at(matrix, tuple(graph.edges.T), np.exp(graph.log_weights))
    total = sum(law[model.decode(heights)] * np.prod(q**heights) for heights in states)
    assert permanent(matrix) * np.exp(graph.log_constant) == pytest.approx(total)


def permanent(matrix):
    sums = {0: 1.0}
    for row in matrix:
        sums, before = {}, sums
        for (used, total), col in product(before.items(), np.flatnonzero(row).tolist()):
            if not used >> col & 1:
                sums[used | 1 << col] = sums.get(used | 1 << col, 0) + total * row[col]
    return sum(sums.values())


def test_random_graphs_have_the_weights_of_brute_force():
    rng, feasible = np.random.default_rng(1), 0
    for _ in range(60):
        graph = nx.empty_graph(rng.permutation(10).tolist(), nx.MultiGraph)
        for edge in nx.ladder_graph(5).edges:
            graph.add_edges_from([edge] * rng.choice(3, p=[0.2, 0.65, 0.15]))
        graph = weighted(graph, rng.choice([0, 0.5, 1, 3], 12, p=[0.1, 0.3, 0.3, 0.3]))
        if law := law_of_graph(graph):
            check_weights(gs.Dimers(graph), law)
            feasible += 1
        else:
            with pytest.raises(gs.Infeasible, match="no perfect matching"):
                gs.Dimers(graph)
    assert 20 < feasible < 55


@pytest.mark.parametrize(
    "graph",
    [weighted(nx.cubical_graph(), [2, 0.5, 1, 0, 1.5]), weighted(LADDERS, [2, 3, 1, 0.5, 1, 1, 9, 2])],
    ids=["cube", "bridges"],
)
def test_dimers_follow_the_weights(graph):
    check_law(gs.Dimers(graph), law_of_graph(graph))


def test_weights_survive_every_way_to_embed_and_to_save(tmp_path):
    graph = weighted(nx.grid_2d_graph(2, 4), range(1, 11))
    total = sum(law_of_graph(graph).values())
    plane, embedding = gs.plane_graph(graph), nx.check_planarity(graph)[1]
    nx.set_edge_attributes(embedding, nx.get_edge_attributes(graph, "weight"), "weight")
    turned = plane.with_outer(plane.faces()[1])
    moved = gs.plane_graph(plane, {(r, c): (c, r) for r, c in graph})
    models = [gs.Dimers(each) for each in (graph, plane, embedding, turned, moved)]
    models.append(gs.Dimers(nx.grid_2d_graph(2, 4), weight=range(1, 11)))
    gs.sample(models[3], seed=1).save(tmp_path / "run.npz")
    graph.edges[(0, 0), (0, 1)]["weight"] = 50
    for model in (*models, gs.load(tmp_path / "run.npz").model):
        assert gs.log_partition_function(model) == pytest.approx(math.log(total))
    assert gs.Dimers(graph, weight=None).log_weights is None


def test_a_component_may_lie_in_a_face_of_another():
    graph = nx.union(nx.cycle_graph("abcd"), nx.cycle_graph("ABCD"))
    square = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])
    check_lattice(gs.Dimers(gs.plane_graph(graph, [*square, *3 * square])), brute.matchings(graph))


def test_the_empty_graph_has_one_matching():
    assert list(gs.sample(gs.Dimers(nx.Graph()), 2, seed=1)) == [(), ()]


SQUARE = nx.cycle_graph("abcd")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([nx.complete_bipartite_graph(3, 3)], "not planar: it holds a subdivided K3,3 on the nodes 0, 1"),
        ([nx.Graph(["xy", "ya", "ab", "bc", "ca", "cz"])], "a cycle of length 3, 'a', '[bc]', '[bc]'$"),
        (
            [nx.Graph([*nx.grid_2d_graph(20, 20).edges, ((19, 18), (9, 9))])],
            r"K3,3 through the edge \(\(1[89], ",
        ),
        ([nx.Graph(["ab", "bb"])], "a cycle of length 1, 'b'"),
        ([nx.path_graph(3)], "no perfect matching: it has 2 black and 1 white nodes"),
        ([nx.empty_graph("ab")], "the part with the node 'a' has 1 black and 0 white"),
        (
            [nx.Graph(["ax", "bx", "cx", "cy", "cz"])],
            "2 (black|white) nodes, .*, have only 1 to pair with: '[xc]'",
        ),
        ([weighted(SQUARE, [0, 0])], "no perfect matching of positive weight: .*'a'"),
        ([weighted(SQUARE, [1, -2])], r"the edge \('a', 'd'\) has -2.0"),
        ([weighted(SQUARE, [np.nan])], r"the edge \('a', 'b'\) has nan"),
        ([weighted(SQUARE, [np.inf])], "has inf"),
        ([weighted(SQUARE, ["2"])], "has '2'"),
        ([weighted(SQUARE, [None])], "has None"),
        ([weighted(SQUARE, [1j])], "has 1j"),
        ([weighted(SQUARE, [2]), "cost"], "no edge has the attribute 'cost'"),
        ([SQUARE, [1, 2]], "a number for each of the 4 edges"),
        ([nx.DiGraph(["ab"])], "undirected"),
    ],
)
def test_a_refusal_names_a_witness(arguments, message):
    with pytest.raises((gs.InputError, gs.Infeasible), match=message):
        gs.Dimers(*arguments)


@pytest.mark.parametrize(
    ("matching", "message"),
    [
        (["ab"], "'c' is matched 0 times"),
        (["ac", "bd"], "not an edge"),
        (["cb", "ad"], "weight zero"),
        (7, "edges"),
    ],
)
def test_encode_refuses_what_is_no_matching(matching, message):
    with pytest.raises(gs.InputError, match=message):
        gs.Dimers(weighted(SQUARE, [1, 0])).encode(matching)


BASES = [
    gs.DominoTilings.aztec_diamond(3),
    gs.DominoTilings(UNBALANCED_HOLES),
    gs.DominoTilings(ISLAND),
    gs.LozengeTilings.hexagon(2, 2, 3),
    gs.LozengeTilings(LOZENGE_HOLES),
]


@pytest.mark.parametrize("base", BASES, ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_tiles_have_the_weights_of_brute_force(base, seed):
    arrays = np.random.default_rng(seed).uniform(0, 2, (2 + base.triangular, *base.mask.shape))
    arrays[arrays < 0.08 * seed] = 0
    if law := law_of_tiles(base.mask, *arrays):
        check_weights(base.edge_weighted(*arrays), law)
    else:
        with pytest.raises(gs.Infeasible, match="tiling of positive weight"):
            base.edge_weighted(*arrays)


@pytest.mark.parametrize(
    "base", [gs.DominoTilings.rectangle(4, 4), gs.LozengeTilings.hexagon(2, 2, 2)], ids=str
)
def test_periodic_weights_give_their_law_and_their_densities(base):
    periods = [[[1.5], [1]], [[1, 0.7], [1.2, 1]], [[1, 1, 0.8]]][: 2 + base.triangular]
    full = [np.tile(period, (4, 8))[: len(base.mask), : base.mask.shape[1]] for period in periods]
    law, model = law_of_tiles(base.mask, *full), base.edge_weighted(*periods)
    check_law(model, law)
    found = mixing.statistics(model, 4000, seed=1).tiles["down"]
    for r, c in np.argwhere(base.mask).tolist():
        exact = sum(weight for tiling, weight in law.items() if ((r, c), (r + 1, c)) in tiling) / sum(
            law.values()
        )
        assert abs(found.value[r, c] - exact) <= 4 * found.error[r, c]


@pytest.mark.parametrize("order", [1, 2, 3])
def test_the_two_periodic_diamond_weighs_its_blocks_like_a_chessboard(order):
    model = gs.DominoTilings.two_periodic(order, 0.3)
    right, down = np.full((2, 2 * order, 2 * order), np.nan)
    for i, j in np.ndindex(order, order):
        r, c = i + j, order - 1 - i + j
        right[r : r + 2, c] = down[r, c : c + 2] = 0.3 if (i + j) % 2 else 1
    check_weights(model, law_of_tiles(model.mask, right, down))


@pytest.mark.parametrize("m", [1, 2])
def test_the_two_periodic_diamond_has_the_known_partition_function(m):
    """Of order 4m, it is (2a)^(2m(2m + 1)) (1 + a^2)^(4m^2)."""
    a = 0.4
    found = gs.log_partition_function(gs.DominoTilings.two_periodic(4 * m, a))
    assert found == pytest.approx(2 * m * (2 * m + 1) * math.log(2 * a) + 4 * m**2 * math.log(1 + a**2))


DIAMOND, HEXAGON = gs.DominoTilings.aztec_diamond(2), gs.LozengeTilings.hexagon(1, 1, 1)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: DIAMOND.edge_weighted(1, 1, 1), "two weights"),
        (lambda: HEXAGON.edge_weighted(1, 1), "three weights"),
        (lambda: DIAMOND.edge_weighted(np.ones((3, 4)), 1), r"right has shape \(3, 4\)"),
        (lambda: DIAMOND.edge_weighted(1, [1, 2]), r"down has shape \(2,\)"),
        (lambda: DIAMOND.edge_weighted(1, [[1, -1]]), r"down\[0, 1\] is -1"),
        (lambda: DIAMOND.edge_weighted(np.nan, 1), "right is nan"),
        (lambda: DIAMOND.edge_weighted("2", 1), "real number"),
        (lambda: DIAMOND.edge_weighted(1j, 1), "real number"),
        (lambda: DIAMOND.edge_weighted(0, 0), "no domino tiling of positive weight"),
        (lambda: DIAMOND.edge_weighted(1, 2).edge_weighted(1, 2), "have none yet"),
        (lambda: gs.DominoTilings.two_periodic(4, 0), "positive"),
        (lambda: gs.DominoTilings.two_periodic(4, [1, 2]), "one positive"),
    ],
)
def test_bad_tile_weights_are_refused(build, message):
    with pytest.raises((gs.InputError, gs.Infeasible), match=message):
        build()
