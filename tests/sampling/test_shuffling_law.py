"""The law of domino shuffling: exactly on small regions, and against formulas on large ones."""

import math
from collections import defaultdict
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

import gpusamp as gs
from gpusamp.lattice import renewal
from gpusamp.lattice.model import Weighted
from gpusamp.sampling.engines.numpy import shuffling as definition
from tests.models import brute_force as brute
from tests.models.harness import SIGNIFICANCE, check_law, law_p_value

diamond, rectangle = gs.DominoTilings.aztec_diamond, gs.DominoTilings.rectangle
hexagon = gs.LozengeTilings.hexagon


def randomly(tilings, choices=(0.5, 0.7, 1, 1.3, 2), seed=0):
    weights = np.random.default_rng(seed).choice(choices, (2 + tilings.triangular, *tilings.mask.shape))
    return tilings.edge_weighted(*weights)


def by_site(model):
    return model.weighted(np.random.default_rng(1).uniform(0.6, 1.6, model.shape))


STRONG = 1e-300, 3e-300, 1e300, 2e300, 5e-324
CASES = {
    "uniform": lambda: diamond(3),
    "two-periodic": lambda: gs.DominoTilings.two_periodic(4, 0.5),
    "horizontal bias": lambda: diamond(3).edge_weighted(2, 1),
    "stripes": lambda: diamond(4).edge_weighted([[1, 2, 3]], [[2], [1], [0.5]]),
    "periodic zeros": lambda: diamond(3).edge_weighted(1.5, [[1, 0], [2, 1]]),
    "random": lambda: randomly(diamond(3)),
    "mild": lambda: randomly(diamond(3), (0.8, 1, 1.2)),
    "zeros": lambda: randomly(diamond(4), (0, 0.5, 1, 1, 2, 3, 4), seed=4),
    "strong": lambda: randomly(diamond(4), STRONG),
    "strong with zeros": lambda: randomly(diamond(3), (0, *STRONG), seed=11),
    "volume, odd order": lambda: diamond(3).weighted(0.7),
    "volume, even order": lambda: diamond(2).weighted(0.7).weighted(3),
    "sites and tiles": lambda: by_site(randomly(diamond(3))),
    "one domino": lambda: rectangle(2, 1),
    "square": lambda: rectangle(4, 4),
    "odd rows": lambda: by_site(randomly(rectangle(3, 6))),
    "odd columns": lambda: rectangle(4, 5).weighted(1.4),
    "strong rectangle": lambda: randomly(rectangle(4, 4), STRONG),
    "hexagon": lambda: hexagon(2, 2, 2),
    "hexagon by volume": lambda: hexagon(2, 1, 3).weighted(0.6),
    "hexagon by site": lambda: by_site(randomly(hexagon(3, 2, 2))),
    "hexagon with periods": lambda: hexagon(2, 2, 3).edge_weighted([[1, 2, 3]], [[1], [2]], [[1, 3], [2, 1]]),
    "hexagon with zeros": lambda: randomly(hexagon(2, 3, 2), (0, 1, 1, 2, 2, 3, 3, 4), seed=6),
    "strong hexagon": lambda: hexagon(2, 2, 2).weighted(1e300),
}


def weight(model, tiling):
    """The exact weight of a tiling, from the arguments that made the model."""
    if isinstance(model, Weighted):
        q = map(Fraction, np.broadcast_to(model.q, model.shape).flat)
        return weight(model.base, tiling) * math.prod(map(pow, q, model.encode(tiling).ravel().tolist()))
    total = Fraction(1)
    for (r, c), (below, _) in tiling:
        from_left = model.triangular and (r + c) % 2
        table = model.weights[2 if from_left else below - r]
        total *= Fraction(table[r % len(table), (c + from_left) % table.shape[1]])
    return total


