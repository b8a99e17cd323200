"""Decoded paths as BED intervals."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from gpusamp.errors import InputError
from gpusamp.io.output import PathLike, atomic, check_output

_CHUNK = 2**20  # positions that are searched for changes of state at once


def bed_lines(name: str, path: np.ndarray, states: Sequence[str]) -> Iterator[str]:
    r"""One line for each run of a state: 0-based and half-open. An impossible observation has none.

    >>> list(bed_lines("chr1", np.array([0, 0, 1]), ["AT", "GC"]))
    ['chr1\t0\t2\tAT\n', 'chr1\t2\t3\tGC\n']
    """
    for text in (name, *states):
        if not re.fullmatch(r"[^\t\r\n]+", text):
            raise InputError(f"BED cannot hold the name {text!r}")
    if not len(path) or path[0] < 0:
        return
    start = 0
    for at in range(0, len(path), _CHUNK):
        stops = at + 1 + np.flatnonzero(np.diff(path[at : at + _CHUNK + 1]))
        for stop, state in zip(stops.tolist(), path[stops - 1].tolist(), strict=True):
            yield f"{name}\t{start}\t{stop}\t{states[state]}\n"
            start = stop
    yield f"{name}\t{start}\t{len(path)}\t{states[path[-1]]}\n"


def write_bed(
    paths: Iterable[tuple[str, np.ndarray]], states: Sequence[str], out: PathLike, *, overwrite: bool = False
) -> None:
    """Write named `paths` as they come. The file appears only once all of them are in it."""
    out = check_output(out, [".bed"], overwrite=overwrite)
    with atomic(out) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        for name, path in paths:
            file.writelines(bed_lines(name, path, states))
