import json
import math
import sys
from fractions import Fraction
from pathlib import Path

import pytest

from gpusamp import tropical as tp

COSTS = "6,5,8,1,0,8,8,8"
MODEL = {
    "states": ["AT", "GC"],
    "symbols": ["A", "C", "G", "T"],
    "initial": [0.5, 0.5],
    "transition": [[0.9, 0.1], [0.1, 0.9]],
    "emission": [[0.4, 0.1, 0.1, 0.4], [0.1, 0.4, 0.4, 0.1]],
}
NETWORK = """network wet {}
variable rain { type discrete [ 2 ] { no, yes }; }
variable grass { type discrete [ 2 ] { dry, wet }; }
probability ( rain ) { table 0.8, 0.2; }
probability ( grass | rain ) { (no) 0.9, 0.1; (yes) 0.1, 0.9; }
"""
ROBUSTNESS = ("robustness", "model.json", "one.fa", "--vary", "s_AT_GC=s_GC_AT")


@pytest.fixture
def run(cli):
    Path("model.json").write_text(json.dumps(MODEL))
    Path("one.fa").write_text(">one\nATATATAT\ngcgcgc\nATATAT\n")
    Path("two.fa").write_text(">one\nAT\n>two\nGGG\n")
    Path("quartet.nwk").write_text("((a,b),(c,d));\n")
    Path("wet.bif").write_text(NETWORK)
    return cli


def test_the_398_and_the_table_at_given_costs(run):
    result = run("inference-functions", "--length", 3, "--at", COSTS)
    assert result.status == 0
    assert "Inference functions: 398\n" in result.out
    assert "f-vector: (398, 1136, 1150, 478, 68)" in result.out
    assert "  101 -> 111\n  110 -> 110\n" in result.out


def test_the_json_of_functions_has_tables_that_their_witnesses_give(run):
    document = json.loads(run("inference-functions", "--length", 2, "--json", "--out", "all.json").out)
    assert document == json.loads(Path("all.json").read_text())
    assert document["count"] == len(document["functions"]) == document["f_vector"][0] == 38
    for function in document["functions"]:
        paths = tp.HMMFamily().hmm(function["witness"]).viterbi(document["observations"]).path
        assert ["".join(map(str, path)) for path in paths] == function["table"]
        for b, *a in function["cone"]:
            assert b + sum(x * y for x, y in zip(a, function["witness"], strict=True)) > 0


def test_a_listed_witness_selects_its_explanation(run):
    family = ("polytope", "0010", "--tie", "s01=s10", "--fix", "s00=0.25,s11=0", "--fix", "t00=1/3")
    lines = [line.split() for line in run(*family).out.splitlines() if line.startswith("  ")]
    assert len(lines) > 4
    for explanation, _, costs, *_ in lines:
        shown = run(*family, "--at", costs).out
        assert f"At these costs: {explanation}" in shown
        assert "wall" not in shown


def test_ties_and_the_polynomial_are_shown(run):
    shown = run("polytope", "0000", "--polynomial", "--at", "9,1,1,2,1,0,0,0").out
    assert "2*s01*s10*s11*t00*t10^3" in shown
    assert "g = min(3*s00 + 4*t00, " in shown
    assert "1101 tied with 1011" in shown
    assert "wall" in run("polytope", "01", "--at", "0,0,0,0,0,0,0,0").out
    vertices = json.loads(run("polytope", "0000", "--json").out)["vertices"]
    assert {v["explanation"]: v["tied"] for v in vertices if v["tied"]} == {
        "1101": ["1011"],
        "0100": ["0010"],
    }


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("inference-functions --tree quartet.nwk", "f-vector: (32, 50, 20)"),
        ("inference-functions --network wet.bif --observed grass", "Inference functions: 4\n"),
        ("polytope a=0,c=1,b=0,d=1 --tree quartet.nwk --per-edge", "Vertices: 8\n"),
        ("polytope grass=wet --network wet.bif --free rain_yes --at 0", "rain_yes <= 2.42036"),
        ("polytope sun,fog --symbols sun,fog --states ABC --no-faces", "Vertices: 9\n"),
        ("polytope ATGGC --model model.json --free s_AT_GC=s_GC_AT --at 1", "AT,AT,GC,GC,GC"),
        ("polytope 01100 --states 3 --effort 0.001", "f-vector: not computed"),
    ],
)
def test_each_kind_of_family(run, arguments, expected):
    assert expected in run(*arguments.split()).out


def test_files_are_written_and_never_replaced_unasked(run):
    files = ["--out", "p.ext", "--out", "p.ine", "--plot", "p.svg", "--plot-fan", "fan.svg"]
    arguments = ["polytope", "0011", "--tree", "quartet.nwk", *files]
    assert run(*arguments).status == 0
    assert all(Path(name).stat().st_size for name in files[1::2])
    again = run(*arguments)
    assert (again.status, again.out) == (2, "")
    assert run(*arguments, "--force").status == 0


@pytest.mark.parametrize("as_json", [[], ["--json"]])
@pytest.mark.parametrize(
    "command",
    [
        ("polytope", "01", "--polynomial"),
        ("inference-functions", "--length", 1),
        (*ROBUSTNESS, "--vary", "t_GC_G", "--effort", 0.02),
    ],
)
def test_files_are_saved_before_anything_is_printed(run, monkeypatch, command, as_json):
    saved = []

    def write(text):
        saved.append(Path("all.json").exists() and Path("all.svg").exists())

    for stream in (sys.stdout, sys.stderr):
        monkeypatch.setattr(stream, "write", lambda text: text and write(text))
    assert run(*command, *as_json, "--out", "all.json", "--plot", "all.svg").status == 0
    assert set(saved) == {True}


