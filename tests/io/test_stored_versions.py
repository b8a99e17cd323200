"""Stored files must open in every later release. Never rewrite those in version1/ and version2/."""

import csv
import shutil
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import xarray
import zarr

import gpusamp as gs
from tests.models.harness import plain, region

FOLDER = Path(__file__).with_name("version1")
SECOND = FOLDER.with_name("version2")
MODELS = {
    "heights.npz": lambda: gs.KHeights(gs.torus(4, 5), 2),
    "weighted.npz": lambda: gs.PlanePartitions(2, 3, 4).weighted(0.8),
    "dominoes.npz": lambda: gs.DominoTilings(region("#### #..# #### ####")),
    "downsets.npz": lambda: gs.Downsets(nx.DiGraph([("a", (1, 2)), ("a", 3)])),
    "orientations.npz": lambda: gs.EulerianOrientations(nx.octahedral_graph()),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_run_opens_and_can_be_drawn_again(name):
    stored = gs.load(FOLDER / name)
    bits = {"seed": stored.seed, "dynamics": stored.dynamics, "kernel": stored.kernel}
    again = gs.sample(stored.model, len(stored), start=stored.start, **bits)
    assert np.array_equal(stored, again)
    model = MODELS[name]()
    assert all(plain(model.decode(model.encode(item))) == plain(item) for item in stored)


def test_a_store_opens_and_counts_as_finished(tmp_path):
    shutil.unpack_archive(FOLDER / "heights.zarr.zip", store := tmp_path / "heights.zarr")
    assert np.array_equal(gs.load(store), gs.load(FOLDER / "heights.npz"))
    assert gs.sample_to_store(MODELS["heights.npz"](), store, 3, seed=1).drawn == 0


def test_an_unfinished_store_is_resumed_on_the_kernel_that_it_implies(tmp_path):
    shutil.unpack_archive(FOLDER / "unfinished.zarr.zip", store := tmp_path / "run.zarr")
    zarr.open_array(store / "heights").attrs["note"] = "mine"
    report = gs.sample_to_store(model := MODELS["heights.npz"](), store, 4)
    assert (report.seed, report.kernel, report.kept, report.drawn) == (1, "planes", 2, 2)
    expected = gs.sample(model, 4, seed=1, kernel="planes")
    assert np.array_equal(gs.load(store), expected)
    assert np.array_equal(xarray.open_zarr(store).heights.sel(sample=3), expected[3])
    assert xarray.open_zarr(store).heights.note == "mine"


def test_windows_open(tmp_path):
    shutil.unpack_archive(FOLDER / "window.zarr.zip", store := tmp_path / "window.zarr")
    model, window = gs.KHeights(gs.torus(1000, 1000), 2), ((-2, 3), (0, 6))
    for stored in gs.load(store), gs.load(FOLDER / "window.npz"):
        assert (stored.window.rows, stored.window.cols) == window
        assert np.array_equal(stored, gs.sample(model, 2, seed=1, window=window, kernel="planes"))
    assert gs.sample_to_store(model, store, 2, seed=1, window=window).drawn == 0


def times_in(path):
    with Path(path).open(newline="") as file:
        return [(row["torus"], row["seed"], row["run"], row["updates"]) for row in csv.DictReader(file)]


def test_a_table_of_mix_is_read_back_and_extended(cli):
    shutil.copy(FOLDER / "mix.csv", "mix.csv")
    assert (
        "40 are done already" in cli("mix", "heights", "--torus", "3,4", "--runs", 20, "--out", "mix.csv").out
    )
    assert Path("mix.csv").read_bytes() == (FOLDER / "mix.csv").read_bytes()
    for done in 40, 63:
        result = cli("mix", "heights", "--torus", "3,4,5", "--runs", 21, "--out", "mix.csv")
        assert f"{done} are done already" in result.out
    assert set(times_in(FOLDER / "mix.csv")) < set(times_in("mix.csv"))


def test_a_journal_of_mix_is_resumed_on_its_own_bits(cli):
    shutil.copy(FOLDER / "mix.csv.unfinished", "mix.csv.unfinished")
    assert (
        "36 are done already" in cli("mix", "heights", "--torus", "3,4", "--runs", 20, "--out", "mix.csv").out
    )
    assert times_in("mix.csv") == times_in(FOLDER / "mix.csv")


@pytest.mark.parametrize("path", sorted(SECOND.glob("*.npz")), ids=lambda path: path.stem)
def test_a_run_of_version_2_is_drawn_again_by_its_kernel(path):
    stored = gs.load(path)
    assert path.stem.startswith(stored.kernel)
    again = gs.sample(stored.model, len(stored), seed=1, dynamics=stored.dynamics, kernel=stored.kernel)
    assert np.array_equal(stored, again)


DIMERS = {
    "parity-dimers.npz": lambda: gs.Dimers(nx.MultiGraph(["ab", "ab", "bc", "cd", "da"]), [2, 3, 0.5, 4, 1]),
    "parity-two-periodic.npz": lambda: gs.DominoTilings.two_periodic(3, 0.5),
    "parity-lozenge-weights.npz": lambda: gs.LozengeTilings.hexagon(2, 2, 2).edge_weighted(2, [[1], [3]], 1),
}


@pytest.mark.parametrize("name", DIMERS)
def test_stored_dimers_keep_their_objects_and_weights(name):
    stored, model = gs.load(SECOND / name), DIMERS[name]()
    assert list(stored) == list(gs.sample(model, len(stored), seed=1, dynamics="heat-bath", kernel="parity"))
    assert gs.log_partition_function(stored.model) == pytest.approx(gs.log_partition_function(model))


def test_a_store_of_version_2_is_resumed(tmp_path):
    shutil.unpack_archive(SECOND / "unfinished.zarr.zip", store := tmp_path / "run.zarr")
    assert gs.sample_to_store(model := MODELS["heights.npz"](), store, 4).kept == 2
    assert np.array_equal(gs.load(store), gs.sample(model, 4, seed=1, kernel="sublattices"))


@pytest.mark.parametrize(("name", "done"), [("mix.csv", 40), ("mix.csv.unfinished.0-of-2", 20)])
def test_a_table_and_a_journal_of_version_2_are_taken_over(cli, name, done):
    shutil.copy(SECOND / name, name)
    result = cli("mix", "heights", "--torus", "3,4", "--runs", 20, "--out", "mix.csv")
    assert f"{done} are done already" in result.out
    assert times_in("mix.csv") == times_in(SECOND / "mix.csv")
