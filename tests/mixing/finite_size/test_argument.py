"""Each step of docs/finite-size.md, against the real kernels and against chains small enough to list."""

from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest

import gpusamp as gs
from gpusamp import mixing
from gpusamp.lattice.window import Window
from gpusamp.mixing.chains.space import StateSpace
from gpusamp.mixing.finite_size.cone import cover, reach
from gpusamp.mixing.finite_size.design import MAX_TRIALS
from gpusamp.mixing.finite_size.rule import TORUS_SIDE, Rule
from gpusamp.sampling.chains import Chains, Runner
from gpusamp.sampling.engines import get_engine
from gpusamp.sampling.engines.base import LOWER, UPPER
from gpusamp.sampling.plans import make_plan
from tests.mixing.finite_size.rules import CASES, KINDS, TORI, case


def run(plan, sweeps, samples, heights=None):
    chains = Chains(Runner(plan, get_engine("cpu", 1)), 1, np.arange(samples), sweeps, heights)
    chains.advance(sweeps)
    return chains.heights(LOWER), chains.heights(UPPER)


def steps_to_the_cause(model, dynamics, sweeps):
    """Raise one site of a flat state, and list the steps to it from each site that then changes."""
    rule = Rule.of(model, dynamics)
    plan = make_plan(model, dynamics, rule.plan(64).name)
    flat = np.full(model.shape, int(rule.k > 1 and rule.log_fugacity is None))
    before, steps = run(plan, sweeps, 400, flat)[0], []
    for site in np.array([(0, 0), (0, 1), (1, 0), (1, 1)]):  # beside the seams of an odd torus
        changed = flat.copy()
        changed[tuple(site)] += -1 if rule.log_fugacity is not None and site.sum() % 2 else 1
        moved = np.argwhere((run(plan, sweeps, 400, changed)[0] != before).any(axis=0))
        half = np.array(model.shape) // 2
        steps.append((site - moved + half) % model.shape - half)
    return np.concatenate(steps)


@pytest.mark.parametrize(("kind", "lattice"), CASES)
def test_a_change_stays_inside_the_light_cone(kind, lattice):
    model, dynamics = case(kind, lattice, 40, 40)
    rule = Rule.of(model, dynamics)
    for sweeps in (1, 2):
        steps = steps_to_the_cause(model, dynamics, sweeps)
        seen = {direction: (steps @ direction).max() for direction in reach(rule)}
        assert all(seen[direction] <= sweeps * most for direction, most in reach(rule).items())
        if sweeps == 1 and len(rule.stages) == 2:  # longer chains of influence are too rare to see
            assert seen == reach(rule)


@pytest.mark.parametrize("lattice", ["square", "triangular"])
def test_the_seams_of_an_odd_torus_do_not_change_layers_without_an_energy(lattice):
    model, dynamics = case("weighted 3-heights", lattice, 21, 23)
    rule = Rule.of(model, dynamics)
    steps = steps_to_the_cause(model, dynamics, 1)
    assert not rule.needs_even_sides
    assert {direction: (steps @ direction).max() for direction in reach(rule)} == reach(rule)

    small = gs.KHeights(TORI[lattice](2, 3), 2).weighted(0.8)
    sweep = mixing.chain(small, "layers", kernel="sublattices")
    shifted = np.roll(sweep.states, 1, axis=2)
    order = [np.flatnonzero((sweep.states == state).all(axis=(1, 2)))[0] for state in shifted]
    matrix = sweep.matrix.toarray()
    assert np.allclose(matrix[np.ix_(order, order)], matrix)


def test_the_seam_of_an_odd_torus_breaks_the_cone_of_the_ising_model():
    model = gs.Ising(gs.torus(21, 21), 0.4)
    assert Rule.of(model).needs_even_sides
    assert abs(steps_to_the_cause(model, "layers", 1)).sum(axis=1).max() > reach(Rule.of(model))[1, 1]


