"""Decoded paths as BED intervals."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from gpusamp.errors import InputError
from gpusamp.io.output import PathLike
from gpusamp.io.text import writing

_CHUNK = 2**20  # positions that are searched for changes of state at once


def bed_lines(name: str, path: np.ndarray, states: Sequence[str]) -> Iterator[str]:
    r"""One line for each run of a state: 0-based and half-open. An impossible observation has none.

    >>> list(bed_lines("chr1", np.array([0, 0, 1]), ["AT", "GC"]))
    ['chr1\t0\t2\tAT\n', 'chr1\t2\t3\tGC\n']
    """
    for text in (name, *states):
        if not re.fullmatch(r"[^\t\r\n]+", text):
            raise InputError(f"BED cannot hold the name {text!r}")
    if len(path) and path[0] >= 0:
        yield from (f"{name}\t{start}\t{stop}\t{state}\n" for start, stop, state in state_runs(path, states))


def state_runs(path: np.ndarray, states: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """Yield the start, the end and the state of each run in a path that is not empty."""
    start = 0
    for at in range(0, len(path), _CHUNK):
        stops = at + 1 + np.flatnonzero(np.diff(path[at : at + _CHUNK + 1]))
        for stop, state in zip(stops.tolist(), path[stops - 1].tolist(), strict=True):
            yield start, stop, states[state]
            start = stop
    yield start, len(path), states[path[-1]]


def write_bed(
    paths: Iterable[tuple[str, np.ndarray]], states: Sequence[str], out: PathLike, *, overwrite: bool = False
) -> None:
    """Write named `paths` as they come. The file appears only once all of them are in it."""
    with writing(out, [".bed"], overwrite) as file:
        for name, path in paths:
            file.writelines(bed_lines(name, path, states))
