import networkx as nx
import numpy as np
import pytest

import gpusamp as gs

KITE = nx.Graph([(0, 1), (1, 2), (2, 0), (0, 3), (3, 1), (0, 4)])


def face_sets(plane):
    return [set(face) for face in plane.faces()]


def test_positions_decide_the_faces():
    corners = {0: (0, 0), 1: (4, 0), 2: (2, 4)}
    inside = gs.plane_graph(KITE, corners | {3: (2, 1), 4: (-1, 0)})
    outside = gs.plane_graph(KITE, corners | {3: (2, -1), 4: (1, 1)})
    assert face_sets(inside) == [{0, 1, 2, 4}, {0, 1, 3}, {0, 1, 2, 3}]
    assert face_sets(outside) == [{0, 1, 2, 3}, {0, 1, 2, 4}, {0, 1, 3}]


def test_a_planar_embedding_is_kept():
    embedding = nx.PlanarEmbedding()
    embedding.set_data({0: [2, 4, 1, 3], 1: [0, 2, 3], 2: [0, 1], 3: [0, 1], 4: [0]})
    expected = {frozenset(embedding.traverse_face(u, v)) for u, v in embedding.edges}
    assert set(map(frozenset, gs.plane_graph(embedding).faces())) == expected


@pytest.mark.parametrize("lists", [{0: [1], 1: []}, {0: [1, 2], 1: [0, 2], 2: [0]}])
def test_a_planar_embedding_with_a_one_sided_edge_is_refused(lists):
    embedding = nx.PlanarEmbedding()
    embedding.set_data(lists)
    with pytest.raises(gs.InputError, match="PlanarEmbedding is not valid"):
        gs.plane_graph(embedding)


def test_an_own_drawing_with_crossings_is_passed_over():
    graph = nx.complete_graph(4)
    square = dict(enumerate([(0, 0), (1, 0), (1, 1), (0, 1)]))
    nx.set_node_attributes(graph, square, "pos")
    assert gs.plane_graph(graph).face_count == 4
    with pytest.raises(gs.InputError, match="edges cross"):
        gs.plane_graph(graph, square)


def test_components_lie_side_by_side():
    graph = nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))
    corners = np.array([(-1, -1), (1, -1), (0, 1)])
    assert list(gs.plane_graph(graph, np.vstack([corners, corners + 5])).dual().edges) == [(0, 1), (0, 2)]
    with pytest.raises(gs.InputError, match="lies in a face of another"):
        gs.KHeights.on_faces(graph, 2, positions=np.vstack([corners, corners * 5]))


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (nx.petersen_graph(), "subdivided K3,3 on the nodes"),
        (nx.complete_graph(30), "435 pairs of 30 nodes, and at most 84 fit"),
        (nx.grid_2d_graph(15, 15, periodic=True), "K5 or K3,3"),
    ],
)
def test_a_non_planar_graph_is_refused(graph, cause):
    with pytest.raises(gs.InputError, match=f"not planar.*{cause}"):
        gs.plane_graph(graph)


@pytest.mark.parametrize(
    ("edges", "turn", "cause"),
    [([(0, 2)], [0, 1], "node numbers"), ([(0, 1)], [1, 0], "turn"), ([(0, 1)] * 2, [0, 1, 2, 3], "turn")],
)
def test_a_malformed_embedding_is_refused(edges, turn, cause):
    with pytest.raises(gs.InputError, match=cause):
        gs.PlaneGraph((0, 1), edges, turn)


def test_the_least_orientation_has_no_counterclockwise_cycle():
    graph = nx.triangular_lattice_graph(2, 4)
    alpha = dict(nx.DiGraph(list(graph.edges)[::2] + [e[::-1] for e in list(graph.edges)[1::2]]).out_degree)
    model = gs.AlphaOrientations(graph, alpha)
    for heights, sign in ((model.system.bottom, -1), (model.system.top, 1)):
        cycles = [
            [complex(*graph.nodes[v]["pos"]) for v in c] for c in nx.simple_cycles(model.decode(heights))
        ]
        assert {np.sign((np.conj(cycle) * np.roll(cycle, -1)).imag.sum()) for cycle in cycles} == {sign}
