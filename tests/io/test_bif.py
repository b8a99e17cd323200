import gzip

import numpy as np
import pytest

from gpusamp import InputError
from gpusamp.io.bif import parse_bif
from gpusamp.tropical import BayesNet

HEAD = """network garden { }
variable rain { type discrete [ 2 ] { <5, >=5 }; }
variable hose { type discrete [ 2 ] { off, on }; }
variable grass { type discrete [ 3 ] { dry, a bit/damp, wet }; }
probability ( rain ) { table 0.8, 0.2; }
probability ( hose ) { table 0.6, 0.4; }
"""
ROWS = ["(<5, off) 1, 0, 0;", "(<5, on) 0.1, 0.2, 0.7;", "(>=5, off) 0, .5, .5;", "(>=5, on) 0, 5e-1, 0.5;"]
GRASS = [[[1, 0, 0], [0.1, 0.2, 0.7]], [[0, 0.5, 0.5], [0, 0.5, 0.5]]]


def garden(*rows):
    return HEAD + "probability ( grass | rain, hose ) {\n" + "\n".join(rows) + "\n}\n"


@pytest.mark.parametrize(
    "text",
    [
        garden(*ROWS),
        garden(*ROWS[::-1]),
        garden(ROWS[0], "default 0 0.5 0.5;", ROWS[1]),
        garden("table 1 .1 0 0  0 .2 .5 .5  0 .7 .5 .5;"),
        garden("// one { brace", *ROWS, '/* and; } */ property "url = http://a; {b}";'),
        garden(*ROWS).replace("grass | rain, hose", '"grass" "rain" "hose"').replace("off, on", '"off" "on"'),
        garden(*ROWS).replace("grass | rain, hose", "grass | rain hose"),
    ],
)
def test_every_spelling_is_the_same_network(text):
    net = BayesNet(*parse_bif(text))
    assert net.states == {"rain": ("<5", ">=5"), "hose": ("off", "on"), "grass": ("dry", "a bit/damp", "wet")}
    assert (net.parents["grass"], net.tables["grass"].tolist()) == (("rain", "hose"), GRASS)


@pytest.mark.parametrize(
    ("row", "shares"),
    [
        ("0.3333, 0.3333, 0.3333", [1, 1, 1]),
        ("0.33, 0.33, 0.33", [1, 1, 1]),
        ("0.167, 0.167, 0.667", [167, 167, 667]),
        ("0.9988, 0.001234, 0", [998_800, 1234, 0]),
    ],
)
def test_a_rounded_row_is_rescaled(row, shares):
    table = BayesNet(*parse_bif(garden(f"(<5, off) {row};", *ROWS[1:]))).tables["grass"]
    np.testing.assert_allclose(table[0, 0], np.divide(shares, sum(shares)), rtol=1e-14)
    assert table[1].tolist() == GRASS[1]


def test_a_gzipped_file_from_windows(tmp_path):
    (tmp_path / "n.gz").write_bytes(gzip.compress(garden(*ROWS).replace("\n", "\r\n").encode("utf-8-sig")))
    assert BayesNet.from_bif(tmp_path / "n.gz").tables["grass"].tolist() == GRASS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (garden(*ROWS[:3]), r"line 7: 'grass' has no probabilities for \(>=5, on\)"),
        (garden(*ROWS, ROWS[0]), "line 12: this row of 'grass' is given twice"),
        (garden("(<5, up) 1, 0, 0;"), "line 8: 'hose' has no state 'up'"),
        (garden("(<5) 1, 0, 0;"), "the states of 2 parents"),
        (garden("(<5, on) 0,5, 0,5, 0;"), "expected 3 probabilities, not 5"),
        (garden("(<5, on) a, b, c;"), "line 8: expected probabilities"),
        (garden("(<5, off) 1, 1, 0;", *ROWS[1:]), "given rain=<5, hose=off sums to 2"),
        (garden("(<5, off) 0.3, 0.3, 0.3;", *ROWS[1:]), "sums to 0.9,"),
        (garden("(<5, off) 0.33, 0.33, 0.329;", *ROWS[1:]), "sums to 0.989"),
        (garden("(<5, off) 0.999, 0.01, 0;", *ROWS[1:]), "sums to 1.009"),
        (garden("(<5, off) inf, -inf, nan;", *ROWS[1:]), "is inf"),
        (garden(*ROWS)[:-3], "line 7: this block is not closed"),
        (garden(*ROWS).replace("[ 3 ]", "[ 4 ]"), "line 4: 4 states are announced"),
        (HEAD + "probability ( moss ) { table 1; }", "'moss' is not declared"),
        (HEAD + HEAD, "declared twice"),
        (HEAD, "'grass' has no table"),
        ("<?xml version='1.0'?>", "expected a block"),
        ("", "no variables"),
    ],
)
def test_errors_name_the_line(text, message):
    with pytest.raises(InputError, match=message):
        BayesNet(*parse_bif(text))
