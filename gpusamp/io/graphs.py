"""Reading graphs and orders: edge lists, graph6, sparse6, GraphML and planar_code."""

import re
from collections.abc import Hashable, Iterable
from itertools import islice
from math import inf
from pathlib import Path
from typing import Any, TypeVar
from xml.etree.ElementTree import ParseError

import networkx as nx

from gpusamp.devices import check_memory
from gpusamp.errors import InputError, check_integer
from gpusamp.geometry.plane import PlaneGraph, plane_graph
from gpusamp.io.output import PathLike
from gpusamp.io.planar_code import from_neighbour_lists, split_planar_code
from gpusamp.io.text import Row, reading, table_rows

T = TypeVar("T")

_FORMATS = {
    "graph6": ((".g6", ".graph6", ".s6", ".sparse6"), (b">>graph6<<", b">>sparse6<<")),
    "GraphML": ((".graphml", ".xml"), (b"<?xml", b"<graphml")),
    "planar_code": ((".pc", ".plc", ".planar_code", ".planarcode"), (b">>planar_code",)),
}
_COLUMNS = (
    re.compile("(source|src|from|tail|start|lower)(.?(id|node))?|(node|vertex|id).?1", re.IGNORECASE),
    re.compile("(target|dst|dest|to|head|end|upper)(.?(id|node))?|(node|vertex|id).?2", re.IGNORECASE),
)
_WHOLE = re.compile(r"[-+]?[0-9]{1,18}(\.0*)?")
_WEIGHT = re.compile(r"[-+]?[0-9]*\.[0-9]+(e[-+]?[0-9]+)?")


def read_graph(path: PathLike, index: int | None = None) -> nx.Graph:
    """The undirected graph in a file: a Graph, or a MultiGraph if it has parallel edges.

    The suffix or the file's header tells the format; anything else is an edge list. If the file holds
    several graphs, `index` must choose one, counting from 0. To keep an embedding, use `read_plane_graph`.

    >>> path = getfixture("tmp_path") / "triangle.g6"
    >>> _ = path.write_text("Bw")
    >>> read_graph(path).edges
    EdgeView([(0, 1), (0, 2), (1, 2)])
    """
    with reading(path) as file:
        graph = _read(file, index, directed=False)
    return graph.to_networkx() if isinstance(graph, PlaneGraph) else graph


def read_plane_graph(path: PathLike, index: int | None = None) -> PlaneGraph:
    """The graph in a file, with the embedding of its planar_code or else that of `plane_graph`."""
    with reading(path) as file:
        return plane_graph(_read(file, index, directed=False))


def read_poset(path: PathLike, index: int | None = None) -> nx.DiGraph:
    """The DiGraph of an edge list or a directed GraphML file, in which `u v` means u < v."""
    with reading(path) as file:
        graph = _read(file, index, directed=True)
        if isinstance(graph, PlaneGraph) or not graph.is_directed():
            raise InputError("its edges have no direction; give an order as an edge list or directed GraphML")
    return nx.DiGraph(graph)


def read_site_values(path: PathLike, nodes: Iterable[Hashable] | None = None) -> dict[Hashable, int]:
    """{site: whole number}, from rows `node value` for these `nodes`, or else rows `row column value`."""
    named = {str(node): node for node in nodes or ()}
    form = "a row, a column and a whole number" if nodes is None else "a node and a whole number"
    values: dict[Hashable, int] = {}
    with reading(path) as file:
        rows = table_rows(file.read_text(encoding="utf-8-sig"))
        if rows and rows[0][1][0] not in named and not re.search("[0-9]", rows[0][1][-1]):
            del rows[0]  # a header
        if not rows:
            raise InputError(f"it is empty; each line must be {form}")
        for number, fields in rows:
            numeric = fields if nodes is None else fields[1:]
            if len(fields) != (3 if nodes is None else 2) or not all(map(_WHOLE.fullmatch, numeric)):
                raise InputError(f"line {number} must be {form}, not {' '.join(fields)!r}")
            site: Hashable = tuple(map(_label, fields[:2]))
            if nodes is not None:
                site = named.get(fields[0], named.get(str(_label(fields[0]))))
            if site is None:
                raise InputError(f"line {number} names {fields[0]!r}, which is not in the graph")
            if site in values:
                raise InputError(f"line {number} gives a second value for {site!r}")
            values[site] = int(_label(fields[-1]))
    return values


def _read(file: Path, index: int | None, directed: bool) -> nx.Graph | PlaneGraph:
    data = file.read_bytes()
    start = data[:100].removeprefix(b"\xef\xbb\xbf").lstrip()
    by_header = [name for name, (_, headers) in _FORMATS.items() if start.startswith(headers)]
    by_suffix = [name for name, (suffixes, _) in _FORMATS.items() if file.suffix.lower() in suffixes]
    match [*by_header, *by_suffix, "edge list"][0]:
        case "planar_code":
            return from_neighbour_lists(_choose(split_planar_code(data), index))
        case "graph6":
            lines = re.sub(">>(graph|sparse)6<<", "", data.decode("utf-8-sig")).split()
            return _from_graph6(_choose(lines, index))
        case "GraphML":
            return _from_graphml(data, index, directed)
    return _from_edge_list(_choose([table_rows(data.decode("utf-8-sig"))], index), directed)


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


