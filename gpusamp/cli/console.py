"""What the commands share: common options, the progress bar and the parsing of sizes."""

import logging
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, TextIO

import rich.console
import rich.progress
import typer

from gpusamp.errors import InputError
from gpusamp.progress import Progress, log

FIRST_LINE_SECONDS, LINE_SECONDS = 10, 600
"""With no terminal, progress is written as lines. The pause doubles from the one to the other."""
STATUS_SECONDS = 5
"""A status that has not been renewed for so long is out of date."""

BackendName = Annotated[str, typer.Option(metavar="auto|jax|numpy", help="All give the same answers.")]
Force = Annotated[bool, typer.Option("--force", help="Replace output files that exist.")]
Seed = Annotated[int | None, typer.Option(help="Fixes every bit of the result. Drawn and shown if left out.")]
Dynamics = Annotated[
    str | None,
    typer.Option(
        metavar="heat-bath|layers|walk|shuffling",
        help="All give the same law.",
        show_default="shuffling where that is fastest, else heat-bath",
    ),
]
EngineName = Annotated[str, typer.Option(metavar="auto|cuda|cpu|numpy", help="All give the same bits.")]
KernelName = Annotated[
    str, typer.Option(metavar="NAME", help="The kernel, which with the seed fixes the bits. Results name it.")
]
Threads = Annotated[int | None, typer.Option(help="Of the cpu engine. All cores if left out.")]
MaxSweeps = Annotated[int | None, typer.Option(help="Fail rather than run more sweeps than this.")]


def say(line: str, file: TextIO | None = None) -> None:
    """Print at once, during work that must go on even if nobody reads the output any more."""
    file = file or sys.stdout
    try:
        print(line, file=file, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), file.fileno())


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """Show progress and the library's messages on standard error, until the block ends."""
    display, level = _Display(label), log.level
    log.addHandler(display)
    log.setLevel(logging.INFO)
    try:
        if display.bar.console.is_terminal:
            with suppress(OSError):
                display.bar.start()
        yield display.update
    finally:
        log.removeHandler(display)
        log.setLevel(level)
        if display.bar.live.is_started:
            with suppress(OSError):  # the terminal has gone, and the results are still to be saved
                display.bar.stop()


class _Display(logging.Handler):
    """A bar with the latest status on a terminal, and otherwise a line now and then. Warnings are printed."""

    def __init__(self, label: str) -> None:
        super().__init__()
        self.bar = rich.progress.Progress(
            rich.progress.SpinnerColumn(),
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.TaskProgressColumn("{task.percentage:5.1f}%"),
            rich.progress.TimeElapsedColumn(),
            rich.progress.TextColumn("{task.fields[status]}", markup=False),
            console=rich.console.Console(stderr=True),
            transient=True,
        )
        self.label, self.task = label, self.bar.add_task(label, total=None, status="")
        self.began, self.due = time.monotonic(), float(FIRST_LINE_SECONDS)
        self.status, self.status_ends = "", 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno > logging.INFO:
            say(record.getMessage(), sys.stderr)
        else:
            self.status, self.status_ends = record.getMessage(), time.monotonic() + STATUS_SECONDS
            self.bar.update(self.task, status=self.status)

    def update(self, done: float, total: float) -> None:
        now = time.monotonic()
        status, seconds = self.status if now < self.status_ends else "", now - self.began
        self.bar.update(self.task, completed=done, total=total, status=status)
        if not self.bar.live.is_started and seconds > self.due:
            self.due = seconds + min(seconds, LINE_SECONDS)
            share = f"{done / max(total, 1e-300):.1%} after {seconds:,.0f} s"
            say(f"{self.label}: {share}{'; ' * bool(status)}{status}", sys.stderr)


def parse_sides(option: str, text: str, count: int = 2) -> tuple[int, ...]:
    """Read `count` sides joined by x. A single number stands for all of them.

    >>> parse_sides("--torus", "400x300"), parse_sides("--hexagon", "5", 3)
    ((400, 300), (5, 5, 5))
    """
    parts = [part.strip() for part in re.split("[xX\N{MULTIPLICATION SIGN}]", text)]
    if len(parts) not in (1, count) or not all(re.fullmatch("[0-9]{1,18}", part) for part in parts):
        raise InputError(f"{option} takes sides such as {'x'.join(['40'] * count)}, not {text!r}")
    return tuple(int(part) for part in parts) * (count // len(parts))
