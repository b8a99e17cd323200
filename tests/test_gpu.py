"""Each feature that touches a device, as a user calls it, against the same call on the host."""

import re
from pathlib import Path

import numpy as np
import pytest

import gpusamp as gs
from gpusamp import mixing
from gpusamp.mixing.proof.rectangles import ProofPlan
from gpusamp.plot.samples import draw
from tests.models.cases import CASES
from tests.models.harness import plain

pytestmark = pytest.mark.gpu

HEIGHTS = gs.KHeights(gs.torus(6, 6), 2)
MODELS = {
    **{name: build for name, (build, _) in CASES.items()},
    "ising": lambda: gs.Ising(gs.torus(4, 4), 0.2),
    "hard core": lambda: gs.HardCore(gs.grid(3, 4), 0.8),
    "homomorphisms": lambda: gs.Surface.homomorphisms(gs.grid(4, 4)),
    "gaussian": lambda: gs.Surface.discrete_gaussian(gs.grid(4, 4), 0.5),
    "six-vertex": lambda: gs.SixVertex(4, 0.8, 1, 1.3),
    "weighted": lambda: gs.LatticePaths(3, 2).weighted(0.7),
}


def test_models_take_heights_that_are_on_the_device():
    import cupy

    drawn = set()
    for name, build in MODELS.items():
        model = build()
        top = np.array(model.extremes[1], model.dtype)
        item, on_device = model.decode(top), cupy.asarray(top)
        assert plain(model.decode(on_device)) == plain(item), name
        assert model.values(on_device[None]).tolist() == model.values(top[None]).tolist(), name
        if isinstance(item, np.ndarray):
            assert np.array_equal(model.encode(cupy.asarray(item)), top), name
        for method in {"arcs", "colours", "ice", "tiles"} & set(dir(model)):
            assert np.array_equal(getattr(model, method)(on_device), getattr(model, method)(top)), name
        if type(model) not in drawn:
            drawn.add(type(model))
            assert draw(model, on_device).axes[0].get_title() == draw(model, top).axes[0].get_title()


def test_a_batch_on_the_device_does_all_that_one_on_the_host_does(tmp_path):
    draws, expected = gs.sample(HEIGHTS, 5, seed=1), gs.sample(HEIGHTS, 5, seed=1, engine="numpy").heights
    draws.save(tmp_path / "run.npz")
    assert draws.engine == "cuda"
    for found in draws.to_numpy(), np.asarray(draws), list(draws), gs.load(tmp_path / "run.npz").heights:
        assert np.array_equal(found, expected)
    assert np.array_equal(draws[1::2].to_numpy(), expected[1::2])
    assert np.array_equal(HEIGHTS.join(*draws.heights[:2]), expected[:2].max(axis=0))
    assert np.array_equal(draws.plot(3).axes[0].images[0].get_array(), expected[3])
    assert np.array_equal(mixing.run_forward(HEIGHTS, draws.heights[2], 0, seed=1).final[0], expected[2])


def test_a_stream_stays_on_the_device():
    [(numbers, heights)] = gs.Sampler(HEIGHTS).stream(4, seed=1, start=3)
    assert (numbers.tolist(), heights.dtype) == ([3, 4, 5, 6], np.int64)
    assert np.array_equal(heights.get(), gs.sample(HEIGHTS, 4, seed=1, start=3, engine="numpy").heights)


@pytest.mark.parametrize("name", ["ising", "hard core", "homomorphisms"])
def test_statistics_of_values(name):
    found, expected = (
        mixing.statistics(MODELS[name](), 20, offsets=[(0, 1)], seed=1, engine=engine)
        for engine in ("cuda", "numpy")
    )
    assert [row["value"] for row in found.rows()] == pytest.approx([row["value"] for row in expected.rows()])


def test_statistics_of_many_samples_with_many_levels():
    model, count = gs.HeightSystem(0, [4000]), 1000
    found = mixing.statistics(model, count, seed=1, engine="cuda")
    counts = np.bincount(gs.sample(model, count, seed=1, engine="numpy").heights.ravel(), minlength=4001)
    assert [share.value for share in found.levels.values()] == pytest.approx(counts / count)


def test_a_window_that_wraps_goes_to_a_store(tmp_path):
    model, options = gs.KHeights(gs.torus(40, 70), 1), {"seed": 1, "window": ((-5, 5), (60, 80))}
    assert gs.sample_to_store(model, tmp_path / "run.zarr", 2, **options).engines == ("cuda",)
    expected = gs.sample(model, 2, engine="numpy", **options).heights
    assert np.array_equal(gs.load(tmp_path / "run.zarr").heights, expected)


def test_dask_workers_use_their_gpu(tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None) as client:
        report = gs.sample_to_store(HEIGHTS, tmp_path / "run.zarr", 6, seed=1, client=client)
    assert report.engines == ("cuda",)
    assert np.array_equal(gs.load(report.path).heights, gs.sample(HEIGHTS, 6, seed=1, engine="numpy").heights)


def test_the_command_samples_on_the_gpu(cli):
    outcome = cli("sample", "heights", "--torus", 6, "--count", 3, "--seed", 1, "--out", "run.npz")
    draws = gs.load("run.npz")
    assert (outcome.status, draws.engine) == (0, "cuda")
    assert np.array_equal(draws.heights, gs.sample(HEIGHTS, 3, seed=1, engine="numpy").heights)


def test_the_command_mixes_on_the_gpu(cli):
    for engine in "cuda", "numpy":
        job = "heights", "--torus", "3,4", "--runs", 4, "--dynamics", "heat-bath,walk", "--seed", 1
        assert cli("mix", *job, "--engine", engine, "--out", f"{engine}.csv").status == 0
    assert Path("cuda.csv").read_text() == Path("numpy.csv").read_text()


def test_the_command_proves_on_the_gpu(cli, monkeypatch):
    monkeypatch.setattr(ProofPlan, "expected_seconds", lambda plan: 1.0)  # its trial is too large to emulate
    for backend in "cupy", "numpy":
        cli("prove", "--block", "2x3", "--backend", backend, "--out", f"{backend}.json")
    assert Path("cupy.json").read_text() == Path("numpy.json").read_text()


def test_info_names_the_devices_and_compiles_no_kernel(cli, monkeypatch):
    monkeypatch.delattr("gpusamp.sampling.engines.base.Engine.compile")
    outcome = cli("info")
    assert outcome.status == 0
    for line in (
        r"cuda:0 .+ multiprocessors",
        r"cupy +CuPy \S+ on cuda:0",
        "auto +takes cuda:0",
        "jax .* on",
    ):
        assert re.search(f"^{line}", outcome.out, re.MULTILINE)
