import itertools
import math

import numpy as np
import pytest

from gpusamp import InputError
from gpusamp import tropical as tp

GENOME_MODEL = tp.HMM(
    [[0.9997, 0.0003], [0.0001, 0.9999]], [[0.27, 0.21, 0.20, 0.32], [0.25, 0.25, 0.30, 0.20]], symbols="ACGT"
)
GROUPS = [["s01"], ["s00"], ["t10"], ["p1"], ["s01", "s10"], ["t00", "t02"], ["s11", "t01", "t12", "p0"]]


def tables_of(hmm):
    costs = {"s": hmm.transition_costs, "t": hmm.emission_costs, "p": hmm.initial_costs[None]}
    return {letter: np.exp(-table) for letter, table in costs.items()}


def place(hmm, name):
    return name[0], (
        0 if name[0] == "p" else int(name[1]),
        (hmm.symbols if name[0] == "t" else "012").index(name[-1]),
    )


def moved(hmm, groups, costs, stochastic=True):
    """The tables with the first entry of each group at its cost, straight from the definition."""
    old, new = tables_of(hmm), tables_of(hmm)
    varied = {letter: np.zeros(table.shape, bool) for letter, table in old.items()}
    for group, cost in zip(groups, costs, strict=True):
        places = [place(hmm, name) for name in group]
        first = old[places[0][0]][places[0][1]]
        for letter, at in places:
            new[letter][at] = math.exp(-cost) * (old[letter][at] / first if first else 1)
            varied[letter][at] = True
    for letter in new if stochastic else ():
        for row, mask in zip(new[letter], varied[letter], strict=True):
            row[~mask] *= (1 - row[mask].sum()) / row[~mask].sum()
    return new


class Paths:
    """Every hidden path of `obs`."""

    def __init__(self, hmm, obs, groups, stochastic=True):
        self.setting, self.obs = (hmm, groups), np.array(list(map(int, obs)))
        self.stochastic = stochastic
        self.all = np.array(list(itertools.product(range(len(hmm.states)), repeat=len(obs))))

    def regret(self, path, *costs):
        """How much more `path` costs than the best one."""
        with np.errstate(divide="ignore"):
            s, t, p = (-np.log(table) for table in moved(*self.setting, costs, self.stochastic).values())
        paths = np.vstack([self.all, path])
        totals = p[0, paths[:, 0]] + s[paths[:, :-1], paths[:, 1:]].sum(1) + t[paths, self.obs].sum(1)
        return totals[-1] - totals.min()


def small_case(seed):
    """Half of the models have simple probabilities, and so many ties. Some have a 0."""
    random, k = np.random.default_rng(seed), 2 + (seed % 3 == 0)
    shapes = (k, k), (k, 3), (k,)
    tables = [random.integers(1, 4, shape) * 1.0 if seed % 2 else random.random(shape) for shape in shapes]
    if k == 3:
        tables[0][0, 1] = tables[0][1, 0] = seed % 4 != 0
    hmm = tp.HMM(*(table / table.sum(axis=-1, keepdims=True) for table in tables))
    return hmm, "".join(random.choice(list("012"), 14 - 3 * k))


def check_interval(hmm, obs, group, stochastic=True):
    result, paths = (
        tp.robustness(hmm, obs, group, stochastic=stochastic),
        Paths(hmm, obs, [group], stochastic),
    )
    assert paths.regret(result.path, min(float(result.cost), 500)) < 1e-9
    assert result.low <= result.cost <= result.high
    low, high = max(float(result.low), -30), min(float(result.high), max(result.low, 0) + 30)
    for cost in low + (high - low) * np.linspace(0.002, 1, 60) ** 2:
        assert paths.regret(result.path, cost) < 1e-9
    for side, end, successor in (-1, result.low, result.below), (1, result.high, result.above):
        if successor is not None:
            assert paths.regret(successor, end) < 1e-9 > paths.regret(result.path, end)
            assert paths.regret(successor, end + side * 1e-5) < 1e-9
            assert paths.regret(result.path, end + side * 1e-5) > 1e-12
        elif side > 0 or not stochastic:
            assert end == side * math.inf
        else:  # some row is used up
            assert min(table.min() for table in moved(hmm, [group], [end - 1e-9]).values()) < 0
    return result, paths


