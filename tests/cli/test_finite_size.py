import json
import shlex

import pytest

import gpusamp as gs
from gpusamp import mixing
from gpusamp.io.certificate import as_document

HOT = shlex.split("prove --statistical --beta 0.15 --error 1e-6")
TORUS, HONEYCOMB = gs.torus(4, 4), gs.honeycomb_torus(4, 4)


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ("--lattice honeycomb", gs.KHeights(HONEYCOMB, 2)),
        ("--k 3 --q 0.2", gs.KHeights(TORUS, 3).weighted(0.2)),
        ("--k 1 --weight 0.8", gs.Surface.lipschitz(TORUS, weight=0.8, lower=0, upper=1)),
        ("--lattice triangular --beta 0.1 --field -0.5", gs.Ising(gs.triangular_torus(4, 4), 0.1, -0.5)),
        ("--fugacity 0.5", gs.HardCore(TORUS, 0.5)),
    ],
)
def test_prove_writes_the_certificate_of_the_model_and_check_accepts_it(cli, tmp_path, options, model):
    outcome = cli("prove", "--statistical", *options.split(), "--error", 0.01, "--out", "test.json")
    assert outcome.status == 0
    for words in ("with seed 1", "Expected cost", "The test passed", "ideal random bits", "another seed"):
        assert words in outcome.out
    assert "proof" not in outcome.out
    written = json.loads((tmp_path / "test.json").read_text())
    assert written == as_document(mixing.finite_size_test(model, error=0.01))
    assert [path.name for path in tmp_path.iterdir()] == ["test.json"]
    checked = cli("check", "test.json", "--reruns", 5)
    assert (checked.status, "ideal" in checked.out) == (0, True)
    assert f"{5 + written['failures']} of" in checked.out


def test_a_failed_test_says_that_it_proves_nothing(cli):
    outcome = cli("prove", "--statistical", "--k", 3, "--sweeps", 50, "--out", "test.json")
    assert "no sign of coalescence" in outcome.out
    assert "proves nothing" in outcome.out
    assert "proves nothing" in cli("check", "test.json").out


def test_cost_runs_only_the_pilot(cli):
    outcome = cli(*HOT, "--cost")
    assert outcome.out.splitlines()[-1].startswith("Expected cost")


def test_shards_write_the_file_of_a_whole_run(cli, tmp_path):
    assert "This shard is done" in cli(*HOT, "--out", "shards.json", "--shard", "1/2").out
    assert "holds something else" in cli(*HOT, "--out", "shards.json", "--seed", 2).err
    assert "Wrote shards.json" in cli(*HOT, "--out", "shards.json", "--shard", "0/2").out
    assert "shards.json holds this test" in cli(*HOT, "--out", "shards.json", "--shard", "1/2").out
    cli(*HOT, "--out", "whole.json")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["shards.json", "whole.json"]
    assert (tmp_path / "shards.json").read_bytes() == (tmp_path / "whole.json").read_bytes()


def test_another_or_an_edited_certificate_is_never_replaced(cli, tmp_path):
    path = tmp_path / "test.json"
    cli(*HOT, "--out", path)
    assert "exists" in cli(*HOT, "--seed", 2, "--out", path).err
    path.write_text(edited := path.read_text().replace('"error": 1e-06', '"error": 1e-09'))
    assert "differs from this test" in cli(*HOT, "--out", path).err
    assert path.read_text() == edited
    checked = cli("check", path)
    assert (checked.status, "is false" in checked.err) == (1, True)
    assert "Wrote" in cli(*HOT, "--out", path, "--force").out


def test_prove_gives_no_verdict_that_it_has_only_read(cli, tmp_path):
    model, path = gs.Ising(TORUS, 0.15), tmp_path / "forged.json"
    failed = mixing.finite_size_test(model, error=1e-6, sweeps=6)
    assert not failed.contracts
    mixing.FiniteSizeTest(failed.design, failed.design.planned_trials, ()).save(path)
    outcome = cli(*HOT, "--sweeps", 6, "--out", path)
    assert "no trial was run" in outcome.out
    assert "passed" not in outcome.out
    assert "The test failed" in cli(*HOT, "--sweeps", 6, "--out", "again.json").out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("--block 2x2 --error 0.1", "--error goes with --statistical"),
        ("--lattice honeycomb", "--lattice goes with --statistical"),
        ("--statistical --honeycomb 1", "--lattice honeycomb"),
        ("--statistical --search", "--search goes with block coupling"),
        ("--statistical --lattice cubic", "--lattice must be one of"),
        ("--statistical --k 2 --beta 0.1", "name one model"),
        ("--statistical --field 1", "--field goes with --beta"),
        ("--statistical --fugacity 1 --lattice triangular", "bipartite"),
        ("--statistical --weight 2", "convex"),
        ("--statistical --error 1", "between 0 and 1"),
        ("--statistical --cost --out test.json", "--cost only shows"),
        ("--statistical --shard 0/2", "shards need a file"),
        ("--statistical --out test.txt", "must end in .json"),
        ("--statistical --engine numpy --threads 2", "--threads goes with"),
    ],
)
def test_bad_options_are_refused(cli, command, message):
    outcome = cli("prove", *command.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_reruns_go_only_with_a_finite_size_test(cli):
    cli("prove", "--block", "2x2", "--out", "proof.json")
    assert "--reruns goes with" in cli("check", "proof.json", "--reruns", 1).err
