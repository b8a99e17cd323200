import networkx as nx
import numpy as np
import pytest

import gpusamp as gs
from gpusamp.io.graphs import read_weighted_graph

WEIGHTS = {(0, 1): 2, (1, 2): 0.5, (2, 3): 3, (0, 3): 1}


def weights_in(path, **options):
    model = gs.Dimers(read_weighted_graph(path, **options))
    names = [tuple(sorted(model.graph.nodes[end] for end in edge)) for edge in model.graph.edges]
    return dict(zip(names, np.ones(len(names)) if model.weight is None else model.weight, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "0 1 2\n1 2 0.5\n2 3 3\n3 0 1\n",
        "0 1 2\n1 2 5e-1\n2 3 3\n3 0\n",
        "0;1;2\n1;2;0,5\n2;3;3\n3;0;1\n",
        "u v weight\n0 1 2\n1 2 .5\n2 3 3\n3 0 1\n",
        "Id,Weight,Source,Target\n7,2,0,1\n8,0.5,1,2\n9,3,2,3\n10,,3,0\n",
        "0 1 {'weight': 2}\n1 2 {'c': 'x', 'weight': np.float64(0.5)}\n# 2 3\n2 3 {'weight': 3.0}\n3 0 {}\n",
    ],
)
def test_edge_lists(text, tmp_path):
    (path := tmp_path / "graph.txt").write_text(text)
    assert weights_in(path) == WEIGHTS
    assert set(weights_in(path, weight=None).values()) == {1}


@pytest.mark.parametrize(
    "write", [nx.write_edgelist, nx.write_weighted_edgelist, nx.write_graphml, nx.write_gml]
)
def test_what_networkx_writes(write, tmp_path):
    write(nx.Graph((*edge, {"weight": weight}) for edge, weight in WEIGHTS.items()), tmp_path / "graph")
    assert weights_in(tmp_path / "graph") == WEIGHTS


def test_graphml_has_a_default_weight(tmp_path):
    graph = nx.Graph([(0, 1, {"weight": 2.0}), (1, 2), (2, 3)], edge_default={"weight": 5.0})
    nx.write_graphml(graph, tmp_path / "graph")
    assert weights_in(tmp_path / "graph") == {(0, 1): 2, (1, 2): 5, (2, 3): 5}


@pytest.mark.parametrize(
    ("text", "expected"),
    [("0 1 5\n1 2 1\n2 3 1\n", [5, 1, 1]), ("1 0 2\n1 2 3\n2 3 0\n", [2, 3, 0]), ("a b 2\n", [2])],
)
def test_whole_numbers_are_weights_where_they_cannot_be_neighbours(text, expected, tmp_path):
    (path := tmp_path / "graph.txt").write_text(text)
    assert [each["weight"] for each in read_weighted_graph(path).attributes] == expected


def test_another_column_must_be_chosen(tmp_path):
    (path := tmp_path / "graph.csv").write_text("source,target,fugacity\n0,1,4\n")
    assert weights_in(path, weight="Fugacity") == {(0, 1): 4}
    with pytest.raises(gs.InputError, match="--weights fugacity"):
        read_weighted_graph(path)
    with pytest.raises(gs.InputError, match="no 'cost', but 'fugacity'"):
        read_weighted_graph(path, weight="cost")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 1 3\n1 2\n2 3\n3\n", "after the two nodes"),
        ("0 1 3\n1 0 2\n2 1 3\n3 0 2\n", "after the two nodes"),
        ("source target\n0 1 0.5\n", "after the two nodes"),
        ("a;b;1,500\n", "decimal comma"),
        ("source,target,weight\na,b,NaN\n", r"\('a', 'b'\) must be a number"),
        ("a b -1\n", r"\('a', 'b'\) has -1"),
    ],
)
def test_doubtful_weights_are_refused(text, message, tmp_path):
    (path := tmp_path / "graph.txt").write_text(text)
    with pytest.raises(gs.InputError, match=message):
        weights_in(path)
