"""Reading graphs, orders and values at their nodes, and telling the format of a graph file."""

import re
from collections.abc import Hashable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TypeVar
from xml.etree.ElementTree import ParseError

import networkx as nx
import numpy as np
from networkx.readwrite.graph6 import data_to_n

from gpusamp.devices import check_memory
from gpusamp.errors import InputError, check_integer
from gpusamp.geometry.networks import make_graph
from gpusamp.geometry.plane import PlaneGraph, plane_graph
from gpusamp.io.edge_lists import parse_edge_list
from gpusamp.io.edge_weights import WEIGHT, take_weights
from gpusamp.io.output import PathLike
from gpusamp.io.planar_code import check_loops, from_neighbour_lists, split_ascii_code, split_planar_code
from gpusamp.io.text import read_bytes, read_text, reading, table_rows, whole_number

T = TypeVar("T")

_BYTES_PER_NODE = 1000  # a generous estimate for networkx
_FORMATS = "an edge list, graph6, sparse6, digraph6, GraphML, GML, or plantri's planar_code or ascii code"

# For each format: a pattern that one of its first lines starts with, and its suffixes.
_SIGNATURES = {
    "planar_code": (rb">>planar_code", ".pc .plc .planar_code .planarcode"),
    "graph6": (rb">>(graph|sparse|digraph)6<<", ".g6 .s6 .d6 .graph6 .sparse6 .digraph6"),
    "GraphML": (rb"(<.*)?<graphml\b", ".graphml"),
    "GML": (rb"graph\s*\[\s*\w+\s", ".gml"),
    "ascii code": (rb"\A(\d+ [a-\xff]+(,[a-\xff]+)+|1 aa(aa)+)$", ""),
    "plantri's double_code": (rb"\A\d+( [A-\xff]+){2,} \d+( [A-\xff]+)+\s*$", ""),
    "plantri's edge_code": (rb">>edge_code", ""),
    "DOT": (rb"(?i:(strict\s+)?(di)?graph)\b[^{\n]*\s*\{(?!['}])", ".dot .gv"),
    "Pajek": (rb"(?i:\*vertices)\b", ""),
    "DIMACS": (rb"p +[a-z]+ +\d+ +\d+", ""),
    "Matrix Market": (rb"%%MatrixMarket", ".mtx"),
    "LEDA": (rb"LEDA\.GRAPH", ""),
    "GEXF": (rb"(<.*)?<gexf\b", ".gexf"),
    "XML other than GraphML": (rb"<\?xml", ".xml"),
    "JSON": (rb'\A(\{\s*".*"\s*:|\[\s*[\[{])', ".json"),
    "TGF": (rb"(?!)", ".tgf"),
    "an archive or a workbook": (rb"\A(PK\x03\x04|BZh.1AY|\xfd7zXZ)", ".zip .bz2 .xz .zst .tar .xls .xlsx"),
}
_SITE_COLUMNS = {"node": 0, "vertex": 0, "face": 0, "site": 0, "row": 0, "column": 1, "col": 1}


def read_graph(path: PathLike, index: int | None = None) -> nx.Graph:
    """The undirected graph in a file: a Graph, or a MultiGraph if it has parallel edges.

    The contents tell the format, or else the suffix. The file may be gzipped, or a pipe, and `-` is standard
    input. If it holds several graphs, `index` must choose one, counting from 0. To keep an embedding, use
    `read_plane_graph`.

    >>> path = getfixture("tmp_path") / "triangle.g6"
    >>> _ = path.write_text("Bw")
    >>> read_graph(path).edges
    EdgeView([(0, 1), (0, 2), (1, 2)])
    """
    with reading(path) as file:
        graph = _read(file, index, directed=False)
    return graph.to_networkx() if isinstance(graph, PlaneGraph) else graph


def read_plane_graph(path: PathLike, index: int | None = None) -> PlaneGraph:
    """The graph in a file, with plantri's embedding if the file has one, and else that of `plane_graph`."""
    with reading(path) as file:
        return _embedded(_read(file, index, directed=False))


def read_weighted_graph(path: PathLike, index: int | None = None, weight: str | None = WEIGHT) -> PlaneGraph:
    """The plane graph in a file, for `Dimers`. `weight` names the attribute or column to read, or is None.

    >>> path = getfixture("tmp_path") / "path.txt"
    >>> _ = path.write_text("a b 0.5\\nb c 2")
    >>> read_weighted_graph(path).attributes
    ({'weight': 0.5}, {'weight': 2.0})
    """
    with reading(path) as file:
        graph = _read(file, index, directed=False, weighted=True)
        if isinstance(graph, nx.Graph):
            take_weights(graph, weight)
        elif weight not in (WEIGHT, None):
            raise InputError(f"its edges have no {weight!r}")
        return _embedded(graph)


