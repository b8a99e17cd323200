"""`gpusamp viterbi`: segment sequences with a hidden Markov model."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gpusamp.cli.console import BackendName, Force, progress_bar
from gpusamp.devices import worth_compiling
from gpusamp.errors import InputError
from gpusamp.io.output import check_output
from gpusamp.plot.figure import FIGURE_SUFFIXES, save_figure

if TYPE_CHECKING:
    import numpy as np

    from gpusamp.tropical import HMM

_BATCH = 2**24  # symbols of short records that are decoded together


def viterbi(
    model: Annotated[
        Path, typer.Argument(help="JSON with states, symbols, initial, transition and emission.")
    ],
    fasta: Annotated[Path, typer.Argument(help="The sequences, plain or gzipped.")],
    out: Annotated[
        Path | None, typer.Option(help="The BED file to write, instead of standard output.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the first record's path and posterior.")] = None,
    record: Annotated[str | None, typer.Option(help="Decode only the record of this name.")] = None,
    backend: BackendName = "auto",
    force: Force = False,
) -> None:
    """Write the most probable hidden states of each sequence as BED, and print the cost of each path."""
    from gpusamp.io.bed import bed_lines, write_bed
    from gpusamp.io.fasta import read_fasta
    from gpusamp.io.models import read_hmm
    from gpusamp.plot.decoding import plot_decoding

    if plot:
        check_output(plot, FIGURE_SUFFIXES, overwrite=force)
    hmm = read_hmm(model)
    records = (entry for entry in read_fasta(fasta) if record in (None, entry[0]))
    summary: list[str] = []
    to_plot: list[tuple[str, str, np.ndarray]] = []

    def paths() -> Iterator[tuple[str, np.ndarray]]:
        for name, sequence, path, cost in _decoded(hmm, records, backend):
            summary.append(f"{name}: {len(path):,} symbols, cost {cost:z.6f}")
            if plot and sequence and not to_plot:
                to_plot.append((name, sequence, path))
            yield name, path
        if not summary:
            raise InputError(f"{fasta} has no record {record!r}")

    lines: Iterable[str] = []
    if out:
        with progress_bar("decoding"):
            write_bed(paths(), hmm.states, out, overwrite=force)
    elif plot:  # the lines wait until the picture is saved
        with progress_bar("decoding"):
            lines = ["".join(bed_lines(name, path, hmm.states)) for name, path in paths()]
    else:
        lines = (line for name, path in paths() for line in bed_lines(name, path, hmm.states))
    if plot:
        if not to_plot:
            raise InputError(f"{fasta} has no symbols to plot")
        name, sequence, path = to_plot[0]
        posterior = hmm.posterior(sequence, backend=_choose_backend(hmm, [sequence], backend))
        save_figure(plot_decoding(path, posterior, hmm.states, name), plot, overwrite=force)
    sys.stdout.writelines(lines)
    print("\n".join(summary), file=sys.stdout if out else sys.stderr)


def _decoded(
    hmm: HMM, records: Iterable[tuple[str, str]], backend: str
) -> Iterator[tuple[str, str, np.ndarray, float]]:
    """Yield each record's name, sequence, path and cost."""
    for batch in _batches(records):
        sequences = [*batch.values(), ""]  # or records of one letter would read as one sequence
        try:
            paths, costs = hmm.viterbi(sequences, backend=_choose_backend(hmm, sequences, backend))
        except InputError:
            for name, sequence in batch.items():
                hmm.encode(sequence, f"record {name!r}")
            raise
        for (name, sequence), path, cost in zip(batch.items(), paths, costs, strict=False):
            if cost == math.inf:
                raise InputError(f"record {name!r} is impossible under the model: every path has cost inf")
            yield name, sequence, path, cost


def _choose_backend(hmm: HMM, sequences: list[str], backend: str) -> str:
    """NumPy for a short job. A command runs once, so no later call would reuse a compilation."""
    operations = sum(map(len, sequences)) * len(hmm.states) ** 3
    return "numpy" if backend == "auto" and not worth_compiling(operations) else backend


def _batches(records: Iterable[tuple[str, str]]) -> Iterator[dict[str, str]]:
    """Yield the records in groups of about `_BATCH` symbols."""
    batch, size = {}, 0
    for name, sequence in records:
        batch[name], size = sequence, size + len(sequence)
        if size >= _BATCH:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch
