"""Bad input is refused where it enters, in the model's own terms."""

import networkx as nx
import numpy as np
import pytest

import gpusamp as gs
from tests.models.cases import BIPYRAMID
from tests.models.harness import region

TRIANGLE = nx.cycle_graph(3)
SQUARE = gs.DominoTilings.rectangle(2, 2)
CYCLE = gs.AlphaOrientations(TRIANGLE, 1)
CHAIN = gs.Downsets(nx.DiGraph(["ab"]))

REFUSALS = {
    "need a grid, a torus or a networkx graph": lambda: gs.KHeights([(0, 1)], 2),
    r"0 at \(0, 0\) and 3 at \(1, 1\), which are 2 apart": lambda: gs.KHeights(
        gs.grid(2, 2), 3, {(0, 0): 0, (1, 1): 3}
    ),
    "'x' is not a node": lambda: gs.KHeights(TRIANGLE, 2, {"x": 0}),
    "at most 2, not 3": lambda: gs.KHeights(TRIANGLE, 2, {0: 3}),
    "column of a fixed site must be at most 1": lambda: gs.KHeights(gs.grid(2, 2), 2, {(0, 2): 0}),
    "only a grid or a plane graph has a boundary": lambda: gs.KHeights(gs.torus(4, 4), 2, boundary=0),
    "needs even sides": lambda: gs.honeycomb_torus(3, 4),
    r"\(0, 2\) has height 2: more than 1": lambda: gs.KHeights(gs.torus(1, 3), 2).encode([[0, 1, 2]]),
    r"outside 0\.\.2": lambda: gs.KHeights(gs.grid(1, 2), 2).encode([[2, 3]]),
    "cycle: 'b' < 'c' < 'd' < 'b'": lambda: gs.Downsets(nx.DiGraph(["ab", "bc", "cd", "db"])),
    "cycle: 0 < 0": lambda: gs.Downsets(nx.DiGraph([(0, 0)])),
    "must be a networkx DiGraph": lambda: gs.Downsets(TRIANGLE),
    "holds 'b' but not 'a'": lambda: CHAIN.encode({"b"}),
    "'z' is not an element": lambda: CHAIN.encode({"z"}),
    "above the upper one after step 1": lambda: gs.LatticePaths.between("NE", "EN"),
    r"ends at \(2, 0\), not at \(1, 1\)": lambda: gs.LatticePaths.between("EN", "EE"),
    "letters E and N": lambda: gs.LatticePaths(1, 1).encode("UD"),
    "leaves the region": lambda: gs.LatticePaths.between("EENN", "ENEN").encode("NEEN"),
    r"entry \(0, 1\) has height 2": lambda: gs.PlanePartitions(1, 2, 2).encode([[1, 2]]),
    "column 0 are not": lambda: gs.AlternatingSignMatrices(2).encode([[1, 0], [1, 0]]),
    "it has 5 black and 4 white": lambda: gs.DominoTilings.rectangle(3, 3),
    r"the part with the cell \(0, 0\) has 1 black and 0": lambda: gs.DominoTilings(region("#..#")),
    r"2 black cells, \(0, 0\), \(2, 0\), have only 1 to pair with: \(1, 0\)": lambda: gs.DominoTilings(
        region("#..# #### #..#")
    ),
    "it has 3 up and 1 down": lambda: gs.LozengeTilings(region("..#. .###")),
    "no cells": lambda: gs.DominoTilings(np.zeros((2, 2))),
    "only True and False": lambda: gs.DominoTilings([[2, 1]]),
    "must be a matrix": lambda: gs.DominoTilings(["##", "##"]),
    "same length": lambda: gs.DominoTilings([[1], [1, 1]]),
    "take a smaller region": lambda: gs.LozengeTilings.hexagon(10**7, 10**7, 10**7),
    "are not neighbours": lambda: SQUARE.encode([((0, 0), (1, 1)), ((0, 1), (1, 0))]),
    "is covered 0 times": lambda: SQUARE.encode([((0, 0), (0, 1))]),
    r"\(0, -1\) is outside": lambda: SQUARE.encode([((0, 0), (0, -1))]),
    "pairs of cells": lambda: SQUARE.encode(3),
    "add up to 6, but the number of edges with an end there is 3": lambda: gs.AlphaOrientations(TRIANGLE, 2),
    "node 3 it is 4, but the number of edges with an end there is 3": lambda: gs.AlphaOrientations(
        BIPYRAMID, [1, 1, 1, 4, 2]
    ),
    "no out-degree for 2": lambda: gs.AlphaOrientations(TRIANGLE, {0: 1, 1: 2}),
    "names 7, not in the graph": lambda: gs.AlphaOrientations(TRIANGLE, {0: 1, 1: 1, 2: 1, 7: 0}),
    "must be a whole number": lambda: gs.AlphaOrientations(TRIANGLE, 0.5),
    "not planar": lambda: gs.AlphaOrientations(nx.complete_graph(5), 2),
    "undirected": lambda: gs.AlphaOrientations(TRIANGLE.to_directed(), 2),
    "node 0 has out-degree 2, not 1": lambda: CYCLE.encode(nx.DiGraph([(0, 1), (0, 2), (1, 2)])),
    "lacks the edge": lambda: CYCLE.encode(nx.DiGraph([(0, 1)])),
    "has 6 edges, not 3": lambda: CYCLE.encode(TRIANGLE.to_directed()),
    "0, 2 have odd degree": lambda: gs.EulerianOrientations(nx.path_graph(3)),
    "not a triangulation: the face .* has 4 sides": lambda: gs.SchnyderWoods(nx.cubical_graph()),
    "no face has all of the nodes 0, 1, 2": lambda: gs.SchnyderWoods(BIPYRAMID, (0, 1, 2)),
    "roots must be 3 different nodes": lambda: gs.SchnyderWoods(BIPYRAMID, (0, 1, 1)),
    "not a quadrangulation": lambda: gs.TwoOrientations(TRIANGLE),
    "nodes 0, 1 they add up to 0": lambda: gs.TwoOrientations(nx.cubical_graph(), (0, 1)),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_the_message_names_the_cause(message):
    with pytest.raises(gs.InputError, match=message):
        REFUSALS[message]()


def test_a_plain_grid_needs_no_tables():
    huge = gs.KHeights(gs.torus(10**6, 10**6), k=2, fixed={})
    assert huge.stencil.is_plain
    small = gs.KHeights(gs.grid(2, 2), k=2)
    small.join(np.ones((2, 2)), np.zeros((2, 2)))
    assert "system" not in vars(huge) | vars(small)


def test_later_changes_to_the_input_leave_a_model_alone():
    graph, order, mask = nx.path_graph(2), nx.DiGraph(["ab"]), np.ones((2, 2), bool)
    models = gs.KHeights(graph, 1), gs.Downsets(order), gs.DominoTilings(mask)
    graph.add_node(2)
    order.add_edge("b", "a")
    mask[0] = False
    assert [gs.count(model) for model in models] == [4, 3, 2]
    assert models[2].mask.all()
