import gzip

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpusamp as gs
from gpusamp.io.graphs import read_graph, read_plane_graph, read_poset, read_site_values
from gpusamp.io.planar_code import from_neighbour_lists
from tests.models.cases import planar_multigraph

K4 = bytes([4, 2, 3, 4, 0, 1, 4, 3, 0, 1, 2, 4, 0, 1, 3, 2, 0])


@pytest.fixture
def saved(tmp_path):
    def save(name, contents):
        path = tmp_path / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    return save


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("a.g6", "A_\n"),
        ("a.G6", "\ufeffA_ \r\n\r\n"),
        ("a.txt", ">>graph6<<A_"),
        ("a.s6", ":An\n"),
        ("a.g6", ">>sparse6<<:An\n"),
        ("a.txt", "# one edge\n\n 0   1  # this one\n"),
        ("a.edgelist", "0 1 {'weight': 2, 'colour': 'red'}\n"),
        ("a.txt", "0\t1\t0.5\r\n"),
        ("a.csv", '\ufeff"Source";"Target";"Weight"\r\n"0";"1";"3"\r\n;;\r\n'),
        ("a.csv", "00, 1.0,\n"),
        ("a.txt", "A_\n"),
        ("a", "2 b,a\r\n"),
        ("a.txt.gz", gzip.compress(b"0 1", mtime=0)),
        ("a.plc.gz", gzip.compress(b"\2\2\0\1\0", mtime=0)),
        ("a.txt", "0 1 1e-05"),
        ("a.txt", "0.000000000000000000e+00 1.000000000000000000e+00"),
        ("a.txt", "0\t\t1\n"),
        ("a.csv", ",0,1\n"),
        ("a.tsv", "\tsource\tlabel\ttarget\n7\t0\t\t1\n"),
        (
            "a.txt",
            'Creator "igraph"\ngraph\n[\n node [ id 0 ]\n node [ id 1 ]\n edge [ source 0 target 1 ]\n]',
        ),
        ("a.csv", ",target,source\n7,1,0\n"),
        ("a.pc", b">>planar_code<<\2\2\0\1\0"),
        ("a.plc", b"\2\2\0\1\0"),
        ("a", b">>planar_code le<<\0\2\0\2\0\0\0\1\0\0\0"),
        ("a", b">>planar_code be<<\0\0\2\0\2\0\0\0\1\0\0"),
        (
            "a.xml",
            '<graphml><graph><node id="0"/><node id="1"/><edge source="0" target="1"/></graph></graphml>',
        ),
    ],
)
def test_one_edge(saved, name, contents):
    graph = read_graph(saved(name, contents))
    assert (type(graph), list(graph), list(graph.edges)) == (nx.Graph, [0, 1], [(0, 1)])


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.s6", nx.write_sparse6),
        ("a.graphml", nx.write_graphml),
        ("a.gml.gz", nx.write_gml),
        ("a.txt", nx.write_edgelist),
    ],
)
def test_parallel_edges_and_a_last_isolated_node_are_kept(tmp_path, name, write):
    graph = nx.MultiGraph([(0, 1), (0, 1)])
    graph.add_node(2)
    write(graph, tmp_path / name)
    if name == "a.txt":
        (tmp_path / name).write_text((tmp_path / name).read_text() + "2\n")
    assert nx.utils.graphs_equal(nx.MultiGraph(read_graph(tmp_path / name).edges()), graph.subgraph([0, 1]))
    assert list(read_graph(tmp_path / name)) == [0, 1, 2]


def test_numbers_are_sorted_and_names_keep_their_order(saved):
    assert list(read_graph(saved("a.txt", "10 2\n2 1"))) == [1, 2, 10]
    assert list(read_graph(saved("a.csv", 'Oban,"Ayr, West"\nNew Deer,Oban'))) == [
        "Oban",
        "Ayr, West",
        "New Deer",
    ]


def test_nodes_may_have_the_names_of_columns(saved):
    assert len(read_poset(saved("a.txt", "start end\nstart middle\nmiddle end")).edges) == 3


