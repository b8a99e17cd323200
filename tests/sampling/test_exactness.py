"""That the dynamics are right, exactly, and that the whole sampler has the right law."""

from itertools import count, product

import numpy as np
import pytest
from scipy.stats import chisquare

import gpusamp as gs
from gpusamp.sampling.chains import Chains
from gpusamp.sampling.engines import get_engine
from gpusamp.sampling.philox import FORWARD
from gpusamp.sampling.plans import make_plan
from tests.sampling.cases import runner_of


def all_heights(grid, k):
    """Brute force, in lexicographic order."""
    h = np.indices((k + 1,) * (grid.rows * grid.cols), np.int8).reshape(*grid.shape, -1)
    for axis in (0, 1):
        steps = h - np.roll(h, 1, axis) if grid.periodic else np.diff(h, axis=axis)
        h = h[..., (abs(steps) <= 1).all(axis=(0, 1))]
    return np.moveaxis(h, -1, 0)


def numbers(states, heights):
    """The number of each of `heights` among `states`, which must hold them all."""
    base, size = states.max() + 1, states[0].size
    known, asked = (x.reshape(-1, size) @ int(base) ** np.arange(size)[::-1] for x in (states, heights))
    order = np.argsort(known)
    found = order[np.searchsorted(known, asked, sorter=order)]
    assert (known[found] == asked).all()
    return found


def assert_stationary_and_monotone(states, images):
    """`images[r, s]` is where state `s` goes with the r-th of the equally likely random values."""
    assert (np.bincount(numbers(states, images), minlength=len(states)) == len(images)).all()
    flat, images = states.reshape(len(states), -1), images.reshape(*images.shape[:2], -1)
    rise = flat - flat[:, None]
    below, above = np.nonzero((rise >= 0).all(axis=2) & (rise.sum(axis=2) <= 2))
    assert (images[:, below] <= images[:, above]).all()


@pytest.mark.parametrize("dynamics", ["heat-bath", "layers"])
@pytest.mark.parametrize(
    ("grid", "k"),
    [(gs.torus(3, 3), 2), (gs.torus(2, 3), 3), (gs.grid(2, 3), 4), (gs.torus(2, 2), 1)],
    ids=str,
)
def test_each_phase_on_a_grid_keeps_the_uniform_law_and_the_order(grid, k, dynamics):
    states, kernel = (
        all_heights(grid, k),
        get_engine("numpy").compile(make_plan(gs.KHeights(grid, k), dynamics)),
    )
    for phase in range(kernel.plan.phases):
        moving = np.full(grid.shape, True) if dynamics == "layers" else kernel.colour == phase
        sides = (False, True) if dynamics == "layers" else range(6)
        outcomes = np.array(
            list(product(sides, repeat=moving.sum())), bool if dynamics == "layers" else np.int8
        )
        values = np.zeros((len(outcomes), 1, *grid.shape), outcomes.dtype)
        values[:, 0, moving] = outcomes
        images = np.zeros((len(values), len(states), grid.rows + 1, grid.cols + 1), np.int8)
        images[..., :-1, :-1] = states
        kernel.update(images, phase, values)
        assert_stationary_and_monotone(states, images[..., :-1, :-1])


@pytest.mark.parametrize("dynamics", ["heat-bath", "layers", "walk"])
def test_a_sweep_or_step_on_a_table_keeps_the_uniform_law_and_the_order(dynamics):
    constraints = [
        (0, 1, 1),
        (1, 0, 1),
        (1, 2, 0),
        (2, 0, 2),
        (2, 3, 0),
        (3, 2, 0),
    ]  # sites 2 and 3 are rigid
    candidates = product(range(4), range(4), range(3), range(3))
    states = np.array([h for h in candidates if all(h[v] - h[u] <= c for u, v, c in constraints)])
    plan = make_plan(gs.HeightSystem(0, [3, 3, 2, 2], constraints), dynamics)
    kernel = get_engine("numpy").compile(plan)
    levels = np.array([plan.levels(state)[:, 0] for state in states])
    sides = {"heat-bath": 12, "layers": 2}.get(dynamics)  # a multiple of every width
    outcomes = product(range(sides), repeat=plan.size) if sides else product(range(plan.size), (0, 1))
    images = []
    for outcome in np.array(list(outcomes)):
        state = np.stack([levels, levels])
        if sides:
            kernel.heat_bath(state, lambda width, die=outcome: die * width // sides)
        else:
            kernel.step(state, np.full(len(states), outcome[0]), outcome[1])
        images.append(plan.sites.heights(np, state[0]))
    assert_stationary_and_monotone(states, np.array(images))


def exact(sampler, samples):
    return sampler.sample(samples, seed=1).to_numpy()


def fresh_randomness(sampler, samples):
    """Wrong: each restart forgets the sweeps that it has tried."""
    pending, results = np.arange(samples), []
    for attempt in count():
        chains = Chains(runner_of(sampler), attempt, pending, 2**attempt)
        chains.advance(2**attempt)
        results.append(chains.heights(which=chains.met))
        if not len(pending := pending[~chains.met]):
            return np.concatenate(results)


def forward_coupling(sampler, samples):
    """Wrong: take the state in which the chains first meet."""
    chains, results = Chains(runner_of(sampler), 1, range(samples), FORWARD), []
    while not chains.met.all():
        before = chains.met
        chains.advance(1)
        results.append(chains.heights(which=chains.met & ~before))
    return np.concatenate(results)


@pytest.mark.parametrize("dynamics", ["heat-bath", "layers"])
@pytest.mark.parametrize(("cols", "states"), [(3, 1275), (4, 12419)])
@pytest.mark.parametrize("draw", [exact, fresh_randomness, forward_coupling])
def test_the_whole_law_is_uniform_and_wrong_samplers_are_rejected(cols, states, dynamics, draw):
    known = all_heights(gs.torus(3, cols), 2)
    assert len(known) == states
    sampler = gs.Sampler(gs.KHeights(gs.torus(3, cols), 2), engine="cpu", dynamics=dynamics)
    heights = draw(sampler, 100_000 if draw is forward_coupling else 400_000)
    p_value = chisquare(np.bincount(numbers(known, heights), minlength=states)).pvalue
    assert p_value > 1e-3 if draw is exact else p_value < 1e-6


@pytest.mark.parametrize("dynamics", ["heat-bath", "layers", "walk"])
def test_the_share_of_middle_faces_on_the_5x5_torus(dynamics):
    share = (
        gs.sample(gs.KHeights(gs.torus(5, 5), 2), 40_000, seed=2, dynamics=dynamics).to_numpy() == 1
    ).mean((1, 2))
    assert abs(share.mean() - 0.55856114) < 4 * share.std() / 200


@pytest.mark.parametrize("dynamics", ["heat-bath", "layers", "walk"])
def test_weights_give_their_law(dynamics):
    grid, q = gs.grid(1, 3), np.array([[0.5, 3.0, 0.9]])
    states = all_heights(grid, 3)
    law = (q**states).prod(axis=(1, 2))
    heights = gs.sample(gs.KHeights(grid, 3).weighted(q), 100_000, seed=3, dynamics=dynamics).to_numpy()
    assert chisquare(np.bincount(numbers(states, heights)), law / law.sum() * len(heights)).pvalue > 1e-3
