import csv
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gpusamp as gs
from gpusamp import mixing
from gpusamp.cli.models import MODELS
from gpusamp.mixing.experiments import cases
from gpusamp.runs.journal import Journal

COMMAND = ("mix", "heights", "--torus", "4,6,8", "--k", "2,3", "--runs", "40", "--out", "mix.csv")
OUT, JOURNAL = Path("mix.csv"), Path("mix.csv.unfinished")

KILLED_AFTER_THREE_PARTS = """
import itertools, os, signal
from gpusamp.cli import main
from gpusamp.runs.journal import Journal

add, parts = Journal.write, itertools.count(1)
Journal.write = lambda *entry: add(*entry) or next(parts) < 3 or os.kill(os.getpid(), signal.SIGKILL)
main()
"""


def table(path=OUT):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.fixture
def unfinished(cli, monkeypatch):
    """What an unbroken run writes, in a folder where the same command has failed at its very end."""
    cli(*COMMAND, "--seed", 1)
    whole = OUT.read_bytes()
    OUT.unlink()

    def full_disk(*args, **options):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(cases, "write_csv", full_disk)
        assert cli(*COMMAND, "--seed", 1).status == 1
    return whole


def test_one_command_gives_a_table_fits_rows_and_a_figure(cli):
    result = cli(*COMMAND, "--seed", 5, "--dynamics", "walk,layers", "--plot", "mix.png")
    assert result.status == 0
    assert result.out.count("c n exp(a n)") == 4
    assert sorted(files()) == ["mix.csv", "mix.png"]
    rows = table()
    assert (len(rows), {row["experiment_seed"] for row in rows}) == (2 * 3 * 2 * 40, {"5"})
    assert len({row["seed"] for row in rows}) == 2 * 3 * 2
    chosen = [row for row in rows if (row["torus"], row["k"], row["dynamics"]) == ("6", "3", "walk")]
    bits = {"dynamics": "walk", "kernel": chosen[0]["kernel"], "seed": int(chosen[0]["seed"])}
    times = mixing.coalescence_times(gs.KHeights(gs.torus(6, 6), 3), 40, **bits)
    assert [(int(row["run"]), int(row["updates"])) for row in chosen] == list(enumerate(times.updates))
    assert str(times.capped_mean()) in result.out


def test_every_model_can_be_mixed(cli):
    Path("order.txt").write_text("a b\na c\n")
    Path("=1,2.txt").write_text("a b\nb c\nc a\n")
    Path("k4.txt").write_text("0 1\n0 2\n0 3\n1 2\n1 3\n2 3\n")
    Path("square.txt").write_text("0 1\n1 2\n2 3\n3 0\n")
    Path("system.json").write_text('{"lower": [0, 0], "upper": [3, 3], "constraints": [[0, 1, 1]]}')
    options = {
        "heights": ["--graph", "k4.txt,square.txt", "--q", "0.5,2"],
        "ising": ["--torus", "3,4", "--beta", "0.1,0.2", "--field", "-0.1", "--dynamics", "heat-bath,walk"],
        "hard-core": ["--graph", "square.txt", "--fugacity", "0.5,2"],
        "lipschitz": ["--grid", "4", "--step", "1,2"],
        "homomorphisms": ["--grid", "4,5"],
        "solid-on-solid": ["--grid", "4", "--beta", "1"],
        "discrete-gaussian": ["--grid", "4", "--beta", "1", "--lower", "0"],
        "surface": ["--grid", "4", "--energy", "0,1,3", "--boundary", "0"],
        "downsets": ["--poset", "order.txt"],
        "paths": ["--box", "2x3, 4"],
        "plane-partitions": ["--box", "2,3"],
        "dominoes": ["--aztec", "1,2,3"],
        "lozenges": ["--hexagon", "2,2x3x4"],
        "dimers": ["--graph", "square.txt"],
        "asm": ["--n", "1,3,4"],
        "six-vertex": ["--n", "3,8", "--c", "1.5"],
        "eulerian": ["--triangle", "2,3"],
        "two-orientations": ["--graph", "square.txt"],
        "schnyder": ["--graph", "k4.txt"],
        "system": ["--file", "system.json"],
        "orientations": ["--graph", "=1,2.txt", "--alpha", "1"],
    }
    assert len(options) == len(MODELS)
    for model, words in options.items():
        result = cli("mix", model, *words, "--runs", 3, "--out", "mix.csv", "--force")
        assert (result.status, result.err) == (0, ""), model
        assert {row["run"] for row in table()} == {"0", "1", "2"}
    assert table()[0]["graph"] == "'=1,2.txt"


