"""The kernels for any energy: exactly monotone after rounding, and the same on every engine."""

import math
from dataclasses import dataclass
from itertools import product

import networkx as nx
import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

import gpusamp as gs
from gpusamp.lattice.energy import Energy, Potential
from gpusamp.sampling.engines import get_engine
from gpusamp.sampling.engines.cpu import energies as cpu
from gpusamp.sampling.engines.numpy.energies import exponential
from gpusamp.sampling.plans import make_plan
from gpusamp.sampling.plans.energies import FACTOR_BITS, GAIN_DIGITS, LANES, UNIFORM_DIGITS
from tests.sampling.cases import assert_same_as_numpy, every_fast_engine


@dataclass(frozen=True, eq=False)
class Custom(gs.Model):
    system: gs.HeightSystem = None
    energy: Energy = None
    decode = encode = picture = None


def random_model(seed, scale=1.0):
    """Four sites, maybe fixed or rigidly joined, and lopsided potentials on any pairs, loops included."""
    rng = np.random.default_rng(seed)
    state = rng.integers(-9, 9, 4)
    u, v = rng.integers(4, size=(2, 5))
    constraints = np.column_stack([u, v, state[v] - state[u] + rng.integers(2, size=5)])
    system = gs.HeightSystem(state - rng.integers(3, size=4), state + rng.integers(3, size=4), constraints)
    slopes = scale * np.sort(rng.normal(size=(3, 9)))
    potentials = [Potential(np.cumsum(row), rng.integers(-9, 2)) for row in slopes]
    energy = Energy(rng.integers(4, size=(6, 2)), potentials, rng.integers(3, size=6))
    return Custom(system, energy).weighted(np.exp(rng.normal(size=4)))


def log_weights(model, states):
    return states @ model.log_weights - model.energy.of(states)


seeds = st.integers(0, 10**6)


def test_the_exponential_rises_at_every_step_even_where_digits_carry():
    rng = np.random.default_rng(0)
    for bits in range(0, GAIN_DIGITS, FACTOR_BITS):
        gain = (rng.integers(-63 << GAIN_DIGITS, 63 << GAIN_DIGITS, 10**4) >> bits << bits) / 2**GAIN_DIGITS
        assert (exponential(gain - 2.0**-GAIN_DIGITS) < exponential(gain)).all()
    gain = rng.uniform(-64, 64, 1000)
    assert exponential(gain) == pytest.approx(np.exp(gain), rel=2.0**-GAIN_DIGITS)


@given(seeds)
def test_the_partition_function(seed):
    model = random_model(seed)
    assert gs.log_partition_function(model) == pytest.approx(logsumexp(log_weights(model, gs.states(model))))


