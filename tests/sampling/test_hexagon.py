"""Plane partitions that run as the lozenge tilings of their hexagon."""

import numpy as np
import pytest

import gpusamp as gs
from gpusamp import mixing
from gpusamp.sampling.plans import make_plan
from tests.models import brute_force as brute
from tests.models.harness import check_law
from tests.sampling.cases import assert_same_as_numpy, every_fast_engine, trace


@pytest.mark.parametrize("kernel", ["stencil", "parity"])
@pytest.mark.parametrize(("box", "q"), [((1, 1, 1), 1), ((5, 2, 4), 1), ((2, 7, 3), 0.8), ((4, 5, 130), 0.9)])
def test_the_samples_are_those_of_the_hexagon(box, q, kernel):
    model = gs.PlanePartitions(*box)
    tilings = gs.sample(model.hexagon.weighted(q), 3, seed=1, kernel=kernel)
    draws = gs.sample(model.weighted(q), 3, seed=1, kernel=f"hexagon-{kernel}")
    assert draws.heights.dtype == model.dtype
    assert [model.to_tiling(partition) for partition in draws] == list(tilings)


@pytest.mark.parametrize(
    ("model", "kernel"),
    [
        (gs.PlanePartitions(3, 3, 3), "hexagon-parity"),
        (gs.PlanePartitions(15, 14, 16).weighted(0.9).weighted(2), "hexagon-stencil"),
        (gs.PlanePartitions(2, 2, 2).weighted([[1, 2], [3, 1]]), "hexagon-parity"),
        (gs.PlanePartitions(2, 2, 2).weighted([[1, 2], [3, 4]]), "integers"),
        (gs.PlanePartitions(3, 3, 10**6), "integers"),
        (gs.PlanePartitions(1, 90, 90), "integers"),
        (gs.PlanePartitions(3, 3, 0), "integers"),
    ],
    ids=str,
)
def test_auto_takes_the_hexagon_where_it_applies_and_is_faster(model, kernel):
    assert make_plan(model, "heat-bath").name == kernel
    assert make_plan(model, "walk").name in ("walk", "integers")


def test_weights_that_a_hexagon_cannot_carry_are_refused():
    with pytest.raises(gs.InputError, match="the same along each diagonal"):
        gs.sample(gs.PlanePartitions(2, 2, 2).weighted([[1, 2], [3, 4]]), kernel="hexagon-parity")


def test_a_weight_for_each_diagonal():
    q = np.array([[1.2, 0.7, 1.5], [0.8, 1.2, 0.7]])
    weights = {item: np.prod(q.ravel() ** item) for item in brute.plane_partitions(2, 3, 2)}
    check_law(gs.PlanePartitions(2, 3, 2).weighted(q), weights)


@every_fast_engine
@pytest.mark.parametrize("kernel", ["hexagon-stencil", "hexagon-parity"])
def test_chains_that_start_from_a_partition(engine, kernel):
    model = gs.PlanePartitions(5, 3, 4)
    state, plan = gs.sample(model, seed=1, engine="cpu")[0], make_plan(model, "heat-bath", kernel)
    for chain in trace(plan, engine, heights=state, sweeps=())[:2]:
        assert (chain == state).all()
    assert_same_as_numpy(plan, engine, heights=state)


def test_an_experiment_counts_the_updates_of_the_hexagon():
    model = gs.PlanePartitions(3, 2, 4)
    ours, theirs = (
        mixing.coalescence_times(model, 20, seed=1, kernel="hexagon-parity"),
        mixing.coalescence_times(model.hexagon, 20, seed=1),
    )
    assert ours.setting.sites == theirs.setting.sites
    assert np.array_equal(ours.updates, theirs.updates)


def test_experiments_stay_on_the_stacks_unless_a_kernel_is_named():
    model = gs.PlanePartitions(2, 2, 2)
    assert gs.sample(model, seed=1, dynamics="heat-bath").kernel == "hexagon-parity"
    results = (
        mixing.coalescence_times(model, 1),
        mixing.gap_curve(model, 1, 1),
        mixing.run_forward(model, "top", 1),
    )
    assert {(result.setting.kernel, result.setting.sites) for result in results} == {("integers", 4)}
    chains = (
        mixing.chain(model, "heat-bath", kernel=kernel).matrix.toarray() for kernel in ("auto", "integers")
    )
    assert np.array_equal(*chains)


def test_the_explicit_chain_is_that_of_the_kernel():
    model = gs.PlanePartitions(1, 1, 3)
    assert mixing.chain(model, "heat-bath", kernel="integers").matrix.toarray() == pytest.approx(1 / 4)
    cubes = mixing.chain(model, "heat-bath", kernel="hexagon-parity")
    assert cubes.spectral_gap() == pytest.approx(mixing.chain(model.hexagon, "heat-bath").spectral_gap())
    assert cubes.spectral_gap() < 0.9