def test_the_six_vertex_weights_take_lists(cli):
    weights = ["--a", "0.5,1", "--b", "0.75,1", "--c", "1,1.5"]
    result = cli("mix", "six-vertex", "--n", 3, *weights, "--runs", 1, "--out", "mix.csv")
    assert "heat-bath, a=0.5, b=0.75, c=1.5" in result.out
    assert len({(row["a"], row["b"], row["c"]) for row in table()}) == 8


def test_each_temperature_is_a_series_that_resumes(cli):
    words = ["mix", "ising", "--torus", "3,4", "--runs", "2", "--seed", "1", "--out", "mix.csv", "--beta"]
    assert cli(*words, "0.1").status == 0
    result = cli(*words, "0.10,2e-1,0.2")
    assert "of which 4 are done" in result.out
    assert "heat-bath, beta=0.2" in result.out
    assert [row["beta"] for row in table()] == ["0.1"] * 4 + ["0.2"] * 4
    assert "--beta takes numbers" in cli(*words, "warm").err


def test_censored_runs_are_reported(cli):
    result = cli(
        "mix", "asm", "--n", "9", "--max-sweeps", 2, "--runs", 7, "--out", "mix.csv", "--plot", "a.svg"
    )
    assert ">= 128" in result.out
    assert "no bound" in result.out
    assert [(row["censored"], row["max_sweeps"]) for row in table()] == [("1", "2")] * 7


