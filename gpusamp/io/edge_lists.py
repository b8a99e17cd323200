"""Edge lists, in which each row is an edge or a single node.

Almost any text splits into such rows. So the checks here refuse a title, a count or another syntax, which
would otherwise pass as a few more nodes.
"""

import re

from gpusamp.errors import InputError
from gpusamp.io.edge_weights import NUMBER, WEIGHT
from gpusamp.io.text import Row, table_rows, whole_number

_ATTRIBUTES = re.compile(r"[ \t,;]\{'[^'\r\n]*':[^\r\n]*")  # of an edge, as networkx writes them
_ATTRIBUTE = re.compile(r"'([^']*)': (?:np\.\w+\()?([^,})]*)")
_SYNTAX = re.compile(r":$|->|\s(--|[<>])\s|^[0-9.]+(\s+[0-9.]+)+$")  # such as "a:", "a->b" or "1 2"
_MISSING = re.compile(r"(?i)n/?a|nan|#.*")  # what R, NumPy and spreadsheets write for a missing number
_COLUMNS = (
    re.compile("(?i)(source|src|from|tail|start|lower)(.?(id|node))?|(node|vertex|id).?1"),
    re.compile("(?i)(target|dst|dest|to|head|end|upper)(.?(id|node))?|(node|vertex|id).?2"),
)


def parse_edge_list(text: str, weighted: bool = False) -> tuple[list, list[tuple]]:
    """The nodes and the edges. Nodes are ascending integers if that keeps them apart, and else names.

    If `weighted`, each edge ends with a dict of its other columns or attributes, as text.

    >>> parse_edge_list("10 2\\n7")
    ([2, 7, 10], [(10, 2)])
    >>> parse_edge_list("1 01")
    (['1', '01'], [('1', '01')])
    """
    rows, attributes = _split(table_rows(_ATTRIBUTES.sub("", text)), weighted)
    if not rows:
        raise InputError("it holds no graph")
    nodes, edges = _name_nodes(rows)
    if not weighted:
        return nodes, edges
    for line, words in enumerate(text.splitlines(), 1):
        if line in attributes and (braces := _ATTRIBUTES.search(words)):
            attributes[line].update(_ATTRIBUTE.findall(braces[0]))
    lines = [line for line, ends in rows if len(ends) == 2]
    return nodes, [(*edge, attributes[line]) for edge, line in zip(edges, lines, strict=True)]


def _name_nodes(rows: list[Row]) -> tuple[list, list[tuple]]:
    names = list(dict.fromkeys(name for _, ends in rows for name in ends))
    node: dict = {name: whole_number(name) for name in names}
    plain = [name for name in names if name.isdigit()]  # 2.0 is 2, as pandas writes it, but 02 may not be
    if None in node.values():
        _check_names(rows, {name for name in names if node[name] is None})
    elif len(plain) == len(set(map(node.get, plain))):
        edges = [(node[ends[0]], node[ends[1]]) for _, ends in rows if len(ends) == 2]
        _check_not_sizes(rows[0][0], [node[name] for name in rows[0][1]], edges)
        return sorted(set(node.values())), edges
    return names, [tuple(ends) for _, ends in rows if len(ends) == 2]


def _split(rows: list[Row], weighted: bool) -> tuple[list[Row], dict[int, dict[str, str]]]:
    """The one or two nodes of each row below the header; and for each line, its other columns by name."""
    if rows and (columns := _header(rows)):
        (_, header), *rows = rows
        others = {i: name for i, name in enumerate(header) if i not in columns}
        attributes = {line: {others[i]: row[i] for i in others if i < len(row)} for line, row in rows}
        rows = [(line, [row[i] for i in columns if i < len(row)] + row[len(header) :]) for line, row in rows]
        weights = not weighted and _has_weights(rows, expected=False)
    else:
        attributes = {line: {WEIGHT: row[2]} if row[2:] not in ([], ["{}"]) else {} for line, row in rows}
        weights = _has_weights(rows, expected=weighted)
    for line, fields in rows:
        rest = " ".join(fields[2:])
        if rest not in ("", "{}") and not (weights and NUMBER.fullmatch(rest)):
            raise InputError(
                f"line {line} has {rest[:40]!r} after the two nodes of an edge; start a comment or a title "
                "with #, or name every column in a first line, with 'source' and 'target' among them"
            )
    return [(line, ends) for line, row in rows if (ends := [name for name in row[:2] if name])], attributes


