"""Coalescence experiments over many cases, which end in a CSV file and survive being killed.

The file appears only when every run is done. Until then the finished runs are in a journal beside it.
"""

import csv
import hashlib
import json
from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from gpusamp.errors import InputError
from gpusamp.io.journal import Journal
from gpusamp.io.output import PathLike, check_output
from gpusamp.io.specs import fingerprint
from gpusamp.io.tidy import cells, write_csv
from gpusamp.lattice.model import Model
from gpusamp.mixing.experiments.coalescence import CoalescenceTimes, check_runs, meeting_ticks
from gpusamp.mixing.experiments.results import Row, prepare
from gpusamp.progress import Progress, silent, stretch
from gpusamp.sampling.driver import check_max_sweeps
from gpusamp.sampling.engines import get_engine
from gpusamp.sampling.engines.base import Engine
from gpusamp.sampling.philox import choose_seed

UNFINISHED = ".unfinished"


@dataclass(frozen=True)
class Case:
    """A chain to time, with the `parameters` that name it. Every case of an experiment has the same keys."""

    model: Model
    dynamics: str
    parameters: Mapping[str, object]


class Experiment:
    """`runs` coalescence runs of each case. Making one checks everything, and writes nothing.

    If `out` or its journal holds this same experiment, that work is taken over, and its seed too if none is
    given. If either holds anything else it is refused, unless `overwrite` is set.
    """

    def __init__(
        self,
        cases: Sequence[Case],
        runs: int,
        out: PathLike | None = None,
        *,
        seed: int | None = None,
        max_sweeps: int | None = None,
        overwrite: bool = False,
        engine: str | Engine = "auto",
        threads: int | None = None,
    ) -> None:
        check_max_sweeps(max_sweeps)
        self.cases, self.runs, self.max_sweeps, self.overwrite = cases, runs, max_sweeps, overwrite
        self.out = None if out is None else check_output(out, (".csv",), overwrite=True)
        self.journal = None if self.out is None else Journal(self.out.with_name(self.out.name + UNFINISHED))
        heading = self._heading()
        self.seed = choose_seed(heading.get("seed", self._seed_in_file()) if seed is None else seed)
        engine = get_engine(engine, threads)
        self._chains = [prepare(case.model, case.dynamics, self.seed, engine, threads) for case in cases]
        for _, runner in self._chains:
            check_runs(runner, 0, runs)
        marks = [
            fingerprint(case.model, dynamics=case.dynamics, named=dict(case.parameters)) for case in cases
        ]
        self.stamp = hashlib.sha256(json.dumps([marks, runs, max_sweeps, self.seed]).encode()).hexdigest()
        self.stamp = f"mix-{self.stamp[:16]}"

        self._resumes = heading.get("experiment") == self.stamp
        self._ticks = [array("q") for _ in cases]
        self._finished = None if overwrite else self._read_finished()
        if self.journal and self._resumes:
            for part in self.journal.entries():
                # A command that was replaced with --force may still be running, and adding its own parts.
                if part["experiment"] == self.stamp and "ticks" in part:
                    known = self._ticks[part["case"]]
                    if len(known) >= part["start"]:
                        known.extend(part["ticks"][len(known) - part["start"] :])
        elif self.journal and self.journal.path.exists() and not overwrite:
            raise InputError(
                f"{self.journal.path} holds an unfinished experiment with other parameters; finish it with "
                "the command that began it, choose another name, or discard it with --force"
            )
        if self.out and not self._finished:
            check_output(self.out, overwrite=overwrite)

    @property
    def done(self) -> int:
        """How many runs are finished, over all cases."""
        return self.runs * len(self.cases) if self._finished else sum(map(len, self._ticks))

    def run(self, progress: Progress = silent) -> list[CoalescenceTimes]:
        """Make the runs that are left, write the file, and return the times of each case."""
        if self._finished is None:
            if self.journal and not self._resumes:
                self.journal.begin({"experiment": self.stamp, "seed": self.seed})
            results = list(self._measure(progress))
            if self.out:
                write_csv(
                    self.out, self.rows(results), overwrite=self.overwrite or bool(self._read_finished())
                )
            self._finished = results
        if self.journal:
            self.journal.path.unlink(missing_ok=True)
        return self._finished

    def rows(self, results: Sequence[CoalescenceTimes]) -> Iterator[Row]:
        """A row for each run of each case."""
        for case, times in zip(self.cases, results, strict=True):
            for row in times.rows():
                yield {"model": row["model"], **case.parameters, **row, "experiment": self.stamp}

    def _measure(self, progress: Progress) -> Iterator[CoalescenceTimes]:
        work = np.cumsum([0, *(setting.sites + 1 for setting, _ in self._chains)]).tolist()
        for number, ((setting, runner), ticks) in enumerate(zip(self._chains, self._ticks, strict=True)):
            left = range(len(ticks), self.runs)
            gain = (setting.sites + 1) * len(left) / self.runs
            report = stretch(progress, work[number + 1] - gain, gain, work[-1])
            for part in meeting_ticks(setting, runner, left, self.max_sweeps, report):
                if self.journal:
                    where = {"experiment": self.stamp, "case": number, "start": len(ticks)}
                    self.journal.add({**where, "ticks": part.tolist()})
                ticks.frombytes(part.tobytes())
            yield CoalescenceTimes.from_ticks(setting, 0, self.max_sweeps, np.array(ticks))

    def _heading(self) -> dict:
        if self.journal is None or not check_output(self.journal.path, overwrite=True).exists():
            return {}
        return next(self.journal.entries(), {})

    def _seed_in_file(self) -> int | None:
        if self.out and not self.overwrite:
            with suppress(*_NOT_OURS):
                header, row = next(rows := _read(self.out)), next(rows)
                return int(row[header.index("seed")]) % 2**64
        return None

    def _read_finished(self) -> list[CoalescenceTimes] | None:
        """The results in `out`, if it is cell for cell what this experiment writes for them."""
        if self.out:
            with suppress(*_NOT_OURS):
                header = next(rows := _read(self.out))
                columns = header.index("updates"), header.index("censored")
                table = np.fromiter((int(row[column]) for row in rows for column in columns), np.int64)
                table = table.reshape(len(self.cases), self.runs, 2)
                results = [
                    CoalescenceTimes(setting, 0, self.max_sweeps, found[:, 0], found[:, 1] > 0)
                    for (setting, _), found in zip(self._chains, table, strict=True)
                ]
                if all(a == b for a, b in zip_longest(_read(self.out), cells(self.rows(results)))):
                    return results
        return None


_NOT_OURS = (OSError, csv.Error, ValueError, OverflowError, IndexError, StopIteration)
"""What reading a missing or foreign file as an experiment's may raise. Such a file is then left alone."""


def _read(path: Path) -> Iterator[list[str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        yield from filter(None, csv.reader(file))