@pytest.mark.parametrize("seed", range(42))
def test_intervals_agree_with_brute_force(seed):
    check_interval(*small_case(seed), GROUPS[seed % len(GROUPS)])


@pytest.mark.parametrize("seed", range(8))
def test_free_weights_move_by_a_common_factor(seed):
    hmm, obs = small_case(seed + 1)
    result, _ = check_interval(hmm, obs, GROUPS[4 + seed % 3], stochastic=False)
    assert np.array(result.factors) * math.exp(-result.cost) == pytest.approx(result.weights)


@pytest.mark.parametrize("gap", [0.2, 1e-2, 1e-5])
def test_a_path_that_comes_back_is_not_missed(gap):
    """The path 001 weighs p(1 - p), and beats the constant weight of 222 only while |p - 1/2| < gap."""
    q = 0.25 - gap**2
    transition = [[0.9, 0.1, 0], [0, 1, 0], [0, 0, 1]]
    hmm = tp.HMM(transition, [[1, 0], [0, 1], [0.5, 0.5]], np.array([1, 0, 8 * q]) / (1 + 8 * q))
    result = tp.robustness(hmm, "001", "s01", stochastic=True)
    paths = Paths(hmm, "001", [["s01"]])
    assert result.path.tolist() == [2, 2, 2]
    assert result.below.tolist() == [0, 0, 1]
    assert result.weights == pytest.approx((0, 0.5 - gap), abs=1e-7)
    assert paths.regret(result.path, -math.log(0.5 + 1.1 * gap)) == 0


def test_a_path_that_only_touches_ends_nothing():
    hmm = tp.HMM([[0.9, 0.1, 0], [0, 1, 0], [0, 0, 1]], [[1, 0], [0, 1], [0.5, 0.5]], [1 / 3, 0, 2 / 3])
    result = tp.robustness(hmm, "001", "s01", stochastic=True)
    assert (result.weights, result.below, result.above) == ((0, 1), None, None)


def test_an_end_may_be_far_below_the_least_float():
    hmm = tp.HMM([[0.9, 0.1], [0, 1]], [[0.9, 0.1], [0.1, 0.9]], [1, 0])
    result = tp.robustness(hmm, "0" + "1" * 2000, "s01", stochastic=True)
    assert result.high == pytest.approx(2000 * math.log(9), rel=1e-12)
    assert not result.above.any()


@pytest.mark.parametrize("group", [["s01"], ["s01", "s10"], ["t0G", "t1G"]], ids="=".join)
def test_a_scan_with_viterbi_agrees_on_a_genome(group):
    obs = GENOME_MODEL.simulate(20_000, seed=2).obs
    result = tp.robustness(GENOME_MODEL, obs, group, stochastic=True, backend="numpy")

    def decode(cost):
        s, t, p = moved(GENOME_MODEL, [group], [cost]).values()
        return tp.HMM(s, t, p[0]).viterbi(obs, backend="numpy").path

    for cost in np.linspace(result.low + 1e-8, result.high - 1e-8, 15):
        assert np.array_equal(decode(cost), result.path)
    assert np.array_equal(decode(result.low - 1e-8), result.below)
    assert np.array_equal(decode(result.high + 1e-8), result.above)