def true_law(model):
    base = model
    while isinstance(base, Weighted):
        base = base.base
    weights = {tiling: weight(model, tiling) for tiling in brute.tilings(base.mask, base.triangular)}
    total = sum(weights.values())
    return {tiling: value / total for tiling, value in weights.items() if value}


def shuffled_law(model, monkeypatch):
    """The chance of each tiling, summed over all the ways in which the coins of the NumPy engine can fall."""
    chances, toss = {}, definition.NumpyShuffler.toss

    def recording(self, order, table, *rest):
        repeating = np.arange(order) % (1 if table is None else len(table))
        chances[order] = (
            np.full((order, order), 0.5) if table is None else table[np.ix_(repeating, repeating)]
        )
        return toss(self, order, table, *rest)

    monkeypatch.setattr(definition.NumpyShuffler, "toss", recording)
    sampler = gs.Sampler(model, dynamics="shuffling", engine="numpy")
    sampler.sample(seed=1)
    kernel, law = sampler.method.kernel, {b"": 1.0}
    for order, chance in sorted(chances.items()):
        grown = defaultdict(float)
        for packed, so_far in law.items():
            state = np.frombuffer(packed, bool).reshape(1, 4, order - 1, order - 1)
            heads, tails = (kernel.grow(state, order, np.full(chance.shape, coin)) for coin in (True, False))
            matters = (heads != tails)[0, 0] & (chance > 0) & (chance < 1)
            for coins in product([True, False], repeat=matters.sum()):
                tossed = chance == 1
                tossed[matters] = coins
                odds = np.where(tossed, chance, 1 - chance)[matters].prod()
                grown[kernel.grow(state, order, tossed).tobytes()] += so_far * odds
        law = grown
    states = np.frombuffer(b"".join(law), bool).reshape(-1, 4, order, order)
    kernel.read(states, heights := np.empty((len(law), *model.shape), model.dtype))
    by_tiling = defaultdict(float)
    for state, odds in zip(heights, law.values(), strict=True):
        by_tiling[model.decode(state)] += odds
    return by_tiling


def distance(found, expected):
    assert found.keys() <= expected.keys(), "a tiling of weight zero can be drawn"
    return sum(abs(found[tiling] - float(chance)) for tiling, chance in expected.items())


@pytest.mark.parametrize("name", CASES)
def test_all_coins_together_give_exactly_the_law(name, monkeypatch):
    model = CASES[name]()
    assert distance(shuffled_law(model, monkeypatch), true_law(model)) < 1e-14


def test_both_tests_reject_a_sampler_that_does_not_renew_the_weights(monkeypatch):
    monkeypatch.setattr(definition, "renew", lambda *faces: (renewal.renew(*faces)[0], faces[1]))
    law = true_law(model := CASES["random"]())
    heights = gs.sample(model, 5000, seed=1, engine="numpy").heights
    seen = {model.decode(state) for state in np.unique(heights, axis=0)}
    assert law_p_value(model, heights, {tiling: float(law[tiling]) for tiling in seen}) < SIGNIFICANCE
    assert distance(shuffled_law(model, monkeypatch), law) > 0.05


@pytest.mark.parametrize("name", ["uniform", "periodic zeros", "mild", "odd columns", "hexagon by volume"])
def test_samples_follow_the_law(name):
    model = CASES[name]()
    check_law(model, {tiling: float(chance) for tiling, chance in true_law(model).items()})


@pytest.mark.parametrize(("sides", "q"), [((2, 3, 4), 1), ((5, 2, 3), 0.8), ((3, 4, 130), 1.1)])
def test_plane_partitions_are_the_tilings_of_their_hexagon(sides, q):
    box = gs.PlanePartitions(*sides)
    draws, tilings = (gs.sample(m.weighted(q), 4, seed=1, dynamics="shuffling") for m in (box, box.hexagon))
    assert [box.to_tiling(partition) for partition in draws] == list(tilings)


