"""`gpusamp robustness`: how far an HMM's costs can move before the Viterbi path changes."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gpusamp.cli import families as options
from gpusamp.cli.console import BackendName, Force, progress_bar
from gpusamp.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from gpusamp.tropical import Robustness


def robustness(
    model: Annotated[Path, typer.Argument(help="An HMM in JSON, as for viterbi.")],
    fasta: Annotated[Path, typer.Argument(help="The sequence, plain or gzipped.")],
    vary: Annotated[
        list[str] | None,
        typer.Option(help="A parameter, or several as one: s01=s10. Repeatable; by default each in turn."),
    ] = None,
    record: Annotated[str | None, typer.Option(help="Which record, if the file has several.")] = None,
    x_range: Annotated[
        str | None, typer.Option(help="Map two --vary: the first one's costs, low,high.")
    ] = None,
    y_range: Annotated[
        str | None, typer.Option(help="The second one's. By default each covers its interval.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the map of two --vary (.png, .svg or .pdf).")
    ] = None,
    as_json: options.Json = False,
    out: Annotated[Path | None, typer.Option(help="Write the intervals, paths and regions (.json).")] = None,
    backend: BackendName = "auto",
    effort: Annotated[float | None, typer.Option(help="Multiply the limits on a map by this.")] = None,
    force: Force = False,
) -> None:
    """Find the exact interval of a cost, or the region of two, in which the Viterbi path stays the best."""
    from gpusamp import tropical as tp
    from gpusamp.io.models import read_hmm
    from gpusamp.io.parametric import robustness_document

    mapped = any(option is not None for option in (plot, x_range, y_range))
    if mapped and len(vary or ()) != 2:
        raise InputError("a map takes two parameters, such as --vary s01=s10 --vary t00")
    if effort is not None and not mapped:
        raise InputError("--effort limits a map, so it goes with --plot, --x-range or --y-range")
    report = options.Report([out] if out else [], [plot], as_json, force, [".json"])
    hmm, sequence = read_hmm(model), _one_record(fasta, record)
    groups = [options.split(group, "=") for group in vary or ()]
    groups = groups or [[name] for name in tp.HMMFamily(hmm.states, hmm.symbols, initial=True).parameters]

    intervals, chart = [], None
    with progress_bar("decoding") as progress:
        for group in groups:
            intervals.append(tp.robustness(hmm, sequence, group, backend=backend))
            progress(len(intervals), len(groups))

    with report:
        report.say(f"Viterbi path: {len(sequence):,} positions, {_switches(intervals[0].path)}")
        report.say(*map(_describe, intervals))
        if mapped:
            x, y = groups
            ranges = (None if text is None else options.split(text) for text in (x_range, y_range))
            effort = 1 if effort is None else effort
            with progress_bar("mapping") as progress:
                chart = tp.region_map(
                    hmm, sequence, x, y, *ranges, backend=backend, effort=effort, progress=progress
                )
            report.say(f"Regions in the map: {len(chart.regions):,}")
        report.write(lambda progress: robustness_document(hmm.states, intervals, chart))
        if chart:
            report.draw(plot, chart.plot)


def _one_record(path: Path, wanted: str | None) -> str:
    from gpusamp.io.fasta import read_fasta

    matches = (sequence for name, sequence in read_fasta(path) if wanted in (None, name))
    if (sequence := next(matches, None)) is None:
        raise InputError(f"{path} has no record" + (f" called {wanted!r}" if wanted else ""))
    if next(matches, None) is not None:
        remedy = f" called {wanted!r}" if wanted else "; choose one with --record"
        raise InputError(f"{path} has several records{remedy}")
    return sequence


def _switches(path: np.ndarray) -> str:
    count = int((path[1:] != path[:-1]).sum())
    return f"{count:,} switch{'' if count == 1 else 'es'}"


def _describe(interval: Robustness) -> str:
    cost, low, high = (f"{float(value):.10g}" for value in (interval.cost, interval.low, interval.high))
    least, most = interval.weights
    lines = [
        f"{interval.parameter}: cost {cost} may go from {low} to {high} (weight {least:.6g} to {most:.6g})"
    ]
    for side, path in (("below", interval.below), ("above", interval.above)):
        if path is not None:
            (changed,) = (path != interval.path).nonzero()
            lines.append(
                f"  {side}: a path with {_switches(path)}, which differs at {len(changed):,} of the "
                f"positions {changed[0] + 1:,} to {changed[-1] + 1:,}"
            )
    return "\n".join(lines)
