import json
import math
from pathlib import Path

import pytest


@pytest.fixture
def tree(cli):
    Path("tree.nwk").write_text("((a:0.1,b:0.1):0.2,c:0.1);", encoding="utf-8-sig")
    Path("rows.fa").write_text(">c\nAGT\n>a\naC-\n>b\nACT\n")

    def run(*options, model=None):
        Path("model.json").write_text(json.dumps(model))
        return cli("tree", "tree.nwk", "rows.fa", *options, *(["--model", "model.json"] if model else []))

    return run


def test_ancestors_are_written_with_the_tree_that_names_them(tree):
    assert tree("--out", "ancestors.fa", "--named-tree", "named.nwk").status == 0
    assert Path("ancestors.fa").read_text() == ">node0\nAGT\n>node1\nACT\n"
    assert Path("named.nwk").read_text() == "((a:0.1,b:0.1)node1:0.2,c:0.1)node0;\n"
    assert "exists" in tree("--out", "ancestors.fa").err


def test_a_model_file_gives_matrices_or_rates(tree):
    forgetful = {"symbols": "ACGT", "transition": [[0.25] * 4] * 4}
    assert f"log-likelihood {-8 * math.log(4):.6f}" in tree(model=forgetful).out
    rates = [[-1 if i == j else 1 / 3 for j in range(4)] for i in range(4)]
    assert tree(model={"symbols": "ACGT", "rates": rates}).out == tree().out
    assert "one of 'transition' and 'rates'" in tree(model=forgetful | {"rates": rates}).err


def test_an_impossible_column_is_named(tree):
    outcome = tree("--out", "ancestors.fa", model={"symbols": "ACGT", "rates": [[0] * 4] * 4})
    assert (outcome.status, "column 2 is impossible" in outcome.err) == (2, True)
    assert not Path("ancestors.fa").exists()