def _has_weights(rows: list[Row], expected: bool) -> bool:
    """Whether a third column holds weights. Whole numbers could also be more neighbours of the first node.

    Where weights are `expected`, they are taken as such if the rows are no list of neighbours.
    """
    edges = [fields for _, fields in rows if len(fields) > 1]
    triples = [fields for fields in edges if len(fields) == 3]
    if not all(third.isdigit() for *_, third in triples):
        return True
    nodes = {name for _, fields in rows for name in fields[:2]}
    repeats = len({first for first, *_ in edges}) < len(edges)
    stray = any(third not in nodes or third in ends for *ends, third in triples)
    return expected and (repeats or (stray and len(triples) == len(edges)))


def _header(rows: list[Row]) -> list[int] | None:
    """The columns of an edge's two ends, or None if the first row does not name them."""
    (line, header), *body = rows
    columns = [[i for i, name in enumerate(header) if pattern.fullmatch(name)] for pattern in _COLUMNS]
    if list(map(len, columns)) != [1, 1]:
        return [0, 1] if [name.lower() for name in header[2:]] == [WEIGHT] else None
    if len(header) == 2:  # it could be an edge, the more likely the more of its words are nodes below
        nodes = len({name for _, fields in body for name in fields if name in header})
        usual = {name.lower() for name in header} in ({"source", "target"}, {"from", "to"})
        if nodes == (2 if usual else 1):
            raise InputError(
                f"line {line} could be a header or an edge; start it with #, or move it if it is an edge"
            )
        if nodes == 2:
            return None
    return columns[0] + columns[1]


def _check_not_sizes(line: int, first: list[int], edges: list[tuple]) -> None:
    """Refuse a `first` row that could be `nodes` or `nodes edges`, given the edges below it."""
    nodes, *count = first
    edges = edges[len(count) :]
    largest = max(map(max, edges), default=0)
    counts_both = count == [len(edges)] and 1 < largest <= nodes <= len(edges) + 1
    if counts_both or (not count and 1 < nodes == largest + 1):
        raise InputError(
            f"line {line} seems to count the nodes or edges; "
            "start it with #, or move it down if it is part of the graph"
        )


def _check_names(rows: list[Row], words: set[str]) -> None:
    """Refuse the names that are not numbers, `words`, if they are another syntax, a title or a header."""
    joined = {name for _, ends in rows if len(ends) == 2 for name in ends}
    all_missing = all(map(_MISSING.fullmatch, words))
    first_line = {name: line for line, ends in reversed(rows) for name in ends if name in words}
    for name in sorted(first_line, key=first_line.__getitem__):
        if all_missing or _SYNTAX.search(name) or sum(map(name.count, "([{")) != sum(map(name.count, ")]}")):
            raise InputError(
                f"line {first_line[name]} has {name!r} in place of a node; an edge is two names with nothing "
                "else around them, and a name with a space or a comma needs quotes"
            )
    line, (first, *_) = rows[0]
    if first not in joined and not re.fullmatch(r"[-+]?\w+(\.\w*)?", first):
        raise InputError(
            f"line {line}, {first[:40]!r}, is not an edge; start it with # if it is a title, "
            "or move it below an edge if it is a node"
        )
    worded = [(line, ends) for line, ends in rows if not words.isdisjoint(ends)]
    if len(worded) < len(rows) and all(words.issuperset(ends) for _, ends in worded):
        raise InputError(
            f"line {worded[0][0]}, {' '.join(worded[0][1])!r}, is not numbers like the other lines; "
            "if it is a title or a header, start it with #"
        )
    for index, (line, ends) in enumerate(rows[1:10], 1):
        others = (name for _, other in rows[:index] + rows[index + 1 :] for name in other)
        if _header([(line, ends)]) and set(ends).isdisjoint(others):
            raise InputError(f"line {line} is a header; start the lines above it with #")
