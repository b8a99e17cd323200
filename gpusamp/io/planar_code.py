"""plantri's planar_code and ascii code: the number of nodes, then each node's neighbours clockwise."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
from networkx.utils import UnionFind

from gpusamp.errors import InputError
from gpusamp.geometry.plane import PlaneGraph

Dart = tuple[int, int]  # a node, and a place in its list of neighbours


def split_planar_code(data: bytes) -> Iterator[list[list[int]]]:
    """Yield the neighbour lists of each graph, with nodes counted from 0. In the file, a 0 ends a list."""
    header = re.match(rb">>planar_code( le| be)?<<", data)
    at = header.end() if header else 0
    order = {b" le": "<", b" be": ">", None: "="}[header[1] if header else None]
    while at < len(data):
        wide = data[at] == 0  # a leading 0 announces entries of two bytes
        at += wide
        entries = np.frombuffer(data, f"{order}u2" if wide else "u1", (len(data) - at) // (1 + wide), at)
        size = int(entries[0]) if len(entries) else -1
        lists: list[list[int]] = [[]]
        for entry in map(int, entries[1:]):
            if entry > size:
                raise InputError(f"it is not planar_code: a graph of {size} nodes names node {entry}")
            if entry:
                lists[-1].append(entry - 1)
            elif len(lists) < size:
                lists.append([])
            else:
                break
        else:
            raise InputError("the planar_code ends in the middle of a graph")
        at += (1 + size + sum(map(len, lists))) * (1 + wide)
        yield lists


def split_ascii_code(data: bytes) -> Iterator[list[list[int]]]:
    """Yield the neighbour lists of each line. The nodes are the bytes from "a" on.

    >>> list(split_ascii_code(b"3 bc,ca,ab"))
    [[[1, 2], [2, 0], [0, 1]]]
    """
    for line in filter(None, map(bytes.strip, data.splitlines())):
        size, _, words = line.partition(b" ")
        lists = [[byte - ord("a") for byte in word] for word in words.split(b",")]
        if size != b"%d" % len(lists) or not all(0 <= v < len(lists) for around in lists for v in around):
            raise InputError(f"{line[:40].decode('latin-1')!r} is not a graph in plantri's ascii code")
        yield lists


def check_loops(graph: PlaneGraph) -> None:
    """Refuse a graph whose neighbour lists fit several embeddings.

    The lists do not say which two ends make a loop. If two loops at one node share a face, their four ends
    can be paired in another way.
    """
    loops = np.flatnonzero(np.repeat(graph.edges[:, 0] == graph.edges[:, 1], 2))
    if len(set(zip(graph.tails[loops], graph.left[loops], strict=True))) < len(loops):
        raise InputError("a node has several loops, and plantri's code does not say how they nest")


def from_neighbour_lists(lists: list[list[int]]) -> PlaneGraph:
    """The plane graph in which node `v` has the neighbours `lists[v]`, clockwise.

    >>> from_neighbour_lists([[1, 1], [0, 0]]).faces()
    [(0, 1), (1, 0)]
    """
    pairs = sorted(map(sorted, _pair_darts(lists)))
    number = {dart: 2 * edge + side for edge, pair in enumerate(pairs) for side, dart in enumerate(pair)}
    turn = [number[node, (place - 1) % len(lists[node])] for node, place in number]
    return PlaneGraph(tuple(range(len(lists))), np.array([node for node, _ in number]), np.array(turn))


def _pair_darts(lists: list[list[int]]) -> list[tuple[Dart, Dart]]:
    """Match the two ends of each edge: on a walk around a spanning tree, the other edges nest as brackets."""
    tree = _spanning_forest(lists)
    pairs = [(dart, other) for dart, other in tree.items() if dart < other]
    unseen = {(node, place) for node, around in enumerate(lists) for place in range(len(around))}
    for node in range(len(lists)):
        dart = node, 0
        opened: list[tuple[Dart, tuple[int, int]]] = []
        while dart in unseen:
            unseen.remove(dart)
            tail, head = dart[0], lists[dart[0]][dart[1]]
            if dart in tree:
                dart = tree[dart]
            elif opened and opened[-1][1] == (head, tail):
                pairs.append((opened.pop()[0], dart))
            else:
                opened.append((dart, (tail, head)))
            dart = dart[0], (dart[1] + 1) % len(lists[dart[0]])
        if opened:
            raise InputError("the order of the neighbours is not that of a plane graph")
    return pairs


def _spanning_forest(lists: list[list[int]]) -> dict[Dart, Dart]:
    """Both ends of each edge of a spanning forest, made of edges whose two ends are known.

    Those are the edges without a parallel one, and the first edge between a node and its least neighbour,
    since plantri lists the same one first at both ends.
    """
    count = Counter((u, v) for u, around in enumerate(lists) for v in around)
    for u, v in count:
        if count[u, v] != count[v, u]:
            raise InputError(f"nodes {u + 1} and {v + 1} do not list each other equally often")
    first = {(u, v): (u, place) for u, around in enumerate(lists) for place, v in [*enumerate(around)][::-1]}
    least = [min(around, default=0) for around in lists]
    joined, tree = UnionFind(), {}
    for u, v in sorted(count, key=lambda pair: (count[pair] > 1, pair[0] != least[pair[1]])):
        if joined[u] != joined[v]:
            joined.union(u, v)
            tree[first[u, v]], tree[first[v, u]] = first[v, u], first[u, v]
    return tree
