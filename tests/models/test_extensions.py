import itertools
import math
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from scipy.stats import chisquare

import gpusamp as gs
from gpusamp.sampling import bounding
from gpusamp.sampling.plans.extensions import BoundingPlan


def random_poset(size, density, seed):
    rng = np.random.default_rng(seed)
    poset, names = nx.empty_graph(size, nx.DiGraph), rng.permutation(size).tolist()
    poset.add_edges_from(pair for pair in itertools.combinations(names, 2) if rng.random() < density)
    return poset


def assert_uniform(poset, draws):
    seen, expected = Counter(draws), set(map(tuple, nx.all_topological_sorts(poset)))
    assert set(seen) == expected
    assert chisquare(list(seen.values())).pvalue > 1e-4


POSETS = [nx.DiGraph({0: [1], 2: []}), nx.empty_graph(4, nx.DiGraph)] + [
    random_poset(6, 0.35, s) for s in range(3)
]


@pytest.mark.parametrize("poset", POSETS)
def test_the_law_is_uniform(poset):
    assert_uniform(poset, gs.linear_extensions(poset, 20_000, seed=1))


@pytest.mark.parametrize("poset", POSETS)
def test_the_law_is_uniform_when_most_samples_go_back_many_stretches(poset, monkeypatch):
    monkeypatch.setattr(BoundingPlan, "first_horizon", lambda plan: 1)
    assert_uniform(poset, gs.linear_extensions(poset, 20_000, seed=2))


@pytest.mark.parametrize("seed", range(4))
def test_every_sweep_keeps_the_bound_true_and_the_law_uniform(seed):
    size, rng = 5, np.random.default_rng(seed)
    precedes = np.zeros((size + 1, size + 1), bool)
    precedes[:size, :size] = np.triu(rng.random((size, size)) < 0.3, 1)
    poset = nx.DiGraph(precedes[:size, :size])
    orders = [tuple(order) for order in nx.all_topological_sorts(poset)]

    def sweep(bound, entered, order, coins):
        bound, order = np.array(bound, np.uint16), np.array(order, np.uint16)
        entered = bounding.sweep_once(bound, entered, order, True, precedes, np.array([coins, 0]))
        return bound.tolist(), entered, tuple(order.tolist())

    bound, entered, alive = [size] * (size - 1) + [0], 1, orders
    while entered < size:
        images = Counter(sweep(bound, entered, order, coins)[2] for order in orders for coins in range(16))
        assert images == dict.fromkeys(orders, 16)
        coins = rng.integers(16)
        bounds, counts, alive = zip(*(sweep(bound, entered, order, coins) for order in alive), strict=True)
        bound, entered = bounds[0], counts[0]
        assert all(order.index(a) <= bound.index(a) for order in alive for a in range(entered))
    assert set(alive) == {tuple(bound)}


def test_a_long_order_has_the_right_marginal():
    poset = nx.path_graph(139, nx.DiGraph)
    poset.add_node("free")
    draws = gs.linear_extensions(poset, 40, seed=1)
    assert all([x for x in order if x != "free"] == list(range(139)) for order in draws)
    assert abs(np.mean([order.index("free") for order in draws]) - 69.5) < 4 * 140 / (12 * 40) ** 0.5


def test_a_sample_depends_only_on_the_order_the_seed_and_its_number():
    poset = random_poset(12, 0.2, 1)
    draws = gs.linear_extensions(poset, 3000, seed=5, threads=3)
    closed = nx.transitive_closure_dag(poset)
    assert gs.linear_extensions(closed, 10, seed=5, start=2990, threads=1, max_sweeps=10**6) == draws[2990:]
    assert gs.linear_extensions(poset, 10, seed=6) != draws[:10]


def test_linear_extensions_have_results_files_and_stores_like_the_rest(tmp_path):
    poset = nx.DiGraph([("b", "a"), ("b", (1, 2)), (3, "a")])
    model, expected = gs.LinearExtensions(poset), gs.linear_extensions(poset, 70, seed=1, start=2)
    draws = gs.sample(model, 70, seed=1, start=2)
    draws.save(tmp_path / "run.npz")
    gs.sample_to_store(model, tmp_path / "run.zarr", 70, seed=1, start=2)
    for found in draws, gs.load(tmp_path / "run.npz"), gs.load(tmp_path / "run.zarr"):
        assert (list(found), found.kernel) == (expected, "bounding")
    assert draws.plot().axes[0].get_title() == str(model)


def test_trivial_orders():
    assert gs.linear_extensions(nx.DiGraph(), 2, seed=1) == [(), ()]
    assert gs.linear_extensions(nx.DiGraph({"x": []}), 1) == [("x",)]
    assert gs.linear_extensions(nx.DiGraph(["ab"]), 0) == []


def test_a_slow_sample_is_not_dropped():
    with pytest.raises(gs.NotCoalesced, match="more than 100 sweeps"):
        gs.linear_extensions(nx.empty_graph(8, nx.DiGraph), 1000, seed=1, max_sweeps=100)
    limit = BoundingPlan.make(gs.LinearExtensions(nx.empty_graph(8, nx.DiGraph)), "heat-bath").first_horizon()
    with pytest.raises(gs.NotCoalesced):
        gs.linear_extensions(nx.empty_graph(8, nx.DiGraph), 1000, seed=1, max_sweeps=limit)


def test_an_interrupt_ends_a_sample_that_would_take_hours():
    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gs.linear_extensions(nx.empty_graph(9000, nx.DiGraph), 2, seed=1, progress=interrupt)


@pytest.mark.parametrize(
    ("poset", "count", "message"),
    [
        (nx.DiGraph(["ab", "bc", "ca"]), 1, "cycle: 'a' < 'b' < 'c' < 'a'"),
        (nx.path_graph(3), 1, "must be a networkx DiGraph"),
        (nx.empty_graph(10_001, nx.DiGraph), 1, "at most 10,000"),
        (nx.DiGraph(["ab"]), -1, "count must be at least 0"),
        (nx.DiGraph(["ab"]), 10**15, "memory"),
    ],
)
def test_bad_input(poset, count, message):
    with pytest.raises(gs.InputError, match=message):
        gs.linear_extensions(poset, count, seed=1)


@pytest.mark.parametrize("poset", [*POSETS, nx.DiGraph()])
def test_the_count_matches_a_listing(poset):
    assert gs.count_linear_extensions(poset) == len(list(nx.all_topological_sorts(poset)))


def test_the_count_of_two_rows_is_a_catalan_number_and_a_wide_order_is_refused():
    rows = nx.cartesian_product(nx.path_graph(2, nx.DiGraph), nx.path_graph(60, nx.DiGraph))
    assert gs.count_linear_extensions(rows) == math.comb(120, 60) // 61
    with pytest.raises(gs.InputError, match="more than 1,000,000 downsets"):
        gs.count_linear_extensions(nx.empty_graph(20, nx.DiGraph))