@pytest.mark.parametrize("lattice", TORI)
@pytest.mark.parametrize(("sweeps", "side"), [(1, 2), (3, 4), (7, 6), (5, 30)])
def test_the_cover_holds_every_site_within_two_steps_for_each_sweep(lattice, sweeps, side):
    model = gs.KHeights(TORI[lattice](200, 200), 2)
    sites = np.indices((side + 4 * sweeps + 4,) * 2).reshape(2, -1).T - (2 * sweeps + 2)
    block = sites[((sites >= 0) & (sites < side)).all(axis=1)]
    rim = block[((block < 2) | (block >= side - 2)).any(axis=1)]
    near = sites[(model.graph.distance(rim[:, None] + 100, sites + 100) <= 2 * sweeps).any(axis=0)]
    covered = np.zeros(len(near), bool)
    for top, left, blocks in cover(Rule.of(model), sweeps, side):
        assert top % 2 == left % 2 == 0
        covered |= ((near >= (top, left)) & (near < (top + side, left + blocks * side))).all(axis=1)
    assert covered.all()


@pytest.mark.parametrize(("kind", "lattice"), CASES)
def test_a_trial_encloses_the_chains_of_the_model_around_it(kind, lattice):
    model, dynamics = case(kind, lattice, TORUS_SIDE, TORUS_SIDE)
    window = Rule.of(model, dynamics).plan(64)
    around = make_plan(model, dynamics, window.name).around(Window.whole((64, 64)), 64)
    lower, upper = run(window, 6, 3)  # too few sweeps for the edge of `around` to matter
    true_lower, true_upper = (heights[:, 64:128, 64:128] for heights in run(around, 6, 3))
    assert (lower <= true_lower).all()
    assert (true_upper <= upper).all()
    assert (upper - lower).sum() > (true_upper - true_lower).sum()
    middle = np.s_[:, 24:40, 24:40]
    assert np.array_equal([lower[middle], upper[middle]], [true_lower[middle], true_upper[middle]])


def mean_heights(model, end, sweeps):
    """The exact mean of each site after 0..sweeps sweeps from the least state (`end` 0) or the greatest."""
    sweep = mixing.chain(model, "layers", kernel="sublattices")
    heights = sweep.states.reshape(len(sweep), -1)
    start = int(np.argmax(heights.sum(axis=1) * (2 * end - 1)))
    return np.array([sweep.law(t, start) @ heights for t in range(sweeps + 1)])


def test_the_chance_that_a_block_differs_shrinks_by_p_d():
    """With two heights and blocks of one site, that chance is the difference of the means of the chains."""
    beta, cone_blocks = 0.1, 8
    ladder = gs.Ising(gs.torus(2, 4), beta)
    differs = (mean_heights(ladder, 1, 6) - mean_heights(ladder, 0, 6)).max(axis=1)

    def pinned(spin, col):
        ends = {(row, end): spin for row in (0, 1) for end in (col - 2, col + 2)}
        return gs.Ising(gs.grid(2, col + 3), beta, fixed=ends)

    for sweeps in (1, 2, 3):
        p = max(
            (mean_heights(pinned(1, col), 1, sweeps) - mean_heights(pinned(-1, col), 0, sweeps))
            .reshape(-1, 2, col + 3)[sweeps, :, col]
            .max()
            for col in (2, 3)
        )
        assert differs[sweeps] <= p + 1e-12
        assert (differs[sweeps:] <= p * cone_blocks * differs[:-sweeps]).all()
    assert p * cone_blocks < 1
    sweep = mixing.chain(ladder, "layers", kernel="sublattices")
    for n in (1, 2):
        assert sweep.distance(n * sweeps) <= 8 * (p * cone_blocks) ** n / cone_blocks


def redraw(space, bits):
    """The matrix that redraws the bits [height >= j] which a (site, j) mask selects, given all the others."""
    heights = space.heights.reshape(len(space), -1, 1)
    planes = heights > heights.min() + np.arange(bits.shape[1])
    forget, draw = space.redraw((planes & ~bits).reshape(len(space), -1))
    return (forget @ draw).toarray()


