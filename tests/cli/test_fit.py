import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gpusamp import InputError
from gpusamp.io.models import read_hmm
from gpusamp.tropical import HMM
from tests.tropical.hmm.oracles import banded_tables

MODEL = {
    "states": ["AT", "GC"],
    "symbols": ["A", "C", "G", "T"],
    "initial": [1, 0],
    "transition": [[0.9, 0.1], [0, 1]],
    "emission": [[0.5, 0, 0, 0.5], [0, 0.5, 0.5, 0]],
    "final": [0.3, 1],
}


@pytest.fixture
def fit(cli):
    def run(*options, fasta=">one\nAAATGC\n>empty\n>two\nA\n"):
        Path("model.json").write_text(json.dumps(MODEL))
        Path("genome.fa").write_text(fasta)
        return cli("fit", "model.json", "genome.fa", *options)

    return run


def test_the_fitted_file_has_the_counts_and_decodes(fit, cli):
    assert "7 symbols: the log-likelihood went from" in fit("--out", "fitted.json").out
    counted = {"transition": [[0.75, 0.25], [0, 1]], "emission": [[0.8, 0, 0, 0.2], [0, 0.5, 0.5, 0]]}
    assert json.loads(Path("fitted.json").read_text()) == MODEL | counted
    assert cli("viterbi", "fitted.json", "genome.fa").out.startswith("one\t0\t4\tAT\none\t4\t6\tGC\n")
    assert json.loads(fit("--record", "one", "--iterations", "1").out)["emission"][0] == [0.75, 0, 0, 0.25]


@pytest.mark.parametrize(
    ("options", "fasta", "message"),
    [
        ("--out a.json", ">x\nA\n>y\nCA\n", "record 'y' is impossible"),
        ("--out a.json", ">x\nAE\n", "record 'x' has the unknown symbol 'E'"),
        ("--out a.json", ">x\n", "no symbols"),
        ("--out a.json --iterations -1", ">x\nA\n", "iterations must be"),
        ("--out a.txt", ">x\nA\n", "must end in .json"),
        ("--out model.json --force", ">x\nA\n", "would replace the input"),
    ],
)
def test_bad_input_leaves_no_file(fit, options, fasta, message):
    outcome = fit(*options.split(), fasta=fasta)
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err
    assert {path.name for path in Path().iterdir()} == {"model.json", "genome.fa"}


def test_a_sparse_model_is_saved_by_its_edges(tmp_path):
    hmm, path = HMM(*banded_tables(40, seed=1)), tmp_path / "band.json"
    hmm.save(path)
    assert json.loads(path.read_text())["transition"]["5"].keys() == {"4", "5", "6"}
    for own, read in zip(hmm.chain.parts, read_hmm(path).chain.parts, strict=True):
        assert_allclose(own, read, atol=1e-13)
    with pytest.raises(InputError, match="sums to"):
        HMM.from_costs(np.ones((2, 2)), np.ones((2, 2))).save(path, overwrite=True)
