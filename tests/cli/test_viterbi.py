import gzip
import json
import math
from pathlib import Path

import pytest

from gpusamp.io import bed

MODEL = {
    "states": ["AT", "$GC$"],
    "symbols": ["A", "C", "G", "T"],
    "initial": [0.5, 0.5],
    "transition": [[0.9, 0.1], [0.1, 0.9]],
    "emission": [[0.5, 0, 0, 0.5], [0, 0.5, 0.5, 0]],
}
FASTA = ">one first record\nATTANw\nTGCgcS\n\n>empty\n>two\nG\n"
BED = "one\t0\t7\tAT\none\t7\t12\t$GC$\ntwo\t0\t1\t$GC$\n"


@pytest.fixture
def viterbi(cli):
    def run(*options, fasta=FASTA, model=MODEL):
        Path("model.json").write_text(model if isinstance(model, str) else json.dumps(model))
        Path("genome.fa").write_bytes(fasta.encode() if isinstance(fasta, str) else fasta)
        return cli("viterbi", "model.json", "genome.fa", *options)

    return run


@pytest.mark.parametrize(
    "fasta",
    [
        FASTA,
        gzip.compress(FASTA.encode(), mtime=0),
        ("\n" + FASTA).replace("\n", " \r\n").encode("utf-8-sig"),
    ],
    ids=["plain", "gzipped", "windows"],
)
def test_records_become_intervals(viterbi, fasta, monkeypatch):
    monkeypatch.setattr(bed, "_CHUNK", 7)
    outcome = viterbi("--out", "states.bed", fasta=fasta)
    assert (outcome.status, Path("states.bed").read_text()) == (0, BED)
    assert f"two: 1 symbols, cost {math.log(4):.6f}" in outcome.out


def test_records_of_one_letter_stay_apart_on_standard_output(viterbi):
    assert viterbi(fasta=">a\nA\n>b\nC\n").out == "a\t0\t1\tAT\nb\t0\t1\t$GC$\n"


def test_one_record_is_chosen_and_drawn(viterbi):
    assert viterbi("--record", "two", "--plot", "path.svg").out == "two\t0\t1\t$GC$\n"
    assert "$GC$" in Path("path.svg").read_text()
    assert "no record 'three'" in viterbi("--record", "three").err


def test_rounded_probabilities_are_rescaled(viterbi):
    thirds = MODEL | {"emission": [[0.333, 0.333, 0.333, 0], [0, 0, 0, 1]]}
    assert f"cost {math.log(6):.6f}" in viterbi(fasta=">a\nA\n", model=thirds).err


def test_an_existing_file_is_kept_unless_forced(viterbi):
    Path("states.bed").write_text("mine")
    assert viterbi("--out", "states.bed").status == 2
    assert viterbi("--out", "states.bed", "--force", fasta=FASTA + ">bad\n!").status == 2
    assert Path("states.bed").read_text() == "mine"
    assert viterbi("--out", "states.bed", "--force").status == 0


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"fasta": FASTA + ">bad\nAC\nGE"}, "record 'bad' has the unknown symbol 'E' at position 4"),
        ({"fasta": FASTA + ">one\nA"}, "record 4 repeats the name 'one'"),
        ({"fasta": "ACGT\n" + FASTA}, "genome.fa: it is not FASTA"),
        ({"fasta": ""}, "no records"),
        ({"fasta": gzip.compress(FASTA.encode())[:-9]}, "cut short"),
        ({"fasta": FASTA.encode("utf-16")}, "not UTF-8"),
        ({"model": MODEL | {"transition": [[1, 0], [0, 1]]}}, "record 'one' is impossible"),
        ({"model": MODEL | {"initial": [0.5, 0.6]}}, "model.json: initial sums to 1.1"),
        ({"model": MODEL | {"emission": [[0.3, 0.2, 0.2, 0.32]] * 2}}, "sums to 1.02"),
        ({"model": MODEL | {"intial": [1, 0]}}, "unknown key 'intial'"),
        ({"model": MODEL | {"emission": None}}, "no 'emission'"),
        ({"model": MODEL | {"states": ["a\tb", "c"]}}, "BED cannot hold"),
        ({"model": '{"states": [], "states": []}'}, "key 'states' twice"),
        ({"model": "{"}, "not JSON"),
    ],
)
def test_bad_input_leaves_no_file(viterbi, given, message):
    outcome = viterbi("--out", "states.bed", **given)
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err
    assert {path.name for path in Path().iterdir()} == {"model.json", "genome.fa"}
