"""Tidy CSV: a header, and a row for each observation."""

import csv
from collections.abc import Iterable, Iterator, Mapping

from gpusamp.io.output import PathLike
from gpusamp.io.text import writing


def cells(rows: Iterable[Mapping[str, object]]) -> Iterator[list[str]]:
    """The header and then each row, as text. Text that a spreadsheet would run as a formula gets a quote.

    >>> list(cells([{"name": "=1+1", "value": -2, "cap": None}]))
    [['name', 'value', 'cap'], ["'=1+1", '-2', '']]
    """
    for number, row in enumerate(rows):
        if not number:
            yield list(row)
        yield [_text(value) for value in row.values()]


def write_csv(path: PathLike, rows: Iterable[Mapping[str, object]], *, overwrite: bool = False) -> None:
    """Write rows that all have the same keys, atomically."""
    with writing(path, (".csv",), overwrite) as file:
        csv.writer(file).writerows(cells(rows))


def _text(value: object) -> str:
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return "" if value is None else str(value)
