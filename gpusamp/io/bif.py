"""Bayesian networks in the Bayesian Interchange Format, as bnlearn, pgmpy and JavaBayes write it."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpusamp.devices import check_memory
from gpusamp.errors import InputError
from gpusamp.io.rounding import rescale_rounded

_BYTES_PER_ENTRY = 32  # a table and its temporaries, as four float64
_QUOTED_OR_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_QUOTED_OR_MARK = re.compile(r'"[^"\n]*"|[{};]')
_TYPE = re.compile(r"type\s+discrete\s*\[\s*([0-9]{1,9})\s*\]\s*\{(.*)\}", re.DOTALL)
_ROW = re.compile(r"(?:(table|default)\b|\((.*)\))(.*)", re.DOTALL)


class Statement(NamedTuple):
    """A statement's `text` and first `line`. If it heads a block, `body` has the statements inside."""

    line: int
    text: str
    body: tuple["Statement", ...] = ()

    def error(self, cause: str) -> InputError:
        return InputError(f"line {self.line}: {cause}")


def parse_bif(text: str) -> tuple[dict[str, list[str]], dict[str, list[str]], dict[str, np.ndarray]]:
    """The states, the parents and the table of each variable, as `BayesNet` takes them.

    Rows are matched by the states that label them, so they may come in any order.

    >>> parse_bif("variable a { type discrete [2] { no, yes }; } probability (a) { table 0.3, 0.7; }")
    ({'a': ['no', 'yes']}, {'a': []}, {'a': array([0.3, 0.7])})
    """
    states: dict[str, list[str]] = {}
    families: dict[str, tuple[list[str], Statement]] = {}
    for block in _blocks(text):
        if variable := re.fullmatch(r"variable\s+(.+)", block.text, re.DOTALL):
            if (name := variable[1].strip('"')) in states:
                raise block.error(f"variable {name!r} is declared twice")
            states[name] = _states(block)
        elif family := re.fullmatch(r"probability\s*\(\s*([^\s|,].*)\)", block.text, re.DOTALL):
            child, bar, given = family[1].partition("|")
            name, *parents = [child.strip().strip('"'), *_names(given)] if bar else _names(child) or [child]
            if name in families:
                raise block.error(f"variable {name!r} has a second table")
            families[name] = parents, block
        elif not re.match(r"network\b", block.text):
            raise block.error(f"expected network, variable or probability, not {block.text[:30]!r}")
    return (
        states,
        {name: parents for name, (parents, _) in families.items()},
        {name: _table(block, [*parents, name], states) for name, (parents, block) in families.items()},
    )


def _blocks(text: str) -> Iterator[Statement]:
    """Yield the top-level blocks of `text`, without their comments and properties."""
    text = _QUOTED_OR_COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
    depth, start, line, head = 0, 0, 1, Statement(1, "")
    body: list[Statement] = []

    def statement(stop: int) -> Statement:
        piece = text[start:stop]
        return Statement(line + piece.count("\n") - piece.lstrip().count("\n"), piece.strip())

    for mark in _QUOTED_OR_MARK.finditer(text):
        depth += (mark[0] == "{") - (mark[0] == "}")
        if (mark[0], depth) not in (("{", 1), (";", 1), ("}", 0), ("}", -1)):
            continue
        piece = statement(mark.start())
        if depth < 0:
            raise piece.error("a '}' closes nothing")
        if mark[0] == "{":
            head, body = piece._replace(text=piece.text.lstrip("; \n")), []
        elif piece.text and not re.match(r"property\b", piece.text):
            body.append(piece)
        if mark[0] == "}":
            yield head._replace(body=tuple(body))
        start, line = mark.end(), line + text.count("\n", start, mark.end())
    if depth:
        raise head.error("this block is not closed")
    if (rest := statement(len(text))).text.strip(";"):
        raise rest.error(f"expected a block in braces, not {rest.text[:30]!r}")


def _names(text: str) -> list[str]:
    """The names in a list that is separated by commas, or by blanks if it has no comma."""
    pattern = r'"[^"]*"|[^\s",][^",]*' if "," in text else r'"[^"]*"|[^\s"]+'
    return [name.strip().strip('"') for name in re.findall(pattern, text)]


def _states(block: Statement) -> list[str]:
    declared = _TYPE.fullmatch(block.body[0].text) if len(block.body) == 1 else None
    if not declared:
        raise block.error("a variable needs one line like 'type discrete [ 2 ] { yes, no };'")
    names = _names(declared[2])
    if len(names) != int(declared[1]):
        raise block.body[0].error(f"{declared[1]} states are announced, and {len(names)} listed")
    return names


def _numbers(row: Statement, text: str, count: int) -> np.ndarray:
    try:
        numbers = np.array(text.replace(",", " ").split(), np.float64)
    except ValueError as error:
        raise row.error(f"expected probabilities and then ';' ({error})") from None
    if len(numbers) != count:
        raise row.error(f"expected {count} probabilities, not {len(numbers)}")
    return numbers


def _table(block: Statement, scope: list[str], states: dict[str, list[str]]) -> np.ndarray:
    """The table in `block`, with an axis for each variable of `scope`: the parents, then the child."""
    for name in scope:
        if name not in states:
            raise block.error(f"variable {name!r} is not declared")
    *parents, child = scope
    shape = [len(states[name]) for name in scope]
    check_memory(f"the table of {child!r}", _BYTES_PER_ENTRY * math.prod(shape), "it has too many parents")
    table, given, default = np.zeros(shape), np.zeros(shape[:-1], bool), None
    for row in block.body:
        if not (parts := _ROW.fullmatch(row.text)):
            raise row.error(f"expected 'table', 'default' or '(states)', not {row.text[:30]!r}")
        keyword, label, numbers = parts.groups()
        if keyword == "default" and default is None:
            default = _numbers(row, numbers, shape[-1])
            continue
        index = () if keyword else _row_index(row, label, parents, states)
        if keyword == "default" or given[index].any():
            raise row.error(f"this row of {child!r} is given twice")
        if keyword:  # in a whole table, the child's state changes slowest
            table = np.moveaxis(_numbers(row, numbers, table.size).reshape(shape[-1], *shape[:-1]), 0, -1)
        else:
            table[index] = _numbers(row, numbers, shape[-1])
        given[index] = True
    if default is not None:
        table[~given] = default
    elif not given.all():
        first = np.unravel_index(given.argmin(), given.shape)
        absent = ", ".join(states[name][at] for name, at in zip(parents, first, strict=True))
        raise block.error(f"{child!r} has no probabilities" + (f" for ({absent})" if absent else ""))
    return rescale_rounded(table)


def _row_index(
    row: Statement, label: str, parents: list[str], states: dict[str, list[str]]
) -> tuple[int, ...]:
    names = [label.strip().strip('"')] if len(parents) == 1 else _names(label)
    if len(names) != len(parents):
        raise row.error(f"expected the states of {len(parents)} parents, not {len(names)}")
    for parent, name in zip(parents, names, strict=True):
        if name not in states[parent]:
            raise row.error(f"{parent!r} has no state {name!r}")
    return tuple(states[parent].index(name) for parent, name in zip(parents, names, strict=True))