def area(outline):
    x, y = outline.T
    return (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


@pytest.mark.parametrize(
    ("seed", "x", "y"), [(2, ["s01"], ["t10"]), (4, ["t00"], ["t01"]), (5, ["s01", "s10"], ["t12", "p0"])]
)
def test_maps_agree_with_brute_force(seed, x, y):
    from matplotlib.path import Path

    hmm, obs = small_case(seed)
    chart = tp.region_map(hmm, obs, x, y, (0.8, 4), (0.9, 3), stochastic=True, effort=0.1)
    paths = Paths(hmm, obs, [x, y])
    assert len(chart.regions) > 2
    assert 0 < chart.tolerance < 0.05
    assert sum(area(line) for region in chart.regions for line in region.outlines) == pytest.approx(3.2 * 2.1)
    for region in chart.regions:
        assert chart.select(*region.witness) is region
        assert paths.regret(path := region.path, *region.witness) < 1e-9
        for corner in np.concatenate(region.outlines)[::3]:
            assert paths.regret(path, *corner) <= 2 * len(obs) * chart.tolerance
    for point in np.random.default_rng(seed).uniform((0.8, 0.9), (4, 3), (60, 2)):
        assert paths.regret(chart.select(*point).path, *point) < 1e-9
        (drawn,) = (r for r in chart.regions if sum(Path(o).contains_point(point) for o in r.outlines) % 2)
        assert paths.regret(drawn.path, *point) <= 2 * len(obs) * chart.tolerance


def test_a_region_may_come_in_two_pieces():
    hmm = tp.HMM([[0.9, 0.1, 0], [0, 1, 0], [0, 0, 1]], [[1, 0], [0, 1], [0.5, 0.5]], [0.4, 0, 0.6])
    chart = tp.region_map(hmm, "001", "s01", "t20", (0, 3), (0.6, 0.8), stochastic=True, effort=0.1)
    assert chart.current.path.tolist() == [2, 2, 2]
    assert len(chart.current.outlines) == 2


@pytest.mark.parametrize("stochastic", [False, True])
@pytest.mark.parametrize(("x", "y"), [(["s00"], ["p0"]), (["t0A"], ["t0T"]), (["s10", "s01"], ["p1"])])
def test_maps_default_to_probabilities(x, y, stochastic):
    chart = tp.region_map(GENOME_MODEL, "ATTA", x, y, stochastic=stochastic, effort=0.02)
    tables = moved(GENOME_MODEL, [x, y], [low for low, _ in chart.box], stochastic).values()
    assert all(((table >= 0) & (table <= 1 + 1e-12)).all() for table in tables)
    assert np.array_equal(chart.current.path, GENOME_MODEL.viterbi("ATTA").path)


@pytest.mark.parametrize("group", [["t0C"], ["t0A", "t0G"]], ids="=".join)
def test_an_ambiguous_letter_is_fine_if_all_its_bases_have_one_factor(group):
    obs = "ATTA" * 20 + "GRGCN" * 20
    result = tp.robustness(GENOME_MODEL, obs, group, stochastic=True)
    ends = [(result.low, -1, result.below), (result.high, 1, result.above)]
    end, side, successor = next(end for end in ends if end[2] is not None)
    for cost, path in (end - side * 1e-7, result.path), (end + side * 1e-7, successor):
        s, t, p = moved(GENOME_MODEL, [group], [cost]).values()
        assert np.array_equal(tp.HMM(s, t, p[0], symbols="ACGT").viterbi(obs).path, path)


def interval(hmm, obs, group):
    return tp.robustness(hmm, obs, group, stochastic=True)


def chart(x, y, *ranges):
    return tp.region_map(GENOME_MODEL, "ACGT", x, y, *ranges, stochastic=True)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: interval(tp.HMM.from_costs([[0, 3], [3, 0]], np.eye(2)), "01", "s01"), "not probabilities"),
        (lambda: interval(tp.HMM(np.eye(2), np.eye(2)), "00", "s00"), "no other entry above 0"),
        (lambda: interval(GENOME_MODEL, "ACGT", ("s00", "s01")), "no other entry above 0"),
        (lambda: interval(tp.HMM(np.eye(2), np.eye(2)), "00", ("s01", "p0")), "s01 is 0"),
        (lambda: interval(GENOME_MODEL, "ACRT", "t0A"), "position 3"),
        (lambda: chart("s01", "t0A", (-1, 3)), "more than all the probability"),
        (lambda: chart("t0C", "t0A", (0.5, 3), (0.5, 3)), "together take all"),
        (lambda: chart("s00", "s01"), "no other entry above 0"),
    ],
)
def test_mistakes_name_their_cause(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