def test_sigkill_loses_nothing_and_keeps_the_drawn_seed(cli):
    command = ["mix", "heights", "--torus", "3,4", "--runs", "40", "--out", "mix.csv", "--engine", "numpy"]
    killed = subprocess.run([sys.executable, "-c", KILLED_AFTER_THREE_PARTS, *command], capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    assert list(files()) == [JOURNAL.name]
    result = cli(*command)
    assert "done already" in result.out
    resumed, seed = files(), killed.stdout.split()[4].decode()
    OUT.unlink()
    cli(*command, "--seed", seed)
    assert files() == resumed


def test_a_journal_cut_or_damaged_anywhere_resumes_to_the_same_file(cli, unfinished):
    journal = JOURNAL.read_bytes()
    heading = journal.index(b"\n")
    damaged = journal[: heading + 20] + b"7" + journal[heading + 20 :]
    for contents in (
        journal[:heading],
        journal[: heading + 99],
        journal[:-1],
        damaged,
        journal + journal[heading:],
    ):
        JOURNAL.write_bytes(contents)
        assert cli(*COMMAND).status == 0
        assert files() == {OUT.name: unfinished}
        OUT.unlink()


def test_parts_of_another_experiment_in_the_journal_are_ignored(cli, unfinished, monkeypatch):
    heading, *_ = JOURNAL.read_bytes().split(b"\n")
    monkeypatch.setattr(Journal, "remove", lambda *args: None)
    cli(*COMMAND[:-1], "other.csv", "--seed", 2)
    JOURNAL.write_bytes(b"\n".join([heading, *Path("other.csv.unfinished").read_bytes().split(b"\n")[1:]]))
    assert "done already" not in cli(*COMMAND).out
    assert OUT.read_bytes() == unfinished


def test_similar_sizes_are_independent_and_a_repeated_one_counts_once(cli):
    assert (
        "600 runs"
        in cli("mix", "heights", "--torus", "50,56,50x50", "--runs", 300, "--seed", 1, "--out", OUT).out
    )
    times = np.array([int(row["updates"]) for row in table()]).reshape(2, 300)
    assert abs(np.corrcoef(times)[0, 1]) < 3 / 300**0.5


def test_an_extended_table_is_that_of_one_run_and_only_the_new_runs_are_made(cli):
    cli(*COMMAND, "--seed", 1)
    whole = OUT.read_bytes()
    OUT.unlink()
    cli("mix", "heights", "--torus", "8,4", "--runs", 30, "--seed", 1, "--out", OUT, "--plot", "mix.svg")
    figure = Path("mix.svg").read_bytes()
    assert "240 runs with seed 1, of which 60 are done already" in cli(*COMMAND, "--plot", "mix.svg").out
    assert (sorted(files()), OUT.read_bytes()) == (["mix.csv", "mix.svg"], whole)
    assert Path("mix.svg").read_bytes() != figure


def test_the_last_shard_writes_the_table_of_one_run(cli):
    cli(*COMMAND, "--seed", 1)
    whole = files()
    OUT.unlink()
    for part in 2, 0, 0:
        assert "this shard is done" in cli(*COMMAND, "--seed", 1, "--shard", f"{part}/3").out
    assert sorted(files()) == [f"{JOURNAL}.0-of-3", f"{JOURNAL}.2-of-3"]
    for part in 1, 2:
        assert "best fit" in cli(*COMMAND, "--seed", 1, "--shard", f"{part}/3").out
        assert files() == whole


def test_shards_divide_the_new_runs_and_a_shorter_job_leaves_their_work(cli, monkeypatch):
    command = "mix", "heights", "--torus", 8, "--seed", 1, "--out", OUT, "--runs"
    cli(*command, 64)
    finish = cases.Experiment.run

    def while_a_shard_extends_it(experiment, progress):
        monkeypatch.setattr(cases.Experiment, "run", finish)
        cli(*command, 128, "--shard", "0/2")
        return finish(experiment, progress)

    monkeypatch.setattr(cases.Experiment, "run", while_a_shard_extends_it)
    cli(*command, 64)
    assert "96 are done already" in cli(*command, 128).out


def test_a_table_whose_model_file_has_changed_is_not_extended(cli):
    Path("order.txt").write_text("a b\na c\n")
    cli("mix", "downsets", "--poset", "order.txt", "--runs", 3, "--out", OUT)
    Path("order.txt").write_text("a b\nb c\n")
    assert (
        "no part of this experiment"
        in cli("mix", "downsets", "--poset", "order.txt", "--runs", 4, "--out", OUT).err
    )


def test_finished_runs_are_not_made_again(cli, unfinished, monkeypatch):
    monkeypatch.setattr(Journal, "write", None)
    for extra in (["--force"], [], ["--plot", "later.svg"]):
        assert "240 are done already" in cli(*COMMAND, *extra).out
        assert OUT.read_bytes() == unfinished


@pytest.mark.parametrize(
    "change", [("--seed", 2), ("--runs", 39), ("--k", "2"), ("--max-sweeps", 10**6), ("--kernel", "integers")]
)
def test_other_parameters_are_refused_untouched(cli, unfinished, change):
    for message in ("experiment with other parameters", "exists"):
        before, result = files(), cli(*COMMAND, *change)
        assert (result.status, files()) == (2, before)
        assert message in result.err
        cli(*COMMAND)
    assert cli(*COMMAND, *change, "--force").status == 0
    assert OUT.read_bytes() != unfinished


def test_a_shortened_or_foreign_file_never_passes_for_finished(cli, unfinished):
    JOURNAL.unlink()
    for contents in (unfinished[: unfinished.rindex(b"\n", 0, -1)], unfinished[:-9], b"seed\nx", b"\xff\xfe"):
        OUT.write_bytes(contents)
        assert (cli(*COMMAND).status, files()) == (2, {OUT.name: contents})


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--torus", "4,x"], "--torus takes sides"),
        (["--torus", ","], "needs a value"),
        (["--torus", "4", "--k", "2,three"], "--k takes whole numbers"),
        (["--torus", "4", "--dynamics", "walk,run"], "dynamics must be one of"),
        (["--torus", "4", "--runs", "0"], "--runs"),
        (["--torus", "4", "--threads", "0"], "threads must be"),
        (["--torus", "4", "--shard", "0/2"], "need a seed"),
        (["--torus", "4", "--kernel", "walk"], "kernel walk cannot"),
        (["--torus", "4,1000000"], "memory"),
        (["--graph", "absent.txt"], "absent.txt"),
        (["--torus", "4", "--plot", "mix.gif"], "must end in"),
    ],
)
def test_bad_input_is_refused_before_any_work(cli, words, message):
    result = cli("mix", "heights", *words, "--out", "mix.csv")
    assert (result.status, result.out, files()) == (2, "", {})
    assert message in result.err
