import io
import json
import sys
from pathlib import Path

import pytest

FILES = {
    "tree.nwk": "(a:0.1,b:0.1);",
    "rows.fa": ">a\nACGT\n>b\nACGT\n",
    "hmm.json": json.dumps({"symbols": "ACGT", "transition": [[1]], "emission": [[0.25] * 4]}),
    "coin.bif": "variable x { type discrete [2] { no, yes }; } probability (x) { table 0.3, 0.7; }",
}
TREE, VITERBI, NETWORK = "tree tree.nwk rows.fa", "viterbi hmm.json rows.fa", "network coin.bif"


@pytest.fixture
def run(cli):
    for name, text in FILES.items():
        Path(name).write_text(text)
    return lambda command: cli(*command.split())


@pytest.mark.parametrize("command", [TREE, VITERBI, NETWORK])
def test_force_without_an_output_is_an_error(run, command):
    outcome = run(f"{command} --force")
    assert (outcome.status, "--force goes with --out" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    "command",
    [
        f"{TREE} --out rows.fa",
        f"{TREE} --named-tree link.nwk",
        f"{VITERBI} --out link.bed",
        f"{NETWORK} --out link.json",
    ],
)
def test_force_does_not_replace_an_input(run, command):
    for link, target in {"link.nwk": "tree.nwk", "link.bed": "rows.fa", "link.json": "coin.bif"}.items():
        Path(link).symlink_to(target)
    assert "would replace the input" in run(f"{command} --force").err
    assert {name: Path(name).read_text() for name in FILES} == FILES


class ClosedTerminal(io.StringIO):
    def write(self, text):
        raise OSError("the terminal is gone")


@pytest.mark.parametrize(
    ("command", "contents"),
    [
        (f"{TREE} --out a.fa --named-tree a.nwk", {"a.fa": ">node0\nACGT\n", "a.nwk": ")node0;"}),
        (f"{VITERBI} --out a.bed --plot a.svg", {"a.bed": "b\t0\t4\t0\n", "a.svg": "</svg>"}),
        (f"{VITERBI} --plot a.svg", {"a.svg": "</svg>"}),
        (f"{NETWORK} --out a.json", {"a.json": '"x": "yes"'}),
    ],
)
def test_files_are_saved_before_anything_is_printed(run, monkeypatch, command, contents):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", ClosedTerminal())
        assert "the terminal is gone" in run(command).err
    for name, text in contents.items():
        assert text in Path(name).read_text()
