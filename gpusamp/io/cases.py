"""Rows of evidence for a Bayesian network, in CSV."""

import csv
import io

from gpusamp.errors import InputError
from gpusamp.io.output import PathLike
from gpusamp.io.text import open_text
from gpusamp.tropical.costs import as_names, listing
from gpusamp.tropical.network import BayesNet

_UNOBSERVED = ("", "?", "*", "NA", "N/A")


def read_cases(path: PathLike, net: BayesNet) -> list[dict[str, str]]:
    """One {variable: state} for each row under a header of variables.

    A cell that is empty, or holds ?, *, NA or N/A without that being a state, is unobserved.
    Blank lines are skipped; but between the rows of a single column, each is an empty cell.
    """
    with open_text(path) as file:
        text = file.read().strip(" \n")
        delimiter = max(",;\t", key=text.partition("\n")[0].count)
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [[cell.strip() for cell in row] or [""] for row in reader]
        except csv.Error as error:
            raise InputError(f"line {reader.line_num}: {error}") from error
        rows = [row for row in rows if row != [""] or len(rows[0]) == 1]
        if len(rows) < 2:
            raise InputError("it needs a header of variables, and a row of states for each case")
        for name in as_names("the header", filter(None, rows[0])):
            if name not in net.states:
                raise InputError(f"the header has {name!r}, but the variables are {listing(net.variables)}")
        return [_case(number, rows[0], row, net) for number, row in enumerate(rows[1:], 1)]


def _case(number: int, header: list[str], row: list[str], net: BayesNet) -> dict[str, str]:
    if len(row) != len(header):
        raise InputError(f"case {number:,} has {len(row)} cells, and the header has {len(header)}")
    case = {}
    for name, cell in zip(header, row, strict=True):
        if cell in net.states.get(name, ()):
            case[name] = cell
        elif cell not in _UNOBSERVED:
            raise InputError(f"case {number:,}: {cell!r} is not a state of the column {name!r}")
    return case
