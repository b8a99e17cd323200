"""Every object of each kind, straight from its definition. Nothing here knows about height systems."""

from itertools import combinations, permutations, product

import networkx as nx
import numpy as np


def k_heights(graph, k, fixed=()):
    """As tuples in node order."""
    fixed, found = dict(fixed), [{}]
    for node in graph:
        found = [
            {**heights, node: h}
            for heights in found
            for h in ([fixed[node]] if node in fixed else range(k + 1))
            if all(abs(h - heights.get(other, h)) <= 1 for other in graph[node])
        ]
    return {tuple(heights.values()) for heights in found}


def lattice_graph(rows, cols, steps, periodic):
    """`steps(r, c)` lists where the edges that start at a site lead, relative to it."""
    graph = nx.empty_graph(list(product(range(rows), range(cols))))
    for r, c in list(graph):
        for down, right in steps(r, c):
            other = ((r + down) % rows, (c + right) % cols) if periodic else (r + down, c + right)
            if other in graph:
                graph.add_edge((r, c), other)
    return graph


def square_steps(r, c):
    return [(0, 1), (1, 0)]


def triangular_steps(r, c):
    return [(0, 1), (1, 0), (1, 1)]


def honeycomb_steps(r, c):
    return [(0, 1), (1, 0)] if (r + c) % 2 == 0 else [(0, 1)]


def downsets(poset):
    subsets = (frozenset(s) for size in range(len(poset) + 1) for s in combinations(poset, size))
    return {s for s in subsets if all(u in s for u, v in poset.edges() if v in s)}


def paths(lower, upper):
    def stays_below(first, second):
        return all(first[:t].count("N") <= second[:t].count("N") for t in range(len(first)))

    words = {"".join(word) for word in permutations(lower)}
    return {word for word in words if stays_below(lower, word) and stays_below(word, upper)}


def plane_partitions(a, b, c):
    arrays = np.array(list(product(range(c + 1), repeat=a * b))).reshape(-1, a, b)
    return {tuple(x.ravel()) for x in arrays if (np.diff(x, axis=0) <= 0).all() and (np.diff(x) <= 0).all()}


def alternating_sign_matrices(n):
    def alternates(line):
        signs = [entry for entry in line if entry]
        return signs == [1, -1] * (len(signs) // 2) + [1]

    rows = list(filter(alternates, product((-1, 0, 1), repeat=n)))
    return {sum(m, ()) for m in product(rows, repeat=n) if all(map(alternates, zip(*m, strict=True)))}


def cell_graph(mask, triangular=False):
    graph = lattice_graph(*np.shape(mask), honeycomb_steps if triangular else square_steps, periodic=False)
    return graph.subgraph(map(tuple, np.argwhere(mask).tolist())).copy()


def tilings(mask, triangular=False):
    graph = cell_graph(mask, triangular)

    def cover(cells):
        if not cells:
            yield ()
            return
        first = min(cells)
        for other in cells.intersection(graph[first]):
            for rest in cover(cells - {first, other}):
                yield ((first, other), *rest)

    return set(cover(frozenset(graph)))


def matchings(graph):
    """As tuples of edges in the graph's order: (u, v), or (u, v, key) in a multigraph."""
    chosen = combinations(graph.edges, len(graph) // 2)
    return {edges for edges in chosen if len({node for edge in edges for node in edge[:2]}) == len(graph)}


def orientations(graph, alpha):
    """As frozensets of arcs (u, v), or (u, v, key) in a multigraph."""
    edges, room = list(graph.edges), dict(alpha)

    def extend(done):
        if done == len(edges):
            if not any(room.values()):
                yield ()
            return
        u, v, *key = edges[done]
        for tail, head in {(u, v), (v, u)}:
            if room[tail] > 0:
                room[tail] -= 1
                for rest in extend(done + 1):
                    yield ((tail, head, *key), *rest)
                room[tail] += 1

    return set(map(frozenset, extend(0)))


def eulerian_orientations(graph):
    return orientations(graph, {node: degree // 2 for node, degree in graph.degree})


def patch_graph(mask, triangular, colour=0):
    """The sides of the cells of one colour."""
    graph = nx.Graph()
    for r, c in np.argwhere(mask).tolist():
        if (r + c) % 2 != colour:
            continue
        if not triangular:
            nx.add_cycle(graph, [(r, c), (r, c + 1), (r + 1, c + 1), (r + 1, c)])
        else:
            nx.add_cycle(graph, [(r + colour, c), (r + 1 - colour, c - 1), (r + 1 - colour, c + 1)])
    return graph


def schnyder_woods(graph, roots):
    """As frozensets of (u, v, colour): three trees that obey Schnyder's rule around each inner node."""
    embedding = nx.check_planarity(graph)[1]
    inner = [node for node in graph if node not in roots]
    found = set()
    edges = graph.copy()
    edges.remove_edges_from(combinations(roots, 2))
    for arcs in orientations(edges, {node: 3 * (node in inner) for node in graph}):
        outs = [[(u, v) for v in embedding.neighbors_cw_order(u) if (u, v) in arcs] for u in inner]
        for sense, shifts in product((1, -1), product(range(3), repeat=len(inner))):
            colour = {
                arc: (shift + sense * i) % 3
                for out, shift in zip(outs, shifts, strict=True)
                for i, arc in enumerate(out)
            }
            at_roots = all(roots[c] == v for (u, v), c in colour.items() if v in roots)
            if at_roots and all(_obeys_schnyder(embedding, node, colour) for node in inner):
                found.add(frozenset((*arc, c) for arc, c in colour.items()))
    return found


def _obeys_schnyder(embedding, node, colour):
    """An edge that comes in has neither colour of the two edges out that it lies between."""
    around = list(embedding.neighbors_cw_order(node))
    for walk in (around * 2, around[::-1] * 2):
        last_out = None
        for other in walk:
            if (node, other) in colour:
                last_out = colour[node, other]
            elif colour[other, node] == last_out:
                return False
    return True
