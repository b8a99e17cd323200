import json
from pathlib import Path

import networkx as nx

import gpusamp as gs

SAMPLE = "sample", "extensions", "--poset", "order.txt"


def test_it_prints_the_samples_of_the_library(cli):
    Path("order.txt").write_text('"wake up" dress\n=coffee\n')
    result = cli(*SAMPLE, "--count", 20, "--seed", 4)
    expected = gs.linear_extensions(
        nx.DiGraph({"wake up": ["dress"], "dress": [], "=coffee": []}), 20, seed=4
    )
    assert [tuple(json.loads(line)) for line in result.out.splitlines()] == expected
    assert "seed 4" in result.err
    assert cli("count", *SAMPLE[1:]).out.split()[-1] == "3"


def test_a_file_is_written_but_not_replaced(cli):
    Path("order.txt").write_text("0 1\n1 2\n")
    assert cli(*SAMPLE, "--count", 2, "--out", "run.jsonl").status == 0
    assert cli(*SAMPLE, "--out", "run.jsonl").status == 2
    assert Path("run.jsonl").read_text() == "[0, 1, 2]\n" * 2


def test_a_cycle_is_shown(cli):
    Path("order.txt").write_text("0 1\n1 2\n2 0\n")
    result = cli(*SAMPLE)
    assert (result.status, result.out) == (2, "")
    assert "0 < 1 < 2 < 0" in result.err


def test_a_store_holds_the_printed_samples(cli):
    Path("order.txt").write_text("a b\nc d\n")
    printed = cli(*SAMPLE, "--count", 9, "--seed", 4).out
    assert cli(*SAMPLE, "--count", 9, "--seed", 4, "--out", "run.zarr", "--plot", "run.png").status == 0
    assert [tuple(json.loads(line)) for line in printed.splitlines()] == list(gs.load("run.zarr"))
