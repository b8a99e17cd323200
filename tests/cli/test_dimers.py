from pathlib import Path

import numpy as np
import pytest

import gpusamp as gs


@pytest.fixture(autouse=True)
def files(cli):
    Path("square.csv").write_text("source,target,weight,other\na,b,2,1\nb,c,5,1\nc,d,3,4\nd,a,0.5,1\n")
    Path("stripes.txt").write_text("2\n3\n")


@pytest.mark.parametrize(
    ("command", "total"),
    [
        ("dimers --graph square.csv", 2 * 3 + 5 * 0.5),
        ("dimers --graph square.csv --weights other", 4 + 1),
        ("dimers --graph square.csv --weights none", 2),
        ("dominoes --rectangle 2 --right stripes.txt --down 0.5", 2 * 3 + 0.25),
        ("dominoes --rectangle 2x4 --down 0", 1),
        ("dominoes --aztec 4 --two-periodic 0.5", 1.25**4),
        ("lozenges --hexagon 1 --left 2 --right 3 --down 5", 2 * 30),
    ],
)
def test_count_sums_the_weights(cli, command, total):
    assert float(cli("count", *command.split()).out.split()[-1]) == pytest.approx(total)


def test_samples_are_saved_with_their_weights_and_drawn(cli):
    cli("sample", "dimers", "--graph", "square.csv", "--count", 3, "--out", "run.npz", "--plot", "run.png")
    draws = gs.load("run.npz")
    assert np.array_equal(draws.model.weight, [2, 0.5, 5, 3])
    assert set(draws) <= {(("a", "b"), ("c", "d")), (("a", "d"), ("b", "c"))}
    assert Path("run.png").read_bytes().startswith(b"\x89PNG")


def test_a_picture_in_other_colours_is_another_picture(cli):
    command = ["sample", "dominoes", "--aztec", 4, "--seed", 1, "--plot", "a.png"]
    assert cli(*command).status == 0
    before = Path("a.png").read_bytes()
    assert "exists" in cli(*command, "--colours", 8).err
    assert cli(*command, "--colours", 8, "--force").status == 0
    assert Path("a.png").read_bytes() != before
    assert "holds this run already" in cli(*command, "--colours", 8).out
    assert "exists" in cli(*command).err
    assert "goes with --plot" in cli(*command[:-2], "--colours", 8).err
    assert "only dominoes" in cli("sample", "asm", "--n", 3, "--plot", "b.png", "--colours", 8).err


@pytest.mark.parametrize(
    ("command", "labels"),
    [
        ("dominoes --aztec 2,3 --two-periodic 0.5,1", ["two_periodic=0.5", "two_periodic=1.0"]),
        ("lozenges --hexagon 2 --hole 0,1 --left stripes.txt", ["hole=0, left=stripes.txt", "hole=1"]),
        ("dimers --graph square.csv", ["graph=square.csv"]),
    ],
)
def test_mix_takes_lists(cli, command, labels):
    out = cli("mix", *command.split(), "--runs", 5, "--seed", 1).out
    assert all(label in out for label in labels)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("dominoes --rectangle 4 --two-periodic 0.5", "goes with --aztec"),
        ("dominoes --aztec 4 --two-periodic 0.5 --down 2", "leave out"),
        ("dominoes --aztec 4 --down nothing.txt", "is neither"),
        ("dominoes --rectangle 1x2 --down stripes.txt", "the cells have shape (1, 2)"),
        ("lozenges --sawtooth 2,1 --hole 1", "goes with --hexagon"),
        ("lozenges --sawtooth 2.5", "whole numbers"),
    ],
)
def test_options_are_checked(cli, command, message):
    assert message in cli("count", *command.split()).err