def _from_graph6(line: str) -> nx.Graph:
    if stray := re.search("[^?-~]", line.removeprefix(":")):
        raise InputError(f"it is not graph6 or sparse6: they have no character {stray[0]!r}")
    if line.startswith(":~~"):  # a few bytes can ask for billions of isolated nodes
        nodes = sum((ord(digit) - 63) << (6 * place) for place, digit in enumerate(line[8:2:-1]))
        check_memory(f"a graph of {nodes:,} nodes", 1000 * nodes, "check the file")
    try:
        return (nx.from_sparse6_bytes if line.startswith(":") else nx.from_graph6_bytes)(line.encode())
    except (nx.NetworkXError, IndexError) as error:
        raise InputError("it is not graph6 or sparse6: the line is too short or too long") from error


def _from_graphml(data: bytes, index: int | None, directed: bool) -> nx.Graph:
    reader = nx.GraphMLReader()
    data = data.removeprefix(b"\xef\xbb\xbf").lstrip()
    try:
        graphs = list(
            reader(string=data.replace(b"<graphml>", f'<graphml xmlns="{reader.NS_GRAPHML}">'.encode()))
        )
    except (ParseError, nx.NetworkXError, ValueError, LookupError) as error:
        raise InputError(f"it is not valid GraphML: {error}") from error
    graph = _choose(graphs, index)
    for _, attributes in graph.nodes(data=True):
        if {"x", "y"} <= attributes.keys():
            attributes["pos"] = attributes["x"], attributes["y"]
    if all(str(_label(node)) == node and _WHOLE.fullmatch(node) for node in graph):
        graph = nx.relabel_nodes(graph, int)
    return _assemble(graph.nodes(data=True), graph.edges(), directed and graph.is_directed())


def _from_edge_list(rows: list[Row], directed: bool) -> nx.Graph:
    if rows and (columns := _named_columns(rows)):
        rows = [(number, [fields[i] for i in columns if i < len(fields)]) for number, fields in rows[1:]]
    for number, fields in rows:
        if len(fields) > 2 and not (len(fields) == 3 and _WEIGHT.fullmatch(fields[2])):
            raise InputError(
                f"line {number} has {len(fields)} fields, but an edge is two nodes; "
                "start a comment with #, or name the columns in a first line, with 'source' and 'target'"
            )
    rows = [(number, ends) for number, fields in rows if (ends := [name for name in fields[:2] if name])]
    if not rows:
        raise InputError("it holds no graph")
    if all(_WHOLE.fullmatch(name) for _, ends in rows for name in ends):
        numbers = [[_label(name) for name in ends] for _, ends in rows]
        _check_not_sizes(rows[0][0], numbers)
        nodes = sorted({node for ends in numbers for node in ends})
        return _assemble(nodes, (ends for ends in numbers if len(ends) == 2), directed)
    _check_names(rows, directed)
    in_order = dict.fromkeys(name for _, ends in rows for name in ends)
    return _assemble(in_order, (ends for _, ends in rows if len(ends) == 2), directed)


def _named_columns(rows: list[Row]) -> list[int] | None:
    """Where the two ends of an edge are, if the first row is a header."""
    header = rows[0][1]
    columns = [i for pattern in _COLUMNS for i, name in enumerate(header) if pattern.fullmatch(name)]
    if len(columns) != 2 or not all(any(map(pattern.fullmatch, header)) for pattern in _COLUMNS):
        return None
    names = {header[i] for i in columns}  # a word that comes again is a node, such as the source of a flow
    return None if any(names.intersection(fields) for _, fields in rows[1:]) else columns


def _check_not_sizes(line: int, numbers: list[list[Any]]) -> None:
    """Refuse a first row `nodes edges` that fits the rest, and is more likely that than an edge."""
    first, *rest = numbers
    if len(first) == 2 and first[1] == len(rest) >= first[0] >= max(map(max, rest), default=inf) > 1:
        raise InputError(
            f"line {line} seems to count the nodes and edges; start it with #, or move it if it is an edge"
        )


def _check_names(rows: list[Row], directed: bool) -> None:
    """Refuse a title, a header or another format, which would otherwise pass as a few more nodes."""
    numbered = [all(map(_WHOLE.fullmatch, ends)) for _, ends in rows]
    worded = [not any(map(_WHOLE.fullmatch, ends)) for _, ends in rows]
    if any(numbered) and sum(numbered) + sum(worded) == len(rows):
        number, ends = rows[worded.index(True)]
        raise InputError(
            f"line {number}, {' '.join(ends)!r}, is not numbers like the other lines; "
            "if it is a title or a header, start it with #"
        )
    for index, (number, ends) in enumerate(rows[1:10], 1):
        if _named_columns(rows[index:]) and not any(set(ends) & set(above) for _, above in rows[:index]):
            raise InputError(f"line {number} is a header; start the lines above it with #")
    if not directed and all(len(ends) == 1 for _, ends in rows):
        raise InputError("no line has two nodes; a file in graph6 or sparse6 needs a name that ends in .g6")


def _label(text: str) -> int | str:
    return int(text.partition(".")[0]) if _WHOLE.fullmatch(text) else text


def _assemble(nodes: Iterable, edges: Iterable, directed: bool) -> nx.Graph:
    edges = list(edges)
    parallel = len(set(map(frozenset, edges))) < len(edges)
    graph = nx.DiGraph() if directed else nx.MultiGraph() if parallel else nx.Graph()
    graph.add_nodes_from(nodes)
    graph.add_edges_from(edges)
    return graph