def read_poset(path: PathLike, index: int | None = None) -> nx.DiGraph:
    """The DiGraph in a file with directed edges, in which an edge from u to v means u < v."""
    with reading(path) as file:
        graph = _read(file, index, directed=True)
        if isinstance(graph, PlaneGraph) or not graph.is_directed():
            raise InputError(
                "its edges have no direction; "
                "give an order as an edge list, digraph6, or directed GraphML or GML"
            )
    return nx.DiGraph(graph)


def read_site_values(path: PathLike, nodes: Iterable[Hashable] | None = None) -> dict[Hashable, int]:
    """{site: whole number}, from rows `node value` for these `nodes`, or else rows `row column value`.

    A header that has the words `node`, `row` or `column` may put the columns in another order.
    """
    named = {str(node): node for node in nodes or ()}
    form = "a row, a column and a whole number" if nodes is None else "a node and a whole number"
    columns = list(range(3 if nodes is None else 2))
    values: dict[Hashable, int] = {}
    with reading(path) as file:
        rows = table_rows(read_text(file))
        if rows and not any(name in named or whole_number(name) is not None for name in rows[0][1]):
            header = dict(enumerate(rows.pop(0)[1]))
            columns.sort(key=lambda i: _SITE_COLUMNS.get(header.get(i, "").lower(), len(_SITE_COLUMNS)))
        if not rows:
            raise InputError(f"it is empty; each line must be {form}")
        for line, fields in rows:
            ordered = [fields[i] for i in columns] if len(fields) == len(columns) else []
            numbers: list = [*map(whole_number, ordered if nodes is None else ordered[1:])]
            if not numbers or None in numbers:
                raise InputError(f"line {line} must be {form}, not {' '.join(fields)!r}")
            site = tuple(numbers[:2]) if nodes is None else find_node(ordered[0], named)
            if nodes is not None and named.get(str(site)) != site:
                raise InputError(f"line {line} names {ordered[0]!r}, which is not in the graph")
            if site in values:
                raise InputError(f"line {line} gives a second value for {site!r}")
            values[site] = numbers[-1]
    return values


def find_node(name: str, named: dict[str, Hashable]) -> Hashable:
    """The node called `name` in {str(node): node}; or else the integer that it spells, or `name` itself."""
    number = whole_number(name)
    return named.get(name, name if number is None else number)


def _embedded(graph: nx.Graph | PlaneGraph) -> PlaneGraph:
    if isinstance(graph, PlaneGraph):
        check_loops(graph)
    return plane_graph(graph)


def _read(file: Path, index: int | None, directed: bool, weighted: bool = False) -> nx.Graph | PlaneGraph:
    """Graph number `index` of a file. Edges keep directions if `directed`, and attributes if `weighted`."""
    data = read_bytes(file)
    text = data.removeprefix(b"\xef\xbb\xbf").lstrip()
    match _format(text, Path(file.name.lower().removesuffix(".gz")).suffix):
        case "planar_code":
            return from_neighbour_lists(_choose(split_planar_code(data), index))
        case "ascii code":
            return from_neighbour_lists(_choose(split_ascii_code(text), index))
        case "graph6":
            lines = re.sub(r">>\w+6<<", "", text.decode()).split()
            graph = _from_graph6(_choose(lines, index))
        case "GraphML":
            graph = _choose(_graphml_graphs(text), index)
        case "GML":
            graph = _choose([_from_gml(text.decode())], index)
        case "edge list":
            nodes, edges = _choose([parse_edge_list(data.decode("utf-8-sig"), weighted)], index)
            if not edges and not directed:
                raise InputError("no line has two nodes, and it is not graph6 either")
            return _assemble(nodes, edges, directed)
        case other:
            raise InputError(f"it is {other}, which gpusamp does not read; save it as {_FORMATS}")
    for _, attributes in graph.nodes(data=True):
        if {"x", "y"} <= attributes.keys():
            attributes["pos"] = attributes["x"], attributes["y"]
    if all(isinstance(node, str) and re.fullmatch("0|-?[1-9][0-9]{0,17}", node) for node in graph):
        graph = nx.relabel_nodes(graph, int)
    defaults = graph.graph.get("edge_default", {})
    edges = [(u, v, defaults | each if weighted else {}) for u, v, each in graph.edges(data=True)]
    return _assemble(graph.nodes(data=True), edges, directed and graph.is_directed())


