import json
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest

import gpusamp as gs
from gpusamp.io.output import atomic

MODEL = gs.KHeights(gs.torus(4, 5), 2)


@pytest.fixture
def saved(tmp_path):
    gs.sample(MODEL, 3, seed=2**64 - 1, start=5, dynamics="layers").save(tmp_path / "run.npz")
    return tmp_path / "run.npz"


def test_plain_numpy_reads_a_run_and_it_can_be_drawn_again(saved):
    with np.load(saved) as run:
        assert (run["format_version"], run["dynamics"], run["seed"]) == (2, "layers", 2**64 - 1)
        assert json.loads(str(run["model"]))["KHeights"]["k"] == 2
        heights = run["heights"]
    loaded = gs.load(saved)
    again = gs.sample(loaded.model, 3, seed=loaded.seed, start=loaded.start, dynamics=loaded.dynamics)
    assert np.array_equal(heights, loaded.heights)
    assert np.array_equal(heights, again)


def test_only_the_same_run_replaces_a_file_unasked(saved):
    before = saved.read_bytes()
    with pytest.raises(gs.InputError, match="exists"):
        gs.sample(MODEL, 3, seed=1).save(saved)
    assert saved.read_bytes() == before
    gs.load(saved).save(saved)
    gs.sample(MODEL, 1, seed=1).save(saved, overwrite=True)
    assert len(gs.load(saved)) == 1


def test_the_same_run_keeps_what_a_user_added_to_its_file(saved):
    with np.load(saved) as run:
        np.savez(saved, **dict(run), mine=np.arange(3))
    before, draws = saved.read_bytes(), gs.load(saved)
    draws.save(saved)
    assert saved.read_bytes() == before
    with np.load(saved) as run:
        np.savez(saved, **{**run, "heights": run["heights"] * 0})
    with pytest.raises(gs.InputError, match="heights have been changed"):
        draws.save(saved)


def test_the_kernel_is_recorded_and_tells_runs_apart(tmp_path):
    gs.sample(MODEL, 3, seed=1, kernel="integers").save(path := tmp_path / "run.npz")
    assert gs.load(path).kernel == np.load(path)["kernel"] == "integers"
    with pytest.raises(gs.InputError, match="exists"):
        gs.sample(MODEL, 3, seed=1).save(path)


def test_what_a_killed_writer_left_is_removed_by_the_next(saved):
    killed = """import os, sys, gpusamp.io.output as output
with output.atomic(sys.argv[1]) as scratch:
    scratch.touch()
    os._exit(0)"""
    subprocess.run([sys.executable, "-c", killed, saved], check=True)
    assert len(list(saved.parent.iterdir())) == 2
    with atomic(saved.with_name("other")) as mine:
        mine.touch()
        gs.load(saved).save(saved, overwrite=True)
        assert set(saved.parent.iterdir()) == {saved, mine}


def test_a_class_of_the_user_says_why_it_cannot_be_stored(tmp_path):
    class Mine(gs.LatticePaths):
        pass

    with pytest.raises(gs.InputError, match=r"cannot store a Mine.*model\.system"):
        gs.sample(Mine(2, 2), seed=1).save(tmp_path / "run.npz")


def test_a_failed_write_leaves_the_old_file_and_no_other(saved):
    before = saved.read_bytes()

    def write_half():
        with atomic(saved) as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [before]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 3}, "newer gpusamp"),
        ({"model": '{"Popen": {"args": "true"}}'}, "no model 'Popen'"),
        ({"model": np.array([MODEL], object)}, "damaged"),
        ({"heights": np.zeros((3, 2), int)}, "do not fit"),
    ],
)
def test_files_that_are_not_runs_of_this_version_are_refused(saved, changes, message):
    with np.load(saved) as run:
        members = {**run, **changes}
    np.savez(saved, **members)
    with pytest.raises(gs.InputError, match=message):
        gs.load(saved)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:500], lambda data: b"", lambda data: data.replace(b"\2\1", b"\1\1")]
)
def test_a_damaged_file_is_refused(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(gs.InputError, match="damaged"):
        gs.load(saved)


def test_labels_that_cannot_be_stored_are_named(tmp_path):
    draws = gs.sample(gs.KHeights(nx.path_graph([object(), object()]), 1), seed=1)
    with pytest.raises(gs.InputError, match="type object"):
        draws.save(tmp_path / "run.npz")
    assert not list(tmp_path.iterdir())


def test_a_name_may_begin_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gs.sample(gs.KHeights(gs.torus(2, 2), 1), 3, seed=1, engine="numpy").save("~my run.npz")
    assert len(gs.load("~my run.npz")) == 3


def test_a_name_that_is_too_long_is_refused():
    with pytest.raises(gs.InputError, match="cannot load"):
        gs.load("x" * 5000)