def test_an_index_chooses_one_of_several_graphs(saved):
    assert len(read_graph(saved("a.g6", "A_\nBw\n"), index=1)) == 3
    assert read_plane_graph(saved("a.pc", b">>planar_code<<\2\2\0\1\0" + K4), index=1).face_count == 4
    with pytest.raises(gs.InputError, match="no graph number 2"):
        read_graph(saved("a.g6", "A_\nBw\n"), index=2)


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("a.g6", "A!", "no character '!'"),
        ("a.g6", "C", "too short or too long"),
        ("a.g6", "A_\nA_\n", "several graphs"),
        ("a.g6", "\n", "no graph"),
        ("a.s6", ":~~~~~~~~", "68,719,476,735 nodes"),
        ("a.txt", "Bww\n", "no line has two nodes"),
        ("a.gz", gzip.compress(b"0 1", mtime=0)[:-9], "cut short"),
        ("a.txt", "3\n0 1\n1 2\n", "line 1 seems to count"),
        ("a.csv", "My roads,\na,b\n", "line 1, 'My roads', is not an edge"),
        ("a.csv", "0,1\n1,NA\n", "line 2 has 'NA' in place of a node"),
        ("a.csv", 'a,b\n"c\nd",a\n', "line 2 has a quote that is not closed"),
        ("a.txt", '"from" "to"\n"1" "a" "b"\n', "line 2 has 'b' after the two nodes"),
        ("a.txt", "a: b\nb: c\n", "line 1 has 'a:' in place of a node"),
        ("a.txt", "a b\nb,c\n", "line 1 is separated by spaces"),
        ("a.txt", "3 bc,ca\n", "not a graph in plantri's ascii code"),
        ("a.gml", "graph [ node [ id 0 ]", "not valid GML"),
        ("a.txt", "", "no graph"),
        ("a.txt", "3 3\n0 1\n1 2\n2 0\n", "line 1 seems to count"),
        ("a.txt", "0 1 2\n1 0 2\n", "line 1 has '2' after the two nodes"),
        ("a.txt", "My graph\n0 1\n", "line 1, 'My graph', is not numbers"),
        ("a.csv", "Roads\nfrom,to\na,b\n", "line 2 is a header"),
        ("a.txt", "0 1".encode("utf-16"), "not UTF-8"),
        ("a.txt", "0 1".encode("utf-16-le"), "not UTF-8"),
        ("a.graphml", "<graphml><graph>", "not valid GraphML"),
        ("a.pc", K4[:-2], "ends in the middle"),
        ("a.pc", b"\2\3\0\1\0", "names node 3"),
        ("a.pc", b"\2\2\0\0", "do not list each other"),
        ("a.pc", K4[:-3] + b"\2\3\0", "not that of a plane graph"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(saved, name, contents, cause):
    with pytest.raises(gs.InputError, match=f"{name}.*{cause}"):
        read_graph(saved(name, contents))


@pytest.mark.parametrize(
    ("contents", "name"),
    [
        ("digraph {\na -> b;\nb -> c;\n}\n", "DOT"),
        ("strict graph G\n{\na -- b\n}\n", "DOT"),
        ("*Vertices 2\n*Edges\n1 2\n", "Pajek"),
        ("c one edge\np edge 2 1\ne 1 2\n", "DIMACS"),
        ("%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 2\n", "Matrix Market"),
        ("\n".join(nx.generate_gexf(nx.path_graph(2))), "GEXF"),
        ('{\n"a": ["b"]\n}', "JSON"),
        ("3 AB AC BC 2 ABC ACB\n", "plantri's double_code"),
        (b"PK\3\4", "an archive"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_other_formats_are_refused_by_name(saved, contents, name):
    for read in (read_graph, read_poset):
        with pytest.raises(gs.InputError, match=f"it is {name}.*does not read"):
            read(saved("a.txt", contents))


@pytest.mark.parametrize("name", ["a.gml", "a.txt"])
def test_gml_of_one_edge(saved, name):
    graph = read_graph(saved(name, "\n".join(nx.generate_gml(nx.path_graph("ab")))))
    assert list(graph.edges) == [("a", "b")]
    assert gs.count(gs.KHeights(graph, 2)) == 7


@pytest.mark.parametrize(
    ("contents", "downsets"),
    [
        ("&CO`?\n", 5),
        (">>digraph6<<&CO`?", 5),
        ("0 10\n1 11\n01 100\n", 27),
        ("source,target\nsource,a\na,sink\n", 4),
        ("graph [ directed 1 node [ id 5 ] node [ id 3 ] edge [ source 5 target 3 ] ]", 3),
        ('"a #b",c\nc,d # the top\n', 4),
    ],
)
def test_orders_have_the_right_number_of_downsets(saved, contents, downsets):
    assert gs.count(gs.Downsets(read_poset(saved("a.txt", contents)))) == downsets


def test_digraph6_has_a_row_for_each_tail(saved):
    """The example in nauty's description of the format."""
    assert list(read_poset(saved("a.d6", "&DI?AO?")).edges) == [(0, 2), (0, 4), (3, 1), (3, 4)]


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("{} {1} {}\n{} {2} {}\n{1} {1, 2} {}\n{2} {1, 2} {}\n", "line 1 is separated by spaces"),
        ("{1} {1, 2}\n{2} {1, 2}\n", "line 1 has .* in place of a node"),
        ("source,target\nsource,a\na,target\n", "line 1 could be a header or an edge"),
        ("a<b\nb<c\n", "line 1, 'a<b', is not an edge"),
    ],
)
def test_an_ambiguous_order_is_refused(saved, contents, cause):
    with pytest.raises(gs.InputError, match=cause):
        read_poset(saved("a.txt", contents))


@pytest.mark.parametrize(
    "body",
    [
        '<node id="a"><graph><node id="b"/><node id="c"/></graph></node>',
        '<node id="a"/><node id="b"/>' + 2 * '<edge id="e" source="a" target="b"/>',
    ],
)
def test_graphml_that_networkx_would_cut_short_is_refused(saved, body):
    with pytest.raises(gs.InputError, match="a graph inside a node, or parallel edges with one id"):
        read_graph(saved("a.graphml", f"<graphml><graph>{body}</graph></graphml>"))


def test_loops_are_read_only_if_their_ends_pair_in_one_way(saved):
    """Graphs 15 and 17 of `plantri -c1 -m1 5`. The count is that of plantri's code with named edges."""
    nested = [[2], [1, 2, 2, 3, 4, 3, 2, 2, 5, 2, 2], [2, 2, 4], [2, 3], [2]]
    code = saved("a.pc", bytes([5, *(entry for around in nested for entry in (*around, 0))]))
    with pytest.raises(gs.InputError, match="several loops"):
        read_plane_graph(code)
    assert nx.number_of_selfloops(read_graph(code)) == 3
    plane = read_plane_graph(saved("a.txt", "5 b,abccbdbcb,bbbcec,b,c"))
    assert set(map(len, plane.faces())) == {3}
    assert gs.count(gs.KHeights(plane, 2)) == 223


def test_a_missing_file_is_bad_input(tmp_path):
    with pytest.raises(gs.InputError, match=r"cannot read .*none\.g6: No such file"):
        read_graph(tmp_path / "none.g6")


def cyclic_words(plane):
    return sorted(min(face[i:] + face[:i] for i in range(len(face))) for face in plane.faces() if face)


@given(st.integers(0, 2**32))
def test_planar_code_keeps_the_faces_of_a_multigraph(seed):
    graph = planar_multigraph(np.random.default_rng(seed))
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    graph.add_edge(0, 6)
    plane = gs.plane_graph(
        nx.convert_node_labels_to_integers(graph.subgraph(nx.node_connected_component(graph, 0)))
    )
    clockwise, heads = np.argsort(plane.turn), plane.edges[:, ::-1].ravel()
    lists = {}
    queue = [int(np.flatnonzero(plane.tails == 0)[0])]
    for first in queue:  # as plantri does: breadth first, each list starting at the edge that found its node
        if plane.tails[first] not in lists:
            darts = [first]
            while clockwise[darts[-1]] != first:
                darts.append(clockwise[darts[-1]])
            lists[plane.tails[first]] = heads[darts].tolist()
            queue.extend(dart ^ 1 for dart in darts)
    number = {node: index for index, node in enumerate(lists)}
    read = from_neighbour_lists([[number[other] for other in around] for around in lists.values()])
    renamed = gs.PlaneGraph(tuple(number[node] for node in plane.nodes), plane.edges, plane.turn)
    assert cyclic_words(read) == cyclic_words(renamed)


def test_planar_code_with_parallel_edges_in_any_rotation():
    for first in ([1, 1, 2], [1, 2, 1], [2, 1, 1]):
        assert sorted(map(len, from_neighbour_lists([first, [0, 0, 2], [0, 1]]).faces())) == [2, 3, 3]


def test_an_order_needs_directions(saved, tmp_path):
    assert list(read_poset(saved("a.txt", "b a\nb a\nc")).adjacency()) == [
        ("b", {"a": {}}),
        ("a", {}),
        ("c", {}),
    ]
    nx.write_graphml(nx.DiGraph([(1, 0)]), tmp_path / "a.graphml")
    assert list(read_poset(tmp_path / "a.graphml").edges) == [(1, 0)]
    with pytest.raises(gs.InputError, match="no direction"):
        read_poset(saved("a.g6", "A_"))


def test_site_values(saved):
    assert read_site_values(saved("a.csv", "node,alpha\n1,2\n0,0\n"), [0, 1]) == {0: 0, 1: 2}
    assert read_site_values(saved("a.txt", "0 3 1\n")) == {(0, 3): 1}
    assert read_site_values(saved("a.csv", "height,column,row\n1,3,0\n")) == {(0, 3): 1}
    assert read_site_values(saved("a.csv", "alpha,node\n0,1\n"), [0, 1]) == {1: 0}
    assert read_site_values(saved("a.txt", "01 2\n1 3.0e+00"), ["1", "01"]) == {"01": 2, "1": 3}
    for text, cause in [
        ("7 NA\n0 1", "line 1 must be"),
        ("0 1\n0 2", "second value"),
        ("7 1", "'7', which is not"),
        ("0 1.5", "whole number"),
    ]:
        with pytest.raises(gs.InputError, match=cause):
            read_site_values(saved("a.txt", text), [0, 1])