def _format(text: bytes, suffix: str) -> str:
    """The name of the format, by the contents, or else by the suffix."""
    if text and all(_is_graph6(line.strip()) for line in text.split(b"\n", 10)[:10] if line.strip()):
        return "graph6"
    start = b"\n".join(line.strip(b" \t") for line in text[: 2**16].splitlines())
    by_start = [name for name, (line, _) in _SIGNATURES.items() if re.search(b"(?m)^" + line, start)]
    by_suffix = [name for name, (_, suffixes) in _SIGNATURES.items() if suffix in suffixes.split()]
    return [*by_start, *by_suffix, "edge list"][0]


def _choose(graphs: Iterable[T], index: int | None) -> T:
    skip = 0 if index is None else check_integer("the index of the graph", index, 0, 2**62)
    found = list(islice(graphs, skip, skip + (2 if index is None else 1)))
    if not found:
        raise InputError(
            f"it holds no graph number {index}, counting from 0" if skip else "it holds no graph"
        )
    if len(found) > 1:
        raise InputError("it holds several graphs; choose one with --graph-index (index= in Python), from 0")
    return found[0]


def _is_graph6(line: bytes) -> bool:
    """Whether a line is sparse6, or is graph6 or digraph6 with the length that its number of nodes needs."""
    if not re.fullmatch(rb"[:&]?(?!~~.{0,5}$|~.{0,2}$)[?-~]+", line):
        return False
    size, digits = _graph6_digits(line)
    bits = size * size if line.startswith(b"&") else size * (size - 1) // 2
    return line.startswith(b":") or len(digits) == (bits + 5) // 6


def _graph6_digits(line: bytes) -> tuple[int, list[int]]:
    """The number of nodes, and the edges as digits of six bits."""
    return data_to_n([byte - 63 for byte in line.lstrip(b":&")])


def _from_graph6(text: str) -> nx.Graph:
    line = text.encode()
    if not _is_graph6(line):
        stray = re.search("(?!^[:&])[^?-~]", text)
        cause = f"they have no character {stray[0]!r}" if stray else "the line is too short or too long"
        raise InputError(f"it is not graph6, sparse6 or digraph6: {cause}")
    size, digits = _graph6_digits(line)
    check_memory(f"a graph of {size:,} nodes", _BYTES_PER_NODE * size, "check the file")
    if line.startswith(b"&"):  # the adjacency matrix, row by row
        bits = np.unpackbits(np.array(digits, np.uint8)[:, None], axis=1)[:, 2:].ravel()
        return nx.from_numpy_array(bits[: size * size].reshape(size, size), create_using=nx.DiGraph)
    return nx.from_sparse6_bytes(line) if line.startswith(b":") else nx.from_graph6_bytes(line)


def _graphml_graphs(data: bytes) -> Iterator[nx.Graph]:
    reader = nx.GraphMLReader()
    data = re.sub(rb"<graphml\s*>", f'<graphml xmlns="{reader.NS_GRAPHML}">'.encode(), data)
    try:
        graphs = list(reader(string=data))
    except (ParseError, nx.NetworkXError, ValueError, LookupError) as error:
        raise InputError(f"it is not valid GraphML: {error}") from error
    tag = f"{{{reader.NS_GRAPHML}}}"
    for graph, element in zip(graphs, reader.xml.findall(tag + "graph"), strict=True):
        edges = len(list(element.iter(tag + "edge")))
        if edges > len(graph.edges) or any(
            node.get("id") not in graph for node in element.iter(tag + "node")
        ):
            raise InputError("it has a graph inside a node, or parallel edges with one id; neither is read")
        yield graph


def _from_gml(text: str) -> nx.Graph:
    """The nodes are named by their labels if each has its own, and else by their ids."""
    text = re.sub(r"(?m)^\s*graph\s*\[", "graph [ multigraph 1 ", text)  # only networkx declares it
    try:
        graph = nx.parse_gml(text, label=None)
    except (nx.NetworkXError, ValueError, TypeError, AttributeError, LookupError, RecursionError) as error:
        raise InputError(f"it is not valid GML: {error}") from error
    labels = {node: str(label) for node, label in graph.nodes(data="label") if label is not None}
    return nx.relabel_nodes(graph, labels) if len(set(labels.values())) == len(graph) else graph


def _assemble(nodes: Iterable, edges: Iterable, directed: bool) -> nx.Graph:
    edges = list(edges)
    parallel = len({frozenset(edge[:2]) for edge in edges}) < len(edges)
    return make_graph(nodes, edges, directed, multi=parallel and not directed)
