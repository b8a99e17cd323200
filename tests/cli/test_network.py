import json
import math
from pathlib import Path

import pytest

BIF = """variable rain { type discrete [ 2 ] { <5, >=5 }; }
variable grass { type discrete [ 2 ] { dry, wet }; }
probability ( rain ) { table 0.8, 0.2; }
probability ( grass | rain ) { (<5) 0.9, 0.1; (>=5) 0, 1; }
"""


@pytest.fixture
def network(cli):
    Path("garden.bif").write_text(BIF)
    return lambda *options: cli("network", "garden.bif", *options)


def test_one_case_is_a_table(network):
    assert network("-e", "grass=wet").out.splitlines() == [
        "variable  explanation  marginal",
        "rain      >=5          <5 0.2857, >=5 0.7143",
        "grass     wet          observed",
        f"log-likelihood {math.log(0.28):.6f}",
        f"cost of the explanation {-math.log(0.2):.6f}",
    ]


@pytest.mark.parametrize("mark", ",;\t")
def test_many_cases_are_json(network, mark):
    Path("cases.csv").write_text(
        "grass,rain\r\nwet,\r\ndry,>=5\r\n\r\nNA,?\r\n".replace(",", mark), "utf-8-sig"
    )
    assert network("--cases", "cases.csv", "--out", "answers.json").out == "3 cases, 1 of them impossible\n"
    wet, impossible, free = json.loads(Path("answers.json").read_text())
    assert wet["marginals"]["rain"] == pytest.approx({"<5": 2 / 7, ">=5": 5 / 7})
    assert (impossible["explanation"], impossible["cost"]) == (None, None)
    assert free["explanation"] == {"rain": "<5", "grass": "dry"}


@pytest.mark.parametrize(
    "cases",
    [
        '"","grass","rain"\n"1","wet",NA\n"2","dry","<5"\n',
        '"grass" "rain"\n"1" "wet" NA\n"2" "dry" "<5"\n',
        "grass\train\nann\twet\tNA\nbob\tdry\t<5\n",
        "\tgrass\train\n0\twet\t\n1\tdry\t<5\n",
        "grass,rain\nwet,NaN\ndry,<5\n",
        "grass,rain\nwet,nan\ndry,<5\n",
        ",\nGrass,RAIN\nWet,\nDRY,<5\n,\n,\n",
    ],
    ids=["write.csv", "write.table", "write.table with tabs", "pandas", "NaN", "nan", "spreadsheet"],
)
def test_cases_as_r_and_pandas_write_them(network, cases):
    Path("cases.csv").write_text(cases)
    answers = json.loads(network("--cases", "cases.csv").out)
    assert [answer["evidence"] for answer in answers] == [{"grass": "wet"}, {"grass": "dry", "rain": "<5"}]


def test_a_case_with_nothing_observed_keeps_its_place(network):
    Path("cases.csv").write_text("grass,rain\n,\nwet,\n?,\n,\n")
    answers = json.loads(network("--cases", "cases.csv").out)
    assert [answer["evidence"] for answer in answers] == [{}, {"grass": "wet"}, {}]


def test_an_empty_cell_of_a_single_column_keeps_its_place(network):
    Path("cases.csv").write_text('grass\nwet\n""\n\ndry\n\n')
    answers = json.loads(network("--cases", "cases.csv").out)
    assert [answer["evidence"].get("grass") for answer in answers] == ["wet", None, None, "dry"]


@pytest.mark.parametrize(
    ("options", "cases", "message"),
    [
        (["-e", "rain=>=5", "-e", "grass=dry"], "", "impossible"),
        (["-e", "grass"], "", "NAME=STATE"),
        (["-e", "grass=wet", "-e", "grass=dry"], "", "two states"),
        (["--cases", "cases.csv"], "moss\nwet", "the header has 'moss'"),
        (["--cases", "cases.csv"], "grass\nwet\ndamp", "case 2: 'damp' is not a state"),
        (["--cases", "cases.csv"], "grass,rain\nwet", "case 1 has 1 cells"),
        (["--cases", "cases.csv"], "grass,rain\nwet,<5,\ndry,<5,", "case 1 has 3 cells"),
        (["--cases", "cases.csv"], ",rain\nwet,<5\nwet,<5", "'wet' is not a state of the column ''"),
        (["--cases", "cases.csv"], "grass,Grass\nwet,dry", "'grass' comes twice"),
        (["--cases", "absent.csv"], "", "cannot read absent.csv"),
    ],
)
def test_bad_evidence_is_named(network, options, cases, message):
    Path("cases.csv").write_text(cases)
    outcome = network(*options)
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err
