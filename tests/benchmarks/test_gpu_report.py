"""The command that reports on a GPU, run on the stand-in."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from benchmarks import gpu
from benchmarks.gpu import ROOT, Step

CUPY = """
import sys
from tests.sampling.emulator import H100, Machine
sys.modules["cupy"] = Machine({}).cupy
"""


def command(folder, cards, *options):
    (folder / "cupy.py").write_text(CUPY.format(cards))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), str(ROOT)])}
    arguments = [sys.executable, "-m", "benchmarks.gpu", *options]
    return subprocess.run(arguments, cwd=folder, env=environment, capture_output=True, text=True)


def test_every_step_runs(tmp_path):
    outcome = command(tmp_path, "H100", "--small", "--seconds", "3000")
    text = (tmp_path / "gpu-report.md").read_text()
    assert (outcome.returncode, text.count("This step finished")) == (0, 6), text
    for part in "cuda:0  emulated H100", "CuPy 14", "| layers |", "the proof", "Viterbi", "1 passed":
        assert part in text


def test_without_a_gpu_the_report_says_why_and_is_kept(tmp_path):
    assert command(tmp_path, "").returncode == 1
    text = (tmp_path / "gpu-report.md").read_text()
    assert "cudaErrorNoDevice" in text
    assert "## Tests" not in text
    assert "--force" in command(tmp_path, "").stderr
    assert (tmp_path / "gpu-report.md").read_text() == text


def test_a_crash_or_a_hang_costs_one_step():
    deaf = "import signal, time; signal.signal(2, signal.SIG_IGN); print('before the hang'); time.sleep(600)"
    scripts = "import os; print('before the crash'); os._exit(9)", deaf, "print('the last')"
    lines, began = [], time.monotonic()
    assert not gpu.report([Step("a step", 1, ["-c", script]) for script in scripts], 8, lines.append)
    assert time.monotonic() - began < 60
    assert {"before the crash", "before the hang", "the last"} <= set(lines)
    endings = [
        line.partition("This step ")[2].partition(" after")[0] for line in lines if "This step" in line
    ]
    assert endings == ["FAILED with status 9", "ran out of time", "finished"]


def test_a_failure_is_reported_although_the_tests_never_end(tmp_path):
    tests = tmp_path / "test_two.py"
    tests.write_text("import os\ndef test_first(): assert 2 + 2 == 5\ndef test_second(): os._exit(9)")
    ending, output = gpu.run(Step("tests", 1, [*gpu.PYTEST, str(tests)]), 600, lambda line: None)
    assert ending == "FAILED with status 9"
    assert "test_first" in output
    assert "2 + 2" in output


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('File "/home/Ada King/envs/x/cupy/core.py", line 3', 'File ".../core.py", line 3'),
        ("cannot write /tmp/pytest-of-ada/run.zarr", "cannot write .../run.zarr"),
        ("../../scratch/project7/lib/x.py:3: in f", ".../x.py:3: in f"),
        (r"C:\Users\someone\x.dll is missing", ".../x.dll is missing"),
        ("ada@node7.example.org, node7_2, tcp://10.1.2.3:8786", "USER@HOST, HOST_2, ADDRESS"),
        (f"{ROOT / 'tests/test_gpu.py'}:7", "tests/test_gpu.py:7"),
        ("| adaptive | samples/s | 1/2 | cuda:0 |", "| adaptive | samples/s | 1/2 | cuda:0 |"),
    ],
)
def test_the_report_names_nobody(monkeypatch, line, expected):
    monkeypatch.setattr(Path, "home", lambda: Path("/home/Ada King"))
    monkeypatch.setattr(gpu.getpass, "getuser", lambda: "ada")
    monkeypatch.setattr(gpu.platform, "node", lambda: "node7.example.org")
    assert gpu.anonymous(line) == expected