def assert_has_moments(volumes, mean, variance):
    assert abs(volumes.mean() - mean) < 4 * math.sqrt(variance / len(volumes))
    assert abs(math.log(volumes.var() / variance)) < 4 * math.sqrt(3 / len(volumes))


@pytest.mark.parametrize("q", [1, 0.995, 0.9])
def test_the_volume_of_a_large_diamond(q):
    """Its generating function is the product of (1 + q^(2k + 1))^(n - k), by Elkies et al."""
    n, k = 151, np.arange(151)
    chance = 1 / (1 + q ** -(2.0 * k + 1))
    volumes = gs.sample(diamond(n).weighted(q), 300, seed=1).heights.sum(axis=(1, 2))
    sizes = (n - k) * (2 * k + 1)
    assert_has_moments(volumes, sizes @ chance, sizes * (2 * k + 1) @ (chance * (1 - chance)))


@pytest.mark.parametrize("q", [0.97, 0.7])
def test_the_volume_of_a_large_box(q):
    """MacMahon's generating function is the product of (1 - q^(i + j + c - 1)) / (1 - q^(i + j - 1))."""
    a, b, c = 50, 60, 70
    hooks = np.add(*np.indices((a, b))) + 1
    means = [m * q**m / (1 - q**m) for m in (hooks, hooks + c)]
    variances = [m**2 * q**m / (1 - q**m) ** 2 for m in (hooks, hooks + c)]
    volumes = gs.sample(gs.PlanePartitions(a, b, c).weighted(q), 200, seed=1).heights.sum(axis=(1, 2))
    assert_has_moments(volumes, np.subtract(*means).sum(), np.subtract(*variances).sum())


@pytest.mark.parametrize("tilings", [diamond(100), hexagon(30, 40, 20), rectangle(50, 61)], ids=str)
def test_extreme_weights_give_the_extreme_tilings(tilings):
    for q, extreme in zip((1e-300, 1e300), tilings.extremes, strict=True):
        assert (gs.sample(tilings.weighted(q), 2, seed=1).heights == extreme).all()


def test_a_gauge_of_600_decimal_digits_changes_no_bit():
    """Multiplying all the dominoes at a square by one number leaves the law as it is."""
    model = randomly(diamond(100))
    gauge = 2.0 ** np.random.default_rng(2).integers(-500, 500, model.mask.shape)
    scaled = (w * gauge * np.roll(gauge, -1, axis) for w, axis in zip(model.weights, (1, 0), strict=True))
    assert np.array_equal(*(gs.sample(m, 2, seed=1) for m in (model, model.base.edge_weighted(*scaled))))


@pytest.mark.parametrize("engine", ["numpy", "cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("tilings", [diamond(51), rectangle(102, 100), hexagon(45, 45, 45)], ids=str)
def test_zeros_that_leave_no_tiling_of_a_large_region(tilings, engine):
    weights = np.ones((2 + tilings.triangular, *tilings.mask.shape))
    weights[:, 40:44, 70:74] = 0
    with pytest.raises(gs.Infeasible, match="weight zero"):
        gs.sample(tilings.edge_weighted(*weights), seed=1, engine=engine)


@pytest.mark.parametrize("tilings", [diamond(51), rectangle(102, 100), hexagon(45, 45, 45)], ids=str)
def test_zeros_that_leave_few_tilings_of_a_large_region(tilings):
    """The tiles of two tilings are allowed, and no others."""
    weights = np.zeros((2 + tilings.triangular, *tilings.mask.shape))
    for heights in gs.sample(tilings, 2, seed=1).heights:
        (r, c), (below, _) = tilings.tiles(heights).transpose(1, 2, 0)
        from_left = tilings.triangular * (r + c) % 2
        weights[np.where(from_left, 2, below - r), r, c + from_left] = 1
    model = tilings.edge_weighted(*weights)
    draws = gs.sample(model, 3, seed=2).heights
    assert len(np.unique(draws, axis=0)) == 3
    for heights in draws:
        model.system.check(heights)