def stage_bits(rule, shape):
    """For each stage, the (site, j) mask of its bits."""
    for number, stage in enumerate(rule.stages):
        sites = [(row % 2, col % 2) in stage for row, col in np.ndindex(shape)]
        yield np.outer(sites, np.arange(rule.k) % rule.passes == number * rule.passes // len(rule.stages))


@pytest.mark.parametrize(("kind", "lattice"), [each for each in CASES if each[0] != "heat-bath"])
def test_the_gap_of_the_walk_follows_from_the_rate_of_a_sweep(kind, lattice):
    model, dynamics = case(kind, lattice, 2, 4)
    rule = Rule.of(model)
    if kind not in ("ising", "hard core"):  # the step holds on any graph, and these have fewer states
        model = KINDS[kind][0](replace(model.stencil.grid, cols=5 - rule.k, periodic=False))
    sweep, walk = mixing.chain(model, dynamics, kernel="sublattices"), mixing.chain(model, "walk")
    space, sites = StateSpace(model, walk.states), np.prod(model.shape)
    stages = [redraw(space, bits) for bits in stage_bits(rule, model.shape)]
    assert np.allclose(np.linalg.multi_dot(stages), sweep.matrix.toarray())

    same, single = np.eye(len(space)), np.eye(sites * rule.k, dtype=bool).reshape(-1, sites, rule.k)
    assert np.allclose(same - walk.matrix, sum(same - redraw(space, bit) for bit in single) / sites)

    m, s = len(stages), (1 - sweep.spectral_gap()) ** (1 / len(stages))
    random_stage = mixing.MarkovChain(sum(stages) / m)
    assert 1 - s - 1e-9 <= m * random_stage.spectral_gap() <= sites * walk.spectral_gap() <= m * (1 - s)
    if m == 2:  # for two projections, censoring loses nothing
        assert m * random_stage.spectral_gap() == pytest.approx(1 - s)


@pytest.mark.parametrize("lattice", ["square", "honeycomb"])
def test_trials_whose_places_agree_in_the_low_word_have_their_own_bits(lattice):
    plan = Rule.of(gs.KHeights(TORI[lattice](4, 4), 2)).plan(64)
    period = 2**32 // plan.places
    numbers, ends = [0, period, 2 * period, MAX_TRIALS // period * period], []
    for engine in ("cpu", "numpy"):
        chains = Chains(Runner(plan, get_engine(engine)), 1, numbers, 3)
        chains.advance(3)
        ends.append(chains.heights())
    assert np.array_equal(*ends)
    assert len(np.unique(ends[0], axis=0)) == len(numbers)


@pytest.mark.parametrize("dynamics", ["layers", "heat-bath"])
@pytest.mark.parametrize(("q", "weight"), [(1.001, 1), (0.3, 0.9), (7, 0.2), (1e9, 0.03), (1e-30, 1e-5)])
def test_the_rounded_coins_are_within_their_allowance(dynamics, q, weight):
    model = gs.Surface.lipschitz(gs.triangular_torus(4, 4), weight=weight, lower=0, upper=2).weighted(q)
    rule = Rule.of(model, dynamics)
    plan, q, weight = rule.plan(64), Decimal(q), Decimal(weight)
    tails = [1 / (1 + q * weight ** (6 - 2 * raised)) for raised in range(plan.counts)]
    if dynamics == "heat-bath":
        low, high = weight**6 / q, weight**6 * q
        tails = [(low + 1) / (low + 1 + high), *tails, low / (low + 1 + high)]
    rounded = plan.thresholds(np.array(rule.log_q), np.array(6)).tolist()
    worst = max(abs(Decimal(units) / 2**53 - tail) for units, tail in zip(rounded, tails, strict=True))
    assert 0 < 2 * worst <= rule.rounding  # a move may read two coins