def test_a_refused_picture_loses_neither_the_files_nor_the_summary(run):
    result = run("polytope", "011", "--out", "p.json", "--plot-fan", "fan.png")
    assert result.status == 2
    assert "Vertices: 8\n" in result.out
    assert len(json.loads(Path("p.json").read_text())["vertices"]) == 8


def test_robustness_gives_the_interval_known_in_closed_form(run):
    result = run(
        *ROBUSTNESS, "--free-weights", "--vary", "t_GC_G", "--y-range", "0,5", "--json", "--plot", "map.svg"
    )
    document = json.loads(result.out)
    assert document["path"] == [[0, 8, "AT"], [8, 14, "GC"], [14, 20, "AT"]]
    switch = document["intervals"][0]
    assert switch["high"]["value"] == pytest.approx(3 * math.log(4) - math.log(0.9))
    assert float(Fraction(switch["high"]["exact"])) == switch["high"]["value"]
    assert switch["above"] == [[0, 20, "AT"]]
    assert document["path"] in [region["path"] for region in document["regions"]]
    assert "above: a path with 0 switches, which differs at 6 of the positions 9 to 14" in result.err
    assert Path("map.svg").exists()


def test_robustness_rescales_rows_by_default_and_says_so(run):
    result = run(*ROBUSTNESS, "--vary", "t_GC_G", "--y-range", "0,5", "--effort", 0.02, "--json")
    document = json.loads(result.out)
    assert "rescaled to sum to 1" in result.err
    assert f"probability 0.1 may go from {1 / 65:.6g} to" in result.err  # where (p / (1 - p))^2 = 4^-6
    assert "the common factor may go from 0.153846" in result.err
    assert document["intervals"][0]["high"] == {"value": pytest.approx(math.log(65)), "exact": None}
    assert document["stochastic"]
    assert document["path"] in [region["path"] for region in document["regions"] if region["outlines"]]


def test_robustness_passes_over_a_probability_that_cannot_move(run):
    Path("sure.json").write_text(json.dumps(MODEL | {"initial": [1, 0]}))
    shown = run("robustness", "sure.json", "one.fa").out
    assert "Not varied, as the rest of their rows is 0: p_AT\n" in shown
    assert "p_GC: probability 0 may go from 0 to" in shown


def test_linear_forms_and_listed_faces(run):
    forms = ("--substitute", "s01=a, s10=a+b", "--substitute", "t01=2*b+0.5", "--fix", "s00=0,s11=0,t00=0")
    document = json.loads(run("polytope", "011", *forms, "--list-faces", 2, "--json", "--out", "p.poly").out)
    assert document["parameters"] == ["a", "b", "t10", "t11"]
    assert len(document["faces"]) == document["f_vector"][2]
    assert "Faces of dimension 1: 22\n  111 110\n" in run("polytope", "011", "--list-faces", 1).out
    weights = "--states", 1, "--substitute-weight", "t00=a+0.5*b", "--fix", "s00=0,t01=0", "--polynomial"
    assert "f = a^2 + a*b + 0.25*b^2\n" in run("polytope", "00", *weights).out
    assert "Faces of dimension 1: 1\n  00/0 00/1\n" in run("polytope", "00", *weights, "--list-faces", 1).out


def test_robustness_takes_each_parameter_by_default(run):
    shown = run("robustness", "model.json", "two.fa", "--record", "two").out
    assert shown.startswith("Viterbi path: 3 positions, 0 switches")
    assert shown.count("may go from") == 14


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("inference-functions", "--length"),
        ("inference-functions --length 64", "about 10^19 observations"),
        ("inference-functions --length 2 --tie s01", "joined by ="),
        ("inference-functions --length 2 --fix s01", "name=value"),
        ("inference-functions --length 2 --fix s01=1,s01=2", "each name once"),
        ("inference-functions --length 2 --at 1,2", "one cost for each"),
        ("inference-functions --length 2 --out x.txt", ".json or .ext or .ine"),
        ("inference-functions --length 2 --out x.ext --out x.ext", "the other output"),
        ("inference-functions --network wet.bif", "--observed"),
        ("inference-functions --tree missing.nwk", "missing.nwk"),
        ("inference-functions --tree quartet.nwk --length 4", "take none"),
        ("inference-functions --length 2 --force", "--force goes with --out"),
        ("polytope ACG --model model.json --free t_AT_A --out model.json --force", "replace the input"),
        ("robustness model.json one.fa --out model.json --force", "replace the input"),
        ("robustness model.json one.fa --effort 2", "limits a map"),
        ("polytope 012", "unknown symbol '2'"),
        ("polytope 011 --plot-fan fan.png", "4 independent costs"),
        ("polytope ACG --model model.json", "--free"),
        ("polytope 01 --per-edge", "--tree"),
        ("robustness model.json two.fa", "--record"),
        ("robustness model.json two.fa --record three", "no record called 'three'"),
        ("robustness model.json one.fa --vary s01", "there are s_AT_AT"),
        ("robustness model.json one.fa --plot map.png", "two parameters"),
    ],
)
def test_bad_input_exits_with_its_cause(run, arguments, message):
    result = run(*arguments.split())
    assert result.status == 2
    assert message in result.err