@pytest.mark.parametrize(
    "model",
    [
        gs.Ising(nx.wheel_graph(5), 0.1, 0.3),
        gs.Ising(nx.path_graph(4), 1e-15),
        gs.Surface.solid_on_solid(nx.cycle_graph(3), 0.1, lower=0, upper=4),
        gs.Surface.discrete_gaussian(nx.path_graph(3), 1e6, lower=0, upper=4),
        gs.Surface.lipschitz(gs.grid(3, 5), weight=0.7),
        *(random_model(seed, scale) for seed, scale in ((1, 1), (2, 1e-13), (3, 50))),
    ],
)
def test_heat_bath_is_monotone_for_every_uniform_number_and_has_the_law(model):
    """Bisection finds the least of all 2^52 numbers that puts each site of each state above each level."""
    plan, states = make_plan(model, "heat-bath", "energies"), gs.states(model)
    kernel = get_engine("numpy").compile(plan)
    state = np.array([[plan.levels(heights)[:, 0] for heights in states]])
    low, high = kernel.choices(state)
    level = np.arange(plan.sites.free.top.max())[:, None, None]
    state = np.repeat(state, len(level), axis=0)
    least, most = (np.full((len(level), *low.shape[1:]), end) for end in (0, 2**UNIFORM_DIGITS))
    for _ in range(UNIFORM_DIGITS + 1):
        middle = np.minimum((least + most) // 2, 2**UNIFORM_DIGITS - 1)
        u, width = (middle + 0.5) / 2**UNIFORM_DIGITS, np.broadcast_to(high - low + 1, middle.shape)
        above = low + kernel.quantile(state, u, width) > level
        least, most = np.where(above, least, middle + 1), np.where(above, middle, most)

    flat = states.reshape(len(states), -1)
    lower, higher = np.nonzero((flat[:, None] <= flat).all(axis=2))
    assert (most[:, lower] >= most[:, higher]).all()

    logs = -model.energy.of(flat) + (0 if model.log_weights is None else flat @ model.log_weights.ravel())
    for site in range(plan.size):
        others, own = np.delete(state[0], site, axis=1), state[0, :, site]
        given_others = np.where((others[:, None] == others).all(axis=2), logs, -np.inf)
        law = np.exp(given_others - given_others.max(axis=1, keepdims=True))
        exact = (law * (own <= level)).sum(axis=2) / law.sum(axis=1)
        assert most[..., site] / 2**UNIFORM_DIGITS == pytest.approx(exact, abs=2e-12)


@pytest.mark.parametrize("u", np.arange(1, 16, 2) / 16)
def test_a_step_of_the_walk_is_monotone(u):
    model = random_model(1)
    plan, states = make_plan(model, "walk"), gs.states(model)
    lower, higher = np.nonzero((states[:, None] <= states).all(axis=2))
    for site in range(plan.size):
        state = np.array([[plan.levels(heights)[:, 0] for heights in states]])
        get_engine("numpy").compile(plan).step(state, np.full(len(states), site), np.full(len(states), u))
        assert (state[0, lower] <= state[0, higher]).all()


@every_fast_engine
@given(seeds, st.sampled_from([1e-14, 0.3, 3, 1e3, 1e8]), st.sampled_from(["heat-bath", "walk"]))
def test_the_same_bits_everywhere(engine, seed, scale, dynamics):
    assert_same_as_numpy(make_plan(random_model(seed, scale), dynamics), engine)


@every_fast_engine
def test_the_same_bits_where_the_nearby_levels_leave_it_undecided(engine):
    """Of the 40,000 updates of each model, some come too close to a cut. The steep ones overflow."""
    for beta, upper in (0.01, 40), (0.3, 12), (400, 30):
        model = gs.Surface.discrete_gaussian(nx.cycle_graph(5), beta, lower=0, upper=upper, fixed={0: upper})
        assert_same_as_numpy(make_plan(model, "heat-bath"), engine, samples=range(1000), sweeps=[5])


def test_too_many_choices_are_refused():
    model = Custom(gs.HeightSystem(0, [10**6] * 2), Energy([(0, 1)], [Potential.even([0, math.pi])]))
    with pytest.raises(gs.TooLarge, match="1,000,001 choices"):
        gs.sample(model)


@numba.njit
def quick_and_defined(terms, levels, top, u):
    quick = cpu._nearby(terms, levels, 0, 0, 0, top, u, np.empty(top + 2 * LANES + 2))
    return quick, cpu._by_definition(terms, levels, 0, 0, 0, top, u)


@pytest.mark.parametrize(("beta", "power"), [(0.003, 2), (0.4, 2), (0.3, 1), (20, 1)])
def test_the_quick_choice_is_never_wrong_close_to_a_cut(beta, power):
    top, h = 50, np.arange(51)
    model = gs.Surface(nx.path_graph(3), lambda d: beta * d**power, 0, top, fixed={0: 20, 2: 31})
    plan, decided = make_plan(model, "heat-bath", "energies"), 0
    cuts = np.cumsum(softmax(-beta * (abs(h - 20) ** power + abs(h - 31) ** power)))
    near = (cuts[:, None] + np.outer([1, -1], 0.1 ** np.arange(2, 14)).ravel()).ravel()
    for level, u in product((0, 25, 47), near[(near > 0) & (near < 1)]):
        quick, defined = quick_and_defined(plan.terms, plan.pack(np.array([20, level, 31])), top, u)
        assert quick in (defined, cpu.UNDECIDED)
        decided += quick == defined
    assert decided > 100
