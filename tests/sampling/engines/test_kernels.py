"""Every kernel that applies to a model is exact, and gives the same bits on every engine."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

import gpusamp as gs
from gpusamp.sampling.plans import DYNAMICS, KERNELS, PLANS, make_plan
from tests.sampling.cases import CUDA, assert_same_as_numpy, every_fast_engine, make_engine, trace

MODELS = {
    "torus": gs.KHeights(gs.torus(2, 3), 2),
    "k = 1": gs.KHeights(gs.grid(2, 2), 1),
    "k = 0": gs.KHeights(gs.grid(2, 2), 0),
    "one site": gs.HeightSystem([4], [5]),
    "a column": gs.PlanePartitions(4, 1, 1),
    "matrices": gs.AlternatingSignMatrices(4),
    "weighted paths": gs.LatticePaths(3, 2).weighted(0.6),
    "weighted partitions": gs.PlanePartitions(2, 2, 2).weighted([[0.5, 2], [1, 1.5]]),
    "a rigid pair": gs.HeightSystem(0, [2, 2, 1], [(0, 1, 0), (1, 0, 0), (1, 2, 0)]),
}


def choices(model):
    """Each (dynamics, kernel) that applies."""
    return [(d, kernel) for d, kernel in product(DYNAMICS, KERNELS) if not PLANS[kernel].obstacle(model, d)]


every_choice = pytest.mark.parametrize(
    ("case", "dynamics", "kernel"), [(case, *choice) for case in MODELS for choice in choices(MODELS[case])]
)


def brute_force_law(model):
    """The probability of each state, from all arrays of heights between the bounds."""
    system, logs = model.system, np.ravel(0 if model.log_weights is None else model.log_weights)
    h = np.array(list(product(*map(range, system.bottom.ravel(), system.top.ravel() + 1))))
    u, v, c = system.constraints.T
    states = h[(h[:, v] - h[:, u] <= c).all(axis=1)]
    weights = np.exp((states * logs).sum(axis=1))
    return states, weights / weights.sum()


@pytest.mark.parametrize("engine", ["numpy", "cpu", CUDA])
def test_each_engine_has_a_class_for_each_plan(engine):
    kernels = make_engine(engine).kernels
    assert set(kernels) == set(KERNELS)
    assert len(set(kernels.values())) == len({name.removeprefix("hexagon-") for name in KERNELS})


@every_choice
def test_a_named_kernel_has_the_exact_law(case, dynamics, kernel):
    model, count = MODELS[case], 10_000
    states, law = brute_force_law(model)
    lower, upper, _ = trace(make_plan(model, dynamics, kernel), "cpu", samples=range(count), sweeps=[200])
    assert np.array_equal(lower, upper)  # so these are the samples of any longer horizon
    drawn, counts = np.unique(lower.reshape(count, -1), axis=0, return_counts=True)
    assert np.array_equal(drawn, states)
    assert len(states) == 1 or chisquare(counts, count * law).pvalue > 1e-4


@every_fast_engine
@every_choice
def test_a_named_kernel_gives_the_same_bits_everywhere(engine, case, dynamics, kernel):
    assert_same_as_numpy(make_plan(MODELS[case], dynamics, kernel), engine)


@every_fast_engine
@given(st.integers(1, 6), st.integers(1, 6), st.integers(1, 2), st.booleans(), st.integers(0, 999))
def test_random_orders_on_an_array_with_holes(engine, rows, cols, top, weighted, seed):
    """Any cells within a 3x3 stencil may be related, so the strings take two, three or four colours."""
    rng = np.random.default_rng(seed)
    row, col = np.divmod(np.arange(rows * cols), cols)
    free = rng.random(rows * cols) < 0.8
    near = (abs(row - row[:, None]) <= 1) & (abs(col - col[:, None]) <= 1) & free & free[:, None]
    arcs = np.argwhere(np.triu(near, 1) & (rng.random(near.shape) < rng.random()))
    model = gs.HeightSystem(0, top * free.reshape(rows, cols), np.pad(arcs, [(0, 0), (0, 1)]))
    model = model.weighted(rng.uniform(0.5, 2, model.shape)) if weighted else model
    assert {dynamics for dynamics, _ in choices(model)} == set(DYNAMICS)
    for choice in choices(model):
        assert_same_as_numpy(make_plan(model, *choice), engine, sweeps=[2])
