import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from gpusamp import InputError
from gpusamp import tropical as tp
from tests.tropical.polytopes import brute_force

GENOME_MODEL = tp.HMM(
    [[0.9998, 0.0002], [0.0002, 0.9998]], [[0.27, 0.21, 0.20, 0.32], [0.25, 0.25, 0.30, 0.20]], symbols="ACGT"
)
FROZEN = tp.HMM(np.eye(2), np.eye(2))
SWITCH = ("s01", "s10")


def small_case(seed, varied):
    """Small whole costs, often tied; and the paths at each (uses of the `varied` entries, other costs)."""
    random, k = np.random.default_rng(seed), 2 + seed % 2
    family = tp.HMMFamily(k, 2, initial=True)
    costs = dict(zip(family.entries, random.integers(-1, 5, len(family.entries)).tolist(), strict=True))
    obs = "".join(random.choice(list("00011?1"), 13 - 3 * k))
    if seed % 3 == 0:
        costs["s11"] = math.inf
    U, V, initial = np.split(np.array(list(costs.values()), float), [k * k, k * k + 2 * k])
    meaning = {entry: cost for entry, cost in costs.items() if entry not in varied}
    paths = brute_force.terms(brute_force.chain_uses(k, obs, True), varied, meaning)
    return tp.HMM.from_costs(U.reshape(k, k), V.reshape(k, 2), initial), obs, paths


def text(path):
    return "".join(map(str, path))


@pytest.mark.parametrize("seed", range(24))
def test_intervals_agree_with_brute_force(seed):
    name = ["s01", "t10", "s00", "p1", "s11"][seed % 5]
    hmm, obs, paths = small_case(seed, [name])
    result = tp.robustness(hmm, obs, name)
    assert text(result.path) == text(hmm.viterbi(obs).path)
    own = next(point for point in paths if text(result.path) in paths[point])
    for side, end, successor in ((-1, result.low, result.below), (1, result.high, result.above)):
        crossings = [side * (c - own[1]) / (own[0] - a) for a, c in paths if side * (own[0] - a) > 0]
        assert end == side * min(crossings, default=math.inf)
        if crossings:
            beyond = min(paths, key=lambda point: brute_force.cost(point, [end + Fraction(side, 10**6)]))
            assert text(successor) == min(paths[beyond], key=lambda path: path[::-1])
        else:
            assert successor is None


def area(corners):
    return sum(x * v - y * u for (x, y), (u, v) in itertools.pairwise([*corners, corners[0]])) / 2


@pytest.mark.parametrize("seed", range(10))
def test_regions_agree_with_brute_force(seed):
    hmm, obs, paths = small_case(seed, ["s01", "t00"])
    chart = tp.region_map(hmm, obs, "s01", "t00", (-9, 9), (-6, 12))
    assert sum(area(region.corners) for region in chart.regions) == 18 * 18
    for region in chart.regions:
        own = (*region.uses, region.fixed_cost)
        assert area(region.corners) > 0
        assert text(region.path) in paths[own]
        assert chart.select(*region.witness) is region
        for corner in region.corners:
            assert brute_force.cost(own, corner) == min(brute_force.cost(point, corner) for point in paths)


def test_a_wide_map_has_a_region_for_each_vertex_of_the_polytope():
    obs = GENOME_MODEL.simulate(25, seed=1).obs
    polytope = tp.newton_polytope(tp.HMMFamily.around(GENOME_MODEL, SWITCH, "t0A"), obs)
    chart = tp.region_map(GENOME_MODEL, obs, SWITCH, "t0A", (-1000, 1000), (-1000, 1000))
    assert [text(region.path) for region in chart.regions] == polytope.explanations


@pytest.fixture(scope="module")
def genome():
    return GENOME_MODEL.simulate(50_000, seed=2).obs


def with_switch_cost(cost):
    U = np.where(np.eye(2), GENOME_MODEL.transition_costs, float(cost))
    return tp.HMM.from_costs(U, GENOME_MODEL.emission_costs, GENOME_MODEL.initial_costs)


def test_viterbi_changes_at_the_ends_of_the_interval_on_a_genome(genome):
    result = tp.robustness(GENOME_MODEL, genome, SWITCH, backend="numpy")
    assert result.weights[0] < 0.0002 < result.weights[1]
    for cost, path in [
        (result.low - 1e-7, result.below),
        (result.low + 1e-7, result.path),
        (result.high - 1e-7, result.path),
        (result.high + 1e-7, result.above),
    ]:
        assert np.array_equal(with_switch_cost(cost).viterbi(genome, backend="numpy").path, path)
    assert np.count_nonzero(np.diff(result.below)) > np.count_nonzero(np.diff(result.above))


def test_a_map_of_a_genome_holds_the_interval(genome):
    chart = tp.region_map(GENOME_MODEL, genome, SWITCH, "t0A", (3, 12), (1.3, 1.32))
    result, y = tp.robustness(GENOME_MODEL, genome, SWITCH, backend="numpy"), chart.costs[1]
    assert np.array_equal(chart.current.path, result.path)
    hair = Fraction(1, 10**30)
    assert chart.select(result.low + hair, y) is chart.current is not chart.select(result.low - hair, y)
    assert sum(area(region.corners) for region in chart.regions) == 9 * Fraction("0.02")


def test_an_ambiguous_letter_is_fine_unless_its_emission_varies():
    obs = "AATTRGGCNCG"
    assert text(tp.robustness(GENOME_MODEL, obs, "t0C").path) == text(GENOME_MODEL.viterbi(obs).path)
    with pytest.raises(InputError, match="position 5"):
        tp.robustness(GENOME_MODEL, obs, "t1G")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: tp.robustness(GENOME_MODEL, "ACGT", "t00"), "no free parameter 't00'; there are s00"),
        (lambda: tp.robustness(FROZEN, "00", ("s00", "s01")), "no common factor with s00"),
        (lambda: tp.robustness(GENOME_MODEL, "", "s00"), "one sequence"),
        (lambda: tp.robustness(tp.HMMFamily(), "01", "s00"), "must be an HMM"),
        (lambda: tp.robustness(FROZEN, "01", "s01"), "impossible"),
        (lambda: tp.region_map(FROZEN, "01", "s00", "s11", (0, 1), (0, 1)), "impossible"),
        (lambda: tp.region_map(FROZEN, "00", "s01", "s11"), "give a range"),
        (lambda: tp.region_map(GENOME_MODEL, "ACGT", "s01", SWITCH), "named twice"),
        (lambda: tp.region_map(GENOME_MODEL, "ACGT", "s01", "t0A", (2, 1)), "a low cost and a higher"),
        (lambda: tp.region_map(GENOME_MODEL, "ACGT", "s01", "t0A").select(99, 0), "outside the map"),
        (
            lambda: tp.region_map(GENOME_MODEL, "ACGT" * 9, "s01", "t0A", (-20, 9), effort=1e-4),
            "at least 3 regions",
        ),
    ],
)
def test_mistakes_name_their_cause(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
