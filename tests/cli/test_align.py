import json
from pathlib import Path

import pytest
from Bio import Align

from gpusamp import tropical as tp
from gpusamp.io.fasta import read_fasta

PAIR = ("GATTACAGGCTT", "GCATgcaGTT")


@pytest.fixture
def run(cli):
    Path("pair.fa").write_text(">one first\nGATTACA\nGGCTT\n>two\nGCATgcaGTT\n")
    Path("one.fa").write_text(f">one\n{PAIR[0]}\n")
    Path("two.fa").write_text(f">two\n{PAIR[1]}\n")
    Path("gapped.fa").write_text(">a\nAC-T\n>b\nACGT\n")
    return lambda *arguments: cli("align", *arguments)


@pytest.mark.parametrize("all_costs", [False, True])
def test_each_listed_summary_is_the_best_at_its_costs(run, all_costs):
    polytope = tp.newton_polytope(tp.AlignmentFamily(), PAIR)
    listed = list(polytope) if all_costs else polytope.positive
    result = run("pair.fa", "--out", "all.fa", *["--all-costs"] * all_costs)
    rows = [line.split() for line in result.out.split("best at\n")[1].splitlines()]
    for vertex, (number, *counts, _, costs) in zip(listed, rows, strict=True):
        assert polytope.select(costs.split(",")) == vertex == polytope[int(number)]
        assert list(map(int, counts)) == vertex.exponents.tolist()
    assert [row for _, row in read_fasta("all.fa")] == [row for each in listed for row in each.explanation]


def test_given_costs_and_every_output(run):
    outputs = "--out", "best.fa", "--out", "p.json", "--plot", "p.png"
    result = run("one.fa", "two.fa", "--at", "gap=2,space=1,mismatch=2.5", *outputs)
    best = tp.AlignmentFamily().align(PAIR, [2.5, 1, 2])
    assert f"Least cost: {float(best.cost):g}," in result.out
    assert "It is the best while" in result.out
    assert tuple(Align.read("best.fa", "fasta")) == best.explanation
    assert json.loads(Path("p.json").read_text())["parameters"] == ["mismatch", "space", "gap"]
    assert Path("p.png").stat().st_size
    assert "Vertices" not in run("pair.fa", "--at", "2.5,1,2", "--no-cone").out


def test_the_options_choose_the_family(run):
    result = run("pair.fa", "--transitions", "--free-end-gaps", "--fix", "gap=0", "--json")
    family = tp.AlignmentFamily(transitions=True, free_end_gaps=True).fix(gap=0)
    found = [vertex["exponents"] for vertex in json.loads(result.out)["vertices"]]
    assert found == tp.newton_polytope(family, PAIR).vertices.tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["one.fa"], "there is only one in one.fa"),
        (["pair.fa", "one.fa"], "there are more in"),
        (["gapped.fa"], "aligned already"),
        (["pair.fa", "--no-cone"], "goes with --at"),
        (["pair.fa", "--at", "1,1,1", "--all-costs"], "goes with --plot"),
        (["pair.fa", "--at", "1,2"], "one cost for each"),
        (["pair.fa", "--wildcard", "NN"], "one letter"),
        (["pair.fa", "--fix", "gap=1,space=1", "--plot", "p.png"], "needs two free costs"),
        (["pair.fa", "--out", "pair.fa", "--force"], "would replace the input"),
    ],
)
def test_bad_input(run, arguments, message):
    result = run(*arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
