"""Run the GPU benchmarks and the GPU tests within five minutes, and write a report to send in.

Each step is a process of its own with a share of the time, and each line is saved as it comes. So a crash or
a hang costs one step. The report has no user name, host name or path of this machine.
"""

import argparse
import getpass
import os
import platform
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
GRACE_SECONDS = 4
"""A step is interrupted this long before it is killed, so that it can free its GPU."""
ENVIRONMENT = {"PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
PYTEST = ["-m", "pytest", "-q", "--color=no", "--tb=short", "--no-summary", "-p", "benchmarks.gpu"]
FOLDERS = re.compile(r"(?<![\w~/])(?:[A-Za-z]:|\.\.)?(?:[/\\][^\s/\\'\":]+)+[/\\]")
ADDRESS = re.compile(r"\w+://\S+")


class Step(NamedTuple):
    title: str
    share: int
    """Of the time. What a step leaves goes to the later ones."""
    arguments: list[str]
    """For Python."""


def steps(small: bool) -> list[Step]:
    tables = ["-m", "benchmarks.gpu_tables", *["--small"] * small]
    tests = [*PYTEST, "-m", "gpu", "--real-gpu", *["tests/test_gpu.py", "-k", "command_samples"] * small]
    return [
        Step("Devices", 30, ["-m", "gpusamp", "info"]),
        Step("k-heights", 40, [*tables, "heights"]),
        Step("Other lattices", 30, [*tables, "lattices"]),
        Step("Experiments and the proof", 25, [*tables, "experiments"]),
        Step("Tropical inference", 25, [*tables, "tropical"]),
        Step("Tests", 150, tests),
    ]


def pytest_runtest_logreport(report: Any) -> None:
    """As a plugin of pytest, print each failure at once: the time may run out before a summary."""
    if report.failed:
        print(f"\nFAILED {report.nodeid}\n{report.longreprtext}\n")


pytest_collectreport = pytest_runtest_logreport


def anonymous(line: str) -> str:
    """`line` without the folders, addresses, user and host of this machine."""
    for folder, name in (ROOT, ""), (Path(sys.prefix), "PYTHON/"), (Path.home(), "/HOME/"):
        line = line.replace(f"{folder}{os.sep}", name)
    line = FOLDERS.sub(".../", ADDRESS.sub("ADDRESS", line))
    names = {platform.node(): "HOST", platform.node().partition(".")[0]: "HOST", Path.home().name: "USER"}
    with suppress(KeyError, OSError):  # in a container, a user may have no name
        names[getpass.getuser()] = "USER"
    for name in filter(None, names):
        line = re.sub(rf"(?<![A-Za-z0-9]){re.escape(name)}(?![A-Za-z0-9])", names[name], line)
    return line


def run(step: Step, seconds: float, write: Callable[[str], None]) -> tuple[str, str]:
    """Run a step for at most so long, and write its lines. Return how it ended, and its output."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8", "errors": "replace"}
    process = subprocess.Popen(
        [sys.executable, *step.arguments], cwd=ROOT, env=os.environ | ENVIRONMENT, **pipes
    )
    lines: list[str] = []

    def copy() -> None:
        for line in process.stdout:
            lines.append(line)
            write(line.rstrip())

    reader = threading.Thread(target=copy, daemon=True)
    reader.start()
    grace = min(GRACE_SECONDS, seconds / 4)
    try:
        status = process.wait(seconds - grace)
        ending = f"FAILED with status {status}" if status else "finished"
    except subprocess.TimeoutExpired:
        ending = "ran out of time"
        process.send_signal(signal.SIGINT if os.name == "posix" else signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(grace / 2)
    finally:
        process.kill()
    reader.join(grace / 2)
    return ending, "".join(lines)


def report(plan: list[Step], seconds: float, write: Callable[[str], None]) -> bool:
    """Run the steps within so many seconds in all. Return whether all of them finished."""
    deadline, endings = time.monotonic() + seconds, []
    write(f"# gpusamp on a GPU\n\n{platform.system()} on {platform.machine()}, {os.cpu_count()} cores")
    for number, step in enumerate(plan):
        write(f"\n## {step.title}\n\n```")
        began = time.monotonic()
        allowed = (deadline - began) * step.share / sum(later.share for later in plan[number:])
        ending, output = run(step, max(allowed, 0), write)
        write(f"```\n\nThis step {ending} after {time.monotonic() - began:.0f} s.")
        endings.append(ending)
        if re.search(r"^auto +takes cpu", output, re.MULTILINE):
            write("\nThere is no usable GPU, so nothing else was run.")
            return False
    return set(endings) == {"finished"}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu-report.md"), help="default: %(default)s")
    parser.add_argument("--seconds", type=int, default=295, help="the time in all (default: %(default)s)")
    parser.add_argument("--small", action="store_true", help="tiny cases and one test, to try the command")
    parser.add_argument("--force", action="store_true", help="replace the report if it exists")
    arguments = parser.parse_args()
    if arguments.seconds < 1:
        parser.error("--seconds must be at least 1")
    try:
        file = arguments.out.open("w" if arguments.force else "x", encoding="utf-8")
    except FileExistsError:
        parser.error(f"{arguments.out} exists; give another --out, or replace it with --force")
    except OSError as error:
        parser.error(f"cannot write {arguments.out}: {error.strerror}")

    def write(line: str) -> None:
        for stream in file, sys.stdout:
            print(anonymous(line), file=stream, flush=True)

    with file:
        finished = report(steps(arguments.small), arguments.seconds, write)
    print(f"\nThe report is in {arguments.out}.")
    sys.exit(0 if finished else 1)


if __name__ == "__main__":
    main()
